"""The frontier's verbs: claim a URL, begin and finish its request, and complete or release the claim."""

import math
from collections import Counter
from collections.abc import Collection, Container
from copy import copy
from itertools import islice

from crawld.engine import waiting
from crawld.engine.clock import Clock
from crawld.engine.coordination import Coordinator
from crawld.engine.errands import Errand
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
from crawld.engine.frontier.boards import Boards
from crawld.engine.frontier.claims import Claim, NotYet
from crawld.engine.frontier.hosts import Hosts, HostState
from crawld.engine.frontier.lanes import Lane
from crawld.engine.frontier.origins import Origins
from crawld.engine.jobs import plans
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.jobs.registry import Jobs
from crawld.engine.waiting import Wait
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
_LANES_A_READ = 64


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
        self._boards = Boards(store, self._hosts, clock, coordinator)
        self._origins = Origins(self._boards, cache, clock)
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
        self._boards.load(jobs, self._loaded_at, may_evict=may_evict)

    def claim(self, jobs: Container[ActiveJob], *, is_quarantine_free: bool) -> Claim | None:
        """None if nothing of these jobs may be asked for now. `next_time` says when to ask again."""
        now = self._clock.now()
        while lane := self._boards.next_lane(lambda job: job in jobs and self._has_budget(job), now):
            claim = self._claim_from(lane, now, is_quarantine_free)
            self._boards.schedule(lane, now)
            if claim:
                return claim
        return None

    def _has_budget(self, job: ActiveJob) -> bool:
        return self._claimed_pages[job.id] < job.pages_left or job.has_only_assets_left

    def _claim_from(self, lane: Lane, now: float, is_quarantine_free: bool) -> Claim | None:
        if self._store.db.is_shared and lane.queue.needs_reading:
            self._read_ahead(lane)
        if (row := lane.queue.peek()) is None:
            return None
        if lane.rests_past_next_run:
            self._origins.leave_out(lane, now)
        if self._origins.needs_check(lane, now):
            return self._claim_check(lane, now, is_quarantine_free)
        refusal, is_quarantined = _refusal(lane, row, self._origins), row.handling == "quarantined"
        if not refusal and is_quarantined and not is_quarantine_free:
            lane.not_before = now + _QUARANTINE_WAIT
        if not refusal and lane.ready_at > now:  # a Crawl-delay may have come from the cache just now
            return None
        lane.served += 1
        self._claimed[lane.job.id] += 1
        self._claimed_pages[lane.job.id] += not row.asset
        purpose: Purpose = "sitemap" if row.sitemap else "page"
        return Claim(lane.job, row.url, purpose, lane.queue.take(), lane.host, lane, refusal, is_quarantined)

    def _read_ahead(self, first: Lane) -> None:
        """One round trip serves many lanes."""
        others = (lane for lane in self._boards.lanes(first.job) if lane.queue.needs_reading and lane is not first)
        lanes = [first, *islice(others, _LANES_A_READ)]
        self._store.foresee(lane.queue.read for lane in lanes)
        self._upcoming += [(lane.job, rows) for lane in lanes if (rows := lane.queue.upcoming)]

    def take_upcoming(self) -> list[tuple[ActiveJob, list[Url]]]:
        """The heads of the queues that were read ahead since the last call."""
        upcoming, self._upcoming = self._upcoming, []
        return upcoming

    def _claim_check(self, lane: Lane, now: float, is_quarantine_free: bool) -> Claim | None:
        """For the lane's robots.txt, at the pace of the host that it may have been redirected to."""
        url = lane.robots_url or f"{lane.site.origin}/robots.txt"
        if self._origins.is_being_read(lane):
            lane.not_before = now + _ROBOTS_WAIT
            return None
        if (host := self._acquire_host(lane.job, url)) is None:
            lane.not_before = now + LEASE_WAIT
            return None
        ready_at = now if host is lane.host else self._boards.time_for_outsider(lane.job, host, now)
        if ready_at > now or (lane.has_crashed and not is_quarantine_free):
            lane.not_before = max(ready_at, now + _QUARANTINE_WAIT)
            self._hosts.release(host)
            return None
        self._origins.begin_check(lane)
        purpose: Purpose = "robots" if lane.job.settings.robots else "probe"
        return Claim(lane.job, url, purpose, None, host, lane, is_quarantined=lane.has_crashed)

    def claim_probe(self, job: ActiveJob, origin: str, not_before: float) -> Claim | float | None:
        """For a test of our network. Else when the host may be asked, or None if another node has it."""
        url, now = f"{origin}/robots.txt", self._clock.now()
        if (host := self._acquire_host(job, url)) is None:
            return None
        is_resting = host.record.paused or (host.record.strikes and host.record.due > now)
        ready_at = math.inf if is_resting else max(self._boards.time_for_outsider(job, host, now), not_before)
        if ready_at <= now:
            return Claim(job, url, "probe", None, host, None)
        self._hosts.release(host)
        return ready_at

    def claim_aside(self, job: ActiveJob, url: str, purpose: Purpose, crawl_delay: float) -> Claim | NotYet:
        """For a request that goes before the host's queues."""
        now = self._clock.now()
        if (host := self._acquire_host(job, url)) is None:
            return NotYet(now + LEASE_WAIT)
        record = host.record
        if record.paused or (record.strikes and record.due > now):
            wait = NotYet(math.inf if record.paused else record.due, is_resting=True)
        elif self._boards.is_full(job, host):
            wait = NotYet(now + LEASE_WAIT)
        elif (ready_at := host.last_start + max(crawl_delay, record.slow)) > now:
            wait = NotYet(ready_at)
            politeness.hold(record, now, ready_at + _HEAD_START - now)  # or its queues would take every turn
        else:
            politeness.hold(record, now, crawl_delay)
            return Claim(job, url, purpose, None, host, None)
        self._hosts.release(host)
        return wait

    def cached_robots(self, job: ActiveJob, origin: str) -> RobotsFile | None:
        return self._origins.cached(job, origin)

    def note_rendering(self, claim: Claim, pushback: Fault | None) -> None:
        if claim.lane:
            self._origins.count_rendering(claim.lane, pushback, self._clock.now())

    def _acquire_host(self, job: ActiveJob, url: str) -> HostState | None:
        name = urls.host_of(urls.hostname(url), self._politeness)
        return next(iter(self._hosts.acquire(self._coordinator.lease(job.id, [name], insist=True))), None)

    def begin(self, claim: Claim) -> bool:
        """Its request goes out. Returns whether the host has a delay, which counts from now."""
        claim.started = self._clock.now()
        self._boards.begin_request(claim.job, claim.host, claim.lane, claim.started)
        claim.is_slow = claim.lane is not None and claim.lane.is_slow
        self._boards.count_slow(claim.is_slow)
        if claim.lane and claim.lane.server:
            claim.server = claim.lane.server
            claim.server.in_flight += 1
            claim.server.due = claim.started + claim.host.record.gap
        return bool(claim.host.record.gap)

    def note_pace(self, claim: Claim, *, is_slow: bool) -> None:
        if claim.lane:
            claim.lane.is_quick = not is_slow and claim.row is not None
            self._boards.note_pace(claim.lane, is_slow=is_slow, now=self._clock.now())

    def has_more_origins_than(self, count: int) -> bool:
        return self._boards.lane_count > count

    def suspend(self, claim: Claim) -> None:
        """Its request could not connect. It keeps its place on the host, but is not in the way of a probe."""
        claim.is_suspended = True
        claim.host.suspended += 1

    def finish(self, claim: Claim, result: Result) -> None:
        """Its request has ended. A claim with a URL stays open until `complete`."""
        now = self._clock.now()
        if claim.lane and claim.row is None:
            claim.lane.has_crashed = result.fault is not None and result.fault.reason == Reason.CRASHED
            if claim.lane.has_crashed and not claim.is_quarantined:  # perhaps a bystander
                self.release(claim, now)
                return
        self._origins.learn(claim, result, now)
        self._end_request(claim, now)

    def release(self, claim: Claim, not_before: float) -> None:
        """As if it had never been claimed."""
        if claim.lane:
            claim.lane.not_before = not_before
            claim.lane.queue.forget()
        self._end_request(claim, self._clock.now())
        self.complete(claim)

    def put_back(self, claim: Claim, not_before: float) -> None:
        """For one that has no request out. Its URL is asked for again, and before the others."""
        if claim.lane and claim.row:
            claim.lane.not_before = max(claim.lane.not_before, not_before)
            claim.lane.queue.forget()
            claim.lane.queue.put_first(claim.row.id)
        self.complete(claim)

    def _end_request(self, claim: Claim, now: float) -> None:
        claim.host.suspended -= claim.is_suspended
        self._boards.count_slow(-claim.is_slow)
        if claim.started:
            self._boards.end_request(claim.job, claim.host, now)
        if claim.server:
            claim.server.in_flight -= 1
            self._boards.unpark(claim.server, now)
        if claim.row is None:
            self._hosts.release(claim.host)
            if claim.lane:
                claim.lane.is_checking = False
                self._boards.schedule(claim.lane, now)

    def complete(self, claim: Claim) -> None:
        """Its URL's outcome is committed."""
        if claim.lane and claim.row:
            claim.lane.queue.claimed.remove(claim.row.id)
            self._claimed[claim.job.id] -= 1
            self._claimed_pages[claim.job.id] -= not claim.row.asset
            self._boards.schedule(claim.lane, self._clock.now())

    # Questions

    @property
    def jobs_in_line(self) -> Container[ActiveJob]:
        """Those that have nothing to do until a request of another job ends."""
        return self._boards.in_line

    def has_claims(self, job: ActiveJob) -> bool:
        return self._claimed[job.id] > 0

    def next_time(self, jobs: list[ActiveJob], *, can_send: bool) -> float:
        return self._boards.next_time(list(filter(self._has_budget, jobs)), can_send=can_send)

    def wait_of(self, job: ActiveJob) -> Wait | None:
        """What holds up the job's lanes in memory, if anything does."""
        lanes = [lane for lane in self._boards.lanes(job) if not lane.queue.is_empty]
        if lane := min(lanes, key=lambda lane: lane.ready_at, default=None):
            if lane.ready_at > self._loaded_at and lane.is_scheduled:
                return waiting.of_site(job.record, lane.site, lane.host.record)._replace(until=lane.ready_at)
            if self._boards.is_held(lane):
                return Wait("threads", "slow hosts have their share of the threads", lane.site.host)
            if lane.host.in_flight or lane.is_server_busy:
                return Wait("host_busy", f"{lane.site.host} has all the requests that it may", lane.site.host)
        return None

    def hosts_of(self, job: ActiveJob) -> list[str]:
        return list(dict.fromkeys(lane.site.host for lane in self._boards.lanes(job) if not lane.host.is_leaving))

    @property
    def hosts_in_use(self) -> Collection[str]:
        reopening = self._boards.reopening_hosts
        return self._hosts.in_use | reopening if reopening else self._hosts.in_use

    # Commits

    @property
    def must_commit(self) -> bool:
        return self._origins.is_urgent

    def take_errands(self) -> list[Errand]:
        """For the batch that is being recorded."""
        errands, self._origins.errands, self._origins.is_urgent = self._origins.errands, [], False
        return errands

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
        boards, now = self._boards, self._clock.now()
        match event:
            case UrlsQueued(job, sites):
                boards.wake(self._jobs.numbered(job), sites, now)
            case RetryPlanned(due):
                self.next_retry = min(self.next_retry, due)
            case UrlsFirst(job, rows):
                for lane, row in self._with_lanes(job, rows):
                    lane.queue.put_first(row.id)
            case LoginWallsMet(job, rows):
                for lane, row in self._with_lanes(job, rows):
                    self._origins.count_wall(lane, row, now)
            case RetriesDropped(job, site):
                if dropped := boards.lane(self._jobs.numbered(job), site):
                    dropped.queue.forget()
            case QueuesChanged(job):
                self._reread(self._jobs.numbered(job), now)
            case PausesChanged():
                self._hosts.reread_pauses()
                for each in self._jobs.fetching:
                    boards.reset(each, now)
            case PeersCommitted():
                self.next_retry = min(self.next_retry, now + 1)  # its writer may be unable to see to it
                for each in self._jobs.fetching:
                    boards.look_again(each, now)
            case HostsWanted(names):
                for host in filter(None, map(self._hosts.active, names)):
                    boards.let_go(host, now)
            case ConfigChanged(config):
                self._hosts.set_own_paces(plans.own_paces(config, self._politeness))
                boards.size_for(config.daemon.threads)

    def _with_lanes(self, job_id: int, rows: Collection[Url]) -> list[tuple[Lane, Url]]:
        job = self._jobs.numbered(job_id)
        return [(lane, row) for row in rows if (lane := self._boards.lane(job, row.site))]

    def _reread(self, job: ActiveJob, now: float) -> None:
        self._boards.reset(job, now)
        sites = {lane.site.id: lane.site for lane in self._boards.lanes(job) if lane.site.health != "sound"}
        for stored in self._store.sites(sites.keys() - self._origins.unsaved.keys()) if sites else ():
            if stored.health == "sound" or stored.run < job.record.last_run:
                health.forgive(sites[stored.id])


def _refusal(lane: Lane, row: Url, origins: Origins) -> Refusal | None:
    """Why the origin's state, or the URL's own, makes a request needless."""
    site, settings = lane.site, lane.job.settings
    if site.given_up:
        if has(site.given_up, Is.A_SKIP):
            return Refusal("skipped", Fault(site.given_up, site.detail or ""))
        return Refusal("failed", Fault(site.given_up, f"{site.origin} was given up: {site.detail}"))
    if rule := origins.forbidding_rule(lane, row.url):
        return Refusal("skipped", Fault(Reason.ROBOTS, f"robots.txt says Disallow: {rule}"))
    if row.handling == "quarantined" and row.attempts > settings.retries:
        return Refusal("failed", CRASHED)
    return Refusal("ok") if row.handling == "not_due" else None
