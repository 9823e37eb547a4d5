"""A host queue is one job's queue for one origin, while it is in memory. A host may have several."""

import random
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from crawld.engine.clock import Clock
from crawld.engine.frontier.hosts import HostState
from crawld.engine.frontier.servers import Server
from crawld.engine.jobs.job import ActiveJob
from crawld.model.records import Site, Url
from crawld.model.tasks import Result
from crawld.rules import politeness, priorities, urls
from crawld.store.reader import Reader

_WINDOW = 32
_SAMPLE = 128
_FAILURES_TO_SAMPLE = 2
_RETRY_AT_STREAK = 3  # a site may fail every first request, and serve the second
_MOST_FAILING = 1000
_VISIT = 16  # requests for one handshake


class UrlQueue:
    """Owns the head of a site's queue, the ids that are claimed from it, and the choice of the next URL.

    That is the store's order, except while the origin fails: then other parts of the site get their chance.
    """

    def __init__(self, store: Reader, site: Site, priority_hint: int = 0) -> None:
        self._priority = priority_hint  # of the next URL, as far as that is known without the window
        self._store = store
        self._key = site.job, site.id
        self._window: deque[Url] = deque()
        self._is_drained = False  # the disk has no more than the window
        self.claimed: set[int] = set()
        self._first: deque[int] = deque()
        self.failing: dict[int, str] = {}  # since the last good response: each URL's section, by id
        self._wants_sample = False
        self._wants_retry = False
        self._from_the_end = 0  # so many URLs are taken from the far end

    @property
    def is_empty(self) -> bool:
        return self._is_drained and not self._window

    @property
    def priority(self) -> int:
        return self._window[0].priority if self._window else self._priority

    def has_grown(self, least_order: int | None = None) -> None:
        window = self._window
        if least_order is not None:
            self._priority = min(self.priority, least_order)
            if window and (least_order < priorities.order(window[-1]) or window[-1].attempts):
                window.clear()
        self._is_drained = False

    def forget(self) -> None:
        self._window.clear()
        self._is_drained = False

    def put_first(self, url_id: int) -> None:
        self._first.append(url_id)

    @property
    def needs_reading(self) -> bool:
        return not self._window and not self._is_drained

    def read(self) -> None:
        limit = _WINDOW + len(self.claimed)
        rows = self._store.ready_urls(*self._key, limit)
        self._window.extend(self._unclaimed(rows))
        self._is_drained = len(rows) < limit

    @property
    def upcoming(self) -> list[Url]:
        return list(self._window)

    def peek(self) -> Url | None:
        if self.needs_reading:
            self.read()
        if (self._first or self._wants_sample or self._from_the_end) and (row := self._out_of_turn()):
            self._window = deque([row, *(other for other in self._window if other.id != row.id)])
        return self._window[0] if self._window else None

    def take(self) -> Url:
        """What `peek` has shown."""
        row = self._window.popleft()
        self.claimed.add(row.id)
        self._priority = row.priority
        self._from_the_end = max(self._from_the_end - 1, 0)
        return row

    def _unclaimed(self, rows: list[Url]) -> list[Url]:
        return [row for row in rows if row.id not in self.claimed]

    # While the origin fails

    def note_failure(self, row: Url, streak: int = 0) -> None:
        if len(self.failing) < _MOST_FAILING:
            self.failing[row.id] = urls.section(row.url)
        self._wants_sample = len(self.failing) >= _FAILURES_TO_SAMPLE
        self._wants_retry = self._wants_retry or streak == _RETRY_AT_STREAK

    def note_success(self, *, is_host_slowed: bool) -> None:
        if len(self.failing) >= _FAILURES_TO_SAMPLE and is_host_slowed:
            # Each throttling after a good response doubles the delay, so what the host does serve comes first.
            self._from_the_end = _SAMPLE
        self.failing.clear()
        self._wants_retry = False

    def untried(self) -> list[Url]:
        """Some from each end, in order."""
        head = self._store.ready_urls(*self._key, _SAMPLE)
        tail = self._store.last_untried_urls(*self._key, _SAMPLE) if len(head) == _SAMPLE else []
        return [row for row in self._unclaimed(head + tail[::-1]) if not row.attempts]

    def unlike_the_failing(self, rows: list[Url]) -> list[Url]:
        sections = set(self.failing.values())
        return [row for row in rows if urls.section(row.url) not in sections]

    def _out_of_turn(self) -> Url | None:
        while self._first:
            row = self._store.url(self._first[0])
            if row and row.outcome == "queued" and row.due is None and row.id not in self.claimed:
                return row
            self._first.popleft()
        if self._wants_sample:
            self._wants_sample, self._from_the_end = False, 0
            return self._sample()
        if self._from_the_end:
            return next(iter(self._unclaimed(self._store.last_untried_urls(*self._key, 1 + len(self.claimed)))), None)
        return None

    def _sample(self) -> Url | None:
        """The URL that is most likely to show that the origin still has something to give."""
        if self._wants_retry and (due := self._unclaimed(self._store.ready_retries(*self._key, 1 + len(self.claimed)))):
            self._wants_retry = False
            return due[0]
        untried = self.untried()
        if not (candidates := self.unlike_the_failing(untried) or untried):
            return None
        return candidates[-1] if len(self.failing) == _FAILURES_TO_SAMPLE else random.choice(candidates)


