"""Carries out one task."""

import contextlib
import re

from crawld.content import compare, compression, likeness, media
from crawld.fetch import reader
from crawld.fetch.guard import Guard
from crawld.fetch.transport import Response, Transport
from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import Compare, Fault, Fetch, FetchError, Result, Task
from crawld.rules import answers, robots, urls

# Reading an error's body keeps its connection alive, which is worth this much.
_ERROR_BODY = 128 * 1024
_GZIPPED_SITEMAP = re.compile(r"\.xml\.gz|sitemap.{0,200}\.gz", re.IGNORECASE)


def perform(task: Task, transport: Transport) -> Result:
    """Never raises: whatever goes wrong fails this task alone."""
    result = Result(task.id)
    try:
        if isinstance(task, Compare):
            _compare(task, result)
        else:
            _fetch(task, transport, result)
    except FetchError as error:
        result.page, result.fault = None, error.fault
    except Exception as error:
        result.page, result.fault = (None, Fault(Reason.INTERNAL, f"{type(error).__name__}: {ascii(str(error))[:200]}"))
    return result


def _compare(task: Compare, result: Result) -> None:
    result.unchanged = task.old is not None and compare.are_alike(task.old, task.new, task.url, task.comparison)
    if not result.unchanged:
        result.likeness = likeness.between(task.old, task.new, task.url)


def _fetch(task: Fetch, transport: Transport, result: Result) -> None:
    guard = Guard(task)
    try:
        with transport.open(guard) as answer:
            result.status = answer.status
            for name, value in answer.headers:
                if name.lower() == "set-cookie":  # a session's cookie is a credential, so it is kept apart
                    result.set_cookies.append(value)
                else:
                    result.headers.append((name, value))
            try:
                wire = _download(task, answer, result)
            finally:
                result.wire_bytes = answer.wire_bytes
    finally:
        result.sent_at = guard.sent_at

    if 200 <= answer.status < 300:
        _read_success(task, result, wire)
    elif answer.status in answers.REDIRECTS:
        location = result.header("location")
        result.location = urls.resolve_header(task.url, location) if location else None
        if result.location is None:
            problem = "a Location that is not an http(s) URL" if location else "no Location"
            raise FetchError(Reason.BAD_REDIRECT, f"HTTP {answer.status} with {problem}")
    elif answer.status == 403 and task.purpose == "page":
        with contextlib.suppress(FetchError):
            reader.read_refusal(task, result, compression.decode(wire, _encodings(result), 8 * _ERROR_BODY))


def _encodings(result: Result) -> list[str]:
    values = [value for name, value in result.headers if name.lower() == "content-encoding"]
    return compression.encodings(",".join(values)) if values else []


def _byte_limit(task: Fetch) -> int | None:
    return {"robots": limits.ROBOTS_BYTES, "sitemap": limits.SITEMAP_BYTES}.get(task.purpose, task.profile.max_bytes)


def _download(task: Fetch, answer: Response, result: Result) -> bytes:
    if not 200 <= answer.status < 300 or task.purpose == "probe":
        if (answer.length or 0) > _ERROR_BODY:
            return b""
        try:
            return answer.read(_ERROR_BODY)
        except Exception:  # the status has said it all
            return b""

    if task.purpose == "page" and not (task.is_seed and _GZIPPED_SITEMAP.search(urls.target(task.url))):
        kind = reader.content_type(result)[0]
        if kind in media.UNKNOWN_TYPES:
            kind = media.type_by_name(task.url) or ""
        if kind and not (task.is_seed and kind.endswith("/xml")):
            reader.require_wanted(task, kind)
    limit = _byte_limit(task)
    if task.purpose == "robots":
        return answer.read(limit)
    if limit is not None and (answer.length or 0) > limit:
        raise FetchError(Reason.TOO_LARGE, f"{answer.length:,} bytes, over the limit of {limit:,}")
    wire = answer.read(limit)
    if not answer.is_complete or (limit is not None and len(wire) > limit):
        raise FetchError(Reason.TOO_LARGE, f"more than {limit:,} bytes")
    return wire


def _read_success(task: Fetch, result: Result, wire: bytes) -> None:
    if task.purpose == "probe":
        return
    if task.purpose == "robots":
        result.robots = robots.parse(_robots_start(wire, _encodings(result)), task.url, task.profile.agent_token)
        return
    if result.status == 206:
        raise FetchError(Reason.TRUNCATED, "HTTP 206: the server sent only a part")
    body = compression.decode(wire, _encodings(result), _byte_limit(task))
    # A sitemap's URL may redirect to the home page.
    could_be_sitemap = (task.is_seed or task.purpose == "sitemap") and not reader.is_html_document(body)
    if could_be_sitemap and (task.purpose == "sitemap" or reader.is_sitemap(task.url, body)):
        result.sitemap = reader.read_sitemap(task.url, body)
    else:
        reader.read_page(task, result, body)


def _robots_start(wire: bytes, encodings: list[str]) -> bytes:
    """A robots.txt over the limit is not refused: its start counts."""
    data = wire
    for name in encodings:
        pieces: list[bytes] = []
        try:
            pieces.extend(compression.chunks(data, name, limits.ROBOTS_BYTES + 1))
        except FetchError as error:
            if error.fault.reason != Reason.TOO_LARGE and len(data) <= limits.ROBOTS_BYTES:
                raise
        data = b"".join(pieces)
    return data
