"""Lists of runs, hosts and errors."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from crawld.model.records import Job, Run
from crawld.model.times import rfc3339
from crawld.outputs import lookup
from crawld.store.reader import Reader

CHANGES = ("new", "changed", "moved", "gone", "removed")
_OUTCOMES = ("ok", "redirect", "suspect", "failed", "skipped")
_MOST_GIVEN_UP = 100


def run_summary(store: Reader, job: Job, run: Run) -> dict[str, Any]:
    counts = store.run_counts(job.id, run.number)
    if run.finished_at is None:
        totals = store.totals(job.id, run.number)
        counts |= {name: getattr(totals, name) for name in _OUTCOMES}
    sites = store.unhealthy_sites(job.id, run.number, 100 * _MOST_GIVEN_UP)
    given_up = [{"origin": s.origin, "reason": s.detail} for s in sites if s.given_up and s.run == run.number]
    return {
        "job": job.name,
        "run": run.number,
        "kind": "full" if run.is_full else "partial",
        "state": "unfinished" if run.finished_at is None else run.ending or "finished",
        "started_at": rfc3339(run.started_at),
        "finished_at": rfc3339(run.finished_at),
        "seconds": round(max((run.finished_at or run.progress_at or 0) - run.started_at, 0), 2),
        **{
            name: counts.get(name, 0)
            for name in (*_OUTCOMES, *CHANGES, "unchanged", "held_back", "requests", "saved", "bytes")
        },
        "given_up": given_up[:_MOST_GIVEN_UP],
        "warnings": run.warnings,
        "hints": run.hints,
    }


def runs(store: Reader, jobs: list[Job]) -> Iterator[dict[str, Any]]:
    for job in jobs:
        yield from (run_summary(store, job, run) for run in store.runs(job.id))


def errors(store: Reader, jobs: list[Job]) -> Iterator[dict[str, Any]]:
    for job in jobs:
        for rows in store.batches(job, "unsuccessful"):
            referrers = {row.id: row.url for row in store.urls({row.referrer for row in rows if row.referrer})}
            for row in rows:
                if row.outcome in ("failed", "suspect"):
                    yield {
                        "job": job.name,
                        "url": row.url,
                        "outcome": row.outcome,
                        "status": row.status,
                        "reason": row.reason,
                        "detail": row.detail,
                        "attempts": row.attempts,
                        "referrer": referrers.get(row.referrer or 0),
                        "stale": lookup.is_stale(job, row),
                    }


def hosts(store: Reader, jobs: list[Job], limit: int, *, only_unhealthy: bool = False) -> Iterator[dict[str, Any]]:
    """Those that are paused, in backoff or unreachable come first. `only_unhealthy` also leaves out the counting."""
    skew, now, ids = store.meta("clock_skew", 0.0), time.time(), [job.id for job in jobs]
    unhealthy = {site.host: site for job in jobs for site in store.unhealthy_sites(job.id, job.full_run, limit)}
    notable = [host.name for host in (*store.paused_hosts(limit), *store.resting_hosts(now - skew, limit))]
    others = [] if only_unhealthy else store.host_names(ids, limit)
    names = list(dict.fromkeys([*notable, *unhealthy, *others]))[:limit]
    records, nodes = store.hosts(names), store.holders(names)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for site in [] if only_unhealthy else store.sites_of_hosts(ids, names):
        counts[site.host].update(store.outcomes_on_site(site.id))
    for name in names:
        host, origin = records.get(name), unhealthy.get(name)
        state, reason, until = "ok", None, None
        if host and host.paused:
            state = "paused"
        elif host and host.strikes and host.due + skew > now:
            state, reason, until = "resting", host.reason, host.due + skew
        elif origin:
            state, reason = "given_up" if origin.given_up else "unreachable", origin.detail
            until = None if origin.given_up else origin.due + skew
        elif host and host.slow:
            state, reason = "slowed", host.reason
        yield {
            "host": name,
            "state": state,
            "node": nodes.get(name),
            "reason": reason,
            "until": rfc3339(until),
            "delay": round(host.gap, 3) if host else 0,
            **{outcome: counts[name][outcome] for outcome in ("queued", "ok", "failed", "skipped")},
        }
