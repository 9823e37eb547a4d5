"""Hands claims to the workers, takes their results back, and keeps those until they are committed."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from msgspec.structs import replace

from crawld.engine.clock import Clock
from crawld.engine.commands import Command, Reply
from crawld.engine.coordinator import Coordinator
from crawld.engine.deferred_writes import CountAttempt, UncountAttempt
from crawld.engine.dispatch import outages
from crawld.engine.dispatch.activity import Activity
from crawld.engine.dispatch.after_fetch import AfterFetch, Services
from crawld.engine.dispatch.batch import Batch
from crawld.engine.dispatch.comparisons import Comparisons
from crawld.engine.dispatch.crashes import CrashGuard
from crawld.engine.dispatch.in_flight import InFlightRequest, Workers
from crawld.engine.dispatch.jars import Jars
from crawld.engine.dispatch.rechecks import Rechecks
from crawld.engine.dispatch.resource_limits import ResourceLimits
from crawld.engine.dispatch.saturation import Saturation
from crawld.engine.dispatch.side_requests import SideRequests
from crawld.engine.dispatch.tasks import Tasks
from crawld.engine.events import (
    ConfigChanged,
    CookiesChanged,
    CookiesSaved,
    Event,
    JobChanged,
    PollWanted,
    QueuesChanged,
    RunFinished,
    RunStarted,
    SeedsAdded,
    UrlsCounted,
)
from crawld.engine.frontier.claims import Claim
from crawld.engine.frontier.frontier import LEASE_WAIT, Frontier
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.jobs.registry import Jobs
from crawld.engine.waits import STALLED, Wait
from crawld.model.reasons import Is, Reason, has
from crawld.model.records import Job, Url
from crawld.model.tasks import CRASHED, Compare, Fault, Refusal, Result
from crawld.rules import health
from crawld.store.reader import Reader
from crawld.store.writer import Transaction

_COMMIT_WITHIN = 0.05
_MOST_REFUSED = 1000
_LONGEST_DISPATCH = 0.05
_FEW_ORIGINS = 8

Screen = Callable[[ActiveJob, Url], Fault | None]  # why the job's rules leave a queued URL out after all


class Dispatcher:
    """Owns the requests that are out, and the batch of what is finished and not yet committed."""

    def __init__(
        self,
        store: Reader,
        jobs: Jobs,
        frontier: Frontier,
        screen: Screen,
        workers: Workers,
        after_fetch: Callable[[Services], AfterFetch],
        guard: CrashGuard,
        activity: Activity,
        clock: Clock,
        coordinator: Coordinator,
        call_soon: Callable[[Callable[[], object]], None],
        submit: Callable[[Command], Future[Reply]],
    ) -> None:
        self._jobs = jobs
        self._frontier = frontier
        self._screen = screen
        self._workers = workers
        self._guard = guard
        self._activity = activity
        self._clock = clock
        self._coordinator = coordinator
        self._jars = Jars(store)
        self._tasks = Tasks(store, self._jars)
        self._requests = requests = SideRequests(frontier, self._tasks, self._jars, workers, activity, clock)
        self._after_fetch = after_fetch(
            Services(
                *(store, jobs, frontier, self._tasks, self._jars, workers, requests, clock, call_soon, submit),
                *(self._compare, self._put_back, self._is_fetching_asset),
            )
        )
        self._outages = outages.Outages()
        self._rechecks = Rechecks(store, requests, clock, submit)
        self._limits = ResourceLimits()
        self._saturation = Saturation()
        self._in_flight: dict[int, InFlightRequest] = {}  # by task
        self._unsent: InFlightRequest | None = None  # it waits for a commit
        self._comparisons = Comparisons(store, lambda: call_soon(lambda: None))
        self._batch = Batch()
        self._closed: Batch | None = None  # it is being committed
        self._active_at: dict[int, float] = {}

    def close(self) -> None:
        self._after_fetch.close()

    # How it stands

    @property
    def _threads(self) -> int:
        return self._limits.threads(self._jobs.config.daemon.threads)

    @property
    def in_flight(self) -> int:
        return len(self._in_flight) + self._requests.in_flight + self._after_fetch.in_flight

    @property
    def is_saturated(self) -> bool:
        return self.in_flight >= self._threads

    @property
    def is_quiet(self) -> bool:
        is_unsettled = self._in_flight or self._unsent or self._batch.claims or self._outages.suspended
        return not is_unsettled and self._is_quiet_aside

    @property
    def _is_quiet_aside(self) -> bool:
        return not self._requests.in_flight and self._after_fetch.is_quiet

    @property
    def _can_send(self) -> bool:
        """A crash repeats what is out and what is not committed, so the two together are bounded."""
        if self._unsent or len(self._batch.refused) >= _MOST_REFUSED or not self._coordinator.may_send:
            return False
        committing = self._closed.answered if self._closed else []
        uncommitted = len(self._comparisons.inflight_requests) + len(self._batch.answered) + len(committing)
        if self._guard.is_careful:
            is_unsettled = self._in_flight or uncommitted or self._batch.deferred_writes or self._closed
            return not is_unsettled and self._is_quiet_aside
        return not self.is_saturated and len(self._in_flight) + uncommitted < 2 * self._threads

    @property
    def commit_at(self) -> float:
        is_full = len(self._batch.answered) >= self._threads or len(self._batch.refused) >= _MOST_REFUSED
        is_complete = not self._in_flight and not self._batch.is_empty
        is_awaited = self._frontier.must_commit or self._after_fetch.deferred_writes
        return 0.0 if is_awaited or is_full or is_complete else self._batch.commit_by

    def next_time(self, jobs: list[ActiveJob]) -> float:
        """When there is next something to do for these jobs, if no result comes first."""
        outage = self._outages.next_time(others_in_flight=bool(self._in_flight))
        return min(self.next_sending(jobs), outage, self.commit_at)

    def next_sending(self, jobs: list[ActiveJob]) -> float:
        jobs = self._unhindered(jobs)
        next_claim = self._frontier.next_time(self._open_to(jobs), can_send=self._can_send)
        return min(next_claim, self._requests.next_time, self._after_fetch.next_time(jobs))

    def _unhindered(self, jobs: list[ActiveJob]) -> list[ActiveJob]:
        """The batch that is being committed may show that a session has ended."""
        return [job for job in jobs if not job.has_credentials] if self._closed and self._closed.is_urgent else jobs

    def _open_to(self, jobs: list[ActiveJob]) -> list[ActiveJob]:
        return [job for job in jobs if not self._after_fetch.wait_of(job)]

    def outage(self) -> outages.Outage | None:
        return self._outages.present(self._clock.now())

    def workers_tasks(self) -> list[dict[str, Any]]:
        now, claims = self._clock.now(), (inflight.claim for inflight in self._in_flight.values())
        return [{"job": claim.job.name, "url": claim.url, "seconds": now - claim.started} for claim in claims]

    def quiet_for(self, job: ActiveJob) -> float:
        """Since it last sent a request, got a response or changed the store."""
        return self._clock.now() - self._active_at.get(job.id, -math.inf)

    def is_working_on(self, job: ActiveJob) -> bool:
        inflight_requests = (*self._in_flight.values(), *self._comparisons.inflight_requests, self._unsent)
        claims = [inflight.claim for inflight in inflight_requests if inflight] + self._batch.claims
        claims += self._closed.claims if self._closed else []
        return any(claim.job is job for claim in claims) or self._after_fetch.is_working_on(job)

    def _is_asking_for(self, job: ActiveJob) -> bool:
        return any(inflight.claim.job is job for inflight in self._in_flight.values())

    def wait_of(self, job: ActiveJob) -> Wait | None:
        """Why a job that may fetch has no request out. None if nothing in memory holds it up."""
        if self._outages.suspended:
            is_stuck = self._outages.is_stuck(self._clock.now()) and not self._in_flight
            return STALLED if is_stuck else Wait("network", "a request could not connect, so others are being tried")
        if wait := self._limits.wait(self._clock.now()):
            return wait
        if wait := self._after_fetch.wait_of(job):
            return wait
        if not self._can_send:
            return Wait("threads", "all threads are busy with other jobs")
        return self._frontier.wait_of(job)

    def _is_fetching_asset(self, job: ActiveJob, url: str) -> bool:
        claims = (inflight.claim for inflight in self._in_flight.values() if inflight.is_asset)
        return any(claim.job is job and claim.url == url for claim in claims)

    # Sending

    def dispatch(self, jobs: list[ActiveJob]) -> None:
        frontier, jobs = self._frontier, self._unhindered(jobs)
        if self._unsent and self._batch.commit_by == math.inf and not self._closed:
            inflight, self._unsent = self._unsent, None
            if inflight.claim.job in jobs:
                self._send(inflight)
            else:
                self._take_back(inflight, self._clock.now())
        frontier.load(jobs, may_evict=self._outages.down_since is None)
        until = self._clock.now() + _LONGEST_DISPATCH
        self._dispatch_stages(jobs)
        open_jobs = set(self._open_to(jobs))
        while self._can_send and self._clock.now() < until:
            claim = frontier.claim(open_jobs, is_quarantine_free=self._workers.is_quarantine_free)
            if claim is None:
                break
            if upcoming := frontier.take_upcoming():
                self._tasks.prefetch(upcoming)
            if self._must_log_in_for(claim):
                frontier.put_back(claim, 0.0)
                self._dispatch_stages(jobs)
                open_jobs = set(self._open_to(jobs))
            else:
                self._take(claim)
        self._saturation.note(jobs if self.is_saturated else [], self._clock.now())
        self._workers.flush()
        if ready := self._comparisons.take_ready(wait=not self.in_flight):
            self._begin_comparisons(ready)
            self._workers.flush()

    def dispatch_timed(self, may_send: Callable[[ActiveJob], bool]) -> None:
        """Requests that have a timer of their own, and need no run."""
        self._rechecks.dispatch(may_send)
        self._after_fetch.poll(may_send)

    @property
    def next_timed(self) -> float:
        return min(self._rechecks.next_time, self._after_fetch.next_poll)

    def _dispatch_stages(self, jobs: list[ActiveJob]) -> None:
        room = self._threads - len(self._in_flight) if self._coordinator.may_send else 0
        self._after_fetch.dispatch(jobs, self._is_asking_for)
        self._requests.dispatch(room, self._jobs.config.daemon)

    def _must_log_in_for(self, claim: Claim) -> bool:
        """A job that cannot log in fetches nothing, or a stranger's pages would replace its copies."""
        job = claim.job
        if not (job.settings.login and claim.row) or claim.refusal:
            return False
        if job.record.login_problem:
            claim.refusal = Refusal("failed", Fault(Reason.LOGIN_FAILED, job.record.login_problem))
            return False
        return not self._after_fetch.is_ready(job)

    def _take(self, claim: Claim) -> None:
        if claim.row and (fault := self._screen(claim.job, claim.row)):
            claim.refusal = Refusal("skipped", fault)
        if claim.refusal:
            self._batch.refused.append(claim)
            self._commit_soon()
            return
        inflight = InFlightRequest(claim, claim.job.record.variant)
        if claim.row and self._guard.is_careful:
            inflight.is_counted, claim.is_quarantined = True, False
            self._batch.deferred_writes.append(CountAttempt(claim.job.id, claim.row.id))
        if claim.row and (not self._guard.may_send() or inflight.is_counted):
            self._unsent, self._batch.commit_by = inflight, 0.0
        else:
            self._send(inflight)

    def _send(self, inflight: InFlightRequest) -> None:
        claim = inflight.claim
        inflight.sent_at = self._clock.wall()
        task = self._tasks.fetch(claim, inflight.sent_at)
        self._tasks.fit(task, self._jobs.config.daemon)
        if look := self._pace_probe(claim):
            inflight.is_pace_probe, task.fetch_settings = True, replace(task.fetch_settings, deadline=look)
        if self._after_fetch.intercepts(inflight, task):
            return
        has_delay = self._frontier.begin(claim)
        self._active_at[claim.job.id] = claim.started
        self._in_flight[task.id] = inflight
        if claim.is_quarantined:
            self._workers.submit_suspect(task)
        else:
            self._workers.submit(task, claim.host_name)
        if has_delay:  # any time that it waited here would shorten the delay
            self._workers.flush()

    def _pace_probe(self, claim: Claim) -> float | None:
        """A short deadline for an origin that is not known to answer, if others may have to wait for its thread."""
        is_crowded = claim.is_untried and self._frontier.has_more_origins_than(max(self._threads, _FEW_ORIGINS))
        look = health.probe_deadline(claim.job.settings, self._threads) if is_crowded else math.inf
        return look if look < math.inf else None

    def _take_back(self, inflight: InFlightRequest, not_before: float) -> None:
        self._uncount(inflight)
        self._frontier.release(inflight.claim, not_before)

    def _put_back(self, inflight: InFlightRequest, not_before: float) -> None:
        """After its request has ended."""
        self._uncount(inflight)
        self._frontier.put_back(inflight.claim, not_before)

    def _uncount(self, inflight: InFlightRequest) -> None:
        if inflight.is_counted and inflight.claim.row:
            self._batch.deferred_writes.append(UncountAttempt(inflight.claim.job.id, inflight.claim.row))

    # Receiving

    def receive(self, result: Result) -> None:
        inflight = self._in_flight.pop(result.id, None)
        if inflight is None:
            if not self._requests.receive(result):
                self._after_fetch.receive(result)
            return
        if inflight.result:
            self._receive_comparison(inflight, inflight.result, result)
            return
        claim, now = inflight.claim, self._clock.now()
        if result.had_company:  # so the crash proves nothing against it
            claim.is_quarantined = False
        if result.refusal or (result.fault and result.fault.reason == Reason.OWN_TROUBLE):
            self._receive_without_response(inflight, result, now)
            return
        if inflight.is_pace_probe and result.fault and result.fault.reason == Reason.DEADLINE:
            self._frontier.note_pace(claim, is_slow=True)
            self._take_back(inflight, now)
            return
        self._frontier.note_pace(
            claim, is_slow=now - claim.started > health.probe_deadline(claim.job.settings, self._threads)
        )
        self._limits.end()
        inflight.result, self._active_at[claim.job.id] = result, now
        self._activity.note_request(claim, result, self._clock.wall())
        is_probe = claim.origin is None
        if result.status is not None:
            if deferred_write := self._outages.note_response(claim, now):
                self._batch.deferred_writes.append(deferred_write)
            for suspended in self._outages.end(now):
                self._finish(suspended)
        elif is_probe:
            self._outages.was_silent(claim)
        elif result.fault and has(result.fault.reason, Is.UNCONNECTED) and self._outages.may_be_ours(now):
            self._outages.suspend(inflight, now)
            self._frontier.suspend(claim)
            return
        if is_probe:
            self._outages.is_probing = False
        self._finish(inflight)

    def _receive_without_response(self, inflight: InFlightRequest, result: Result, now: float) -> None:
        """The site has no part in it."""
        claim = inflight.claim
        if claim.origin is None:
            self._outages.is_probing = False
        if result.fault:
            self._take_back(inflight, self._limits.note(result.fault.detail, now))
        else:
            claim.refusal = result.refusal
            self._frontier.finish(claim, result)
            self._batch.refused.append(claim)
        self._commit_soon()

    def _finish(self, inflight: InFlightRequest) -> None:
        claim, result = inflight.claim, inflight.result
        assert result
        self._frontier.finish(claim, result)
        self._jars.take(claim.job, claim.url, result, self._clock.wall())
        if claim.row:
            self._after_fetch.take(inflight)
        else:
            self._commit_soon()

    def _compare(self, inflight: InFlightRequest) -> None:
        self._begin_comparisons(self._comparisons.add(inflight))

    def _begin_comparisons(self, ready: list[tuple[InFlightRequest, Compare | None]]) -> None:
        for inflight, task in ready:
            if task:
                inflight.has_old_body = task.old is not None
                self._in_flight[task.id] = inflight
                self._workers.submit(task, inflight.claim.host_name)
            else:
                self._batch.answered.append(inflight)
                self._commit_soon()

    def _receive_comparison(self, inflight: InFlightRequest, fetched: Result, compared: Result) -> None:
        inflight.is_alike = compared.unchanged if inflight.has_old_body else None
        fetched.overlap = compared.overlap or fetched.overlap
        if fetched.page:
            fetched.page.edits, fetched.page.is_noise = compared.edits, compared.is_noise
        if compared.fault and compared.fault.reason in (Reason.CRASHED, Reason.OWN_TROUBLE):
            fetched.fault = CRASHED
        elif compared.fault and compared.fault.reason == Reason.TOO_SLOW:
            fetched.fault = compared.fault
        self._batch.answered.append(inflight)
        self._commit_soon()

    # Outages

    def diagnose_outage(self, is_in_window: Callable[[ActiveJob], bool], *, may_probe: bool) -> None:
        """Settles the suspended requests, or probes, when no response has come by itself."""
        state, now = self._outages, self._clock.now()
        if state.down_since is not None:
            self._weigh_outage(now, is_in_window)
        if now < state.next_time(others_in_flight=bool(self._in_flight)):
            return
        jobs = [job for job in self._jobs.fetching if not job.record.paused and is_in_window(job)]
        are_in_window = all(is_in_window(inflight.claim.job) for inflight in state.suspended)
        if not (may_probe and are_in_window and self._coordinator.may_send):
            for inflight in state.release():
                self._take_back(inflight, now)
        elif self._probe(jobs, now):
            pass
        elif state.is_ours(jobs):
            state.begin_round(now)
            for inflight in state.release():
                self._take_back(inflight, state.retry_at)
        else:
            for inflight in state.release():
                self._finish(inflight)

    def _weigh_outage(self, now: float, is_in_window: Callable[[ActiveJob], bool]) -> None:
        if not any(map(is_in_window, self._jobs.running)):
            self._outages.forget()
        elif any(map(self._coordinator.has_able_peers, self._jobs.fetching)):
            self._outages.be_patient(now)

    def _probe(self, jobs: list[ActiveJob], now: float) -> bool:
        """Asks the next origin, or plans to. False if there is none to ask."""
        state = self._outages
        for job, origin in state.to_probe(jobs):
            claim = self._frontier.claim_probe(job, origin, state.next_probe)
            if isinstance(claim, Claim):
                state.probe_sent(now)
                self._send(InFlightRequest(claim, job.record.variant))
                return True
            if claim is None and state.may_await(origin, now):
                state.look_again(now + LEASE_WAIT)
                return True
            if claim is not None and claim < now + outages.LONGEST_WAIT:
                state.look_again(claim)
                return True
        return False

    # Commits

    def _commit_soon(self) -> None:
        self._batch.commit_by = min(self._batch.commit_by, self._clock.now() + _COMMIT_WITHIN)

    def close_batch(self) -> Batch:
        """What comes after it is for the next. Call `recorded` when it has committed."""
        batch, notes = self._batch, self._after_fetch.deferred_writes
        self._batch, self._closed = Batch(), batch
        self._guard.note_progress(len(batch.answered))
        batch.is_urgent, batch.login_notes = self._frontier.must_commit, len(notes)
        batch.deferred_writes += [*self._frontier.take_deferred_writes(), *notes]
        batch.saturated_seconds = {job: self._saturation.take(job) for job in batch.jobs}
        return batch

    def recorded(self) -> None:
        batch, self._closed = self._closed, None
        assert batch
        claims = batch.claims
        self._outages.origins_saved()
        self._activity.note_done([claim.job.name for claim in claims], self._clock.now())
        for claim in claims:
            self._frontier.complete(claim)
        self._after_fetch.recorded(batch.login_notes)

    def save(self, tx: Transaction) -> list[Event]:
        """With every transaction."""
        self._guard.save(tx)
        return [CookiesSaved(jars)] if (jars := self._jars.save(tx)) else []

    def committed(self) -> None:
        self._guard.committed()
        self._jars.committed()

    def apply(self, event: Event) -> None:
        match event:
            case JobChanged(Job(id=job_id)) | UrlsCounted(job_id):
                self._active_at[job_id] = self._clock.now()
            case SeedsAdded():
                self._tasks.forget_strangers()
            case QueuesChanged(job_id):
                self._tasks.forget()
                if self._jobs.is_serving and (idle := self._jobs.numbered(job_id)).run is None:
                    self._rechecks.note(idle)
            case RunStarted(job):
                self._activity.forget_pace(job)
            case RunFinished() if not self._jobs.running:
                self._after_fetch.idle()
            case PollWanted(job_id, url):
                self._after_fetch.hasten_poll(job_id, url)
            case CookiesChanged(jars):
                self._jars.forget(jars)
            case ConfigChanged(config):
                self._workers.resize(config.daemon.threads, config.daemon.processes)
