"""A child process: the thread pool behind a socket. It ends when the parent's side closes."""

import contextlib
import gc
import os
import socket
import threading
from pathlib import Path

import msgspec

from crawld.http.memory_budget import MemoryBudget
from crawld.model.tasks import Result, Task
from crawld.sandbox import wire
from crawld.sandbox.memory import Trimmer
from crawld.workers.threads import ThreadPool


def main(channel: socket.socket, threads: int, slots: int, scratch: str | None, core: int | None) -> None:
    if core is not None:
        with contextlib.suppress(OSError):  # a sandbox may forbid it
            os.sched_setaffinity(0, {core})
    sending = threading.Lock()

    def deliver(result: Result | bool) -> None:
        data = wire.frame(result)
        with sending, contextlib.suppress(OSError):
            channel.sendall(data)

    budget = MemoryBudget(Path(scratch) if scratch else None, slots)
    pool = ThreadPool(threads, deliver, budget)
    trimmer = Trimmer()
    gc.set_threshold(50_000)
    deliver(False)  # says that it is ready, and later that it is alive and whether tasks wait their turn
    for tasks in wire.messages(channel, msgspec.msgpack.Decoder(list[Task])):
        for task in tasks:
            pool.submit(task)
        if not tasks:
            deliver(budget.has_queue)
            trimmer.trim_if_due()
    os._exit(0)
