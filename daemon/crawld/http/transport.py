"""Sends one request through requests' adapter, and turns what can go wrong into faults."""

import http.client
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from http import HTTPStatus
from typing import Any, NamedTuple

import requests
import urllib3
from lru import LRU
from requests.adapters import HTTPAdapter

from crawld.http import dialer, local_failures, tls
from crawld.http.connections import IdleConnections, PlainPool, SecurePool, current
from crawld.http.deadlines import Deadline, Watchdog, past_timeout
from crawld.http.head import LenientResponse, TunnelRefusedError
from crawld.http.resolver import Resolver
from crawld.model.reasons import Reason
from crawld.model.tasks import CaFile, Fetch, FetchError
from crawld.rules import addresses, urls
from crawld.rules.headers import basic_credentials
from crawld.rules.results import REDIRECTS

_READ_STEP = 1 << 18
_MOST_IDLE = 1024
_ISSUER_REDIRECTS = 3
_LARGEST_CERTIFICATES = 1 << 16
_NETWORK_ERRORS = (OSError, http.client.HTTPException, urllib3.exceptions.HTTPError, FetchError)


class _Terms(NamedTuple):
    """What an origin's handshakes have shown that it needs."""

    with_dhe: bool = False
    chain: bytes | None = None  # the issuers that it leaves out, with their root


def _proxy_headers(proxy: dialer.Proxy) -> dict[str, str]:
    return {"Proxy-Authorization": basic_credentials(proxy.user, proxy.password or "")} if proxy.user else {}


class _Adapter(HTTPAdapter):
    """Used without a Session, which would add its own redirects, cookies, netrc and proxies."""

    def __init__(self, idle: IdleConnections) -> None:
        super().__init__()
        self._idle = idle
        self._pool = lru_cache(maxsize=_MOST_IDLE)(self._new_pool)

    def _new_pool(self, origin: str, proxy_url: str | None, context: ssl.SSLContext | None) -> PlainPool:
        _, name, port = urls.split_origin(origin)
        pool: PlainPool
        if context is None:
            pool = PlainPool(name, port)
        else:
            options: dict[str, Any] = {"ssl_context": context, "cert_reqs": context.verify_mode}
            if context.verify_mode == ssl.CERT_REQUIRED and not context.check_hostname:
                options["assert_hostname"] = name.rstrip(".")
            if proxy_url and (proxy := dialer.parse_proxy(proxy_url)).scheme == "http":
                options["_proxy"] = urllib3.util.Url("http", None, proxy.host, proxy.port)
                options["_proxy_headers"] = _proxy_headers(proxy)
            pool = SecurePool(name, port, **options)
        pool.idle = self._idle
        return pool

    def pool_for(self, task: Fetch, context: ssl.SSLContext | None) -> PlainPool:
        return self._pool(urls.origin(task.url), task.fetch_settings.proxy, context)

    def get_connection_with_tls_context(self, *_: Any, **__: Any) -> PlainPool:
        return self.pool_for(current.timer.task, current.context)

    def cert_verify(self, *_: Any) -> None:
        """The pool's context verifies. The inherited method would load the roots for each connection."""

    def request_url(self, *_: Any) -> str:
        return "/"  # the connection sends the real target

    def build_response(self, req: Any, resp: Any) -> Any:
        return resp


class Response:
    """A response whose head has arrived."""

    def __init__(self, raw: Any, timer: Deadline) -> None:
        self._response: LenientResponse = raw._original_response
        self._timer = timer
        self.status = self._response.status
        self.headers = self._response.pairs
        self.length = self._response.length
        self.transfer_codings = self._response.transfer_codings
        self.wire_bytes = 0
        self.is_complete = False

    def pieces(self, limit: int | None) -> Iterator[bytes]:
        """The body as it was on the wire, or its first `limit` + 1 bytes."""
        step = self._timer.throttle.piece if self._timer.throttle else _READ_STEP
        self._timer.pay_for(self._response.head_bytes)
        while not self.is_complete and (limit is None or self.wire_bytes <= limit):
            piece = self._response.read(step if limit is None else min(step, limit + 1 - self.wire_bytes))
            self._timer.pay_for(len(piece))
            self.wire_bytes += len(piece)
            if self._response.isclosed():
                if self._response.length:
                    raise FetchError(Reason.TRUNCATED, f"the body ends after {self.wire_bytes} of {self.length} bytes")
                self.is_complete = True
            yield piece
        if self._timer.aborted:  # looks like the end of a body that runs to the connection's close
            self._timer.check()


