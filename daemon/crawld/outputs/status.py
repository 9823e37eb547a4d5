"""Where each job stands, and what it is waiting for."""

import math
import time
from dataclasses import dataclass
from typing import Any

from crawld.model.records import Host, Job, Member, NodeFacts, Site, Totals
from crawld.model.times import rfc3339
from crawld.store import roster
from crawld.store.reader import Reader

_SITES_SAMPLED = 200
_WORTH_TELLING = 2.0  # seconds; a shorter wait is just the delay between requests


@dataclass
class Live:
    """What only a running engine knows."""

    mode: str
    node: str | None
    facts: NodeFacts
    dashboard: str | None
    disk_trouble: str | None
    network_fault: str | None
    network_retry: float


def status(store: Reader, jobs: list[Job], live: Live | None) -> dict[str, Any]:
    is_paused = store.meta("paused", False)
    members = roster.members(store.db)
    running = {member.name: member.facts for member in members if member.lease_left > 0}
    running |= {live.node or "": live.facts} if live else {}
    return {
        "running": live is not None,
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
    writer = running.get(job.output_node or "")
    if job.output_node and running and not (writer and job.name in writer.rates):
        cure = "does not run the job; reload it" if writer else "is not up; start it"
        absent = f"its node {job.output_node} {cure}, or name another as output_node"
        errors |= {name: absent for name in ("output", "warc") if job.settings.get(name, "none") != "none"}
    return errors


def success_rate(totals: Totals) -> float | None:
    ended = totals.ok + totals.failed + totals.suspect + totals.gone
    return round(totals.ok / ended, 4) if ended else None


def _of_job(
    store: Reader, job: Job, live: Live | None, running: dict[str, NodeFacts], all_paused: bool
) -> dict[str, Any]:
    run, totals = store.run(job.id, job.last_run), store.totals(job.id, job.full_run)
    rates = [facts.rates[job.name] for facts in running.values() if job.name in facts.rates]
    rate = sum(rates) if rates else None
    is_unfinished = run is not None and run.finished_at is None
    if all_paused or job.paused:
        state = "paused"
    else:
        state = "idle" if not is_unfinished else "interrupted" if rate is None else "running"
    rate = rate if state == "running" else None
    sources = store.sources(job.id)
    # A recrawl queues its known pages as it goes, so they count as work to come.
    to_come = max(totals.queued, totals.pages - totals.ok - totals.failed if run and run.is_full else 0)
    return {
        "state": state,
        "run": run.number if run else None,
        "next_run": rfc3339(job.next_run_at),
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
        "pages": totals.pages,
        "stale": totals.pages - totals.ok,
        "success_rate": success_rate(totals),
        "failures": totals.reasons.get("failed", {}) | totals.reasons.get("suspect", {}),
        "skips": totals.reasons.get("skipped", {}),
        "reading": next(({"path": s.path, "line": s.line} for s in sources if not s.done), None),
        "bad_lines": sum(source.bad for source in sources),
        "rate": None if rate is None else round(rate, 2),
        "seconds_left": round(to_come / rate) if rate else None,
        "last_progress_at": rfc3339(run.progress_at if run else None),
        "waiting": _waiting(store, job, live, all_paused) if is_unfinished else None,
        "output_errors": _output_errors(job, running),
    }


def _wait(reason: str, detail: str, host: str | None = None, until: float | None = None) -> dict[str, Any]:
    return {"reason": reason, "host": host, "until": rfc3339(until), "detail": detail}


def _waiting(store: Reader, job: Job, live: Live | None, all_paused: bool) -> dict[str, Any] | None:
    skew = store.meta("clock_skew", 0.0)
    if all_paused or job.paused:
        return _wait("paused", "everything is paused" if all_paused else "the job is paused")
    if live and live.disk_trouble:
        return _wait("disk", live.disk_trouble)
    if live and live.network_fault:
        detail = f"nothing answers, so our network may be down ({live.network_fault})"
        return _wait("network", detail, until=live.network_retry + skew)

    sites = store.sites(store.ready_sites(job.id, 0, _SITES_SAMPLED))
    hosts = store.hosts({site.host for site in sites})
    waits = [_wait_of_site(job, site, hosts.get(site.host), skew) for site in sites]
    if (retry := store.next_retry(job.id)) and retry.due is not None:
        [site] = store.sites([retry.site])
        waits.append((retry.due + skew, "retry", f"{retry.url} is to be tried again ({retry.detail})", site.host))
    if not waits:
        return None
    until, reason, detail, host = min(waits)
    if until < time.time() + (_WORTH_TELLING if reason == "delay" else 0):
        return None
    return _wait(reason, detail, host, until if until < math.inf else None)


def _wait_of_site(job: Job, site: Site, host: Host | None, skew: float) -> tuple[float, str, str, str]:
    if host and host.paused:
        return math.inf, "host_paused", f"{site.host} is paused", site.host
    if site.run >= job.last_run and site.failures and site.due > (host.due if host else 0):
        return (site.due + skew, "unreachable", f"{site.origin} is to be tried again ({site.detail})", site.host)
    if host and host.strikes:
        return host.due + skew, "backoff", f"{site.host} is resting after {host.reason}", site.host
    return (host.due + skew if host else 0.0, "delay", f"{site.host} gets its delay between requests", site.host)