class Pace(NamedTuple):
    per_host: int
    delay: tuple[float, float]


@dataclass(slots=True, eq=False)
class HostQueue:
    """A site's queue, with its robots.txt and what its latest responses say of its health."""

    job: ActiveJob
    site: Site
    host: HostState
    queue: UrlQueue
    clock: Clock
    served: int = 0
    is_scheduled: bool = False
    is_parked: bool = False
    is_closed: bool = False
    not_before: float = 0.0
    server: Server | None = None
    has_rules: bool = False  # in its robots.txt. `Origins` has them, as they may be many
    crawl_delay: float = 0.0
    robots_expires: float = 0.0
    robots_url: str | None = None  # where it was redirected
    robots_hops: int = 0
    is_checking: bool = False  # robots.txt is being fetched
    has_crashed: bool = False  # a child died over its robots.txt
    streak: int = 0  # pages in a row that failed as if the origin were down
    last_failure: Result | None = None
    walls: int = 0  # login walls since its last good response
    is_slow: bool = False  # by its latest request
    is_quick: bool = False  # by its latest page
    throttled: int = 0  # renderings in a row whose scripts were
    counted_pace: Pace | None = None  # as its host has it

    @property
    def is_idle(self) -> bool:
        return not self.queue.claimed and not self.is_checking

    @property
    def is_amid_a_visit(self) -> bool:
        """Whether it most likely has a TLS connection open, which is not yet paid off."""
        has_begun = self.served % _VISIT if self.served else self.robots_expires
        return bool(has_begun) and not self.is_slow and self.site.origin.startswith("https:")

    @property
    def is_given_up(self) -> bool:
        return self.site.health == "given_up"

    @property
    def delay(self) -> tuple[float, float]:
        own = self.host.own
        shortest, longest = own.delay if own and own.delay else self.job.settings.delay
        if self.crawl_delay and self.job.settings.robots:
            return max(shortest, self.crawl_delay), max(longest, self.crawl_delay)
        return shortest, longest

    @property
    def per_host(self) -> int:
        return (self.host.own and self.host.own.per_host) or self.job.settings.per_host

    @property
    def pace(self) -> Pace:
        return Pace(self.per_host, self.delay)

    @property
    def backs_off_past_next_run(self) -> bool:
        next_run_at = self.job.record.next_run_at
        if next_run_at is None:
            return False
        return politeness.outlasts_run(self.host.record, next_run_at - self.clock.skew, self.job.period)

    @property
    def ready_at(self) -> float:
        if self.is_given_up or self.backs_off_past_next_run:  # its URLs fail without a request
            return 0.0
        # The same for all jobs on the host, or the most lenient would always be first and starve the others.
        least_gap = max(self.delay[0], self.host.least_gap)
        not_before = max(self.not_before, self.server.due) if self.server else self.not_before
        return max(self.host.record.due, self.host.last_start + least_gap, self.site.due, not_before)

    @property
    def is_server_busy(self) -> bool:
        return self.server is not None and self.server.in_flight >= self.per_host
