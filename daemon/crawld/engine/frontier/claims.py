"""What the frontier hands out."""

from dataclasses import dataclass
from typing import NamedTuple

from crawld.engine.frontier.host_queues import HostQueue
from crawld.engine.frontier.hosts import HostState
from crawld.engine.frontier.servers import Server
from crawld.engine.jobs.job import ActiveJob
from crawld.model.records import Url
from crawld.model.tasks import Purpose, Refusal


class NotYet(NamedTuple):
    at: float  # when to ask again, unless a request ends before
    is_resting: bool = False


@dataclass(slots=True, eq=False)
class Claim:
    """The right to one request, or to settle one URL without any. It goes back through `complete` or `release`."""

    job: ActiveJob
    url: str
    purpose: Purpose
    row: Url | None  # as it was when claimed; None for robots.txt and probes
    # The next two are the frontier's own.
    host: HostState
    host_queue: HostQueue | None  # None for a probe of the network, and for a side request
    refusal: Refusal | None = None  # it needs no request
    is_quarantined: bool = False  # it may have killed a process, so it runs in one of its own
    started: float = 0.0
    is_suspended: bool = False
    is_slow: bool = False  # it counts against the share of slow origins
    server: Server | None = None  # that its request counts against

    @property
    def host_name(self) -> str:
        return self.host.record.name

    @property
    def is_untried(self) -> bool:
        """Whether nothing is known of how long its origin takes over a page."""
        return self.host_queue is not None and not (self.host_queue.is_slow or self.host_queue.is_quick)

    @property
    def origin(self) -> str | None:
        """That it is made for. None for a probe of the network."""
        return self.host_queue.site.origin if self.host_queue else None
