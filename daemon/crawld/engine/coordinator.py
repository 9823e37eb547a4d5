"""What the engine needs to know of other writers.

This one is for a single writer. The package `cluster` has the others.
"""

import math
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from typing import NamedTuple

from crawld.engine.commands import Command
from crawld.engine.events import Event
from crawld.engine.jobs.job import ActiveJob
from crawld.model.records import Job, NodeFacts
from crawld.store.writer import Transaction

# A host that a node has given up is left to the others for this long. They look each second.
COOL_OFF = 2.0


class Situation(NamedTuple):
    """How the engine stands, for a coordinator to act on."""

    jobs: Collection[ActiveJob]
    sending: Sequence[ActiveJob]
    hosts_of: Callable[[ActiveJob], list[str]]  # that it has host queues for, and is not letting go of
    hosts_in_use: Container[str]
    threads: int
    is_cut_off: bool  # nothing answers its requests
    can_write: bool


class Coordinator:
    """Owns who may send to a host, who leads a job, and what others have committed."""

    node_name: str | None = None

    @property
    def may_send(self) -> bool:
        return True

    @property
    def peer_count(self) -> int:
        """How many other daemons work on the store."""
        return 0

    @property
    def has_peers(self) -> bool:
        return self.peer_count > 0

    def has_able_peers(self, job: ActiveJob) -> bool:
        """Whether another node can fetch for the job."""
        return False

    def own(self, name: str) -> str:
        """The name of a fact in the store that each node has for itself."""
        return name

    # Hosts and jobs

    def lease(
        self, job: int, hosts: Collection[str], due_by: float = math.inf, *, insist: bool = False
    ) -> Collection[str]:
        """Those that this process may send requests to. To `insist` is to ask any holder to let go."""
        return hosts

    def is_leader_of(self, job: Job) -> bool:
        """Whether this process does the job's background tasks and sends its notices."""
        return True

    def has_other_leader(self, job: Job) -> bool:
        return False

    def writes_files(self, job: Job) -> bool:
        return True

    def settle_leader(self, draft: ActiveJob, *, insist: bool = False) -> bool:
        """Within a transaction. True if this process becomes the job's leader by it."""
        return False

    def settle_output_node(self, draft: ActiveJob, *, is_serving: bool) -> None:
        pass

    # Around each transaction

    def fence(self, tx: Transaction) -> list[Event]:
        """At its start: what others have committed. Raises AwayError if this process may no longer write."""
        return []

    def give_back(self, hosts_in_use: Container[str]) -> None:
        """When it has the hosts' timers: the other hosts pass on with it."""

    def publish(self, tx: Transaction, events: Sequence[Event]) -> None:
        """At its end."""

    def committed(self) -> None:
        pass

    # Around each turn

    def wake_by(self, wake: Callable[[], None]) -> None:
        """Takes the function that makes the engine take a turn, from any thread."""

    def tend(self, situation: Callable[[], Situation]) -> Iterable[Event | Command]:
        """What the engine should learn or do, one by one. Raises AwayError if the node has dropped out."""
        return []

    def next_time(self) -> float:
        """When `tend` is due, though nothing has woken the engine."""
        return math.inf

    def announce(self, facts: Callable[[], NodeFacts], *, is_idle: bool) -> None:
        pass

    def drop_out(self) -> str | None:
        """After the database was away. Returns the cause, if it knows a better one than the error's."""
        return None

    def rejoin(self) -> None:
        """Raises AwayError while that is too early."""
