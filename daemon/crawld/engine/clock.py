"""The clock that timers run on."""

import time
from collections.abc import Callable

_JUMP = 1.0


class Clock:
    """Steady time: it starts at the wall clock and then runs on the monotonic one.

    `skew` is how far the wall clock has jumped away from it. The store keeps that, so a stored
    deadline still names the right wall-clock moment after a restart.
    """

    def __init__(self, skew: float = 0.0) -> None:
        self.skew = skew
        self._offset = self.wall() - skew - self.monotonic()

    def set_by(self, read: Callable[[], float]) -> None:
        """Makes it agree with a clock that other machines use too."""
        trips = [(self.monotonic(), read(), self.monotonic()) for _ in range(3)]
        asked, told, answered = min(trips, key=lambda trip: trip[2] - trip[0])
        self._offset = told - (asked + answered) / 2
        self.skew = self.wall() - self.now()

    def wall(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def now(self) -> float:
        return self.monotonic() + self._offset

    def from_monotonic(self, moment: float) -> float:
        return moment + self._offset

    def has_jumped(self) -> bool:
        """Brings `skew` up to date."""
        skew = self.wall() - self.now()
        if abs(skew - self.skew) < _JUMP:
            return False
        self.skew = skew
        return True
