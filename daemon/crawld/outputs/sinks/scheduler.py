"""Gives outputs their turns. One that has nothing to do has no thread and no connection."""

import heapq
import itertools
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from crawld.outputs.sinks.output import OutputRunner
from crawld.settings.schema import DaemonSettings
from crawld.store.reader import Reader

_AT_ONCE = 4
_LONG_TURN = 1.0  # it may be waiting for a webhook or a command, so it no longer keeps others from theirs
_READER_LIFETIME = 5.0


class OutputScheduler:
    """Owns the threads and the connections, and the order of the turns."""

    def __init__(self, location: DaemonSettings, on_idle: Callable[[OutputRunner], None]) -> None:
        """`on_idle` is called after each turn, in its thread."""
        self._location = location
        self._on_idle = on_idle
        self._changed = threading.Condition()
        self._due: list[tuple[float, int, OutputRunner]] = []
        self._ticks = itertools.count()
        self._booked: set[OutputRunner] = set()  # due or at work
        self._at_work: dict[OutputRunner, float] = {}  # since when
        self._readers: list[tuple[Reader, float]] = []  # idle, each with when it is to be closed
        self._is_leading = False
        self._is_closed = False

    def wake(self, runner: OutputRunner) -> None:
        with self._changed:
            runner.note_news()
            if runner not in self._booked:
                self._booked.add(runner)
                self._book(runner, 0.0)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def _book(self, runner: OutputRunner, pause: float) -> None:
        heapq.heappush(self._due, (time.monotonic() + pause, next(self._ticks), runner))
        self._rouse_the_leader()

    def _rouse_the_leader(self) -> None:
        if not self._is_leading:
            threading.Thread(target=self._lead, name="outputs", daemon=True).start()
            self._is_leading = True
        self._changed.notify()

    def _lead(self) -> None:
        """Until there is nothing left to time."""
        with self._changed:
            while not self._is_closed and (self._due or self._readers or self._at_work):
                now = time.monotonic()
                self._close_readers(now)
                next_time = min(self._start_turns(now), self._readers[0][1] if self._readers else math.inf)
                if self._due or self._readers or self._at_work:
                    self._changed.wait(min(next_time - now, threading.TIMEOUT_MAX))
            self._close_readers(math.inf)
            self._is_leading = False

    def _start_turns(self, now: float) -> float:
        """Returns when the next can start."""
        while self._due and self._due[0][0] <= now:
            fresh = [since for since in self._at_work.values() if since > now - _LONG_TURN]
            runner = self._due[0][2]
            if runner.has_caught_up or runner.is_stopped:
                self._booked.remove(runner)
            elif len(fresh) >= _AT_ONCE:
                return min(fresh) + _LONG_TURN
            elif not self._start_turn(runner, now):
                return now + _LONG_TURN
            heapq.heappop(self._due)
        return self._due[0][0] if self._due else math.inf

    def _start_turn(self, runner: OutputRunner, now: float) -> bool:
        try:
            threading.Thread(target=self._take_turn, args=(runner,), name=runner.output.name, daemon=True).start()
        except RuntimeError:  # the machine allows no more threads just now
            return False
        self._at_work[runner] = now
        return True

    def _take_turn(self, runner: OutputRunner) -> None:
        runner.catch_up(self._borrow)
        with self._changed:
            del self._at_work[runner]
            self._book(runner, runner.pause)
        self._on_idle(runner)

    @contextmanager
    def _borrow(self) -> Iterator[Reader]:
        with self._changed:
            store = self._readers.pop()[0] if self._readers else None
        store = store or Reader.open(self._location)
        try:
            yield store
        except BaseException:
            store.close()
            raise
        with self._changed:
            self._readers.append((store, time.monotonic() + _READER_LIFETIME))
            self._rouse_the_leader()

    def _close_readers(self, now: float) -> None:
        while self._readers and self._readers[0][1] <= now:
            self._readers.pop(0)[0].close()
