"""The engine's loop. It sleeps on its inbox until the next timer, and is the only writer."""

import math
import queue
import shutil
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TypeVar

import structlog

from crawld.engine import orders, runs, waiting
from crawld.engine.activity import Activity
from crawld.engine.crawl import Crawl
from crawld.engine.dispatcher import Dispatcher
from crawld.engine.job import ActiveJob
from crawld.engine.node import Node
from crawld.engine.orders import Answer, Order, Steps
from crawld.engine.session import Session
from crawld.engine.waiting import STALLED, Wait
from crawld.errors import CrawldError, StoreError
from crawld.fetch.pool import Pool
from crawld.model.tasks import Result
from crawld.model.times import spoken_size
from crawld.rules import politeness
from crawld.store.cache import RobotsCache
from crawld.store.database import AwayError, DiskError

log = structlog.get_logger()

T = TypeVar("T")

_LEAST_ROOM = 4 << 20
_RELAPSE_WITHIN = 60.0
_LONGEST_REJOIN_WAIT = 60.0
_WORTH_TELLING = 2.0  # seconds; a shorter silence is just the delay between requests
_CHORES_SHARE = 0.1  # results wait while a step lasts, and their threads stand idle


@dataclass
class Hooks:
    """Called in the engine's thread."""

    on_turn: Callable[[], None] = lambda: None
    on_clock_jump: Callable[[], None] = lambda: None
    longest_sleep: float = 5.0


