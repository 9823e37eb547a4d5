"""The rows of an export: which URLs, and which of their fields."""

import json
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from crawld.engine.jobs.credentials import extraction_of
from crawld.errors import UnreadablePageError, UsageError, did_you_mean
from crawld.extract import fields
from crawld.model.records import SEED_FILED, Job, Outcome, Source, Url
from crawld.model.tasks import ExtractionRules
from crawld.outputs import lookup, moments
from crawld.outputs.exports import changes, columns
from crawld.outputs.exports.derived_fields import Deriver
from crawld.outputs.exports.duplicates import Duplicates
from crawld.outputs.exports.item_check import ItemCheck, former_pages_last
from crawld.outputs.exports.items import Item, with_copies
from crawld.outputs.omissions import Omissions
from crawld.rules import urls
from crawld.rules.patterns import Match
from crawld.seeds.seed_file import fingerprint
from crawld.settings.schema import BODY_FIELDS
from crawld.store.errors import RESCUE
from crawld.store.reader import Reader, Selection

_SECONDS_FOR_A_BATCH = 5.0


@dataclass(frozen=True)
class Choice:
    """Which rows and fields an export has."""

    job: str | None = None
    fields: Sequence[str] = ()
    everything: bool = False
    outcome: str | None = None
    host: str | None = None
    match: str | None = None
    since: int | None = None
    per_input: bool = False
    also: Sequence[str] = ()  # added to the usual fields
    unique: bool = False
    items: str | None = None
    with_assets: bool = False  # all of the jobs' own, whichever pages are chosen
    at: str | None = None  # these two ask for the past
    run: int | None = None

    @property
    def is_of_the_past(self) -> bool:
        return self.at is not None or self.run is not None


