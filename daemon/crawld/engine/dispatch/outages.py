"""Tells an origin that is down from our own network being down.

A request that could not connect is suspended until something else answers, which makes the fault the
origin's. If nothing does, origins that answered before are probed. If they fail too, the outage is
ours, and no attempt is spent.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import structlog

from crawld.engine.deferred_writes import RememberProbeOrigins
from crawld.engine.dispatch.in_flight import InFlightRequest
from crawld.engine.frontier.claims import Claim
from crawld.engine.jobs.job import ActiveJob
from crawld.model.reasons import Is, has
from crawld.rules import politeness, results, urls

log = structlog.get_logger()

LONGEST_OUTAGE = 6 * 3600.0
LONGEST_WAIT = 5.0  # for a response that may come by itself, or for a host that is to be probed

_PROBE_ORIGINS = 3
_PROBE_ORIGIN_TERM = 30.0
_WAIT_FOR_RESPONSES = 0.2
_PROBE_GAP = 1.0
_LONGEST_ROUND = 300.0
_STUCK_AFTER = 300.0


class Outage(NamedTuple):
    fault: str
    rounds: int
    retry_at: float
    is_waiting: bool  # for that moment


class Outages:
    """Owns the suspended requests, the present outage, and each job's origins to probe."""

    def __init__(self) -> None:
        self.suspended: list[InFlightRequest] = []
        self.is_probing = False
        self.rounds = 0  # of the present outage
        self.down_since: float | None = None
        self.retry_at = 0.0
        self.last_fault = ""
        self._suspended_since = 0.0
        self._probed_at = -math.inf
        self._next_look = 0.0
        self._asked_for: dict[str, float] = {}
        self._silent: set[str] = set()
        self._probe_origins: dict[int, list[str]] = {}
        self._renewed_at: dict[int, float] = {}

    def may_be_ours(self, now: float) -> bool:
        return self.down_since is None or now - self.down_since < LONGEST_OUTAGE

    def suspend(self, inflight: InFlightRequest, now: float) -> None:
        if not self.suspended:
            self._suspended_since = now
        self.suspended.append(inflight)
        self.was_silent(inflight.claim)

    def was_silent(self, claim: Claim) -> None:
        self._silent.add(urls.origin(claim.url))

    def note_response(self, claim: Claim, now: float) -> RememberProbeOrigins | None:
        """An origin that answers is one to probe later."""
        job, known = claim.job, self._origins_of(claim.job)
        is_due = len(known) < _PROBE_ORIGINS or now - self._renewed_at.get(job.id, 0) > _PROBE_ORIGIN_TERM
        if not is_due or claim.origin is None or claim.origin in known:
            return None
        self._probe_origins[job.id] = [*known, claim.origin][-_PROBE_ORIGINS:]
        self._renewed_at[job.id] = now
        return RememberProbeOrigins(job.id, self._probe_origins[job.id])

    def _origins_of(self, job: ActiveJob) -> list[str]:
        return self._probe_origins.get(job.id) or job.record.probe_origins

    def origins_saved(self) -> None:
        self._probe_origins.clear()

    def end(self, now: float) -> list[InFlightRequest]:
        """Something has answered. Returns the suspended requests, whose faults are their origins' own."""
        if self.down_since is not None:
            log.info("network_back", seconds=round(now - self.down_since, 1))
            self.forget()
        return self.release() if self.suspended else []

    def forget(self) -> None:
        self.rounds, self.down_since = 0, None

    def release(self) -> list[InFlightRequest]:
        suspended, self.suspended = self.suspended, []
        self._silent.clear()
        self._asked_for.clear()
        return suspended

    def next_time(self, *, others_in_flight: bool) -> float:
        """When to stop waiting for a response to come by itself."""
        if not self.suspended or self.is_probing:
            return math.inf
        patience = LONGEST_WAIT if others_in_flight else min(_WAIT_FOR_RESPONSES, self.rounds)
        return max(self._suspended_since + patience, self._next_look)

    # Probing

    def to_probe(self, jobs: list[ActiveJob]) -> Iterator[tuple[ActiveJob, str]]:
        """The origins that have not been silent since the first suspended request."""
        for job in jobs:
            yield from ((job, origin) for origin in reversed(self._origins_of(job)) if origin not in self._silent)

    def may_await(self, origin: str, now: float) -> bool:
        """For an origin that another node has leased. That node may be waiting for one of ours."""
        if now - self._asked_for.setdefault(origin, now) > LONGEST_WAIT:
            self._silent.add(origin)
        return origin not in self._silent

    @property
    def next_probe(self) -> float:
        return self._probed_at + _PROBE_GAP

    def look_again(self, at: float) -> None:
        self._next_look = at

    def probe_sent(self, now: float) -> None:
        self.is_probing, self._probed_at = True, now

    def is_ours(self, jobs: list[ActiveJob]) -> bool:
        """For when no origin is left to probe."""
        were_good = {origin for job in jobs for origin in self._origins_of(job) if origin in self._silent}
        if len(set(map(urls.hostname, (f"{origin}/" for origin in were_good)))) > 1:  # one silent host is just down
            return True
        faults = (inflight.result and inflight.result.fault for inflight in self.suspended)
        return all(fault and has(fault.reason, Is.OUR_NETWORK) for fault in faults)

    def begin_round(self, now: float) -> None:
        """Notes that the outage is ours. Failures within one wait are one round."""
        first = self.suspended[0]
        self.last_fault = results.fault_of(first.result).detail if first.result else ""
        if self.down_since is None:
            self.down_since = now
            log.warning("network_down", detail=self.last_fault)
        elif now < self.retry_at:
            return
        first_wait = max(first.claim.job.settings.retry_wait, 0.05)
        self.retry_at = now + politeness.doubled(first_wait, self.rounds, _LONGEST_ROUND)
        self.rounds += 1

    def be_patient(self, now: float) -> None:
        """However long the outage lasts, no URL is to fail for it."""
        if self.down_since is not None:
            self.down_since = now

    def is_stuck(self, now: float) -> bool:
        """Whether requests have been suspended for far longer than it takes to probe every origin."""
        return bool(self.suspended) and not self.is_probing and now - self._suspended_since > _STUCK_AFTER

    def present(self, now: float) -> Outage | None:
        if self.down_since is None:
            return None
        return Outage(self.last_fault, self.rounds, self.retry_at, is_waiting=now < self.retry_at)
