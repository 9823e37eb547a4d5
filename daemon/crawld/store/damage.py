"""Checks a stored response when it is read, and leaves word of a damaged one for the writer."""

import contextlib
import itertools
import os
import zlib
from pathlib import Path

import msgspec

from crawld.model.records import Response, Url
from crawld.parse import charset, compression
from crawld.store import folder
from crawld.store.bodies import Bodies
from crawld.store.reader import Reader

_NOTES = "damaged"  # a folder in the state, with an empty file for each URL's id


def checksum(url: str, response: Response) -> int:
    """Of all that never changes in it. The body and the links have checks of their own."""
    fields = (
        response.outcome,
        response.status,
        response.headers,
        response.content_type,
        response.encoding,
        response.size,
    )
    return zlib.crc32(
        msgspec.msgpack.encode((url, *fields, response.fields, response.title, response.description, response.digest))
    )


def require_intact(url_id: int, url: str, response: Response) -> None:
    """Raises ValueError unless it is a response of that URL, with the fields that it was stored with."""
    if response.checksum is None:
        is_intact = response.encoding is None or charset.encoding_named(str(response.encoding)) is not None
    else:
        is_intact = response.checksum == checksum(url, response)
    if not is_intact or response.url != url_id:
        raise ValueError("its record does not match its checksum")


def has_an_intact_record(row: Url, response: Response) -> bool:
    """All of it but its body."""
    try:
        require_intact(row.id, row.url, response)
        for compressed in (response.links, response.assets):
            compression.unpack_links(compressed)
        if response.rendering:
            compression.unpack_rendering(response.rendering)
    except ValueError:
        return False
    return True


def body_of(store: Reader, response: Response, bodies: Bodies | None = None) -> bytes | None:
    """None if it was not kept. Raises ValueError if it is damaged."""
    return (bodies or Bodies(store.db)).read(response.body, response.digest) if response.body else None


def note(state: Path | None, url_id: int) -> bool:
    """So that the URL is fetched again. False if this process may not write to the state."""
    if state is None:
        return False
    try:
        (state / _NOTES).mkdir(0o770, exist_ok=True)
        folder.hand_over(state / _NOTES)
        (state / _NOTES / str(url_id)).touch()
    except OSError:
        return False
    return True


def noted(state: Path, limit: int) -> list[int]:
    try:
        with os.scandir(state / _NOTES) as entries:
            return list(itertools.islice((int(entry.name) for entry in entries if entry.name.isdecimal()), limit))
    except OSError:
        return []


def forget(state: Path, url_ids: list[int]) -> None:
    for url_id in url_ids:
        with contextlib.suppress(OSError):
            (state / _NOTES / str(url_id)).unlink()
