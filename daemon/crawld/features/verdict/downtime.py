"""Follows a site that is down from run to run, so that the user hears of it once, and once when it is back."""

from collections.abc import Iterator

from crawld.engine.jobs.job import ActiveJob
from crawld.model.findings import finding
from crawld.model.records import Finding, Run
from crawld.model.times import counted

_OF_AN_OUTAGE = ("given_up", "failed", "seed_failed", "assets", "login_failed", "stale")


def given_up(warnings: list[Finding]) -> Finding | None:
    return next((warning for warning in warnings if warning["code"] == "given_up"), None)


def follow(job: ActiveJob, warnings: list[Finding]) -> Iterator[Finding]:
    """Gives `since_run` to the warnings that only repeat the last run's outage. Yields the hint that it is over."""
    last, now = job.finished, given_up(warnings)
    if last is None or (before := given_up(last.warnings)) is None:
        return
    if now and now["count"] <= before["count"] and set(now["examples"]) <= set(before["examples"]):
        _mark_repeated(warnings, last)
    back = [origin for origin in before["examples"] if not now or origin not in now["examples"]]
    is_all_named = now is None or now["count"] == len(now["examples"])
    if back and is_all_named and job.totals.ok and not (job.run and job.run.ending):
        count = before["count"] if now is None else len(back)
        what = back[0] if count == 1 else f"{counted(count, 'origin')}, such as {back[0]},"
        yield finding("site_back", count, back, f"{what} {'is' if count == 1 else 'are'} back.")


def _mark_repeated(warnings: list[Finding], last: Run) -> None:
    earlier = {warning["code"]: warning for warning in last.warnings}
    for warning in warnings:
        before = earlier.get(warning["code"])
        if before and warning["code"] in _OF_AN_OUTAGE and warning["count"] <= before["count"]:
            warning["since_run"] = before.get("since_run", last.number)
