"""Signal handlers. They only pass the signal on, and keep those that come before the engine is up."""

import os
import signal
from collections.abc import Callable
from types import FrameType

_STOPS = (signal.SIGTERM, signal.SIGINT)


class Signals:
    """Owns the process's signal handlers."""

    def __init__(self, *, hangup_stops: bool) -> None:
        self.stopped_by: int | None = None
        self._hangup_stops = hangup_stops
        self._early: list[int] = []
        self._handle: Callable[[int], None] = self._early.append
        numbers = [*_STOPS, signal.SIGUSR1, signal.SIGUSR2]
        if not (hangup_stops and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN):  # under nohup
            numbers.append(signal.SIGHUP)
        for number in numbers:
            signal.signal(number, self._on_signal)

    def pass_to(self, handle: Callable[[int], None]) -> None:
        """`handle` gets SIGTERM for every signal that means stop."""
        self._handle = handle
        while self._early:
            handle(self._early.pop(0))

    def _on_signal(self, number: int, _: FrameType | None) -> None:
        if number in _STOPS and self.stopped_by:
            os._exit(128 + number if self._hangup_stops else 0)  # as safe as any other crash
        if number in _STOPS or (number == signal.SIGHUP and self._hangup_stops):
            self.stopped_by, number = self.stopped_by or number, signal.SIGTERM
        self._handle(number)
