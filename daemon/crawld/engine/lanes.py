"""A lane is one job's queue for one origin. A claim is a URL or a request that is taken from it."""

from collections import deque
from dataclasses import dataclass, field

from crawld.engine.clock import Clock
from crawld.engine.hosts import HostState
from crawld.engine.job import ActiveJob
from crawld.model.records import Outcome, Site, Url
from crawld.model.tasks import Access, Fault, Purpose, Result
from crawld.rules import politeness
from crawld.rules.robots import Robots


@dataclass(slots=True, eq=False)
class Lane:
    job: ActiveJob
    site: Site
    host: HostState
    clock: Clock
    window: deque[Url] = field(default_factory=deque)  # the head of the queue on disk
    is_drained: bool = False  # the disk has no more than the window
    claimed: set[int] = field(default_factory=set)
    served: int = 0
    is_scheduled: bool = False
    is_closed: bool = False
    not_before: float = 0.0
    access: Access | None = None
    robots: Robots | None = None
    robots_expires: float = 0.0
    robots_url: str | None = None  # where it was redirected
    robots_hops: int = 0
    is_checking: bool = False  # robots.txt is being fetched
    has_crashed: bool = False  # a child died over its robots.txt
    streak: int = 0  # pages in a row that failed as if the origin were down
    last_failure: Result | None = None
    failing: dict[int, str] = field(default_factory=dict)  # since its last good answer: each URL's section, by id
    wants_sample: bool = False  # the next URL should be unlike those
    has_sampled_retry: bool = False  # in this streak
    walls: int = 0  # login walls since its last good answer
    first: deque[int] = field(default_factory=deque)  # URLs that go before the rest
    from_the_end: int = 0  # so many URLs are taken from the queue's far end, since its head pushes back

    @property
    def is_idle(self) -> bool:
        return not self.claimed and not self.is_checking

    @property
    def delay(self) -> tuple[float, float]:
        own = self.host.own
        shortest, longest = own.delay if own and own.delay else self.job.settings.delay
        asked = self.robots.delay if self.robots and self.job.settings.robots else 0.0
        return max(shortest, asked), max(longest, asked)

    @property
    def per_host(self) -> int:
        return (self.host.own and self.host.own.per_host) or self.job.settings.per_host

    @property
    def rests_past_next_run(self) -> bool:
        next_run_at = self.job.record.next_run_at
        if next_run_at is None:
            return False
        return politeness.outlasts_run(self.host.record, next_run_at - self.clock.skew, self.job.period)

    @property
    def ready_at(self) -> float:
        if self.site.given_up or self.rests_past_next_run:  # its URLs fail without a request
            return 0.0
        # The same for all jobs on the host, or the most lenient would always be first and starve the others.
        least_gap = max(self.delay[0], self.host.least_gap)
        return max(self.host.record.due, self.host.last_start + least_gap, self.site.due, self.not_before)


@dataclass(slots=True, eq=False)
class Claim:
    job: ActiveJob
    host: HostState
    url: str
    purpose: Purpose
    lane: Lane | None = None  # None for a probe of the network
    row: Url | None = None  # as it was when claimed; None for robots.txt and probes
    started: float = 0.0
    variant: int = 0  # the job's, when it was sent
    is_held: bool = False  # it could not connect, and whose fault that is has yet to show
    is_counted: bool = False  # the attempt was committed before the request
    is_alone: bool = False  # in a process of its own
    result: Result | None = None
    has_old_body: bool = False
    is_alike: bool | None = None  # the verdict of a comparison with the stored copy
    verdict: tuple[Outcome, Fault | None] | None = None  # reached without a request
