"""`crawld serve`: runs the config's jobs on their schedules until it is stopped."""

import contextlib
import faulthandler
import os
import threading
import time
from concurrent.futures import Future

import structlog

from crawld import wiring
from crawld.engine.commands import BeginServing, FireSchedules, Reload, Reply
from crawld.engine.jobs import plans
from crawld.engine.loop import Engine
from crawld.engine.status import Status
from crawld.exceptions import CrawldError, UsageError
from crawld.model.times import clock_face, counted
from crawld.sandbox.memory import Trimmer, share_heaps
from crawld.service import logs
from crawld.service.daemon import Daemon, log_failure
from crawld.service.scheduler import Scheduler
from crawld.service.signals import Signals
from crawld.service.systemd import Systemd
from crawld.service.tuning import tune_process
from crawld.settings.config import Config
from crawld.version import VERSION

log = structlog.get_logger()

_STATUS_EVERY = 1.0
_RESEND_AFTER = 0.1


def serve(config: Config, signals: Signals) -> None:
    share_heaps()
    logs.configure(config.daemon.log_level, config.daemon.log_format)
    faulthandler.enable()  # the watchdog ends a hung daemon by SIGABRT, and the journal should show where it hung
    plans.for_daemon(config, [])  # a wrong config must not get as far as the state
    systemd = Systemd()

    def on_upgrade(**facts: object) -> None:
        wiring.log_upgrade(**facts)
        systemd.still_starting(f"Upgrading the store, step {facts['step']}")

    with (
        wiring.opened(config, config.daemon.socket_path, is_serving=True, on_upgrade=on_upgrade) as state,
        Service(state.engine(), systemd) as service,
    ):
        state.committer.carry_out(BeginServing())
        tune_process()
        service.serve(signals)


class Service(Daemon):
    """Owns the scheduler, and what systemd has been told."""

    mode = "serve"

    def __init__(self, engine: Engine, systemd: Systemd) -> None:
        super().__init__(engine)
        self._systemd = systemd
        self._scheduler = Scheduler(self._fire)
        self._trimmer = Trimmer(engine.drop_store_cache)
        self._status_at = 0.0
        self._said: object = None
        self._jobs: object = None
        self._next_due: float | None = None
        self._has_said_stopping = False
        self._usual_sleep = self.longest_sleep = min(self.longest_sleep, systemd.feed_every)

    def serve(self, signals: Signals) -> None:
        jobs = list(self._engine.status().jobs)
        log.info("serving", version=VERSION, pid=os.getpid(), state=str(self.state), jobs=jobs)
        self._systemd.ready()
        try:
            self.run(signals)
        finally:
            self._scheduler.close()
        log.info("stopped")

    def _fire(self) -> None:
        fired = self._engine.submit(FireSchedules())
        log_failure("schedule", fired)
        fired.add_done_callback(lambda _: self._engine.call_soon(self._scheduler.forget))

    def on_clock_jump(self) -> None:
        self._fire()

    def _begin_reload(self) -> Future[Reply]:
        self._systemd.reloading()
        reloaded: Future[Reply] = Future()
        reloaded.add_done_callback(lambda _: self._engine.call_soon(lambda: self._end_reload(reloaded)))
        threading.Thread(target=self._reload, args=(reloaded,), name="reload", daemon=True).start()
        return reloaded

    def _reload(self, reloaded: Future[Reply]) -> None:
        """A large config and a processor's imports take long, so the engine is spared them."""
        config = None
        with contextlib.suppress(UsageError):  # which the engine finds too, and tells of
            plans.load_processors(config := self.latest.config.read_again())
        try:
            reloaded.set_result(self.execute(Reload(config)))
        except CrawldError as error:
            reloaded.set_exception(error)

    def _end_reload(self, reloaded: Future[Reply]) -> None:
        self._systemd.ready()
        self.has_failed_reload = reloaded.exception() is not None
        if self.has_failed_reload:
            log.error("reload_failed", error=str(reloaded.exception()))
        else:
            daemon = self._engine.status().config.daemon
            logs.configure(daemon.log_level, daemon.log_format)
            log.info("reloaded", jobs=reloaded.result()["jobs"])

    def on_turn(self, status: Status) -> None:
        super().on_turn(status)
        self._systemd.feed_watchdog()
        self._trimmer.trim_if_due()
        self.longest_sleep = self._usual_sleep if self._systemd.catch_up() else _RESEND_AFTER
        # A time that fired while the store could not be written is asked for again afterwards.
        if status.jobs is not self._jobs:
            self._jobs, self._next_due = status.jobs, _next_due(status)
        self._scheduler.fire_at(None if status.trouble else self._next_due)
        if status.is_stopping and not self._has_said_stopping:
            self._has_said_stopping = True
            self._systemd.stopping(self.stop_grace)
        now, state = time.monotonic(), (status.changes, status.trouble, self._outputs.revision)
        if state != self._said and (now >= self._status_at or not status.in_flight):
            self._status_at, self._said = now + _STATUS_EVERY, state
            if not self._systemd.status(lambda: _one_line(status, self.output_errors())):
                self._said = None


def _next_due(status: Status) -> float | None:
    return min((job.next_run_at for job in status.jobs.values() if job.next_run_at), default=None)


def _one_line(status: Status, output_errors: dict[str, dict[str, str]]) -> str:
    if status.trouble or status.is_paused:
        return f"Waiting: {status.trouble}" if status.trouble else "Paused"
    running = [
        f"{job.name} {'paused' if job.is_paused else 'running'}: {job.totals.ok} ok, {job.totals.queued} queued"
        for job in status.jobs.values()
        if job.run
    ]
    first = min(
        (job for job in status.jobs.values() if job.next_run_at), key=lambda job: job.next_run_at or 0, default=None
    )
    failing = [f"{name} of {job} is failing" for job, errors in output_errors.items() for name in errors]
    warned = [
        f"{job.name}: {', '.join(dict.fromkeys(warning['code'] for warning in job.finished.warnings))}"
        for job in status.jobs.values()
        if job.finished and job.finished.warnings
    ]
    doing = "; ".join([*failing, *running][:5]) or "Idle"
    if doing == "Idle" and first:
        doing += f" until {clock_face(first.next_run_at or 0, first.settings.timezone)}"
    more = f" and {counted(len(warned) - 5, 'more job')}" if len(warned) > 5 else ""
    return f"{doing}. Warnings for {'; '.join(warned[:5])}{more}" if warned else doing
