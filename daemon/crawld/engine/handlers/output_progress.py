"""What outputs ask to have committed."""

import structlog
from msgspec.structs import replace

from crawld.engine import output_lag
from crawld.engine.commands import (
    AmendVerdict,
    MarkDamaged,
    MoveCursor,
    NoteOutputErrors,
    Reply,
    SettleNotice,
    SplitNotice,
)
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.record.admission import Admission
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.exceptions import CrawldError
from crawld.model.findings import finding
from crawld.model.records import DAMAGED, Run
from crawld.settings.schema import FOLDER_OUTPUTS
from crawld.store import tables

log = structlog.get_logger()


def move_cursor(work: UnitOfWork, command: MoveCursor) -> Reply:
    """An output that has passed to another node must not move the cursor back."""
    writer, name = work.writer(command.job), command.cursor.name
    record = writer.job.record
    is_ours = work.coordinator.writes_files if name in FOLDER_OUTPUTS else work.coordinator.is_leader_of
    if not is_ours(record):
        raise CrawldError("it has passed to another node")
    if command.links and record.full_run:
        admission = Admission(writer)
        for row, links in command.links:
            admission.leads(row, links)
        admission.finish()
    if name in writer.job.settings.cursors:  # a cursor that outlived its output would hold pruning back
        work.tx.save_cursor(command.cursor)
        work.tx.settle_deliveries(command.cursor, command.delivered, command.failed)
        work.tx.forget_rules(record.id, command.forgotten_rules)
        work.tx.save_rule_states(command.rule_states)
        work.tx.save_firings(command.firings)
    return {}


def settle_notice(work: UnitOfWork, command: SettleNotice) -> Reply:
    (work.tx.drop_notice if command.is_over else work.tx.save_notice)(command.notice)
    if command.warned is not None:
        record = work.writer(work.jobs.numbered(command.notice.job).name).job.record
        record.warned = record.warned | {command.notice.channel: dict(command.warned)}
    job = work.writer(work.jobs.numbered(command.notice.job).name).job if command.problem else None
    if job and (run := work.tx.run(job.id, command.notice.run)):
        advice = f"The notice of this run was not delivered, and is not sent again: {command.problem}."
        run.warnings = [*run.warnings, finding("notice_failed", 1, [command.notice.channel], advice)]
        _save_verdict(work, job, run)
    return {}


def split_notice(work: UnitOfWork, command: SplitNotice) -> Reply:
    if notice := work.tx.notice(command.notice.id):  # else another recipient has come first
        work.tx.drop_notice(notice)
        for number, channel in enumerate(command.channels, 1):
            work.tx.save_notice(replace(notice, id=f"{notice.id}-{number}", channel=channel))
    return {}


def note_output_errors(work: UnitOfWork, command: NoteOutputErrors) -> Reply:
    record = work.writer(command.job).job.record
    record.output_errors = {
        name: error for name, error in (record.output_errors | dict(command.errors)).items() if error
    }
    return {}


def _save_verdict(work: UnitOfWork, job: ActiveJob, run: Run) -> None:
    if job.finished and job.finished.number == run.number:
        job.finished = run
    else:
        work.tx.save_run(run)


def amend_verdict(work: UnitOfWork, command: AmendVerdict) -> Reply:
    tx, job = work.tx, work.writer(command.job).job
    if run := tx.run(job.id, command.run):
        of_all = output_lag.warnings(tx, job.record, run.number, command.errors)
        found = [warning for warning in of_all if warning["output"] in command.outputs]
        for warning in found:
            if warning not in run.warnings:
                log.warning("run_warning", job=job.name, run=run.number, **warning)
        run.warnings = output_lag.without(run.warnings, command.outputs) + found
        _save_verdict(work, job, run)
    return {}


def mark_damaged(work: UnitOfWork, command: MarkDamaged) -> Reply:
    names = {job.id: job.name for job in work.jobs.living}
    for found in work.tx.urls(command.urls):
        if found.version is not None and (name := names.get(tables.job_of(found.id))):
            [row] = work.writer(name).adopt([found])
            row.traits |= DAMAGED
            work.writer(name).reread_queues()
            log.warning("page_damaged", job=name, url=row.url, hint="the next run fetches it again")
    return {}
