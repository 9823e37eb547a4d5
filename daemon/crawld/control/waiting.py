"""Tells a client that waits for a run whether that is over, by the same measure as a foreground crawl."""

from typing import Any

from msgspec import Struct

from crawld.control.controls import Controls
from crawld.control.queries import Count
from crawld.exceptions import CrawldError
from crawld.outputs import lookup
from crawld.outputs.reports import status, summary
from crawld.store.reader import Reader


class OfRun(Struct, forbid_unknown_fields=True):
    job: str
    run: Count


def summary_if_over(daemon: Controls, asked: OfRun) -> dict[str, Any]:
    """Empty until then."""
    engine, are_outputs_settled = daemon.report(60).status, daemon.are_outputs_settled(asked.job, asked.run)
    live = daemon.live()
    with Reader.open(daemon.location) as store, store.snapshot():
        job = lookup.one_job(store, asked.job)
        facts = status.status(store, [job], live)["jobs"][job.name]
        if facts["abandoned"] or (job.last_run < asked.run and not job.run_waiting):
            raise CrawldError(f"run {asked.run} of {job.name} was called off")
        if summary.has_finished(store, job, asked.run):
            return summary.of_run(store, job, asked.run, facts, "finished") if are_outputs_settled else {}
        if engine.outage_rounds > lookup.settings_of(job).retries:
            return summary.of_run(store, job, asked.run, facts, "network", engine.network_fault)
    return {}
