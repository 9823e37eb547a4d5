"""Brings one index up to date, a step at a time.

It follows the log. When the documents could differ without an entry, as after a change of settings, it sweeps: it
compares every page, and then deletes the documents of pages that are gone. Only what differs is ever sent.
"""

import itertools
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import msgspec

from crawld.engine.record import row_rules
from crawld.model.records import Cursor, Delivery, Job, Url
from crawld.model.tasks import CaFile
from crawld.outputs import lookup
from crawld.outputs.sinks.output import Borrow
from crawld.outputs.sync.comparison import Comparison, Difference, digest
from crawld.outputs.sync.engine import KEYS, SearchEngine
from crawld.outputs.sync.meilisearch import Meilisearch
from crawld.outputs.sync.opensearch import OpenSearch
from crawld.outputs.updates.documents import Document
from crawld.settings.sync import SyncTarget
from crawld.store.reader import Reader
from crawld.version import VERSION

_PAGES_A_STEP = 5000
_SECONDS_A_STEP = 10.0
_BATCH = 1000
_WRITES_AT_ONCE = 3
_MOST_TEMPLATES = 2000


def engine_for(target: SyncTarget, ca_file: CaFile | None) -> SearchEngine:
    return (Meilisearch if target.to == "meilisearch" else OpenSearch)(target, ca_file)


class State(msgspec.Struct, omit_defaults=True):
    """Of the cursor."""

    basis: str = ""  # all that the documents depend on, beside the pages and the templates
    sweep: int | None = None  # the last URL id of the sweep that is under way
    is_filled: bool = False
    templates: dict[str, str] = {}  # by site: the digest of the one that its documents have. Empty if they differ
    touched: set[str] = set()  # the sites whose template may have changed
    has_untracked: bool = False  # there were too many sites for those two
    swept_run: int = 0
    refusal: str | None = None


@dataclass
class Progress:
    """What one step has done."""

    cursor: Cursor
    delivered: list[int] = field(default_factory=list)
    failed: dict[int, Delivery] = field(default_factory=dict)


