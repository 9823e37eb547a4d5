"""Keeps jobs to their `window`, and counts their runs' time against `max_duration`."""

import math
from typing import NamedTuple

from crawld.engine.clock import Clock
from crawld.engine.coordinator import Coordinator
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.settings.schema import JobSettings

_SAVES_A_RUN = 100  # a crash forgets the time since the last
_SHORTEST_SAVE, _LONGEST_SAVE = 0.2, 10.0
_JUST_AFTER = 0.001  # or rounding could wake the engine just before the moment, again and again
_STANDSTILL = 30.0  # a turn never takes so long, so the process was stopped


class _Spell(NamedTuple):
    """A stretch of wall-clock time in which a window is open throughout, or closed."""

    settings: JobSettings
    is_open: bool
    start: float
    end: float


class CrawlWindow:
    """Owns how each window stands, and the time that runs have spent and that is not committed yet."""

    def __init__(self, clock: Clock, coordinator: Coordinator) -> None:
        self._clock = clock
        self._coordinator = coordinator
        self._spells: dict[int, _Spell] = {}
        self._unsaved: dict[tuple[ActiveJob, int], float] = {}  # by job and run
        self._timed: list[tuple[ActiveJob, int]] = []
        self._counted_at = clock.now()

    def _spell(self, job: ActiveJob) -> _Spell | None:
        if (window := job.settings.window) is None:
            return None
        now, spell, zone = self._clock.wall(), self._spells.get(job.id), job.settings.timezone
        if spell is None or spell.settings is not job.settings or not spell.start <= now < spell.end:
            spell = _Spell(job.settings, window.is_open(now, zone), now, window.next_change(now, zone))
            self._spells[job.id] = spell
        return spell

    def is_open(self, job: ActiveJob) -> bool:
        return (spell := self._spell(job)) is None or spell.is_open

    def count(self, sending: list[ActiveJob]) -> None:
        """Charges the time since the last call to the runs that could send then. In a cluster, the leader does."""
        now = self._clock.now()
        for key in self._timed:
            self._unsaved[key] = self._unsaved.get(key, 0.0) + min(now - self._counted_at, _STANDSTILL)
        timed = (job for job in sending if job.settings.max_duration and self._coordinator.is_leader_of(job.record))
        self._timed, self._counted_at = [(job, job.run.number) for job in timed if job.run], now

    def _until_saving(self, job: ActiveJob, run: int) -> float:
        limit = job.settings.max_duration or 0.0
        step = min(max(limit / _SAVES_A_RUN, _SHORTEST_SAVE), _LONGEST_SAVE)
        return min(step, limit - (job.run.spent if job.run else 0.0)) - self._unsaved.get((job, run), 0.0)

    @property
    def must_save(self) -> bool:
        return any(self._until_saving(*key) <= 0 for key in self._unsaved)

    @property
    def unsaved_jobs(self) -> list[int]:
        return [job.id for job, _ in self._unsaved]

    def saved(self) -> None:
        self._unsaved = {}

    def save(self, work: UnitOfWork) -> None:
        """Call `saved` when that has committed."""
        for (job, number), seconds in self._unsaved.items():
            if (run := work.writer(job.name).job.run) and run.number == number:
                run.spent += seconds

    def next_time(self, running: list[ActiveJob]) -> float:
        now = self._clock.now()
        waits = [spell.end - self._clock.wall() for spell in map(self._spell, running) if spell]
        waits += [self._counted_at - now + self._until_saving(*key) for key in self._timed]
        return now + min(waits, default=math.inf) + _JUST_AFTER
