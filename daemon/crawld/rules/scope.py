"""Which URLs belong to a job."""

import re
from collections.abc import Iterable

from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.records import FOLLOW_ONLY, UNSCREENED, Url
from crawld.model.tasks import Fault, UrlPatterns
from crawld.rules import priorities, urls
from crawld.rules.patterns import NOT_INCLUDED, Screen
from crawld.settings.schema import JobSettings

OUT_OF_SCOPE = Fault(Reason.OUT_OF_SCOPE, "outside the job's scope")


def root_key(scope: str, hostname: str) -> str:
    """What a host name has in common with the seeds that let it in."""
    return urls.domain(hostname) if scope == "domain" else urls.bare_host(hostname)


def root_prefix(scope: str, seed: str) -> str:
    """The folder that a seed opens: `/a`, `/a/` and `/a/index.html` all give `/a/`."""
    if scope != "prefix":
        return "/"
    path = urls.request_target(seed).partition("?")[0]
    folder, _, name = path.rpartition("/")
    is_file = re.search(r"\.[A-Za-z][A-Za-z0-9]{1,4}$", name)
    return f"{folder}/" if not name or is_file else f"{path}/"


def folders(url: str) -> Iterable[str]:
    """Every prefix that would cover the URL."""
    path = urls.request_target(url).partition("?")[0] + "/"
    return (path[: index + 1] for index, char in enumerate(path) if char == "/")


class Filters:
    """The rules that need only the URL and its depth."""

    def __init__(self, settings: JobSettings) -> None:
        patterns = (settings.include, settings.exclude, settings.priority, settings.follow_only)
        self._by_waiting = settings.max_duration is not None
        self.screen = Screen(UrlPatterns(*patterns)) if any(patterns) else None
        self._max_depth = settings.max_depth

    def prefetch(self, wanted: Iterable[str]) -> None:
        """To be called with the URLs that `refusal` is about to be asked of."""
        if self.screen:
            self.screen.prefetch(url for url in wanted if len(url) <= limits.URL_LENGTH)

    def forget(self) -> None:
        """What was foreseen."""
        if self.screen:
            self.screen.forget()

    def refusal(self, row: Url) -> Fault | None:
        """Why the URL may not be fetched.

        It also gives the row its priority and, if the patterns cannot tell in time, marks it UNSCREENED.
        """
        row.traits &= ~UNSCREENED
        if len(row.url) > limits.URL_LENGTH:
            return Fault(Reason.URL_TOO_LONG, f"longer than {limits.URL_LENGTH} characters")
        try:
            fault, priority, is_follow_only = self.screen.matched(row.url) if self.screen else (None, 0, False)
        except KeyError:
            fault, priority = None, 0
            row.traits |= UNSCREENED
        else:
            if is_follow_only or row.traits & FOLLOW_ONLY:
                note_follow_only(row, is_follow_only)
        row.priority = priorities.of(row, priority, by_waiting=self._by_waiting)
        if fault and not (fault == NOT_INCLUDED and is_start(row)):
            return fault
        if row.asset and row.depth > limits.ASSET_NESTING:
            return Fault(Reason.TOO_COMPLEX, f"embedded through more than {limits.ASSET_NESTING} files")
        if self._max_depth is not None and row.depth > self._max_depth and not row.asset:
            return Fault(Reason.TOO_DEEP, f"deeper than max_depth = {self._max_depth}")
        return None


def note_follow_only(row: Url, is_follow_only: bool) -> None:
    row.traits = row.traits | FOLLOW_ONLY if is_follow_only else row.traits & ~FOLLOW_ONLY
    if is_follow_only and row.is_page:  # a 304 would let it keep its copy
        row.clear_validators()


def is_start(row: Url) -> bool:
    """Seeds, sitemaps and assets are starts, which `include` lets pass."""
    return bool(row.seed or row.sitemap or row.asset)
