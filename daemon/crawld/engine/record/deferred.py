"""Carries out the deferred writes that come with a batch."""

from collections.abc import Iterable

from crawld.engine.deferred_writes import (
    ArchiveRobots,
    CountAttempt,
    DeferredWrite,
    DropRetries,
    NoteLogin,
    QueueSitemaps,
    RememberProbeOrigins,
    RememberRobots,
    RetryForbidden,
    UncountAttempt,
)
from crawld.engine.events import RetriesDropped
from crawld.engine.record.admission import Admission
from crawld.engine.record.job_writer import JobWriter
from crawld.model.lifecycles import UrlStep
from crawld.model.reasons import Reason
from crawld.model.records import Url
from crawld.model.tasks import CRASHED, Fault


def run(writer: JobWriter, deferred_writes: Iterable[DeferredWrite]) -> None:
    """After the batch's results. Those of a run that has ended meanwhile are dropped."""
    for deferred_write in deferred_writes:
        if isinstance(deferred_write, RememberProbeOrigins):
            writer.job.record.probe_origins = list(deferred_write.origins)
        elif isinstance(deferred_write, NoteLogin):
            record = writer.job.record
            record.login_tries, record.login_problem, record.login_refused = (
                deferred_write.tries,
                deferred_write.problem,
                deferred_write.is_refused,
            )
        elif isinstance(deferred_write, RememberRobots):
            writer.tx.save_robots(deferred_write.site, deferred_write.rules)
        elif writer.job.run:
            _run(writer, deferred_write)


def _run(writer: JobWriter, deferred_write: DeferredWrite) -> None:
    match deferred_write:
        case QueueSitemaps(urls=sitemaps, origin=origin) if writer.url_filter.covers_host(f"{origin}/"):
            Admission(writer).sitemaps(sitemaps, None)
        case ArchiveRobots(site=site, url=url, exchange=exchange):
            writer.log_exchange(site, url, exchange)
        case RetryForbidden(site=site, count=count):
            writer.spill()  # the last of them are in this very batch
            for forbidden in writer.adopt(writer.tx.forbidden_urls(site, writer.run().number, count)):
                writer.settle(forbidden, UrlStep.QUEUE, _last_fault(forbidden))
        case DropRetries(site=site):
            writer.spill()
            for retry in writer.adopt(writer.tx.all_retries(site)):
                step = UrlStep.SUSPECT if retry.reason == Reason.CHALLENGE else UrlStep.FAIL
                writer.settle(retry, step, _last_fault(retry))
            writer.emit(RetriesDropped(writer.job.id, site))
        case CountAttempt(url=url) if (row := writer.row(url)) and row.outcome == "queued":
            writer.settle(row, UrlStep.RETRY, CRASHED)
            row.attempts, row.handling = row.attempts + 1, "quarantined"
        case UncountAttempt(before=before) if (row := writer.row(before.id)) and row.outcome == "queued":
            writer.settle(row, UrlStep.RETRY, _last_fault(before))
            row.attempts, row.handling = before.attempts, before.handling


def _last_fault(row: Url) -> Fault | None:
    return Fault(row.reason, row.detail or "", row.subject) if row.reason else None
