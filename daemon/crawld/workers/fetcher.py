"""Carries out one task."""

import contextlib
import io
from typing import IO, NamedTuple

from msgspec.structs import replace

from crawld.http import local_failures, response_stream
from crawld.http.deadlines import Deadline
from crawld.http.memory_budget import LARGE, MemoryBudget
from crawld.http.rate_limit import Throttle
from crawld.http.response_stream import ERROR_BODY, SIDE_PURPOSES, Source, byte_limit
from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import Compare, Fault, Fetch, FetchError, Read, Refusal, Result, Task, UrlPatterns
from crawld.parse import decompression, login_page, media, suspect
from crawld.parse.compression import compress, decompress
from crawld.rules import cookies, headers, patterns, results, robots, urls
from crawld.sandbox.pools import FOR_PAGES
from crawld.workers import page_reader, placement

_DECODERS_MEMORY = {"br": LARGE // 2, "zstd": LARGE // 2}  # their windows take as much as such a page's tree


class _Encodings(NamedTuple):
    """How a body came. Some servers count its bytes before they pack it, and then it seems to be cut."""

    codings: str
    promised: int | None = None  # the Content-Length that the wire fell short of
    shortfall: FetchError | None = None


def perform(task: Task, transport: Source, budget: MemoryBudget) -> Result:
    """Never raises: whatever goes wrong fails this task alone."""
    result = Result(task.id)
    try:
        if isinstance(task, Compare):
            return placement.compared(task, budget)
        if isinstance(task, Read):
            result = replace(task.head, id=task.id)
            return placement.read(task.fetch, result, io.BytesIO(decompress(task.compressed)), budget)
        if task.patterns and (refusal := _screened(task.url, task.patterns, budget, result)):
            return Result(task.id, refusal=refusal)
        if task.upgraded:
            return _upgrade(task.id, task.upgraded)
        with budget.spool() as wire:
            codings = _request(task, transport, result, wire, budget)
            return _read_response(task, result, wire, codings, budget)
    except FetchError as error:
        result.fault = error.fault
    except Exception as error:
        shortage = local_failures.behind(error)
        bug = Fault(Reason.INTERNAL, f"{type(error).__name__}: {ascii(str(error))[:200]}")
        result.fault = shortage.fault if shortage else bug
    result.page = None
    return result


def _upgrade(task: int, location: str) -> Result:
    """The redirect that a browser makes up for HSTS. No request was made, so none is counted."""
    made_up = [("Location", location), ("Non-Authoritative-Reason", "HSTS")]
    return Result(task, status=308, headers=made_up, location=location, side_requests=-1)


def _screened(url: str, wanted: UrlPatterns, budget: MemoryBudget, result: Result) -> Refusal | None:
    try:
        with budget.queueing():
            [(fault, _, result.is_follow_only)] = FOR_PAGES.run(
                wanted, patterns.match, wanted, [url], patterns.SECONDS_FOR_A_URL
            )
    except FetchError as error:
        return Refusal("failed", error.fault)
    return Refusal("skipped", fault) if fault else None


def _request(task: Fetch, transport: Source, result: Result, wire: IO[bytes], budget: MemoryBudget) -> _Encodings:
    timer = Deadline(task, Throttle(budget, task.max_rate) if task.max_rate else None)
    try:
        with transport.open(timer) as response:
            result.status = response.status
            result.request = headers.without_credentials(task.headers) if task.fetch_settings.keeps_exchanges else None
            is_for_a_script = task.purpose in SIDE_PURPOSES
            for name, value in response.headers:
                if name.lower() == "set-cookie":  # a session's cookie is a credential, so it is kept apart
                    result.set_cookies.append(value)
                elif is_for_a_script or not (task.fetch_settings.has_credentials and headers.is_secret(name)):
                    result.headers.append((name, value))
            codings = _Encodings(",".join([*result.values("content-encoding"), *response.transfer_codings]))
            try:
                response_stream.download(task, response, wire)
            except FetchError as error:
                if not (error.fault.reason == Reason.TRUNCATED and codings.codings and response.length):
                    raise
                return codings._replace(promised=response.length, shortfall=error)
            finally:
                result.wire_bytes = response.wire_bytes
            return codings
    finally:
        result.sent_at, result.address = timer.sent_at, timer.address


def _read_response(task: Fetch, result: Result, wire: IO[bytes], codings: _Encodings, budget: MemoryBudget) -> Result:
    status = result.status or 0
    wire.seek(0)
    if result.request is not None and status != 304 and (task.purpose == "robots" or not 200 <= status < 300):
        _keep_for_archive(result, wire, codings)
    if task.purpose in SIDE_PURPOSES and status not in results.REDIRECTS:
        result = _read_side_response(task, result, wire, codings, budget)
    elif 200 <= status < 300:
        result = _read_success(task, result, wire, codings, budget)
    elif status in results.REDIRECTS:
        _read_redirect(task, result)
    elif status >= 400 and task.purpose in ("page", "sitemap"):
        with contextlib.suppress(FetchError):
            body = b"".join(decompression.decode(wire.read(), decompression.encodings(codings.codings), 4 * ERROR_BODY))
            with budget.taken(len(body)):
                page_reader.read_refusal(task, result, body)
    if task.purpose in ("page", *SIDE_PURPOSES) and (challenge := suspect.announced_challenge(result)):
        result.suspicion, result.location, result.unchanged = challenge, None, False
    return result


def _read_side_response(
    task: Fetch, result: Result, wire: IO[bytes], codings: _Encodings, budget: MemoryBudget
) -> Result:
    """The body goes to a browser, whatever its status and its type."""
    with budget.taken(result.wire_bytes):
        body = b"".join(decompression.decode(wire.read(), decompression.encodings(codings.codings), byte_limit(task)))
    if codings.shortfall and len(body) != codings.promised:
        raise codings.shortfall
    result.compressed_body = compress(body)
    if task.purpose == "login" and task.fetch_settings.login:
        label = media.declared_type(result)[1]
        with budget.queueing():
            result.login = FOR_PAGES.run(
                task.fetch_settings, login_page.read, body, label, task.url, task.fetch_settings.login
            )
    return result


def _keep_for_archive(result: Result, wire: IO[bytes], codings: _Encodings) -> None:
    """A body that is too long or cannot be decoded is left out."""
    body = b""
    with contextlib.suppress(FetchError):
        body = b"".join(
            decompression.decode(wire.read(), decompression.encodings(codings.codings), limits.ROBOTS_BYTES)
        )
    result.compressed_body = compress(body)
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


def _read_success(task: Fetch, result: Result, wire: IO[bytes], codings: _Encodings, budget: MemoryBudget) -> Result:
    if task.purpose == "probe":
        return result
    encodings = decompression.encodings(codings.codings)
    if codings.shortfall:
        with budget.taken(result.wire_bytes):
            if sum(map(len, decompression.decode(wire.read(), encodings, byte_limit(task)))) != codings.promised:
                raise codings.shortfall
        wire.seek(0)
    if task.purpose == "robots":
        result.robots = robots.parse(_robots_start(wire.read(), encodings), task.url, task.fetch_settings.agent_token)
        return result
    if result.status == 206 and not _is_whole_range(result):
        raise FetchError(Reason.TRUNCATED, "HTTP 206: the server sent only a part")
    if not encodings:
        return placement.read(task, result, wire, budget)
    # A body of several encodings is whole in memory between two of them.
    needed = byte_limit(task) or LARGE if len(encodings) > 1 else _DECODERS_MEMORY.get(encodings[0], 0)
    with budget.spool() as body:
        with budget.taken(max(result.wire_bytes, needed)):
            response_stream.write(decompression.decode(wire.read(), encodings, byte_limit(task)), body)
        wire.close()
        return placement.read(task, result, body, budget)


def _is_whole_range(result: Result) -> bool:
    return (result.header("content-range") or "").lower() == f"bytes 0-{result.wire_bytes - 1}/{result.wire_bytes}"


def _robots_start(wire: bytes, encodings: list[str]) -> bytes:
    """A robots.txt over the limit is not refused: its start counts."""
    data = wire
    for name in encodings:
        pieces: list[bytes] = []
        try:
            pieces.extend(decompression.chunks(data, name, limits.ROBOTS_BYTES + 1))
        except FetchError as error:
            if error.fault.reason != Reason.TOO_LARGE and len(data) <= limits.ROBOTS_BYTES:
                raise
        data = b"".join(pieces)
    return data
