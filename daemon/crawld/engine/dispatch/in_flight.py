"""A claim on its way through the workers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from crawld.engine.frontier.claims import Claim
from crawld.model.tasks import Result, Task


@dataclass(slots=True, eq=False)
class InFlightRequest:
    claim: Claim
    variant: int  # the job's, when it was sent
    sent_at: float = math.inf  # by the wall clock
    is_counted: bool = False  # its attempt was committed before the request
    is_pace_probe: bool = False  # its deadline is short, and missing that costs no attempt
    gets_credentials: bool = False
    was_turned_away: bool = False  # its scripts were, as if the session had ended
    result: Result | None = None  # of the request. A comparison with the stored copy may follow
    has_old_body: bool = False  # for that comparison
    is_alike: bool | None = None  # and what that has found

    @property
    def is_asset(self) -> bool:
        return self.claim.row is not None and self.claim.row.asset


class Workers(Protocol):
    """Every task gets one result, through the function that they were made with. `fetch.pool` has the real ones."""

    @property
    def is_quarantine_free(self) -> bool: ...
    def submit(self, task: Task, host: str) -> None: ...
    def submit_suspect(self, task: Task) -> None: ...
    def flush(self) -> None: ...
    def check(self) -> None: ...
    def resize(self, threads: int, processes: int | None) -> None: ...
    def cut_off(self) -> None: ...
    def close(self) -> None: ...


MakeWorkers = Callable[[int, int | None, Callable[[Result], None]], Workers]  # by threads and processes
