"""The feed of changes."""

from collections.abc import Iterator
from typing import Any

from crawld.exceptions import NotFoundError, PrunedError, UsageError
from crawld.model.records import Job, LogEntry
from crawld.model.times import rfc3339
from crawld.outputs import lookup
from crawld.store.reader import Reader

_STEP = 1000


def as_json(entry: LogEntry, job: str) -> dict[str, Any]:
    change = {"seq": entry.seq, "job": job, "run": entry.run, "url": entry.url, "at": rfc3339(entry.at)}
    extra = {"moved": {"final_url": entry.final_url}, "removed": {"reason": entry.reason}}
    return change | {"change": entry.change} | extra.get(entry.change or "", {})


def entries(store: Reader, after: int, job: int | None = None, run: int | None = None) -> Iterator[LogEntry]:
    while batch := store.feed(after, _STEP, job, run):
        yield from batch
        after = batch[-1].seq


def check_cursor(store: Reader, jobs: list[Job], since: int) -> None:
    if since > (last := store.last_seq()):
        raise PrunedError(f"seq {since} lies ahead of this store, whose last is {last}; start over from an export")
    gaps = store.feed_gaps()
    for job in jobs:
        if gap := next((gap for gap in gaps if gap.has(job.id, since)), None):
            cause = f"{job.name} was purged and made anew" if gap.job else "the store was restored from an older copy"
            raise PrunedError(f"{cause}, so the changes since seq {since} are not all there; start over from an export")
        if since < job.pruned_seq:
            raise PrunedError(
                f"the changes of {job.name} up to seq {job.pruned_seq} have been pruned; "
                "start over from `crawld export`, which reports the seq to go on from"
            )


def changes(store: Reader, job_name: str | None, run: int | None, since: int | None) -> Iterator[dict[str, Any]]:
    """All after `since`, or else those of one run, by default each job's last. Call it within a settled snapshot."""
    jobs = lookup.jobs(store, job_name, deleted_too=since is not None)
    if since is not None:
        if run is not None:
            raise UsageError("give --run or --since, not both")
        check_cursor(store, jobs, since)
        names = {job.id: job.name for job in jobs}
        found = entries(store, since, jobs[0].id if job_name else None)
        return (as_json(entry, names[entry.job]) for entry in found if entry.change)
    if run is not None:
        jobs = [job for job in jobs if store.run(job.id, run)]
        if not jobs:
            raise NotFoundError(f"there is no run {run}; `crawld runs` lists those that are kept")
    return (
        as_json(entry, job.name)
        for job in jobs
        for entry in entries(store, 0, job.id, run or job.last_run)
        if entry.change
    )
