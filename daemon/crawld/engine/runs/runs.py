"""Moves each job's run along, by doing its background tasks."""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import structlog
from msgspec.structs import replace

from crawld.engine.clock import Clock
from crawld.engine.events import (
    Event,
    JobChanged,
    JobSuspended,
    QueuesChanged,
    RunFinished,
    RunStarted,
    SeedFileOpened,
    SeedFileRead,
    UrlsCounted,
)
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.jobs.plans import PlanChanged
from crawld.engine.jobs.registry import Jobs
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs import pending_links, phases, seeding
from crawld.engine.runs.background import BackgroundTask, Steps
from crawld.engine.runs.processor_wait import Awaiting
from crawld.model.records import Job, Run
from crawld.store.reader import Reader

log = structlog.get_logger()


class _UnderWay(NamedTuple):
    steps: Steps[object]
    premises: object  # the job as its last step left it
    is_shared_step: bool  # its next step


def _premises(record: Job, run: Run | None) -> object:
    """Without what other nodes change merely by fetching."""
    return replace(record, probe_origins=[], has_pending_links=False), run and replace(run, progress_at=None, spent=0.0)


class Runs:
    """Owns each job's background task that is under way, and which jobs have no seed file left to read."""

    def __init__(
        self,
        store: Reader,
        jobs: Jobs,
        spool: Path,
        has_claims: Callable[[ActiveJob], bool],
        clock: Clock,
        closing_steps: Sequence[phases.ClosingStep],
    ) -> None:
        self._close = partial(phases.close, steps=closing_steps)
        self.awaiting = Awaiting(store, clock)
        self._store = store
        self._spool = spool
        self._has_claims = has_claims
        self._under_way: dict[int, _UnderWay] = {}
        self._all_read: set[int] = set()
        self._jobs = jobs
        # The jobs that may have a background task, in turn. None stands for all.
        self._watched: dict[int, None] | None = None

    def with_background_tasks(self, in_line: Container[ActiveJob] = ()) -> Iterator[ActiveJob]:
        """Of the jobs that fetch here. Each that is taken goes to the end of the line."""
        if self._watched is None:
            self._watched = dict.fromkeys(job.id for job in self._jobs.fetching)
        watched = self._watched
        for job in map(self._jobs.numbered, list(watched)):
            if job.is_fetching and self.has_background_task(job):
                watched[job.id] = watched.pop(job.id)
                yield job
            elif job.run is None or not job.is_fetching or job in in_line:  # until its next commit
                del watched[job.id]

    def _watch(self, job: int) -> None:
        if self._watched is not None:
            self._watched.setdefault(job)

    def has_background_task(self, job: ActiveJob) -> bool:
        return job.id in self._under_way or pending_links.are_due(job) or self._next_background_task(job) is not None

    def _next_background_task(self, job: ActiveJob) -> BackgroundTask | None:
        if job.id not in self._all_read:
            if seeding.next_to_read(self._store, job):
                return seeding.intake
            self._all_read.add(job.id)
        background_task = phases.next_background_task(job, has_claims=self._has_claims(job))
        if background_task is phases.close:
            return None if self.awaiting.holds_up(job) else self._close
        return background_task

    def is_shared_step(self, job: ActiveJob) -> bool:
        """Whether the job's next step may."""
        under_way = self._under_way.get(job.id)
        return pending_links.are_due(job) or (under_way is not None and under_way.is_shared_step)

    def advance(self, writer: JobWriter) -> bool:
        """Does one step of the job's background tasks. False if there is none to do."""
        job = writer.job
        if not self.is_shared_step(job):
            writer.tx.require_exclusive()
        # Also between the steps of another background task, which may be what makes them.
        if pending_links.are_due(job):
            pending_links.take_up(writer)
            return True
        try:
            if under_way := self._under_way.pop(job.id, None):
                steps = under_way.steps
                is_shared_step = steps.send(writer)
            elif (background_task := self._next_background_task(job)) is None:
                return False
            elif begun := background_task(writer):
                is_shared_step = next(steps := begun)
            else:
                return True
        except StopIteration:
            return True
        self._under_way[job.id] = _UnderWay(steps, _premises(job.record, job.run), is_shared_step)
        return True

    def forget(self) -> None:
        """After a transaction that failed, of which a background task may have taken a step."""
        self._under_way.clear()
        self._all_read.clear()
        self._watched = None

    def apply(self, event: Event) -> None:
        match event:
            case (
                QueuesChanged(job)
                | SeedFileOpened(job)
                | JobSuspended(job)
                | JobChanged(Job(id=job))
                | UrlsCounted(job)
            ):
                self._watch(job)
            case PlanChanged():
                self._watched = None
        match event:
            case QueuesChanged(job):
                self._under_way.pop(job, None)
                self._all_read.discard(job)
            case JobChanged(record, run, is_foreign=True) if record.id in self._under_way:
                if self._under_way[record.id].premises != _premises(record, run):
                    del self._under_way[record.id]
            case SeedFileOpened(job):
                self._all_read.discard(job)
            case SeedFileRead(path) if Path(path).parent == self._spool:
                Path(path).unlink()
            case RunStarted(name, run):
                log.info("run_started", job=name, run=run.number, kind="full" if run.is_full else "partial")
            case RunFinished():
                _log_end(event)


def _log_end(end: RunFinished) -> None:
    run = end.run
    for level, event, findings in ((log.warning, "run_warning", run.warnings), (log.info, "run_hint", run.hints)):
        for finding in findings:
            level(event, job=end.job, run=run.number, **finding)
    warnings = [finding["code"] for finding in run.warnings]
    seconds = round((run.finished_at or 0) - run.started_at, 2)
    log.info(
        "run_finished", job=end.job, run=run.number, ending=run.ending, seconds=seconds, **end.counts, warnings=warnings
    )
