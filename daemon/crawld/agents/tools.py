"""The tools. A client refuses long answers, so each is cut to a size and says where the next part starts."""

import itertools
from collections.abc import Iterable
from typing import Any

import msgspec

from crawld.control import queries
from crawld.engine.record import row_rules
from crawld.exceptions import NotFoundError, UnreadablePageError, UsageError, did_you_mean
from crawld.model.times import rfc3339
from crawld.outputs import lookup, moments
from crawld.outputs.exports import pages
from crawld.outputs.exports.items import Item
from crawld.outputs.updates.documents import Builder, Document, Shape
from crawld.settings.schema import DaemonSettings
from crawld.store.reader import Reader

Answer = dict[str, Any]

_ROOM = 12_000  # characters, of which a Chinese one may be a token or more
_LONGEST_TEXT, _LONGEST_LIST = 1000, 20  # within a row
_MOST_ROWS = 100
_WHOLE_SECTIONS = 1 << 40
_OF_A_JOB = (
    *("state", "run", "next_run", "pages", "stale", "queued", "failed", "waiting", "last_finished"),
    *("oldest_confirmed_at", "warnings", "output_errors"),
)


def _bounded(value: Any, text: int = _LONGEST_TEXT, items: int = _LONGEST_LIST) -> Any:
    if isinstance(value, str):
        return value if len(value) <= text else f"{value[:text]}…"
    if isinstance(value, dict):
        return {key: _bounded(each, text, items) for key, each in value.items()}
    return [_bounded(each, text, items) for each in value[:items]] if isinstance(value, list) else value


def _size(value: Any) -> int:
    return len(msgspec.json.encode(value).decode())


