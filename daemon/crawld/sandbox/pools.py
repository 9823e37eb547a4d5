"""Pools of worker processes. One is started when it is needed, and ends when it has been idle for a while."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from crawld.sandbox.process import WorkerProcess

T = TypeVar("T")

_IDLE_LIFETIME = 10.0
_LARGEST_KEPT = 120 << 20  # the allocator does not give back what a large page has needed
_LONGEST_CALL = 600.0


class WorkerPool:
    """Owns its idle worker processes.

    Work of one kind gets only some of them, so it cannot keep other kinds waiting.
    """

    def __init__(self, most: int, most_of_a_kind: int, largest_kept: int = _LARGEST_KEPT) -> None:
        self._largest_kept = largest_kept
        self._most = most
        self._most_of_a_kind = most_of_a_kind
        self._changed = threading.Condition()
        self._busy: Counter[Hashable] = Counter()
        self._idle: list[tuple[WorkerProcess, float]] = []  # each with when it is to end
        self._is_reaping = False

    def run(self, kind: Hashable, function: Callable[..., T], *args: Any) -> T:
        """As `WorkerProcess.call`. The function and its arguments must be fit to be pickled."""
        with self._changed:
            self._changed.wait_for(lambda: self._busy.total() < self._most and self._busy[kind] < self._most_of_a_kind)
            self._busy[kind] += 1
            worker = self._idle.pop()[0] if self._idle else None
        try:
            if worker and not worker.is_alive:
                worker.close()
                worker = None
            worker = worker or WorkerProcess()
            return worker.call(function, *args, timeout=_LONGEST_CALL)
        finally:
            self._give_back(kind, worker)

    def _give_back(self, kind: Hashable, worker: WorkerProcess | None) -> None:
        if worker and not (worker.is_alive and worker.resident_bytes < self._largest_kept):
            worker.close()
            worker = None
        with self._changed:
            self._busy -= Counter([kind])
            self._changed.notify_all()
            if worker:
                self._idle.append((worker, time.monotonic() + _IDLE_LIFETIME))
                if not self._is_reaping:
                    threading.Thread(target=self._reap, name="worker-reaper", daemon=True).start()
                    self._is_reaping = True

    def _reap(self) -> None:
        while self._is_any_left():
            time.sleep(1)

    def _is_any_left(self) -> bool:
        with self._changed:
            while self._idle and self._idle[0][1] <= time.monotonic():
                self._idle.pop(0)[0].close()
            self._is_reaping = bool(self._idle)
            return self._is_reaping


FOR_PAGES = WorkerPool(6, 2)
CORES = len(os.sched_getaffinity(0))
FOR_CONTENT = WorkerPool(CORES + 1, CORES, 4 * _LARGEST_KEPT)  # their libraries alone are large
FOR_URLS = WorkerPool(4, 2)  # apart, so that the engine never waits for a page


def seconds_for(size: int) -> float:
    """The time limit of one setting on a page of that many bytes."""
    return 2 + size / 1e6
