"""How a job is doing, in a word and a line."""

from typing import Any, NamedTuple

from crawld.model.findings import title_of
from crawld.outputs.reports.lists import CHANGES
from crawld.store.reader import Reader

ORDER = ("failing", "warning", "paused", "running", "healthy", "new")
NEEDS_ATTENTION = ORDER[:2]


class Health(NamedTuple):
    word: str
    line: str = ""


def of(job: dict[str, Any], only_job: str | None, name: str) -> Health:
    """`job` is its part of the status."""
    titles = list(dict.fromkeys(title_of(each["code"]) for each in job["warnings"]))
    line = "".join(titles[:1]) + f", and {len(titles) - 1} more" * (len(titles) > 1)
    if job["abandoned"]:
        return Health("warning", "This crawld does not run it")
    is_decided = job["verdict_run"] and not job["unfinished"]
    if is_decided and not job["ok"] and (job["warnings"] or not job["pages"]):
        return Health("failing", line or "The last run fetched no page")
    if titles or job["output_errors"]:
        return Health("warning", line or "A message cannot be delivered")
    if any(each["problem"] for each in job["polls"]):
        return Health("warning", title_of("poll_failed"))
    if job["state"] == "paused" or (only_job not in (None, name) and job["unfinished"]):
        return Health("paused")
    if job["state"] != "idle":
        return Health("running", f"{job['ok']:,} fetched, {job['queued']:,} to go")
    return Health("healthy" if job["run"] else "new")


def nights(store: Reader, job: int, limit: int) -> list[dict[str, Any]]:
    """Its last full runs, for a chart."""
    found = []
    for run in store.recent_full_runs(job, limit):
        counts = store.run_counts(job, run.number)
        changes = sum(counts.get(kind, 0) for kind in CHANGES)
        word = "failing" if not counts.get("ok") else "warning" if run.warnings else "healthy"
        found.append({"run": run.number, "at": run.started_at, "changes": changes, "health": word})
    return found
