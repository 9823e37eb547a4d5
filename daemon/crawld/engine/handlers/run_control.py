"""Pausing, starting, cancelling, retrying and accepting."""

from functools import partial

import structlog

from crawld.engine.commands import Cancel, Reply, Retry, SetPaused, StartRun
from crawld.engine.events import PausesChanged
from crawld.engine.handlers.steps import Steps, doing, living_or_new, require_not_cancelling
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.engine.runs import background, phases
from crawld.engine.runs.runs import Runs
from crawld.exceptions import CrawldError, UsageError
from crawld.rules import urls
from crawld.store.lock_modes import EVERYTHING

log = structlog.get_logger()


def set_paused(work: UnitOfWork, command: SetPaused) -> Reply:
    paused, job, host = command.paused, command.job, command.host
    is_all_paused = work.jobs.is_paused
    if job and host:
        raise UsageError("a host is paused for all jobs at once, so name a job or a host, not both")
    if host:
        try:
            host = urls.host_from_user(host, work.politeness)
        except ValueError as error:
            raise UsageError(str(error)) from None
        was = any(stored.paused for stored in work.tx.hosts([host]).values())
        work.tx.set_host_paused(host, paused=paused)
    elif job:
        record = living_or_new(work, job).job.record
        was, record.paused = record.paused, paused
    else:
        was, is_all_paused = is_all_paused, paused
        work.tx.set_meta("paused", paused)
    work.emit(PausesChanged(is_all_paused))
    if was != paused:
        log.info("paused" if paused else "resumed", job=job, host=host)
    still = [] if paused or job else [f"the job {each.name}" for each in work.jobs.living if each.record.paused]
    still += ["everything"] if is_all_paused and not paused else []
    return {"paused": paused, "job": job, "host": host, "changed": was != paused, "still_paused": still}


def start_run(work: UnitOfWork, command: StartRun) -> Reply:
    writer = work.living(command.job)
    job = writer.job
    if not job.is_fetching:
        raise CrawldError(f"the running crawld does not run the job {job.name}; is it in its config?")
    if command.after is not None and job.record.last_run > command.after:
        return {"job": job.name, "run": job.record.last_run, "started": True}
    if job.run:
        job.record.run_waiting = True
        return {"job": job.name, "run": job.run.number + 1, "started": False}
    phases.start_full(writer)
    return {"job": job.name, "run": job.record.last_run, "started": True}


def cancel(runs: Runs, work: UnitOfWork, command: Cancel) -> Steps[Reply]:
    writer = work.living(command.job)
    writer.job.record.run_waiting = False
    if (run := writer.job.run) is None:
        return {"job": command.job, "run": None}
    run.ending = "cancelled"
    writer.reread_queues()
    work = yield EVERYTHING
    while is_ours_to_end(work, command.job, run.number) and runs.advance(work.writer(command.job)):
        work = yield EVERYTHING
    return {"job": command.job, "run": run.number}


def is_ours_to_end(work: UnitOfWork, name: str, number: int) -> bool:
    job = work.writer(name).job
    return job.run is not None and job.run.number == number and not work.coordinator.has_other_leader(job.record)


def retry(work: UnitOfWork, command: Retry) -> Steps[Reply]:
    names = [living_or_new(work, command.job).job.name] if command.job else [job.name for job in work.jobs.living]
    queued, held_back = {}, 0
    for name in names:
        holds = work.tx.held_by_kind(work.writer(name).job.id)
        held_back += sum(count for kind, count, _ in holds if kind == "missing")
        work, queued[name] = yield from doing(work, name, partial(_queue_failures, command))
    return {"queued": queued} | ({"held_back": held_back} if held_back else {})


def _queue_failures(command: Retry, writer: JobWriter) -> background.Steps[int]:
    require_not_cancelling(writer)
    writer.tx.reset_health(writer.job.id)
    if command.is_asked_for or not writer.job.record.login_refused:
        writer.job.record.allow_login()
    writer.reread_queues()
    queued = 0
    for rows in writer.tx.batches(writer.job.record, "unsuccessful", 2000):
        for row in writer.adopt(rows):
            writer.queue(row)
            row.hops = 0
        queued += len(rows)
        writer = yield background.EXCLUSIVE
    writer.reread_queues()
    return queued
