"""Notices that a site which was down is back."""

from collections.abc import Iterator

from crawld.engine.jobs.job import ActiveJob
from crawld.model.findings import finding
from crawld.model.records import Finding
from crawld.model.times import counted


def given_up(warnings: list[Finding]) -> Finding | None:
    return next((warning for warning in warnings if warning["code"] == "given_up"), None)


def follow(job: ActiveJob, warnings: list[Finding]) -> Iterator[Finding]:
    """Yields the hint that the last run's outage is over."""
    last, now = job.finished, given_up(warnings)
    if last is None or (before := given_up(last.warnings)) is None:
        return
    back = [origin for origin in before["examples"] if not now or origin not in now["examples"]]
    is_all_named = now is None or now["count"] == len(now["examples"])
    if back and is_all_named and job.totals.ok and not (job.run and job.run.ending):
        count = before["count"] if now is None else len(back)
        what = back[0] if count == 1 else f"{counted(count, 'origin')}, such as {back[0]},"
        yield finding("site_back", count, back, f"{what} {'is' if count == 1 else 'are'} back.")
