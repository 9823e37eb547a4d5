"""Records a request that gave no page: it is retried, or the URL fails."""

import random

import structlog

from crawld.engine.record.job_writer import JobWriter
from crawld.engine.record.login_walls import Walls
from crawld.model.lifecycles import UrlStep
from crawld.model.reasons import Is, Reason, has
from crawld.model.records import Url
from crawld.model.tasks import Fault, Result
from crawld.rules import paging, politeness, results

log = structlog.get_logger()


def record_failure(writer: JobWriter, row: Url, result: Result) -> None:
    fault, retries = results.fault_of(result), writer.job.settings.retries
    writer.note_attempt(row, result.status, fault)
    if _retry(writer, row, result, min(retries, 1) if has(fault.reason, Is.RETRIED_ONCE) else retries):
        return
    if has(fault.reason, Is.A_SKIP):
        writer.skip(row, fault)
        return
    is_not_there = results.is_missing(result) or paging.is_past_the_end(row, result.status)
    is_missing = is_not_there and not row.asset  # which keeps its copy for as long as it is used
    if (is_missing and (row.version or row.misses)) or fault.reason == Reason.DATA_MISSING:
        row.misses += 1
    if is_missing and row.version:
        writer.note_pending(row, "missing")
    elif row.pending == "newcomer":
        writer.drop_pending(row)
    is_still_gone = is_missing and row.misses and not row.version
    writer.settle(row, UrlStep.VANISH if is_still_gone else UrlStep.FAIL, fault)
    log.info("fetch_failed", job=writer.job.name, url=row.url, reason=fault.reason, detail=fault.detail)


def fail(writer: JobWriter, row: Url, result: Result, fault: Fault) -> None:
    """For a response whose fault shows only beside what is stored."""
    result.fault = fault
    record_failure(writer, row, result)


def record_suspect(writer: JobWriter, walls: Walls, row: Url, result: Result) -> None:
    fault = results.fault_of(result)
    writer.note_attempt(row, result.status, fault)
    if _retry(writer, row, result, min(writer.job.settings.retries, 1)):
        return
    writer.settle(row, UrlStep.SUSPECT, fault)
    if result.page:
        result.page.compressed_links = None
        writer.keep_unless_same(row, result, with_body=True)
    if fault.reason == Reason.LOGIN_WALL and not result.is_session_alive:
        walls.charged.append(row)
    log.info("page_suspect", job=writer.job.name, url=row.url, reason=fault.reason, detail=fault.detail)


def _retry(writer: JobWriter, row: Url, result: Result, retries: int) -> bool:
    """Queues the URL again, if the same request may succeed and it has attempts left."""
    if not results.is_transient(result) or row.attempts > retries:
        return False
    settings, fault = writer.job.settings, results.fault_of(result)
    writer.settle(row, UrlStep.RETRY, fault)
    row.handling = "quarantined" if fault.reason == Reason.CRASHED else None
    if results.is_challenge(result):  # which may be for this URL alone
        writer.retry_after(row, settings.backoff)
    elif not results.throttles(result):  # else the whole host waits
        writer.retry_after(row, politeness.retry_wait(settings.retry_wait, row.attempts, random.random()))
    return True
