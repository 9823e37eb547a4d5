"""Commands that decide which jobs this process runs, and with what."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace

from crawld.engine.commands import (
    BeginCrawl,
    BeginServing,
    Commit,
    FireSchedules,
    Reload,
    Reply,
    SetThreads,
    SettleLeaders,
)
from crawld.engine.events import ConfigChanged
from crawld.engine.handlers import apply_plans, credential_origins
from crawld.engine.jobs import plans
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.engine.runs import phases, seeding
from crawld.exceptions import CrawldError, UsageError
from crawld.model.records import SEED_ADDED
from crawld.settings.config import Config

_REMEMBERED = ("threads", "processes", "transport")
_NEED_RESTART = ("state", "store", "node", "lease", "socket", "dashboard")


def begin_crawl(work: UnitOfWork, command: BeginCrawl) -> Reply:
    known = work.jobs.get(command.job)
    plan = plans.plan(work.jobs.config, command.job, known.record if known else None, overrides=command.overrides)
    if keys := apply_plans.disputed(work, plan):
        raise UsageError(f"another node runs the job {plan.name} with other settings: {', '.join(keys)}")
    plans.require_no_duplicate(work.jobs.config, [plan], [job.record for job in work.jobs.living])
    _recall_options(work)
    writer = apply_plans.apply(work, plan)
    job = writer.job
    starts = [*command.seeds, *filter(None, [command.origin_of_the_source])]
    # Not `command.overrides`, which holds what others have set before, too.
    given = work.jobs.config.job_overrides.keys() | ({"auth"} if command.has_logins else set())
    credential_origins.follow_owner(writer, given, starts)
    if command.recrawl and job.run is None and job.record.full_run:
        phases.start_full(writer)
    if not (command.seeds or command.source) or job.record.full_run:
        seeding.take_from_settings(writer)
    if command.seeds:
        seeding.add(writer, command.seeds, SEED_ADDED, list_start=seeding.start_of(command.seeds))
    if command.source:
        source = seeding.open_source(writer, copy(command.source))
        source.remote = False
        work.tx.save_source(source)
        if not source.done:  # the leader reads it, and it may be on this machine alone
            work.coordinator.settle_leader(job, insist=True)
    return {"has_no_pages": job.run is None and bool(job.record.full_run) and not job.totals.pages}


def _recall_options(work: UnitOfWork) -> None:
    config, name = work.jobs.config, work.coordinator.own("crawl_options")
    given = {key: getattr(config.daemon, key) for key in _REMEMBERED if key in config.overrides}
    options = work.tx.meta(name, {}) | given
    work.tx.set_meta(name, options)
    if not any(job.run for job in work.jobs.all):
        options = {key: value for key, value in options.items() if key not in config.daemon_given}
    work.emit(ConfigChanged(replace(config, daemon=replace(config.daemon, **options))))


def begin_serving(work: UnitOfWork, _: BeginServing) -> Reply:
    stored = work.tx.jobs()
    planned = plans.for_daemon(work.jobs.config, stored)
    plans.require_no_duplicate(work.jobs.config, planned, stored)
    apply_plans.apply_all(work, planned, overrule=False)
    return {}


@contextmanager
def _keeping_the_old_config() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{error} (the old config stays in force)") from None


def config_anew(work: UnitOfWork, config: Config | None = None) -> Config:
    """As its file has it now. Raises UsageError if the daemon cannot take it."""
    old = work.jobs.config
    with _keeping_the_old_config():
        config = config or old.read_again()
        for key in _NEED_RESTART:
            if getattr(config.daemon, key) != getattr(old.daemon, key):
                raise UsageError(f"{config.path}: {key}: this cannot change without a restart")
        plans.require_fit(config, work.politeness)
    return config


def reload(work: UnitOfWork, command: Reload) -> Reply:
    if not work.jobs.is_serving:
        raise CrawldError("this is a foreground crawl, which cannot reload; stop it and start it again")
    config = config_anew(work, command.config)
    with _keeping_the_old_config():
        planned = plans.for_daemon(config, work.tx.jobs())
        plans.require_no_duplicate(config, planned, work.tx.jobs())
    work.emit(ConfigChanged(config))
    apply_plans.apply_all(work, planned, overrule=True)
    return {"reloaded": True, "config": str(config.path) if config.path else None, "jobs": [p.name for p in planned]}


def set_threads(work: UnitOfWork, command: SetThreads) -> Reply:
    config = work.jobs.config
    work.emit(ConfigChanged(replace(config, daemon=replace(config.daemon, threads=command.threads))))
    return {"threads": command.threads}


def fire_schedules(work: UnitOfWork, _: FireSchedules) -> Reply:
    for job in work.jobs.fetching:
        if apply_plans.may_be_due(job, work.clock.wall()):
            apply_plans.fire_if_due(work.writer(job.name))
    return {}


def settle_leaders(work: UnitOfWork, _: SettleLeaders) -> Reply:
    for job in work.jobs.all:
        writer = work.writer(job.name)
        if work.coordinator.settle_leader(writer.job):
            writer.reread_queues()
            if work.jobs.is_serving:
                apply_plans.adopt(work, writer.job)
    return {}


def commit(work: UnitOfWork, _: Commit) -> Reply:
    return {}
