"""Hands claims to the pool, and takes their results back."""

import itertools
import math

from crawld.engine import admission, requests, waiting
from crawld.engine.activity import Activity
from crawld.engine.admission import NOT_DUE
from crawld.engine.batch import Batch
from crawld.engine.crawl import Crawl
from crawld.engine.job import ActiveJob
from crawld.engine.lanes import Claim, Lane
from crawld.engine.network import Network
from crawld.engine.origins import Origins
from crawld.engine.session import Session
from crawld.engine.waiting import STALLED, Wait
from crawld.fetch.pool import CRASHED, Pool
from crawld.model.records import Outcome, Url
from crawld.model.tasks import Fault, Purpose, Result
from crawld.rules import answers, politeness
from crawld.store.cache import RobotsCache

_LONGEST_OUTAGE_WAIT = 300.0
_LEASE_WAIT = 0.25
_task_numbers = itertools.count(1)


class Dispatcher:
    def __init__(self, crawl: Crawl, pool: Pool, cache: RobotsCache, session: Session, activity: Activity) -> None:
        self._crawl = crawl
        self._pool = pool
        self._session = session
        self._activity = activity
        self._origins = Origins(crawl, cache)
        self.network = Network()
        self.in_flight: dict[int, Claim] = {}
        self.batch = Batch(crawl, self._origins, session, activity)
        self._probe_at = self._dispatched_at = 0.0

    @property
    def _can_send(self) -> bool:
        threads = self._crawl.config.daemon.threads
        if self._crawl.node and not self._crawl.node.may_send:
            return False
        if self._session.is_careful:
            return not self.in_flight and not self.batch.results and self.batch.has_room
        sent = len(self.in_flight)
        return sent < threads and sent + len(self.batch.results) < 2 * threads and self.batch.has_room

    @property
    def is_saturated(self) -> bool:
        return len(self.in_flight) >= self._crawl.config.daemon.threads

    @property
    def is_quiet(self) -> bool:
        return not (self.in_flight or self.batch.results or self.batch.verdicts or self.network.held)

    def next_time(self, jobs: list[ActiveJob]) -> float:
        """When there is next something to do for these jobs, if no result comes first."""
        frontier_time = self._crawl.frontier.next_time(jobs, can_send=self._can_send)
        network_time = max(self.network.next_time(others_in_flight=bool(self.in_flight)), self._probe_at)
        return min(frontier_time, self.commit_at, network_time)

    @property
    def commit_at(self) -> float:
        return self.batch.due_at(is_more_coming=bool(self.in_flight))

    def is_working_on(self, job: ActiveJob) -> bool:
        claims = (*self.in_flight.values(), *self.batch.results, *self.batch.verdicts)
        return any(claim.job is job for claim in claims)

    def wait_of(self, job: ActiveJob) -> Wait | None:
        """Why a job that may fetch has no request out. None if nothing in memory holds it up."""
        frontier, now = self._crawl.frontier, self._crawl.clock.now()
        if self.network.held:
            is_stuck = self.network.is_stuck(now) and not self.in_flight
            return STALLED if is_stuck else Wait("network", "a request could not connect, so others are being tried")
        if not self._can_send:
            return Wait("threads", "all threads are busy with other jobs")
        if lane := min(frontier.lanes(job), key=lambda lane: lane.ready_at, default=None):
            if lane.host.in_flight:
                return Wait("host_busy", f"{lane.site.host} has all the requests that it may", lane.site.host)
            if lane.ready_at > self._dispatched_at and lane.is_scheduled:
                return waiting.of_site(job.record, lane.site, lane.host.record)._replace(until=lane.ready_at)
        return None

    def has_turn_coming(self, job: ActiveJob) -> bool:
        return self._crawl.frontier.next_time([job], can_send=True) < math.inf

    # Sending

    def dispatch(self, jobs: list[ActiveJob]) -> None:
        frontier, clock = self._crawl.frontier, self._crawl.clock
        self._dispatched_at = clock.now()
        for job in jobs:
            frontier.load(job, clock.now(), may_evict=self.network.down_since is None)
        while self._can_send and (lane := frontier.next_lane([j for j in jobs if j.may_fetch], now := clock.now())):
            self._serve(lane, now)
            frontier.schedule(lane, now)
        self._pool.flush()

    def _serve(self, lane: Lane, now: float) -> None:
        """Sends the lane's next request, and settles on the way the URLs that need none."""
        frontier = self._crawl.frontier
        while self.batch.has_room and lane.job.may_fetch and (row := frontier.peek(lane)):
            if not lane.site.given_up and lane.rests_past_next_run:
                self._origins.leave_out(lane, now)
            if self._origins.needs_check(lane, now):
                self._check(lane, now)
                return
            verdict = self._verdict(lane, row)
            is_alone = row.reason == CRASHED.reason
            if not verdict and is_alone and not self._pool.is_quarantine_free:
                lane.not_before = now + 0.02
            if not verdict and lane.ready_at > now:  # a Crawl-delay may have come from the cache just now
                return
            claim = Claim(
                lane.job, lane.host, row.url, "sitemap" if row.sitemap else "page", lane, frontier.claim(lane)
            )
            if verdict:
                claim.verdict = verdict
                self.batch.add(claim)
                continue
            self._session.before_sending()
            claim.is_alone = is_alone
            if self._session.is_careful:
                self._count_in_advance(claim, row)
            if lane.job.identity:
                self._send(claim)
            else:  # one of those transactions brought another node's settings
                lane.window.appendleft(row)
                frontier.unclaim(lane, row, now)
            return

    def _check(self, lane: Lane, now: float) -> None:
        """Asks for the lane's robots.txt, at the pace of the host that it may have been redirected to."""
        crawl, url = self._crawl, lane.robots_url or f"{lane.site.origin}/robots.txt"
        if (host := crawl.host_for_guest(lane.job, url)) is None:
            lane.not_before = now + _LEASE_WAIT
            return
        ready_at = now if host is lane.host else crawl.frontier.guest_time(lane.job, host, now)
        if ready_at > now or (lane.has_crashed and not self._pool.is_quarantine_free):
            lane.not_before = max(ready_at, now + 0.02)
            crawl.hosts.release(host)
            return
        lane.is_checking = True
        purpose: Purpose = "robots" if lane.job.settings.robots else "probe"
        self._send(Claim(lane.job, host, url, purpose, lane, is_alone=lane.has_crashed))

    def _verdict(self, lane: Lane, row: Url) -> tuple[Outcome, Fault | None] | None:
        job, site = lane.job, lane.site
        judge = admission.refusal if job.record.review else admission.late_refusal
        if fault := judge(self._crawl.store, job, row, self._crawl.clock.wall()):
            return "skipped", fault
        if site.given_up:
            if site.given_up in answers.SKIPPING:
                return "skipped", Fault(site.given_up, site.detail or "")
            return "failed", Fault(site.given_up, f"{site.origin} was given up: {site.detail}")
        if job.settings.robots and lane.robots and not lane.robots.allows(row.url):
            return "skipped", Fault("robots", f"robots.txt says Disallow: {lane.robots.forbidding_rule(row.url)}")
        if row.reason == CRASHED.reason and row.attempts > job.settings.retries:
            return "failed", CRASHED
        return ("ok", None) if row.reason == NOT_DUE else None

    def _count_in_advance(self, claim: Claim, row: Url) -> None:
        with self._crawl.transaction():
            for stored in self._crawl.ledger(claim.job).load([row.id]).values():
                stored.attempts += 1
                stored.reason, stored.detail = CRASHED.reason, CRASHED.detail
        claim.is_counted, claim.is_alone = True, False

    def _send(self, claim: Claim) -> None:
        assert claim.job.identity
        task = requests.fetch_task(self._crawl, claim, claim.job.identity, next(_task_numbers))
        claim.started = claim.job.active_at = self._crawl.clock.now()
        self._crawl.frontier.begin_request(claim.job, claim.host, claim.lane, claim.started)
        self.in_flight[task.id] = claim
        if claim.is_alone:
            self._pool.submit_alone(task)
        else:
            self._pool.submit(task, claim.host.record.name)
        if claim.host.record.gap:  # any time that it waited here would shorten the host's delay
            self._pool.flush()

    # Receiving

    def receive(self, result: Result) -> None:
        claim = self.in_flight.pop(result.id, None)
        if claim is None:  # from before the store was read anew
            return
        if claim.result:
            claim.is_alike = result.unchanged if claim.has_old_body else None
            claim.result.likeness = result.likeness or claim.result.likeness
            if result.fault and result.fault.reason == CRASHED.reason:
                claim.result.fault = result.fault
            self.batch.add(claim)
            return
        claim.result, now = result, self._crawl.clock.now()
        self._activity.note_request(claim, result, self._crawl.clock.wall())
        if result.status is not None:
            for held in self.network.answered(claim, now):
                self._settle(held, now)
        elif claim.lane is None:
            self.network.was_silent(claim)
        elif answers.is_unconnected(result) and self.network.may_be_ours(now):
            self.network.hold(claim, now)
            claim.is_held = True
            claim.host.held += 1
            return
        self._settle(claim, now)

    def _settle(self, claim: Claim, now: float) -> None:
        crawl, result = self._crawl, claim.result
        assert result
        if claim.lane and claim.row is None:
            claim.lane.has_crashed = result.fault == CRASHED
            if claim.lane.has_crashed and not claim.is_alone:  # perhaps a bystander
                self._put_back(claim, now, now)
                return
        self._origins.heed(claim, result, now)
        if result.set_cookies:
            crawl.jars.take(claim.job, claim.url, result.set_cookies, crawl.clock.wall())
        self._end_request(claim, now)
        if claim.row is None:
            self.batch.commit_soon()
        elif task := requests.compare_task(crawl, claim, result, next(_task_numbers)):
            claim.has_old_body = task.old is not None
            self.in_flight[task.id] = claim
            self._pool.submit(task, claim.host.record.name)
        else:
            self.batch.add(claim)

    def _end_request(self, claim: Claim, now: float) -> None:
        claim.host.held -= claim.is_held
        claim.job.active_at = now
        self._crawl.frontier.end_request(claim.job, claim.host, now)
        if claim.row is None:
            self._crawl.hosts.release(claim.host)
        if claim.lane is None:
            self.network.is_probing = False
        elif claim.row is None:
            claim.lane.is_checking = False
            self._crawl.frontier.schedule(claim.lane, now)

    def _put_back(self, claim: Claim, now: float, until: float) -> None:
        """As if the claim had never been sent."""
        if claim.lane:
            claim.lane.not_before = until
            if claim.row:
                claim.lane.window.clear()
                claim.lane.is_drained = False
                self._crawl.frontier.unclaim(claim.lane, claim.row, now)
        if claim.is_counted and claim.row:
            with self._crawl.transaction():
                for row in self._crawl.ledger(claim.job).load([claim.row.id]).values():
                    row.attempts, row.reason, row.detail = (claim.row.attempts, claim.row.reason, claim.row.detail)
        self._end_request(claim, now)

    # The network

    def judge_network(self, *, may_probe: bool) -> None:
        network, now = self.network, self._crawl.clock.now()
        if now < max(network.next_time(others_in_flight=bool(self.in_flight)), self._probe_at):
            return
        jobs = [job for job in self._crawl.fetching_jobs if not job.record.paused]
        if not may_probe or (self._crawl.node and not self._crawl.node.may_send):
            for claim in network.release():
                self._put_back(claim, now, now)
        elif self._probe(jobs, now):
            pass
        elif network.is_ours(jobs):
            if network.begin_round(now):
                first = network.held[0].job.settings.retry_wait
                network.retry_at = now + politeness.doubled(max(first, 0.05), network.rounds - 1, _LONGEST_OUTAGE_WAIT)
            for claim in network.release():
                self._put_back(claim, now, network.retry_at)
        else:
            for claim in network.release():
                self._settle(claim, now)

    def _probe(self, jobs: list[ActiveJob], now: float) -> bool:
        """Asks the next witness, or plans to. False if there is none to ask."""
        for job, origin in self.network.witnesses(jobs):
            if (host := self._crawl.host_for_guest(job, f"{origin}/")) is None:
                if not self.network.may_await(origin, now):
                    continue
                self._probe_at = now + _LEASE_WAIT
                return True
            ready_at = max(self._crawl.frontier.guest_time(job, host, now), self.network.probe_after())
            is_resting = host.record.paused or (host.record.strikes and host.record.due > now)
            if ready_at <= now and not is_resting:
                self.network.probe_sent(now)
                self._send(Claim(job, host, f"{origin}/robots.txt", "probe"))
                return True
            self._crawl.hosts.release(host)
            if not is_resting and ready_at < now + 5:
                self._probe_at = ready_at
                return True
        return False
