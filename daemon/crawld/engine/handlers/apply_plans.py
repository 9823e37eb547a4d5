"""Brings the jobs in the store in line with their plans."""

from crawld.engine.events import CookiesChanged
from crawld.engine.handlers import credential_origins
from crawld.engine.jobs import plans
from crawld.engine.jobs.credentials import Credentials
from crawld.engine.jobs.job import ActiveJob, Role
from crawld.engine.jobs.plans import Plan, PlanChanged
from crawld.engine.record import row_rules
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.engine.runs import seeding, settings_review
from crawld.model.lifecycles import RunStep
from crawld.model.records import Cursor
from crawld.settings import secrets
from crawld.settings.schema import JobSettings

_VARIANT_KEYS = ("user_agent", "headers", "auth", "suspect_patterns", "min_bytes")


def apply(work: UnitOfWork, plan: Plan) -> JobWriter:
    """Creates the job if need be."""
    writer = work.writer(plan.name, may_create=True)
    job, record, before = writer.job, writer.job.record, writer.job.settings
    if work.jobs.get(plan.name) is None and any(other.record.key == plan.name for other in work.jobs.all):
        record.first_name = f"{plan.name}~{record.id}"  # the files under its name are a renamed job's
    if record.full_run:
        _plan_review(
            writer, [key for key in settings_review.SETTINGS if getattr(before, key) != getattr(plan.settings, key)]
        )
    if record.deleted:
        _start_afresh(writer)
    rules = row_rules.of(record.name, record.settings)
    record.settings, record.overrides, record.deleted = plan.stored, secrets.without_passwords(plan.overrides), False
    row_rules.note_change(writer, rules)
    record.declared = record.declared or plan.is_declared
    job.follow(plan)
    credential_origins.follow_plan(writer, plan, before)
    work.emit(PlanChanged(plan.name, plan))
    if plan.credentials:
        work.coordinator.settle_leader(job)
        work.coordinator.settle_output_node(job, is_serving=work.jobs.is_serving)
        _note_credentials(writer, plan.credentials, before)
    _sync_cursors(writer)
    _plan_next_run(writer)
    writer.reread_queues()
    return writer


def _start_afresh(writer: JobWriter) -> None:
    """A new job under the name of one that was purged has none of its past."""
    record = writer.job.record
    writer.tx.forget_feed(record.id)
    record.last_run = record.pruned_run = record.pruned_seq = 0
    record.credential_origins = None


def _plan_review(writer: JobWriter, changed: list[str]) -> None:
    record, run = writer.job.record, writer.job.run
    if not changed:
        return
    record.review, record.reviewed = sorted({*record.review, *changed}), 0
    record.rescope = record.rescope or "scope" in changed
    if {"robots", "private_addresses"} & {*changed}:
        writer.tx.reset_health(record.id)
    if run and run.ending == "max_pages" and "max_pages" in changed:
        run.ending = None
        writer.advance_run(RunStep.LIMIT_RAISED)


def _note_credentials(writer: JobWriter, credentials: Credentials, before: JobSettings) -> None:
    """A site may answer another visitor with another page under the same validators, so those are not sent again."""
    record = writer.job.record
    if record.variant_digest is None:  # it has not fetched yet, or did in format 1
        has_changed = any(getattr(before, key) != getattr(writer.job.settings, key) for key in _VARIANT_KEYS)
        has_changed = has_changed or bool(writer.job.settings.selectors)
    else:
        has_changed = credentials.variant_digest != record.variant_digest
    if credentials.cookie_file_digest != record.cookie_file_digest:
        writer.tx.clear_jars(record.id)  # the user has logged in again, so what the site set before is outdated
        writer.emit(CookiesChanged())
        has_changed = True
    if has_changed and record.login_problem:
        record.allow_login()
        _plan_review(writer, ["login"])
    record.variant += has_changed
    record.variant_digest, record.cookie_file_digest = credentials.variant_digest, credentials.cookie_file_digest


