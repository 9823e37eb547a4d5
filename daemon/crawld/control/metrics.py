"""Prometheus metrics. Their labels are job names and fixed words, never hosts or URLs."""

import time
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import Any, cast

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from crawld.engine.status import Report
from crawld.outputs.reports.lists import CHANGES
from crawld.settings.schema import OUTPUT_KINDS

_OUTCOMES = ("queued", "ok", "redirect", "suspect", "failed", "gone", "skipped", "undecided")
_TIMES = {
    "last_progress": ("last_progress_at", "When a URL of the job was last settled."),
    "last_poll": ("last_poll_at", "When the job last polled a URL."),
    "next_run": ("next_run", "When the job is next due."),
}


# Prometheus renames a label called `job`, so `crawl_job` says the same.
_JOB_LABELS = ("job", "crawl_job")


class _Snapshot(Collector):
    """The metrics of one moment."""

    def __init__(self, status: dict[str, Any], report: Report, has_failed_reload: bool) -> None:
        self._status, self._report, self._has_failed_reload = status, report, has_failed_reload
        self._jobs = status["jobs"]

    def collect(self) -> Iterator[Metric]:
        yield from self._of_the_daemon()
        yield from self._of_the_jobs()
        yield from self._of_the_last_runs()
        yield _family(
            CounterMetricFamily, "requests", "Requests, by class of response.", self._report.requests, "status"
        )
        received = {(name,): count for name, count in self._report.wire_bytes.items()}
        yield _family(CounterMetricFamily, "received_bytes", "Bodies, as they were on the wire.", received)

    def _of_the_daemon(self) -> Iterator[Metric]:
        for name, text, value in (
            ("paused", "1 while everything is paused.", self._status["paused"]),
            ("threads", "Fetches allowed at once.", self._status["threads"]),
            ("in_flight", "Fetches going on.", self._status["in_flight"]),
            (
                "longest_turn_seconds",
                "The longest that the engine has been busy at a stretch.",
                self._report.longest_turn,
            ),
            ("reload_failed", "1 if the latest reload was refused.", self._has_failed_reload),
        ):
            yield GaugeMetricFamily(f"crawld_{name}", text, value)

    def _of_the_jobs(self) -> Iterator[Metric]:
        jobs = self._jobs
        urls = {(name, outcome): job[outcome] for name, job in jobs.items() for outcome in _OUTCOMES}
        yield _gauge("urls", "URLs by outcome, since the last full run began.", urls, "outcome")
        states = {(name, job["state"]): 1 for name, job in jobs.items()}
        yield _gauge("job_state", "1 for the state that the job is in.", states, "state")
        waits = {(name, job["waiting"]["reason"]): 1 for name, job in jobs.items() if job["waiting"]}
        yield _gauge("job_waiting", "1 for what the job is waiting for.", waits, "reason")
        for metric, key, text in (
            ("pages", "pages", "Good copies in the store."),
            ("stale_pages", "stale", "Copies that the latest run has not confirmed."),
            ("last_run_saved_requests", "saved", "Pages that the last full run confirmed without a request."),
            ("run", "run", "The number of the latest run."),
        ):
            yield _gauge(metric, text, {(name,): job[key] or 0 for name, job in jobs.items()})
        for metric, (key, text) in _TIMES.items():
            yield _gauge(
                f"{metric}_timestamp_seconds", text, {(n,): _moment(job[key]) for n, job in jobs.items() if job[key]}
            )
        oldest = {name: job["oldest_confirmed_at"] for name, job in jobs.items() if job["oldest_confirmed_at"]}
        ages = {(name,): max(time.time() - _moment(at), 0) for name, at in oldest.items()}
        yield _gauge("oldest_confirmation_age_seconds", "Since the site last confirmed the job's oldest copy.", ages)
        polls = {
            (name,): sum(bool(each["problem"]) for each in job["polls"]) for name, job in jobs.items() if job["polls"]
        }
        yield _gauge("polls_failing", "URLs whose last poll gave nothing.", polls)
        running = self._report.status.jobs.values()
        failing = {(job.name, output): 0 for job in running for output in OUTPUT_KINDS if getattr(job.settings, output)}
        failing |= {(job.name, channel): 0 for job in running for channel in job.settings.channels}
        failing |= {(name, output): 1 for name, job in jobs.items() for output in job["output_errors"]}
        yield _gauge("output_failing", "1 while the output fails.", failing, "output")

    def _of_the_last_runs(self) -> Iterator[Metric]:
        runs = {name: job["last_finished"] for name, job in self._jobs.items() if job["last_finished"]}
        ends = {(name,): _moment(run["finished_at"]) for name, run in runs.items()}
        yield _gauge("last_run_timestamp_seconds", "When the last finished run ended.", ends)
        yield _gauge(
            "last_run_duration_seconds", "How long it took.", {(name,): run["seconds"] for name, run in runs.items()}
        )
        changes = {(name, change): run[change] for name, run in runs.items() for change in CHANGES}
        yield _gauge("last_run_changes", "Its changes, by kind.", changes, "change")
        warnings = {name: self._jobs[name]["warnings"] for name in runs}
        yield _gauge(
            "last_run_warnings", "How many warnings it has.", {(name,): len(each) for name, each in warnings.items()}
        )
        codes = {(name, warning["code"]): 1 for name, each in warnings.items() for warning in each}
        yield _gauge("last_run_warning", "1 for each warning that it has.", codes, "code")


def _moment(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def _family(kind: Any, name: str, text: str, values: Mapping[Any, Any], *labels: str) -> Metric:
    """Each key of `values` has a job's name, and then the values of the other labels."""
    family = kind(f"crawld_{name}", text, labels=[*_JOB_LABELS, *labels])
    for key, value in values.items():
        family.add_metric([key[0], *key], value)
    return cast(Metric, family)


_gauge = partial(_family, GaugeMetricFamily)


def render(status: dict[str, Any], report: Report, *, has_failed_reload: bool) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Snapshot(status, report, has_failed_reload))
    ProcessCollector("crawld", registry=registry)
    return generate_latest(registry)
