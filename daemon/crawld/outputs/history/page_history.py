"""A page's versions, the values that a field has had in them, and the times when a text came and went."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from crawld.engine.jobs.credentials import extraction_of
from crawld.exceptions import NotFoundError, UsageError, did_you_mean
from crawld.extract import fields
from crawld.model.records import Job, Response, Url
from crawld.model.times import rfc3339
from crawld.outputs import lookup
from crawld.outputs.exports import columns, pages
from crawld.outputs.exports.items import Item
from crawld.outputs.omissions import Omissions
from crawld.settings.schema import BODY_FIELDS
from crawld.store.bodies import Bodies
from crawld.store.reader import Reader

Row = dict[str, Any]

_OF_A_VERSION = (
    *("status", "title", "description", "content_type", "encoding", "size", "canonical", "links", "html", "rendered"),
    *BODY_FIELDS,
)


class _Event(NamedTuple):
    seq: int
    run: int
    at: float
    change: str
    version: Response | None  # None where the page lost its copy


def history(
    store: Reader,
    job_name: str | None,
    url: str,
    field: str | None,
    grep: str | None,
    rules: dict[str, dict[str, Any]] | None = None,
) -> Iterator[Row]:
    """The oldest comes first. `rules` are as for `Rows`. After the last, it raises if a version could not be read."""
    if field is not None and grep is not None:
        raise UsageError("give --field or --grep, not both")
    job, row = lookup.known_url(store, job_name, url)
    page = _PageHistory(store, job, row)
    if field is not None:
        return page.values(field, (rules or {}).get(job.name, {}) | (rules or {}).get("*", {}))
    return page.versions() if grep is None else page.comings_and_goings(grep)


class _PageHistory:
    def __init__(self, store: Reader, job: Job, row: Url) -> None:
        self._store, self._job, self._row = store, job, row
        self._versions = pages.versions_of(store, row)
        if not self._versions and row.outcome == "redirect":
            self._row = lookup.end_of_redirects(store, row)
            self._versions = pages.versions_of(store, self._row)
        if not self._versions:
            raise NotFoundError(f"there is no version of {row.url}; its outcome is {row.outcome}")
        self._omissions = Omissions()

    def _events(self) -> list[_Event]:
        logged = {entry.seq: entry.change for entry in self._store.log_entries([each.seq for each in self._versions])}
        events: list[_Event] = []
        for version in self._versions:
            is_first = not events and version.edits is None
            change = (
                "restated" if version.is_restatement else logged.get(version.seq) or ("new" if is_first else "changed")
            )
            events.append(_Event(version.seq, version.run, version.fetched_at, change, version))
        if self._row.version is None or any(event.change == "new" for event in events[1:]):
            withdrawals = self._store.withdrawals(self._job.id, self._row.url, events[0].run, self._job.last_run)
            later = (entry for entry in withdrawals if entry.seq > events[0].seq)
            events += [_Event(entry.seq, entry.run, entry.at, entry.change or "", None) for entry in later]
        return sorted(events, key=lambda event: event.seq)

    def _as_row(self, event: _Event) -> Row:
        about = {"job": self._job.name, "url": self._row.url, "seq": event.seq}
        return about | {"run": event.run, "at": rfc3339(event.at), "change": event.change}

    def _newest_first(self) -> Iterator[Item]:
        """In that order, each body is one delta away from the last."""
        bodies = Bodies(self._store.db)
        for version in reversed(self._versions):
            item = Item(self._store, self._job, self._row, version)
            with self._omissions.skipping():
                item.body = pages.body_of(self._store, self._row, version, bodies)
                yield item

    def versions(self) -> Iterator[Row]:
        for event in self._events():
            version = event.version
            yield self._as_row(event) | {"title": version and version.title, "size": version and version.size}

    def values(self, name: str, rules: dict[str, Any]) -> Iterator[Row]:
        from crawld.outputs.exports.derived_fields import Deriver

        extraction = extraction_of(self._job.settings | rules)
        own = [*extraction.extract, *extraction.items]
        if name not in (known := [*own, *_OF_A_VERSION]):
            raise UsageError(f"there is no field {name!r}{did_you_mean(name, known) or ': ' + ', '.join(known)}")
        if name in ("run", "at", "change"):
            raise UsageError(
                f"each row has a {name} of its own; give the field another name with --set extract.NAME=..."
            )
        source = fields.ITEMS + name if name in extraction.items and name not in extraction.extract else name
        if name not in own:
            fields.require_libraries([name])
            columns.require_available([self._job], [name])
        derived, found = columns.to_derive([source], [extraction]), {}
        for item in Deriver(self._store, {self._job.name: extraction}).over(self._newest_first(), derived):
            with self._omissions.skipping():
                columns.require_kept(item, [each for each in derived if each != fields.TITLE])
                found[item.response and item.response.seq] = columns.value(item, source, extraction)
        return self._where_it_differs(
            [(event, found[event.seq]) for event in self._events() if event.seq in found], name
        )

    def comings_and_goings(self, text: str) -> Iterator[Row]:
        from crawld.outputs.history.text_finder import TextFinder

        finder, found = TextFinder(text), {}
        for item in self._newest_first():
            with self._omissions.skipping():
                found[item.response and item.response.seq] = finder.is_in(item)
        known = (event for event in self._events() if event.seq in found or event.version is None)
        steps = [(event, found.get(event.seq, False)) for event in known]
        first = next((index for index, (_, is_present) in enumerate(steps) if is_present), len(steps))
        return self._where_it_differs(steps[first:], "present")

    def _where_it_differs(self, steps: list[tuple[_Event, Any]], name: str) -> Iterator[Row]:
        for index, (event, value) in enumerate(steps):
            if not index or value != steps[index - 1][1]:
                yield self._as_row(event) | {name: value}
        self._omissions.raise_if_any()
