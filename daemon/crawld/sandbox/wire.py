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


def outbox(child: Child, name: str) -> queue.SimpleQueue[bytes | None]:
    """A thread sends what is put in, so that a frozen child cannot block the engine. None closes the child."""
    frames: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def forward() -> None:
        while data := frames.get():
            try:
                child.channel.sendall(data)
            except OSError:  # nothing may follow a part of a frame
                child.hang_up()
        child.close()

    threading.Thread(target=forward, name=name, daemon=True).start()
    return frames
