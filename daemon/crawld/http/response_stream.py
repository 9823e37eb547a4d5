"""A response as it comes off the wire, from either transport, and how much of it is wanted."""

import contextlib
import errno
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import IO, Protocol

from crawld.http.deadlines import Deadline
from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import Fetch, FetchError, Headers, Result
from crawld.parse import media
from crawld.rules import urls

SIDE_PURPOSES = ("part", "login")  # purposes that want the body under any status
ERROR_BODY = 128 * 1024  # reading an error's body keeps its connection alive, which is worth this much

_OWN_LIMITS: dict[str, int | None] = {"robots": limits.ROBOTS_BYTES, "sitemap": limits.SITEMAP_BYTES}
_FILLS_A_DISK = 64 << 20
_GZIPPED_SITEMAP = re.compile(r"\.xml\.gz|sitemap.{0,200}\.gz", re.IGNORECASE)


class ResponseStream(Protocol):
    """Its head is there."""

    status: int
    headers: Headers
    length: int | None
    transfer_codings: list[str]
    wire_bytes: int
    is_complete: bool

    def pieces(self, limit: int | None) -> Iterator[bytes]:
        """The body as it was on the wire, or its first `limit` + 1 bytes."""


class Source(Protocol):
    def open(self, timer: Deadline) -> AbstractContextManager[ResponseStream]:
        """For the guard's task. Whatever goes wrong on the network is raised as a FetchError."""


def byte_limit(task: Fetch) -> int | None:
    return _OWN_LIMITS.get(task.purpose, task.fetch_settings.max_bytes)


def _says_it_all(task: Fetch, status: int) -> bool:
    return not (200 <= status < 300 or task.purpose in SIDE_PURPOSES) or task.purpose == "probe"


def wanted_bytes(task: Fetch, response: ResponseStream) -> int | None:
    """By the head alone. Raises FetchError for a body that is refused."""
    if _says_it_all(task, response.status):
        return ERROR_BODY if (response.length or 0) <= ERROR_BODY else -1
    if task.purpose == "page" and not (task.is_seed and _GZIPPED_SITEMAP.search(urls.target(task.url))):
        kind = media.declared_type(Result(0, headers=response.headers))[0]
        if kind in media.UNKNOWN_TYPES:
            kind = media.type_by_name(task.url) or ""
        if kind and not (task.is_seed and kind.endswith("/xml")):
            media.require_wanted(task, kind)
    limit = byte_limit(task)
    if limit is not None and (response.length or 0) > limit and task.purpose != "robots":
        raise FetchError(Reason.TOO_LARGE, f"{response.length:,} bytes, over the limit of {limit:,}")
    return limit


def download(task: Fetch, response: ResponseStream, wire: IO[bytes]) -> None:
    limit = wanted_bytes(task, response)
    if _says_it_all(task, response.status):
        with contextlib.suppress(Exception):
            wire.write(b"".join(response.pieces(limit) if limit != -1 else ()))
        return
    write(response.pieces(limit), wire)
    if task.purpose != "robots" and (not response.is_complete or (limit is not None and response.wire_bytes > limit)):
        raise FetchError(Reason.TOO_LARGE, f"more than {limit:,} bytes")


def write(pieces: Iterable[bytes], spool: IO[bytes], size: int = 0) -> None:
    """`size` is what the spool has already."""
    try:
        for piece in pieces:
            size += spool.write(piece)
    except OSError as error:
        if error.errno == errno.ENOSPC and size > _FILLS_A_DISK:  # asking again would only fill it again
            raise FetchError(Reason.TOO_LARGE, f"the disk was full after {size:,} bytes of it") from None
        raise
