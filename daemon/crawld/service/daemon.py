"""A running engine with its control socket, signals and outputs: what `serve` and `crawl` share."""

import signal
from concurrent.futures import Future
from functools import partial
from typing import Any, Self

import structlog

from crawld.control import sockets
from crawld.control.controls import Controls
from crawld.control.listener import Listener
from crawld.dashboard import access
from crawld.dashboard.background import LinkFindings
from crawld.dashboard.copies import CopyServer
from crawld.engine.commands import Command, Reload, Reply, SetPaused
from crawld.engine.loop import Engine
from crawld.engine.status import Observer, Report, Status
from crawld.service.job_outputs import JobOutputs
from crawld.service.signals import Signals

log = structlog.get_logger()


class Daemon(Controls, Observer):
    """Owns the listeners and the outputs. It knows the engine only by commands and by its status."""

    def __init__(self, engine: Engine) -> None:
        self.latest = engine.status()
        self.location = self.latest.config.daemon
        self.state = self.location.state
        self._engine = engine
        self._outputs = JobOutputs(engine, self.location)
        self._listeners: list[Listener] = []
        self._findings, self._copies = LinkFindings(self.location), CopyServer(self.location)

    def __enter__(self) -> Self:
        try:
            self._listeners.append(Listener(sockets.listen(self.location.socket_path), self._api))
            if address := self.location.dashboard:
                token, listening = access.token(self.state, create=True), access.listen(*address)
                self.dashboard, bound = access.url_of(listening), listening.getsockname()[:2]
                self._listeners.append(Listener(listening, partial(self._site, token, address[0], bound)))
                log.info("dashboard", url=self.dashboard, hint="`crawld dashboard` prints the link to open")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._outputs.close()
        self._engine.close()
        self._findings.close()
        self._copies.close()
        if self._listeners:
            self.location.socket_path.unlink(missing_ok=True)
        for listener in self._listeners:
            listener.close()

    def _api(self) -> Any:
        from crawld.control import api

        return api.application(self)

    def _site(self, token: str, host: str, bound: tuple[str, int]) -> Any:
        from crawld.dashboard import site

        return site.application(self, self._findings, self._copies, token, host, bound)

    # Controls

    def execute(self, command: Command) -> Reply:
        return self._engine.execute(command)

    def report(self, timeout: float | None = None) -> Report:
        return self._engine.report(timeout)

    def reload(self) -> Reply:
        return self._engine.awaited(self._begin_reload())

    def _begin_reload(self) -> Future[Reply]:
        log_failure("reload", refused := self._engine.submit(Reload()))
        return refused

    def are_outputs_settled(self, job: str, run: int) -> bool:
        return self._outputs.have_taken(job, run)

    def stop(self) -> None:
        self._engine.stop()

    @property
    def stop_grace(self) -> float:
        return self.latest.config.daemon.stop_grace

    # Running

    def run(self, signals: Signals | None) -> None:
        if signals:
            signals.pass_to(self._on_signal)
        self._engine.run(self)

    def _on_signal(self, number: int) -> None:
        """What is more than a post must not run in a signal handler."""
        if number == signal.SIGTERM:
            self.stop()
        elif number == signal.SIGHUP:
            self._engine.call_soon(self._begin_reload)
        else:
            name = "pause" if number == signal.SIGUSR1 else "resume"
            self._engine.call_soon(lambda: log_failure(name, self._engine.submit(SetPaused(name == "pause"))))

    def on_turn(self, status: Status) -> None:
        self.latest = status
        self._outputs.update(status)

    def output_errors(self) -> dict[str, dict[str, str]]:
        return self._outputs.errors()


def log_failure(name: str, reply: Future[Reply]) -> None:
    """For a command that no one waits for."""

    def report(_: Future[Reply]) -> None:
        if error := reply.exception():
            log.error(f"{name}_failed", error=str(error))

    reply.add_done_callback(report)
