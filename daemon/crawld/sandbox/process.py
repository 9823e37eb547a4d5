"""A worker process: it calls the functions that it is sent, one at a time, and never outlives its parent."""

import contextlib
import fcntl
import os
import pickle
import resource
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from crawld.model.reasons import Reason
from crawld.model.tasks import CRASHED, FetchError
from crawld.sandbox import memory_files, spawn

T = TypeVar("T")

_NOTE = struct.Struct("d400s")  # a time limit, and the setting that it is for
_note: int | None = None  # only in a worker process: the file in which it says what it is doing


def python_command(code: str) -> list[str]:
    """Runs code in a new interpreter that finds this crawld, and no module of the current folder."""
    source_root = str(Path(__file__).parents[2])
    return [sys.executable, "-P", "-c", f"import sys; sys.path.append({source_root!r}); {code}"]


class WorkerProcess:
    """Owns the process. It is for one thread at a time."""

    def __init__(self) -> None:
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            channel, their_channel = socket.socketpair()
            self._channel = ours.enter_context(channel)
            theirs.enter_context(their_channel)
            their_lifeline, lifeline = os.pipe()
            ours.callback(os.close, lifeline)
            theirs.callback(os.close, their_lifeline)
            self._note = memory_files.create("note")
            ours.callback(os.close, self._note)
            passed = (their_channel.fileno(), their_lifeline, self._note)
            self._process = spawn.start(
                python_command(f"from crawld.sandbox.process import serve; serve{passed}"),
                pass_fds=passed,
                stdin=subprocess.DEVNULL,
            )
            self._replies = ours.enter_context(channel.makefile("rb"))
            self._files = ours.pop_all()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def resident_bytes(self) -> int:
        try:
            return int(Path(f"/proc/{self._process.pid}/statm").read_text().split()[1]) * resource.getpagesize()
        except OSError:
            return 0

    def call(self, function: Callable[..., T], *args: Any, timeout: float | None = None) -> T:
        """Returns and raises what the function does. Raises FetchError if the process ends or hangs over it."""
        try:
            self._channel.settimeout(timeout)
            self._channel.sendall(pickle.dumps((function, args), pickle.HIGHEST_PROTOCOL))
            value, error = pickle.load(self._replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise self._cause_of_death() from None
        if error:
            raise error
        return value  # type: ignore[no-any-return]

    def _cause_of_death(self) -> FetchError:
        self._process.kill()
        if self._process.wait() != -signal.SIGPROF:
            return FetchError(CRASHED.reason, CRASHED.detail)
        seconds, setting = _NOTE.unpack(os.pread(self._note, _NOTE.size, 0))
        setting = setting.rstrip(b"\0").decode(errors="ignore")
        return FetchError(Reason.TOO_SLOW, f"{setting} took more than {seconds:.2g} s of processor time", setting)

    def kill(self) -> None:
        """From any thread."""
        self._process.kill()

    def close(self, grace: float = 0.0) -> None:
        """With `grace`, it gets that long to end by itself, and so to flush its files."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self._channel.shutdown(socket.SHUT_RDWR)
            self._process.wait(grace)
        self._process.kill()
        self._process.wait()
        self._files.close()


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


def _end_with_the_parent(lifeline: int) -> None:
    """When the pipe's other end closes, SIGIO ends this process, however stuck it is."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def serve(descriptor: int, lifeline: int, note: int) -> None:
    global _note
    _note = note
    for each in (descriptor, lifeline, note):
        os.set_inheritable(each, False)
    _end_with_the_parent(lifeline)
    with (
        socket.socket(fileno=descriptor) as channel,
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
