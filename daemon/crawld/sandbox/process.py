"""A child that calls the functions that it is sent, one at a time, and so can limit the time and memory of each."""

import contextlib
import os
import pickle
import resource
import signal
import socket
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from crawld.model.reasons import Reason
from crawld.model.tasks import CRASHED, FetchError
from crawld.sandbox import memory_files
from crawld.sandbox.child import Child

T = TypeVar("T")

_NOTE = struct.Struct("d400s")  # a time limit, and the setting that it is for
_note: int | None = None  # only in a worker process: the file in which it says what it is doing


class WorkerProcess(Child):
    """It is for one thread at a time."""

    def __init__(self) -> None:
        with contextlib.ExitStack() as files:
            self._note = memory_files.create("note")
            files.callback(os.close, self._note)
            super().__init__(__name__, self._note, pass_fds=[self._note])
            self._replies = files.enter_context(self.channel.makefile("rb"))
            self._files.push(files.pop_all())

    def call(self, function: Callable[..., T], *args: Any, timeout: float | None = None) -> T:
        """Returns and raises what the function does. Raises FetchError if the process ends or hangs over it."""
        try:
            self.channel.settimeout(timeout)
            self.channel.sendall(pickle.dumps((function, args), pickle.HIGHEST_PROTOCOL))
            value, error = pickle.load(self._replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise self._cause_of_death() from None
        if error:
            raise error
        return value  # type: ignore[no-any-return]

    def _cause_of_death(self) -> FetchError:
        if self.end() != -signal.SIGPROF:
            return FetchError(CRASHED.reason, CRASHED.detail)
        seconds, setting = _NOTE.unpack(os.pread(self._note, _NOTE.size, 0))
        setting = setting.rstrip(b"\0").decode(errors="ignore")
        return FetchError(Reason.TOO_SLOW, f"{setting} took more than {seconds:.2g} s of processor time", setting)


@contextlib.contextmanager
def time_limit(seconds: float, setting: str) -> Iterator[None]:
    """In a worker process, the kernel ends the process when the block has had that much processor time."""
    if _note is None:
        yield
        return
    os.pwrite(_note, _NOTE.pack(seconds, setting.encode()), 0)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


@contextlib.contextmanager
def memory_limit(more: int) -> Iterator[None]:
    """In a worker process, the block may take that many bytes more than the process has."""
    if _note is None:
        yield
        return
    before = resource.getrlimit(resource.RLIMIT_AS)
    limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + more
    resource.setrlimit(resource.RLIMIT_AS, (limit if before[0] < 0 else min(limit, before[0]), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def main(channel: socket.socket, note: int) -> None:
    global _note
    _note = note
    os.set_inheritable(note, False)
    with (
        channel,
        channel.makefile("rb") as requests,
        contextlib.suppress(EOFError, ConnectionError, pickle.UnpicklingError),
    ):
        while True:
            channel.sendall(_reply(*pickle.load(requests)))


def _reply(function: Callable[..., object], args: tuple[Any, ...]) -> bytes:
    try:
        return pickle.dumps((function(*args), None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        try:
            return pickle.dumps((None, error))
        except Exception:  # lxml's errors, for one, cannot travel
            return pickle.dumps((None, RuntimeError(f"{type(error).__name__}: {error}")))
