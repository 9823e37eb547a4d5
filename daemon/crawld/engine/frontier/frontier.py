"""The frontier's verbs: claim a URL, begin and finish its request, and complete or release the claim."""

import math
from collections import Counter
from collections.abc import Collection, Container
from copy import copy
from itertools import islice

from crawld.engine import waits
from crawld.engine.clock import Clock
from crawld.engine.coordinator import Coordinator
from crawld.engine.deferred_writes import DeferredWrite
from crawld.engine.events import (
    ConfigChanged,
    Event,
    HostsWanted,
    LoginWallsMet,
    PausesChanged,
    PeersCommitted,
    QueuesChanged,
    RetriesDropped,
    RetryPlanned,
    UrlsFirst,
    UrlsQueued,
)
from crawld.engine.frontier.claims import Claim, NotYet
from crawld.engine.frontier.host_queues import HostQueue
from crawld.engine.frontier.hosts import Hosts, HostState
from crawld.engine.frontier.origins import Origins
from crawld.engine.frontier.scheduler import Scheduler
from crawld.engine.jobs import plans
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.jobs.registry import Jobs
from crawld.engine.waits import Wait
from crawld.model.reasons import Is, Reason, has
from crawld.model.records import Site, Url
from crawld.model.tasks import CRASHED, Fault, Purpose, Refusal, Result, RobotsFile
from crawld.rules import health, politeness, urls
from crawld.store.cache import RobotsCache
from crawld.store.reader import Reader
from crawld.store.writer import Transaction

LEASE_WAIT = 0.25

_QUARANTINE_WAIT = 0.02
_ROBOTS_WAIT = 0.05  # for the same file, which another job is fetching
_HEAD_START = 0.01
_RETRIES_A_STEP = 2000
_HOST_QUEUES_A_READ = 64


