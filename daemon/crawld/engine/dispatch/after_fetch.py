"""What fetching needs of the features that work on a page between its response and its record."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

from crawld.engine.clock import Clock
from crawld.engine.commands import Command, Reply
from crawld.engine.deferred_writes import DeferredWrite
from crawld.engine.dispatch.in_flight import InFlightRequest, Workers
from crawld.engine.dispatch.jars import Jars
from crawld.engine.dispatch.side_requests import SideRequests
from crawld.engine.dispatch.tasks import Tasks
from crawld.engine.frontier.frontier import Frontier
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.jobs.registry import Jobs
from crawld.engine.waits import Wait
from crawld.model.tasks import Fetch, Result
from crawld.store.reader import Reader


@dataclass(frozen=True)
class Services:
    """What they may use. Each page that they take ends in `go_on`, or in `put_back`."""

    store: Reader
    jobs: Jobs
    frontier: Frontier
    tasks: Tasks
    jars: Jars
    workers: Workers
    requests: SideRequests
    clock: Clock
    call_soon: Callable[[Callable[[], object]], None]  # in the engine's thread, from any
    submit: Callable[[Command], Future[Reply]]  # whose callbacks run in the engine's thread
    go_on: Callable[[InFlightRequest], None]
    put_back: Callable[[InFlightRequest, float], None]  # with the earliest time for its next request
    is_fetching_asset: Callable[[ActiveJob, str], bool]


class AfterFetch(Protocol):
    @property
    def in_flight(self) -> int:
        """Its tasks that are in the workers."""

    @property
    def is_quiet(self) -> bool: ...

    @property
    def deferred_writes(self) -> Sequence[DeferredWrite]:
        """That must commit before it can go on. `recorded` says how many have."""

    def recorded(self, deferred_writes: int) -> None: ...

    def is_working_on(self, job: ActiveJob) -> bool: ...

    def wait_of(self, job: ActiveJob) -> Wait | None:
        """Why the job may not begin another page, if it may not."""

    def is_ready(self, job: ActiveJob) -> bool:
        """For a job that has a page to fetch. If it is not, this begins to make it so."""

    def next_time(self, jobs: list[ActiveJob]) -> float: ...

    def dispatch(self, jobs: list[ActiveJob], is_asking: Callable[[ActiveJob], bool]) -> None: ...

    @property
    def next_poll(self) -> float: ...

    def poll(self, may_send: Callable[[ActiveJob], bool]) -> None:
        """Begins the polls that are due."""

    def hasten_poll(self, job: int, url: str) -> None: ...

    def intercepts(self, inflight: InFlightRequest, task: Fetch) -> bool:
        """True if it has taken a page that needs no request of its own."""

    def take(self, inflight: InFlightRequest) -> None:
        """Its own request has ended."""

    def receive(self, result: Result) -> None:
        """One that is of no request. It is dropped if it is from before the store was read anew."""

    def idle(self) -> None:
        """No job has a run."""

    def close(self) -> None: ...
