"""Undoes content encodings in bounded steps, and notices a stream that was cut."""

import struct
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any

import brotli
import zstandard
from zlib_ng import zlib_ng

from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import FetchError
from crawld.parse import media

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
GZIP_MAGIC = b"\x1f\x8b"

_ZlibError: Any = zlib_ng.error  # whose stub is of an instance
_GZIP, _ZLIB, _RAW = 31, 15, -15  # zlib's names for what wraps a deflate stream
_ZLIB_HEADERS = (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")
_STEP = 1 << 16
# zstandard cannot cap its output, but this much input gives at most 4 MiB.
_ZSTD_STEP = 128
_UNSUPPORTED = frozenset({"compress", "x-compress", "bzip2", "xz", "lzma", "sdch", "dcb", "dcz"})
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def _cut(name: str) -> FetchError:
    return FetchError(Reason.TRUNCATED, f"the {name} stream ends too early")


def _inflate(data: memoryview, bits: int, name: str) -> Iterator[bytes]:
    start: int | None = 0
    while start is not None:
        end = start + (yield from _inflate_member(data[start:], bits, name))
        # Another member may follow. Browsers ignore anything else.
        start = end if bits == _GZIP and data[end : end + 2] == GZIP_MAGIC else None


def _inflate_member(data: memoryview, bits: int, name: str) -> Generator[bytes, None, int]:
    """Returns how many bytes it took."""
    inflater, position = zlib_ng.decompressobj(bits), 0
    checksum, size = int(bits == _ZLIB), 0
    while not inflater.eof:
        pending = inflater.unconsumed_tail
        if not pending:
            pending = bytes(data[position : position + 4096])
            position += len(pending)
        chunk = inflater.decompress(pending, _STEP)
        if not (chunk or pending or inflater.eof):
            footer = struct.pack("<II", checksum, size % 2**32) if bits == _GZIP else checksum.to_bytes(4)
            if bits == _RAW or not _lacks_only(footer, inflater):
                raise _cut(name)
            break
        checksum = (zlib_ng.adler32 if bits == _ZLIB else zlib_ng.crc32)(chunk, checksum)
        size += len(chunk)
        yield chunk
    return position - len(inflater.unused_data)


def _lacks_only(footer: bytes, inflater: Any) -> bool:
    """Whether the data is all there, and the stream would end if it had the rest of its right footer."""
    for start in range(len(footer)):
        trial = inflater.copy()
        with suppress(_ZlibError):
            if not trial.decompress(footer[start:], 1) and trial.eof:
                return True
    return False


def _gzip(data: bytes) -> Iterator[bytes]:
    if data.startswith(GZIP_MAGIC[: len(data)]):
        return _inflate(memoryview(data), _GZIP, "gzip")
    if data.startswith(_ZLIB_HEADERS):
        return _inflate(memoryview(data), _ZLIB, "gzip")
    if media.sniff(data) == media.BINARY:
        raise FetchError(Reason.BAD_ANSWER, "the body is not the gzip that it is said to be")
    return iter([data])  # a proxy decoded it and kept the header


def _deflate(data: bytes) -> Iterator[bytes]:
    has_zlib_header = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    bits = _GZIP if data.startswith(GZIP_MAGIC) else _ZLIB if has_zlib_header else _RAW
    return _inflate(memoryview(data), bits, "deflate")


def _brotli(data: bytes) -> Iterator[bytes]:
    decoder = brotli.Decompressor()
    yield decoder.process(data, output_buffer_limit=_STEP)
    while not decoder.is_finished():
        if not (chunk := decoder.process(b"", output_buffer_limit=_STEP)):
            raise _cut("br")
        yield chunk


def _zstd(data: bytes) -> Iterator[bytes]:
    position = 0
    decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 25)
    while position == 0 or data.startswith(_ZSTD_MAGIC, position):
        decoder = decompressor.decompressobj()
        while not decoder.eof:
            if not (step := data[position : position + _ZSTD_STEP]):
                raise _cut("zstd")
            position += len(step)
            yield decoder.decompress(step)
        position -= len(decoder.unused_data)


_DECODERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}


def chunks(data: bytes, encoding: str, limit: int | None) -> Iterator[bytes]:
    """Decodes one encoding. Past `limit` bytes it raises, having yielded those."""
    total = 0
    try:
        for chunk in _DECODERS[encoding](data) if data else ():
            total += len(chunk)
            if limit is not None and total > limit:
                yield chunk[: len(chunk) - (total - limit)]
                raise FetchError(Reason.TOO_LARGE, f"more than {limit:,} bytes when decoded")
            yield chunk
    except (_ZlibError, brotli.error, zstandard.ZstdError) as error:
        raise FetchError(Reason.BAD_ANSWER, f"the {encoding} stream is damaged: {error}") from None


def encodings(header: str | None) -> list[str]:
    """Those to undo, in order. Like browsers, it passes over names such as "utf-8" and "none"."""
    if not header:
        return []
    names = [name.strip() for name in reversed(header.lower().split(","))]
    if not _UNSUPPORTED.isdisjoint(names):
        raise FetchError(Reason.BAD_ANSWER, f"the body is compressed in a way that was not asked for: {header!a:.80}")
    known = [name for name in names if name in _DECODERS]
    if len(known) > limits.CONTENT_ENCODINGS:
        raise FetchError(Reason.TOO_LARGE, f"more than {limits.CONTENT_ENCODINGS} content encodings")
    return known


def decode(data: bytes, names: list[str], limit: int | None) -> Iterator[bytes]:
    """Undoes them all, and yields the last in pieces."""
    for name in names[:-1]:
        data = b"".join(chunks(data, name, limit))
    return chunks(data, names[-1], limit) if names else iter([data])
