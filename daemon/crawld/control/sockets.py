"""Binds and reaches the control socket, however long its path is."""

import contextlib
import os
import socket
from collections.abc import Iterator
from pathlib import Path

from crawld.exceptions import CrawldError

STOPPING = "Crawld-Stopping"  # a header of an error, by which a client knows to read the store itself
_LONGEST_PATH = 100


@contextlib.contextmanager
def _address(path: Path) -> Iterator[str]:
    if len(os.fsencode(path)) <= _LONGEST_PATH:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def connect(path: Path, timeout: float | None) -> socket.socket:
    channel = socket.socket(socket.AF_UNIX)
    try:
        channel.settimeout(timeout)
        with _address(path) as address:
            channel.connect(address)
    except OSError:
        channel.close()
        raise
    return channel


def listen(path: Path) -> socket.socket:
    """Only its owner and group can connect. A socket that a crash left behind is replaced."""
    listener = socket.socket(socket.AF_UNIX)
    try:
        if path.is_socket():
            with contextlib.suppress(ConnectionRefusedError), connect(path, 1):
                raise CrawldError(f"another process answers on the socket {path}")
            path.unlink()
        path.parent.mkdir(0o750, parents=True, exist_ok=True)
        with _address(path) as address:
            listener.bind(address)
        path.chmod(0o660)  # no one can connect before it listens
        listener.listen(128)
    except OSError as error:
        listener.close()
        why = "a file of that name is in the way" if path.is_file() else error.strerror or error
        raise CrawldError(f"cannot open the control socket {path}: {why}") from None
    return listener
