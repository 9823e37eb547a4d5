"""`max_rate`: each piece of a response is paid for with time, on one account that all processes share."""

import fcntl
import os
import struct
import threading
import time

from crawld.http.memory_budget import MemoryBudget

_ACCOUNT = struct.Struct("d")  # until when the line is taken, on the monotonic clock
_OFFSET = 64  # in the room's file, past the bytes that it locks
_SAVED_UP = 0.1  # seconds of an idle line that may be used at once
_PIECES_A_SECOND = 50

_in_this_process = threading.Lock()  # a file's lock tells only processes apart


class Throttle:
    def __init__(self, budget: MemoryBudget, rate: int) -> None:
        self._budget = budget
        self._rate = rate
        self.piece = min(max(rate // _PIECES_A_SECOND, 512), 1 << 18)  # bytes to read at a time

    def charge(self, size: int) -> float:
        """Returns how long to wait for it."""
        file = self._budget.slots
        with _in_this_process:
            fcntl.lockf(file, fcntl.LOCK_EX, _ACCOUNT.size, _OFFSET)
            try:
                (taken_until,) = _ACCOUNT.unpack(os.pread(file, _ACCOUNT.size, _OFFSET) or bytes(_ACCOUNT.size))
                now = time.monotonic()
                taken_until = max(taken_until, now - _SAVED_UP) + size / self._rate
                os.pwrite(file, _ACCOUNT.pack(taken_until), _OFFSET)
            finally:
                fcntl.lockf(file, fcntl.LOCK_UN, _ACCOUNT.size, _OFFSET)
        return max(taken_until - now, 0.0)

    def wait(self, seconds: float) -> None:
        with self._budget.queueing():
            time.sleep(seconds)
