"""How bodies and lists of links are compressed for the store."""

import hashlib
import threading
from collections.abc import Sequence

import msgspec
import zstandard

from crawld.model.records import Rendering
from crawld.model.tasks import Overlap

_LEAST_WINDOW_BITS, _MOST_WINDOW_BITS = 17, 27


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


def decompress(compressed: bytes, decompressor: zstandard.ZstdDecompressor | None = None) -> bytes:
    """Raises ValueError if the bytes are damaged."""
    try:
        return (decompressor or _codecs.decompressor).decompress(compressed)
    except (zstandard.ZstdError, MemoryError, OverflowError, TypeError) as error:
        raise ValueError(f"cannot be unpacked: {error}") from None


def delta(body: bytes, base: bytes) -> bytes:
    """With `base` as the dictionary. The window and the table of matches must span both."""
    bits = min(max((len(body) + len(base)).bit_length(), _LEAST_WINDOW_BITS), _MOST_WINDOW_BITS)
    tuning = zstandard.ZstdCompressionParameters.from_level(3, window_log=bits, hash_log=bits - 2, chain_log=bits - 2)
    return zstandard.ZstdCompressor(dict_data=_as_dictionary(base), compression_params=tuning).compress(body)


def patched(base: bytes, delta: bytes) -> bytes:
    """Raises ValueError if either is damaged, as far as that shows."""
    return decompress(delta, zstandard.ZstdDecompressor(_as_dictionary(base)))


def _as_dictionary(base: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(base, zstandard.DICT_TYPE_RAWCONTENT)


def compress_with_checksum(data: bytes) -> bytes:
    """For what has no digest."""
    return _codecs.checked_compressor.compress(data)


def decompressed_size(compressed: bytes) -> int:
    try:
        return max(zstandard.frame_content_size(compressed), 0)
    except zstandard.ZstdError:
        return 0


def pack_links(links: Sequence[str]) -> bytes | None:
    return compress_with_checksum("\n".join(links).encode()) if links else None


def unpack_links(compressed: bytes | None) -> list[str]:
    """Raises ValueError if they are damaged."""
    try:
        return decompress(compressed).decode().split("\n") if compressed else []
    except ValueError:
        raise ValueError("its links cannot be unpacked") from None


def pack_rendering(rendering: Rendering) -> bytes:
    return compress_with_checksum(msgspec.msgpack.encode(rendering))


def unpack_rendering(compressed: bytes) -> Rendering:
    """Raises ValueError if it is damaged."""
    try:
        return msgspec.msgpack.decode(decompress(compressed), type=Rendering)
    except (ValueError, msgspec.DecodeError):
        raise ValueError("its raw response cannot be unpacked") from None


def pack_overlap(overlap: Overlap) -> bytes:
    return compress_with_checksum(msgspec.msgpack.encode(overlap))


def unpack_overlap(compressed: bytes) -> Overlap:
    """Raises ValueError if it is damaged."""
    try:
        return msgspec.msgpack.decode(decompress(compressed), type=Overlap)
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None
