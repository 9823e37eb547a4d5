"""An output of a job, which follows its log, and how it is doing."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple

import structlog

from crawld.engine.commands import Command, Reply
from crawld.engine.status import JobStatus
from crawld.exceptions import CrawldError
from crawld.outputs.omissions import Omissions
from crawld.rules import politeness
from crawld.settings.config import Config
from crawld.store.reader import Reader

log = structlog.get_logger()

Commit = Callable[[Command], Reply]
Borrow = Callable[[], AbstractContextManager[Reader]]  # lends a connection, which no one should keep while waiting

_BREATHER = 0.25  # lets work pile up, so that it is done in batches
_FIRST_WAIT = 1.0


class PostponedError(CrawldError):
    """An output must not be tried again for a while."""

    def __init__(self, problem: str, seconds: float) -> None:
        super().__init__(problem)
        self.seconds = seconds


class Output:
    """Something that is kept up with a job's log."""

    name: str
    lasting_error: str | None = None  # of something that it has given up, until it next succeeds
    retry_at = math.inf  # when it wants a turn though the log has no news, on the monotonic clock
    longest_step = math.inf  # one that takes longer seems to hang
    has_a_timeout = False  # which ends such a step

    def step(self, borrow: Borrow) -> bool:
        """Does some of what is due, durably. False if nothing was. It is called again after it raises."""
        raise NotImplementedError

    def interrupt(self) -> None:
        """Ends a step that could take long. Called from another thread."""


@dataclass(frozen=True)
class OutputContext:
    """What a job's outputs are set up from."""

    job: JobStatus
    config: Config
    commit: Commit
    is_ready: Callable[[int], bool]  # whether the verdict on a run has taken in how the other outputs fared
    wake_channels: Callable[[], None]  # for an output that notices wait for. Any thread may call it


class Setup(NamedTuple):
    """An output that a job asks for."""

    name: str
    key: Hashable  # the output is made anew when this changes
    make: Callable[[], Output]


def log_omissions(job: str, output: Output, omissions: Omissions) -> None:
    for reason in omissions.reasons:
        log.error("page_left_out", job=job, output=output.name, error=reason)


class OutputRunner:
    """Owns an output, its present error, and whether it has work. The OutputScheduler gives it its turns."""

    def __init__(self, job: str, output: Output, after: "OutputRunner | None") -> None:
        """`after` is a stopped output that may still be writing to the same place."""
        self.job = job
        self.output = output
        self._error: str | None = output.lasting_error
        self._step_began: float | None = None
        self.failures = 0
        self.postponed_by = 0.0
        self.is_stopped = False
        self._place: threading.Lock = after._place if after else threading.Lock()
        self._wanted = 0
        self._reached = 0

    @property
    def is_hanging(self) -> bool:
        began = self._step_began
        return began is not None and time.monotonic() - began > self.output.longest_step

    @property
    def error(self) -> str | None:
        return f"it has not moved on for over {self.output.longest_step:.0f} s" if self.is_hanging else self._error

    @property
    def has_caught_up(self) -> bool:
        return self._reached == self._wanted

    @property
    def pause(self) -> float:
        """After a turn."""
        return (
            max(politeness.doubled(_FIRST_WAIT, self.failures - 1), self.postponed_by) if self.failures else _BREATHER
        )

    def note_news(self) -> None:
        self._wanted += 1

    def stop(self) -> None:
        self.is_stopped = True
        self.output.interrupt()

    def catch_up(self, borrow: Borrow) -> None:
        with self._place:
            wanted = self._wanted
            try:
                while not self.is_stopped and self._step(borrow):
                    self._error, self.failures = self.output.lasting_error, 0
                self._error, self.failures, self._reached = self.output.lasting_error, 0, wanted
            except Exception as error:
                self._note(error)

    def _step(self, borrow: Borrow) -> bool:
        self._step_began = time.monotonic()
        try:
            return self.output.step(borrow)
        finally:
            self._step_began = None

    def _note(self, error: Exception) -> None:
        self.failures += 1
        self.postponed_by = error.seconds if isinstance(error, PostponedError) else 0.0
        self._error = str(error) if isinstance(error, CrawldError | OSError) else f"{type(error).__name__}: {error}"
        if not self.is_stopped:
            log.error("output_failed", job=self.job, output=self.output.name, error=self.error)
