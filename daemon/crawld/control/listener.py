"""Serves a web application on a listening socket, in threads."""

import contextlib
import select
import socket
import threading
from collections.abc import Callable
from typing import Any

LARGEST_REQUEST = 16 << 20
_SPARE_THREADS = 8


class Listener:
    """Flask is slow to import, so the application is made for the first client, which most crawls never have."""

    def __init__(self, listening: socket.socket, make_application: Callable[[], Any]) -> None:
        self._socket = listening
        self._make_application = make_application
        self._wake, self._woken = socket.socketpair()
        self._is_closed = False
        self._server: Any = None
        threading.Thread(target=self._serve, name="api", daemon=True).start()

    def _serve(self) -> None:
        with self._socket, self._woken:
            poller = select.poll()
            for each in (self._socket, self._woken):
                poller.register(each, select.POLLIN)
            poller.poll()
            if not self._is_closed:
                self._run_server()

    def _run_server(self) -> None:
        from waitress import wasyncore
        from waitress.server import create_server

        channels: dict[int, Any] = {}
        # waitress reads a whole request before a thread gets it, so a silent or slow client holds none.
        self._server = create_server(
            self._make_application(),
            channels,
            sockets=[self._socket],
            threads=_SPARE_THREADS,
            max_request_body_size=LARGEST_REQUEST,
            max_request_header_size=64 << 10,
            connection_limit=500,
            channel_timeout=30,
            cleanup_interval=10,
            outbuf_high_watermark=1 << 19,
            ident="crawld",
        )
        while not self._is_closed:
            wasyncore.loop(timeout=5, use_poll=True, map=channels, count=1)
            # A client that does not read its response keeps a thread waiting.
            busy = sum(1 for channel in list(channels.values()) if getattr(channel, "requests", None))
            self._server.task_dispatcher.set_thread_count(_SPARE_THREADS * (1 + (busy + 1) // _SPARE_THREADS))
        wasyncore.close_all(channels, ignore_all=True)

    def close(self) -> None:
        """Lets the responses that are being written finish first."""
        if self._server:
            self._server.task_dispatcher.shutdown(timeout=0.5)
        self._is_closed = True
        self._wake.close()
        with contextlib.suppress(OSError):
            if self._server:
                self._server.pull_trigger()
