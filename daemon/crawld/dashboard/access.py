"""The dashboard's address and token."""

import os
import secrets
import socket
from pathlib import Path

from crawld.exceptions import CrawldError
from crawld.store import folder

_TOKEN_FILE = "dashboard.token"
_SHORTEST_TOKEN = 32


def token(state: Path, *, create: bool = False) -> str:
    """It lasts until its file is deleted."""
    path = state / _TOKEN_FILE
    known = path.read_text().strip() if path.exists() or not create else ""
    if len(known) < _SHORTEST_TOKEN and create:
        known = secrets.token_urlsafe(32)
        path.unlink(missing_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640), "w") as file:
            file.write(known)
        folder.sync(path)
    return known


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise CrawldError(f"cannot open the dashboard on {host} port {port}: {why}") from None


def url_of(listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def link(url: str, state: Path) -> str:
    return f"{url}?token={token(state)}"
