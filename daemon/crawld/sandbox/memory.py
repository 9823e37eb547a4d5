"""Keeps the memory of a process level, for however many months it fetches and parses."""

import contextlib
import ctypes
import gc
import threading
import time
from collections.abc import Callable

TASKS_PER_THREAD = 1000
_M_ARENA_MAX = -8
_ARENAS = 2
_TRIM_EVERY = 30.0
_libc = ctypes.CDLL(None)  # only glibc has the functions that are wanted of it


def start_recycled(name: str, shift: Callable[[], bool]) -> None:
    """Calls `shift` in one new thread after another, for as long as it says that there is more to do.

    lxml keeps the name of every tag and attribute until the thread that parsed it ends, and the web never runs out of
    new ones, such as `data-v-7ba5bd90`.
    """

    def work() -> None:
        while shift():
            with contextlib.suppress(RuntimeError):  # the machine allows no more threads, so this one stays on
                start_recycled(name, shift)
                return

    threading.Thread(target=work, name=name, daemon=True).start()


def share_heaps() -> None:
    """Before any thread starts. Left alone, glibc gives threads heaps of their own, and each keeps the most that it
    has ever held. As work moves among the threads, memory then creeps up for hundreds of runs.

    The children do without it, since their many threads would wait for each other and fetch more slowly.
    """
    if hasattr(_libc, "mallopt"):
        _libc.mallopt(_M_ARENA_MAX, _ARENAS)


class Trimmer:
    """Gives garbage and the holes in the heap back to the system. At its threshold the collector would leave cycles
    lying for hours, and the allocator keeps its holes for good.

    Caches are dropped first. Their blocks lie all over the heap, and would keep it from ever shrinking.
    """

    def __init__(self, drop_caches: Callable[[], None] = lambda: None) -> None:
        self._drop_caches = drop_caches
        self._due = time.monotonic() + _TRIM_EVERY

    def trim_if_due(self) -> None:
        if time.monotonic() < self._due:
            return
        self._drop_caches()
        gc.collect()
        if hasattr(_libc, "malloc_trim"):
            _libc.malloc_trim(0)
        self._due = time.monotonic() + _TRIM_EVERY
