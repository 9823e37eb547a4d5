"""Purging and pruning."""

from collections import Counter

from crawld.engine.commands import Prune, Purge, Reply
from crawld.engine.events import CookiesChanged, JobSuspended
from crawld.engine.handlers.steps import Steps, doing
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.engine.runs import pruning
from crawld.model.records import Url
from crawld.rules.patterns import Match
from crawld.store import folder
from crawld.store.lock_modes import exclusive_on

_SECONDS_A_STEP = 0.15


def purge(work: UnitOfWork, command: Purge) -> Steps[Reply]:
    name, record = command.job, work.living(command.job).job.record
    matches = Match(command.match, _SECONDS_A_STEP)
    is_whole = command.match is None and not command.dry_run
    if is_whole:  # nothing may add to it meanwhile
        work.emit(JobSuspended(record.id, is_suspended=True))
    count: Counter[str] = Counter()
    while True:
        for rows in work.tx.batches(record, "all", 1000):
            matching = matches.among([row.url for row in rows])
            doomed = [row for row in rows if row.url in matching]
            count.update(urls=len(doomed), pages=sum(row.is_page for row in doomed))
            if doomed and not command.dry_run:
                _delete(work.writer(name), doomed)
            work = yield exclusive_on([record.id])
        if not is_whole or not work.tx.has_urls(record.id):  # another command may have added some
            break
    if is_whole:
        _erase(work, work.writer(name))
        work.emit(JobSuspended(record.id, is_suspended=False))
    return {"job": name, "urls": count["urls"], "pages": count["pages"], "purged": not command.dry_run}


def _delete(writer: JobWriter, rows: list[Url]) -> None:
    for row in rows:
        if row.version is not None:
            writer.log(row, "removed", reason="purged")
    writer.delete(rows)
    deleted, record = {row.url for row in rows}, writer.job.record
    record.listed = [url for url in record.listed if url not in deleted]
    if any(row.seed for row in rows):
        _forget_seed_files(writer)
    writer.reread_queues()


def _forget_seed_files(writer: JobWriter) -> None:
    """So that each is read again when it is next named, and brings its purged URLs back."""
    for source in writer.tx.sources(writer.job.id):
        if source.done and source.fingerprint:
            source.fingerprint = ""
            writer.tx.save_source(source)


def _erase(work: UnitOfWork, writer: JobWriter) -> None:
    job, record = writer.job, writer.job.record
    writer.tx.erase_job(job.id)
    folder.discard_search_index(work.jobs.config.daemon.state)
    record.placeholders, record.output_errors, record.warned = [], {}, {}
    job.run = job.finished = None
    record.full_run, record.listed, record.probe_origins, record.review = 0, [], [], []
    record.run_waiting = record.has_pending_links = record.rescope = record.widened = record.narrowed = False
    record.software, record.scope_loss, record.seed_file_problem = [], None, None
    is_declared_elsewhere = record.declared and work.coordinator.has_other_leader(record)
    if job.name not in work.jobs.config.jobs and not is_declared_elsewhere:
        for cursor in writer.tx.cursors(job.id).values():
            writer.tx.drop_cursor(cursor)
        record.deleted, record.declared, record.paused = True, False, False
        record.settings, record.overrides, record.schedule, record.next_run_at = {}, {}, None, None
    writer.emit(CookiesChanged())
    writer.reread_queues()


def prune(work: UnitOfWork, command: Prune) -> Steps[Reply]:
    freed: Counter[str] = Counter()
    for job in [work.jobs.named(command.job)] if command.job else work.jobs.all:
        work, of_job = yield from doing(work, job.name, pruning.prune)
        freed += of_job
    return {key: freed[key] for key in ("versions", "changes", "attempts", "urls", "runs")}
