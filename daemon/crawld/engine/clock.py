"""The clock that timers run on."""

import queue
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_JUMP = 1.0


class Clock:
    """Steady time: it starts at the wall clock and then runs on the monotonic one.

    It owns `skew`, which is how far the wall clock has jumped away from it. The store keeps that, so a
    stored deadline still names the right wall-clock moment after a restart.
    """

    def __init__(self) -> None:
        self.start(0.0)

    def start(self, skew: float) -> None:
        self.skew = skew
        self._offset = self.wall() - skew - self.monotonic()

    def set_by(self, read: Callable[[], float]) -> float:
        """Makes it agree with a clock that other machines use too. Returns how far off it was."""
        trips = [(self.monotonic(), read(), self.monotonic()) for _ in range(3)]
        asked, told, answered = min(trips, key=lambda trip: trip[2] - trip[0])
        before, self._offset = self._offset, told - (asked + answered) / 2
        self.skew = self.wall() - self.now()
        return self._offset - before

    def wall(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def now(self) -> float:
        return self.monotonic() + self._offset

    def from_monotonic(self, moment: float) -> float:
        return moment + self._offset

    def wait_for(self, inbox: "queue.SimpleQueue[T]", seconds: float) -> T:
        """The only way in which the engine lets time pass. Raises queue.Empty."""
        return inbox.get(timeout=seconds) if seconds > 0 else inbox.get_nowait()

    def has_jumped(self) -> bool:
        """Brings `skew` up to date."""
        skew = self.wall() - self.now()
        if abs(skew - self.skew) < _JUMP:
            return False
        self.skew = skew
        return True
