"""How a crawl has ended, as `crawl` and `run --wait` tell it."""

from typing import Any, Literal

from crawld.model.records import Job
from crawld.outputs.reports import lists
from crawld.store.reader import Reader

Ending = Literal["finished", "nothing_new", "interrupted", "network"]


def has_finished(store: Reader, job: Job, number: int) -> bool:
    return (run := store.run(job.id, number)) is not None and run.finished_at is not None


def _as_it_ended(counts: dict[str, int]) -> dict[str, Any]:
    def reasons(outcome: str) -> dict[str, int]:
        return {name.partition(".")[2]: count for name, count in counts.items() if name.startswith(f"{outcome}.")}

    return {
        "queued": 0,
        "undecided": 0,
        "stale": counts.get("stale", 0),
        "failures": reasons("failed") | reasons("suspect"),
        "skips": reasons("skipped"),
        "success_rate": None,
    }


def of_run(
    store: Reader, job: Job, number: int, facts: dict[str, Any], ended: Ending, network_fault: str | None = None
) -> dict[str, Any]:
    """`facts` are the job's status."""
    run = store.run(job.id, number)
    own = lists.run_summary(store, job, run) if run else None
    if own and job.full_run > number:  # the job's counts are the next run's by now
        facts = facts | {key: own[key] for key in ("run", "ok", "redirect", "suspect", "failed", "gone", "skipped")}
        facts |= _as_it_ended(store.run_counts(job.id, number))
    if number and not has_finished(store, job, number):  # the verdict on an earlier run says nothing of this one
        facts = facts | {"verdict_run": None, "warnings": [], "hints": []}
    elif own and facts["verdict_run"] != number:
        facts = facts | {"verdict_run": number, "warnings": own["warnings"], "hints": own["hints"]}
    about = {"job": job.name, "ended": ended, "network_fault": network_fault if ended == "network" else None}
    return about | facts | {"state": str(store.state), "last_run": own}
