"""Opens sockets, directly or through a proxy, to addresses that the task may reach."""

import errno
import itertools
import socket
import threading
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import socks
from cachetools import TTLCache, cached
from msgspec.structs import replace

from crawld.http import local_failures
from crawld.http.deadlines import Deadline
from crawld.http.resolver import Resolver
from crawld.model.reasons import Reason
from crawld.model.tasks import Access, FetchError
from crawld.rules import addresses, urls

_MOST_ADDRESSES = 4
_LIST_START_LIFETIME, _LIST_START_TIMEOUT = 60.0, 5.0
_NO_ROUTE = (errno.ENETUNREACH, errno.ENETDOWN, errno.EADDRNOTAVAIL)


class Proxy(NamedTuple):
    scheme: str
    host: str
    port: int
    user: str | None
    password: str | None


@lru_cache(maxsize=64)
def parse_proxy(url: str) -> Proxy:
    parts = urlsplit(url)
    user, password = (part and unquote(part) for part in (parts.username, parts.password))
    return Proxy(
        parts.scheme, parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 1080), user, password
    )


def refused_login() -> FetchError:
    return FetchError(Reason.PROXY, "the proxy wants a login, or refuses ours; see the proxy setting")


def permitted(access: Access, name: str, found: list[str]) -> list[str]:
    allowed = [address for address in found if addresses.permits(access, address)]
    if not allowed and access.list_start and _starts_in_an_intranet(access.list_start):
        return permitted(Access(private=True), name, found)
    if not allowed:
        where = name if name == found[0] else f"{name} ({found[0]})"
        kind = addresses.classify(found[0])
        raise FetchError(Reason.PRIVATE_ADDRESS, f"{where} is a {kind} address; see the private_addresses setting")
    return allowed


@cached(TTLCache(64, _LIST_START_LIFETIME), lock=threading.Lock())
def _starts_in_an_intranet(first_host: str) -> bool:
    """It is looked up only when a host of its list turns out to be private."""
    try:
        return addresses.is_of_an_intranet(first_host, Resolver().addresses(first_host, _LIST_START_TIMEOUT))
    except FetchError:
        return False


def check_proxied_name(access: Access, name: str) -> None:
    """A proxy resolves names itself, so only what a name plainly says can be checked."""
    if address := addresses.plain_address(name):
        permitted(replace(access, list_start=None), name, [address])


def dial(timer: Deadline, resolver: Resolver) -> socket.socket:
    """A socket to the task's origin, or to its HTTP proxy."""
    task = timer.task
    _, name, port = urls.split_origin(urls.origin(task.url))

    def resolve(host: str) -> list[str]:
        return resolver.addresses(host, timer.limit(task.fetch_settings.connect_timeout))

    if task.fetch_settings.proxy is None:
        return _connect_any(timer, permitted(task.access, name, resolve(name)), port)

    proxy = parse_proxy(task.fetch_settings.proxy)
    if proxy.scheme == "socks5":
        name = permitted(task.access, name, resolve(name))[0]
    try:
        if proxy.scheme == "http":
            return _connect_any(timer, resolve(proxy.host), proxy.port)
        return _connect_socks(timer, proxy, resolve(proxy.host), name, port)
    except FetchError as error:
        if error.fault.reason in (Reason.DEADLINE, Reason.PROXY, Reason.PROXY_REFUSED, Reason.OWN_TROUBLE):
            raise
        raise FetchError(Reason.PROXY, f"cannot reach the proxy: {error}") from None


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def to_try(found: list[str]) -> list[str]:
    """Families take turns, so that broken IPv6 cannot use up all the tries."""
    if len(found) == 1:
        return found
    first = [address for address in found if _family(address) == _family(found[0])]
    turns = itertools.zip_longest(first, [address for address in found if address not in first])
    return list(itertools.islice(filter(None, itertools.chain(*turns)), _MOST_ADDRESSES))


def most_telling(failures: list[FetchError]) -> FetchError:
    return min(failures, key=lambda failure: {Reason.OWN_TROUBLE.value: 0, "no_route": 2}.get(failure.fault.reason, 1))


def _connect_any(timer: Deadline, found: list[str], port: int) -> socket.socket:
    failures = []
    for address in to_try(found):
        timeout = timer.limit(timer.task.fetch_settings.connect_timeout)
        sock = None
        try:
            sock = socket.socket(_family(address), socket.SOCK_STREAM)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock.settimeout(timeout)
            timer.watch(sock)
            sock.connect((address, port))
            return sock
        except OSError as error:
            if sock:
                sock.close()
            failures.append(connect_fault(error, address, port))
    raise most_telling(failures)


def connect_fault(error: OSError, address: str, port: int) -> FetchError:
    if shortage := local_failures.behind(error):
        return shortage
    if isinstance(error, TimeoutError):
        return FetchError(Reason.CONNECT_TIMEOUT, f"{address} port {port} did not accept a connection in time")
    reason = "no_route" if error.errno in _NO_ROUTE else "refused"
    return FetchError(reason, f"cannot connect to {address} port {port}: {error.strerror}")


def _connect_socks(timer: Deadline, proxy: Proxy, found: list[str], name: str, port: int) -> socket.socket:
    address = min(found, key=_family)
    timeout = timer.limit(timer.task.fetch_settings.connect_timeout)
    sock = socks.socksocket(_family(address), socket.SOCK_STREAM)
    try:
        sock.set_proxy(socks.SOCKS5, address, proxy.port, True, proxy.user, proxy.password)
        sock.settimeout(timeout)
        timer.watch(sock)
        sock.connect((name, port))
    except OSError as error:
        sock.close()
        if isinstance(error, socks.ProxyConnectionError):
            raise connect_fault(error.socket_err or error, address, proxy.port) from None
        if isinstance(getattr(error, "socket_err", None) or error, socks.SOCKS5AuthError):
            raise refused_login() from None
        raise FetchError(Reason.PROXY_REFUSED, f"the proxy did not connect: {error}") from None
    return sock
