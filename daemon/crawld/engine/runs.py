"""The life of a run. Work that may be long is a chore: a generator that does one transaction's worth a step.

A recrawl queues its seeds, follows links until nothing is queued, then queues the known pages that no
link led to, and at last judges what is in doubt and gives its verdict.
"""

import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal

import structlog

from crawld.engine import judging, pruner, review, seeding, verdict
from crawld.engine.admission import Admission
from crawld.engine.crawl import Crawl
from crawld.engine.job import ActiveJob
from crawld.model.records import Notice, Phase, Run
from crawld.model.tasks import Fault
from crawld.store.reader import Selection

log = structlog.get_logger()

Chore = Callable[[Crawl, ActiveJob], Iterator[None]]

_ENDINGS = {
    "max_pages": Fault("max_pages", "the run had reached max_pages"),
    "cancelled": Fault("cancelled", "the run was cancelled"),
}


def next_chore(job: ActiveJob) -> Chore | None:
    """What the job needs next, other than fetching."""
    record, run = job.record, job.run
    if job.has_intake:
        return seeding.intake
    if run and run.ending == "cancelled":  # it waits for no request: a late result finds its URL settled
        return _close if run.phase == "closing" and not job.totals.queued else _drop_queue
    if record.rescope:
        return None if job.claimed else seeding.rescope
    if record.review:
        return review.review
    if record.narrowed and run and run.phase != "seeds" and not (job.totals.queued or job.claimed):
        return _narrow_scope
    if run is None:
        if record.widened:
            return _follow_links_again
        if record.run_waiting:
            return start_full
        return pruner.prune if record.pruned_run < record.last_run else None
    if run.phase == "closing" and not job.totals.queued:
        return _follow_links_again if record.widened and not run.ending else _close
    if run.ending or (job.pages_left <= 0 and (job.totals.queued or run.phase != "links")):
        return None if job.claimed else _drop_queue
    if run.phase == "seeds":
        return _queue_seeds
    if run.phase == "orphans" and run.swept >= 0:
        return _queue_orphans
    if job.totals.queued or job.claimed:
        return None
    return _follow_links_again if record.widened else _next_phase


def step(crawl: Crawl, job: ActiveJob) -> bool:
    """Does one step of the job's chores, in a transaction of its own. False if there is none to do."""
    if not crawl.keeps(job):
        job.has_intake = False
        return False
    if job.chore is None and next_chore(job) is None:
        return False
    with crawl.transaction():
        return crawl.keeps(job) and job.identity is not None and advance(crawl, job)


def advance(crawl: Crawl, job: ActiveJob) -> bool:
    """The same, within the caller's transaction."""
    if job.chore is None:
        if (chore := next_chore(job)) is None:
            return False
        job.chore = chore(crawl, job)
    if next(job.chore, "done") == "done":
        job.chore = None
    return True


def start_full(crawl: Crawl, job: ActiveJob) -> Iterator[None]:
    job.record.run_waiting = False
    crawl.ledger(job).start_run(is_full=True)
    seeding.sync_listed(crawl, job, job.listed_seeds)
    seeding.sync_file(crawl, job)
    crawl.reread_queues(job)
    yield from ()


def _enter(crawl: Crawl, job: ActiveJob, phase: Phase) -> None:
    run = crawl.ledger(job).run()
    run.phase, run.swept = phase, 0


def _next_phase(crawl: Crawl, job: ActiveJob) -> Iterator[None]:
    run = crawl.ledger(job).run()
    has_orphans = run.phase == "links" and run.is_full and run.number > 1
    _enter(crawl, job, "orphans" if has_orphans else "closing")
    yield from ()


def _follow_links_again(crawl: Crawl, job: ActiveJob) -> Iterator[None]:
    job.record.widened, job.record.review, job.record.reviewed = False, ["scope"], 0
    yield from ()


def _narrow_scope(crawl: Crawl, job: ActiveJob) -> Iterator[None]:
    record = job.record
    record.narrowed, record.rescope, record.scope_doubt = False, True, record.scope_doubt or "unscoped"
    yield from ()


def _sweep(crawl: Crawl, job: ActiveJob, selection: Selection) -> Iterator[None]:
    """Queues a selection of known URLs. `swept` is -1 when that is done."""
    horizon = job.settings.keep_history
    while job.pages_left > 0:
        ledger = crawl.ledger(job)
        run, admission = ledger.run(), Admission(ledger)
        rows, cursor = crawl.store.scan(job.record, selection, run.swept, 1000)
        for row in ledger.adopt(rows):
            is_long_gone = not row.version and horizon is not None and ledger.now - (row.changed_at or 0) > horizon
            if row.seed or not is_long_gone:
                admission.revisit(row)
        run.swept = -1 if cursor is None else cursor
        if cursor is None:
            return
        yield


def _queue_seeds(crawl: Crawl, job: ActiveJob) -> Iterator[None]:
    yield from _sweep(crawl, job, "unvisited_seeds")
    if job.run and job.run.swept < 0:
        _enter(crawl, job, "links")


def _queue_orphans(crawl: Crawl, job: ActiveJob) -> Iterator[None]:
    return _sweep(crawl, job, "orphans")


def _drop_queue(crawl: Crawl, job: ActiveJob) -> Iterator[None]:
    run = crawl.ledger(job).run()
    if not job.totals.queued and not run.ending and run.swept < 0:
        _enter(crawl, job, "closing")  # the last page was also the last that max_pages allows
        return
    run.ending = run.ending or "max_pages"
    for rows in crawl.store.batches(job.record, "queued", 2000):
        ledger = crawl.ledger(job)
        for row in ledger.adopt(rows):
            ledger.skip(row, _ENDINGS[run.ending])
        yield
    _enter(crawl, job, "closing")


def _close(crawl: Crawl, job: ActiveJob) -> Iterator[None]:
    """What it believes can bring more to fetch. Then the run goes on, and is closed again later."""
    if crawl.store.has_fresh_doubts(job.id):
        yield from judging.judge(crawl, job)
        return
    found = yield from verdict.survey(crawl.store, job)
    if job.run and not job.totals.queued and not crawl.store.has_fresh_doubts(job.id):
        job.run.warnings, job.run.hints = found
        seeding.forget_replaced(crawl, job)
        _finish(crawl, job, job.run)


def _finish(crawl: Crawl, job: ActiveJob, run: Run) -> None:
    store = crawl.store
    totals = store.totals(job.id, run.number)
    counts = Counter({name: getattr(totals, name) for name in ("ok", "redirect", "suspect", "failed", "skipped")})
    store.count(job.id, run.number, counts)
    run.finished_at = crawl.clock.wall()
    store.save_run(run)
    job.run, job.finished = None, run
    channels: list[Literal["webhook", "on_finish"]] = ["webhook", "on_finish"]
    for channel in channels:
        if getattr(job.settings, channel):
            store.save_notice(Notice(str(uuid.uuid4()), job.id, channel, run.number))
    crawl.reread_queues(job)
    crawl.after_commit(lambda: _log_end(job, run, counts))


def _log_end(job: ActiveJob, run: Run, counts: Counter[str]) -> None:
    for level, event, findings in ((log.warning, "run_warning", run.warnings), (log.info, "run_hint", run.hints)):
        for finding in findings:
            level(event, job=job.name, run=run.number, **finding)
    warnings = [finding["code"] for finding in run.warnings]
    log.info("run_finished", job=job.name, run=run.number, ending=run.ending, **counts, warnings=warnings)
