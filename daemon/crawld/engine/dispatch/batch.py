"""What is finished and waits for its commit."""

import math
from collections import defaultdict
from copy import copy
from dataclasses import dataclass, field

from crawld.engine.deferred_writes import DeferredWrite
from crawld.engine.dispatch.in_flight import InFlightRequest
from crawld.engine.frontier.claims import Claim
from crawld.engine.record.finished import Finished
from crawld.engine.record.recorder import Recorder
from crawld.engine.record.unit_of_work import UnitOfWork


@dataclass(eq=False)
class Batch:
    """All that one transaction records. A transaction that fails leaves it as it is, for the next try."""

    answered: list[InFlightRequest] = field(default_factory=list)
    refused: list[Claim] = field(default_factory=list)
    deferred_writes: list[DeferredWrite] = field(default_factory=list)
    commit_by: float = math.inf
    # These are set when it is closed.
    is_urgent: bool = False
    login_notes: int = 0
    saturated_seconds: dict[int, int] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return not (self.answered or self.refused or self.deferred_writes)

    @property
    def claims(self) -> list[Claim]:
        return [*(inflight.claim for inflight in self.answered), *self.refused]

    @property
    def jobs(self) -> set[int]:
        return {claim.job.id for claim in self.claims} | {deferred_write.job for deferred_write in self.deferred_writes}

    def record(self, work: UnitOfWork) -> None:
        finished: defaultdict[int, list[Finished]] = defaultdict(list)
        deferred_writes: defaultdict[int, list[DeferredWrite]] = defaultdict(list)
        for inflight in self.answered:
            finished[inflight.claim.job.id].append(_finished(inflight))
        for claim in self.refused:
            assert claim.row
            finished[claim.job.id].append(Finished(claim.row.id, refusal=claim.refusal))
        for deferred_write in self.deferred_writes:
            deferred_writes[deferred_write.job].append(deferred_write)
        for job in dict.fromkeys((*finished, *deferred_writes)):
            writer = work.writer(work.jobs.numbered(job).name)
            Recorder(writer).record(finished[job], deferred_writes[job])
            if seconds := self.saturated_seconds.get(job):
                writer.counts["saturated_seconds"] += seconds


def _finished(inflight: InFlightRequest) -> Finished:
    claim = inflight.claim
    assert claim.row
    return Finished(
        claim.row.id,
        copy(inflight.result),  # recording changes it
        variant=inflight.variant,
        is_alike=inflight.is_alike,
        is_counted=inflight.is_counted,
        was_alone=inflight.is_counted or claim.is_quarantined,
        sent_at=inflight.sent_at,
        was_asset=claim.row.asset,
    )
