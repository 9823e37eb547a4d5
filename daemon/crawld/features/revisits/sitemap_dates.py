"""Two closing steps that hold the dates of sitemaps against the pages.

With `revisit = "sitemap"`, a run first confirms every page whose date may hold without a request. `audit` then queues
those that it may not leave at that, and the run closes again. With `all`, the run has asked for them anyway.
"""

import math
from collections.abc import Container
from dataclasses import dataclass, field

from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.background import EXCLUSIVE, Steps, reading
from crawld.engine.runs.phases import ENDINGS
from crawld.features.revisits import survey, trust
from crawld.features.revisits.survey import Origin, Survey, is_vouched_for, is_waiting
from crawld.model.findings import EXAMPLES
from crawld.model.reasons import Reason
from crawld.model.records import DATE_HOLDS, DATED, MISDATED, Trust, Url
from crawld.parse import compression
from crawld.rules import revisit

_FEW = 3
_DAY = 86400.0


@dataclass
class _Plan:
    """What is to be asked of one origin."""

    rereads_sitemaps: bool = False
    asks_all: bool = False
    chosen: set[int] = field(default_factory=set)
    until: float = -math.inf  # those that were last confirmed before it are audited
    ties: int = 0  # and so many more that were confirmed just then, since one transaction confirms many
    next_run_at: float | None = None


def _applies(writer: JobWriter) -> bool:
    job = writer.job
    if not (writer.run().is_full and job.is_recrawling) or job.settings.revisit == "adaptive":
        return False
    return bool(job.totals.reasons.get("skipped", {}).get(Reason.SITEMAP) or job.totals.reasons.get("ok"))


def _surveyed(writer: JobWriter) -> Steps[tuple[JobWriter, Survey, dict[int, Trust]]]:
    found = Survey(writer.tx, writer.job, writer.run())
    writer = yield from reading(found.take())
    stored = writer.tx.trusts(writer.job.id, "lastmod")
    return (
        writer,
        found,
        {site: stored.get(site) or Trust(site, "lastmod", writer.job.id) for site in found.origins},
    )


def _gap(writer: JobWriter) -> float:
    """Since the full run before."""
    *earlier, this = (started_at for _, is_full, started_at, _ in writer.tx.run_times(writer.job.id) if is_full)
    return this - earlier[-1] if earlier else _DAY


def audit(writer: JobWriter) -> Steps[JobWriter | None]:
    if not _applies(writer):
        return writer
    writer, found, trusts = yield from _surveyed(writer)
    origins, gap = found.origins, _gap(writer)
    plans = {site: _plan(writer, origin, trusts[site], gap) for site, origin in origins.items()}
    lost = found.left | (yield from _lost_urls(writer))
    writer = yield EXCLUSIVE
    has_work = any(plan != _Plan() for plan in plans.values()) or any(each.unvouched for each in origins.values())
    if not (has_work or (lost and any(each.ages for each in origins.values()))):
        return writer
    asked = 0
    for rows in writer.tx.batches(writer.job.record, "dated", survey.STEP):
        adopted = writer.adopt(rows)
        linking = _linking_to(writer, [row for row in adopted if is_waiting(row)], lost)
        asked += sum(_carry_out(writer, row, plans.get(row.site, _Plan()), linking) for row in adopted)
        writer = yield EXCLUSIVE
    writer.tx.save_trusts(trusts.values())
    return None if asked else writer


def _can_ask(writer: JobWriter) -> bool:
    job = writer.job
    return not (writer.run().ending or job.is_out_of_time)


def _plan(writer: JobWriter, origin: Origin, known: Trust, gap: float) -> _Plan:
    job, run = writer.job, writer.run().number
    # A page may have been edited after the sitemap was read. A few such are held against a new reading.
    may_be_a_race = origin.suspects <= _FEW or 2 * origin.suspects <= origin.told
    if origin.suspects and may_be_a_race and known.reread_run < run and _can_ask(writer) and job.pages_left > 0:
        known.reread_run = run
        return _Plan(rereads_sitemaps=True)
    if not origin.ages:
        return _Plan()
    if origin.suspects or known.is_lost or job.settings.revisit != "sitemap":
        return _Plan(asks_all=True)
    if known.audited_run == run or not _can_ask(writer):
        return _Plan()
    known.audited_run = run
    asked = origin.vouched - len(origin.ages)
    oldest = max(survey.oldest_to_audit(origin.vouched, gap, job.settings.revisit_bounds[1]) - asked, 1)
    until_next = (job.record.next_run_at or writer.now + gap) - writer.now
    next_run_at = writer.now + (1 - survey.EARLY) * until_next
    ages = sorted(origin.ages)[:oldest]
    return _Plan(chosen=set(origin.sample), until=ages[-1], ties=ages.count(ages[-1]), next_run_at=next_run_at)