class Engine:
    """`post`, `ask`, `order` and `stop` are for any thread, and `post` and `stop` for signal handlers too."""

    def __init__(self, crawl: Crawl) -> None:
        self.crawl = crawl
        self.hooks = Hooks()
        self.activity = Activity()
        self.disk_trouble: str | None = None
        self.store_trouble: str | None = None  # why the database cannot be used
        self.is_stopping = False
        self._inbox: queue.SimpleQueue[Result | Callable[[], object]] = queue.SimpleQueue()
        self._orders: deque[tuple[Steps, Future[Answer]]] = deque()
        self._has_ended = False
        self._stop_by = math.inf
        self._next_checkup = self._chores_at = self._rejoined_at = 0.0
        self._relapses = 0
        self._session = Session(crawl)
        daemon = crawl.config.daemon
        self.pool = Pool(daemon.threads, daemon.processes, self._inbox.put)
        self._cache = RobotsCache(daemon.state / "cache")
        self.dispatcher = Dispatcher(crawl, self.pool, self._cache, self._session, self.activity)
        if crawl.node:
            crawl.node.wake = lambda: self.post(lambda: None)
        if self._session.was_unclean:
            log.warning("resuming_after_crash", one_at_a_time=self._session.is_careful)

    @property
    def trouble(self) -> str | None:
        """Why nothing can be fetched."""
        return self.store_trouble or self.disk_trouble

    def wait_of(self, job: ActiveJob) -> Wait | None:
        """None if the job has no run, or is being worked on. Else there is always a reason: at worst, STALLED."""
        crawl, dispatcher = self.crawl, self.dispatcher
        if job.run is None or dispatcher.is_working_on(job) or (crawl.node and crawl.node.has_able_peers):
            return None
        if crawl.is_paused or job.record.paused:
            return Wait("paused", "everything is paused" if crawl.is_paused else "the job is paused")
        if trouble := self.trouble:
            return Wait("disk", trouble)
        if self.is_stopping:
            return Wait("stopping", "crawld is stopping")
        if job.chore or runs.next_chore(job) or not crawl.keeps(job):
            return Wait("chores", "it is going through its URLs")
        if wait := dispatcher.wait_of(job):
            return wait
        timer = waiting.first_timer(crawl.store, job.record)
        is_timer_running = timer is not None and (timer.reason in ("host_paused", "retry") or timer.until > self._now())
        return timer if timer and (is_timer_running or dispatcher.has_turn_coming(job)) else STALLED

    def long_waits(self) -> dict[str, Wait]:
        """Of the jobs that have done nothing for a while."""
        quiet = [job for job in self.crawl.fetching_jobs if self._now() - job.active_at >= _WORTH_TELLING]
        return {job.name: wait for job in quiet if (wait := self.wait_of(job))}

    def post(self, action: Callable[[], object]) -> None:
        self._inbox.put(action)

    def ask(self, question: Callable[[], T], timeout: float | None = None) -> T:
        """Calls a function in the engine's thread, between transactions."""
        future: Future[T] = Future()

        def answer() -> None:
            try:
                future.set_result(question())
            except CrawldError as error:
                future.set_exception(error)
                if isinstance(error, StoreError):
                    raise

        self.post(answer)
        return self._awaited(future, timeout)

    def order(self, order: Order) -> Answer:
        """Returns when the order is durable."""
        return self._awaited(self.submit(order), None)

    def submit(self, order: Order) -> Future[Answer]:
        future: Future[Answer] = Future()
        self.post(lambda: self._orders.append((order(self.crawl), future)))
        return future

    def _awaited(self, future: Future[T], timeout: float | None) -> T:
        waited = 0.0
        while True:
            try:
                return future.result(0.25)
            except TimeoutError:
                waited += 0.25
                if self._has_ended and not future.done():
                    raise CrawldError("crawld is stopping") from None
                if timeout is not None and waited >= timeout:
                    raise CrawldError(f"the engine has not answered for {timeout:g} s") from None

    def stop(self) -> None:
        self.post(self._begin_stop)

    def _begin_stop(self) -> None:
        if not self.is_stopping:
            self.is_stopping = True
            self._stop_by = self.crawl.clock.now() + self.crawl.config.daemon.stop_grace
            log.info("stopping", in_flight=len(self.dispatcher.in_flight))

    def run(self, is_done: Callable[[], bool] = lambda: False) -> None:
        """Until it is stopped, or until `is_done`, which is asked whenever no order or chore is under way."""
        try:
            wake_at = 0.0
            while not (self.is_stopping and (not self.dispatcher.in_flight or self._now() >= self._stop_by)):
                try:
                    self._read_inbox(wake_at)
                    if self.store_trouble and not self._rejoin():
                        wake_at = self._next_checkup
                    else:
                        is_busy = self._turn()
                        if not is_busy and is_done():
                            break
                        wake_at = 0.0 if is_busy else self._next_time()
                except (DiskError, AwayError) as error:
                    self._recover(error)
                    wake_at = self._next_checkup
                self.hooks.on_turn()
            if not self.store_trouble:
                self._save_last_results()
        finally:
            self._has_ended = True

    def _save_last_results(self) -> None:
        try:
            self.dispatcher.batch.commit()
            self._session.end()
        except (DiskError, AwayError) as error:  # as after a crash, the next start fetches them again
            log.error("write_failed", error=str(error))

    def close(self) -> None:
        self._has_ended = True
        self.pool.close()
        self._cache.close()

    def _now(self) -> float:
        return self.crawl.clock.now()

    def _read_inbox(self, wake_at: float) -> None:
        timeout = min(wake_at - self._now(), self.hooks.longest_sleep)
        try:
            message = self._inbox.get(timeout=timeout) if timeout > 0 else self._inbox.get_nowait()
            while True:
                if isinstance(message, Result):
                    self.dispatcher.receive(message)
                else:
                    message()
                message = self._inbox.get_nowait()
        except queue.Empty:
            pass

    def _sending_jobs(self) -> list[ActiveJob]:
        if self.is_stopping or self.crawl.is_paused or self.disk_trouble:
            return []
        return [job for job in self.crawl.jobs.values() if job.may_fetch]

    def _turn(self) -> bool:
        """Returns whether there is more to do at once."""
        crawl, dispatcher = self.crawl, self.dispatcher
        if self._now() >= self._next_checkup:
            self._checkup()
        if crawl.node:
            self._tend(crawl.node)
        is_busy = self._step_order()
        dispatcher.judge_network(may_probe=not (self.is_stopping or crawl.is_paused))
        # Sending first keeps the workers busy during the commit's fsync.
        dispatcher.dispatch(self._sending_jobs())
        if self._now() >= dispatcher.commit_at:
            dispatcher.batch.commit()
            dispatcher.dispatch(self._sending_jobs())
        self.pool.check()
        if self.disk_trouble or self.is_stopping:
            return is_busy
        if self._now() >= crawl.next_retry:
            crawl.release_retries()
        return self._step_chores() or is_busy

    def _tend(self, node: Node) -> None:
        network = self.dispatcher.network
        node.may_keep = not self.disk_trouble
        node.tend(self._sending_jobs(), is_cut_off=network.trouble(self._now()) is not None)
        if network.down_since is not None and node.has_able_peers:
            network.down_since = self._now()  # however long it lasts, no URL is to fail for it

    def _step_chores(self) -> bool:
        """While there is more to fetch than threads, chores get a small share of the time."""
        started, is_saturated = self._now(), self.dispatcher.is_saturated
        if is_saturated and started < self._chores_at:
            return False
        stepped = [runs.step(self.crawl, job) for job in self.crawl.fetching_jobs]
        self._chores_at = min(started + (self._now() - started) / _CHORES_SHARE, self._now() + 1)
        return any(stepped)

    def _step_order(self) -> bool:
        if not self._orders:
            return False
        steps, future = self._orders.popleft()
        try:
            answer = orders.advance(self.crawl, steps)
        except CrawldError as error:
            future.set_exception(error)
            if isinstance(error, StoreError):
                raise
        else:
            if answer is None:
                self._orders.append((steps, future))
            else:
                future.set_result(answer)
        return True

    def _next_time(self) -> float:
        times = [self._stop_by, self.dispatcher.next_time(self._sending_jobs())]
        if self.disk_trouble or self.dispatcher.in_flight:
            times.append(self._next_checkup)
        if not (self.disk_trouble or self.is_stopping):
            times.append(self.crawl.next_retry)
        return min(times)

    def _checkup(self) -> None:
        crawl = self.crawl
        self._next_checkup = self._now() + 1
        self.activity.sample(self._now(), sum(job.totals.queued for job in crawl.fetching_jobs))
        self._check_disk()
        if not any(job.run for job in crawl.fetching_jobs):
            self.dispatcher.network.forget_outage()
        if not self.disk_trouble and crawl.clock.has_jumped():
            if not crawl.node:  # whose timers do not depend on this machine's clock
                with crawl.transaction():
                    crawl.store.set_meta("clock_skew", crawl.clock.skew)
            log.warning("clock_jumped")
            self.hooks.on_clock_jump()

    def _check_disk(self) -> None:
        daemon = self.crawl.config.daemon
        needed = max(daemon.min_free_space or 0, _LEAST_ROOM if self.disk_trouble else 0)
        free = shutil.disk_usage(daemon.state).free
        trouble = (
            f"only {spoken_size(free)} free in {daemon.state}, under {spoken_size(needed)}" if free < needed else None
        )
        if trouble and not self.disk_trouble:
            log.error("disk_low", detail=trouble)
        elif self.disk_trouble and not trouble:
            log.info("disk_ok")
        self.disk_trouble = trouble

    def _recover(self, error: DiskError | AwayError) -> None:
        """Memory is ahead of the store after a failed write, so it is dropped, as by a restart."""
        self._refuse_orders(error)
        self.pool.cut_off()  # or their hosts would get more at once than they should
        self.dispatcher = Dispatcher(self.crawl, self.pool, self._cache, self._session, self.activity)
        if self.crawl.node:
            wait, cause = 1.0, self.crawl.node.fault or str(error)
            if not self.store_trouble:
                log.error("store_away", error=cause, hint="nothing is fetched until it is back")
                # A server that answers and cannot write, as on a full disk, must not make it fetch in a loop.
                self._relapses = self._relapses + 1 if self._now() < self._rejoined_at + _RELAPSE_WITHIN else 0
                wait = politeness.doubled(1, self._relapses - 1, _LONGEST_REJOIN_WAIT) if self._relapses else 0
            self._next_checkup = self._now() + wait
            self.store_trouble = cause
            self.crawl.node.drop_out()
        else:
            log.error("write_failed", error=str(error))
            self.disk_trouble, self._next_checkup = str(error), self._now() + 2
            self.crawl.read_store()
            self.crawl.hosts.unclean_start = self._now()

    def _refuse_orders(self, error: StoreError) -> None:
        while self._orders:
            self._orders.pop()[1].set_exception(error)

    def _rejoin(self) -> bool:
        assert self.crawl.node and self.store_trouble
        if self._now() < self._next_checkup or self.is_stopping:
            self._refuse_orders(AwayError(self.store_trouble))
            return False
        self.crawl.node.rejoin()
        self.store_trouble, self._next_checkup, self._chores_at = None, 0.0, 0.0
        self._rejoined_at = self._now()
        log.info("store_back")
        return True
