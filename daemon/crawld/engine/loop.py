"""The engine's loop. It sleeps on its inbox until the next timer, and is the only writer."""

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

import structlog

from crawld.engine.clock import Clock
from crawld.engine.commands import Command, Commit, MarkDamaged, Reply
from crawld.engine.committer import Committer, PendingCommand
from crawld.engine.coordinator import Coordinator, Situation
from crawld.engine.crawl_window import CrawlWindow
from crawld.engine.dispatch.activity import Activity
from crawld.engine.dispatch.crashes import CrashGuard
from crawld.engine.dispatch.dispatcher import Dispatcher
from crawld.engine.dispatch.in_flight import MakeWorkers
from crawld.engine.frontier.frontier import Frontier
from crawld.engine.inbox import Inbox
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.engine.reporter import Reporter
from crawld.engine.status import Observer, Report, Status
from crawld.engine.storage_health import StorageHealth
from crawld.exceptions import CrawldError, StoreError
from crawld.model.records import NodeFacts
from crawld.model.tasks import Result
from crawld.store import damage
from crawld.store.cache import RobotsCache
from crawld.store.errors import AwayError, DiskError
from crawld.store.lock_modes import exclusive_on
from crawld.store.writer import Store

log = structlog.get_logger()

_BACKGROUND_TASKS_SHARE = 0.1  # results wait while a step lasts, and their threads stand idle
_LONGEST_BACKGROUND_TASKS = 0.03
_NOTES_A_STEP = 500


