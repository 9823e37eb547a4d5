"""All that the API and the dashboard can do to a running daemon."""

import math
import os
from abc import ABC, abstractmethod
from typing import Any

from crawld.engine.commands import Command, Reply
from crawld.engine.status import Report
from crawld.exceptions import StoreError
from crawld.outputs.reports import status
from crawld.outputs.reports.status import Live
from crawld.settings.schema import DaemonSettings
from crawld.store.reader import Reader

_STATUS_TIMEOUT = 60.0


class Controls(ABC):
    """For any thread."""

    mode: str
    location: DaemonSettings
    dashboard: str | None = None  # its URL, without the token
    has_failed_reload = False  # the latest one
    only_job: str | None = None  # of a foreground crawl
    watched_at = -math.inf  # when a browser last showed the dashboard, by the monotonic clock

    @abstractmethod
    def execute(self, command: Command) -> Reply:
        """Returns when it is durable."""

    @abstractmethod
    def report(self, timeout: float | None = None) -> Report: ...

    @abstractmethod
    def reload(self) -> Reply: ...

    @abstractmethod
    def are_outputs_settled(self, job: str, run: int) -> bool:
        """Whether this daemon's outputs have all of that run, or keep failing."""

    @abstractmethod
    def stop(self) -> None: ...

    @property
    @abstractmethod
    def stop_grace(self) -> float: ...

    def live(self) -> Live:
        report = self.report(_STATUS_TIMEOUT)
        if trouble := report.status.store_problem:
            raise StoreError(f"this node (pid {os.getpid()}) has stopped fetching, and keeps trying: {trouble}")
        return Live(
            mode=self.mode,
            node=report.node,
            facts=report.facts,
            dashboard=self.dashboard,
            disk_problem=report.status.disk_problem,
            network_fault=report.status.network_fault,
            network_retry=report.network_retry,
            waits=report.waits,
        )

    def status(self) -> dict[str, Any]:
        live = self.live()
        with Reader.open(self.location) as store, store.snapshot():
            return status.status(store, store.jobs(), live)
