"""The workers of one process. They are the same in the engine's process and in a child."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from crawld.http import local_failures
from crawld.http.memory_budget import MemoryBudget
from crawld.http.resolver import Resolver
from crawld.http.response_stream import Source
from crawld.model.reasons import Reason
from crawld.model.tasks import Fault, Fetch, FetchError, Result, Task
from crawld.sandbox import memory
from crawld.workers import placement
from crawld.workers.fetcher import perform

if TYPE_CHECKING:  # each transport is imported when it is first used, and curl's needs an extra
    from crawld.http.curl.multi import Multi
    from crawld.http.curl.transfer import Transfer
    from crawld.http.transport import Transport

_IDLE_LIFETIME = 65.0  # a little longer than a connection's

_Work = tuple[Task, Source]


class ThreadPool:
    """Gives each task a thread at once, unless libcurl has it; the engine decides how many there are.

    The threads are daemons, so that one stuck in a system call cannot keep the process alive.
    """

    def __init__(
        self, threads: int, deliver: Callable[[Result], None], budget: MemoryBudget, resolver: Resolver | None = None
    ) -> None:
        self._deliver = deliver
        self._resolver = resolver or Resolver()
        self._threads = threads
        self._transport: Transport | None = None
        self._curl: Multi | None = None
        self._budget = budget
        self._lock = threading.Lock()
        # The thread that finished last goes first, so that surplus ones run out their time.
        self._idle: list[queue.SimpleQueue[_Work | None]] = []

    def submit(self, task: Task) -> None:
        if isinstance(task, Fetch) and task.by_curl and (curl := self._started_curl()) and curl.takes(task):
            curl.submit(task)
        else:
            self._give_a_thread(task)

    def _started_curl(self) -> "Multi | None":
        """None while the machine has no room for it."""
        if self._curl is None:
            from crawld.http.curl.multi import Multi

            with suppress(OSError, RuntimeError):
                self._curl = Multi(self._budget, self._resolver, self._read, self._give_a_thread)
        return self._curl

    def _read(self, transfer: "Transfer") -> None:
        """Handing a small page to another thread would cost more than reading it."""
        if transfer.is_quick_to_read and not placement.may_need_a_worker(transfer.task.fetch_settings):
            self._deliver(perform(transfer.task, transfer, self._budget))
        else:
            self._give_a_thread(transfer.task, transfer)

    def _give_a_thread(self, task: Task, source: Source | None = None) -> None:
        try:
            source = source or self._started_transport()
        except (OSError, RuntimeError) as error:  # the machine has no room for its files or its thread
            shortage = local_failures.behind(error) or FetchError(Reason.OWN_TROUBLE, local_failures.NO_THREAD)
            self._deliver(Result(task.id, fault=shortage.fault))
            return
        with self._lock:
            inbox = self._idle.pop() if self._idle else None
        if inbox is None:
            inbox = queue.SimpleQueue()
            try:
                memory.start_recycled("worker", partial(self._work_until_recycled, inbox))
            except RuntimeError:
                self._deliver(Result(task.id, fault=Fault(Reason.OWN_TROUBLE, local_failures.NO_THREAD)))
        inbox.put((task, source))

    def _started_transport(self) -> "Transport":
        from crawld.http.transport import Transport

        with self._lock:
            self._transport = self._transport or Transport(self._threads, self._resolver)
            return self._transport

    def close(self) -> None:
        """Cuts off the fetches in flight, and drops their results."""
        self._deliver = lambda _: None
        if self._transport:
            self._transport.close()
        if self._curl:
            self._curl.close()
        with self._lock:
            while self._idle:
                self._idle.pop().put(None)

    def _work_until_recycled(self, inbox: "queue.SimpleQueue[_Work | None]") -> bool:
        """Returns whether the worker is still wanted."""
        for _ in range(memory.TASKS_PER_THREAD):
            if not (work := self._next_work(inbox)):
                return False
            result = perform(*work, self._budget)
            with self._lock:
                self._idle.append(inbox)
            self._deliver(result)
            del work, result  # an idle thread must not hold on to a page
        return True

    def _next_work(self, inbox: "queue.SimpleQueue[_Work | None]") -> _Work | None:
        try:
            return inbox.get(timeout=_IDLE_LIFETIME)
        except queue.Empty:
            if self._transport:
                self._transport.close_stale()  # no request may come to do it
            with self._lock:
                if inbox in self._idle:
                    self._idle.remove(inbox)
                    return None
            return inbox.get()
