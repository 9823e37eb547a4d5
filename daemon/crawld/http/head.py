"""Reads a response's status line, headers and chunks as browsers do.

http.client takes a 103 for the final response, gives up at 100 headers, and lets one malformed name
hide all the headers after it.
"""

import http.client
import re
from collections.abc import Iterable
from typing import NamedTuple

from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import FetchError, Headers

_STATUS_LINE = re.compile(
    r"\s*.{0,4}?HTTP(?:/(\d)(?:\.(\d))?)?(?:\s+(\d{3})(?!\d)|\s+(?!\d)|$)(.*)", re.DOTALL | re.ASCII | re.IGNORECASE
)
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,16})[ \t]*(?:;.*)?\r?\n")
_LENGTH = re.compile("[0-9]{1,18}")
_LONGEST_CHUNK_LINE = 16384
_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


class Framing(NamedTuple):
    lengths: set[int]
    is_chunked: bool
    codings: list[str]  # of the transfer, beside chunked
    connection: list[str]


def headers_of(lines: Iterable[str]) -> Headers:
    pairs: Headers = []
    for raw in lines:
        line = raw.replace("\r", " ").replace("\0", " ")
        name, colon, value = line.partition(":")
        if line[0] in " \t" and pairs:
            pairs[-1] = pairs[-1][0], f"{pairs[-1][1]} {line.strip(' ').strip(chr(9))}".lstrip(" ")
        elif colon and _NAME.fullmatch(name := name.strip(" \t")):
            pairs.append((name, value.strip(" \t")))
    return pairs


def framing_of(headers: Headers) -> Framing:
    said: dict[str, list[str]] = {"transfer-encoding": [], "content-length": [], "connection": []}
    for name, value in headers:
        if (values := said.get(name.lower())) is not None:
            values += map(str.strip, value.lower().split(","))
    lengths = {int(text) for text in said["content-length"] if _LENGTH.fullmatch(text)}
    codings = [name for name in said["transfer-encoding"] if name not in ("chunked", "identity", "")]
    return Framing(lengths, "chunked" in said["transfer-encoding"], codings, said["connection"])


class TunnelRefusedError(OSError):
    """A proxy's response to CONNECT."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(f"{status} {reason.strip()}")
        self.status = status


class LenientResponse(http.client.HTTPResponse):
    """Keeps its headers in `pairs`, in order, with each value's bytes as Latin-1."""

    pairs: Headers
    transfer_codings: list[str]  # beside chunked

    def begin(self) -> None:
        self._budget = limits.HEADER_BYTES
        for _ in range(limits.INTERIM_RESPONSES + 1):
            status_line = self._read_status_line()
            self.pairs = headers_of(iter(self._read_line, ""))
            self.status = int(status_line[3] or 200)
            if self.status >= 200:
                break
        else:
            raise FetchError(Reason.TOO_LARGE, f"more than {limits.INTERIM_RESPONSES} interim responses")
        self.reason = status_line[4].strip()
        self.version = 10 if status_line.group(1, 2) in (("1", "0"), (None, None)) else 11
        # urllib3 would parse the headers twice more. It needs none: http.client frames the body.
        self.headers = self.msg = http.client.HTTPMessage()
        self.head_bytes = limits.HEADER_BYTES - self._budget
        self._frame_body()

    def _read_status(self) -> tuple[str, int, str]:
        """Only a tunnel's response is read this way. http.client would give its status in a sentence."""
        version, status, reason = super()._read_status()  # type: ignore[misc]
        if status != http.HTTPStatus.OK:
            raise TunnelRefusedError(status, reason)
        return version, status, reason

    def _spend(self, line: bytes) -> None:
        self._budget -= len(line)
        if self._budget < 0:
            raise FetchError(Reason.TOO_LARGE, f"more than {limits.HEADER_BYTES >> 10} KiB of headers")

    def _read_line(self) -> str:
        line = self.fp.readline(self._budget + 1)
        self._spend(line)
        if not line and self._budget == limits.HEADER_BYTES:
            raise http.client.RemoteDisconnected("the server closed the connection without a response")
        if not line.endswith(b"\n"):
            raise FetchError(Reason.TRUNCATED, "the connection closed within the headers")
        return line.decode("latin-1").rstrip("\r\n")

    def _read_status_line(self) -> re.Match[str]:
        while not (line := self._read_line()):
            pass
        if not (match := _STATUS_LINE.fullmatch(line)):
            raise FetchError(Reason.BAD_ANSWER, f"not an HTTP response: {line[:40]!a}")
        return match

    def _frame_body(self) -> None:
        framing = framing_of(self.pairs)
        has_body = self.status not in (204, 304)
        self.chunked = has_body and framing.is_chunked
        if self.chunked and self.version == 10:  # which has no chunks, so an old proxy may have passed the header on
            self.chunked = _CHUNK_SIZE.match(self.fp.peek(1)) is not None
        self.transfer_codings = framing.codings
        if len(framing.lengths) > 1 and not self.chunked:
            raise FetchError(Reason.BAD_ANSWER, "the response has two different Content-Lengths")
        self._left_of_chunk = 0
        self.length = None if self.chunked else next(iter(framing.lengths), None) if has_body else 0
        closes = "close" in framing.connection if self.version == 11 else "keep-alive" not in framing.connection
        self.will_close = closes or (self.length is None and not self.chunked)

    def read(self, amt: int | None = None) -> bytes:
        """http.client wants CRLF after a chunk without looking, and takes "-1" and "1_0" for sizes."""
        if not self.chunked:
            return super().read(amt)
        assert amt
        if not self._left_of_chunk and not self._begin_chunk():
            return b""
        piece = self.fp.read(min(amt, self._left_of_chunk))
        self._left_of_chunk -= len(piece)
        if not piece:
            raise _cut_chunks()
        if not self._left_of_chunk and self._read_chunk_line().strip(b"\r\n"):
            raise FetchError(Reason.BAD_ANSWER, "a chunk is longer than it says")
        return piece

    def _begin_chunk(self) -> bool:
        """False at the body's end."""
        if not (size := _CHUNK_SIZE.fullmatch(line := self._read_chunk_line())):
            raise FetchError(Reason.BAD_ANSWER, f"not the size of a chunk: {line[:40].decode('latin-1')!a}")
        self._left_of_chunk = int(size[1], 16)
        if not self._left_of_chunk:
            while (trailer := self.fp.readline(self._budget + 1)).strip(b"\r\n"):
                self._spend(trailer)
            self.close()
        return bool(self._left_of_chunk)

    def _read_chunk_line(self) -> bytes:
        line = self.fp.readline(_LONGEST_CHUNK_LINE)
        if len(line) < _LONGEST_CHUNK_LINE and not line.endswith(b"\n"):
            raise _cut_chunks()
        return line


def _cut_chunks() -> FetchError:
    return FetchError(Reason.TRUNCATED, "the chunked body ends too early")