class Rows:
    """Raises UsageError for a wrong choice. Make and read it within one settled snapshot, and then see `omissions`."""

    def __init__(self, store: Reader, choice: Choice, rules: dict[str, dict[str, Any]] | None = None) -> None:
        """`rules` has the settings of each job's recipe, or under "*" of all, if they are newer than the store's."""
        if choice.outcome and choice.outcome not in get_args(Outcome):
            raise UsageError(f"an outcome is one of {', '.join(get_args(Outcome))}, not {choice.outcome!r}")
        self.jobs = lookup.jobs(store, choice.job)
        if choice.is_of_the_past:
            if choice.since is not None or choice.per_input:
                raise UsageError("--at and --run give a job as it was, so they take neither --since nor --per-input")
            store, self.jobs = moments.past_of_jobs(store, self.jobs, choice.run, choice.at)
        self.store = store
        self._choice = choice
        self.seq = store.settled_seq
        self.omissions = Omissions()
        self._match = Match(choice.match, _SECONDS_FOR_A_BATCH)
        self._host = self._chosen_host()
        self.pages_read = 0
        newer = rules or {}
        self._extractions = {
            job.name: extraction_of(job.settings | newer.get(job.name, {}) | newer.get("*", {})) for job in self.jobs
        }
        self._item_fields = self._chosen_item_fields()
        self._fields = self._chosen_fields()
        shown = [name for name in self._item_fields if name in self._fields]
        self.item_check = ItemCheck(choice.items, shown, is_unique=choice.unique) if choice.items else None
        self._page_fields = [name for name in self._fields if name not in self._item_fields]
        of_items = [fields.ITEMS + choice.items] if choice.items else []
        self._to_derive = columns.to_derive([*self._page_fields, *of_items], self._extractions.values())
        self._asked_to_derive = [name for name in self._to_derive if name in (*choice.fields, *of_items)]
        self._deriver = Deriver(store, self._extractions)
        self._duplicates: dict[int, Duplicates] = {}
        if choice.unique and choice.per_input:
            raise UsageError("--per-input gives every row, so it takes no --unique; ask for the field duplicate_of")
        self._sources = [(job, source) for job in self.jobs if choice.per_input for source in _sources_of(store, job)]
        if choice.per_input and not self._sources:
            raise UsageError("--per-input gives back the rows of a seed file, and there has been none")
        if choice.since is not None:
            changes.check_cursor(store, self.jobs, choice.since)
        inputs = dict.fromkeys(name for _, source in self._sources for name in _input_names(source))
        self.columns = [*inputs, *self._fields]

    def warnings(self) -> list[str]:
        """Once the rows have been read."""
        of_items = self.item_check.warnings() if self.item_check else []
        return [*of_items, *filter(None, (_how_outdated(source) for _, source in self._sources))]

    def _chosen_host(self) -> str | None:
        try:
            return self._choice.host and urls.host_from_user(self._choice.host, "host")
        except ValueError as error:
            raise UsageError(str(error)) from None

    def _chosen(self, rows: list[Url]) -> list[Url]:
        assets = [row for row in rows if row.asset and self._choice.with_assets]
        rows = [row for row in rows if not row.asset]
        rows = [row for row in rows if not self._host or urls.bare_host(urls.hostname(row.url)) == self._host]
        matching = self._match.among([row.url for row in rows])
        return [row for row in rows if row.url in matching] + assets

    def _chosen_fields(self) -> list[str]:
        choice, extractions = self._choice, self._extractions.values()
        extra = list(dict.fromkeys(name for extraction in extractions for name in extraction.extract))
        for name in choice.fields:
            if name not in (known := [*columns.ALL, *extra, *self._item_fields]):
                raise UsageError(f"there is no field {name!r}{did_you_mean(name, known) or ': ' + ', '.join(known)}")
        of_pages = [name for name in choice.fields if name not in self._item_fields and name not in extra]
        fields.require_libraries(of_pages)
        columns.require_available(self.jobs, of_pages)
        if choice.items:
            return list(dict.fromkeys(choice.fields or ["url", *self._item_fields]))
        reason = ["reason"] if choice.everything or choice.outcome or choice.per_input else []
        final = ["final_url"] if choice.per_input else []
        return list(dict.fromkeys(choice.fields or [*columns.USUAL, *reason, *final, *choice.also, *extra]))

    def _chosen_item_fields(self) -> list[str]:
        if (name := self._choice.items) is None:
            return []
        if self._choice.per_input:
            raise UsageError("--items gives a row for each item, and --per-input one for each input; choose one")
        self.jobs = [job for job in self.jobs if name in self._extractions[job.name].items]
        if not self.jobs:
            known = [kind for extraction in self._extractions.values() for kind in extraction.items]
            raise UsageError(f"no job has items named {name!r}{did_you_mean(name, known) or '; see the setting items'}")
        return list(
            dict.fromkeys(field for job in self.jobs for field in self._extractions[job.name].items[name]["fields"])
        )

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if self._choice.per_input:
            yield from self._per_input()
            return
        for item in self._deriver.over(self.items(), self._to_derive):
            self.pages_read += 1
            with self.omissions.skipping():
                self._require_kept(item)
                values = self._values(item)
                if self.item_check is None:
                    yield values
                    continue
                entries = item.derived.get(f"{fields.ITEMS}{self._choice.items}") or []
                for entry in self.item_check.taken(item, entries):
                    yield {
                        name: entry.get(name) if name in self._item_fields else values[name] for name in self._fields
                    }

    def items(self) -> Iterator[Item]:
        choice = self._choice
        drops_duplicates = choice.unique and not choice.items
        outcome = choice.outcome or (None if choice.everything else "ok")
        for job in self.jobs:
            if choice.since is None:
                kept: Selection = "copies" if choice.with_assets else "pages"
                batches: Iterable[list[Url]] = self.store.batches(job, kept if outcome == "ok" else "all")
            else:
                batches = ([row] for row in self._changed(job, choice.since))
            seen = 0
            for rows in former_pages_last(batches) if choice.items else batches:
                seen += sum(row.is_page for row in rows)
                for item in with_copies(self.store, job, self._chosen(rows)):
                    with self.omissions.skipping():
                        item.require_intact()
                        if outcome in (None, item.outcome) and not (drops_duplicates and self._original_of(item)):
                            yield item
            if choice.since is None and (lost := self.store.totals(job.id, 0).pages - seen) > 0:
                self.omissions.add(f"the store is damaged, and {lost:,} of {job.name} cannot be found; {RESCUE}", lost)

    def _changed(self, job: Job, since: int) -> Iterator[Url]:
        """Each URL once, at the entry that made it what it is."""
        for entry in changes.entries(self.store, since, job.id):
            if row := lookup.row_of(self.store, job, entry.url):
                is_withdrawal = entry.change in ("moved", "gone", "removed") and entry.at == row.changed_at
                if row.version == entry.seq or (row.version is None and is_withdrawal):
                    yield row

    def _require_kept(self, item: Item) -> None:
        own = (*BODY_FIELDS, *self._extractions[item.job.name].extract)
        columns.require_kept(
            item, [name for name in self._asked_to_derive if name in own or name.startswith(fields.ITEMS)]
        )

    def _values(self, item: Item) -> dict[str, Any]:
        extraction = self._extractions[item.job.name]
        return {name: self._value(item, name, extraction) for name in self._page_fields}

    def _value(self, item: Item, name: str, extraction: ExtractionRules) -> Any:
        is_found_here = name == columns.DUPLICATE_OF and name not in extraction.extract
        return self._original_of(item) if is_found_here else columns.value(item, name, extraction)

    def _original_of(self, item: Item) -> str | None:
        if item.job.id not in self._duplicates:
            self._duplicates[item.job.id] = Duplicates(self.store, item.job)
            weakref.finalize(self, self._duplicates[item.job.id].close)
        return self._duplicates[item.job.id].original_of(item.row)

    def _per_input(self) -> Iterator[dict[str, Any]]:
        choice, store = self._choice, self.store
        for job, source in self._sources:
            after, names = 0, _input_names(source)
            while inputs := store.inputs(source.id, after, 500):
                after = inputs[-1][0]
                firsts = {row.id: row for row in store.urls({url for _, url, _, _ in inputs if url})}
                ends = [lookup.end_of_redirects(store, row) for row in firsts.values()]
                derived = self._deriver.over(with_copies(store, job, ends), self._to_derive)
                items = dict(zip(firsts, map(_without_its_body, derived), strict=True))
                self.pages_read += len(items)
                chosen = {row.id for row in self._chosen(list(firsts.values()))}
                for _, url, cells, problem in inputs:
                    if first := firsts.get(url or 0):
                        item = copy(items[first.id])
                        values = self._values_or_why_not(item) | ({"url": first.url} if "url" in self._fields else {})
                        is_chosen = first.id in chosen
                        is_chosen &= choice.outcome in (None, item.outcome)
                        is_chosen &= choice.since is None or (item.row.version or 0) > choice.since
                    else:
                        values = self._without_url(job, problem)
                        is_chosen = not (choice.host or choice.match) and choice.since is None
                        is_chosen &= choice.outcome in (None, "failed" if problem else "skipped")
                    if source.replaced_at is not None:  # only the rows whose pages are held back still count
                        is_chosen &= first is not None and not first.seed and items[first.id].row.pending == "unlisted"
                    if is_chosen:
                        own = [first and first.url if cell == 0 else cell for cell in json.loads(cells or "[0]")]
                        yield dict.fromkeys(self.columns) | _named(own, names) | values

    def _values_or_why_not(self, item: Item) -> dict[str, Any]:
        """For a row that must be there whatever has become of its page."""
        try:
            item.require_intact()
            values = self._values(item)
        except UnreadablePageError as error:
            self.omissions.add(str(error))
            known = {"job": item.job.name, "outcome": "failed", "reason": "unreadable", "detail": str(error)}
            return {name: known.get(name) for name in self._fields}
        try:
            self._require_kept(item)
        except UnreadablePageError as error:  # the page is sound, and only lacks a field
            self.omissions.add(str(error))
            why = {"reason": "not_kept", "detail": str(error)}
            return {name: why.get(name, value) for name, value in values.items()}
        return values

    def _without_url(self, job: Job, problem: str | None) -> dict[str, Any]:
        known = {
            "job": job.name,
            "outcome": "failed" if problem else "skipped",
            "reason": "bad_line" if problem else "purged",
            "detail": problem,
        }
        return {name: known.get(name) for name in self._fields}


