"""What it means for a rendered page that its scripts did not get all that they asked for."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from crawld.model.browser_messages import Kind
from crawld.model.reasons import Reason
from crawld.model.records import SUBRESOURCE_DENIED, SUBRESOURCE_MISSING
from crawld.model.tasks import Fault, Result
from crawld.rules import results, urls


class Miss(NamedTuple):
    url: str
    kind: Kind
    result: Result

    @property
    def cause(self) -> str:
        cause = results.fault_of(self.result).detail
        return f"its {self.kind} {without_query(self.url)[:300]} could not be fetched: {cause}"

    @property
    def is_denied(self) -> bool:
        return results.fault_of(self.result).reason in (Reason.ROBOTS, Reason.PRIVATE_ADDRESS)


def without_query(url: str) -> str:
    """A query may hold a token, and often differs from one visit to the next."""
    return url.partition("?")[0]


def is_same_site(page: str, url: str) -> bool:
    return urls.domain(urls.hostname(page)) == urls.domain(urls.hostname(url))


def fatal(page: str, misses: Sequence[Miss]) -> Miss | None:
    """One without which the page is not accepted. Many pages put up with a 404 or a 401, and with a dead tracker."""
    for miss in misses:
        is_broken = not miss.is_denied and bool(miss.result.fault or results.is_transient(miss.result))
        has_failing_api = miss.kind == "data" and miss.result.status is not None
        if is_broken and (is_same_site(page, miss.url) or has_failing_api):
            return miss
    return None


def lack(misses: Sequence[Miss], had: Collection[str], *, was_missing: bool) -> Fault | None:
    """Why the page must not replace a good copy that `had` those parts. A 404 is accepted the second time."""
    lost = [miss for miss in misses if without_query(miss.url) in had]
    if failed := [miss for miss in lost if miss.result.status not in results.MISSING]:
        return Fault(Reason.RENDER_FAILED, failed[0].cause)
    return Fault(Reason.DATA_MISSING, lost[0].cause) if lost and not was_missing else None


def traits(page: str, misses: Sequence[Miss]) -> int:
    """Trackers forbid robots as a rule, so that counts only on the page's own site."""
    found = 0
    for miss in misses:
        is_private = results.fault_of(miss.result).reason == Reason.PRIVATE_ADDRESS
        if miss.kind != "stylesheet":
            found |= (
                SUBRESOURCE_DENIED
                if is_private or (miss.is_denied and is_same_site(page, miss.url))
                else SUBRESOURCE_MISSING
            )
    return found
