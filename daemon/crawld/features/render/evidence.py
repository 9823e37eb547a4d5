"""Which kinds of page gain by being rendered, as far as trials have shown."""

from dataclasses import dataclass
from enum import Enum, auto

from lru import LRU

from crawld.engine.jobs.job import ActiveJob
from crawld.model.tasks import Page
from crawld.rules import page_kinds

_TRIALS = 3  # without a gain, before a kind is taken as it comes
_THEN_ONE_IN = 50
_MOST_KINDS_A_SITE = 100  # further ones count as one
_KINDS_IN_MEMORY = 20_000
_LEAST_GAIN = 20  # bytes. Less is a year or a counter, unless it came as data or fills an empty box


class Ruling(Enum):
    PLAIN = auto()
    TRIAL = auto()
    GAINS = auto()


@dataclass(slots=True)
class _Tally:
    seen: int = 0
    in_vain: int = 0
    has_gained: bool = False
    kinds: int = 0  # of a whole site


class Evidence:
    """Owns the tallies of the present runs. A gain outlasts its run in the job's `rendered_kinds`."""

    def __init__(self) -> None:
        self._tallies: LRU[tuple[int, int, str], _Tally] = LRU(_KINDS_IN_MEMORY)

    def _tally(self, job: ActiveJob, kind: str) -> _Tally:
        key = job.id, job.record.last_run, kind
        if key not in self._tallies:
            site = self._tallies.setdefault((job.id, job.record.last_run, kind.partition(".")[0]), _Tally())
            if site.kinds >= _MOST_KINDS_A_SITE:
                return site
            site.kinds += 1
            self._tallies[key] = _Tally()
        return self._tallies[key]

    def wants_whole(self, job: ActiveJob, url: str) -> bool:
        """Whether a page is asked for without its validators. A 304 says nothing of what its scripts would do."""
        shape = page_kinds.shape_of(url)
        tally = self._tally(job, shape)
        tally.seen += 1
        is_sample = tally.seen <= _TRIALS or tally.seen % _THEN_ONE_IN == 0
        return is_sample or page_kinds.gains(job.record.rendered_kinds, shape, job.record.last_run)

    def rule(self, job: ActiveJob, kind: str) -> Ruling:
        tally = self._tally(job, kind)
        tally.seen += 1
        if tally.has_gained or page_kinds.gains(job.record.rendered_kinds, kind, job.record.last_run):
            return Ruling.GAINS
        return Ruling.TRIAL if tally.in_vain < _TRIALS or tally.seen % _THEN_ONE_IN == 0 else Ruling.PLAIN

    def note(self, job: ActiveJob, kind: str, rendered: Page | None, *, is_expected: bool) -> bool:
        """Returns whether the page has gained. There is none if the trial has failed."""
        has_gained = rendered is not None and rendered.gain >= (1 if is_expected else _LEAST_GAIN)
        tally = self._tally(job, kind)
        tally.has_gained |= has_gained
        tally.in_vain += not has_gained
        return has_gained
