import contextlib
import gzip
import socket
import threading
import zlib

import pytest

from crawld.http.resolver import Resolver
from crawld.parse import compression
from crawld.workers import page_reader
from tests.support.sites import in_turn, page, response, stall, then_close

OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


def body(result):
    assert result.fault is None
    return compression.decompress(result.page.compressed)


@pytest.mark.parametrize(
    "target",
    ["/index.php?/t/9/&z=1&a&z=0", "/m/A%252FB", "/s?k[]=1", "/a%2cb", "/%7E", "/s?w=%D6%D0&p=50%", "//x", "/?"],
)
def test_a_url_is_sent_as_it_is_stored(fetch, site, target):
    fetch(site.url(target))
    assert site.targets == [target]


@pytest.mark.parametrize(
    "raw",
    [
        b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 102 Wait\r\n\r\n" + response("hello"),
        OK + b"Bad Name: 1\r\nno colon\r\nX-Folded: a\r\n b\r\nContent-Length: 5\r\n\r\nhello",
        OK + b"X-A: 1\r\n" * 500 + b"Content-Length: 5, 5\r\n\r\nhello",
        b"\r\nHTTP/1.0 200\nContent-Length: 5\n\nhello",
        CHUNKED + b"2;x=1\r\nhe\r\n3\r\nllo\r\n0\r\nTrailer: 1\r\n\r\n",
        OK + b"Connection: close\r\n\r\nhello",
        response(gzip.compress(b"hello"), Content_Encoding="gzip"),
        response(zlib.compress(b"hello"), Content_Encoding="gzip"),
        response(gzip.compress(b"hello"), Content_Encoding="deflate"),
        response(gzip.compress(b"hello")[:-8], Content_Encoding="gzip"),
        OK + b"Transfer-Encoding: gzip, chunked\r\n\r\n19\r\n" + gzip.compress(b"hello") + b"\r\n0\r\n\r\n",
        CHUNKED + b"2 \nhe\n3\nllo\n0\n\n",
        b"HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\nhello",
        b"\xef\xbb\xbfHTTP/1.1 200OK\r\nContent-Length: 5\r\n\r\nhello",
        response("hello", 206, Content_Range="bytes 0-4/5"),
    ],
    ids=range(15),
)
def test_untidy_responses_are_read_and_leave_the_next_one_alone(fetch, site, raw):
    site.routes = {"/": raw, "/next": response("next")}
    assert body(fetch(site.url())) == b"hello"
    assert body(fetch(site.url("/next"))) == b"next"


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (OK + b"Content-Length: 500\r\n\r\n<p>half", "truncated"),
        (
            OK + b"Content-Encoding: gzip\r\nConnection: close\r\n\r\n" + gzip.compress(b"<p>first half")[:-9],
            "truncated",
        ),
        (CHUNKED + b"5\r\nhello\r\n", "truncated"),
        (OK + b"X-Cut", "truncated"),
        (response("part", 206), "truncated"),
        (b"", "reset"),
        (b"SSH-2.0-OpenSSH\r\n", "bad_answer"),
        (OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "bad_answer"),
        (OK + b"X-A: " + b"a" * 300_000, "too_large"),
        (b"HTTP/1.1 103 Hints\r\n\r\n" * 50, "too_large"),
        (response(status=302), "bad_redirect"),
        (response(status=302, Location="file:///etc/passwd"), "bad_redirect"),
        (response("part", 206, Content_Range="bytes 0-3/9"), "truncated"),
        (CHUNKED + b"5\r\nhel", "truncated"),
        (CHUNKED + b"-1\r\nhello\r\n0\r\n\r\n", "bad_answer"),
        (CHUNKED + b"2\r\nhello\r\n0\r\n\r\n", "bad_answer"),
        (
            OK + b"Content-Encoding: gzip\r\nContent-Length: 900\r\n\r\n" + gzip.compress(b"one member of two"),
            "truncated",
        ),
        (response(gzip.compress(b"hello")[:-8] + bytes(8), Content_Encoding="gzip"), "bad_answer"),
        (response(bytes(range(256)), Content_Encoding="gzip"), "bad_answer"),
        (OK + b"Transfer-Encoding: compress, chunked\r\n\r\n1\r\na\r\n0\r\n\r\n", "bad_answer"),
    ],
    ids=range(20),
)
def test_only_a_complete_response_is_a_page(fetch, site, raw, reason):
    site.routes["/"] = then_close(raw)
    result = fetch(site.url())
    assert (result.page, result.fault.reason) == (None, reason)


@pytest.mark.parametrize(
    ("raw", "path"), [("/\xd6\xd0\xce\xc4", "/%D6%D0%CE%C4"), ("/\xe4\xb8\xa0 a", "/%E4%B8%A0%20a")]
)
def test_a_locations_raw_bytes_are_escaped(fetch, site, raw, path):
    site.routes["/"] = response(status=302, Location=raw)
    assert fetch(site.url()).location == site.url(path)


@pytest.mark.parametrize(
    "handler",
    [stall(), stall(OK + b"X-Slow: ", b"a"), stall(OK + b"\r\n", b"a"), stall(CHUNKED, b"1\r\na\r\n")],
    ids=["silence", "headers", "body", "chunks"],
)
def test_the_deadline_ends_a_dripping_response(fetch, site, secure_site, handler):
    for each in (site, secure_site):
        each.routes["/"] = handler
        result = fetch(each.url(), deadline=0.3, read_timeout="none", ca_file=secure_site.ca_file)
        assert (result.page, result.fault.reason) == (None, "deadline")


