"""Works out how the engine stands, and what each job is waiting for."""

import math
import os
from collections.abc import Callable

import structlog

from crawld.engine import waits
from crawld.engine.clock import Clock
from crawld.engine.committer import Committer
from crawld.engine.coordinator import Coordinator
from crawld.engine.dispatch.activity import Activity
from crawld.engine.dispatch.dispatcher import Dispatcher
from crawld.engine.frontier.frontier import Frontier
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.status import JobStatus, Report, Status
from crawld.engine.storage_health import StorageHealth
from crawld.engine.waits import STALLED, Wait
from crawld.model.records import NodeFacts
from crawld.store.reader import Reader
from crawld.version import VERSION

log = structlog.get_logger()

_WORTH_TELLING = 2.0  # seconds; a shorter silence is just the delay between requests
_PROGRESS_EVERY = 30.0


class Reporter:
    """Only reads the components. It owns the time of the next line of progress, and the latest statuses."""

    def __init__(
        self,
        store: Reader,
        committer: Committer,
        frontier: Frontier,
        dispatcher: Dispatcher,
        activity: Activity,
        storage: StorageHealth,
        is_stopping: Callable[[], bool],
    ) -> None:
        self._store = store
        self._committer = committer
        self._jobs = committer.jobs
        self._clock: Clock = committer.recording.clock
        self._coordinator: Coordinator = committer.recording.coordinator
        self._frontier = frontier
        self._dispatcher = dispatcher
        self._activity = activity
        self._storage = storage
        self._is_stopping = is_stopping
        self._progress_at = self._clock.now() + _PROGRESS_EVERY
        self._statuses: dict[str, JobStatus] = {}
        self._disputes: dict[str, list[str]] = {}
        self._revision = -1

    def log_progress(self, now: float) -> None:
        if now >= self._progress_at:
            self._progress_at = now + _PROGRESS_EVERY
            for job in self._jobs.running:
                if job.run and (rate := self._activity.rate(job.name, now)):
                    counts = {name: getattr(job.totals, name) for name in ("queued", "ok", "failed", "skipped")}
                    log.info("progress", job=job.name, run=job.run.number, **counts, rate=round(rate, 1))

    def status(self) -> Status:
        jobs, dispatcher, outage = self._jobs, self._dispatcher, self._dispatcher.outage()
        if self._revision != jobs.revision:
            self._renew_statuses()
        return Status(
            changes=self._committer.changes,
            config=jobs.config,
            jobs=self._statuses,
            disputes=self._disputes,
            is_paused=jobs.is_paused,
            is_stopping=self._is_stopping(),
            disk_problem=self._storage.of_disk,
            store_problem=self._storage.of_store,
            in_flight=dispatcher.in_flight,
            is_quiet=dispatcher.is_quiet,
            outage_rounds=outage.rounds if outage else 0,
            network_fault=outage.fault if outage else None,
        )

    def _renew_statuses(self) -> None:
        known, since = self._statuses, self._revision
        self._statuses = {
            job.name: self._job_status(job) if job.revision > since else known[job.name] for job in self._jobs.fetching
        }
        self._disputes = {job.name: job.disputed for job in self._jobs.all if job.disputed}
        self._revision = self._jobs.revision

    def _job_status(self, job: ActiveJob) -> JobStatus:
        return JobStatus(
            name=job.name,
            settings=job.settings,
            is_paused=job.record.paused,
            run=job.run.number if job.run else None,
            finished=job.finished,
            totals=job.totals,
            next_run_at=job.record.next_run_at,
            is_leader=self._coordinator.is_leader_of(job.record),
            writes_files=self._coordinator.writes_files(job.record),
            recipients=job.credentials.recipients,
            output_errors=job.record.output_errors,
        )

    def facts(self, output_errors: dict[str, dict[str, str]]) -> NodeFacts:
        outage, now = self._dispatcher.outage(), self._clock.now()
        trouble = self._storage.of_disk or (
            f"nothing answers ({outage.fault})" if outage and outage.is_waiting else None
        )
        return NodeFacts(
            version=VERSION,
            pid=os.getpid(),
            threads=self._jobs.config.daemon.threads,
            in_flight=self._dispatcher.in_flight,
            trouble="it is stopping" if self._is_stopping() else trouble,
            rates={job.name: self._activity.rate(job.name, now) for job in self._jobs.fetching},
            disputes={job.name: job.disputed for job in self._jobs.living if job.disputed},
            output_errors=output_errors,
        )

    def report(self, output_errors: dict[str, dict[str, str]]) -> Report:
        activity, outage = self._activity, self._dispatcher.outage()
        quiet = [job for job in self._jobs.running if self._dispatcher.quiet_for(job) >= _WORTH_TELLING]
        waits = {} if self._storage.of_store else {job.name: wait for job in quiet if (wait := self.wait_of(job))}
        return Report(
            status=self.status(),
            node=self._coordinator.node_name,
            facts=self.facts(output_errors),
            waits=waits,
            network_retry=outage.retry_at if outage else 0.0,
            requests=activity.requests.copy(),
            wire_bytes=activity.wire_bytes.copy(),
            workers=self._dispatcher.workers_tasks(),
            latest=activity.latest(),
            problems=activity.problems(),
            history=activity.history(self._clock.now()),
            longest_turn=activity.longest_turn,
        )

    def wait_of(self, job: ActiveJob) -> Wait | None:
        """None if the job has no run, or is being worked on. Else there is always a reason: at worst, STALLED."""
        if job.run is None or self._dispatcher.is_working_on(job) or self._coordinator.has_able_peers(job):
            return None
        if self._jobs.is_paused or job.record.paused:
            return Wait("paused", "everything is paused" if self._jobs.is_paused else "the job is paused")
        if trouble := self._storage.of_store or self._storage.of_disk:
            return Wait("disk", trouble)
        if self._is_stopping():
            return Wait("stopping", "crawld is stopping")
        if not job.totals.queued and self._committer.runs.awaiting.holds_up(job):
            return Wait("output", "its processor has pages still to take, and may return more URLs")
        if self._committer.runs.has_background_task(job) or not self._coordinator.is_leader_of(job.record):
            return Wait("chores", "it is going through its URLs")
        if wait := waits.of_window(job.settings, self._clock.wall(), self._clock.skew) or self._dispatcher.wait_of(job):
            return wait
        if (timer := waits.first_timer(self._store, job.record)) is None:
            return STALLED
        is_running = timer.reason in ("host_paused", "retry") or timer.until > self._clock.now()
        has_turn_coming = self._frontier.next_time([job], can_send=True) < math.inf
        return timer if is_running or has_turn_coming else STALLED
