"""Hands each version of a page to a job's own function."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import structlog

from crawld.engine.commands import MoveCursor
from crawld.engine.jobs.plans import load_processor
from crawld.exceptions import CrawldError, UnreadablePageError
from crawld.model.records import Cursor, Delivery, Job, LogEntry, Url
from crawld.model.tasks import FetchError
from crawld.outputs import lookup
from crawld.outputs.exports.items import Item
from crawld.outputs.sinks import processor_page
from crawld.outputs.sinks.output import Borrow, Output, OutputContext, Setup
from crawld.rules import politeness, urls
from crawld.sandbox.processors import Function, Returned
from crawld.store.reader import Reader

log = structlog.get_logger()

_BATCH = 50
_LONGEST_BATCH = 1.0  # seconds. A run waits for as long as the cursor moves
_SHORTEST_HANG = 30.0
_FIRST_RETRY = 60.0
_MOST_HANGS = 3  # in a row, after which the other pages that have failed wait for the next round


@dataclass
class _Batch:
    """What has come of some calls."""

    until: float = field(default_factory=lambda: time.monotonic() + _LONGEST_BATCH)
    links: list[tuple[Url, list[str]]] = field(default_factory=list)
    delivered: set[int] = field(default_factory=set)
    failed: dict[int, Delivery] = field(default_factory=dict)
    hang: str | None = None

    @property
    def is_over(self) -> bool:
        return self.hang is not None or time.monotonic() >= self.until


class Processor(Output):
    """The cursor, the pages that have failed and the URLs that the function returned commit together.

    Failed pages come again in rounds: at a start, with each run, and after waits that double from a minute.
    """

    name = "processor"

    def __init__(self, context: OutputContext, function: Function, timeout: float | None) -> None:
        self._job = context.job.name
        self._commit = context.commit
        self._location = context.config.daemon
        self._function = function
        self._timeout = timeout
        self.longest_step, self.has_a_timeout = max((timeout or 0) / 2, _SHORTEST_HANG), True
        self._run: int | None = None  # the job's last, when the last round began
        self._after: int | None = None  # the last page of the round that is under way
        self._rounds = self._hangs = 0

    def step(self, borrow: Borrow) -> bool:
        with borrow() as store, store.snapshot(settled=True):
            [job] = lookup.jobs(store, self._job, deleted_too=True)
            cursor = store.cursors(job.id).get(self.name) or Cursor(job.id, self.name)
            entries = store.feed_with_copies(job, cursor.seq, _BATCH)
            _note_fields(job, cursor)
            self._plan_a_round(job, has_failures=bool(store.undelivered(job.id, self.name, 0, 1)))
            again = [] if entries or self._after is None else store.undelivered(job.id, self.name, self._after, _BATCH)
            outdated = None if entries or again else _outdated_pages(store, job, cursor)
        if entries:
            batch = self._follow(borrow, job, cursor, entries)
        elif again:
            batch = self._retry(borrow, job, again)
        elif outdated is not None:
            batch = self._deliver_anew(borrow, job, cursor, outdated)
        else:
            self._after = None
            return False
        cursor.state |= {"leads_on": True} if batch.links else {}
        self._commit(MoveCursor(self._job, cursor, batch.links, list(batch.delivered), batch.failed))
        if entries and batch.hang and not batch.delivered:  # so that a crawl does not wait that long for each page
            raise CrawldError(batch.hang)
        return True

    def _plan_a_round(self, job: Job, *, has_failures: bool) -> None:
        now = time.monotonic()
        if not has_failures:
            self._rounds, self.retry_at = 0, math.inf
        elif job.last_run != self._run or now >= self.retry_at:
            self._after, self._hangs, self._rounds, self.retry_at = 0, 0, self._rounds + 1, math.inf
        if has_failures and self.retry_at == math.inf:
            self.retry_at = now + politeness.doubled(_FIRST_RETRY, self._rounds)
        self._run = job.last_run

    def _follow(self, borrow: Borrow, job: Job, cursor: Cursor, entries: list[LogEntry]) -> _Batch:
        batch = _Batch()
        for entry in entries:
            cursor.seq = entry.seq
            if entry.change in (None, "new", "changed") and not entry.exchange:
                self._deliver(borrow, job, entry.seq, entry.change or "restated", batch)
            if batch.is_over:
                break
        return batch

    def _retry(self, borrow: Borrow, job: Job, pages: list[tuple[int, Delivery]]) -> _Batch:
        """Each as it is now. One that has gone meanwhile needs no call."""
        batch = _Batch()
        for url, change in pages:
            with borrow() as store, store.snapshot():
                row = store.url(url)
            self._after = url
            if row and row.version:
                self._deliver(borrow, job, row.version, change, batch)
            else:
                batch.delivered.add(url)
            if batch.is_over:
                break
        self._hangs = self._hangs + 1 if batch.hang and not batch.delivered else 0
        self._after = None if self._hangs >= _MOST_HANGS else self._after
        return batch

    def _deliver_anew(self, borrow: Borrow, job: Job, cursor: Cursor, rows: list[Url]) -> _Batch:
        batch = _Batch()
        for row in rows:
            if row.version and row.version <= cursor.state["outdated_to"]:
                self._deliver(borrow, job, row.version, "restated", batch)
            cursor.state["outdated_after"] = row.id
            if batch.is_over:
                break
        return batch

    def _deliver(self, borrow: Borrow, job: Job, seq: int, change: Delivery, batch: _Batch) -> None:
        with borrow() as store, store.snapshot():
            if (response := store.response(seq)) is None or (row := store.url(response.url)) is None:
                return  # it has been purged
            if response.outcome != "ok" or row.asset:
                return
            page: dict[str, Any] | str
            try:
                whole = processor_page.of(Item(store, job, row, response), seq, change, self._location)
                page = processor_page.InTransit(whole) if self._function.is_apart else whole
            except (UnreadablePageError, FetchError) as error:
                page = str(error)
        returned = self._function(page, self._timeout) if isinstance(page, dict) else Returned([], page)
        if returned.exception:
            log.error("processor_failed", job=self._job, url=row.url, exception=returned.exception)
            batch.delivered.discard(row.id)
            batch.failed.setdefault(row.id, change)
            batch.hang = returned.exception if returned.has_hung else None
        else:
            batch.delivered.add(row.id)
            batch.failed.pop(row.id, None)
            batch.links += [(row, urls.resolve_all(row.url, returned.links))] if returned.links else []


def _note_fields(job: Job, cursor: Cursor) -> None:
    """When the job's `extract` changes, the function would be given something else for each page that it has had."""
    fields = job.settings.get("extract", {})
    if cursor.state.get("extract", fields) != fields:
        cursor.state |= {"outdated_to": cursor.seq, "outdated_after": 0}
    cursor.state["extract"] = fields


def _outdated_pages(store: Reader, job: Job, cursor: Cursor) -> list[Url] | None:
    """The next of them. None if there are none to look for."""
    if (after := cursor.state.get("outdated_after")) is None:
        return None
    rows: list[Url] = []
    while not rows and after is not None:
        rows, after = store.scan(job, "pages", after, _BATCH)
    if not rows:
        del cursor.state["outdated_after"]
    return rows


def wanted(context: OutputContext) -> Iterator[Setup]:
    job, limit = context.job, context.job.settings.processor_timeout
    if job.is_leader and (name := job.settings.processor):
        yield Setup(
            Processor.name,
            (name, limit),
            lambda: Processor(context, load_processor(context.config, name), limit),
        )
