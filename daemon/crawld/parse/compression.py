"""How bodies and lists of links are compressed for the store."""

import hashlib
import threading
from collections.abc import Sequence

import msgspec
import zstandard

from crawld.model.records import Rendering
from crawld.model.tasks import Overlap


class _Codecs(threading.local):
    """zstd's contexts are not for sharing, so each thread has its own."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1)
        self.checked_compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def digest(body: bytes) -> bytes:
    return hashlib.sha256(body).digest()


def compress(body: bytes) -> bytes:
    return _codecs.compressor.compress(body)


def decompress(compressed: bytes) -> bytes:
    """Raises ValueError if the bytes are damaged."""
    try:
        return _codecs.decompressor.decompress(compressed)
    except (zstandard.ZstdError, MemoryError, OverflowError, TypeError) as error:
        raise ValueError(f"cannot be unpacked: {error}") from None


def decompressed_size(compressed: bytes) -> int:
    try:
        return max(zstandard.frame_content_size(compressed), 0)
    except zstandard.ZstdError:
        return 0


def pack_links(links: Sequence[str]) -> bytes | None:
    """With a checksum, since they have no digest."""
    return _codecs.checked_compressor.compress("\n".join(links).encode()) if links else None


def unpack_links(compressed: bytes | None) -> list[str]:
    """Raises ValueError if they are damaged."""
    try:
        return decompress(compressed).decode().split("\n") if compressed else []
    except ValueError:
        raise ValueError("its links cannot be unpacked") from None


def pack_rendering(rendering: Rendering) -> bytes:
    return _codecs.checked_compressor.compress(msgspec.msgpack.encode(rendering))


def unpack_rendering(compressed: bytes) -> Rendering:
    """Raises ValueError if it is damaged."""
    try:
        return msgspec.msgpack.decode(decompress(compressed), type=Rendering)
    except (ValueError, msgspec.DecodeError):
        raise ValueError("its raw response cannot be unpacked") from None


def pack_overlap(overlap: Overlap) -> bytes:
    return _codecs.checked_compressor.compress(msgspec.msgpack.encode(overlap))


def unpack_overlap(compressed: bytes) -> Overlap:
    """Raises ValueError if it is damaged."""
    try:
        return msgspec.msgpack.decode(decompress(compressed), type=Overlap)
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None
