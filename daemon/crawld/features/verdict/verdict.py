"""A run's verdict. A warning says that something wanted may be missing or wrong, and a hint what could be better."""

import itertools
from collections.abc import Callable, Iterable, Iterator

from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.background import Steps, reading
from crawld.features.changes.summary import ChangeSummarizer
from crawld.features.verdict import downtime
from crawld.features.verdict.checks import (
    access,
    content,
    fetching,
    freshness,
    losses,
    patterns,
    seeds,
    selectors,
    tuning,
)
from crawld.features.verdict.run_stats import RunStats
from crawld.model.findings import Found
from crawld.model.records import Finding

# To add a check, write its function and list it here. Findings are told in this order.
# One that reads the store itself yields None between its steps.
CHECKS: tuple[Callable[[RunStats], Iterable[Found | None]], ...] = (
    losses.held_back,
    seeds.seed_file,
    seeds.seed_file_guesses,
    tuning.known_software,
    tuning.wasted_requests,
    tuning.threads,
    fetching.given_up,
    access.login,
    access.unused_credentials,
    seeds.failed_seeds,
    content.renderings,
    content.incomplete_renderings,
    access.login_walls,
    fetching.failures,
    fetching.refusals,
    content.soft_404,
    content.unreadable_documents,
    fetching.assets,
    access.noindex,
    content.needs_javascript,
    content.traps,
    content.slow_rules,
    content.cut_sitemaps,
    patterns.unmatched_patterns,
    selectors.unmatched_selectors,
    selectors.gaps_in_the_watch,
    selectors.files_beyond_selectors,
    selectors.item_rules,
    selectors.missing_items,
    selectors.json_links,
    fetching.cancelled,
    fetching.out_of_time,
    losses.removed,
    seeds.private_addresses,
    fetching.dead_sitemaps,
    losses.redirected,
    losses.stale,
    access.forbidden,
    freshness.false_dates,
    freshness.false_validators,
    freshness.polls,
    freshness.true_dates,
    freshness.feeds,
)


def give(writer: JobWriter) -> Steps[JobWriter | None]:
    """The last closing step. If the job has changed while its URLs were read, the run is closed again."""
    counted_job = writer.job
    stats, summarizer = RunStats(writer.tx, counted_job), ChangeSummarizer(writer.tx, counted_job, writer.run())
    found: list[Found] = []
    writer = yield from reading(itertools.chain(stats.take(), summarizer.take(), _check(stats, found)))
    job = writer.job
    if job.run is None or job.totals != counted_job.totals or writer.tx.has_fresh_pending_changes(job.id):
        return None
    warnings = [finding for is_warning, finding in found if is_warning]
    hints = [finding for is_warning, finding in found if not is_warning]
    hints += [*summarizer.hints(), *downtime.follow(job, warnings)]
    _merge_lists([*warnings, *hints])
    job.run.warnings, job.run.hints, job.run.digest = warnings, hints, summarizer.digest
    return writer


def _check(stats: RunStats, found: list[Found]) -> Iterator[None]:
    for check in CHECKS:
        for each in check(stats):
            if each is None:
                yield
            else:
                found.append(each)


def _merge_lists(findings: list[Finding]) -> None:
    """A list is replaced whole when it is set, so all findings give the same one, and may be applied in any order."""
    for key in ("exclude", "ignore", "ignore_text"):
        having = [each["set"] for each in findings if key in each.get("set", {})]
        merged = list(dict.fromkeys(item for fix in having for item in fix[key]))
        for fix in having:
            fix[key] = merged
