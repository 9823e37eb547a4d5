"""Jobs, their runs and counts, and how far their outputs are."""

from collections import Counter

from crawld.model.records import Cursor, Delivery, Job, Notice, Run, Totals
from crawld.store.queries.base import Queries
from crawld.store.tables import CURSORS, JOBS, NOTICES, RUNS
from crawld.store.url_counters import Counters, totals_of


class JobQueries(Queries):
    def jobs(self, *, deleted_too: bool = False) -> list[Job]:
        return [job for job in self._all(JOBS, "jobs") if deleted_too or not job.deleted]

    def job_named(self, name: str) -> Job | None:
        """Also one that was purged."""
        return self._one(JOBS, "job_named", name=name)

    def renamed_jobs(self) -> dict[str, str]:
        """Their names, by their keys."""
        return dict(self.db.rows("renamed_jobs"))

    def jobs_numbered(self, ids: list[int]) -> list[Job]:
        return self._all(JOBS, "jobs_numbered", ids=ids)

    def unfinished_run(self, job: Job) -> Run | None:
        run = self.run(job.id, job.last_run)
        return run if run and run.finished_at is None else None

    def run(self, job: int, number: int) -> Run | None:
        return self._one(RUNS, "run", job=job, number=number)

    def last_finished_run(self, job: int) -> Run | None:
        return self._one(RUNS, "last_finished_run", job=job)

    def latest_runs(self, job: int) -> list[Run]:
        """The last two, of which the first may be unfinished."""
        return self._all(RUNS, "latest_runs", job=job)

    def recent_full_runs(self, job: int, limit: int) -> list[Run]:
        """That have finished, the oldest first."""
        return self._all(RUNS, "recent_full_runs", job=job, limit=limit)[::-1]

    def runs(self, job: int) -> list[Run]:
        return self._all(RUNS, "runs", job=job)

    def run_times(self, job: int) -> list[tuple[int, bool, float, float | None]]:
        """Each run's number, whether it is full, and when it started and finished."""
        return self.db.rows("run_times", job=job)

    def run_counts(self, job: int, run: int) -> dict[str, int]:
        return dict(self.db.rows("run_counts", job=job, run=run))

    def counters(self, job: int) -> Counters:
        return Counter({row[:-1]: row[-1] for row in self.db.rows("counters", job=job)})

    def totals(self, job: int, since_run: int) -> Totals:
        return totals_of(self.counters(job), since_run)

    def has_urls(self, job: int) -> bool:
        return bool(self.db.rows("counters", job=job))

    def notices(self, job: int) -> list[Notice]:
        return self._all(NOTICES, "notices", job=job)

    def notice(self, notice_id: str) -> Notice | None:
        return self._one(NOTICES, "notice", id=notice_id)

    def undelivered(self, job: int, output: str, after: int, limit: int) -> list[tuple[int, Delivery]]:
        """The ids of the pages that the output has failed on, each with the change that it was to hear of."""
        return self.db.rows("undelivered", job=job, output=output, after=after, limit=limit)

    def count_undelivered(self, job: int, output: str) -> int:
        return int(self.db.value("count_undelivered", job=job, output=output))

    def cursors(self, job: int) -> dict[str, Cursor]:
        return {cursor.name: cursor for cursor in self._all(CURSORS, "cursors", job=job)}