def disputed(work: UnitOfWork, plan: Plan) -> list[str]:
    """The settings in which the plan differs from those that another node runs the job with."""
    job = work.jobs.get(plan.name)
    is_theirs = job is not None and work.coordinator.has_other_leader(job.record)
    return plans.differences(plan, job.record.settings) if job and is_theirs else []


def apply_all(work: UnitOfWork, planned: list[Plan], *, overrule: bool) -> None:
    """Makes these the jobs that fetch. Other nodes' settings stand unless it is to `overrule`."""
    names = {plan.name for plan in planned}
    for job in work.jobs.all:
        if job.name not in names and job.role is not Role.DORMANT:
            work.emit(PlanChanged(job.name, None))
            work.writer(job.name).reread_queues()
    for plan in planned:
        if not overrule and disputed(work, plan):
            work.emit(PlanChanged(plan.name, plan))
            continue
        writer = apply(work, plan)
        record = writer.job.record
        fire_if_due(writer)
        if not record.full_run:  # its first run, which starts now, is the one that was due
            record.run_waiting = False
        if writer.job.run or not record.run_waiting:
            seeding.take_from_settings(writer)


def adopt(work: UnitOfWork, job: ActiveJob) -> None:
    """Lays the config's [defaults] under a job that was made elsewhere, as a start would."""
    config = work.jobs.config
    plan = plans.unasked(config, job.record) if plans.runs_unasked(config, job.record) else None
    if plan and plan.stored != job.record.settings:
        apply(work, plan)


def _sync_cursors(writer: JobWriter) -> None:
    """An output holds pruning back from when it is set until it is taken out."""
    cursors, wanted = writer.tx.cursors(writer.job.id), set(writer.job.settings.cursors)
    for name in wanted - cursors.keys():
        # Other outputs start with what is stored. Rules must not fire on the past.
        seq = writer.tx.last_seq() if name == "alerts" else 0
        closed = {"closed_run": writer.job.record.last_run - bool(writer.job.run)} if name == "alerts" else {}
        writer.tx.save_cursor(Cursor(writer.job.id, name, seq, closed))
    for name in cursors.keys() - wanted:
        writer.tx.drop_cursor(cursors[name])
    if "alerts" in cursors.keys() - wanted:
        writer.tx.forget_rules(writer.job.id, None)
    record = writer.job.record
    record.warned = {name: told for name, told in record.warned.items() if _has_output(writer, name)}
    record.output_errors = {name: error for name, error in record.output_errors.items() if _has_output(writer, name)}


def _has_output(writer: JobWriter, name: str) -> bool:
    settings = writer.job.settings
    is_named_by_place = name.partition(" #")[0] in (*settings.channels, *settings.cursors)
    return is_named_by_place or (" " not in name and bool(getattr(settings, name)))


def _plan_next_run(writer: JobWriter) -> None:
    schedule, zone = writer.job.settings.schedule, writer.job.settings.timezone
    text = f"{schedule.text} {zone or 'local'}" if schedule else None
    if text != writer.job.record.schedule:
        writer.job.record.schedule = text
        writer.job.record.next_run_at = schedule.next_after(writer.now, zone) if schedule else None


def may_be_due(job: ActiveJob, now: float) -> bool:
    """Whether `fire_if_due` has anything to do."""
    due, schedule = job.record.next_run_at, job.settings.schedule
    return due is not None and schedule is not None and not now < due <= schedule.next_after(now, job.settings.timezone)


def fire_if_due(writer: JobWriter) -> None:
    """However many times were missed, one run waits."""
    record, schedule, now = writer.job.record, writer.job.settings.schedule, writer.now
    if schedule is None or record.next_run_at is None:
        return
    if record.next_run_at <= now:
        record.run_waiting = True
        record.next_run_at = schedule.next_after(now, writer.job.settings.timezone, record.next_run_at)
    else:  # the clock may have been set back
        record.next_run_at = min(record.next_run_at, schedule.next_after(now, writer.job.settings.timezone))
