"""The deadline of a fetch. Socket timeouts apply to each read, so a dripping response would outlast them."""

import socket
import threading
import time
from contextlib import suppress

from crawld.http.rate_limit import Throttle
from crawld.model.reasons import Reason
from crawld.model.tasks import Fetch, FetchError

_TICK = 0.5
_STANDSTILL = 2.0


def past_deadline(task: Fetch) -> FetchError:
    return FetchError(Reason.DEADLINE, f"not finished within the deadline of {task.fetch_settings.deadline or 0:g} s")


def past_timeout() -> FetchError:
    return FetchError(Reason.TIMEOUT, "the server was silent for longer than the timeout")


class Deadline:
    """Watches one fetch, and can end it from another thread."""

    def __init__(self, task: Fetch, throttle: Throttle | None = None) -> None:
        self.task = task
        self.throttle = throttle
        deadline = task.fetch_settings.deadline
        self.expires = time.monotonic() + deadline if deadline else float("inf")
        self.aborted = False
        self.reused_connection = False
        self.sent_at: float | None = None
        self.address: str | None = None
        self.has_stood_still = False
        self._lock = threading.Lock()
        self._duplicate: socket.socket | None = None

    def limit(self, timeout: float | None) -> float | None:
        """A timeout that also keeps the deadline."""
        self.check()
        if self.expires == float("inf"):
            return timeout
        return max(min(timeout or float("inf"), self.expires - time.monotonic()), 0.001)

    def check(self) -> None:
        if self.aborted or time.monotonic() >= self.expires:
            raise past_deadline(self.task)

    def pay_for(self, size: int) -> None:
        """Waits as `max_rate` asks. That is no fault of the site's, so it does not count against the deadline."""
        if self.throttle and (seconds := self.throttle.charge(size)):
            self.expires += seconds
            self.throttle.wait(seconds)

    def watch(self, sock: socket.socket) -> None:
        # A duplicate stays valid when TLS takes the socket over, or when its number is reused.
        duplicate = socket.socket(sock.family, socket.SOCK_STREAM, 0, socket.dup(sock.fileno()))
        self.release()
        with self._lock:
            self._duplicate = duplicate
        self.check()

    def release(self) -> None:
        with self._lock:
            duplicate, self._duplicate = self._duplicate, None
        if duplicate:
            duplicate.close()

    def abort(self) -> None:
        with self._lock, suppress(OSError):
            self.aborted = True
            if self._duplicate:
                self._duplicate.shutdown(socket.SHUT_RDWR)


class Watchdog:
    """One thread that aborts fetches at their deadlines. It also notices when this process has stood still."""

    def __init__(self) -> None:
        self._guards: set[Deadline] = set()
        self._changed = threading.Condition()
        self._next = float("inf")
        self._closed = False
        self._seen_at = 0.0
        threading.Thread(target=self._watch, name="deadlines", daemon=True).start()

    def add(self, timer: Deadline) -> None:
        with self._changed:
            self._look_at_the_clock()
            self._guards.add(timer)
            if (due := min(timer.expires, time.monotonic() + _TICK)) < self._next:
                self._next = due
                self._changed.notify()

    def remove(self, timer: Deadline) -> None:
        with self._changed:
            self._look_at_the_clock()
            self._guards.discard(timer)
        timer.release()

    def _look_at_the_clock(self) -> None:
        # Unlike the monotonic clock, this one runs on while the machine is suspended.
        before, self._seen_at = self._seen_at, time.clock_gettime(time.CLOCK_BOOTTIME)
        if self._seen_at - before > _STANDSTILL:
            for timer in self._guards:
                timer.has_stood_still = True

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for timer in self._guards:
                timer.abort()
            self._changed.notify()

    def _watch(self) -> None:
        with self._changed:
            while not self._closed:
                self._look_at_the_clock()
                now = time.monotonic()
                for timer in [timer for timer in self._guards if timer.expires <= now]:
                    self._guards.remove(timer)
                    timer.abort()
                self._next = min((min(timer.expires, now + _TICK) for timer in self._guards), default=float("inf"))
                self._changed.wait(None if self._next == float("inf") else self._next - now)
