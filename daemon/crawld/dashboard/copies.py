"""Serves stored pages as `crawld browse` does. That has a port of its own, so no page shares the dashboard's origin."""

import secrets
import socket
import threading
from functools import partial

from crawld.control.listener import Listener
from crawld.model.records import Job
from crawld.settings.schema import DaemonSettings


class CopyServer:
    """It starts to listen when the first link is asked for."""

    def __init__(self, location: DaemonSettings) -> None:
        self._location, self._token = location, secrets.token_urlsafe(32)
        self._lock = threading.Lock()
        self._listener: Listener | None = None
        self._origin = ""

    def link(self, job: Job, url: str, at: float) -> str:
        from crawld.browse.addresses import Addresses
        from crawld.browse.site import application

        with self._lock:
            if self._listener is None:
                listening = socket.create_server(("127.0.0.1", 0), backlog=128)
                self._origin = f"http://127.0.0.1:{listening.getsockname()[1]}"
                self._listener = Listener(listening, partial(application, self._location, None, None, self._token))
        return Addresses.of(self._origin, self._token, job).copy(at, url)

    def close(self) -> None:
        with self._lock:
            if self._listener:
                self._listener.close()
