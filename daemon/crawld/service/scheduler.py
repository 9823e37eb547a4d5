"""Fires runs through APScheduler. The due times live in the store, so it holds nothing that could be lost."""

from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler


class Scheduler:
    """Owns the one timer, which is set to the earliest due time of all jobs."""

    def __init__(self, fire: Callable[[], None]) -> None:
        """`fire` only posts to the engine, so it runs in the scheduler's own thread."""
        self._fire = fire
        self._due: float | None = None
        self._scheduler = BackgroundScheduler(timezone=UTC, executors={"default": DebugExecutor()})
        self._scheduler.start()

    def forget(self) -> None:
        """For after it has fired, or after a jump of the clock, which it sleeps through."""
        self._due = None

    def fire_at(self, due: float | None) -> None:
        if due == self._due:
            return
        self._due = due
        self._scheduler.remove_all_jobs()
        if due is not None:
            moment = datetime.fromtimestamp(due + 0.001, UTC)
            self._scheduler.add_job(self._fire, "date", run_date=moment, misfire_grace_time=None)

    def close(self) -> None:
        self._scheduler.shutdown(wait=False)
