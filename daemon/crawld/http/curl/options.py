"""Sets libcurl up to carry one request, with no redirects, cookies, decoding, lookups or proxies of its own."""

import ssl
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pycurl

from crawld.http import dialer, tls
from crawld.model.tasks import CaFile, Fetch
from crawld.rules import urls
from crawld.sandbox import memory_files

_NEVER = 2_000_000  # seconds. The timeouts are ours
_LONGEST_IDLE = 60


def new_handle() -> Any:
    handle = pycurl.Curl()
    for option, value in (
        (pycurl.NOSIGNAL, 1),
        (pycurl.PATH_AS_IS, 1),
        (pycurl.HTTP_CONTENT_DECODING, 0),
        (pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_2TLS),
        (pycurl.SSLVERSION, pycurl.SSLVERSION_TLSv1_2),
        (pycurl.SSL_CIPHER_LIST, tls.ciphers(with_dhe=False)),
        (pycurl.NOPROXY, ""),
        (pycurl.CONNECTTIMEOUT, _NEVER),
        (pycurl.MAXAGE_CONN, _LONGEST_IDLE),
        (pycurl.BUFFERSIZE, 1 << 16),
    ):
        handle.setopt(option, value)
    handle.unsetopt(pycurl.CAPATH)  # with one, it would load the roots anew for each connection
    return handle


def aim(handle: Any, task: Fetch, address: str | None) -> None:
    """It connects to that address, which has been vetted, and uses no open connection to another.

    With none, the task's proxy finds the host.
    """
    fetch_settings, setopt = task.fetch_settings, handle.setopt
    url = urls.without_route(task.url)
    is_forwarded = url.startswith("http:") and (fetch_settings.proxy or "").startswith("http:")
    setopt(pycurl.URL, url)
    setopt(pycurl.REQUEST_TARGET, url if is_forwarded else urls.target(url))  # or libcurl would respell its escapes
    setopt(pycurl.HTTPHEADER, [f"{name}: {value}".encode("latin-1") for name, value in task.headers.items()])
    setopt(pycurl.CONNECT_TO, [f"::[{address}]:" if ":" in address else f"::{address}:"] if address else [":::"])
    setopt(pycurl.PROXY, _spelled(fetch_settings.proxy) if fetch_settings.proxy else "")
    # Only a proxy has a name to remember, and libcurl goes through all that it remembers for each connection.
    setopt(pycurl.DNS_CACHE_TIMEOUT, _LONGEST_IDLE if fetch_settings.proxy else 0)
    if task.url.startswith("https:"):
        setopt(pycurl.CAINFO, _roots(fetch_settings.ca_file))


@lru_cache(maxsize=64)
def _spelled(url: str) -> str:
    """With its port, for which libcurl has another default."""
    proxy = dialer.parse_proxy(url)
    login = f"{quote(proxy.user, '')}:{quote(proxy.password or '', '')}@" if proxy.user else ""
    host = f"[{proxy.host}]" if ":" in proxy.host else proxy.host
    return f"{'http' if proxy.scheme == 'http' else 'socks5h'}://{login}{host}:{proxy.port}"


@cache
def _roots(ca_file: CaFile | None) -> str:
    """The path of a file in memory with all that the other transport trusts."""
    roots = "".join(map(ssl.DER_cert_to_PEM_cert, tls.context_for(None).get_ca_certs(binary_form=True))).encode()
    descriptor = memory_files.create("roots")
    with open(descriptor, "wb", closefd=False) as file:
        file.write(roots + (Path(ca_file.path).read_bytes() if ca_file else b""))
    return f"/proc/self/fd/{descriptor}"
