"""A scriptable site on loopback that answers in raw bytes and keeps a log of its requests."""

import contextlib
import itertools
import socket
import threading
import time
from dataclasses import dataclass, field


def response(body=b"", status=200, kind="text/html", **headers):
    """A whole HTTP response. Underscores in a header's name stand for dashes, and a list repeats it."""
    body = body.encode() if isinstance(body, str) else body
    lines = [f"HTTP/1.1 {status} Status", f"Content-Length: {len(body)}"] + [f"Content-Type: {kind}"] * bool(kind)
    for name, values in headers.items():
        lines += [f"{name.replace('_', '-')}: {v}" for v in (values if isinstance(values, list) else [values])]
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + body


def page(*links, title="A page", text="", **headers):
    anchors = "".join(f'<a href="{link}">link</a>' for link in links)
    return response(f"<!doctype html><title>{title}</title><p>{text}</p>{anchors}", **headers)


def redirect(location, status=302, **headers):
    return response(status=status, Location=location, **headers)


def robots(text):
    return response(text, kind="text/plain")


def in_turn(*responses):
    """Gives each response once, and the last from then on."""
    left = list(responses)

    def handle(request):
        current = left.pop(0) if len(left) > 1 else left[0]
        return current(request) if callable(current) else current

    return handle


def then_close(data):
    def handle(request):
        request.socket.sendall(data)

    return handle


def stall(data=b"", drip=b""):
    """Sends `data`, and then nothing, or `drip` again and again, until the client or the site is gone."""

    def handle(request):
        request.socket.sendall(data)
        while not request.site.closed.wait(0.03):
            request.socket.sendall(drip)

    return handle


def slowly(seconds, data):
    def handle(request):
        request.site.closed.wait(seconds)
        return data(request) if callable(data) else data

    return handle


@dataclass
class Request:
    site: "Site"
    socket: socket.socket
    method: str
    target: str
    headers: dict
    body: bytes
    start: float = field(default_factory=time.monotonic)
    end: float | None = None


def endless(site, seconds=0.01):
    """A site that the test never sees the end of."""
    site.otherwise = slowly(seconds, lambda r: page(*(len(site.log) * 2 + n for n in (0, 1)), text=r.target))


def most_at_once(requests):
    events = sorted([(r.start, 1) for r in requests] + [(r.end, -1) for r in requests if r.end])
    return max(itertools.accumulate(step for _, step in events), default=0)


class Site:
    """`routes` maps a request's target to bytes, or to a function that returns them or else closes."""

    def __init__(self, address="127.0.0.1", tls=None):
        self.address, self.port, self.tls = address, 0, tls
        self.routes = {}
        self.otherwise = response("Not found", 404)
        self.log = []
        self.connections = 0
        self._sockets = set()
        self.start()

    def start(self):
        self.closed = threading.Event()
        self._listener = socket.create_server((self.address, self.port), backlog=256)
        self.port = self._listener.getsockname()[1]
        self.origin = f"{'https' if self.tls else 'http'}://{self.address}:{self.port}"
        threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def stop(self):
        self.closed.set()
        for each in [self._listener, *self._sockets.copy()]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def url(self, path="/"):
        return self.origin + path

    def tree(self, pages, branches=4):
        """Fills the site with `/` and `/1` to `/pages-1`, and returns their URLs."""
        paths = ["/", *(f"/{number}" for number in range(1, pages))]
        for number, path in enumerate(paths):
            self.routes[path] = page(*paths[number * branches + 1 :][:branches], "/", title=f"Page {number}")
        return {self.url(path) for path in paths}

    def requests(self, target=None):
        """Those for one target, or else all but those for robots.txt."""
        return [r for r in self.log.copy() if (r.target == target if target else r.target != "/robots.txt")]

    @property
    def targets(self):
        return [request.target for request in self.requests()]

    @property
    def has_clients(self):
        return bool(self._sockets)

    def most_at_once(self):
        return most_at_once(self.log)

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                self.connections += 1
                threading.Thread(target=self._talk, args=(client,), daemon=True).start()

    def _talk(self, client):
        with contextlib.suppress(OSError, ValueError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client = self.tls.wrap_socket(client, server_side=True) if self.tls else client
            self._sockets.add(client)
            with client.makefile("rb") as stream:
                while not self.closed.is_set() and self._serve(client, stream):
                    pass
        self._sockets.discard(client)
        client.close()

    def _serve(self, client, stream):
        method, target, _ = stream.readline().decode("latin-1").split(" ")
        headers = {}
        while line := stream.readline().decode("latin-1").strip():
            name, _, value = line.partition(": ")
            headers[name.lower()] = value
        length = int(headers.get("content-length", 0))
        body = stream.read(length)
        if len(body) < length:  # the client died while it sent, and no server acts on half a request
            return False
        request = Request(self, client, method, target, headers, body)
        self.log.append(request)
        reply = self.routes.get(target, self.otherwise)
        reply = reply(request) if callable(reply) else reply
        request.end = time.monotonic()
        if reply is not None:
            client.sendall(reply)
        return reply is not None and b"Connection: close" not in reply[:300]
