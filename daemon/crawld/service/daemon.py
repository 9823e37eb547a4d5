"""A running engine with its control socket, signals and outputs: what `serve` and `crawl` share."""

import contextlib
import gc
import os
import resource
import signal
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, Self

import structlog

from crawld.engine import orders
from crawld.engine.crawl import Crawl
from crawld.engine.loop import Engine
from crawld.engine.orders import Answer, Order, Steps
from crawld.engine.waiting import STALLED
from crawld.errors import CrawldError, StoreError
from crawld.model.records import NodeFacts
from crawld.outputs import status
from crawld.outputs.status import Live
from crawld.service import sockets
from crawld.service.dashboard import access
from crawld.service.dashboard.background import LinkFindings
from crawld.service.listener import Listener
from crawld.service.outlets import Outlets
from crawld.service.signals import Signals
from crawld.settings.schema import DaemonSettings, parse
from crawld.store.reader import Reader
from crawld.version import VERSION

log = structlog.get_logger()

_PROGRESS_EVERY = 30.0
_FACTS_EVERY = 0.25
_STATUS_TIMEOUT = 60.0


def tune_process() -> None:
    """For a process that is crawld's alone."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536)), hard))
    gc.freeze()
    gc.set_threshold(50_000)


class Daemon:
    mode: str

    def __init__(self, crawl: Crawl) -> None:
        self.place = crawl.config.daemon
        self.state = self.place.state
        self._socket_path = crawl.config.daemon.socket_path
        self.engine = Engine(crawl)
        self.engine.hooks.on_turn = self._on_turn
        self.outlets = Outlets(self.engine)
        self._progress_at = crawl.clock.now() + _PROGRESS_EVERY
        self._facts_at = 0.0
        self._listeners: list[Listener] = []
        self._findings = LinkFindings(self.place)
        self.dashboard: str | None = None  # its URL, without the token

    def __enter__(self) -> Self:
        try:
            self._listeners.append(Listener(sockets.listen(self._socket_path), self._api))
            if address := self.engine.crawl.config.daemon.dashboard:
                token, listening = access.token(self.state, create=True), access.listen(*address)
                self.dashboard, bound = access.url_of(listening), listening.getsockname()[:2]
                self._listeners.append(Listener(listening, partial(self._site, token, address[0], bound)))
                log.info("dashboard", url=self.dashboard, hint="`crawld dashboard` prints the link to open")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.outlets.close()
        self.engine.close()
        self._findings.close()
        if self._listeners:
            self._socket_path.unlink(missing_ok=True)
        for listener in self._listeners:
            listener.close()

    def _api(self) -> Any:
        from crawld.service import api

        return api.application(self)

    def _site(self, token: str, host: str, bound: tuple[str, int]) -> Any:
        from crawld.service.dashboard import site

        return site.application(self, self._findings, token, host, bound)

    def threads_order(self, threads: Any) -> Order:
        """Sets the number of threads until the next start or reload."""
        count = parse(DaemonSettings, {"threads": threads}).threads

        def set_threads(crawl: Crawl) -> Steps:
            crawl.use(replace(crawl.config, daemon=replace(crawl.config.daemon, threads=count)))
            yield from ()
            return {"threads": count}

        return set_threads

    def run(self, signals: Signals | None, is_done: Callable[[], bool] = lambda: False) -> None:
        if signals:
            signals.pass_to(self._on_signal)
        self.engine.run(is_done)

    def stop(self) -> None:
        self.engine.stop()

    def reload(self, crawl: Crawl) -> Steps:
        raise CrawldError("this is a foreground crawl, which cannot reload; stop it and start it again")
        yield

    def _on_signal(self, number: int) -> None:
        if number == signal.SIGTERM:
            self.stop()
        elif number == signal.SIGHUP:
            self.submit("reload", self.reload)
        else:
            is_pause = number == signal.SIGUSR1
            self.submit(
                "pause" if is_pause else "resume", partial(orders.set_paused, paused=is_pause, job=None, host=None)
            )

    def submit(self, name: str, order: Order) -> None:
        """An order that no one waits for."""

        def report(future: Future[Answer]) -> None:
            if error := future.exception():
                log.error(f"{name}_failed", error=str(error))

        self.engine.post(lambda: self.engine.submit(order).add_done_callback(report))

    def _on_turn(self) -> None:
        self.outlets.update()
        crawl = self.engine.crawl
        if crawl.node and (crawl.clock.monotonic() >= self._facts_at or not self.engine.dispatcher.in_flight):
            self._facts_at = crawl.clock.monotonic() + _FACTS_EVERY
            crawl.node.publish(self._facts())
        if (now := crawl.clock.now()) >= self._progress_at:
            self._progress_at = now + _PROGRESS_EVERY
            for job in crawl.fetching_jobs:
                if job.run and (rate := self.engine.activity.rate(job.name, now)):
                    counts = {name: getattr(job.totals, name) for name in ("queued", "ok", "failed", "skipped")}
                    log.info("progress", job=job.name, run=job.run.number, **counts, rate=round(rate, 1))

    def live(self) -> Live:
        live = self.engine.ask(self._live, _STATUS_TIMEOUT)
        if trouble := self.engine.store_trouble:
            raise StoreError(f"this node (pid {os.getpid()}) has stopped fetching, and keeps trying: {trouble}")
        return live

    def _facts(self) -> NodeFacts:
        engine, crawl = self.engine, self.engine.crawl
        trouble = engine.disk_trouble or engine.dispatcher.network.trouble(crawl.clock.now())
        return NodeFacts(
            version=VERSION,
            pid=os.getpid(),
            threads=crawl.config.daemon.threads,
            in_flight=len(engine.dispatcher.in_flight),
            trouble="it is stopping" if engine.is_stopping else trouble,
            rates={job.name: engine.activity.rate(job.name, crawl.clock.now()) for job in crawl.fetching_jobs},
            disputes={job.name: job.disputed for job in crawl.living_jobs if job.disputed},
            output_errors=self.outlets.errors(),
        )

    def _live(self) -> Live:
        engine, network = self.engine, self.engine.dispatcher.network
        return Live(
            mode=self.mode,
            node=engine.crawl.node.name if engine.crawl.node else None,
            facts=self._facts(),
            dashboard=self.dashboard,
            disk_trouble=engine.disk_trouble,
            network_fault=network.last_fault if network.down_since is not None else None,
            network_retry=network.retry_at,
            waits={} if engine.store_trouble else engine.long_waits(),
        )

    def ailment(self) -> str | None:
        """For the engine's thread: what keeps the daemon from being healthy."""
        if trouble := self.engine.trouble:
            return trouble
        stalled = [name for name, wait in self.engine.long_waits().items() if wait is STALLED]
        if stalled:
            log.error("stalled", jobs=stalled, detail=STALLED.detail)
        return STALLED.detail if stalled else None

    def status(self) -> dict[str, Any]:
        live = self.live()
        with Reader.open(self.place) as store, store.snapshot():
            return status.status(store, store.jobs(), live)
