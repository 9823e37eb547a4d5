"""Which changes of a job and its run may commit in shared mode, beside other nodes' pages."""

from msgspec.structs import replace

from crawld.engine.jobs.job import ActiveJob

_PROGRESS_EVERY = {True: 1.0, False: 5.0}  # by the leader and by the others, which so keep out of each other's way
_LARGEST_BATCH = 256  # of a job with `max_pages`
_NOTES = (
    "probe_origins",
    "software",
    "feeds",
    "rendered_kinds",
    "login_tries",
    "login_problem",
    "login_refused",
    "reviewed",
)
# Another node that sees one of these raised does not raise it again, so only a writer that is alone may lower it.
_CALLS_FOR_BACKGROUND_TASKS = ("has_pending_links", "widened", "narrowed")
_NOTES_OF_A_RUN = ("progress_at", "spent", "swept")


def may_be_shared(before: ActiveJob | None, after: ActiveJob) -> bool:
    """Whether nothing has changed that another node's open transaction goes by."""
    if before is None or after.finished is not before.finished or (before.run is None) != (after.run is None):
        return False
    if any(getattr(before.record, name) and not getattr(after.record, name) for name in _CALLS_FOR_BACKGROUND_TASKS):
        return False
    record = replace(
        before.record, **{name: getattr(after.record, name) for name in _NOTES + _CALLS_FOR_BACKGROUND_TASKS}
    )
    run = before.run and replace(before.run, **{name: getattr(after.run, name) for name in _NOTES_OF_A_RUN})
    return (record, run) == (after.record, after.run)


def is_progress_due(noted_at: float | None, now: float, *, is_leader: bool) -> bool:
    """All nodes share the run's row, so they seldom write it."""
    return abs(now - (noted_at or 0)) >= _PROGRESS_EVERY[is_leader]


def is_far_from_max_pages(job: ActiveJob, batch: int, peers: int) -> bool:
    """Each peer has at most one batch open, which this transaction cannot see. All of them together must fit."""
    if job.settings.max_pages is None or not peers:
        return True
    return batch <= _LARGEST_BATCH and job.pages_left >= batch + peers * _LARGEST_BATCH
