"""The life of a run: which background task it needs next, and those that take it from phase to phase.

A recrawl queues its seeds, follows links until nothing is queued, then queues the known pages that no
link led to, and at last takes the closing steps, such as its verdict.
"""

import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from typing import get_args

from crawld.engine.events import RunFinished
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.record.admission import Admission
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs import pruning, seeding, settings_review
from crawld.engine.runs.background import EXCLUSIVE, SHARED, BackgroundTask, Steps
from crawld.model.lifecycles import RunStep
from crawld.model.reasons import Reason
from crawld.model.records import Change, Job, Notice, Run, Totals
from crawld.model.tasks import Fault
from crawld.settings.schema import COMPARISON_RULES
from crawld.store.queries.urls import Selection

# Its value is the job writer to go on with. With None, it may have brought more to fetch, so the run is closed again
# later.
ClosingStep = Callable[[JobWriter], Steps[JobWriter | None]]

ENDINGS = {
    "max_pages": Fault(Reason.MAX_PAGES, "the run had reached max_pages"),
    "max_duration": Fault(Reason.MAX_DURATION, "the run had reached max_duration"),
    "cancelled": Fault(Reason.CANCELLED, "the run was cancelled"),
}


def next_background_task(job: ActiveJob, *, has_claims: bool) -> BackgroundTask | None:
    """What the job needs next, other than fetching and reading seed files. A changed scope or setting goes first."""
    record, run = job.record, job.run
    if run and run.ending == "cancelled":  # it waits for no request: a late result finds its URL settled
        return close if run.phase == "closing" and not job.totals.queued else _drop_queue
    if record.rescope:
        return None if has_claims else seeding.rescope
    if record.review:
        return settings_review.review
    return _next_in_run(job, run, has_claims=has_claims) if run else _next_between_runs(record)


def _next_between_runs(record: Job) -> BackgroundTask | None:
    if record.widened:
        return _follow_links_again
    if record.pruned_run < record.last_run:  # first, or a job whose runs follow at once would never be pruned
        return pruning.prune
    return start_full if record.run_waiting else None


def _next_in_run(job: ActiveJob, run: Run, *, has_claims: bool) -> BackgroundTask | None:
    record, has_queue = job.record, bool(job.totals.queued)
    is_fetching = has_queue or has_claims
    is_at_a_limit = (job.pages_left <= 0 or job.is_out_of_time) and (has_queue or run.phase != "links")
    match run.phase:
        case "links" | "orphans" | "leftovers" | "closing" if record.narrowed and not is_fetching:
            return _narrow_scope
        case "closing" if not has_queue:
            return _follow_links_again if record.widened and not run.ending else close
        case _ if job.has_only_assets_left:
            return None
        case _ if run.ending or is_at_a_limit:
            return None if has_claims else _drop_queue
        case "seeds":
            return _queue_seeds
        case "orphans":
            return _queue_orphans
        case _ if is_fetching:
            return None
    return _follow_links_again if record.widened else _next_phase


def start_full(writer: JobWriter) -> None:
    writer.job.record.run_waiting = False
    writer.start_run(is_full=True)
    seeding.take_from_settings(writer)


def _next_phase(writer: JobWriter) -> None:
    run = writer.run()
    has_orphans = run.phase == "links" and run.is_full and run.number > 1
    writer.advance_run(RunStep.LOOK_FOR_ORPHANS if has_orphans else RunStep.QUEUE_EMPTY)


def _follow_links_again(writer: JobWriter) -> None:
    record = writer.job.record
    record.widened, record.review, record.reviewed = False, ["scope"], 0


def _narrow_scope(writer: JobWriter) -> None:
    record = writer.job.record
    record.narrowed, record.rescope, record.scope_loss = False, True, record.scope_loss or "unscoped"


