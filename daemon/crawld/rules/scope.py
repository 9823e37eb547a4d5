"""Which URLs belong to a job."""

import re
from collections.abc import Iterable

from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import Fault
from crawld.rules import urls
from crawld.settings.schema import JobSettings

OUT_OF_SCOPE = Fault(Reason.OUT_OF_SCOPE, "outside the job's scope")


def root_key(scope: str, hostname: str) -> str:
    """What a host name has in common with the seeds that let it in."""
    return urls.domain(hostname) if scope == "domain" else urls.bare_host(hostname)


def root_prefix(scope: str, seed: str) -> str:
    """The folder that a seed opens: `/a`, `/a/` and `/a/index.html` all give `/a/`."""
    if scope != "prefix":
        return "/"
    path = urls.target(seed).partition("?")[0]
    folder, _, name = path.rpartition("/")
    is_file = re.search(r"\.[A-Za-z][A-Za-z0-9]{1,4}$", name)
    return f"{folder}/" if not name or is_file else f"{path}/"


def folders(url: str) -> Iterable[str]:
    """Every prefix that would cover the URL."""
    path = urls.target(url).partition("?")[0] + "/"
    return (path[: index + 1] for index, char in enumerate(path) if char == "/")


class Filters:
    """The rules that need only the URL and its depth."""

    def __init__(self, settings: JobSettings) -> None:
        self._include = [re.compile(pattern) for pattern in settings.include]
        self._exclude = [re.compile(pattern) for pattern in settings.exclude]
        self._max_depth = settings.max_depth

    def refusal(self, url: str, depth: int, *, is_start: bool = False) -> Fault | None:
        """Why the URL may not be fetched. Seeds and sitemaps are starts, which `include` lets pass."""
        if len(url) > limits.URL_LENGTH:
            return Fault(Reason.URL_TOO_LONG, f"longer than {limits.URL_LENGTH} characters")
        for pattern in self._exclude:
            if pattern.search(url):
                return Fault(Reason.EXCLUDED, f"matches the exclude pattern {pattern.pattern}")
        if self._include and not is_start and not any(pattern.search(url) for pattern in self._include):
            return Fault(Reason.EXCLUDED, "matches no include pattern")
        if self._max_depth is not None and depth > self._max_depth:
            return Fault(Reason.TOO_DEEP, f"deeper than max_depth = {self._max_depth}")
        return None
