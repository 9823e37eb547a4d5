"""Copies that a run has held back, removed or left stale."""

import shlex
from collections.abc import Iterator

from crawld.features.verdict.advice import FIXES
from crawld.features.verdict.run_stats import MANY, RunStats
from crawld.model.findings import EXAMPLES, HINT, WARNING, Found, finding
from crawld.model.times import counted, spoken_duration
from crawld.rules import holds

_REMOVALS_SEARCHED = 2000


def held_back(seen: RunStats) -> Iterator[Found]:
    for kind, count, since in seen.store.held_by_kind(seen.job.id):
        examples = [row.url for row in seen.store.held_urls(seen.job.id, kind, EXAMPLES)]
        advice = (
            f"{counted(count, 'page')} {holds.KINDS[kind].happened}. The good copies stay, and the loss is "
            f"accepted {holds.when_accepted(kind, since)}. If it is real, run `crawld accept "
            f"{shlex.quote(seen.job.name)}`."
        )
        remedy, fix = FIXES.get({"forbidden": "robots"}.get(kind, kind), ("", {}))
        yield WARNING, finding("held_back", count, examples, f"{advice} {remedy}".strip(), fix) | {"kind": kind}


def removed(seen: RunStats) -> Iterator[Found]:
    job = seen.job
    counts = seen.store.run_counts(job.id, job.record.last_run)
    count = counts.get("excluded_pages", 0)
    if count and (holds.is_much(count, job.totals.pages + count) or not job.totals.pages):
        advice = (
            f"The job's settings now leave out {counted(count, 'page')} that it had, and {job.totals.pages:,} "
            "remain. If that is not meant, look at include, exclude, scope, max_depth and the seeds."
        )
        yield WARNING, finding("excluded", count, _removed_as(seen, "excluded"), advice)
    if count := counts.get("expired_pages", 0):
        advice = (
            f"{counted(count, 'page')} could not be fetched for {spoken_duration(job.settings.keep_stale or 0)}, "
            "and left the exports. Each comes back when it answers again. keep_stale sets that time."
        )
        yield WARNING, finding("expired", count, _removed_as(seen, "expired"), advice)


def _removed_as(seen: RunStats, reason: str) -> list[str]:
    job = seen.job
    entries = seen.store.changes_of_kind(job.id, job.record.last_run, "removed", 0, _REMOVALS_SEARCHED)
    return [entry.url for entry in entries if entry.reason == reason][:EXAMPLES]


def redirected(seen: RunStats) -> Iterator[Found]:
    group = seen.groups["redirected"]
    if group.count:
        is_serious = group.count >= min(MANY, seen.job.totals.ok)
        advice = (
            f"The site answered {counted(group.count, 'page')} with a temporary redirect. The good copies stay, "
            "stale. A page that still redirects after seven days has moved."
        )
        yield is_serious, finding("redirected", group.count, group.urls, advice)


def stale(seen: RunStats) -> Iterator[Found]:
    if (group := seen.groups["stale"]).count:
        advice = (
            f"The run did not confirm {counted(group.count, 'page')}, whose good copies stay, stale. "
            "`crawld why URL` tells why."
        )
        yield WARNING, finding("stale", group.count, group.urls, advice)
    if (group := seen.groups["unreached"]).count and not _is_cut_short(seen):
        advice = (
            f"The last full run ended before it came to {counted(group.count, 'page')}, whose good copies stay, "
            "stale. If max_pages has ended it, raise that, or exclude the pages that you do not want."
        )
        yield HINT, finding("stale", group.count, group.urls, advice)


def _is_cut_short(seen: RunStats) -> bool:
    """Whether the warning `cancelled` or `max_duration` counts the pages that were not reached."""
    run = seen.job.run
    return run is not None and run.ending in ("cancelled", "max_duration")