def _page_of(name: str, rows: Iterable[Any], offset: int, limit: int = _MOST_ROWS, room: int = _ROOM) -> Answer:
    if offset < 0 or limit < 1:
        raise UsageError("offset is 0 or more, and limit 1 or more")
    taken: list[Any] = []
    for row in map(_bounded, itertools.islice(rows, offset, None)):
        row = row if _size(row) <= _ROOM else _bounded(row, _LONGEST_TEXT // 5, 2)
        if taken and ((room := room - _size(row)) < _size(taken[0]) or len(taken) == min(limit, _MOST_ROWS)):
            return {name: taken, "next_offset": offset + len(taken)}
        taken.append(row)
    return {name: taken, "next_offset": None}


class Tools:
    """Each public method is a tool, and its docstring is what the agent reads."""

    def __init__(self, location: DaemonSettings, job: str | None) -> None:
        self._location, self._job = location, job

    def _chosen(self, job: str | None) -> str | None:
        if self._job and job not in (None, self._job):
            raise UsageError(f"this server reads only the job {self._job}")
        return self._job or job

    def _ask(self, route: str, job: str | None, **params: Any) -> Any:
        return queries.query(self._location, route, params | {"job": self._chosen(job)}, None)

    def search(
        self, query: str, job: str | None = None, host: str | None = None, limit: int = 10, offset: int = 0
    ) -> Answer:
        """Find the stored pages that have all these words, the best first. Put a phrase in double quotes."""
        wanted = max(offset, 0) + min(max(limit, 1), _MOST_ROWS) + 1
        return _page_of("results", self._ask("search", job, q=query, host=host, limit=wanted), offset, limit)

    def page(
        self, url: str, section: str | None = None, at: str | None = None, job: str | None = None, offset: int = 0
    ) -> Answer:
        """Read a stored page or document as Markdown, without its menus.

        `section` is a heading or an anchor, and gives that part with its subsections. `at` gives the page as it was
        then: a date, an RFC 3339 time, or an age such as 3d. `offset` counts characters.
        """
        with Reader.open(self._location) as store, store.snapshot():
            known, row = lookup.known_url(store, self._chosen(job), url)
            row, copy = (
                pages.version_at(store, row, moments.at_time(store, known, at))
                if at
                else pages.stored_page(store, row, None)
            )
            parts = _sections(Item(store, known, row, copy))
        chosen = parts if section is None else _section(parts, section)
        text, start = "\n\n".join(each["text"] for each in chosen), max(offset, 0)
        outline = [" > ".join(each["headings"]) for each in chosen if each["headings"]] if not start else []
        return {
            **_bounded({"url": row.url, "title": copy.title, "stored_at": rfc3339(copy.fetched_at)}),
            "sections": _page_of("sections", outline, 0, room=_ROOM // 5)["sections"],
            "text": text[start : start + _ROOM],
            "next_offset": start + _ROOM if start + _ROOM < len(text) else None,
        }

    def changes(
        self, job: str | None = None, run: int | None = None, since: int | None = None, limit: int = 50, offset: int = 0
    ) -> Answer:
        """List what is new, changed, moved, gone or removed: in the last run, in `run`, or after the seq `since`."""
        return _page_of("changes", self._ask("changes", job, run=run, since=since), offset, limit)

    def history(self, url: str, job: str | None = None, limit: int = 50, offset: int = 0) -> Answer:
        """List a page's versions, the oldest first."""
        return _page_of("versions", self._ask("history", job, url=url), offset, limit)

    def diff(
        self, url: str, start: str | None = None, end: str | None = None, job: str | None = None, offset: int = 0
    ) -> Answer:
        """Show how a page last changed, or changed from `start` to `end`. Each is a run's number or a time."""
        found = self._ask("diff", job, url=url, **{"from": start, "to": end})
        lines = (line[at : at + _LONGEST_TEXT] for line in found["lines"] for at in range(0, len(line), _LONGEST_TEXT))
        return {**_bounded({key: found[key] for key in ("url", "old", "new")}), **_page_of("lines", lines, offset)}

    def why(self, url: str, job: str | None = None, offset: int = 0) -> Answer:
        """Explain why a URL is in the crawl or is not: who linked to it, which rule decided, and each attempt."""
        return _page_of("jobs", self._ask("why", job, url=url), offset)

    def status(self, job: str | None = None, offset: int = 0) -> Answer:
        """Tell how each job stands: its pages, its last and next run, and its warnings."""
        from crawld.control.client import Client

        jobs = Client(self._location, None).get("status", job=self._chosen(job))["jobs"]
        rows = ({"job": name} | {key: each[key] for key in _OF_A_JOB} for name, each in jobs.items())
        return _page_of("jobs", rows, offset)


def _sections(item: Item) -> list[Document]:
    """Data, and a page whose body is not kept, have their plain text as one."""
    rules = row_rules.of(item.job.name, item.job.settings) | {"chunk_size": _WHOLE_SECTIONS}
    for shape in (Shape(("headings", "anchor", "text"), of_chunks=True), Shape(("text",))):
        [(_, documents)] = Builder(item.store, item.job, rules, shape).over([item])
        if isinstance(documents, UnreadablePageError):
            raise documents
        if documents:
            return [
                {"headings": [], "anchor": None} | each | {"text": each["text"] or ""} for each in documents.values()
            ]
    return []


def _section(parts: list[Document], name: str) -> list[Document]:
    """The first that has this anchor, heading or path of headings, with those below it."""
    wanted = " ".join(name.removeprefix("#").split()).casefold()
    for index, part in enumerate(parts):
        headings = part["headings"]
        for depth in range(len(headings), 0, -1):
            path = headings[:depth]
            names = (path[-1], " > ".join(path), part["anchor"] if path == headings else None)
            if wanted in (each.casefold() for each in names if each):
                return _below(path, parts[index:])
    known = [heading for part in parts for heading in part["headings"]]
    raise NotFoundError(f"the page has no section {name[:100]!r}{did_you_mean(name, known)}")


def _below(path: list[str], parts: list[Document]) -> list[Document]:
    return list(itertools.takewhile(lambda each: each["headings"][: len(path)] == path, parts))
