"""Calls a job's `processor`. Each module gets a process of its own, which keeps the module's state."""

import atexit
import contextlib
import importlib
import queue
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

from crawld.exceptions import StoppingError
from crawld.model.tasks import FetchError
from crawld.sandbox.process import WorkerProcess

T = TypeVar("T")

_GRACE = 2.0
_LONGEST_IMPORT = 600.0


class Returned(NamedTuple):
    links: list[str]
    exception: str | None = None  # with its traceback
    has_hung: bool = False


class _Process:
    """Owns the worker process of one module."""

    def __init__(self) -> None:
        self.working: set[str] = set()  # the functions that it has loaded
        self._turn = threading.Lock()
        self._worker: WorkerProcess | None = None
        self._is_closed = False
        atexit.register(self._close)

    @property
    def is_down(self) -> bool:
        worker = self._worker
        return worker is None or not worker.is_alive

    def call(self, function: Callable[..., T], *args: Any, timeout: float | None) -> T:
        """Raises FetchError if the process dies, and TimeoutError if it had to be ended."""
        with self._turn:
            if self._worker and not self._worker.is_alive:
                self._worker.close()
                self._worker = None
            if self._is_closed:
                raise StoppingError
            self._worker = self._worker or WorkerProcess()
            started = time.monotonic()
            try:
                return self._worker.call(function, *args, timeout=timeout)
            except FetchError:
                if timeout and time.monotonic() - started >= timeout:
                    raise TimeoutError from None
                raise

    def _close(self) -> None:
        self._is_closed = True
        if self._worker and self._turn.acquire(timeout=_GRACE):
            self._worker.close(_GRACE)


class _Thread:
    """Calls a function within a program. A call that hangs cannot be ended, so its thread is left behind."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[tuple[Callable[[], Returned], Future[Returned]] | None] = queue.SimpleQueue()
        weakref.finalize(self, self._calls.put, None)
        threading.Thread(target=_work_off, args=(self._calls,), name="processor", daemon=True).start()

    def call(self, function: Callable[[], Returned], timeout: float | None) -> Returned:
        self._calls.put((function, returned := Future[Returned]()))
        return returned.result(timeout)


def _work_off(calls: "queue.SimpleQueue[tuple[Callable[[], Returned], Future[Returned]] | None]") -> None:
    for function, returned in iter(calls.get, None):
        try:
            returned.set_result(function())
        except BaseException as error:
            returned.set_exception(error)


_processes: dict[str, _Process] = {}


@dataclass
class Function:
    """`name` is `module:function`. Unless it `is_apart`, it is called in this process."""

    folder: str
    name: str
    is_apart: bool
    given: Callable[[Any], object] | None = None  # by the program, so that there is nothing to load
    _thread: _Thread | None = None

    @property
    def _process(self) -> _Process:
        module = self.name.partition(":")[0]
        return _processes.get(module) or _processes.setdefault(module, _Process())

    def problem(self) -> str | None:
        """Why it cannot be loaded."""
        if not self.is_apart:
            return None if self.given else _problem(self.folder, self.name)
        if self.name in self._process.working:  # a call may be under way, and the engine must not wait for it
            return None
        try:
            problem = self._process.call(_problem, self.folder, self.name, timeout=_LONGEST_IMPORT)
        except (FetchError, TimeoutError):
            return f"cannot load {self.name}: its process died or hung"
        if problem is None:
            self._process.working.add(self.name)
        return problem

    def __call__(self, page: dict[str, Any], timeout: float | None) -> Returned:
        try:
            if self.is_apart:
                return self._call_apart(page, timeout)
            self._thread = self._thread or _Thread()
            return self._thread.call(partial(_call, self.folder, self.name, page, self.given), timeout)
        except TimeoutError:
            self._thread = None
            return Returned([], f"{self.name} did not return within processor_timeout, {timeout:g} s", has_hung=True)

    def _call_apart(self, page: dict[str, Any], timeout: float | None) -> Returned:
        for _ in range(2):  # the first death may be no fault of the page's
            with contextlib.suppress(FetchError):
                if self._process.is_down:  # importing the module again is no part of the call
                    self._process.call(_problem, self.folder, self.name, timeout=_LONGEST_IMPORT)
                return self._process.call(_call, self.folder, self.name, page, timeout=timeout)
        return Returned([], "its process died")


def _load(folder: str, name: str) -> Any:
    module, _, function = name.partition(":")
    if folder not in sys.path:
        sys.path.append(folder)
    return getattr(importlib.import_module(module), function)


def _problem(folder: str, name: str) -> str | None:
    importlib.invalidate_caches()
    try:
        return None if callable(_load(folder, name)) else f"{name} is not a function"
    except Exception as error:
        return f"cannot load {name}: {type(error).__name__}: {error}"


def _call(folder: str, name: str, page: dict[str, Any], given: Callable[[Any], object] | None = None) -> Returned:
    function: Any = given or _load(folder, name)
    try:
        returned = function(page) or ()
        links = [returned] if isinstance(returned, str) else list(returned)
        return Returned([str.__str__(link) for link in links])  # plain strings, whatever parser made them
    except (Exception, SystemExit):
        return Returned([], traceback.format_exc().rstrip())
    finally:
        with contextlib.suppress(AttributeError, OSError, ValueError):
            sys.stdout.flush()
