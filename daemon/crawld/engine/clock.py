"""The clock that timers run on."""

import time

_JUMP = 1.0


class Clock:
    """Steady time: it starts at the wall clock and then runs on the monotonic one.

    `skew` is how far the wall clock has jumped away from it. The store keeps that, so a stored
    deadline still names the right wall-clock moment after a restart.
    """

    def __init__(self, skew: float = 0.0) -> None:
        self.skew = skew
        self._offset = self.wall() - skew - self.monotonic()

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
