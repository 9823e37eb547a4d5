"""A child process: the thread pool behind a socket. It ends when the parent's side closes."""

import contextlib
import ctypes
import gc
import os
import signal
import socket
import threading

import msgspec

from crawld.fetch import wire
from crawld.fetch.threads import ThreadPool
from crawld.model.tasks import Result, Task

_PR_SET_PDEATHSIG = 1


def main(descriptor: int, threads: int) -> None:
    # This ends even a child that is too stuck to notice the closed socket.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    channel = socket.socket(fileno=descriptor)
    sending = threading.Lock()

    def deliver(result: Result | None) -> None:
        data = wire.frame(result)
        with sending, contextlib.suppress(OSError):
            channel.sendall(data)

    pool = ThreadPool(threads, deliver)
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    deliver(None)  # says that it is ready, and later that it is alive
    for tasks in wire.messages(channel, msgspec.msgpack.Decoder(list[Task])):
        for task in tasks:
            pool.submit(task)
        if not tasks:
            deliver(None)
    os._exit(0)
