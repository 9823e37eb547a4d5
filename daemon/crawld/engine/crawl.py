"""The state of all jobs, and the transaction through which it changes. It sends no request."""

import math
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy

import structlog

from crawld.engine.clock import Clock
from crawld.engine.frontier import Frontier
from crawld.engine.hosts import Hosts
from crawld.engine.jars import Jars
from crawld.engine.job import ActiveJob
from crawld.engine.ledger import Ledger
from crawld.errors import UsageError, did_you_mean
from crawld.model.records import Job, Site, Totals
from crawld.rules import urls
from crawld.settings.config import Config
from crawld.settings.schema import HostSettings
from crawld.store.writer import Writer

log = structlog.get_logger()


def own_paces(config: Config, politeness: str) -> dict[str, HostSettings]:
    """The config's `[hosts]`, by their units of politeness."""
    try:
        return {urls.host_from_user(name, politeness): pace for name, pace in config.hosts.items()}
    except ValueError as error:
        raise UsageError(f"{config.path}: hosts: {error}") from None


class Crawl:
    def __init__(self, store: Writer, config: Config, clock: Clock | None = None) -> None:
        self.store = store
        self.clock = clock or Clock(store.meta("clock_skew", 0.0))
        self.politeness: str = store.meta("politeness", config.daemon.politeness)
        self.hosts = Hosts(store)
        self.config = config
        self.commits = 0
        self.is_serving = False  # then a job that an order creates fetches at once
        self.read_store()
        self.use(config)
        with self.transaction():
            store.set_meta("politeness", self.politeness)
            store.set_meta("id", store.meta("id") or uuid.uuid4().hex)
            store.clamp_timers(self.clock.now())

    def read_store(self) -> None:
        """Drops what is in memory, as after a transaction that failed."""
        self.hosts.release_all()
        self.frontier = Frontier(self.store, self.hosts, self.config.daemon.threads)
        self.jars = Jars(self.store)
        self.jobs: dict[str, ActiveJob] = {}
        self.is_paused: bool = self.store.meta("paused", False)
        self.next_retry = 0.0
        self._saved: dict[int, Job] = {}
        self._ledgers: dict[ActiveJob, Ledger] = {}
        self._troubled: dict[int, Site] = {}
        self._afterwards: list[Callable[[], None]] = []
        for record in self.store.jobs(deleted_too=True):
            run = self.store.run(record.id, record.last_run)
            unfinished = run if run and run.finished_at is None else None
            self.jobs[record.name] = ActiveJob(record, unfinished, self.store.totals(record.id, record.full_run))
            self._saved[record.id] = copy(record)

    def use(self, config: Config) -> None:
        """Takes over the daemon's and the hosts' settings. Raises UsageError before it changes anything."""
        if "politeness" in config.daemon_given and config.daemon.politeness != self.politeness:
            raise UsageError(f'politeness: this state was made with "{self.politeness}", which cannot be changed')
        own = own_paces(config, self.politeness)
        self.config = config
        self.hosts.set_own_paces(own)
        self.frontier.threads = config.daemon.threads

    # Jobs

    @property
    def living_jobs(self) -> list[ActiveJob]:
        return [job for job in self.jobs.values() if not job.record.deleted]

    @property
    def fetching_jobs(self) -> list[ActiveJob]:
        return [job for job in self.jobs.values() if job.identity]

    def job(self, name: str) -> ActiveJob:
        if name not in self.jobs or self.jobs[name].record.deleted:
            names = [job.name for job in self.living_jobs]
            hint = did_you_mean(name, names) or f"; the jobs are: {', '.join(names) or 'none'}"
            raise UsageError(f"there is no job {name!r}{hint}")
        return self.jobs[name]

    def create_job(self, name: str) -> ActiveJob:
        """Within a transaction. A job that was purged comes back, so that its changes go on."""
        if name not in self.jobs:
            self.jobs[name] = ActiveJob(Job(self.store.next_id("jobs"), name), None, Totals())
        self.jobs[name].record.deleted = False
        return self.jobs[name]

    # Transactions

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """If it raises, memory may be ahead of the store: call `read_store`."""
        with self.store.transaction():
            yield
            for ledger in self._ledgers.values():
                ledger.write()
            for job in self.jobs.values():
                if job.record != self._saved.get(job.id):
                    self.store.save_job(job.record)
                    self._saved[job.id] = copy(job.record)
            if self._troubled:
                self.store.save_troubles(self._troubled.values())
            self.hosts.write()
            self.jars.write()
        self.commits += 1
        self.hosts.committed()
        self._troubled.clear()
        ledgers, self._ledgers = self._ledgers, {}
        for job, ledger in ledgers.items():
            self.frontier.wake(job, ledger.woken, ledger.seeded, self.clock.now())
            if run := ledger.opened_run:
                log.info("run_started", job=job.name, run=run.number, kind="full" if run.is_full else "partial")
        while self._afterwards:
            self._afterwards.pop(0)()

    def ledger(self, job: ActiveJob) -> Ledger:
        """The job's part of the open transaction."""
        if job not in self._ledgers:
            self._ledgers[job] = Ledger(self.store, job, self.politeness, self.clock.wall())
        return self._ledgers[job]

    def after_commit(self, action: Callable[[], None]) -> None:
        self._afterwards.append(action)

    def reread_queues(self, job: ActiveJob) -> None:
        """To be called when the transaction changes queued URLs that a lane may hold."""
        self.after_commit(lambda: self.frontier.reset(job, self.clock.now()))

    def note_trouble(self, job: ActiveJob, site: Site) -> None:
        site.run = job.record.last_run
        self._troubled[site.id] = site

    def release_retries(self) -> None:
        now = self.clock.now()
        if (first := self.store.next_retry()) and first.due is not None and first.due <= now:
            by_id = {job.id: job for job in self.jobs.values()}
            with self.transaction():
                for job, site in self.store.release_retries(now + 0.005, 2000):
                    self.ledger(by_id[job]).woken[site] = 0
            first = self.store.next_retry()
        self.next_retry = first.due if first and first.due is not None else math.inf
