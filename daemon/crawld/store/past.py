"""Reads a job as it was after a run, or at a time. Whatever reads the present can read the past through it."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from lru import LRU
from msgspec.structs import replace

from crawld.exceptions import NotFoundError, PrunedError
from crawld.model.records import Job, Response, Totals, Url
from crawld.model.times import rfc3339
from crawld.settings.schema import parse_stored
from crawld.store import manifests, tables
from crawld.store.manifests import UrlState
from crawld.store.queries.urls import Selection
from crawld.store.reader import Reader
from crawld.store.tables import URLS, Record, Table

PRUNED = 1 << 62  # stands for a version of which not even the seq is known

_SELECTIONS: dict[Selection, Callable[[Url], bool]] = {
    "all": lambda _: True,
    "pages": lambda row: row.is_page,
    "copies": lambda row: row.version is not None,
    "redirects": lambda row: row.outcome == "redirect",
}
_STEP = 500
_A_MOMENT = 1.0


class Moment(NamedTuple):
    """A point in one job's history."""

    run: int  # the last that had started. If its record is pruned, one that is no earlier
    at: float
    finished_run: int  # the last that had finished
    full_run: int  # the last full one among those. 0 if there was none, or if it is pruned
    is_now: bool = False

    @classmethod
    def after_run(cls, store: Reader, job: Job, number: int) -> "Moment":
        if not 1 <= number <= job.last_run:
            raise NotFoundError(f"{job.name} has no run {number}; `crawld runs` lists those that it has had")
        run = store.run(job.id, number)
        at = math.inf if run is None or run.finished_at is None else run.finished_at
        full_runs = (each for each, is_full, *_ in store.run_times(job.id) if is_full and each <= number)
        return cls(number, at, number, max(full_runs, default=0), is_now=number == job.last_run)

    @classmethod
    def at_time(cls, store: Reader, job: Job, at: float) -> "Moment":
        runs = store.run_times(job.id)
        begun = [run for run in runs if run[2] <= at]
        if not begun:
            return cls(runs[0][0] - 1 if runs else 0, at, 0, 0)
        finished = [run for run in begun if (run[3] or math.inf) <= at]
        full_run = max((number for number, is_full, *_ in finished if is_full), default=0)
        last, _, _, finished_at = begun[-1]
        is_now = last == job.last_run and at >= (finished_at or time.time() - _A_MOMENT)
        return cls(last, at, finished[-1][0] if finished else 0, full_run, is_now)

    def require_whole(self, store: Reader, job: Job) -> None:
        """Raises an error if the job's pages of that time are not all known."""
        runs = store.run_times(job.id)
        if not runs or self.is_now:
            return
        if runs[0][0] == 1 and not self.run:
            raise NotFoundError(f"{job.name} had not run by then; its first run began at {rfc3339(runs[0][2])}")
        if runs[0][0] > 1 and not self.full_run:
            first = next((number for number, is_full, *_ in runs if is_full), job.last_run)
            raise PrunedError(
                f"the history of {job.name} before the end of run {first} was pruned, by the settings keep_history and "
                "keep_versions"
            )