def _lost_urls(writer: JobWriter) -> Steps[set[str]]:
    """Of the pages that this run has found missing or moved."""
    lost, after = set[str](), 0
    while found := writer.tx.pending_changes_after(writer.job.id, after, survey.STEP):
        ids = [each.url for each in found if each.is_fresh and each.kind in ("missing", "redirected")]
        lost.update(row.url for row in writer.tx.urls(ids))
        after = found[-1].url
        writer = yield EXCLUSIVE
    return lost


def _linking_to(writer: JobWriter, pages: list[Url], lost: set[str]) -> set[int]:
    """A list drops its link to a deleted or unlisted page, and site generators give it no new date for that."""
    stored = writer.tx.links_to_follow([row.version for row in pages if row.version]) if lost else {}
    linking = set()
    for row in pages if lost else ():
        try:
            is_linking = not lost.isdisjoint(compression.unpack_links(stored[row.version or 0][0]))
        except (KeyError, ValueError):
            is_linking = True
        linking |= {row.id} if is_linking else set()
    return linking


def _carry_out(writer: JobWriter, row: Url, plan: _Plan, linking: Container[int]) -> bool:
    """Returns whether it has queued the URL."""
    if row.sitemap:
        if is_reread := plan.rereads_sitemaps and row.reason == Reason.SITEMAP:
            row.clear_validators()
            writer.queue(row)
        return is_reread
    if not row.traits & DATED and (is_waiting(row) or _can_ask(writer)):
        row.lastmod = None  # so it is asked for when it enters a sitemap again, too
    if not is_waiting(row):
        return False
    row.traits &= ~DATE_HOLDS if row.id in linking else ~0
    if is_vouched_for(row) and not (plan.asks_all or _is_audited(writer, row, plan)):
        return False
    if _can_ask(writer):
        writer.queue(row)
    else:
        writer.skip(row, ENDINGS[writer.run().ending or "max_duration"])
    return _can_ask(writer)


def _is_audited(writer: JobWriter, row: Url, plan: _Plan) -> bool:
    confirmed_at = row.fetched_at or 0
    if confirmed_at < plan.until or (confirmed_at == plan.until and plan.ties > 0):
        plan.ties -= confirmed_at == plan.until
        return True
    bounds = writer.job.settings.revisit_bounds
    return row.id in plan.chosen or (plan.next_run_at is not None and revisit.is_overdue(row, plan.next_run_at, bounds))


def judge(writer: JobWriter) -> Steps[JobWriter]:
    """When the pending changes are decided, so that a bad night which is held back is no lie."""
    if not _applies(writer):
        return writer
    writer, found, trusts = yield from _surveyed(writer)
    run, gap, bound = writer.run(), _gap(writer), writer.job.settings.revisit_bounds[1]
    for site, origin in found.origins.items():
        known = trusts[site]
        if origin.lies:
            trust.lose(known, run.number, origin.lies, (row.url for row in origin.examples))
            # A home page that changes under a fixed date must not cost its site the trust for ever.
            for row in writer.load([row.id for row in origin.examples]).values() if origin.lies <= EXAMPLES else ():
                row.traits |= MISDATED
        elif not (run.ending or origin.doubts) and (origin.vouched or origin.told):
            trust.count_a_true_night(known, run.number, origin.told)
        audits = survey.oldest_to_audit(origin.vouched, gap, bound) + survey.RANDOM_AUDITS
        known.spare = max(origin.vouched - audits, 0)
    writer.tx.save_trusts(trusts.values())
    return (yield EXCLUSIVE)
