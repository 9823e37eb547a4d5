"""Holds a job's known URLs against settings that have changed."""

from collections.abc import Iterator

from crawld.content import media
from crawld.engine import admission
from crawld.engine.admission import Admission
from crawld.engine.crawl import Crawl
from crawld.engine.job import ActiveJob
from crawld.engine.ledger import Ledger
from crawld.engine.versions import withheld
from crawld.model.records import Answer, Url
from crawld.model.tasks import Fault
from crawld.rules import scope, urls

# For each setting, the reasons of the URLs that a change of it gives another chance.
SECOND_CHANCES = {
    **dict.fromkeys(("scope", "include", "exclude", "max_depth"), scope.REASONS),
    "max_pages": {"max_pages"},
    "max_bytes": {"too_large"},
    "trap_budget": {"trap"},
    "robots": {"robots", "noindex", "robots_unavailable"},
    "robots_meta": {"noindex"},
    "drop_params": set[str](),
    "content_types": {"content_type"},
    "skip_types": {"content_type"},
    "private_addresses": {"private_address"},
    "keep_bodies": set[str](),
}
_NEED_ANSWERS = {"robots", "robots_meta", "content_types", "skip_types", "keep_bodies"}
_NEED_LINKS = {"scope", "max_depth", "robots", "robots_meta", "drop_params"}
_LEADING_ON = ("noindex", "content_type")  # pages that are read for their links, and not kept
_DROPPED_PARAM = Fault("dropped_param", "it has a parameter that drop_params cuts from links")


def review(crawl: Crawl, job: ActiveJob) -> Iterator[None]:
    """A chore. What it lets in or takes out opens a partial run if none is going."""
    record = job.record
    while record.review:
        keys = set(record.review)
        ledger = crawl.ledger(job)
        gate = Admission(ledger)
        rows, cursor = crawl.store.scan(record, "all", record.reviewed, 500)
        answers = crawl.store.answers([row.version for row in rows if row.version]) if keys & _NEED_ANSWERS else {}
        reasons = set().union(*(SECOND_CHANCES.get(key, ()) for key in keys))
        if "drop_params" in keys:
            _drop_spellings(ledger, ledger.adopt(rows))
        for row in ledger.adopt(rows):
            if row.version or row.outcome == "queued":
                _reconsider_kept(ledger, row, answers.get(row.version or 0))
            if not ledger.is_visited(row):
                continue
            if row.reason in _LEADING_ON and (fault := admission.refusal(ledger.store, job, row, ledger.now)):
                ledger.skip(row, fault)
            if row.outcome in ("skipped", "failed") and row.reason in reasons and _may_pass_now(ledger, row):
                ledger.queue(row)
                if "max_pages" in keys:
                    ledger.run().budget_base = 0
            elif keys & _NEED_LINKS and (row.outcome == "ok" or row.reason in _LEADING_ON):
                gate.stored_links(row)
        gate.finish()
        record.reviewed = cursor or 0
        if cursor is None:
            record.review, record.scope_doubt = [], None
            # While the review lasts, each claim is judged anew. After it, the lanes must hold nothing stale.
            crawl.reread_queues(job)
        yield


def _drop_spellings(ledger: Ledger, rows: list[Url]) -> None:
    """No link leads to these any more. Seeds and the targets of redirects keep their parameters."""
    patterns = ledger.job.settings.drop_params
    spellings = [
        row for row in rows if not (row.seed or row.sitemap) and urls.drop_params(row.url, patterns) != row.url
    ]
    targets = {row.target for row in ledger.store.redirecting_to([row.id for row in spellings])}
    for row in spellings:
        if row.id not in targets and (row.version or row.misses or ledger.is_visited(row)):
            ledger.leave_out(row, _DROPPED_PARAM)
            row.misses = 0


def _reconsider_kept(ledger: Ledger, row: Url, answer: Answer | None) -> None:
    job = ledger.job
    if fault := admission.refusal(ledger.store, job, row, ledger.now):
        ledger.skip(row, fault)
    elif fault := withheld(job, answer) if answer else None:
        ledger.leave_out(row, fault)
    elif answer and answer.body is None and job.settings.keep_bodies:
        row.etag = row.last_modified = row.digest = None  # so that the next recrawl brings the body


def _may_pass_now(ledger: Ledger, row: Url) -> bool:
    job, settings = ledger.job, ledger.job.settings
    if row.reason == "max_pages" and settings.max_pages is not None and job.totals.ok >= settings.max_pages:
        return False
    if row.reason == "content_type":
        kind = (row.detail or "").partition(" ")[0]
        if not media.is_wanted(kind, settings.content_types, settings.skip_types):
            return False
    if (row.reason == "robots" and settings.robots) or (row.reason == "noindex" and settings.obeys_meta):
        return False
    return admission.refusal(ledger.store, job, row, ledger.now) is None