def _without_its_body(item: Item) -> Item:
    """So that a batch of them takes little memory."""
    light = Item(item.store, item.job, item.row, item.response)
    light.derived, light.failure = item.derived, item.failure
    return light


def _sources_of(store: Reader, job: Job) -> list[Source]:
    return [*store.sources(job.id), *store.replaced_sources(job.id)]


def _how_outdated(source: Source) -> str | None:
    """Where the rows that are stored are not those of the file."""
    if source.replaced_at is not None:
        return None
    if not source.done:
        return f"{source.path} has been read only up to line {source.line:,}, so its later rows are missing"
    path = Path(source.path)
    with suppress(UsageError):  # it may be gone, or on another machine
        if source.fingerprint and path.is_file() and fingerprint(path) != source.fingerprint:
            remedy = "the next run reads it" if source.seed == SEED_FILED else "`crawld crawl --seeds FILE` reads it"
            return f"{source.path} has changed since it was read, and these are its earlier rows; {remedy} again"
    return None


def _input_names(source: Source) -> list[str]:
    """A column goes by its number if its name is missing or taken."""
    names: dict[str, None] = {}
    header = source.header or []
    for index in range(source.width):
        name = f"input.{header[index]}" if index < len(header) and header[index] else f"input.{index + 1}"
        while name in names:
            name = f"{name}.{index + 1}"
        names[name] = None
    return list(names)


def _named(cells: list[Any], names: list[str]) -> dict[str, Any]:
    return dict(zip(names, cells, strict=False))
