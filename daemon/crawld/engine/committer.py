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
from crawld.engine.coordinator import Coordinator
from crawld.engine.dispatch.dispatcher import Dispatcher
from crawld.engine.events import Event
from crawld.engine.frontier.frontier import Frontier
from crawld.engine.handlers.steps import Steps
from crawld.engine.handlers.table import handle, jobs_for_shared_lock
from crawld.engine.jobs import plans
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.jobs.registry import Jobs
from crawld.engine.record.unit_of_work import RecordContext, UnitOfWork
from crawld.engine.runs.runs import Runs
from crawld.engine.seams import Features
from crawld.settings.config import Config
from crawld.store import restores
from crawld.store.errors import ConflictError, NeedsExclusiveError
from crawld.store.folder import SPOOL
from crawld.store.lock_modes import EVERYTHING, LockMode, Meanwhile, exclusive_on, shared_on
from crawld.store.writer import Store

log = structlog.get_logger()

T = TypeVar("T")

_SHARED_TRIES = 3
_EXCLUSIVE_TRIES = 3


@dataclass
class PendingCommand:
    """A command, and how far its handler has come."""

    command: Command
    steps: Steps[Reply] | None = None
    lock_mode: LockMode = EVERYTHING  # of its next step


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
        self._dispatcher: Dispatcher | None = None
        self._meanwhile: Meanwhile | None = None
        with store.write() as tx:
            politeness: str = tx.meta("politeness", config.daemon.politeness)
            plans.require_fit(config, politeness)
            tx.set_meta("politeness", politeness)
            restores.notice(tx, config.daemon.state, clock.wall())
            tx.set_meta("id", tx.meta("id") or uuid.uuid4().hex)
            tx.clamp_timers(clock.now())
        self.jobs = Jobs(store, config, is_serving=is_serving)
        self.recording = RecordContext(store.committed(), self.jobs, clock, coordinator, politeness, features.embeds)
        self.runs = Runs(store, self.jobs, config.daemon.state / SPOOL, self._has_claims, clock, features.closing_steps)

    def attach(self, frontier: Frontier, dispatcher: Dispatcher, meanwhile: Meanwhile) -> None:
        self._frontier, self._dispatcher, self._meanwhile = frontier, dispatcher, meanwhile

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
    def transaction(self, lock_mode: LockMode = EVERYTHING) -> Iterator[UnitOfWork]:
        """If it raises, neither the store nor any component's memory has changed."""
        frontier, dispatcher, work = self._frontier, self._dispatcher, None
        try:
            with self._store.write(lock_mode, self._meanwhile if lock_mode.is_shared else None) as tx:
                self.apply(self._coordinator.fence(tx))
                work = UnitOfWork(tx, self.recording)
                if frontier and dispatcher:
                    frontier.save(tx)
                    work.emit(*dispatcher.save(tx))
                self._coordinator.give_back(frontier.hosts_in_use if frontier else ())
                yield work
                events = work.finish()
                self._coordinator.publish(tx, events)
        except BaseException:
            if work:
                work.abandon()
            raise
        self._coordinator.committed()
        if frontier and dispatcher:
            frontier.committed()
            dispatcher.committed()
        self.changes += 1
        self.apply(events)

    def commit(self, jobs: Collection[int], change: Callable[[UnitOfWork], T], exclusive: LockMode | None = None) -> T:
        """For a change that can be made again. It is tried in shared mode, and if need be exclusively."""
        for _ in range(_SHARED_TRIES if self._store.is_shared else 0):
            try:
                return self._try(shared_on(jobs), change)
            except NeedsExclusiveError:
                break
            except ConflictError as error:
                log.debug("commit_repeated", cause=str(error))
        for _ in range(_EXCLUSIVE_TRIES - 1):
            with suppress(ConflictError):  # all jobs share the bodies
                return self._try(exclusive or exclusive_on(jobs), change)
        return self._try(EVERYTHING, change)

    def _try(self, lock_mode: LockMode, change: Callable[[UnitOfWork], T]) -> T:
        with self.transaction(lock_mode) as work:
            return change(work)

    def apply(self, events: Iterable[Event]) -> None:
        components = (self.jobs, self.recording, self._frontier, self._dispatcher, self.runs)
        for event in events:
            self.changes += 1
            for component in components:
                if component:
                    component.apply(event)

    def advance(self, queued: PendingCommand) -> Reply | None:
        """Commits one step of it. The reply comes with the last."""
        if queued.steps is not None:
            return self._try(queued.lock_mode, partial(self._take_step, queued))
        begin = partial(self._begin, queued)
        jobs = jobs_for_shared_lock(self.jobs, queued.command)
        return self._try(EVERYTHING, begin) if jobs is None else self.commit(jobs, begin, EVERYTHING)

    def _begin(self, queued: PendingCommand, work: UnitOfWork) -> Reply | None:
        queued.steps = handle(self.runs, self.features.handlers, work, queued.command)
        return self._take_step(queued, None)

    def _take_step(self, queued: PendingCommand, work: UnitOfWork | None) -> Reply | None:
        assert queued.steps
        try:
            queued.lock_mode = queued.steps.send(work) if work else next(queued.steps)
        except StopIteration as end:
            return dict(end.value)
        return None

    def carry_out(self, command: Command) -> Reply:
        queued = PendingCommand(command)
        while (reply := self.advance(queued)) is None:
            pass
        return reply
