"""Holds URLs against the user's regular expressions.

That is done in a worker process, since a pattern may never end.
"""

import itertools
import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import astuple

from crawld.exceptions import UsageError
from crawld.model.reasons import Reason
from crawld.model.tasks import Fault, FetchError, UrlPatterns
from crawld.rules.urls import decoded
from crawld.sandbox.pools import FOR_URLS
from crawld.sandbox.process import time_limit
from crawld.settings import values

NOT_INCLUDED = Fault(Reason.EXCLUDED, "matches no include pattern")
SECONDS_FOR_A_URL = 1.0  # in a worker, which holds no one else up
_SECONDS_IN_THE_ENGINE = 0.025
_MORE_FOR_EACH_URL = 0.00004
_AT_ONCE = 1500
_REST = 10.0  # after they were too slow
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]|\\[uUN]")
_ENCODED = re.compile(r"%[89a-fA-F][0-9a-fA-F]|xn--")


class Matched(NamedTuple):
    fault: Fault | None  # why the URL is left out, if it is
    priority: int  # 0 if it matches no such pattern, and most for the first
    is_follow_only: bool


def _searcher(pattern: str) -> Callable[[str], object]:
    """URLs are stored encoded. A pattern that spells their text out is held against them as its writer saw them."""
    search = re.compile(pattern).search
    if not _BEYOND_ASCII.search(pattern):
        return search
    if _ENCODED.search(pattern):
        return lambda url: search(url) or search(decoded(url))
    return lambda url: search(decoded(url))


def match(patterns: UrlPatterns, urls: Sequence[str], seconds: float) -> list[Matched]:
    """For a worker process."""
    include, exclude, priority, follow_only = (
        [(text, _searcher(text)) for text in texts] for texts in astuple(patterns)
    )
    faults: list[Fault | None] = [None] * len(urls)
    if include:
        with time_limit(seconds, "include"):
            faults = [None if any(search(url) for _, search in include) else NOT_INCLUDED for url in urls]
    with time_limit(seconds, "exclude"):
        for pattern, search in reversed(exclude):  # so that the first which matches is named
            fault = Fault(Reason.EXCLUDED, f"matches the exclude pattern {pattern}")
            faults = [fault if search(url) else other for url, other in zip(urls, faults, strict=True)]
    classes = [0] * len(urls)
    with time_limit(seconds, "priority"):
        for rank, (_, search) in enumerate(reversed(priority), 1):
            classes = [rank if search(url) else other for url, other in zip(urls, classes, strict=True)]
    with time_limit(seconds, "follow_only"):
        only_followed = [any(search(url) for _, search in follow_only) if follow_only else False for url in urls]
    return list(map(Matched, faults, classes, only_followed))


class Screen:
    """Asks a job's patterns for the engine, which cannot wait long. It owns the latest results."""

    def __init__(self, patterns: UrlPatterns) -> None:
        self.patterns = patterns
        self._responses: dict[str, Matched] = {}
        self._paused_until = 0.0

    def prefetch(self, urls: Iterable[str]) -> None:
        """Asks about them all at once, which is much quicker."""
        urls = iter(urls)
        while time.monotonic() >= self._paused_until and (wanted := list(itertools.islice(urls, _AT_ONCE))):
            self._ask(wanted)

    def _ask(self, wanted: list[str]) -> None:
        seconds = _SECONDS_IN_THE_ENGINE + _MORE_FOR_EACH_URL * len(wanted)
        try:
            found = FOR_URLS.run("engine", match, self.patterns, wanted, seconds)
        except (FetchError, OSError):
            self._paused_until = time.monotonic() + _REST
        else:
            self._responses.update(zip(wanted, found, strict=True))

    def forget(self) -> None:
        self._responses.clear()

    def matched(self, url: str) -> Matched:
        """Raises KeyError if the patterns are too slow to tell."""
        if url in self._responses:
            return self._responses[url]
        self.prefetch([url])
        return self._responses.pop(url)


def _search_each(pattern: str, urls: Sequence[str], seconds: float) -> list[bool]:
    search = _searcher(pattern)
    with time_limit(seconds, "--match"):
        return [bool(search(url)) for url in urls]


class Match:
    """A command's `--match`. Raises UsageError if it is no pattern, or is too slow. With none, every URL matches."""

    def __init__(self, pattern: str | None, seconds: float) -> None:
        """`seconds` is the time limit of each batch."""
        try:
            self._pattern = values.pattern(pattern) if pattern else None
        except ValueError as error:
            raise UsageError(f"--match: {error}") from None
        self._seconds = seconds

    def among(self, urls: Sequence[str]) -> set[str]:
        if not (self._pattern and urls):
            return set(urls)
        try:
            matches = FOR_URLS.run("command", _search_each, self._pattern, urls, self._seconds)
        except FetchError as error:
            raise UsageError(f"{error} on {len(urls):,} URLs; look for a repeat within a repeat") from None
        return {url for url, is_match in zip(urls, matches, strict=True) if is_match}
