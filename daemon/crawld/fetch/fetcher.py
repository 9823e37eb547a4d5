"""Carries out one task."""

import contextlib
import io
from typing import IO, NamedTuple

from msgspec.structs import replace

from crawld.content import compression, login_page, media, suspect
from crawld.content.packing import pack, unpack
from crawld.fetch import arrival, parsing, reader, shortages
from crawld.fetch.arrival import ASIDE, ERROR_BODY, Source, byte_limit
from crawld.fetch.guard import Guard
from crawld.fetch.room import LARGE, Room
from crawld.fetch.throttle import Throttle
from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import Compare, Fault, Fetch, FetchError, Read, Refusal, Result, Task, UrlPatterns
from crawld.rules import answers, cookies, headers, patterns, robots, urls
from crawld.sandbox.helpers import FOR_PAGES

_DECODERS_ROOM = {"br": LARGE // 2, "zstd": LARGE // 2}  # their windows take as much as such a page's tree


class _Packing(NamedTuple):
    """How a body came. Some servers count its bytes before they pack it, and then it seems to be cut."""

    codings: str
    promised: int | None = None  # the Content-Length that the wire fell short of
    shortfall: FetchError | None = None


def perform(task: Task, transport: Source, room: Room) -> Result:
    """Never raises: whatever goes wrong fails this task alone."""
    result = Result(task.id)
    try:
        if isinstance(task, Compare):
            return parsing.compared(task, room)
        if isinstance(task, Read):
            result = replace(task.head, id=task.id)
            return parsing.read(task.fetch, result, io.BytesIO(unpack(task.packed)), room)
        if task.patterns and (refusal := _screened(task.url, task.patterns, room)):
            return Result(task.id, refusal=refusal)
        if task.upgraded:
            return _upgrade(task.id, task.upgraded)
        with room.spool() as wire:
            packing = _request(task, transport, result, wire, room)
            return _read_answer(task, result, wire, packing, room)
    except FetchError as error:
        result.fault = error.fault
    except Exception as error:
        shortage = shortages.behind(error)
        bug = Fault(Reason.INTERNAL, f"{type(error).__name__}: {ascii(str(error))[:200]}")
        result.fault = shortage.fault if shortage else bug
    result.page = None
    return result


def _upgrade(task: int, location: str) -> Result:
    """The redirect that a browser makes up for HSTS. No request was made, so none is counted."""
    made_up = [("Location", location), ("Non-Authoritative-Reason", "HSTS")]
    return Result(task, status=308, headers=made_up, location=location, side_requests=-1)


def _screened(url: str, wanted: UrlPatterns, room: Room) -> Refusal | None:
    try:
        with room.queueing():
            [(fault, _)] = FOR_PAGES.run(wanted, patterns.match, wanted, [url], patterns.SECONDS_FOR_A_URL)
    except FetchError as error:
        return Refusal("failed", error.fault)
    return Refusal("skipped", fault) if fault else None


def _request(task: Fetch, transport: Source, result: Result, wire: IO[bytes], room: Room) -> _Packing:
    guard = Guard(task, Throttle(room, task.max_rate) if task.max_rate else None)
    try:
        with transport.open(guard) as answer:
            result.status = answer.status
            result.request = headers.without_credentials(task.headers) if task.profile.keeps_exchanges else None
            is_for_a_script = task.purpose in ASIDE
            for name, value in answer.headers:
                if name.lower() == "set-cookie":  # a session's cookie is a credential, so it is kept apart
                    result.set_cookies.append(value)
                elif is_for_a_script or not (task.profile.has_credentials and headers.is_secret(name)):
                    result.headers.append((name, value))
            packing = _Packing(",".join([*result.values("content-encoding"), *answer.transfer_codings]))
            try:
                arrival.download(task, answer, wire)
            except FetchError as error:
                if not (error.fault.reason == Reason.TRUNCATED and packing.codings and answer.length):
                    raise
                return packing._replace(promised=answer.length, shortfall=error)
            finally:
                result.wire_bytes = answer.wire_bytes
            return packing
    finally:
        result.sent_at, result.address = guard.sent_at, guard.address


def _read_answer(task: Fetch, result: Result, wire: IO[bytes], packing: _Packing, room: Room) -> Result:
    status = result.status or 0
    wire.seek(0)
    if result.request is not None and status != 304 and (task.purpose == "robots" or not 200 <= status < 300):
        _keep_for_archive(result, wire, packing)
    if task.purpose in ASIDE and status not in answers.REDIRECTS:
        result = _read_aside(task, result, wire, packing, room)
    elif 200 <= status < 300:
        result = _read_success(task, result, wire, packing, room)
    elif status in answers.REDIRECTS:
        _read_redirect(task, result)
    elif status >= 400 and task.purpose in ("page", "sitemap"):
        with contextlib.suppress(FetchError):
            body = b"".join(compression.decode(wire.read(), compression.encodings(packing.codings), 4 * ERROR_BODY))
            with room.taken(len(body)):
                reader.read_refusal(task, result, body)
    if task.purpose in ("page", *ASIDE) and (challenge := suspect.announced_challenge(result)):
        result.suspicion, result.location, result.unchanged = challenge, None, False
    return result


def _read_aside(task: Fetch, result: Result, wire: IO[bytes], packing: _Packing, room: Room) -> Result:
    """The body goes to a browser, whatever its status and its type."""
    with room.taken(result.wire_bytes):
        body = b"".join(compression.decode(wire.read(), compression.encodings(packing.codings), byte_limit(task)))
    if packing.shortfall and len(body) != packing.promised:
        raise packing.shortfall
    result.packed_body = pack(body)
    if task.purpose == "login" and task.profile.login:
        label = media.declared_type(result)[1]
        with room.queueing():
            result.login = FOR_PAGES.run(task.profile, login_page.read, body, label, task.url, task.profile.login)
    return result


def _keep_for_archive(result: Result, wire: IO[bytes], packing: _Packing) -> None:
    """A body that is too long or cannot be decoded is left out."""
    body = b""
    with contextlib.suppress(FetchError):
        body = b"".join(compression.decode(wire.read(), compression.encodings(packing.codings), limits.ROBOTS_BYTES))
    result.packed_body = pack(body)
    wire.seek(0)


def _read_redirect(task: Fetch, result: Result) -> None:
    location = result.header("location")
    result.location = urls.resolve_header(task.url, location) if location else None
    if result.location is None:
        problem = "a Location that is not an http(s) URL" if location else "no Location"
        raise FetchError(Reason.BAD_REDIRECT, f"HTTP {result.status} with {problem}")
    only_adds_a_query = result.location != task.url and result.location.partition("?")[0] == task.url.partition("?")[0]
    result.may_test_cookies = only_adds_a_query and cookies.any_is_new(
        result.set_cookies, task.headers.get("Cookie", "")
    )


def _read_success(task: Fetch, result: Result, wire: IO[bytes], packing: _Packing, room: Room) -> Result:
    if task.purpose == "probe":
        return result
    encodings = compression.encodings(packing.codings)
    if packing.shortfall:
        with room.taken(result.wire_bytes):
            if sum(map(len, compression.decode(wire.read(), encodings, byte_limit(task)))) != packing.promised:
                raise packing.shortfall
        wire.seek(0)
    if task.purpose == "robots":
        result.robots = robots.parse(_robots_start(wire.read(), encodings), task.url, task.profile.agent_token)
        return result
    if result.status == 206 and not _is_whole_range(result):
        raise FetchError(Reason.TRUNCATED, "HTTP 206: the server sent only a part")
    if not encodings:
        return parsing.read(task, result, wire, room)
    # A body of several encodings is whole in memory between two of them.
    needed = byte_limit(task) or LARGE if len(encodings) > 1 else _DECODERS_ROOM.get(encodings[0], 0)
    with room.spool() as body:
        with room.taken(max(result.wire_bytes, needed)):
            arrival.write(compression.decode(wire.read(), encodings, byte_limit(task)), body)
        wire.close()
        return parsing.read(task, result, body, room)


def _is_whole_range(result: Result) -> bool:
    return (result.header("content-range") or "").lower() == f"bytes 0-{result.wire_bytes - 1}/{result.wire_bytes}"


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
