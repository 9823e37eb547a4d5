"""A job's URLs, as a person filters them. The list, its count and its download all come from here."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import Any, get_args
from urllib.parse import unquote

from crawld.exceptions import UsageError
from crawld.model.records import Job, Outcome, Url
from crawld.model.times import rfc3339
from crawld.outputs import lookup
from crawld.parse.words import folded, terms
from crawld.rules import urls
from crawld.store.reader import Reader

SHOWS = ("all", *get_args(Outcome), "unsuccessful", "pages", "stale", "held_back", "unchanged")
COLUMNS = ["url", "outcome", "reason", "detail", "status", "title", "description", "content_type", "depth"]
COLUMNS += ["fetched_at", "has_copy", "stale"]

_Found = list[tuple[int, str | None]]  # ids, with titles


class Listing:
    """Make and read it within one snapshot."""

    def __init__(self, store: Reader, job: Job, words: str = "", show: str = "all", reason: str = "") -> None:
        """Each of the words must be in the URL or the title, whatever its case and accents."""
        if show not in SHOWS:
            raise UsageError(f"an outcome is one of {', '.join(SHOWS)}, not {show!r}")
        self._store = store
        self._job = job
        self._terms = [folded(unquote(term)) for term in terms(words) or words.split()]
        self._show = show
        self._reason = reason.replace("\0", "")
        self._started_at = run.started_at if (run := store.run(job.id, job.full_run)) else 0.0

    def _steps(self, start: int) -> Iterator[tuple[_Found, int | None]]:
        after: int | None = start
        while after is not None:
            rows, after = self._store.listed(self._job, self._show, self._reason, self._started_at, after)
            yield [(number, title) for number, url, title in rows if self._matches(url, title)], after

    def _matches(self, url: str, title: str | None) -> bool:
        said = folded(f"{url} {unquote(urls.readable(url))} {title or ''}") if self._terms else ""
        return all(term in said for term in self._terms)

    def page(
        self, after: int, limit: int, seconds: float = math.inf
    ) -> tuple[list[tuple[Url, str | None]], int | None]:
        """Some rows with their titles, and where to go on unless they are the last."""
        found, until, cursor = _Found(), time.monotonic() + seconds, None
        for step, cursor in self._steps(after):  # noqa: B007
            found += step
            if len(found) > limit or time.monotonic() > until:
                break
        return self._rows(found[:limit]), found[limit - 1][0] if len(found) > limit else cursor

    def _rows(self, found: _Found) -> list[tuple[Url, str | None]]:
        rows = {row.id: row for row in self._store.urls([number for number, _ in found])}
        return [(rows[number], title) for number, title in found]

    def count(self) -> int:
        return sum(len(step) for step, _ in self._steps(0))

    def rows(self, also: Iterable[Url] = ()) -> Iterator[dict[str, Any]]:
        """Those of `also` follow, unless they have come."""
        others = {row.id: row for row in also}
        for step, _ in self._steps(0):
            yield from self._as_rows(self._rows(step))
            for number, _ in step:
                others.pop(number, None)
        yield from self._as_rows([(row, None) for row in others.values()])

    def _as_rows(self, rows: list[tuple[Url, str | None]]) -> Iterator[dict[str, Any]]:
        copies = self._store.responses([row.version for row, _ in rows if row.version])
        for row, title in rows:
            copy = copies.get(row.version or 0)
            values: list[Any] = [
                row.url,
                row.outcome,
                row.reason,
                row.detail,
                row.status,
                title or (copy and copy.title),
            ]
            values += [copy and copy.description, copy and copy.content_type, row.depth]
            values += [rfc3339(row.fetched_at), copy is not None, lookup.is_stale(self._job, row)]
            yield dict(zip(COLUMNS, values, strict=True))