class Engine:
    """Owns the order of a turn, the commands that are under way, and the stop.

    `call_soon` and `stop` are safe in a signal handler.
    """

    def __init__(
        self, store: Store, committer: Committer, clock: Clock, coordinator: Coordinator, make_workers: MakeWorkers
    ) -> None:
        self._store = store
        self._committer = committer
        self._clock = clock
        self._coordinator = coordinator
        self._jobs = committer.jobs
        self._observer = Observer()
        self._inbox = Inbox(clock)
        self._storage = StorageHealth(committer.jobs.config.daemon, store)
        self._activity = Activity()
        self._window = CrawlWindow(clock, coordinator)
        self._commands: deque[tuple[PendingCommand, Future[Reply]]] = deque()
        self._stop_by = math.inf
        self._next_checkup = self._background_tasks_at = self._woken_at = 0.0
        daemon = self._jobs.config.daemon
        self._guard = CrashGuard(store, coordinator.own("session"))
        self._guard.start(daemon.threads)
        self._workers = make_workers(daemon.threads, daemon.processes, self._inbox.post)
        self._cache = RobotsCache(daemon.state / "cache")
        self._start_fetching()
        if self._guard.was_unclean:
            self._frontier.start_uncleanly()
        coordinator.wake_by(self.wake)
        self.submit(Commit())  # the note that it has started

    def _start_fetching(self) -> None:
        store, jobs, clock, coordinator = self._store, self._jobs, self._clock, self._coordinator
        recording = self._committer.recording
        committed = store.committed()  # which they also read while a transaction is open
        self._frontier = Frontier(committed, jobs, clock, coordinator, self._cache, recording.politeness)
        self._dispatcher = Dispatcher(
            committed,
            jobs,
            self._frontier,
            recording.screen,
            self._workers,
            self._committer.features.after_fetch,
            self._guard,
            self._activity,
            clock,
            coordinator,
            self.call_soon,
            self.submit,
        )
        self._committer.attach(self._frontier, self._dispatcher, self._fetch_during)
        self._reporter = Reporter(
            store,
            self._committer,
            self._frontier,
            self._dispatcher,
            self._activity,
            self._storage,
            lambda: self._is_stopping,
        )

    def close(self) -> None:
        self._inbox.is_closed = True
        self._workers.close()
        self._dispatcher.close()
        self._cache.close()

    # For any thread

    def submit(self, command: Command) -> Future[Reply]:
        future: Future[Reply] = Future()
        self._inbox.post(lambda: self._commands.append((PendingCommand(command), future)))
        return future

    def execute(self, command: Command) -> Reply:
        """Returns when the command is durable."""
        return self.awaited(self.submit(command))

    def awaited(self, reply: Future[Reply]) -> Reply:
        return self._inbox.awaited(reply, None)

    def call_soon(self, action: Callable[[], object]) -> None:
        """In the engine's thread."""
        self._inbox.post(action)

    def report(self, timeout: float | None = None) -> Report:
        return self._inbox.ask(lambda: self._reporter.report(self._observer.output_errors()), timeout)

    def wake(self) -> None:
        self._inbox.post(lambda: None)

    def stop(self) -> None:
        self._inbox.post(self._begin_stop)

    # Turns

    @property
    def _is_stopping(self) -> bool:
        return self._stop_by < math.inf

    def _begin_stop(self) -> None:
        if not self._is_stopping:
            self._stop_by = self._clock.now() + self._jobs.config.daemon.stop_grace
            log.info("stopping", in_flight=self._dispatcher.in_flight)

    def run(self, observer: Observer) -> None:
        """Until it is stopped, or until the observer says that it is done."""
        self._observer = observer
        if self._guard.was_unclean:
            log.warning("resuming_after_crash", one_at_a_time=self._guard.is_careful)
        try:
            wake_at: float | None = 0.0
            while wake_at is not None and not self._has_stopped():
                try:
                    wake_at = self.take_turn(wake_at)
                    self._coordinator.announce(self._facts, is_idle=not self._dispatcher.in_flight)
                except (DiskError, AwayError) as error:
                    self._recover(error)
                    wake_at = self._next_checkup
                observer.on_turn(self.status())
            if not self._storage.of_store:
                self._save_last_results()
            self._storage.require_state()
        finally:
            self._inbox.is_closed = True

    def _has_stopped(self) -> bool:
        return self._is_stopping and (not self._dispatcher.in_flight or self._clock.now() >= self._stop_by)

    def _read_inbox(self, due: float) -> None:
        if self._woken_at:
            self._activity.note_turn(time.monotonic() - self._woken_at)
        self._woken_at = 0.0
        for message in self._inbox.read(min(due - self._clock.now(), self._observer.longest_sleep)):
            self._woken_at = self._woken_at or time.monotonic()
            if isinstance(message, Result):
                self._dispatcher.receive(message)
            else:
                message()
        self._woken_at = self._woken_at or time.monotonic()

    def take_turn(self, due: float) -> float | None:
        """Sleeps until it is due or a message comes. Returns when the next is due, or None if all is done."""
        self._read_inbox(due)
        if self._storage.of_store and not self._rejoin():
            return self._next_checkup
        if self._turn():
            return 0.0
        return None if self._observer.is_done() else self._next_time()

    def _sending_jobs(self, *, in_line_too: bool = False) -> list[ActiveJob]:
        if self._is_stopping or self._jobs.is_paused or self._storage.of_disk:
            return []
        in_line = () if in_line_too else self._frontier.jobs_in_line
        return [job for job in self._jobs.running if job not in in_line and job.may_fetch and self._window.is_open(job)]

    def _may_send_timed(self, job: ActiveJob) -> bool:
        is_held_up = self._is_stopping or self._jobs.is_paused or self._storage.of_disk or job.record.paused
        return not is_held_up and self._window.is_open(job) and self._coordinator.is_leader_of(job.record)

    def _turn(self) -> bool:
        """Returns whether there is more to do at once."""
        dispatcher = self._dispatcher
        if self._clock.now() >= self._next_checkup:
            self._checkup()
        for action in self._coordinator.tend(self._situation):
            if isinstance(action, Command):
                self._committer.carry_out(action)
            else:
                self._committer.apply([action])
        is_busy = self._step_command()
        self._count_time()
        dispatcher.diagnose_outage(self._window.is_open, may_probe=not (self._is_stopping or self._jobs.is_paused))
        dispatcher.dispatch_timed(self._may_send_timed)
        # Sending first keeps the workers busy during the commit's fsync.
        dispatcher.dispatch(self._sending_jobs())
        if self._clock.now() >= dispatcher.commit_at:
            self._record()
            dispatcher.dispatch(self._sending_jobs())
        self._workers.check()
        if self._storage.of_disk or self._is_stopping:
            return is_busy
        if self._frontier.has_due_retries():
            self._committer.commit([], lambda work: work.emit(*self._frontier.release_retries(work.tx)))
        return self._step_background_tasks() or is_busy

    def _count_time(self) -> None:
        self._window.count(self._sending_jobs())
        if self._window.must_save and not self._storage.of_disk:
            self._committer.commit(self._window.unsaved_jobs, self._window.save)
            self._window.saved()

    def _fetch_during(self, round_trip: Future[None]) -> None:
        """Keeps the workers busy while a commit waits for a database server."""
        dispatcher = self._dispatcher
        round_trip.add_done_callback(lambda _: self.wake())
        while not round_trip.done():
            jobs = self._sending_jobs()
            dispatcher.dispatch(jobs)
            patience = 0.0 if round_trip.done() else min(dispatcher.next_sending(jobs) - self._clock.now(), 1.0)
            for result in self._inbox.read_results(patience):
                dispatcher.receive(result)

    def _record(self) -> None:
        batch = self._dispatcher.close_batch()
        self._committer.commit(batch.jobs, batch.record)
        self._dispatcher.recorded()

    def _save_last_results(self) -> None:
        batch = self._dispatcher.close_batch()
        self._guard.stop()

        def save(work: UnitOfWork) -> None:
            batch.record(work)
            self._window.save(work)

        try:
            self._committer.commit([job.id for job in self._jobs.all], save)
            self._dispatcher.recorded()
        except (DiskError, AwayError) as error:  # as after a crash, the next start fetches them again
            log.error("write_failed", error=str(error))

    def _step_background_tasks(self) -> bool:
        """While there is more to fetch than threads, background tasks get a small share of the time."""
        started = self._clock.now()
        is_recording_behind = any(job.record.has_pending_links for job in self._jobs.running)
        if self._dispatcher.is_saturated and started < self._background_tasks_at and not is_recording_behind:
            return False
        has_stepped = False
        for job in self._committer.runs.with_background_tasks(self._frontier.jobs_in_line):
            has_stepped |= self._step_background_task(job)
            if has_stepped and self._clock.now() > started + _LONGEST_BACKGROUND_TASKS:
                break
        now = self._clock.now()
        self._background_tasks_at = min(started + (now - started) / _BACKGROUND_TASKS_SHARE, now + 1)
        return has_stepped

    def _step_background_task(self, job: ActiveJob) -> bool:
        runs, is_leader_of = self._committer.runs, self._coordinator.is_leader_of
        if not is_leader_of(job.record):
            return False

        def advance(work: UnitOfWork) -> bool:
            """At the transaction's start, the job may have turned out to be changed."""
            return is_leader_of(job.record) and job.is_fetching and runs.advance(work.writer(job.name))

        if runs.is_shared_step(job):
            return self._committer.commit([job.id], advance)
        with self._committer.transaction(exclusive_on([job.id])) as work:
            return advance(work)

    def _step_command(self) -> bool:
        if not self._commands:
            return False
        queued, future = self._commands.popleft()
        try:
            reply = self._committer.advance(queued)
        except CrawldError as error:
            future.set_exception(error)
            if isinstance(error, StoreError):
                raise
        else:
            if reply is None:
                self._commands.append((queued, future))
            else:
                future.set_result(reply)
        return True

    def _next_time(self) -> float:
        times = [self._stop_by, self._coordinator.next_time(), self._dispatcher.next_time(self._sending_jobs())]
        if self._storage.of_disk or self._dispatcher.in_flight:
            times.append(self._next_checkup)
        if not (self._storage.of_disk or self._is_stopping):
            times += [self._frontier.next_retry, self._window.next_time(self._jobs.running)]
            times.append(self._dispatcher.next_timed)
        return min(times)

    def _checkup(self) -> None:
        now = self._clock.now()
        self._next_checkup = now + 1
        self._reporter.log_progress(now)
        self._activity.sample(now, sum(job.totals.queued for job in self._jobs.running))
        self._storage.require_state()
        self._storage.check_disk(self._jobs.config.daemon)
        if not self._storage.of_disk:
            self._take_notes_of_damage()
        if not self._storage.of_disk and self._clock.has_jumped():
            if not self._store.is_shared:  # whose timers do not depend on this machine's clock
                with self._committer.transaction() as work:
                    work.tx.set_meta("clock_skew", self._clock.skew)
            log.warning("clock_jumped")
            self._observer.on_clock_jump()

    def _take_notes_of_damage(self) -> None:
        state = self._jobs.config.daemon.state
        if noted := damage.noted(state, _NOTES_A_STEP):
            self._committer.carry_out(MarkDamaged(noted))
            damage.forget(state, noted)
            if len(noted) == _NOTES_A_STEP and noted != damage.noted(state, _NOTES_A_STEP):
                self._next_checkup = 0.0

    def _facts(self) -> NodeFacts:
        return self._reporter.facts(self._observer.output_errors())

    def _situation(self) -> Situation:
        outage = self._dispatcher.outage()
        return Situation(
            jobs=self._jobs.all,
            sending=self._sending_jobs(in_line_too=True),
            hosts_of=self._frontier.hosts_of,
            hosts_in_use=self._frontier.hosts_in_use,
            threads=self._jobs.config.daemon.threads,
            is_cut_off=outage is not None and outage.is_waiting,
            can_write=not self._storage.of_disk,
        )

    # Recovery

    def _recover(self, error: DiskError | AwayError) -> None:
        """What was fetched and not committed is dropped, as by a restart."""
        self._refuse_commands(error)
        self._workers.cut_off()  # or their hosts would get more at once than they should
        self._dispatcher.close()
        now, before = self._clock.now(), self._frontier
        self._start_fetching()
        if self._store.is_shared:
            self._next_checkup = now + self._storage.store_away(self._coordinator.drop_out() or str(error), now)
        else:
            self._next_checkup = now + self._storage.write_failed(str(error))
            self._committer.reread()
            self._frontier.start_uncleanly(before)

    def _refuse_commands(self, error: StoreError) -> None:
        while self._commands:
            self._commands.pop()[1].set_exception(error)

    def _rejoin(self) -> bool:
        if self._clock.now() < self._next_checkup or self._is_stopping:
            self._refuse_commands(AwayError(self._storage.of_store))
            return False
        self._coordinator.rejoin()
        self._committer.reread()
        self._next_checkup = self._background_tasks_at = 0.0
        self._storage.store_back(self._clock.now())
        return True

    # For the engine's thread, or for any while it is not running

    def status(self) -> Status:
        return self._reporter.status()

    def drop_store_cache(self) -> None:
        self._store.drop_cache()

    def has_background_tasks(self, name: str) -> bool:
        job = self._jobs.get(name)
        return job is not None and job.is_fetching and self._committer.runs.has_background_task(job)
