"""One fetch through libcurl. When it has ended, it is read as the other transport's responses are."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from crawld.http import dialer, head, local_failures, response_stream
from crawld.http.deadlines import Deadline
from crawld.http.memory_budget import MemoryBudget
from crawld.http.rate_limit import Throttle
from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import Fetch, FetchError, Headers, Result
from crawld.parse import media

_STATUS_LINE = re.compile(rb"HTTP/(1\.[01]|2) ([1-9]\d\d)(?: |\r?$)")
_IN_MEMORY = 1 << 18
_STOP = -1  # any count but that of the bytes ends a transfer


class Transfer:
    """Owns what has arrived. Its times are on the monotonic clock."""

    def __init__(self, task: Fetch, budget: MemoryBudget, now: float) -> None:
        self.task = task
        self._budget = budget
        self.handle: Any = None
        self.addresses: list[str | None] = []  # the first is being tried
        self.failures: list[FetchError] = []  # of those before it
        self.lookup: Any = None
        self.expires = now + (task.fetch_settings.deadline or math.inf)
        self.heard_at = now
        self.has_news = False  # since it was last looked at
        self.sent_at: float | None = None
        self.peer: str | None = None
        self.has_stood_still = False
        self.throttle = Throttle(budget, task.max_rate) if task.max_rate else None
        self.unpaid = 0
        self.paused_until = 0.0
        self.error: FetchError | None = None
        self.is_untidy = False  # libcurl may not read it as browsers do
        self.has_enough = False
        # As an Arrival:
        self.status = 0
        self.headers: Headers = []
        self.length: int | None = None
        self.transfer_codings: list[str] = []
        self.wire_bytes = 0
        self.is_complete = False
        self._lines: list[bytes] = []
        self._head_bytes = self._interim_responses = 0
        self._limit: int | None = None
        self._pieces: list[bytes] = []
        self._spool: IO[bytes] | None = None

    @property
    def is_quick_to_read(self) -> bool:
        """Whether that will most likely wait for no worker process."""
        result = Result(0, headers=self.headers)
        is_html = media.declared_type(result)[0] in media.HTML_TYPES
        is_small = self.wire_bytes <= (_IN_MEMORY // 4 if result.header("content-encoding") else _IN_MEMORY)
        is_plain = self.task.purpose == "robots" or not self.wire_bytes or (is_html and self.task.purpose == "page")
        return is_small and is_plain

    # libcurl calls these

    def take_header(self, line: bytes) -> int | None:
        if self.status or self.sent_at is None:  # a trailer, or a proxy's response to CONNECT
            return None
        if line not in (b"\r\n", b"\n"):
            self._lines.append(line)
            return None
        lines, self._lines, self.has_news = self._lines, [], True
        self._head_bytes += sum(map(len, lines))
        self.unpaid = self._head_bytes
        status_line = _STATUS_LINE.match(lines[0]) if lines else None
        if status_line and int(status_line[2]) < 200:
            self._interim_responses += 1
        elif status_line:
            self._take_head(status_line, lines[1:])
        is_too_long = self._head_bytes > limits.HEADER_BYTES or self._interim_responses > limits.INTERIM_RESPONSES
        self.is_untidy |= status_line is None or is_too_long
        return _STOP if self.is_untidy or self.has_enough else None

    def _take_head(self, status_line: re.Match[bytes], lines: list[bytes]) -> None:
        self.status = int(status_line[2])
        self.headers = head.headers_of(filter(None, (line.decode("latin-1").rstrip("\r\n") for line in lines)))
        framing = head.framing_of(self.headers)
        has_false_chunks = framing.is_chunked and status_line[1] == b"1.0"
        self.is_untidy = len(framing.lengths) > 1 or bool(framing.codings) or has_false_chunks
        self.length = (
            0 if self.status in (204, 304) else None if framing.is_chunked else next(iter(framing.lengths), None)
        )
        try:
            self._limit = response_stream.wanted_bytes(self.task, self)
        except FetchError:  # which is raised again when it is read
            self._limit = -1
        self.has_enough = self._limit == -1

    def take_body(self, piece: bytes) -> int | None:
        self.has_news, self.unpaid, before = True, self.unpaid + len(piece), self.wire_bytes
        if self._limit is not None and before + len(piece) > self._limit:
            piece, self.has_enough = piece[: self._limit + 1 - before], True
        self.wire_bytes += len(piece)
        self._pieces.append(piece)
        if self.wire_bytes > _IN_MEMORY:
            self._spill(before)
        return _STOP if self.has_enough or self.error else None

    def _spill(self, size: int) -> None:
        try:
            self._spool = self._spool or self._budget.spool()
            response_stream.write(self._pieces, self._spool, size)
        except OSError as error:
            self.error = local_failures.behind(error) or FetchError(Reason.OWN_TROUBLE, str(error))
        except FetchError as error:
            self.error = error
        self._pieces.clear()

    # When it has ended

    @contextmanager
    def open(self, timer: Deadline) -> Iterator["Transfer"]:
        timer.sent_at, timer.address = self.sent_at, self.peer
        if self.error and not self.status:
            raise self.error
        if self.status == 407 and self.task.fetch_settings.proxy and self.task.url.startswith("http:"):
            raise dialer.refused_login()
        try:
            yield self
        finally:
            if self._spool:
                self._spool.close()

    def pieces(self, limit: int | None) -> Iterator[bytes]:
        if spool := self._spool:
            spool.seek(0)
            yield from iter(lambda: spool.read(_IN_MEMORY), b"")
        pieces, self._pieces = self._pieces, []  # a spare handle still refers to this
        yield from pieces
        if self.error:
            raise self.error
