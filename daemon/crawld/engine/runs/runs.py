"""Moves each job's run along, by doing its chores."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import structlog
from msgspec.structs import replace

from crawld.engine.events import Event, JobChanged, QueuesChanged, RunFinished, RunStarted, SeedFileOpened, SeedFileRead
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.recording.ledger import Ledger
from crawld.engine.runs import phases, seeding
from crawld.engine.runs.chores import Chore, Steps
from crawld.model.records import Job, Run
from crawld.store.reader import Reader

log = structlog.get_logger()


class _UnderWay(NamedTuple):
    steps: Steps[object]
    premises: object  # the job as its last step left it


def _premises(record: Job, run: Run | None) -> object:
    """Without what other nodes change merely by fetching."""
    return replace(record, probe_origins=[]), run and replace(run, progress_at=None)


class Runs:
    """Owns the chore that each job has under way, and the knowledge that a job has no seed file left to read."""

    def __init__(self, store: Reader, spool: Path, has_claims: Callable[[ActiveJob], bool]) -> None:
        self._store = store
        self._spool = spool
        self._has_claims = has_claims
        self._under_way: dict[int, _UnderWay] = {}
        self._all_read: set[int] = set()

    def has_chore(self, job: ActiveJob) -> bool:
        return job.id in self._under_way or self._next_chore(job) is not None

    def _next_chore(self, job: ActiveJob) -> Chore | None:
        if job.id not in self._all_read:
            if seeding.next_to_read(self._store, job):
                return seeding.intake
            self._all_read.add(job.id)
        return phases.next_chore(job, has_claims=self._has_claims(job))

    def advance(self, ledger: Ledger) -> bool:
        """Does one step of the job's chores. False if there is none to do."""
        job = ledger.job
        try:
            if under_way := self._under_way.pop(job.id, None):
                steps = under_way.steps
                steps.send(ledger)
            elif (chore := self._next_chore(job)) is None:
                return False
            elif begun := chore(ledger):
                next(steps := begun)
            else:
                return True
        except StopIteration:
            return True
        self._under_way[job.id] = _UnderWay(steps, _premises(job.record, job.run))
        return True

    def forget(self) -> None:
        """After a transaction that failed, of which a chore may have taken a step."""
        self._under_way.clear()
        self._all_read.clear()

    def apply(self, event: Event) -> None:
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
    log.info("run_finished", job=end.job, run=run.number, ending=run.ending, **end.counts, warnings=warnings)
