"""`crawld serve`: runs the config's jobs on their schedules until it is stopped."""

import os
from functools import partial

import structlog

from crawld.engine import configure, plans
from crawld.engine.crawl import Crawl
from crawld.engine.orders import Steps
from crawld.errors import UsageError
from crawld.model.times import counted, rfc3339
from crawld.service import commands, logs
from crawld.service.daemon import Daemon, tune_process
from crawld.service.scheduler import Scheduler
from crawld.service.signals import Signals
from crawld.service.systemd import Systemd
from crawld.settings import config as configs
from crawld.settings.config import Config
from crawld.version import VERSION

log = structlog.get_logger()

_NEED_RESTART = ("state", "store", "node", "lease", "socket", "dashboard")
_STATUS_EVERY = 1.0


def serve(config: Config, signals: Signals) -> None:
    logs.configure(config.daemon.log_level, config.daemon.log_format)
    plans.for_daemon(config, [])  # a wrong config must not get as far as the state
    with commands.opened(config, config.daemon.socket_path) as crawl:
        crawl.is_serving = True
        with Service(crawl) as service:
            with crawl.transaction():
                configure.apply_all(crawl, plans.for_daemon(config, crawl.store.jobs()), overrule=False)
            tune_process()
            service.serve(signals)


class Service(Daemon):
    mode = "serve"

    def __init__(self, crawl: Crawl) -> None:
        super().__init__(crawl)
        self._systemd = Systemd()
        self._scheduler = Scheduler(lambda: self.submit("schedule", self._fire))
        self._status_at = 0.0
        self._has_said_stopping = False
        if crawl.node:
            crawl.node.on_keeping = partial(configure.adopt, crawl)
        hooks = self.engine.hooks
        hooks.on_clock_jump = lambda: self.submit("schedule", self._fire)
        hooks.longest_sleep = min(hooks.longest_sleep, self._systemd.feed_every)

    def serve(self, signals: Signals) -> None:
        jobs = [job.name for job in self.engine.crawl.fetching_jobs]
        log.info("serving", version=VERSION, pid=os.getpid(), state=str(self.state), jobs=jobs)
        self._systemd.notify("READY=1")
        try:
            self.run(signals)
        finally:
            self._scheduler.close()
        log.info("stopped")

    def _next_due(self) -> float | None:
        return min(
            (j.record.next_run_at for j in self.engine.crawl.fetching_jobs if j.record.next_run_at), default=None
        )

    def _fire(self, crawl: Crawl) -> Steps:
        for job in crawl.fetching_jobs:
            configure.fire_if_due(crawl, job)
        crawl.after_commit(lambda: self._scheduler.fire_at(self._next_due(), again=True))
        yield from ()
        return {}

    def reload(self, crawl: Crawl) -> Steps:
        self._systemd.reloading()
        try:
            config = configs.load(crawl.config.path, crawl.config.overrides)
            for key in _NEED_RESTART:
                if getattr(config.daemon, key) != getattr(crawl.config.daemon, key):
                    raise UsageError(f"{config.path}: {key}: this cannot change without a restart")
            planned = plans.for_daemon(config, crawl.store.jobs())
            crawl.use(config)
        except UsageError as error:
            raise UsageError(f"{error} (the old config stays in force)") from None
        finally:
            self._systemd.notify("READY=1")
        configure.apply_all(crawl, planned, overrule=True)
        self.engine.pool.resize(config.daemon.threads, config.daemon.processes)
        logs.configure(config.daemon.log_level, config.daemon.log_format)
        names = [plan.name for plan in planned]
        crawl.after_commit(lambda: log.info("reloaded", jobs=names))
        yield from ()
        return {"reloaded": True, "config": str(config.path) if config.path else None, "jobs": names}

    def _on_turn(self) -> None:
        super()._on_turn()
        engine = self.engine
        self._systemd.feed_watchdog()
        # A time that fired while the store could not be written is asked for again afterwards.
        self._scheduler.fire_at(None if engine.trouble else self._next_due())
        if engine.is_stopping and not self._has_said_stopping:
            self._has_said_stopping = True
            self._systemd.stopping(engine.crawl.config.daemon.stop_grace)
        if (now := engine.crawl.clock.now()) >= self._status_at or not engine.dispatcher.in_flight:
            self._status_at = now + _STATUS_EVERY
            self._systemd.status(self._one_line())

    def _one_line(self) -> str:
        engine, crawl = self.engine, self.engine.crawl
        if engine.trouble or crawl.is_paused:
            return f"Waiting: {engine.trouble}" if engine.trouble else "Paused"
        running = [
            f"{job.name} {'paused' if job.record.paused else 'running'}: {job.totals.ok} ok, {job.totals.queued} queued"
            for job in crawl.fetching_jobs
            if job.run
        ]
        due = self._next_due()
        warned = [
            f"{job.name}: {', '.join(dict.fromkeys(warning['code'] for warning in job.finished.warnings))}"
            for job in crawl.fetching_jobs
            if job.finished and job.finished.warnings
        ]
        doing = "; ".join(running[:5]) or (f"Idle until {rfc3339(due)}" if due else "Idle")
        more = f" and {counted(len(warned) - 5, 'more job')}" if len(warned) > 5 else ""
        return f"{doing}. Warnings for {'; '.join(warned[:5])}{more}" if warned else doing
