"""Patterns of the job's that match none of its URLs."""

from collections.abc import Iterator

from crawld.exceptions import UsageError
from crawld.features.verdict.run_stats import RunStats
from crawld.model.findings import HINT, Found, finding
from crawld.rules import software
from crawld.rules.patterns import Match

_MOST_URLS = 20_000  # a larger job is not read through for a hint
_STEP = 2000
_SECONDS_A_STEP = 0.1


def unmatched_patterns(seen: RunStats) -> Iterator[Found | None]:
    settings = seen.job.settings
    advised = software.excludes(seen.job.record.software)
    # What a rendered page asks for is held against `exclude` too, and has no row.
    names = [
        name for name in ("include", "exclude", "priority", "follow_only") if name != "exclude" or not settings.renders
    ]
    unmatched = [(name, pattern) for name in names for pattern in getattr(settings, name) if pattern not in advised]
    read = 0
    for rows in seen.store.batches(seen.job.record, "all", _STEP) if unmatched else ():
        urls, read = [row.url for row in rows], read + len(rows)
        unmatched = [(name, pattern) for name, pattern in unmatched if not _may_match(pattern, urls)]
        if not unmatched or read > _MOST_URLS:
            return
        yield None
    if unmatched and seen.job.totals.ok:
        advice = (
            f"These patterns match none of the job's {read:,} URLs. Each is a regular expression that is searched "
            "for in the whole URL, so `?` and `.` need a backslash, and `^` stands before `https://`."
        )
        examples = (f"{name}: {pattern}" for name, pattern in unmatched)
        yield HINT, finding("unmatched_pattern", len(unmatched), examples, advice)


def _may_match(pattern: str, urls: list[str]) -> bool:
    try:
        return bool(Match(pattern, _SECONDS_A_STEP).among(urls))
    except (UsageError, OSError):  # it is too slow to tell, or no process could be started
        return True
