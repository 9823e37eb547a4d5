"""Messages between the engine's process and its children: msgpack, each behind its length."""

import socket
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")


def frame(message: Any) -> bytes:
    data = msgspec.msgpack.encode(message)
    return len(data).to_bytes(8) + data


def messages(channel: socket.socket, decoder: "msgspec.msgpack.Decoder[T]") -> Iterator[T]:
    """Until the other side is gone."""
    with channel.makefile("rb", buffering=1 << 18) as stream:
        try:
            while len(prefix := stream.read(8)) == 8:
                length = int.from_bytes(prefix)
                if len(data := stream.read(length)) < length:
                    return
                yield decoder.decode(data)
        except OSError:
            return
