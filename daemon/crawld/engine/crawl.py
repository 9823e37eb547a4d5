"""The state of all jobs, and the transaction through which it changes. It sends no request."""

import math
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy

import structlog

from crawld.engine import plans
from crawld.engine.clock import Clock
from crawld.engine.frontier import Frontier
from crawld.engine.hosts import Hosts, HostState
from crawld.engine.jars import Jars
from crawld.engine.job import ActiveJob
from crawld.engine.ledger import Ledger
from crawld.engine.news import News
from crawld.engine.node import Node
from crawld.errors import UsageError, no_such_job
from crawld.model.records import Job, Site, Totals
from crawld.rules import urls
from crawld.settings.config import Config
from crawld.settings.schema import HostSettings
from crawld.store.writer import Writer

log = structlog.get_logger()

_HOW_TO_AGREE = "this node does not run the job; give all nodes the same config, and reload each"


def own_paces(config: Config, politeness: str) -> dict[str, HostSettings]:
    """The config's `[hosts]`, by their units of politeness."""
    try:
        return {urls.host_from_user(name, politeness): pace for name, pace in config.hosts.items()}
    except ValueError as error:
        raise UsageError(f"{config.path}: hosts: {error}") from None


class Crawl:
    def __init__(self, store: Writer, config: Config) -> None:
        self.store = store
        self.clock = Clock(store.meta("clock_skew", 0.0))
        self.politeness: str = store.meta("politeness", config.daemon.politeness)
        self.hosts = Hosts(store)
        self.config = config
        self.commits = 0
        self.is_serving = False  # then a job that an order creates fetches at once
        self.plans: dict[str, plans.Plan | None] = {}  # of the jobs that this process was told to run
        self.node: Node | None = None  # only a daemon on a shared store is one
        self.set_clock()
        self.read_store()
        with self.transaction():
            self.politeness = store.meta("politeness", self.politeness)  # another node may have been first
            self.use(config)
            store.set_meta("politeness", self.politeness)
            store.set_meta("id", store.meta("id") or uuid.uuid4().hex)
            store.clamp_timers(self.clock.now())

    def set_clock(self) -> float:
        """Timers in a shared store run on the database's clock. Returns how far off this one was."""
        before = self.clock.from_monotonic(0.0)
        if self.store.db.is_shared:
            skew: float = self.store.meta("clock_skew", 0.0)
            self.clock.set_by(lambda: self.store.db.now() - skew)
        return self.clock.from_monotonic(0.0) - before

    def read_store(self) -> None:
        """Drops what is in memory, as after a transaction that failed."""
        self.hosts.release_all()
        self.frontier = Frontier(self.store, self.hosts, self.clock, self.config.daemon.threads)
        self.jars = Jars(self.store)
        self.jobs: dict[str, ActiveJob] = {}
        self.next_retry = 0.0
        self.saved: dict[int, Job] = {}
        self.troubled: dict[int, Site] = {}
        self._ledgers: dict[ActiveJob, Ledger] = {}
        self._afterwards: list[Callable[[], object]] = []
        self._topics: set[str] = set()
        with self.store.snapshot():
            self.news = News(self) if self.store.db.is_shared else None
            self.is_paused: bool = self.store.meta("paused", False)
            for record in self.store.jobs(deleted_too=True):
                self.read_job(record)

    def read_job(self, record: Job) -> None:
        run, totals = self.store.unfinished_run(record), self.store.totals(record.id, record.full_run)
        job = ActiveJob(record, run, totals, self.store.last_finished_run(record.id))
        self.jobs[record.name], self.saved[record.id] = job, copy(record)
        if self.is_serving or record.name in self.plans:
            self.follow_plan(job)

    def follow_plan(self, job: ActiveJob) -> None:
        """For when the stored settings may not be this process's."""
        if self.is_serving and plans.runs_unasked(self.config, job.record):
            self.plans[job.name] = plans.unasked(self.config, job.record, as_stored=True)
        job.follow(self.plans.get(job.name))
        if job.disputed:
            log.error("settings_disagree", job=job.name, settings=job.disputed, hint=_HOW_TO_AGREE)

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
            raise no_such_job(name, [job.name for job in self.living_jobs])
        return self.jobs[name]

    def create_job(self, name: str) -> ActiveJob:
        """Within a transaction. A job that was purged comes back, so that its changes go on."""
        if name not in self.jobs:
            self.jobs[name] = ActiveJob(Job(self.store.next_id("jobs"), name), None, Totals())
        self.jobs[name].record.deleted = False
        return self.jobs[name]

    # Other writers

    def own(self, name: str) -> str:
        """The name of a fact in the store that each node has for itself."""
        return f"{name}.{self.node.name}" if self.node else name

    def is_kept_elsewhere(self, job: ActiveJob) -> bool:
        keeper = job.record.keeper
        return self.news is not None and keeper in self.news.members and not (self.node and keeper == self.node.id)

    def keeps(self, job: ActiveJob) -> bool:
        """Whether this process does the job's chores and sends its notices."""
        return self.node is None or job.record.keeper == self.node.id

    def host_for_guest(self, job: ActiveJob, url: str) -> HostState | None:
        """Acquires a host for one request, unless another node must first let go of it."""
        names = self.hosts.permitted(job.id, [urls.host_of(urls.hostname(url), self.politeness)], insist=True)
        return next(iter(self.hosts.acquire(names)), None)

    def tell(self, topic: str) -> None:
        """Within a transaction: other writers must read this again."""
        self._topics.add(topic)

    def catch_up(self) -> None:
        if self.news:
            with self.store.snapshot():
                self.commits += self.news.catch_up()

    # Transactions

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """If it raises, memory may be ahead of the store: call `read_store`."""
        with self.store.transaction():
            if self.node:
                self.node.fence()
            if self.news:
                self.commits += self.news.catch_up()
            yield
            self._write()
            told = self.news.tell(self._topics, self.node.id if self.node else None) if self.news else {}
        if self.news:
            self.news.told(told)
        self._topics.clear()
        self.commits += 1
        self.hosts.committed()
        self.troubled.clear()
        ledgers, self._ledgers = self._ledgers, {}
        for job, ledger in ledgers.items():
            job.active_at = self.clock.now()
            self.frontier.wake(job, ledger.woken, ledger.seeded, self.clock.now())
            if run := ledger.opened_run:
                log.info("run_started", job=job.name, run=run.number, kind="full" if run.is_full else "partial")
        while self._afterwards:
            self._afterwards.pop(0)()

    def _write(self) -> None:
        for job, ledger in self._ledgers.items():
            ledger.write()
            self.tell(f"job.{job.id}")
            if ledger.has_new_seeds:
                self.tell(f"seeds.{job.id}")
        for job in self.jobs.values():
            if job.record != self.saved.get(job.id):
                self.store.save_job(job.record)
                self.saved[job.id] = copy(job.record)
                self.tell(f"job.{job.id}")
        if self.troubled:
            self.store.save_troubles(self.troubled.values())
        if self.hosts.write():
            self.tell("leases")
        self.jars.write()
        if self.jars.has_changed:
            self.jars.has_changed = False
            self.tell("jars")

    def ledger(self, job: ActiveJob) -> Ledger:
        """The job's part of the open transaction."""
        if job not in self._ledgers:
            self._ledgers[job] = Ledger(self.store, job, self.politeness, self.clock.wall())
        return self._ledgers[job]

    def after_commit(self, action: Callable[[], object]) -> None:
        self._afterwards.append(action)

    def reread_queues(self, job: ActiveJob) -> None:
        """To be called when the transaction changes queued URLs that a lane may hold."""
        self._topics |= {f"job.{job.id}", f"queues.{job.id}"}
        self.after_commit(lambda: self.frontier.reset(job, self.clock.now()))

    def note_trouble(self, job: ActiveJob, site: Site) -> None:
        site.run = job.record.last_run
        self.troubled[site.id] = site

    def release_retries(self) -> None:
        now = self.clock.now()
        if (first := self.store.next_retry()) and first.due is not None and first.due <= now:
            with self.transaction():
                by_id = {job.id: job for job in self.jobs.values()}
                for job, site in self.store.release_retries(now + 0.005, 2000):
                    self.ledger(by_id[job]).woken[site] = 0
            first = self.store.next_retry()
        self.next_retry = first.due if first and first.due is not None else math.inf
