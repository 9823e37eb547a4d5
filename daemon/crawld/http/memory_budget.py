"""The memory that bodies may take. A page's tree is some twenty times its size, so large ones wait their turn."""

import fcntl
import math
import os
import random
import struct
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from crawld.sandbox import memory_files

LARGE = 1 << 20  # such a body is parsed in a worker process, whose memory goes back to the system
_IN_MEMORY = 1 << 18  # of a body that is arriving or waiting. The rest is on disk
_NEGLIGIBLE = 1 << 15
_OF_A_PROCESS = 2 * LARGE  # for bodies that are not large
_SLOTS = 8  # of LARGE each, for all processes together
_TURNSTILE = _SLOTS  # the byte after them, whose lock is held by the body that is next


def _lock(descriptor: int, command: int, kind: int, start: int, length: int) -> None:
    fcntl.fcntl(descriptor, command, struct.pack("hhqqi4x", kind, os.SEEK_SET, start, length, 0))


class MemoryBudget:
    """Owns one process's budget. The slots are locks on the bytes of a file that all processes have open."""

    def __init__(self, scratch: Path | None = None, slots: int | None = None) -> None:
        """`slots` is the descriptor that a child has from its parent."""
        self.scratch = scratch
        self.slots = memory_files.create("slots") if slots is None else slots
        weakref.finalize(self, os.close, self.slots)  # a thread that was cut off may need it yet
        self._free = _OF_A_PROCESS
        self._freed = threading.Condition()
        self._next_small, self._next_large = threading.Lock(), threading.Lock()
        self._waiting: set[int] = set()

    def spool(self) -> IO[bytes]:
        return tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=str(self.scratch) if self.scratch else None)

    @property
    def has_queue(self) -> bool:
        return bool(self._waiting)

    @contextmanager
    def queueing(self) -> Iterator[None]:
        """Around a wait for others, in which this thread is not hung."""
        self._waiting.add(threading.get_ident())
        try:
            yield
        finally:
            self._waiting.discard(threading.get_ident())

    @contextmanager
    def taken(self, size: int) -> Iterator[None]:
        """Waits until a body of that size fits."""
        if size < _NEGLIGIBLE:
            yield
        else:
            with self._of_all(size) if size >= LARGE else self._of_this_process(size):
                yield

    @contextmanager
    def _of_this_process(self, size: int) -> Iterator[None]:
        with self.queueing(), self._next_small, self._freed:
            self._freed.wait_for(lambda: self._free >= size)
            self._free -= size
        try:
            yield
        finally:
            with self._freed:
                self._free += size
                self._freed.notify()

    @contextmanager
    def _of_all(self, size: int) -> Iterator[None]:
        holder = None
        try:
            with self.queueing(), self._next_large:
                # Opened anew, it has locks of its own, which end when it is closed or its process dies.
                holder = os.open(f"/proc/self/fd/{self.slots}", os.O_RDWR)
                _lock(holder, fcntl.F_OFD_SETLKW, fcntl.F_WRLCK, _TURNSTILE, 1)
                _take_slots(holder, min(math.ceil(size / LARGE), _SLOTS))
                _lock(holder, fcntl.F_OFD_SETLK, fcntl.F_UNLCK, _TURNSTILE, 1)
            yield
        finally:
            if holder is not None:
                os.close(holder)


def _take_slots(holder: int, count: int) -> None:
    starts = range(0, _SLOTS - count + 1, count)
    for start in starts:
        try:
            return _lock(holder, fcntl.F_OFD_SETLK, fcntl.F_WRLCK, start, count)
        except BlockingIOError:
            continue
    return _lock(holder, fcntl.F_OFD_SETLKW, fcntl.F_WRLCK, random.choice(starts), count)
