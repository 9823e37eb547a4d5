"""Where each job stands, and what it is waiting for."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from crawld.engine import output_lag, waits
from crawld.engine.waits import Wait
from crawld.model.records import Job, Member, NodeFacts, Poll, Run, Totals
from crawld.model.times import rfc3339
from crawld.outputs import lookup
from crawld.outputs.reports.lists import CHANGES
from crawld.rules import polls
from crawld.settings.schema import FOLDER_OUTPUTS
from crawld.store.reader import Reader

_WORTH_TELLING = 2.0  # seconds; a shorter wait is just the delay between requests


@dataclass
class Live:
    """What only a running engine knows."""

    mode: str
    node: str | None
    facts: NodeFacts
    dashboard: str | None
    disk_problem: str | None
    network_fault: str | None
    network_retry: float
    waits: Mapping[str, Wait]


def status(store: Reader, jobs: list[Job], live: Live | None) -> dict[str, Any]:
    is_paused = store.meta("paused", False)
    members = store.members()
    running = {member.name: member.facts for member in members if member.lease_left > 0}
    running |= {live.node or "": live.facts} if live else {}
    return {
        "running": live is not None,
        "state": str(store.state) if store.state else None,
        "paused": is_paused,
        "pid": live.facts.pid if live else None,
        "mode": live.mode if live else None,
        "threads": live.facts.threads if live else None,
        "in_flight": live.facts.in_flight if live else 0,
        "dashboard": live.dashboard if live else None,
        "store": str(store.db) if store.db.is_shared else None,
        "node": live.node if live else None,
        "nodes": [_of_node(member, running.get(member.name)) for member in members],
        "jobs": {job.name: _of_job(store, job, live, running, is_paused) for job in jobs},
    }


def of_stopped_job(store: Reader, job: Job, output_errors: dict[str, str]) -> dict[str, Any]:
    """For the process that has just stopped working on it."""
    own = NodeFacts(output_errors={job.name: output_errors})
    return _of_job(store, job, None, {"": own}, store.meta("paused", False)) | {"output_errors": output_errors}


def _of_node(member: Member, running: NodeFacts | None) -> dict[str, Any]:
    facts = running or member.facts
    return {
        "name": member.name,
        "state": "up" if running else "lost",
        "joined_at": rfc3339(member.joined_at),
        "version": facts.version,
        "pid": facts.pid,
        "threads": facts.threads,
        "in_flight": facts.in_flight,
        "hosts": member.hosts,
        "rate": round(sum(facts.rates.values()), 2),
        "jobs": sorted(facts.rates),
        "disagrees": facts.disputes,
        "trouble": facts.trouble,
    }


def _output_errors(job: Job, running: dict[str, NodeFacts]) -> dict[str, str]:
    errors = {name: text for facts in running.values() for name, text in facts.output_errors.get(job.name, {}).items()}
    if not any(job.name in facts.rates for facts in running.values()):
        errors = job.output_errors | errors
    writer = running.get(job.output_node or "")
    if job.output_node and any(running) and not (writer and job.name in writer.rates):
        remedy = "does not run the job; reload it" if writer else "is not up; start it"
        absent = f"its node {job.output_node} {remedy}, or name another as output_node"
        errors |= {name: absent for name in FOLDER_OUTPUTS if job.settings.get(name, "none") != "none"}
    return errors


def success_rate(totals: Totals) -> float | None:
    ended = totals.ok + totals.failed + totals.suspect + totals.gone + totals.unreached
    return round(totals.ok / ended, 4) if ended else None


def _of_job(
    store: Reader, job: Job, live: Live | None, running: dict[str, NodeFacts], all_paused: bool
) -> dict[str, Any]:
    run, totals = store.run(job.id, job.last_run), store.totals(job.id, job.full_run)
    rates = [facts.rates[job.name] for facts in running.values() if job.name in facts.rates]
    rate = sum(rates) if rates else None
    is_unfinished = run is not None and run.finished_at is None
    finished, errors = store.last_finished_run(job.id), _output_errors(job, running)
    behind = output_lag.behind(store, job, finished.number) if finished else {}
    is_stopped = rate is None
    awaited = next((name for name in behind if is_stopped or name not in errors), None)
    if all_paused or job.paused:
        state = "paused"
    else:
        state = "idle" if not (is_unfinished or awaited) else "interrupted" if rate is None else "running"
    if is_unfinished:
        wait = _waiting(store, job, live, all_paused)
    else:
        wait = Wait("output", output_lag.in_words(awaited, behind[awaited])) if awaited else None
    is_abandoned = live is not None and live.mode == "serve" and rate is None
    rate = rate if state == "running" and is_unfinished else None
    has_a_pace = (
        run is not None and time.time() - run.started_at >= _WORTH_TELLING and not (wait and wait.reason != "delay")
    )
    sources = store.sources(job.id)
    # A recrawl queues its known pages as it goes, so they count as work to come.
    to_come = max(totals.queued, totals.pages - totals.ok - totals.failed if run and run.is_full else 0)
    return {
        "state": state,
        "run": run.number if run else None,
        "next_run": None if is_abandoned else rfc3339(job.next_run_at),
        "abandoned": is_abandoned,
        "declared": job.declared,
        "ending": run.ending if run else None,
        "timezone": None if (zone := job.settings.get("timezone")) == "local" else zone,
        "paused": job.paused,
        "unfinished": is_unfinished,
        "run_waiting": job.run_waiting,
        "queued": totals.queued,
        "ok": totals.ok,
        "failed": totals.failed,
        "skipped": totals.skipped,
        "suspect": totals.suspect,
        "redirect": totals.redirect,
        "gone": totals.gone,
        "undecided": totals.undecided,
        "pages": totals.pages,
        "assets": totals.assets,
        "stale": totals.pages - totals.ok,
        "success_rate": success_rate(totals),
        "failures": totals.reasons.get("failed", {}) | totals.reasons.get("suspect", {}),
        "skips": totals.reasons.get("skipped", {}),
        "reading": next(({"path": s.path, "line": s.line} for s in sources if not s.done), None),
        "bad_lines": sum(source.bad for source in sources),
        "rate": None if rate is None else round(rate, 2),
        "seconds_left": round(to_come / rate) if rate and has_a_pace else None,
        "last_progress_at": rfc3339(run.progress_at if run else None),
        **_freshness(store, job, finished),
        "waiting": _as_json(store, wait) if wait else None,
        "output_errors": errors,
        "last_finished": _of_finished(store, finished) if finished else None,
        **_verdict(store, job, finished, errors, is_stopped=is_stopped),
    }


def _freshness(store: Reader, job: Job, finished: Run | None) -> dict[str, Any]:
    polled = polls.urls_of(lookup.settings_of(job)) if job.settings.get("poll") else {}
    stored = store.polls(job.id) if polled else {}
    last = {url: stored.get(key) or Poll(job.id, key) for url, key in polled.items()}
    is_running = finished is not None and finished.number < job.full_run
    full_runs = [number for number, is_full, _, _ in store.run_times(job.id) if is_full] if is_running else []
    last_full = full_runs[-2] if len(full_runs) > 1 else job.full_run
    return {
        "oldest_confirmed_at": rfc3339(finished.oldest_at if finished else None),
        "last_poll_at": rfc3339(max((poll.at for poll in last.values() if poll.at), default=None)),
        "polls": [{"url": url, "at": rfc3339(poll.at), "problem": poll.problem} for url, poll in last.items()],
        "saved": store.run_counts(job.id, last_full).get("saved", 0),
    }


def _of_finished(store: Reader, run: Run) -> dict[str, Any]:
    counts, finished_at = store.run_counts(run.job, run.number), run.finished_at or run.started_at
    facts = {"run": run.number, "finished_at": rfc3339(finished_at), "seconds": round(finished_at - run.started_at, 2)}
    return facts | {name: counts.get(name, 0) for name in CHANGES}


def _waiting(store: Reader, job: Job, live: Live | None, all_paused: bool) -> Wait | None:
    """Of a job whose run is unfinished."""
    if all_paused or job.paused:
        return Wait("paused", "everything is paused" if all_paused else "the job is paused")
    if live and live.disk_problem:
        return Wait("disk", live.disk_problem)
    if "window" in job.settings and (
        wait := waits.of_window(lookup.settings_of(job), time.time(), store.meta("clock_skew", 0.0))
    ):
        return wait
    if live and live.network_fault:
        detail = f"nothing answers, so our network may be down ({live.network_fault})"
        return Wait("network", detail, until=live.network_retry)
    if live and job.name in live.waits:
        return live.waits[job.name]
    timer, now = waits.first_timer(store, job), time.time() - store.meta("clock_skew", 0.0)
    return timer if timer and timer.until >= now + (_WORTH_TELLING if timer.reason == "delay" else 0) else None


def _as_json(store: Reader, wait: Wait) -> dict[str, Any]:
    until = wait.until + store.meta("clock_skew", 0.0) if wait.until < math.inf else None
    return {"reason": wait.reason, "host": wait.host, "until": rfc3339(until), "detail": wait.detail}


def _verdict(store: Reader, job: Job, run: Run | None, errors: dict[str, str], *, is_stopped: bool) -> dict[str, Any]:
    """Of the last run that finished, with the outputs as they stand now."""
    of_outputs = output_lag.warnings(store, job, run.number if run else 0, errors, is_stopped=is_stopped)
    return {
        "verdict_run": run.number if run else None,
        "warnings": output_lag.without(run.warnings if run else []) + of_outputs,
        "hints": run.hints if run else [],
    }
