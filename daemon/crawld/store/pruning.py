"""Deletes what is no longer wanted, a bounded step at a time."""

from crawld.model.records import Job
from crawld.store import tables
from crawld.store.writer import Writer

_STEP = 2000


def crowded_urls(store: Writer, job: int, after: int, most: int) -> tuple[list[int], int | None]:
    """URLs with more than `most` answers, and where to go on, or None at the end."""
    first = tables.id_range(job)[0]
    after = max(after, first)
    query = "SELECT url FROM answers WHERE url > ? AND url <= ? GROUP BY url HAVING count(*) > ?"
    found = [url for (url,) in store.db.rows(query, after, after + _STEP, most)]
    return found, after + _STEP if after + _STEP < first + store.last_id(f"urls.{job}") else None


def trim_log(store: Writer, job: Job, before: float, last_seq: int) -> int:
    """Deletes some of the oldest entries, and notes in the job how far changes are missing."""
    old = []
    for entry in store.log(0, _STEP, job.id):
        if entry.at >= before or entry.seq > last_seq or (entry.run >= job.last_run and not job.deleted):
            break
        old.append(entry.seq)
        job.pruned_seq = entry.seq if entry.change else job.pruned_seq
    store.db.rows("DELETE FROM log WHERE seq IN ANY?", old)
    return len(old)


def trim_attempts(store: Writer, job: int, before_run: int) -> int:
    query = "DELETE FROM attempts WHERE url > ? AND url < ? AND run < ?"
    return store.db.change(query, *tables.id_range(job), before_run)


def trim_runs(store: Writer, job: int, before_run: int) -> int:
    store.db.rows("DELETE FROM run_counts WHERE job = ? AND run < ?", job, before_run)
    return store.db.change("DELETE FROM runs WHERE job = ? AND number < ?", job, before_run)


def delete_job_data(store: Writer, job: int) -> None:
    """All but its URLs, which go first, and its log, whose readers must learn of the purge."""
    for source in (*store.sources(job), *store.replaced_sources(job)):
        store.drop_source(source.id)
    for table in ("runs", "run_counts", "sites", "roots", "jars", "families", "marks", "notices"):
        store.db.rows(f"DELETE FROM {table} WHERE job = ?", job)