def _sweep(writer: JobWriter, selection: Selection, then: RunStep) -> Steps[None]:
    """Queues a selection of known URLs."""
    horizon = writer.job.settings.url_memory
    while writer.job.pages_left > 0:
        run, admission = writer.run(), Admission(writer)
        rows, cursor = writer.tx.scan(writer.job.record, selection, run.swept, 1000)
        writer.job.filters.prefetch(row.url for row in rows)
        for row in writer.adopt(rows):
            is_long_gone = not row.version and writer.now - (row.changed_at or 0) > horizon
            if row.seed or row.reason == Reason.MAX_DURATION or not is_long_gone:
                admission.revisit(row)
        if cursor is None:
            writer.advance_run(then)
            return
        run.swept = cursor
        writer = yield SHARED


def _queue_seeds(writer: JobWriter) -> Steps[None]:
    """After a run that was cut short, the links to what has waited longest might again not be reached in time."""
    return _sweep(writer, "waiting" if writer.job.record.is_behind else "unvisited_seeds", RunStep.SEEDS_QUEUED)


def _queue_orphans(writer: JobWriter) -> Steps[None]:
    return _sweep(writer, "orphans", RunStep.ORPHANS_QUEUED)


def _drop_queue(writer: JobWriter) -> Steps[None]:
    run = writer.run()
    if not writer.job.totals.queued and not run.ending and run.phase == "leftovers":
        writer.advance_run(RunStep.QUEUE_EMPTY)  # the last page was also the last that the limit allows
        return
    run.ending = run.ending or ("max_pages" if writer.job.pages_left <= 0 else "max_duration")
    spares_assets = run.ending == "max_pages" and not writer.job.is_out_of_time
    for rows in writer.tx.batches(writer.job.record, "queued", 2000):
        for row in writer.adopt(rows):
            if not (row.asset and spares_assets):
                writer.skip(row, ENDINGS[run.ending])
            if spares_assets:
                writer.embeds().keep_if_embedded(row)
        writer = yield EXCLUSIVE
    writer.reread_queues()
    writer.advance_run(RunStep.QUEUE_DROPPED)


def close(writer: JobWriter, steps: Sequence[ClosingStep] = ()) -> Steps[None]:
    for step in steps:
        if (after := (yield from step(writer))) is None:
            return
        writer = after
    seeding.forget_replaced(writer)
    _finish(writer, writer.run())


def _finish(writer: JobWriter, run: Run) -> None:
    tx, job = writer.tx, writer.job
    totals = tx.totals(job.id, run.number)
    counts = Counter({name: getattr(totals, name) for name in ("ok", "redirect", "suspect", "failed", "skipped")})
    tx.count(job.id, run.number, counts + Counter(saved=totals.reasons.get("ok", {}).get(Reason.NOT_DUE, 0)))
    tx.count(job.id, run.number, _for_a_late_summary(totals, tx.totals(job.id, job.record.full_run)))
    tx.gather_counts(job.id)
    counted = Counter(tx.run_counts(job.id, run.number)) + writer.counts
    changes = {name: counted[name] for name in get_args(Change)}
    run.finished_at = writer.now
    run.rules = {key: job.record.settings.get(key) for key in COMPARISON_RULES}
    if run.ending == "max_duration" or (run.is_full and not run.ending):
        job.record.is_behind = run.ending is not None
    job.run, job.finished = None, run
    for channel in job.settings.channels:
        tx.save_notice(Notice(str(uuid.uuid4()), job.id, channel, run.number))
    writer.reread_queues()
    writer.emit(RunFinished(job.name, run, {**counts, **changes}))


def _for_a_late_summary(of_the_run: Totals, of_the_job: Totals) -> Counter[str]:
    """The next run counts these anew, and may start before a client that waits for this one has asked."""
    by_reason = {
        f"{outcome}.{reason}": count
        for outcome in ("failed", "suspect", "skipped")
        for reason, count in of_the_run.reasons.get(outcome, {}).items()
    }
    return Counter(by_reason) + Counter(stale=of_the_job.pages - of_the_job.ok)
