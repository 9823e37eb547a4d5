"""Gives a job another name. Its URLs, runs, feed and files stay its own."""

from crawld.engine.commands import Reload, Rename, Reply
from crawld.engine.handlers import startup
from crawld.engine.handlers.steps import Steps
from crawld.engine.record import row_rules
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.exceptions import CrawldError, UsageError
from crawld.settings.config import job_name
from crawld.store.lock_modes import EVERYTHING


def rename(work: UnitOfWork, command: Rename) -> Steps[Reply]:
    job, name = work.jobs.named(command.job), job_name(command.name)
    other, is_serving = work.jobs.get(name), work.jobs.is_serving
    if other and not other.record.deleted:
        raise UsageError(f"there is a job {name} already; `crawld purge {name} --all` deletes it, with its pages")
    if job.is_fetching and not is_serving:
        raise CrawldError(f"a foreground crawl runs {job.name}; stop it first")
    config = startup.config_anew(work) if is_serving else work.jobs.config
    if job.name in config.jobs:
        raise UsageError(f"{config.path} has [jobs.{job.name}]; change that to [jobs.{name}] first, and run this again")
    if other:  # it stays for its changes, which a reader may not have had yet
        _give_name(work.writer(name), f"{name}~{other.id}")
    _give_name(work.writer(job.name), name)
    if is_serving and name in config.jobs:
        startup.reload((yield EVERYTHING), Reload(config))
    return {"job": name, "was": command.job}


def _give_name(writer: JobWriter, name: str) -> None:
    record = writer.job.record
    rules = row_rules.of(record.name, record.settings)
    record.first_name, record.name = record.key, name
    row_rules.note_change(writer, rules)
