"""The checks of an HTML page that has come with a good status. To add one, write its function and list it here."""

from collections.abc import Callable

from crawld.content import dokuwiki, missing, suspect
from crawld.content.document import Document
from crawld.model.tasks import Fault, Fetch

Check = Callable[[Document, Fetch], Fault | None]

# The first that finds a fault decides. With `soft_404` the page counts as missing, and with any other as suspect.
CHECKS: tuple[Check, ...] = (
    suspect.login_wall,
    suspect.too_small,
    suspect.matching_pattern,
    dokuwiki.denial,
    missing.soft_404,
    dokuwiki.missing_topic,
)


def first_fault(document: Document, task: Fetch) -> Fault | None:
    return next(filter(None, (check(document, task) for check in CHECKS)), None)
