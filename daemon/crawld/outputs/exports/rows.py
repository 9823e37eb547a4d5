"""The rows of an export: which URLs, and which of their fields."""

import weakref
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, get_args

from crawld.engine.jobs.credentials import extraction_of
from crawld.exceptions import UnreadablePageError, UsageError, did_you_mean
from crawld.extract import fields
from crawld.model.records import Job, Outcome, Source, Url
from crawld.model.tasks import ExtractionRules
from crawld.outputs import lookup, moments
from crawld.outputs.exports import changes, chunks, columns, inputs
from crawld.outputs.exports.derived_fields import Deriver
from crawld.outputs.exports.duplicates import Duplicates
from crawld.outputs.exports.item_check import ItemCheck, former_pages_last
from crawld.outputs.exports.items import Item, with_copies
from crawld.outputs.omissions import Omissions
from crawld.rules import urls
from crawld.rules.patterns import Match
from crawld.settings.schema import BODY_FIELDS
from crawld.store.errors import RESCUE
from crawld.store.queries.urls import Selection
from crawld.store.reader import Reader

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
    source: int | None = None  # only the rows of this seed file
    also: Sequence[str] = ()  # added to the usual fields
    unique: bool = False
    items: str | None = None
    chunks: bool = False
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
        settings = {job.name: job.settings | newer.get(job.name, {}) | newer.get("*", {}) for job in self.jobs}
        self._extractions = {name: extraction_of(raw) for name, raw in settings.items()}
        self._chunk_fields = {name: chunks.field_for(raw) for name, raw in settings.items() if choice.chunks}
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
        self._sources = [
            (job, source) for job in self.jobs if choice.per_input for source in inputs.sources_of(store, job)
        ]
        self._sources = [(job, source) for job, source in self._sources if choice.source in (None, source.id)]
        if choice.per_input and not self._sources:
            raise UsageError("--per-input gives back the rows of a seed file, and there has been none")
        if choice.since is not None:
            changes.check_cursor(store, self.jobs, choice.since)
        own = dict.fromkeys(name for _, source in self._sources for name in inputs.column_names(source))
        self.columns = [*own, *self._fields]
        # A cell of a CSV file means the same in another. Text from a workbook or from JSON could turn into a formula.
        self.columns_as_given = set(own) if all(inputs.is_delimited(source) for _, source in self._sources) else set()

    def warnings(self) -> list[str]:
        """Once the rows have been read."""
        of_items = self.item_check.warnings() if self.item_check else []
        return [*of_items, *filter(None, (inputs.how_outdated(source) for _, source in self._sources))]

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
        if choice.chunks:
            return list(dict.fromkeys(choice.fields or chunks.USUAL))
        if choice.items:
            return list(dict.fromkeys(choice.fields or ["url", *self._item_fields]))
        reason = ["reason"] if choice.everything or choice.outcome or choice.per_input else []
        final = ["final_url"] if choice.per_input else []
        return list(dict.fromkeys(choice.fields or [*columns.USUAL, *reason, *final, *choice.also, *extra]))

    def _entries_of(self, page: Item, check: ItemCheck) -> list[dict[str, Any]]:
        kind = self._choice.items or ""
        key = self._extractions[page.job.name].items[kind].get("key")
        return check.taken(page, page.derived.get(fields.ITEMS + kind) or [], key)

    def _chosen_item_fields(self) -> list[str]:
        """Or those of a chunk."""
        if self._choice.chunks:
            if self._choice.items or self._choice.per_input:
                raise UsageError("--chunks gives a row for each chunk, so it takes neither --items nor --per-input")
            chunks.require_possible(self.jobs)
            return list(chunks.OWN)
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
        for job in self.jobs:
            of_chunks = self._chunk_fields.get(job.name)
            for item in self._deriver.over(self._items_of(job), [*self._to_derive, *filter(None, [of_chunks])]):
                self.pages_read += 1
                with self.omissions.skipping():
                    if of_chunks and item.failure:
                        raise item.failure
                    self._require_kept(item)
                    values = self._values(item)
                    if of_chunks:
                        entries = chunks.of(item, of_chunks)
                    elif self.item_check:
                        entries = self._entries_of(item, self.item_check)
                    else:
                        yield values
                        continue
                    for entry in entries:
                        yield {name: values[name] if name in values else entry.get(name) for name in self._fields}

    def items(self) -> Iterator[Item]:
        return (item for job in self.jobs for item in self._items_of(job))

    def _items_of(self, job: Job) -> Iterator[Item]:
        choice = self._choice
        drops_duplicates = choice.unique and not choice.items
        outcome = choice.outcome or (None if choice.everything else "ok")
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
        for job, source in self._sources:
            after = 0
            while lines := self.store.inputs(source.id, after, 500):
                after = lines[-1][0]
                yield from self._of_lines(job, source, lines)

    def _of_lines(self, job: Job, source: Source, lines: list[Any]) -> Iterator[dict[str, Any]]:
        choice, store, names = self._choice, self.store, inputs.column_names(source)
        firsts = {row.id: row for row in store.urls({url for _, url, *_ in lines if url})}
        if choice.since is None:
            ends = {url: lookup.end_of_redirects(store, row) for url, row in firsts.items()}
        else:
            chains = {url: inputs.last_chain(store, row) for url, row in firsts.items()}
            seqs = (inputs.decided_at(chains.get(url, []), seq) or 0 for _, url, _, _, seq in lines)
            lines = [line for line, seq in zip(lines, seqs, strict=True) if choice.since < seq <= max(self.seq, 1)]
            ends = {url: chains[url][-1] for _, url, *_ in lines if url in chains}
        derived = self._deriver.over(with_copies(store, job, list(ends.values())), self._to_derive)
        items = dict(zip(ends, (item.without_its_body() for item in derived), strict=True))
        self.pages_read += len(items)
        chosen = {row.id for row in self._chosen([firsts[url] for url in ends])}
        for _, url, cells, problem, _ in lines:
            if first := firsts.get(url or 0):
                item = copy(items[first.id])
                values = self._values_or_why_not(item) | ({"url": first.url} if "url" in self._fields else {})
                is_chosen = first.id in chosen and choice.outcome in (None, item.outcome)
            else:
                values = self._without_url(job, problem)
                is_chosen = not (choice.host or choice.match)
                is_chosen &= choice.outcome in (None, "failed" if problem else "skipped")
            if source.replaced_at is not None:  # only the rows whose pages are held back still count
                is_chosen &= first is not None and not first.seed and items[first.id].row.pending == "unlisted"
            if is_chosen:
                yield (
                    dict.fromkeys(self.columns) | inputs.own_cells(cells, first.url if first else None, names) | values
                )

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