def test_the_deadline_ends_a_dripping_tls_handshake(fetch):
    done = threading.Event()

    def drip(listener):
        with contextlib.suppress(OSError), listener.accept()[0] as client:
            client.sendall(b"\x16\x03\x03\x3f\xff")
            while not done.wait(0.03):
                client.sendall(b"\0")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, args=(listener,), daemon=True).start()
        result = fetch(f"https://127.0.0.1:{listener.getsockname()[1]}/", deadline=0.5, connect_timeout="none")
        done.set()
    assert result.fault.reason == "deadline"


def test_the_deadline_ends_a_stuck_lookup(fetch):
    done = threading.Event()
    fetch.names["stuck.test"] = lambda: done.wait() and []
    assert fetch("http://stuck.test/", deadline=0.2, connect_timeout="none").fault.reason == "deadline"
    assert fetch("http://stuck.test/", connect_timeout=0.1).fault.reason == "dns_unavailable"
    done.set()


def test_silence_is_a_timeout(fetch, site):
    site.routes = {"/head": stall(), "/body": stall(OK + b"\r\n")}
    assert [fetch(site.url(path), read_timeout=0.1).fault.reason for path in site.routes] == ["timeout"] * 2


def test_connections_are_kept_alive_and_one_closed_at_reuse_costs_nothing(fetch, site):
    site.routes["/"] = in_turn(page(), response("no", 404), then_close(b""), page())
    assert [fetch(site.url()).status for _ in range(3)] == [200, 404, 200]
    assert site.connections == 2


def test_the_address_connected_to_is_what_is_checked(fetch, site):
    site.routes["/"] = page()
    fetch.names["innocent.test"] = ["127.0.0.9", site.address]
    url = f"http://innocent.test:{site.port}/"
    assert fetch(url).status == 200
    assert site.log[0].headers["host"] == f"innocent.test:{site.port}"
    assert fetch(url, private=False).fault.reason == "private_address"  # though a connection is open
    assert len(site.log) == 1


def test_dns_responses_are_cached_until_they_expire():
    now, asked = [0], []
    resolver = Resolver(lambda name: asked.append(name) or ["127.0.0.1"], lambda: now[0])
    for now[0] in (0, 299, 301):
        assert resolver.addresses("a.test", 5) == ["127.0.0.1"]
    assert len(asked) == 2


def test_certificates_are_verified(fetch, secure_site):
    secure_site.routes["/"] = page()
    assert fetch(secure_site.url()).fault.reason == "certificate"
    assert fetch(secure_site.url(), ca_file=secure_site.ca_file).status == 200
    fetch.names["other.test"] = [secure_site.address]
    assert fetch(f"https://other.test:{secure_site.port}/", ca_file=secure_site.ca_file).fault.reason == "certificate"


@pytest.mark.parametrize(
    "handler",
    [
        stall(OK + b"Content-Length: 99999999\r\n\r\n"),
        stall(OK + b"\r\n", b"a" * 600),
        response(gzip.compress(bytes(500_000)), Content_Encoding="gzip"),
    ],
    ids=["announced", "endless", "decoded"],
)
def test_max_bytes(fetch, site, handler):
    site.routes["/"] = handler
    assert fetch(site.url(), max_bytes=1000).fault.reason == "too_large"


@pytest.mark.parametrize(("path", "kind"), [("/v", "video/mp4"), ("/a.iso", "application/octet-stream")])
def test_bulky_types_are_refused_without_their_bodies(fetch, site, path, kind):
    site.routes[path] = stall(f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n\r\n".encode())
    assert fetch(site.url(path)).fault.reason == "content_type"


def test_a_missing_type_is_sniffed(fetch, site):
    site.routes = {"/h": response("<HTML><a href=/x>", kind=None), "/p": response("%PDF-1.4", kind=None)}
    assert fetch(site.url("/h")).page.links == [site.url("/x")]
    assert fetch(site.url("/p")).page.content_type == "application/pdf"


def test_an_exception_fails_one_page_alone(fetch, site, monkeypatch):
    site.routes["/"] = page()
    with monkeypatch.context() as patch:
        patch.setattr(page_reader, "read", lambda *_: 1 / 0)
        assert "ZeroDivisionError" in fetch(site.url()).fault.detail
    assert fetch(site.url()).page.title == "A page"


def test_a_length_that_counts_the_bytes_before_packing(fetch, site):
    whole = b"<p>" + b"hello " * 100
    site.routes["/"] = then_close(OK + b"Content-Encoding: gzip\r\nContent-Length: 603\r\n\r\n" + gzip.compress(whole))
    assert body(fetch(site.url())) == whole


@pytest.mark.parametrize(
    ("declared", "data", "kind", "encoding"),
    [
        ("text/plain, text/html", b"<p>a", "text/html", "utf-8"),
        ("text/html; charset=gbk, text/html, */*", b"<p>a", "text/html", "gbk"),
        ('text/plain; x=",text/html"', b"<p>a", "text/plain", "utf-8"),
        (
            "text/xml",
            b'<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"/>',
            "application/xhtml+xml",
            "utf-8",
        ),
        ("text/html; charset=gbk", b"%PDF-1.4\n\xff\xfe\x00", "application/pdf", None),
        ("text/html", b"\r\n%PDF-1.4", "application/pdf", None),
        ("text/plain", b"PK\x03\x04word/", "application/octet-stream", None),
        ("text/html", bytes(range(256)), "application/octet-stream", None),
        ("text/html", b"\x01\x02\x03\x04<p>a", "text/html", "utf-8"),
        ("text/html; charset=utf-16le", "丁丂七丄丅丆<p>".encode("utf-16-le"), "text/html", "utf-16le"),
    ],
    ids=range(10),
)
def test_the_type_of_a_body(fetch, site, declared, data, kind, encoding):
    site.routes["/"] = response(data, kind=declared)
    result = fetch(site.url())
    assert (result.page.content_type, result.page.encoding, body(result)) == (kind, encoding, data)