class Transport:
    """Owns a process's connections, its DNS cache and its watchdog."""

    def __init__(self, threads: int, resolver: Resolver | None = None) -> None:
        self._idle = IdleConnections(min(local_failures.spare_files(threads), _MOST_IDLE))
        self._adapter = _Adapter(self._idle)
        self._resolver = resolver or Resolver()
        self._watchdog = Watchdog()
        self._terms: LRU[tuple[str, CaFile | None], _Terms] = LRU(_MOST_IDLE)  # by origin and `ca_file`

    @contextmanager
    def open(self, timer: Deadline) -> Iterator[Response]:
        """Sends the guard's task. Whatever goes wrong on the network is raised as a FetchError."""
        self._watchdog.add(timer)
        try:
            raw = self._negotiate(timer)
            response = Response(raw, timer)
            try:
                if response.status == 407 and timer.task.fetch_settings.proxy and timer.task.url.startswith("http:"):
                    raise dialer.refused_login()
                yield response
            finally:
                if not response.is_complete:
                    raw.close()
                raw.release_conn()
        except _NETWORK_ERRORS as error:
            self._watchdog.remove(timer)
            if timer.has_stood_still:
                raise FetchError(Reason.OWN_TROUBLE, local_failures.STOOD_STILL) from None
            timer.check()
            raise _explained(error, timer.task) from None
        finally:
            self._watchdog.remove(timer)

    def close_stale(self) -> None:
        self._idle.close_stale()

    def close(self) -> None:
        self._watchdog.close()
        self._idle.close()

    def _negotiate(self, timer: Deadline) -> Any:
        """Sends the task, and again on other terms if the handshake has shown which."""
        task = timer.task
        if task.url.startswith("http:"):
            return self._send(timer, None)
        key = urls.origin(task.url), task.fetch_settings.ca_file
        terms, may_complete = self._terms.get(key, _Terms()), task.purpose != "issuer"
        while True:
            try:
                return self._send(timer, _context_for(task, terms))
            except requests.exceptions.SSLError as error:
                cause = _root_cause(error)
                if not terms.with_dhe and tls.may_want_dhe(cause):
                    terms = terms._replace(with_dhe=True)
                elif may_complete and tls.lacks_issuer(cause) and terms.chain:  # the site has a new certificate
                    terms = terms._replace(chain=None)
                elif may_complete and tls.lacks_issuer(cause) and (chain := self._missing_issuers(timer, terms)):
                    terms, may_complete = terms._replace(chain=chain), False
                else:
                    raise
                self._terms[key] = terms

    def _missing_issuers(self, timer: Deadline, terms: _Terms) -> bytes | None:
        from crawld.http import issuers

        pool = self._adapter.pool_for(timer.task, tls.context_for_a_look(with_dhe=terms.with_dhe))
        assert isinstance(pool, SecurePool)
        trusting = tls.context_for(timer.task.fetch_settings.ca_file)
        return issuers.completed(pool.shown_certificate(), trusting, lambda url: self._download_issuer(timer, url))

    def _download_issuer(self, timer: Deadline, url: str) -> bytes:
        """The server chose the address, so it gets no credentials and no rights but a stranger's."""
        task, hop = timer.task, url
        headers = {"User-Agent": task.headers["User-Agent"], "Accept-Encoding": "identity"}
        try:
            for _ in range(_ISSUER_REDIRECTS + 1):
                access, name = task.access, urls.hostname(hop)
                if name != urls.hostname(task.url):
                    access = addresses.access_for(task.fetch_settings.private_addresses, name, is_seed_host=False)
                # Over HTTPS, no issuer of that server is fetched in turn.
                inner = Deadline(Fetch(task.id, "issuer", hop, headers, task.fetch_settings, access))
                inner.expires = timer.expires
                with self.open(inner) as response:
                    if response.status == 200:
                        return b"".join(response.pieces(_LARGEST_CERTIFICATES))
                    location = next((value for key, value in response.headers if key.lower() == "location"), "")
                    if response.status not in REDIRECTS or not (target := urls.resolve_header(hop, location)):
                        raise FetchError(Reason.CERTIFICATE, f"HTTP {response.status}")
                    hop = target
            raise FetchError(Reason.CERTIFICATE, "too many redirects")
        except FetchError as error:
            if error.fault.reason == Reason.OWN_TROUBLE:
                raise
            cause = f"the server leaves out its issuer, and {url[:200]} did not give it ({error})"
            raise tls.untrusted(f"{cause}. Name the issuer's certificate as ca_file") from None

    def _send(self, timer: Deadline, context: ssl.SSLContext | None) -> Any:
        task, fetch_settings = timer.task, timer.task.fetch_settings
        origin = urls.origin(task.url)
        current.timer, current.resolver, current.context = timer, self._resolver, context
        current.route = origin, fetch_settings.proxy, fetch_settings.ca_file, task.access
        current.request_target = urls.request_target(task.url)
        headers = {"Host": origin.partition("://")[2], **task.headers}
        if fetch_settings.proxy and (proxy := dialer.parse_proxy(fetch_settings.proxy)).scheme != "socks5":
            dialer.check_proxied_name(task.access, urls.hostname(task.url))
            if proxy.scheme == "http" and origin.startswith("http:"):
                current.request_target = urls.without_route(task.url)
                headers |= _proxy_headers(proxy)

        request: Any = requests.PreparedRequest()
        request.method, request.url, request.headers = "GET", task.url, headers
        if task.posted is not None:
            request.method, request.body = "POST", task.posted
            headers["Content-Length"] = str(len(task.posted))
        if task.purpose == "login":  # a password is never sent twice, so it takes no connection that may be stale
            self._idle.drop(current.route)
        timeout: Any = urllib3.Timeout(connect=fetch_settings.connect_timeout, read=fetch_settings.read_timeout)
        try:
            return self._adapter.send(request, stream=True, timeout=timeout)
        except requests.RequestException as error:
            # The server may close a kept-alive connection just as it is used again.
            may_repeat = timer.reused_connection and not timer.aborted and task.purpose != "login"
            if not may_repeat or _explained(error, task).fault.reason != Reason.RESET:
                raise
        self._idle.drop(current.route)
        return self._adapter.send(request, stream=True, timeout=timeout)


