"""Messages to and from children that work on many things at once: msgpack, each behind its length."""

import queue
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

import msgspec

from crawld.sandbox.child import Child

T = TypeVar("T")

_PREFIX = 8
_PIECE = 1 << 18


def frame(message: Any) -> bytes:
    data = msgspec.msgpack.encode(message)
    return len(data).to_bytes(_PREFIX) + data


def batches(channel: socket.socket, decoder: "msgspec.msgpack.Decoder[T]") -> Iterator[list[T]]:
    """The messages that have arrived together, until the other side is gone."""
    piece, unread = memoryview(bytearray(_PIECE)), bytearray()
    with suppress(OSError):
        while size := channel.recv_into(piece):
            unread += piece[:size]
            batch = []
            while len(unread) >= (end := _PREFIX + int.from_bytes(unread[:_PREFIX])):
                batch.append(decoder.decode(memoryview(unread)[_PREFIX:end]))
                del unread[:end]
            if batch:
                yield batch


def messages(channel: socket.socket, decoder: "msgspec.msgpack.Decoder[T]") -> Iterator[T]:
    return chain.from_iterable(batches(channel, decoder))


class Outbox:
    """What the child's socket does not take at once is left to a thread, so a frozen child cannot block the engine."""

    def __init__(self, child: Child, name: str) -> None:
        self._child = child
        self._waiting: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._backlog = 0  # frames that the thread has yet to finish
        threading.Thread(target=self._forward, name=name, daemon=True).start()

    def put(self, data: bytes) -> None:
        with self._lock:
            if not self._backlog and self._child.channel.gettimeout() is None:  # else `send` waits that long
                with suppress(OSError):  # the thread meets it again
                    data = data[self._child.channel.send(data, socket.MSG_DONTWAIT) :]
            if data:
                self._backlog += 1
                self._waiting.put(data)

    def close(self) -> None:
        """Closes the child too, when all is sent."""
        with self._lock:
            self._backlog += 1
            self._waiting.put(None)

    def _forward(self) -> None:
        while data := self._waiting.get():
            try:
                self._child.channel.sendall(data)
            except OSError:  # nothing may follow a part of a frame
                self._child.hang_up()
            with self._lock:
                self._backlog -= 1
        self._child.close()
