"""A run waits for its job's `processor`, so that the URLs which that returns are fetched in the same run."""

from crawld.engine.clock import Clock
from crawld.engine.jobs.job import ActiveJob
from crawld.store.reader import Reader

# For how long its cursor may stand still: if it has never returned a URL, and if it has.
_PATIENCE, _LONG_PATIENCE = 10.0, 600.0


class Awaiting:
    """Owns since when each processor's cursor has stood where it is."""

    def __init__(self, store: Reader, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._stands: dict[int, tuple[tuple[int, int], float]] = {}

    def holds_up(self, job: ActiveJob) -> bool:
        if not (job.settings.processor and job.run and job.run.phase == "closing") or job.run.ending:
            return False
        cursor = self._store.cursors(job.id).get("processor")
        if cursor is None or not self._store.backlog(cursor, job.run.number, 1):
            return False
        place, now = (job.run.number, cursor.seq), self._clock.now()
        if self._stands.get(job.id, (None,))[0] != place:
            self._stands[job.id] = place, now
        return now - self._stands[job.id][1] < (_LONG_PATIENCE if cursor.state.get("leads_on") else _PATIENCE)