class Past(Reader):
    """Its jobs and their URLs are those of the moment. Responses and the log are the store's own."""

    def __init__(self, store: Reader, moments: dict[int, Moment]) -> None:
        """`moments` are by job. It shares the store's snapshot."""
        super().__init__(store.db)
        self._present = store
        self._moments = {job: moment for job, moment in moments.items() if not moment.is_now}
        self._has_a_present = len(self._moments) < len(moments)
        self._parts: LRU[tuple[int, int, int], dict[int, UrlState] | None] = LRU(32)

    @property
    def settled_seq(self) -> int:
        """The feed goes on from here."""
        if not self._moments:
            return self._present.settled_seq
        last = (
            self.db.value("last_seq_of_run", job=job, run=moment.run, at=min(moment.at, 1e18)) or 0
            for job, moment in self._moments.items()
        )
        return int(min(last) if self._has_a_present else max(last))

    def why_missing(self, row: Url) -> str:
        if tables.job_of(row.id) not in self._moments:
            return super().why_missing(row)
        return f"the version of {row.url} from that time {why_dropped(self._present, row, row.version or PRUNED)}"

    def _all(self, table: Table[Record], query: str, /, **params: Any) -> list[Record]:
        records: list[Any] = super()._all(table, query, **params)
        if table is tables.JOBS:
            return [self._job_then(job) for job in records]  # type: ignore[misc]
        return self._rows_then(records) if table is URLS else records  # type: ignore[return-value]

    def totals(self, job: int, since_run: int) -> Totals:
        """They are not kept."""
        return Totals() if job in self._moments else super().totals(job, since_run)

    def scan(self, job: Job, selection: Selection, after: int, limit: int) -> tuple[list[Url], int | None]:
        rows, next_after = self._present.scan(job, "all", after, limit)
        return list(filter(_SELECTIONS[selection], self._rows_then(rows))), next_after

    def some_pages(self, site: int, limit: int) -> list[Url]:
        pages, span = list[Url](), tables.fingerprint_range(site)
        while len(pages) < limit and (rows := self._present._all(URLS, "urls_of_site", **span, limit=_STEP)):
            span["low"] = tables.fingerprint(site, rows[-1].url) + 1
            pages += (row for row in self._rows_then(rows) if row.is_page)
        return pages[:limit]

    def _job_then(self, job: Job) -> Job:
        moment = self._moments.get(job.id)
        return replace(job, last_run=moment.run, full_run=moment.full_run) if moment else job

    def _rows_then(self, rows: list[Url]) -> list[Url]:
        """Without those that the job had not met yet."""
        by_job = defaultdict(list)
        for row in rows:
            by_job[tables.job_of(row.id)].append(row)
        found: dict[int, Url] = {}
        for job, own in by_job.items():
            moment = self._moments.get(job)
            found |= {row.id: row for row in (self._of_job(job, moment, own) if moment else own)}
        return [found[row.id] for row in rows if row.id in found]

    def _of_job(self, job: int, moment: Moment, rows: list[Url]) -> Iterator[Url]:
        """Where no manifest tells, as within a run, the versions' own runs and times do."""
        states = self._states(job, moment, sorted(row.id for row in rows))
        is_within_a_run = moment.run > moment.finished_run
        unsure = [row.id for row in rows if is_within_a_run or row.id not in states]
        histories = self.histories(unsure) if unsure else {}
        for row in rows:
            versions = [response for response in histories.get(row.id, ()) if response.outcome == "ok"]
            stored = [each for each in versions if each.run <= moment.run and each.fetched_at <= moment.at]
            if row.id not in states:
                yield from filter(None, [self._by_its_versions(row, moment, versions, stored)])
            elif stored and stored[-1].run > moment.finished_run:
                yield _with_copy(row, stored[-1].seq, stored[-1].fetched_at, moment)
            elif state := states[row.id]:
                yield _in_state(row, state)

    def _states(self, job: int, moment: Moment, ids: list[int]) -> dict[int, UrlState | None]:
        """None for a URL that the job had not met. One that no manifest covers is left out."""
        states: dict[int, UrlState | None] = {}
        span = {"first_id": ids[0], "last_id": ids[-1], "run": moment.full_run, "last_run": moment.finished_run}
        for run, first, last in self.db.rows("manifests_over", job=job, **span) if moment.full_run else ():
            covered = [url for url in ids if first <= url <= last]
            if covered and (part := self._part(job, run, last)) is not None:
                states |= {url: part.get(url) for url in covered if run == moment.full_run or url in part}
        return states

    def _part(self, job: int, run: int, last_id: int) -> dict[int, UrlState] | None:
        """None if it is damaged."""
        if (key := (job, run, last_id)) not in self._parts:
            self._parts[key] = None
            with suppress(ValueError):
                compressed = self.db.value("manifest", job=job, run=run, last_id=last_id)
                self._parts[key] = {state.id: state for state in manifests.unpack(compressed)}
        return self._parts[key]

    def _by_its_versions(
        self, row: Url, moment: Moment, versions: list[Response], stored: list[Response]
    ) -> Url | None:
        if not stored:
            is_pruned = bool(versions) and moment.run > 0 and self.had_a_predecessor(versions[0])
            return _with_copy(row, PRUNED, None, moment) if is_pruned else None
        job, last = tables.job_of(row.id), stored[-1]
        withdrawals = self.withdrawals(job, row.url, last.run, moment.run) if last.seq != row.version else []
        if any(entry.seq > last.seq and entry.at <= moment.at for entry in withdrawals):
            return replace(row, version=None, outcome="gone" if row.version else row.outcome)
        return _with_copy(row, last.seq, last.fetched_at, moment)

    def states_of_run(self, job: int, run: int) -> Iterable[UrlState]:
        """What its own manifest has."""
        first, end = tables.id_range(job)
        for _, _, last in self.db.rows("manifests_over", job=job, run=run, last_run=run, first_id=first, last_id=end):
            yield from (self._part(job, run, last) or {}).values()


def why_dropped(store: Reader, row: Url, seq: int) -> str:
    """Of a version that is no longer stored. The words follow its name."""
    [job] = store.jobs_numbered([tables.job_of(row.id)])
    kept = parse_stored(job.settings)[0].keep_versions
    horizon = -math.inf if kept is None else time.time() - (kept.seconds or -math.inf)
    if any(entry.at > horizon for entry in store.log_entries([seq])):
        return "was dropped as damaged, or pruned under an earlier keep_versions"
    return "was pruned, by the setting keep_versions"


def _in_state(row: Url, state: UrlState) -> Url:
    fields = state._asdict()
    at = fields.pop("at")
    return replace(row, **fields, fetched_at=at if state.version else None, tried_at=at)


def _with_copy(row: Url, seq: int, at: float | None, moment: Moment) -> Url:
    confirmed = {"outcome": "ok", "run": moment.run, "reason": None, "detail": None, "target": None, "pending": None}
    return replace(row, **confirmed, version=seq, response=seq, fetched_at=at, tried_at=at)
