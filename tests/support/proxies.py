"""An HTTP and a SOCKS5 proxy that reach loopback only."""

import contextlib
import select
import socket
from urllib.parse import urlsplit

from tests.support.sites import Site, response


def _reach(host, port):
    assert host.startswith("127.")
    return socket.create_connection((host, port), 5)


def _relay(one, other):
    with other, contextlib.suppress(OSError):
        while readable := select.select([one, other], [], [], 10)[0]:
            for source in readable:
                if not (data := source.recv(65536)):
                    return
                (other if source is one else one).sendall(data)


class HttpProxy(Site):
    def __init__(self, credentials):
        super().__init__()
        self._credentials = credentials
        self.otherwise = self._forward

    def _forward(self, request):
        if request.headers.pop("proxy-authorization", None) != self._credentials:
            return response(status=407)
        if request.method == "CONNECT":
            host, _, port = request.target.partition(":")
            upstream = _reach(host, int(port))
            request.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            return _relay(request.socket, upstream)
        url = urlsplit(request.target)
        with _reach(url.hostname, url.port) as upstream:
            headers = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
            upstream.sendall(f"GET {url.path} HTTP/1.1\r\n{headers}\r\n".encode())
            return upstream.recv(1 << 20)


class SocksProxy(Site):
    def __init__(self, user, password):
        self._login = (user.encode(), password.encode())
        self.reached = []
        super().__init__()

    def _serve(self, client, stream):
        stream.read(stream.read(2)[1])
        client.sendall(b"\x05\x02")
        user = stream.read(stream.read(2)[1])
        is_known = (user, stream.read(stream.read(1)[0])) == self._login
        client.sendall(b"\x01\x00" if is_known else b"\x01\x01")
        if is_known:
            stream.read(4)
            target = socket.inet_ntoa(stream.read(4)), int.from_bytes(stream.read(2))
            self.reached.append(target)
            upstream = _reach(*target)
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            _relay(client, upstream)
        return False
