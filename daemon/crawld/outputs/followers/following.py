"""Runs each output of a job in a thread of its own, where it can neither slow nor break the crawl."""

import threading
from collections.abc import Callable

import structlog

from crawld.engine.commands import Command, Reply
from crawld.errors import CrawldError
from crawld.rules import politeness
from crawld.settings.schema import DaemonSettings
from crawld.store.reader import Reader

log = structlog.get_logger()

Commit = Callable[[Command], Reply]

_BREATHER = 0.25  # lets work pile up, so that it is done in batches
_FIRST_WAIT = 1.0


class Output:
    """Something that is kept up with a job's log."""

    name: str

    def step(self, store: Reader) -> bool:
        """Does some of what is due, durably. False if nothing was. It is called again after it raises."""
        raise NotImplementedError

    def interrupt(self) -> None:
        """Ends a step that could take long. Called from another thread."""


class Follower:
    """Owns an output's thread and connection, and its present error."""

    def __init__(
        self, job: str, output: Output, place: DaemonSettings, on_rest: Callable[[], None], after: "Follower | None"
    ) -> None:
        """`after` is a stopped follower that may still be writing to the same place."""
        self.job = job
        self.output = output
        self.error: str | None = None
        self.failures = 0
        self._place = place
        self._store: Reader | None = None
        self._on_rest = on_rest
        self._changed = threading.Condition()
        self._wanted = 1
        self._reached = 0
        self._is_stopped = False
        self._thread = threading.Thread(target=self._follow, args=(after,), name=output.name, daemon=True)
        self._thread.start()

    @property
    def has_caught_up(self) -> bool:
        return self._reached == self._wanted

    def wake(self) -> None:
        with self._changed:
            if self.has_caught_up:
                self._changed.notify()
            self._wanted += 1

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify()
        self.output.interrupt()

    def _follow(self, after: "Follower | None") -> None:
        if after:
            after._thread.join()
        while not self._is_stopped:
            wanted = self._wanted
            try:
                self._store = self._store or Reader.open(self._place)
                while not self._is_stopped and self.output.step(self._store):
                    self.error, self.failures = None, 0
                self.error, self.failures, self._reached = None, 0, wanted
            except Exception as error:
                self._note(error)
                self._disconnect()
            self._on_rest()
            with self._changed:
                pause = politeness.doubled(_FIRST_WAIT, self.failures - 1) if self.failures else _BREATHER
                self._changed.wait_for(lambda: self._is_stopped, pause)
                self._changed.wait_for(lambda: self._is_stopped or not self.has_caught_up)
        self._disconnect()

    def _disconnect(self) -> None:
        if self._store:
            self._store.close()
        self._store = None

    def _note(self, error: Exception) -> None:
        self.failures += 1
        self.error = str(error) if isinstance(error, CrawldError | OSError) else f"{type(error).__name__}: {error}"
        if not self._is_stopped:
            log.error("output_failed", job=self.job, output=self.output.name, error=self.error)
