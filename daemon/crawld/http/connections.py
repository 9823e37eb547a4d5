"""urllib3's connections and pools, bent to crawld's rules: vetted addresses, exact URLs, few open files."""

import socket
import ssl
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import closing, suppress
from typing import Any

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.connectionpool import HTTPConnectionPool, HTTPSConnectionPool

from crawld.http import dialer
from crawld.http.deadlines import Deadline
from crawld.http.head import LenientResponse
from crawld.http.resolver import Resolver

_LONGEST_IDLE = 60.0


class _Current(threading.local):
    """This thread's fetch. requests and urllib3 have no way to pass it down."""

    timer: Deadline
    resolver: Resolver
    request_target: str
    context: ssl.SSLContext | None
    route: Hashable  # fetches with the same route may share a connection


current = _Current()


class IdleConnections:
    """Kept-alive connections of all origins under one cap. The longest idle go first."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._lock = threading.Lock()
        self._by_age: OrderedDict[HTTPConnection, tuple[Hashable, float]] = OrderedDict()
        self._by_route: dict[Hashable, list[HTTPConnection]] = {}

    def take(self, route: Hashable) -> HTTPConnection | None:
        with self._lock:
            self._close_surplus(self._capacity)
            if route not in self._by_route:
                return None
            connection = self._by_route[route][-1]
            self._forget(connection)
            return connection

    def put(self, route: Hashable, connection: HTTPConnection) -> None:
        with self._lock:
            self._by_age[connection] = route, time.monotonic()
            self._by_route.setdefault(route, []).append(connection)
            self._close_surplus(self._capacity)

    def drop(self, route: Hashable) -> None:
        while connection := self.take(route):
            connection.close()

    def close_stale(self) -> None:
        with self._lock:
            self._close_surplus(self._capacity)

    def close(self) -> None:
        with self._lock:
            self._close_surplus(0)

    def _forget(self, connection: HTTPConnection) -> None:
        route, _ = self._by_age.pop(connection)
        self._by_route[route].remove(connection)
        if not self._by_route[route]:
            del self._by_route[route]

    def _close_surplus(self, keep: int) -> None:
        stale = time.monotonic() - _LONGEST_IDLE
        while self._by_age:
            oldest, (_, since) = next(iter(self._by_age.items()))
            if len(self._by_age) <= keep and since > stale:
                break
            self._forget(oldest)
            oldest.close()


class _PlainConnection(HTTPConnection):
    """A connection that is made for the thread's current task."""

    response_class = LenientResponse

    def _new_conn(self) -> socket.socket:
        return dialer.dial(current.timer, current.resolver)

    def putrequest(self, method: str, url: str, *args: Any, **options: Any) -> None:
        # urllib3 has rewritten the escapes of `url`.
        super().putrequest(method, current.request_target, *args, **options)

    def endheaders(self, *args: Any, **options: Any) -> None:
        super().endheaders(*args, **options)
        current.timer.sent_at = time.monotonic()
        if self.sock:
            with suppress(OSError):  # it is cut already
                current.timer.address = self.sock.getpeername()[0]


class _SecureConnection(_PlainConnection, HTTPSConnection):
    pass


class PlainPool(HTTPConnectionPool):
    """Borrows from the shared idle connections, and keeps none of its own."""

    ConnectionCls: Any = _PlainConnection
    idle: IdleConnections

    def _get_conn(self, timeout: float | None = None) -> Any:
        while connection := self.idle.take(current.route):
            if connection.is_connected:
                current.timer.reused_connection = True
                current.timer.watch(connection.sock)
                return connection
            connection.close()
        return self._new_conn()

    def _put_conn(self, conn: Any) -> None:
        current.timer.release()
        if conn and conn.sock and not current.timer.aborted:
            self.idle.put(current.route, conn)
        elif conn:
            conn.close()


class SecurePool(PlainPool, HTTPSConnectionPool):
    ConnectionCls: Any = _SecureConnection

    def shown_certificate(self) -> bytes:
        """Of the server, from a handshake alone."""
        connection: Any = self._new_conn()
        connection.timeout = current.timer.task.fetch_settings.connect_timeout
        with closing(connection):
            if self.proxy:
                self._prepare_proxy(connection)
            else:
                connection.connect()
            return bytes(connection.sock.getpeercert(binary_form=True))
