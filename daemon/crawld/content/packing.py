"""How bodies and lists of links are packed for the store."""

import hashlib
import threading

import zstandard


class _Codecs(threading.local):
    """zstd's contexts are not for sharing, so each thread has its own."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def digest(body: bytes) -> bytes:
    return hashlib.sha256(body).digest()


def pack(body: bytes) -> bytes:
    return _codecs.compressor.compress(body)


def unpack(packed: bytes) -> bytes:
    """Raises ValueError if the bytes are damaged."""
    try:
        return _codecs.decompressor.decompress(packed)
    except (zstandard.ZstdError, MemoryError) as error:
        raise ValueError(f"cannot be unpacked: {error}") from None


def pack_links(links: list[str]) -> bytes | None:
    return pack("\n".join(links).encode()) if links else None


def unpack_links(packed: bytes | None) -> list[str]:
    return unpack(packed).decode().split("\n") if packed else []
