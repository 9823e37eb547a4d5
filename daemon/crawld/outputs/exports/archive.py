"""WARC 1.1 records."""

import base64
import hashlib
import io
import json
from collections.abc import Iterator
from http.client import responses
from typing import IO, Any, NamedTuple

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from crawld.exceptions import UnreadablePageError
from crawld.model.records import Exchange, Response, Url
from crawld.model.tasks import Headers
from crawld.model.times import rfc3339
from crawld.outputs.exports import pages
from crawld.outputs.exports.items import Item
from crawld.outputs.exports.rows import Rows
from crawld.parse import compression
from crawld.rules import urls
from crawld.rules.headers import without_secrets
from crawld.store.reader import Reader
from crawld.version import VERSION

# They describe the body as it was on the wire, and the record has it decoded.
_RENAMED = frozenset({"content-encoding", "transfer-encoding", "content-length"})
_NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"


class Capture(NamedTuple):
    url: str
    content_type: str | None
    status: int
    digest: str
    post: Exchange | None = None


class Archive:
    """Writes records to a stream."""

    def __init__(self, stream: IO[bytes], *, compress: bool = True) -> None:
        self._writer: Any = WARCWriter(stream, gzip=compress, warc_version="1.1")
        self._stream = stream
        self.last_start = 0

    def _write(self, record: Any) -> None:
        self.last_start = self._stream.tell()
        self._writer.write_record(record)

    def begin(self, name: str) -> None:
        facts = {"software": f"crawld/{VERSION}", "format": "WARC File Format 1.1"}
        self._write(self._writer.create_warcinfo_record(name, facts))

    def add(self, store: Reader, row: Url, response: Response) -> Iterator[Capture]:
        """Pages whose bodies were kept, and redirects. It yields after each record that a player looks up."""
        pages.require_intact(store, row, response)
        body = pages.body_of(store, row, response) if response.outcome == "ok" else None
        body = b"" if response.outcome == "redirect" else body
        if body is None:
            return
        url, rendering = urls.without_route(row.url), pages.rendering_of(store, row, response)
        body = rendering.raw if rendering else body
        record = self._response(url, response.fetched_at, response.status, json.loads(response.headers), body)
        self._write(record)
        yield Capture(url, response.content_type, response.status, record.rec_headers["WARC-Payload-Digest"])
        for url, exchange in rendering.data if rendering else ():
            body = compression.decompress(exchange.compressed or b"")
            record = self._response(url, response.fetched_at, exchange.status, exchange.headers, body)
            self._write(record)
            digest = record.rec_headers["WARC-Payload-Digest"]
            yield Capture(url, None, exchange.status, digest, exchange if exchange.posted is not None else None)
            if exchange.posted is not None:
                self._write(self._request(url, exchange, record))

    def add_exchange(self, store: Reader, url: str, at: float, exchange: Exchange) -> None:
        """A response or a revisit, and then its request."""
        if exchange.compressed is not None:
            try:
                body = compression.decompress(exchange.compressed)
            except ValueError as error:
                raise UnreadablePageError(f"the response of {url} {error}") from None
        elif (copy := store.response(exchange.stored_as or exchange.repeats)) and (row := store.url(copy.url)):
            body = pages.body_of(store, row, copy) or b""
        else:  # it was purged
            return
        if exchange.repeats and copy:
            record = self._revisit(url, at, exchange, copy, body)
        else:
            record = self._response(url, at, exchange.status, exchange.headers, body)
        self._write(record)
        self._write(self._request(url, exchange, record))

    def _response(self, url: str, at: float, status: int, headers: Headers, body: bytes) -> Any:
        return self._writer.create_warc_record(
            url,
            "response",
            payload=io.BytesIO(body),
            length=len(body),
            http_headers=_response_head(status, headers, len(body)),
            warc_headers_dict={"WARC-Date": rfc3339(at)},
        )

    def _revisit(self, url: str, at: float, exchange: Exchange, copy: Response, body: bytes) -> Any:
        """That of a 304 has no head, so that a replay gives the page with its own, and not a bare 304."""
        digest = "sha1:" + base64.b32encode(hashlib.sha1(body, usedforsecurity=False).digest()).decode()
        head = None if exchange.status == 304 else _response_head(exchange.status, exchange.headers, len(body))
        record = self._writer.create_revisit_record(
            url, digest, url, rfc3339(copy.fetched_at), head, {"WARC-Date": rfc3339(at)}
        )
        if head is None:
            record.rec_headers.replace_header("WARC-Profile", _NOT_MODIFIED)
        return record

    def _request(self, url: str, exchange: Exchange, response: Any) -> Any:
        host = urls.origin(url).partition("://")[2]
        posted, headers = exchange.posted, [("Host", host), *exchange.request]
        headers += [] if posted is None else [("Content-Length", str(len(posted)))]
        line = f"{'GET' if posted is None else 'POST'} {urls.request_target(url)} HTTP/1.1"
        head = _Head(line, headers, is_http_request=True)
        own = {
            "WARC-Date": response.rec_headers["WARC-Date"],
            "WARC-Concurrent-To": response.rec_headers["WARC-Record-ID"],
        }
        payload, length = io.BytesIO(posted or b""), len(posted or b"")
        return self._writer.create_warc_record(
            url, "request", payload=payload, length=length, http_headers=head, warc_headers_dict=own
        )


def _response_head(status: int, headers: Headers, length: int) -> StatusAndHeaders:
    kept = [
        (f"X-Crawler-{name}" if name.lower() in _RENAMED else name, value) for name, value in without_secrets(headers)
    ]
    line = f"{status} {responses.get(status, 'OK')}"
    return _Head(line, [*kept, ("Content-Length", str(length))], protocol="HTTP/1.1")


class _Head(StatusAndHeaders):  # type: ignore[misc]
    def to_ascii_bytes(self, *_: object) -> Any:
        """warcio would percent-encode a header's bytes beyond ASCII."""
        return self.to_bytes(encoding="latin-1")


class Record(NamedTuple):
    """A copy or a redirect, with all that its scripts got."""

    data: bytes
    item: Item
    response: Response
    captures: list[tuple[Capture, range]]  # each with its place in `data`


def opening(name: str) -> bytes:
    """The record that starts a file."""
    record = io.BytesIO()
    Archive(record, compress=not name.endswith(".warc")).begin(name)
    return record.getvalue()


def records(rows: Rows, name: str) -> Iterator[Record]:
    """One for each copy and each redirect, as they stand."""
    for item in rows.items():
        response = item.response or (item.store.response(item.row.response) if item.row.outcome == "redirect" else None)
        record = io.BytesIO()
        archive = Archive(record, compress=not name.endswith(".warc"))
        with rows.omissions.skipping():
            captures = (
                [
                    (each, range(archive.last_start, record.tell()))
                    for each in archive.add(item.store, item.row, response)
                ]
                if response
                else []
            )
            if response and captures:
                yield Record(record.getvalue(), item, response, captures)