def _context_for(task: Fetch, terms: _Terms) -> ssl.SSLContext:
    # OpenSSL lets no wildcard stand for a label with an underscore. Browsers do, and so does urllib3.
    checks_names = "_" not in urls.hostname(task.url)
    if terms.chain:
        return tls.context_with(terms.chain, with_dhe=terms.with_dhe, checks_names=checks_names)
    if checks_names and not terms.with_dhe:
        return tls.context_for(task.fetch_settings.ca_file)
    return tls.context_for(task.fetch_settings.ca_file, with_dhe=terms.with_dhe, checks_names=checks_names)


def _root_cause(error: BaseException) -> BaseException:
    """What requests and urllib3 have wrapped."""
    inner = (getattr(error, "reason", None), *error.args)
    wrapped = next((item for item in inner if isinstance(item, BaseException)), None)
    return _root_cause(wrapped) if wrapped else error


def _explained(wrapper: BaseException, task: Fetch) -> FetchError:
    error = _root_cause(wrapper)
    if isinstance(error, FetchError):
        return error
    if not isinstance(error, ssl.SSLError) and (shortage := local_failures.behind(error)):  # TLS has numbers of its own
        return shortage
    if isinstance(error, urllib3.util.ssl_match_hostname.CertificateError):
        return tls.untrusted(tls.OTHER_NAME)
    if isinstance(error, TimeoutError | urllib3.exceptions.TimeoutError):
        return past_timeout()
    if isinstance(error, ConnectionError | ssl.SSLEOFError):
        return FetchError(Reason.RESET, f"the connection was cut: {error.strerror or error}")
    if isinstance(error, ssl.SSLError):
        return tls.explained(error)
    if isinstance(error, urllib3.exceptions.LocationValueError):
        return FetchError(Reason.BAD_HOST, f"{urls.hostname(task.url)} is not a valid host name")
    if isinstance(error, TunnelRefusedError) and error.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        return dialer.refused_login()
    if isinstance(error, TunnelRefusedError):
        return FetchError(Reason.PROXY_REFUSED, f"the proxy did not connect: {str(error)[:80]}")
    return FetchError(Reason.RESET if isinstance(error, OSError) else "bad_answer", str(error)[:200])
