"""The one way in which the state changes: a transaction, and then its events."""

import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import structlog

from crawld.engine.clock import Clock
from crawld.engine.commands import Command, Reply
from crawld.engine.coordination import Coordinator
from crawld.engine.events import Event
from crawld.engine.fetching.fetching import Fetching
from crawld.engine.frontier.frontier import Frontier
from crawld.engine.handlers.steps import Steps
from crawld.engine.handlers.table import handle, jobs_alongside
from crawld.engine.jobs import plans
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.jobs.registry import Jobs
from crawld.engine.recording.work import Recording, Work
from crawld.engine.runs.runs import Runs
from crawld.engine.seams import Features
from crawld.settings.config import Config
from crawld.store import restores
from crawld.store.database import ConflictError, Meanwhile, NotAloneError
from crawld.store.folder import SPOOL
from crawld.store.reach import EVERYTHING, Reach, alone_on, alongside_on
from crawld.store.reader import Reader
from crawld.store.writer import Store

log = structlog.get_logger()

T = TypeVar("T")

_TRIES_ALONGSIDE = 3
_TRIES_ALONE = 3


@dataclass
class Order:
    """A command, and how far its handler has come."""

    command: Command
    steps: Steps[Reply] | None = None
    reach: Reach = EVERYTHING  # of its next step


class Committer:
    """Owns the order of a transaction's parts, and hands its events to the components once it has committed.

    It is all that a command needs where no daemon runs. An Engine attaches what fetches.
    """

    def __init__(
        self,
        store: Store,
        config: Config,
        clock: Clock,
        coordinator: Coordinator,
        features: Features,
        *,
        is_serving: bool = False,
    ) -> None:
        self.changes = 0
        self.features = features
        self._store = store
        self._coordinator = coordinator
        self._frontier: Frontier | None = None
        self._fetching: Fetching | None = None
        self._meanwhile: Meanwhile | None = None
        with store.write() as tx:
            politeness: str = tx.meta("politeness", config.daemon.politeness)
            plans.require_fit(config, politeness)
            tx.set_meta("politeness", politeness)
            restores.notice(tx, config.daemon.state, clock.wall())
            tx.set_meta("id", tx.meta("id") or uuid.uuid4().hex)
            tx.clamp_timers(clock.now())
        self.jobs = Jobs(store, config, is_serving=is_serving)
        self.recording = Recording(Reader(store.db.aside), self.jobs, clock, coordinator, politeness, features.embeds)
        self.runs = Runs(store, self.jobs, config.daemon.state / SPOOL, self._has_claims, clock, features.closing_steps)

    def attach(self, frontier: Frontier, fetching: Fetching, meanwhile: Meanwhile) -> None:
        self._frontier, self._fetching, self._meanwhile = frontier, fetching, meanwhile

    def _has_claims(self, job: ActiveJob) -> bool:
        return self._frontier is not None and self._frontier.has_claims(job)

    def reread(self) -> None:
        """Drops what is in memory, as a restart would."""
        self.runs.forget()
        self.jobs.reread(self._store)
        for job in self.jobs.all:
            self.recording.forget(job.id)
        self.changes += 1

    @contextmanager
    def transaction(self, reach: Reach = EVERYTHING) -> Iterator[Work]:
        """If it raises, neither the store nor any component's memory has changed."""
        frontier, fetching, work = self._frontier, self._fetching, None
        try:
            with self._store.write(reach, self._meanwhile if reach.is_alongside else None) as tx:
                self.apply(self._coordinator.fence(tx))
                work = Work(tx, self.recording)
                if frontier and fetching:
                    frontier.save(tx)
                    work.emit(*fetching.save(tx))
                self._coordinator.give_back(frontier.hosts_in_use if frontier else ())
                yield work
                events = work.finish()
                self._coordinator.publish(tx, events)
        except BaseException:
            if work:
                work.abandon()
            raise
        self._coordinator.committed()
        if frontier and fetching:
            frontier.committed()
            fetching.committed()
        self.changes += 1
        self.apply(events)

    def commit(self, jobs: Collection[int], change: Callable[[Work], T], alone: Reach | None = None) -> T:
        """For a change that can be made again. It is tried alongside other writers, and if need be alone."""
        for _ in range(_TRIES_ALONGSIDE if self._store.db.is_shared else 0):
            try:
                return self._try(alongside_on(jobs), change)
            except NotAloneError:
                break
            except ConflictError as error:
                log.debug("commit_repeated", cause=str(error))
        for _ in range(_TRIES_ALONE - 1):
            with suppress(ConflictError):  # all jobs share the bodies
                return self._try(alone or alone_on(jobs), change)
        return self._try(EVERYTHING, change)

    def _try(self, reach: Reach, change: Callable[[Work], T]) -> T:
        with self.transaction(reach) as work:
            return change(work)

    def apply(self, events: Iterable[Event]) -> None:
        components = (self.jobs, self.recording, self._frontier, self._fetching, self.runs)
        for event in events:
            self.changes += 1
            for component in components:
                if component:
                    component.apply(event)

    def advance(self, order: Order) -> Reply | None:
        """Commits one step of it. The reply comes with the last."""
        if order.steps is not None:
            return self._try(order.reach, partial(self._take_step, order))
        begin = partial(self._begin, order)
        jobs = jobs_alongside(self.jobs, order.command)
        return self._try(EVERYTHING, begin) if jobs is None else self.commit(jobs, begin, EVERYTHING)

    def _begin(self, order: Order, work: Work) -> Reply | None:
        order.steps = handle(self.runs, self.features.handlers, work, order.command)
        return self._take_step(order, None)

    def _take_step(self, order: Order, work: Work | None) -> Reply | None:
        assert order.steps
        try:
            order.reach = order.steps.send(work) if work else next(order.steps)
        except StopIteration as end:
            return dict(end.value)
        return None

    def carry_out(self, command: Command) -> Reply:
        order = Order(command)
        while (reply := self.advance(order)) is None:
            pass
        return reply
