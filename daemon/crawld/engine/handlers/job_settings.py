"""Changes the settings of a job that no config has."""

from msgspec.structs import replace

from crawld.engine.commands import ChangeSettings, Reply
from crawld.engine.handlers import apply_plans, credential_origins
from crawld.engine.jobs import plans
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.engine.runs import seeding
from crawld.exceptions import UsageError, did_you_mean
from crawld.model.records import Job
from crawld.model.times import rfc3339
from crawld.settings import secrets
from crawld.settings.config import Raw, job_name
from crawld.settings.schema import SEED_OPTIONS, DaemonSettings, JobSettings, names


def change_settings(work: UnitOfWork, command: ChangeSettings) -> Reply:
    config, known = work.jobs.config, work.jobs.get(command.job)
    if command.job in config.jobs or (known and known.record.declared and not known.record.deleted):
        where = config.path if command.job in config.jobs else "the config that it came from"
        raise UsageError(
            f"{command.job} is a config's job: edit [jobs.{command.job}] in {where}, and run `crawld reload`"
        )
    if command.is_new and known and not known.record.deleted:
        raise UsageError(f"there is a job {command.job} already")
    job = ActiveJob(Job(0, job_name(command.job))) if command.is_new else work.jobs.named(command.job)
    for key in (*command.settings, *command.unset):
        _require_of_a_job(key.partition(".")[0])
    changed = _changed(job.record.settings, command)
    if secrets.without_passwords(changed) != changed:
        raise UsageError(
            'login: a password that is written in place is not stored; give it as { env = "NAME" } or { file = "PATH" }'
        )
    touched = {key.partition(".")[0] for key in (*command.settings, *command.unset)}
    overrides = {key: changed[key] for key in job.record.overrides.keys() | touched if key in changed}
    stored = replace(job.record, settings=changed, overrides=overrides)
    plan = plans.plan(config, job.name, stored, overrides={}, fetching=job.is_fetching or work.jobs.is_serving)
    plans.require_usable_files(plan, touched)
    writer = apply_plans.apply(work, plan)
    if command.is_by_the_owner:
        credential_origins.follow_owner(writer, touched)
    if touched & {"seeds", "seed_file", *SEED_OPTIONS}:
        seeding.take_from_settings(writer)
    return {"job": job.name, "changed": sorted(touched), "next_run": rfc3339(writer.job.record.next_run_at)}


def _require_of_a_job(key: str) -> None:
    if key in names(DaemonSettings):
        raise UsageError(f"{key}: this is a setting of the daemon, which belongs at the top of its config")
    if key not in names(JobSettings):
        raise UsageError(f"{key}: unknown setting{did_you_mean(key, names(JobSettings))}")


def _changed(raw: Raw, command: ChangeSettings) -> Raw:
    changed = {key: dict(value) if isinstance(value, dict) else value for key, value in raw.items()}
    for key, value in (dict.fromkeys(command.unset) | command.settings).items():
        table, dot, entry = key.partition(".")
        if dot and not isinstance(changed.get(table), dict):
            changed[table] = {}
        holder, name = (changed[table], entry) if dot else (changed, key)
        if value is None:
            holder.pop(name, None)
        else:
            holder[name] = value
    return changed
