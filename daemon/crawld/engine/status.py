"""How the engine stands, as values that any thread may keep."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from crawld.engine.jobs.recipients import Recipients
from crawld.engine.waits import Wait
from crawld.model.records import NodeFacts, Run, Totals
from crawld.settings.config import Config
from crawld.settings.schema import JobSettings

HISTORY_SECONDS = 120


@dataclass(frozen=True)
class JobStatus:
    """Of a job that fetches in this process."""

    name: str
    settings: JobSettings
    is_paused: bool
    run: int | None  # the unfinished one
    finished: Run | None
    totals: Totals
    next_run_at: float | None
    is_leader: bool
    writes_files: bool
    recipients: Recipients
    output_errors: Mapping[str, str]  # as they are stored


@dataclass(frozen=True)
class Status:
    """Cheap enough to take after every turn."""

    changes: int  # grows whenever anything has been committed, here or elsewhere
    config: Config
    jobs: Mapping[str, JobStatus]  # the same object until a job changes, as is each of its values
    disputes: Mapping[str, list[str]]  # by job, the settings in which this node differs from the store
    is_paused: bool
    is_stopping: bool
    disk_problem: str | None
    store_problem: str | None  # why the database cannot be used
    in_flight: int
    is_quiet: bool  # no request is out, and no result is unrecorded
    outage_rounds: int
    network_fault: str | None  # while our own network seems to be down

    @property
    def trouble(self) -> str | None:
        """Why nothing can be fetched."""
        return self.store_problem or self.disk_problem


@dataclass(frozen=True)
class Report:
    """The status, with what is worked out only when someone asks."""

    status: Status
    node: str | None
    facts: NodeFacts
    waits: Mapping[str, Wait]  # of the jobs that have done nothing for a while
    network_retry: float
    requests: Counter[tuple[str, str]]  # by job and class of response
    wire_bytes: Counter[str]
    workers: list[dict[str, Any]]
    latest: list[dict[str, Any]]
    problems: list[dict[str, Any]]
    history: dict[str, list[tuple[float, float]]]
    longest_turn: float


class Observer:
    """Whoever runs the engine. It is called in the engine's thread."""

    longest_sleep = 5.0

    def on_turn(self, status: Status) -> None:
        pass

    def on_clock_jump(self) -> None:
        pass

    def is_done(self) -> bool:
        """Asked whenever no command or background task is under way."""
        return False

    def output_errors(self) -> dict[str, dict[str, str]]:
        """By job and output, for the other nodes to show."""
        return {}
