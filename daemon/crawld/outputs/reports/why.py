"""All that is known of a URL."""

import contextlib
import math
import time
from bisect import bisect_right
from typing import Any

from crawld.engine.jobs.job import ActiveJob
from crawld.engine.record.url_filter import UrlFilter
from crawld.model.reasons import Reason
from crawld.model.records import SEED_GIVEN, Job, Response, Url
from crawld.model.times import rfc3339
from crawld.outputs import lookup
from crawld.parse import compression
from crawld.rules import holds, urls
from crawld.rules.robots import Robots
from crawld.store.reader import Reader


def why(store: Reader, jobs: list[Job], text: str, patience: float = 3.0) -> list[dict[str, Any]]:
    """One account for each job that knows the URL or, if none does, each job's reason.

    For the latter, the pages are searched for a link to it for `patience` seconds.
    """
    rows = [(job, lookup.row_as_typed(store, job, text)) for job in jobs]
    known = [account(store, job, row) for job, row in rows if row]
    return known or [_of_unknown(store, job, lookup.stored_form(text), time.monotonic() + patience) for job in jobs]


def account(store: Reader, job: Job, row: Url) -> dict[str, Any]:
    referrer, target, history = store.url(row.referrer), store.url(row.target), store.history(row.id)
    attempts = [(a.at, a.run, a.status, a.reason, a.detail) for a in store.attempts(row.id)]
    if row.tried_at and not any(at == row.tried_at for at, *_ in attempts):
        attempts.append((row.tried_at, _run_of_last_attempt(store, job, row), row.status, "", ""))
    reason, detail = lookup.reason_of(row, next((each for each in history if each.seq == row.version), None))
    return {
        "job": job.name,
        "url": row.url,
        "outcome": row.outcome,
        "reason": reason,
        "detail": detail,
        "run": row.run,
        "status": row.status,
        "depth": row.depth,
        "seed": bool(row.seed & SEED_GIVEN),
        "asset": row.asset,
        "referrer": referrer.url if referrer else None,
        "redirects_to": target.url if target and row.outcome == "redirect" else None,
        "chain": lookup.chain_of(store, row),
        "ends": _end_of(store, row),
        **_moves(store, row),
        "retry_at": rfc3339(row.due + store.meta("clock_skew", 0.0) if row.due else None),
        "has_copy": row.version is not None,
        "stale": lookup.is_stale(job, row),
        "held_back": next(
            (holds.explanation(pending) for pending in store.pending_changes([row.id]) if pending.is_held), None
        ),
        "fetched_at": rfc3339(row.fetched_at),
        "attempts": [
            {"at": rfc3339(at), "run": run, "status": status, "reason": reason or None, "detail": detail or None}
            for at, run, status, reason, detail in attempts
        ],
        "versions": [_version(response) for response in history if response.outcome == "ok"],
    }


def _moves(store: Reader, row: Url) -> dict[str, str | None]:
    """Without a redirect. A page that is back at its old URL has not moved."""
    found: dict[str, str | None] = {"moved_to": None, "moved_from": None}
    for move in store.moves_of_url(row.id):
        old, new = store.url(move.old_url), store.url(move.new_url)
        if old and new and old.version is None:
            found |= {"moved_to": new.url} if old.id == row.id else {"moved_from": old.url}
    return found


def _version(response: Response) -> dict[str, Any]:
    return {
        "seq": response.seq,
        "run": response.run,
        "fetched_at": rfc3339(response.fetched_at),
        "size": response.size,
        "title": response.title,
        "restated": response.is_restatement,
    }


def _run_of_last_attempt(store: Reader, job: Job, row: Url) -> int:
    """Later runs may have met the URL without asking for it. One that was pruned passes for the last of those."""

    def start_of(number: int) -> float:
        run = store.run(job.id, number)
        return run.started_at if run else -math.inf

    return 1 + bisect_right(range(2, row.run + 1), row.tried_at or 0, key=start_of)


def _end_of(store: Reader, row: Url) -> dict[str, Any] | None:
    if row.outcome != "redirect":
        return None
    end = lookup.end_of_redirects(store, row)
    return {"url": end.url, "outcome": end.outcome, "reason": end.reason, "detail": end.detail, "has_copy": end.is_page}


def _of_unknown(store: Reader, job: Job, url: str, deadline: float) -> dict[str, Any]:
    """Links that leave the scope get no row, so the rules are asked again and the pages searched."""
    referrer, is_nofollow = _linking_page(store, job, url, deadline)
    candidate = Url(0, 0, url, referrer.depth + 1 if referrer else 0, 0)
    if fault := UrlFilter(store, ActiveJob(job)).refusal(candidate, 0.0):
        reason, detail = fault.reason, fault.detail
    elif rule := _forbidding_rule(store, job, url):
        reason, detail = Reason.ROBOTS, f"robots.txt says Disallow: {rule}"
    elif is_nofollow:
        reason, detail = "nofollow", "the page that links to it says nofollow"
    else:
        reason, detail = "not_linked", "no rule keeps it out, but no page that was fetched led to it"
    known = account(store, job, candidate)
    return known | {
        "outcome": None,
        "reason": reason,
        "detail": detail,
        "run": None,
        "depth": None,
        "referrer": referrer and referrer.url,
    }


def _forbidding_rule(store: Reader, job: Job, url: str) -> str:
    sites = [site for site in store.sites_named(job.id, [urls.hostname(url)]) if site.origin == urls.origin(url)]
    return Robots(store.robots_of(sites[0].id)).forbidding_rule(url) if sites and lookup.settings_of(job).robots else ""


def _linking_page(store: Reader, job: Job, url: str, deadline: float) -> tuple[Url | None, bool]:
    for rows in store.batches(job, "pages", 100):
        links = store.links_to_follow([row.version for row in rows if row.version])
        for row in rows:
            compressed, nofollow = links[row.version or 0]
            with contextlib.suppress(ValueError):  # damaged
                if url in compression.unpack_links(compressed):
                    return row, nofollow
        if time.monotonic() > deadline:
            break
    return None, False
