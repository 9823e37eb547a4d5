"""All jobs, as they are committed."""

from dataclasses import replace

import structlog

from crawld.engine.events import ConfigChanged, Event, JobChanged, JobSuspended, PausesChanged, UrlsCounted
from crawld.engine.jobs import plans
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.jobs.plans import Plan, PlanChanged
from crawld.exceptions import no_such_job
from crawld.settings.config import Config
from crawld.store.reader import Reader
from crawld.store.url_counters import totals_of

log = structlog.get_logger()

_HOW_TO_AGREE = "this node does not run the job; give all nodes the same config, and reload each"


class Jobs:
    """Owns the config, the pause of everything, each job's committed state, and this process's plan for each."""

    def __init__(self, store: Reader, config: Config, *, is_serving: bool) -> None:
        """A daemon that `is_serving` also runs the jobs that commands and other nodes create."""
        self.config = config
        self.is_serving = is_serving
        self._plans: dict[str, Plan | None] = {}
        self.revision = 0  # grows whenever any job changes
        self._read(store)

    def _read(self, store: Reader) -> None:
        self._by_name: dict[str, ActiveJob] = {}
        self._by_id: dict[int, ActiveJob] = {}
        self._suspended: set[int] = set()
        self.fetching: list[ActiveJob] = []
        self.running: list[ActiveJob] = []  # those of them that have a run. The others cost a turn nothing
        with store.snapshot():
            self.is_paused: bool = store.meta("paused", False)
            for record in store.jobs(deleted_too=True):
                run, finished = store.unfinished_run(record), store.last_finished_run(record.id)
                self._add(ActiveJob(record, run, finished, store.totals(record.id, record.full_run)))

    def reread(self, store: Reader) -> None:
        """After a failed write. The plans stay."""
        self._read(store)
        for job in self.all:
            self._follow_stored_settings(job)

    def _add(self, job: ActiveJob) -> None:
        self._by_name[job.name] = self._by_id[job.id] = job
        self._touch(job)

    def _touch(self, job: ActiveJob) -> None:
        job.revision = self.revision = self.revision + 1

    @property
    def all(self) -> list[ActiveJob]:
        """Also those that were purged."""
        return list(self._by_id.values())

    @property
    def living(self) -> list[ActiveJob]:
        return [job for job in self._by_id.values() if not job.record.deleted]

    def get(self, name: str) -> ActiveJob | None:
        return self._by_name.get(name)

    def named(self, name: str) -> ActiveJob:
        """Raises UsageError unless it is living."""
        job = self._by_name.get(name)
        if job is None or job.record.deleted:
            raise no_such_job(name, [job.name for job in self.living])
        return job

    def numbered(self, job_id: int) -> ActiveJob:
        return self._by_id[job_id]

    def apply(self, event: Event) -> None:
        match event:
            case JobChanged():
                self._take(event)
            case UrlsCounted(job_id, counters):
                job = self._by_id[job_id]
                job.totals = totals_of(counters, job.record.full_run)
                self._touch(job)
            case PlanChanged(name, plan):
                self._plans[name] = plan
                self._follow(self._by_name[name])
            case JobSuspended(job_id, is_suspended):
                (self._suspended.add if is_suspended else self._suspended.discard)(job_id)
                self._follow(self._by_id[job_id])
            case PausesChanged(is_paused):
                self.is_paused = is_paused
            case ConfigChanged(config):
                self.config = config

    def _take(self, change: JobChanged) -> None:
        record, job = change.record, self._by_id.get(change.record.id)
        has_new_settings = job is None or (job.record.settings, job.record.deleted) != (record.settings, record.deleted)
        if job is None:
            self._add(job := ActiveJob(record))
        was_idle = job.run is None
        job.record, job.run, job.finished, job.totals = record, change.run, change.finished, change.totals
        self._touch(job)
        if job.name != record.name:
            self._rename(job, record.name)
        if was_idle != (job.run is None):
            self._list_fetching()
        if has_new_settings and change.is_foreign:
            self._follow_stored_settings(job)
        elif has_new_settings:  # the plan that they came from, if any, is the next event
            job.follow(None)
            self._list_fetching()

    def _rename(self, job: ActiveJob, name: str) -> None:
        plan = self._plans.pop(job.name, None)
        self._plans[name] = plan and replace(plan, name=name)
        del self._by_name[job.name]
        job.name, self._by_name[name] = name, job

    def _follow_stored_settings(self, job: ActiveJob) -> None:
        """For when they may not be this process's."""
        if self.is_serving and plans.runs_unasked(self.config, job.record):
            self._plans[job.name] = plans.unasked(self.config, job.record, as_stored=True)
        self._follow(job)

    def _follow(self, job: ActiveJob) -> None:
        job.follow(None if job.id in self._suspended else self._plans.get(job.name))
        self._touch(job)
        self._list_fetching()
        if job.disputed:
            log.error("settings_disagree", job=job.name, settings=job.disputed, hint=_HOW_TO_AGREE)

    def _list_fetching(self) -> None:
        self.fetching = [job for job in self._by_id.values() if job.is_fetching]
        self.running = [job for job in self.fetching if job.run]
