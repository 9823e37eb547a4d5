"""Tells an origin that is down from our own network being down.

A request that could not connect is held back until something else answers, which makes the fault
the origin's. If nothing does, origins that answered before are probed. If they fail too, the outage
is ours, and no attempt is spent.
"""

import math
from collections.abc import Iterator

import structlog

from crawld.engine.job import ActiveJob
from crawld.engine.lanes import Claim
from crawld.rules import answers, urls

log = structlog.get_logger()

LONGEST_OUTAGE = 6 * 3600.0

_WITNESSES = 3
_WITNESS_TERM = 30.0
_WAIT_FOR_ANSWERS = 0.2
_LONGEST_WAIT = 5.0
_PROBE_GAP = 1.0
_STUCK_AFTER = 300.0


class Network:
    def __init__(self) -> None:
        self.held: list[Claim] = []
        self.is_probing = False
        self.rounds = 0  # of the present outage
        self.down_since: float | None = None
        self.retry_at = 0.0
        self.last_fault = ""
        self._held_since = 0.0
        self._probed_at = -math.inf
        self._asked_for: dict[str, float] = {}
        self._silent: set[str] = set()
        self._sworn_at: dict[int, float] = {}

    def may_be_ours(self, now: float) -> bool:
        return self.down_since is None or now - self.down_since < LONGEST_OUTAGE

    def hold(self, claim: Claim, now: float) -> None:
        if not self.held:
            self._held_since = now
        self.held.append(claim)
        self.was_silent(claim)

    def was_silent(self, claim: Claim) -> None:
        self._silent.add(urls.origin(claim.url))

    def answered(self, claim: Claim, now: float) -> list[Claim]:
        """Returns the held claims, whose faults are now known to be their origins' own."""
        record = claim.job.record
        is_due = len(record.witnesses) < _WITNESSES or now - self._sworn_at.get(record.id, 0) > _WITNESS_TERM
        if is_due and claim.lane and claim.lane.site.origin not in record.witnesses:
            record.witnesses = [*record.witnesses, claim.lane.site.origin][-_WITNESSES:]
            self._sworn_at[record.id] = now
        if self.down_since is None:
            return self.release() if self.held else []
        log.info("network_back", seconds=round(now - self.down_since, 1))
        self.forget_outage()
        return self.release()

    def forget_outage(self) -> None:
        self.rounds, self.down_since = 0, None

    def release(self) -> list[Claim]:
        held, self.held = self.held, []
        self._silent.clear()
        self._asked_for.clear()
        return held

    def next_time(self, *, others_in_flight: bool) -> float:
        """When to stop waiting for an answer to come by itself."""
        if not self.held or self.is_probing:
            return math.inf
        return self._held_since + (_LONGEST_WAIT if others_in_flight else min(_WAIT_FOR_ANSWERS, self.rounds))

    def witnesses(self, jobs: list[ActiveJob]) -> Iterator[tuple[ActiveJob, str]]:
        """Those that have not been silent since the first held claim."""
        for job in jobs:
            yield from ((job, origin) for origin in reversed(job.record.witnesses) if origin not in self._silent)

    def may_await(self, origin: str, now: float) -> bool:
        """For a witness that another node has leased. That node may be waiting for one of ours."""
        if now - self._asked_for.setdefault(origin, now) > _LONGEST_WAIT:
            self._silent.add(origin)
        return origin not in self._silent

    def is_stuck(self, now: float) -> bool:
        """Whether claims have been held for far longer than it takes to ask every witness."""
        return bool(self.held) and not self.is_probing and now - self._held_since > _STUCK_AFTER

    def trouble(self, now: float) -> str | None:
        """While it waits out an outage."""
        return f"nothing answers ({self.last_fault})" if self.down_since is not None and now < self.retry_at else None

    def probe_after(self) -> float:
        return self._probed_at + _PROBE_GAP

    def probe_sent(self, now: float) -> None:
        self.is_probing, self._probed_at = True, now

    def is_ours(self, jobs: list[ActiveJob]) -> bool:
        """For when no witness is left to ask."""
        if any(origin in self._silent for job in jobs for origin in job.record.witnesses):
            return True
        return all(c.result and c.result.fault and c.result.fault.reason in answers.LOCAL for c in self.held)

    def begin_round(self, now: float) -> bool:
        """Notes that the outage is ours. Failures within one wait are one round."""
        result = self.held[0].result
        self.last_fault = answers.fault_of(result).detail if result else ""
        if self.down_since is None:
            self.down_since = now
            log.warning("network_down", detail=self.last_fault)
        elif now < self.retry_at:
            return False
        self.rounds += 1
        return True