class Syncer:
    def __init__(self, job: str, engine: SearchEngine, newer_rules: Mapping[str, Any] | None = None) -> None:
        self._job, self._engine, self._newer_rules = job, engine, newer_rules or {}
        self._prepared_for: int | None = None  # the job's last run, when the index was last looked at
        self._retry_after: int | None = None  # the last refused page that has been sent again since
        self.rewrites = False  # also what seems to be up to date
        self.counts: Counter[str] = Counter()

    def comparison(self, store: Reader) -> tuple[Job, Comparison]:
        [job] = lookup.jobs(store, self._job, deleted_too=True)
        return job, Comparison(store, job, self._rules(job), self._engine)

    def _rules(self, job: Job) -> dict[str, Any]:
        return row_rules.of(job.name, job.settings) | dict(self._newer_rules)

    def step(self, borrow: Borrow, cursor: Cursor) -> Progress | None:
        """None if the index is up to date. The cursor is moved only over what the engine has confirmed."""
        state, progress = msgspec.convert(cursor.state, State), Progress(msgspec.structs.replace(cursor))
        try:
            with borrow() as store, store.snapshot(settled=True):
                job, comparison = self.comparison(store)
                self._begin(store, job, comparison, state, progress.cursor)
                self._advance(store, job, comparison, state, progress)
        except BaseException:
            self._prepared_for = None
            raise
        progress.cursor.state = msgspec.json.decode(msgspec.json.encode(state, order="sorted"))
        return progress if progress != Progress(cursor) else None

    def _begin(self, store: Reader, job: Job, comparison: Comparison, state: State, cursor: Cursor) -> None:
        target = self._engine.target
        basis = digest(
            [VERSION, comparison.owner, target.url, target.index, target.rows, comparison.fields, self._rules(job)]
        )
        is_lost = not store.can_follow(job, cursor.seq)
        if self._prepared_for != job.last_run:
            comparison.shape.require_possible([job], [self._rules(job)])
            self._engine.prepare(comparison.fields)
            if state.is_filled and not next(self._engine.held(comparison.owner, None, KEYS, 1), None):
                is_lost, state.is_filled = True, False
            self._prepared_for, self._retry_after = job.last_run, 0
        if is_lost or basis != state.basis:
            state.basis, cursor.seq = basis, store.settled_seq
            _start_a_sweep(state, job)

    def _advance(self, store: Reader, job: Job, comparison: Comparison, state: State, progress: Progress) -> None:
        cursor = progress.cursor
        if state.sweep is not None:
            self._sweep(store, job, comparison, state, progress)
        elif entries := store.feed(cursor.seq, _PAGES_A_STEP, job.id):
            named = {entry.url: entry.site for entry in entries if not entry.exchange}
            found = {row.url: row for row in store.find(named)}
            rows = [found.get(url) or Url(0, site, url, 0, 0) for url, site in named.items()]
            left = {row.url for row in rows[self._send(comparison, rows, state, progress) :]}
            cursor.seq = next((entry.seq - 1 for entry in entries if entry.url in left), entries[-1].seq)
        elif again := self._refused_before(store, cursor):
            rows = sorted(store.urls(again), key=lambda row: row.id)
            progress.delivered += set(again) - {row.id for row in rows}
            sent = self._send(comparison, rows, state, progress)
            self._retry_after = again[-1] if sent == len(rows) else rows[sent - 1].id
        elif store.unfinished_run(job) is None:
            _review_templates(job, comparison, state)

    def _refused_before(self, store: Reader, cursor: Cursor) -> list[int]:
        after = self._retry_after
        again = [] if after is None else store.undelivered(cursor.job, cursor.name, after, _BATCH)
        self._retry_after = after if again else None
        return [url for url, _ in again]

    def _sweep(self, store: Reader, job: Job, comparison: Comparison, state: State, progress: Progress) -> None:
        rows, after = store.scan(job, "pages", state.sweep or 0, _PAGES_A_STEP)
        is_first_filling = not state.sweep and not next(self._engine.held(comparison.owner, None, KEYS, 1), None)
        sent = self._send(comparison, rows, state, progress)
        state.sweep = after if sent == len(rows) else rows[sent - 1].id
        if state.sweep is None and not is_first_filling:
            self._delete([each["id"] for each in comparison.strays(self._engine.held(comparison.owner, None, KEYS))])

    def _send(self, comparison: Comparison, rows: list[Url], state: State, progress: Progress) -> int:
        """Returns how many it took before its time was up. It deletes last, so a page is never out of the index."""
        until, taken, surplus = time.monotonic() + _SECONDS_A_STEP, list[Url](), list[str]()
        pages: dict[str, int] = {}  # by the ids of their documents
        problems: dict[int, str] = {}

        def outdated(differences: Iterable[Difference]) -> Iterator[Document]:
            for each in differences:
                taken.append(each.row)
                surplus.extend(each.surplus)
                problems.update({each.row.id: each.problem} if each.problem else {})
                state.is_filled |= bool(each.wanted)
                for document in each.wanted if self.rewrites else each.outdated():
                    pages[document["id"]] = each.row.id
                    yield document
                if time.monotonic() > until:
                    return

        refused = self._write(outdated(comparison.of(rows)))
        self._delete(surplus)
        problems |= {pages[key]: problem for key, problem in refused.items()}
        self.counts.update(sent=len(pages) - len(refused), refused=len(problems))
        progress.failed |= dict.fromkeys(problems, "changed")
        progress.delivered += [row.id for row in taken if row.id not in problems] if state.refusal else []
        state.refusal = next(iter(problems.values()), state.refusal)
        for site in {row.site for row in taken} if comparison.builder.needs_templates else ():
            _note_template(state, str(site), _template_digest(comparison, site))
        return len(taken)

    def _write(self, documents: Iterator[Document]) -> dict[str, str]:
        """The next batches are made while the engine works."""
        refused: dict[str, str] = {}
        writes: deque[Future[dict[str, str]]] = deque()
        with ThreadPoolExecutor(_WRITES_AT_ONCE, "sync") as threads:
            while batch := list(_first_batch(documents, *self._engine.batch)):
                writes.append(threads.submit(self._engine.write, batch))
                refused |= writes.popleft().result() if len(writes) > _WRITES_AT_ONCE else {}
            for write in writes:
                refused |= write.result()
        return refused

    def _delete(self, ids: list[str]) -> None:
        for start in range(0, len(ids), _BATCH):
            self._engine.delete(ids[start : start + _BATCH])
        self.counts["deleted"] += len(ids)


def _first_batch(documents: Iterator[Document], most: int, most_bytes: int) -> Iterator[Document]:
    size = 0
    for document in itertools.islice(documents, most):
        yield document
        if (size := size + len(msgspec.json.encode(document))) >= most_bytes:
            return


def _start_a_sweep(state: State, job: Job) -> None:
    state.sweep, state.swept_run = 0, job.full_run
    state.templates, state.touched, state.has_untracked = {}, set(), False


def _template_digest(comparison: Comparison, site: int) -> str:
    return digest(list(comparison.builder.template(site)))[:8]


def _note_template(state: State, site: str, used: str) -> None:
    if site in state.templates or len(state.templates) < _MOST_TEMPLATES:
        state.templates[site] = used if state.templates.get(site, used) == used else ""
        state.touched.add(site)
    else:
        state.has_untracked = True


def _review_templates(job: Job, comparison: Comparison, state: State) -> None:
    """Between runs. A site's template is learnt from its pages, so other pages' content may have changed with it."""
    is_outdated = any(state.templates[site] != _template_digest(comparison, int(site)) for site in state.touched)
    if is_outdated or (state.has_untracked and state.swept_run < job.full_run):
        _start_a_sweep(state, job)
    state.touched = set()