class Frontier:
    """Owns the queues in memory, the hosts' timers, the origins' health and the retry timer."""

    def __init__(
        self, store: Reader, jobs: Jobs, clock: Clock, coordinator: Coordinator, cache: RobotsCache, politeness: str
    ) -> None:
        self._store = store
        self._jobs = jobs
        self._clock = clock
        self._coordinator = coordinator
        self._politeness = politeness
        self._hosts = Hosts(store)
        self._scheduler = Scheduler(store, self._hosts, clock, coordinator)
        self._origins = Origins(self._scheduler, cache, clock)
        self._claimed: Counter[int] = Counter()  # by job: URLs that are handed out and not yet committed
        self._claimed_pages: Counter[int] = Counter()  # those that are no assets
        self._saving: list[Site] = []
        self._upcoming: list[tuple[ActiveJob, list[Url]]] = []
        self._loaded_at = 0.0
        self.next_retry = 0.0
        self.apply(ConfigChanged(jobs.config))

    def start_uncleanly(self, before: "Frontier | None" = None) -> None:
        """After a crash, or after a failed write has cost the frontier `before` its memory."""
        self._hosts.start_uncleanly(self._clock.now())
        if before:
            self._hosts.take_unsaved(before._hosts)

    # Claims

    def load(self, jobs: list[ActiveJob], *, may_evict: bool) -> None:
        """Brings in some of the sites that wait on disk. Call it before a round of claims."""
        self._loaded_at = self._clock.now()
        self._scheduler.load(jobs, self._loaded_at, may_evict=may_evict)

    def claim(self, jobs: Container[ActiveJob], *, is_quarantine_free: bool) -> Claim | None:
        """None if nothing of these jobs may be asked for now. `next_time` says when to ask again."""
        now = self._clock.now()
        while host_queue := self._scheduler.next_host_queue(lambda job: job in jobs and self._has_budget(job), now):
            claim = self._claim_from(host_queue, now, is_quarantine_free)
            self._scheduler.schedule(host_queue, now)
            if claim:
                return claim
        return None

    def _has_budget(self, job: ActiveJob) -> bool:
        return self._claimed_pages[job.id] < job.pages_left or job.has_only_assets_left

    def _claim_from(self, host_queue: HostQueue, now: float, is_quarantine_free: bool) -> Claim | None:
        if self._store.is_shared and host_queue.queue.needs_reading:
            self._read_ahead(host_queue)
        if (row := host_queue.queue.peek()) is None:
            return None
        if host_queue.backs_off_past_next_run:
            self._origins.leave_out(host_queue, now)
        if self._origins.needs_check(host_queue, now):
            return self._claim_check(host_queue, now, is_quarantine_free)
        refusal, is_quarantined = _refusal(host_queue, row, self._origins), row.handling == "quarantined"
        if not refusal and is_quarantined and not is_quarantine_free:
            host_queue.not_before = now + _QUARANTINE_WAIT
        if not refusal and host_queue.ready_at > now:  # a Crawl-delay may have come from the cache just now
            return None
        host_queue.served += 1
        self._claimed[host_queue.job.id] += 1
        self._claimed_pages[host_queue.job.id] += not row.asset
        purpose: Purpose = "sitemap" if row.sitemap else "page"
        return Claim(
            host_queue.job,
            row.url,
            purpose,
            host_queue.queue.take(),
            host_queue.host,
            host_queue,
            refusal,
            is_quarantined,
        )

    def _read_ahead(self, first: HostQueue) -> None:
        """One round trip serves many host queues."""
        others = (
            host_queue
            for host_queue in self._scheduler.host_queues(first.job)
            if host_queue.queue.needs_reading and host_queue is not first
        )
        host_queues = [first, *islice(others, _HOST_QUEUES_A_READ)]
        self._store.prefetch(host_queue.queue.read for host_queue in host_queues)
        self._upcoming += [(host_queue.job, rows) for host_queue in host_queues if (rows := host_queue.queue.upcoming)]

    def take_upcoming(self) -> list[tuple[ActiveJob, list[Url]]]:
        """The heads of the queues that were read ahead since the last call."""
        upcoming, self._upcoming = self._upcoming, []
        return upcoming

    def _claim_check(self, host_queue: HostQueue, now: float, is_quarantine_free: bool) -> Claim | None:
        """For the host queue's robots.txt, at the pace of the host that it may have been redirected to."""
        url = host_queue.robots_url or f"{host_queue.site.origin}/robots.txt"
        if self._origins.is_being_read(host_queue):
            host_queue.not_before = now + _ROBOTS_WAIT
            return None
        if (host := self._acquire_host(host_queue.job, url)) is None:
            host_queue.not_before = now + LEASE_WAIT
            return None
        ready_at = now if host is host_queue.host else self._scheduler.time_for_outsider(host_queue.job, host, now)
        if ready_at > now or (host_queue.has_crashed and not is_quarantine_free):
            host_queue.not_before = max(ready_at, now + _QUARANTINE_WAIT)
            self._hosts.release(host)
            return None
        self._origins.begin_check(host_queue)
        purpose: Purpose = "robots" if host_queue.job.settings.robots else "probe"
        return Claim(host_queue.job, url, purpose, None, host, host_queue, is_quarantined=host_queue.has_crashed)

    def claim_probe(self, job: ActiveJob, origin: str, not_before: float) -> Claim | float | None:
        """For a test of our network. Else when the host may be asked, or None if another node has it."""
        url, now = f"{origin}/robots.txt", self._clock.now()
        if (host := self._acquire_host(job, url)) is None:
            return None
        is_resting = host.record.paused or (host.record.strikes and host.record.due > now)
        ready_at = math.inf if is_resting else max(self._scheduler.time_for_outsider(job, host, now), not_before)
        if ready_at <= now:
            return Claim(job, url, "probe", None, host, None)
        self._hosts.release(host)
        return ready_at

    def claim_side_request(
        self, job: ActiveJob, url: str, purpose: Purpose, crawl_delay: float, *, is_paced: bool
    ) -> Claim | NotYet:
        """For a request that goes before the host's queues. One that `is_paced` waits for the host's delay."""
        now = self._clock.now()
        if (host := self._acquire_host(job, url)) is None:
            return NotYet(now + LEASE_WAIT)
        record = host.record
        if record.paused or (record.strikes and record.due > now):
            wait = NotYet(math.inf if record.paused else record.due, is_resting=True)
        elif self._scheduler.is_full(job, host):
            wait = NotYet(now + LEASE_WAIT)
        elif is_paced and record.due > now:
            wait = NotYet(record.due)
        elif (ready_at := host.last_start + max(crawl_delay, record.slow)) > now:
            wait = NotYet(ready_at)
            politeness.hold(record, now, ready_at + _HEAD_START - now)  # or its queues would take every turn
        else:
            politeness.hold(record, now, crawl_delay)
            return Claim(job, url, purpose, None, host, None)
        self._hosts.release(host)
        return wait

    def cached_robots(self, job: ActiveJob, origin: str, *, of_any_run: bool = False) -> RobotsFile | None:
        return self._origins.cached(job, origin, of_any_run=of_any_run)

    def cache_robots(self, job: ActiveJob, origin: str, file: RobotsFile) -> None:
        self._origins.cache(job, origin, file)

    def note_rendering(self, claim: Claim, throttling: Fault | None) -> None:
        if claim.host_queue:
            self._origins.count_rendering(claim.host_queue, throttling, self._clock.now())

    def _acquire_host(self, job: ActiveJob, url: str) -> HostState | None:
        name = urls.host_of(urls.hostname(url), self._politeness)
        return next(iter(self._hosts.acquire(self._coordinator.lease(job.id, [name], insist=True))), None)

    def begin(self, claim: Claim) -> bool:
        """Its request goes out. Returns whether the host has a delay, which counts from now."""
        claim.started = self._clock.now()
        self._scheduler.begin_request(claim.job, claim.host, claim.host_queue, claim.started)
        claim.is_slow = claim.host_queue is not None and claim.host_queue.is_slow
        self._scheduler.count_slow(claim.is_slow)
        if claim.host_queue and claim.host_queue.server:
            claim.server = claim.host_queue.server
            claim.server.in_flight += 1
            claim.server.due = claim.started + claim.host.record.gap
        return bool(claim.host.record.gap)

    def note_pace(self, claim: Claim, *, is_slow: bool) -> None:
        if claim.host_queue:
            claim.host_queue.is_quick = not is_slow and claim.row is not None
            self._scheduler.note_pace(claim.host_queue, is_slow=is_slow, now=self._clock.now())

    def has_more_origins_than(self, count: int) -> bool:
        return self._scheduler.host_queue_count > count

    def suspend(self, claim: Claim) -> None:
        """Its request could not connect. It keeps its place on the host, but is not in the way of a probe."""
        claim.is_suspended = True
        claim.host.suspended += 1

    def finish(self, claim: Claim, result: Result) -> None:
        """Its request has ended. A claim with a URL stays open until `complete`."""
        now = self._clock.now()
        if claim.host_queue and claim.row is None:
            claim.host_queue.has_crashed = result.fault is not None and result.fault.reason == Reason.CRASHED
            if claim.host_queue.has_crashed and not claim.is_quarantined:  # perhaps a bystander
                self.release(claim, now)
                return
        self._origins.learn(claim, result, now)
        self._end_request(claim, now)

    def release(self, claim: Claim, not_before: float) -> None:
        """As if it had never been claimed."""
        if claim.host_queue:
            claim.host_queue.not_before = not_before
            claim.host_queue.queue.forget()
        self._end_request(claim, self._clock.now())
        self.complete(claim)

    def put_back(self, claim: Claim, not_before: float) -> None:
        """For one that has no request out. Its URL is asked for again, and before the others."""
        if claim.host_queue and claim.row:
            claim.host_queue.not_before = max(claim.host_queue.not_before, not_before)
            claim.host_queue.queue.forget()
            claim.host_queue.queue.put_first(claim.row.id)
        self.complete(claim)

    def _end_request(self, claim: Claim, now: float) -> None:
        claim.host.suspended -= claim.is_suspended
        self._scheduler.count_slow(-claim.is_slow)
        if claim.started:
            self._scheduler.end_request(claim.job, claim.host, now)
        if claim.server:
            claim.server.in_flight -= 1
            self._scheduler.unpark(claim.server, now)
        if claim.row is None:
            self._hosts.release(claim.host)
            if claim.host_queue:
                claim.host_queue.is_checking = False
                self._scheduler.schedule(claim.host_queue, now)

    def complete(self, claim: Claim) -> None:
        """Its URL's outcome is committed."""
        if claim.host_queue and claim.row:
            claim.host_queue.queue.claimed.remove(claim.row.id)
            self._claimed[claim.job.id] -= 1
            self._claimed_pages[claim.job.id] -= not claim.row.asset
            self._scheduler.schedule(claim.host_queue, self._clock.now())

    # Questions

    @property
    def jobs_in_line(self) -> Container[ActiveJob]:
        """Those that have nothing to do until a request of another job ends."""
        return self._scheduler.in_line

    def has_claims(self, job: ActiveJob) -> bool:
        return self._claimed[job.id] > 0

    def next_time(self, jobs: list[ActiveJob], *, can_send: bool) -> float:
        return self._scheduler.next_time(list(filter(self._has_budget, jobs)), can_send=can_send)

    def wait_of(self, job: ActiveJob) -> Wait | None:
        """What holds up the job's host queues in memory, if anything does."""
        host_queues = [host_queue for host_queue in self._scheduler.host_queues(job) if not host_queue.queue.is_empty]
        if host_queue := min(host_queues, key=lambda host_queue: host_queue.ready_at, default=None):
            if host_queue.ready_at > self._loaded_at and host_queue.is_scheduled:
                return waits.of_site(job.record, host_queue.site, host_queue.host.record)._replace(
                    until=host_queue.ready_at
                )
            if self._scheduler.is_held(host_queue):
                return Wait("threads", "slow hosts have their share of the threads", host_queue.site.host)
            if host_queue.host.in_flight or host_queue.is_server_busy:
                return Wait(
                    "host_busy", f"{host_queue.site.host} has all the requests that it may", host_queue.site.host
                )
        return None

    def hosts_of(self, job: ActiveJob) -> list[str]:
        return list(
            dict.fromkeys(
                host_queue.site.host
                for host_queue in self._scheduler.host_queues(job)
                if not host_queue.host.is_leaving
            )
        )

    @property
    def hosts_in_use(self) -> Collection[str]:
        reopening = self._scheduler.reopening_hosts
        return self._hosts.in_use | reopening if reopening else self._hosts.in_use

    # Commits

    @property
    def must_commit(self) -> bool:
        return self._origins.is_urgent

    def take_deferred_writes(self) -> list[DeferredWrite]:
        """For the batch that is being recorded."""
        deferred_writes, self._origins.deferred_writes, self._origins.is_urgent = (
            self._origins.deferred_writes,
            [],
            False,
        )
        return deferred_writes

    def save(self, tx: Transaction) -> None:
        """With every transaction, so that a host's timers are never behind its pages."""
        self._hosts.save(tx)
        self._saving = list(map(copy, self._origins.unsaved.values()))
        if self._saving:
            tx.save_health(self._saving)

    def committed(self) -> None:
        self._hosts.committed()
        unsaved = self._origins.unsaved
        for site in self._saving:
            if unsaved[site.id] == site:  # else it has changed again during the commit
                del unsaved[site.id]

    def has_due_retries(self) -> bool:
        now = self._clock.now()
        if self.next_retry <= now:
            first = self._store.next_retry()
            self.next_retry = first.due if first and first.due is not None else math.inf
        return self.next_retry <= now

    def release_retries(self, tx: Transaction) -> list[Event]:
        by_job: dict[int, dict[int, int]] = {}
        for job, site in tx.release_retries(self._clock.now() + 0.005, _RETRIES_A_STEP):
            by_job.setdefault(job, {})[site] = 0
        return [UrlsQueued(job, sites) for job, sites in by_job.items()]

    def apply(self, event: Event) -> None:
        scheduler, now = self._scheduler, self._clock.now()
        match event:
            case UrlsQueued(job, sites):
                scheduler.wake(self._jobs.numbered(job), sites, now)
            case RetryPlanned(due):
                self.next_retry = min(self.next_retry, due)
            case UrlsFirst(job, rows):
                for host_queue, row in self._with_host_queues(job, rows):
                    host_queue.queue.put_first(row.id)
            case LoginWallsMet(job, rows):
                for host_queue, row in self._with_host_queues(job, rows):
                    self._origins.count_wall(host_queue, row, now)
            case RetriesDropped(job, site):
                if dropped := scheduler.host_queue(self._jobs.numbered(job), site):
                    dropped.queue.forget()
            case QueuesChanged(job):
                self._reread(self._jobs.numbered(job), now)
            case PausesChanged():
                self._hosts.reread_pauses()
                for each in self._jobs.fetching:
                    scheduler.reset(each, now)
            case PeersCommitted():
                self.next_retry = min(self.next_retry, now + 1)  # its writer may be unable to see to it
                for each in self._jobs.fetching:
                    scheduler.look_again(each, now)
            case HostsWanted(names):
                for host in filter(None, map(self._hosts.active, names)):
                    scheduler.let_go(host, now)
            case ConfigChanged(config):
                self._hosts.set_own_paces(plans.own_paces(config, self._politeness))
                scheduler.size_for(config.daemon.threads)

    def _with_host_queues(self, job_id: int, rows: Collection[Url]) -> list[tuple[HostQueue, Url]]:
        job = self._jobs.numbered(job_id)
        return [(host_queue, row) for row in rows if (host_queue := self._scheduler.host_queue(job, row.site))]

    def _reread(self, job: ActiveJob, now: float) -> None:
        self._scheduler.reset(job, now)
        sites = {
            host_queue.site.id: host_queue.site
            for host_queue in self._scheduler.host_queues(job)
            if host_queue.site.health != "healthy"
        }
        for stored in self._store.sites(sites.keys() - self._origins.unsaved.keys()) if sites else ():
            if stored.health == "healthy" or stored.run < job.record.last_run:
                health.reset(sites[stored.id])


def _refusal(host_queue: HostQueue, row: Url, origins: Origins) -> Refusal | None:
    """Why the origin's state, or the URL's own, makes a request needless."""
    site, settings = host_queue.site, host_queue.job.settings
    if site.given_up:
        if has(site.given_up, Is.A_SKIP):
            return Refusal("skipped", Fault(site.given_up, site.detail or ""))
        return Refusal("failed", Fault(site.given_up, f"{site.origin} was given up: {site.detail}"))
    if rule := origins.forbidding_rule(host_queue, row.url):
        return Refusal("skipped", Fault(Reason.ROBOTS, f"robots.txt says Disallow: {rule}"))
    if row.handling == "quarantined" and row.attempts > settings.retries:
        return Refusal("failed", CRASHED)
    return Refusal("ok") if row.handling == "not_due" else None
