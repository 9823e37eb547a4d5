"""Carries out the errands that come with a batch."""

from collections.abc import Iterable

from crawld.engine.errands import (
    ArchiveRobots,
    CountAttempt,
    DropRetries,
    Errand,
    NoteLogin,
    QueueSitemaps,
    RememberProbeOrigins,
    RememberRobots,
    RetryForbidden,
    UncountAttempt,
)
from crawld.engine.events import RetriesDropped
from crawld.engine.recording.admission import Admission
from crawld.engine.recording.ledger import Ledger
from crawld.model.lifecycles import UrlStep
from crawld.model.reasons import Reason
from crawld.model.records import Url
from crawld.model.tasks import CRASHED, Fault


def run(ledger: Ledger, errands: Iterable[Errand]) -> None:
    """After the batch's results. Those of a run that has ended meanwhile are dropped."""
    for errand in errands:
        if isinstance(errand, RememberProbeOrigins):
            ledger.job.record.probe_origins = list(errand.origins)
        elif isinstance(errand, NoteLogin):
            record = ledger.job.record
            record.login_tries, record.login_problem, record.login_refused = (
                errand.tries,
                errand.problem,
                errand.is_refused,
            )
        elif isinstance(errand, RememberRobots):
            ledger.tx.save_robots(errand.site, errand.rules)
        elif ledger.job.run:
            _run(ledger, errand)


def _run(ledger: Ledger, errand: Errand) -> None:
    match errand:
        case QueueSitemaps(urls=sitemaps, origin=origin) if ledger.gate.covers_host(f"{origin}/"):
            Admission(ledger).sitemaps(sitemaps, None)
        case ArchiveRobots(site=site, url=url, exchange=exchange):
            ledger.log_exchange(site, url, exchange)
        case RetryForbidden(site=site, count=count):
            ledger.spill()  # the last of them are in this very batch
            for forbidden in ledger.adopt(ledger.tx.forbidden_urls(site, ledger.run().number, count)):
                ledger.settle(forbidden, UrlStep.QUEUE, _last_fault(forbidden))
        case DropRetries(site=site):
            ledger.spill()
            for retry in ledger.adopt(ledger.tx.all_retries(site)):
                step = UrlStep.SUSPECT if retry.reason == Reason.CHALLENGE else UrlStep.FAIL
                ledger.settle(retry, step, _last_fault(retry))
            ledger.emit(RetriesDropped(ledger.job.id, site))
        case CountAttempt(url=url) if (row := ledger.row(url)) and row.outcome == "queued":
            ledger.settle(row, UrlStep.RETRY, CRASHED)
            row.attempts, row.handling = row.attempts + 1, "quarantined"
        case UncountAttempt(before=before) if (row := ledger.row(before.id)) and row.outcome == "queued":
            ledger.settle(row, UrlStep.RETRY, _last_fault(before))
            row.attempts, row.handling = before.attempts, before.handling


def _last_fault(row: Url) -> Fault | None:
    return Fault(row.reason, row.detail or "", row.subject) if row.reason else None
