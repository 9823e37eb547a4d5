"""The checks of an HTML page that has come with a good status. To add one, write its function and list it here."""

from collections.abc import Callable

from crawld.model.tasks import Fault, Fetch
from crawld.parse import dokuwiki, not_found, suspect
from crawld.parse.document import Document

Check = Callable[[Document, Fetch], Fault | None]

# The first that finds a fault decides. With `soft_404` the page counts as missing, and with any other as suspect.
CHECKS: tuple[Check, ...] = (
    suspect.login_wall,
    suspect.too_small,
    suspect.matching_pattern,
    dokuwiki.denial,
    not_found.soft_404,
    dokuwiki.missing_topic,
)


def first_fault(document: Document, task: Fetch) -> Fault | None:
    return next(filter(None, (check(document, task) for check in CHECKS)), None)
