"""Hints by which a crawl gets cheaper or quicker."""

from collections.abc import Iterator
from typing import Any

from crawld.features.verdict.advice import causes
from crawld.features.verdict.run_stats import RunStats
from crawld.model.findings import HINT, Found, finding
from crawld.model.times import spoken_duration
from crawld.rules import software

_WORTH_MORE_THREADS = 20  # seconds
_PACE_OF_A_BUSY_CORE = 300  # requests a second, beyond which the processor may be the limit


def known_software(seen: RunStats) -> Iterator[Found]:
    settings = seen.job.settings
    for name in seen.job.record.software:
        known, fix = software.KNOWN[name], dict[str, Any]()
        if known.misuses_noindex and settings.obeys_meta:
            fix["robots_meta"] = False
        if settings.max_depth != 0 and not set(known.exclude) <= set(settings.exclude):
            fix["exclude"] = list(dict.fromkeys([*settings.exclude, *known.exclude]))
        if not settings.watch and not set(known.ignore) <= set(settings.ignore):
            fix["ignore"] = [*settings.ignore, *known.ignore]
        if fix:
            yield HINT, finding("known_software", 1, [name], known.advice, fix)


def wasted_requests(seen: RunStats) -> Iterator[Found]:
    wasted, patterns, saved = seen.groups["wasted"], seen.saving_patterns, seen.saved_urls
    if patterns:
        count = len(saved) * wasted.count // len(wasted.sample)
        advice = (
            f"{wasted.count:,} requests gave no page, beside {seen.job.totals.ok:,} that did: {causes(wasted)}. "
            f"This exclude saves {count:,} of them, and loses no page that the job has."
        )
        yield (
            HINT,
            finding("wasted_requests", count, saved, advice, {"exclude": [*seen.job.settings.exclude, *patterns]}),
        )


def threads(seen: RunStats) -> Iterator[Found]:
    run = seen.job.run
    counts = seen.store.run_counts(seen.job.id, run.number) if run else {}
    seconds, length = counts.get("saturated_seconds", 0), (run.progress_at or 0) - run.started_at if run else 0
    if seconds >= max(_WORTH_MORE_THREADS, length / 2) and counts.get("requests", 0) < _PACE_OF_A_BUSY_CORE * length:
        advice = (
            f"All threads were busy for {spoken_duration(seconds)} of the run, mostly in waiting for servers. "
            'Unless max_rate holds them back, raise threads. Past a few hundred, set transport = "curl" too.'
        )
        yield HINT, finding("threads", seconds, [], advice)
