"""`crawld crawl`: runs one job until its run ends. Starting is resuming."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import structlog

from crawld.content.seeds import SeedFile, fingerprint, is_pipe
from crawld.engine import configure, orders, plans, runs, seeding
from crawld.engine.crawl import Crawl
from crawld.engine.job import ActiveJob
from crawld.errors import UsageError
from crawld.model.records import SEED_ADDED, Source
from crawld.outputs import lookup, ownership, reports, status
from crawld.rules import urls
from crawld.service import commands
from crawld.service.daemon import Daemon
from crawld.service.signals import Signals
from crawld.settings.config import Config, Raw
from crawld.store import folder, opening

log = structlog.get_logger()

_REMEMBERED = ("threads", "processes")


@dataclasses.dataclass(frozen=True)
class Request:
    config: Config
    job: str | None = None
    urls: Sequence[str] = ()
    seed_file: Path | None = None  # "-" is standard input
    recrawl: bool = False


class Foreground(Daemon):
    mode = "crawl"

    def __init__(self, crawl: Crawl, job: str) -> None:
        super().__init__(crawl)
        self.job = job
        self._has_ended_by_itself = False
        self._last_finished = crawl.jobs[job].record.last_run - bool(crawl.jobs[job].run)

    def crawl(self, signals: Signals | None) -> dict[str, Any]:
        """Returns the summary, whose `ended` is finished, nothing_new, interrupted or network."""
        crawl = self.engine.crawl
        if crawl.is_paused or crawl.jobs[self.job].record.paused:
            log.warning("paused", job=self.job, hint="`crawld resume` ends the pause")
        self.run(signals, self._check_done)
        store, job = crawl.store, crawl.jobs[self.job]
        run = store.run(job.id, job.record.last_run)
        if not self._has_ended_by_itself:
            ended = "interrupted"
        else:
            ended = "network" if job.run else "finished" if job.record.last_run > self._last_finished else "nothing_new"
        errors = self.outlets.errors().get(self.job, {})
        facts = status.of_stopped_job(store, job.record, errors)
        if job.run:  # the verdict on an earlier run says nothing of this one
            facts |= {"verdict_run": None, "warnings": [], "hints": []}
        return {
            "job": self.job,
            "ended": ended,
            "network_fault": self.engine.dispatcher.network.last_fault if ended == "network" else None,
            **facts,
            "state": str(self.state),
            "last_run": reports.run_summary(store, job.record, run) if run else None,
        }

    def _check_done(self) -> bool:
        self._has_ended_by_itself = self._is_done()
        return self._has_ended_by_itself

    def _is_done(self) -> bool:
        crawl, dispatcher = self.engine.crawl, self.engine.dispatcher
        job = crawl.jobs[self.job]
        if job.disputed:
            raise UsageError(f"another node has changed the settings of {job.name}: {', '.join(job.disputed)}")
        if job.run is None:
            is_read = crawl.keeps(job) or seeding.next_to_read(crawl, job) is None
            return (job.identity is None or (runs.next_chore(job) is None and is_read)) and self.outlets.are_settled
        return dispatcher.network.rounds > job.settings.retries and dispatcher.is_quiet


@contextmanager
def prepared(request: Request) -> Iterator[Foreground]:
    """Checks the request, and makes all that it asks for durable before anything is fetched."""
    config = request.config
    seeds = [lookup.stored_form(text) for text in request.urls]
    column = config.job_overrides.get("seed_column", config.defaults.get("seed_column"))
    is_stream = request.seed_file is not None and is_pipe(request.seed_file)
    if request.seed_file and not is_stream:
        SeedFile(request.seed_file, column and str(column)).require_urls(str(request.seed_file))
    if not opening.exists(config.daemon):
        first = _plan(request, None, bool(seeds or request.seed_file))  # so that a mistake leaves no state behind
        if first.settings.output:
            ownership.require_ours(first.settings.output, None)

    with commands.opened(config, config.daemon.socket_path) as crawl:
        plan = _plan(request, crawl, bool(seeds or request.seed_file))
        source = None
        if request.seed_file:
            path = (
                folder.spool(request.seed_file, config.daemon.state / folder.SPOOL)
                if is_stream
                else request.seed_file.absolute()
            )
            source = Source(0, 0, str(path), SEED_ADDED, fingerprint(path), plan.settings.seed_column)
            SeedFile(path, source.seed_column).require_urls("standard input" if is_stream else str(request.seed_file))
        _refuse_strangers(crawl, plan.name, seeds, source)
        if plan.settings.output:
            ownership.require_ours(plan.settings.output, crawl.store)
        with crawl.transaction():
            if keys := configure.disputed(crawl, plan):
                raise UsageError(f"another node runs the job {plan.name} with other settings: {', '.join(keys)}")
            _recall_options(crawl)
            job = configure.apply(crawl, plan)
            _start(crawl, job, request, seeds, source)
        if job.run is None and job.record.full_run and not job.totals.pages:
            orders.carry_out(crawl, partial(orders.retry, job=job.name))  # nothing came of it, so all is new
        with Foreground(crawl, job.name) as daemon:
            yield daemon


def _plan(request: Request, crawl: Crawl | None, has_seeds: bool) -> plans.Plan:
    config = request.config
    known = {job.name: job for job in crawl.living_jobs} if crawl else {}
    name = orders.chosen_name(list(config.jobs or known), request.job)
    job = known.get(name)
    overrides: Raw = (job.record.overrides if job and job.run else {}) | config.job_overrides
    if logins := [text for text in request.urls if urls.userinfo(text)]:
        # The `seeds` setting is where a URL's own login is kept.
        listed = (job.record.settings if job else config.declared(name)).get("seeds", [])
        overrides["seeds"] = list(dict.fromkeys([*([listed] if isinstance(listed, str) else listed), *logins]))
    plan = plans.plan(config, name, job.record if job else None, overrides=overrides)
    has_begun = crawl and job and (job.record.full_run or crawl.store.sources(job.id))
    if not (has_seeds or plan.settings.seeds or plan.settings.seed_file or has_begun):
        raise UsageError(
            f"nothing to crawl: give a URL or --seeds FILE (the job {name} has none in {config.daemon.state})"
        )
    return plan


def _start(crawl: Crawl, job: ActiveJob, request: Request, seeds: list[str], source: Source | None) -> None:
    if request.recrawl and job.run is None and job.record.full_run:
        list(runs.start_full(crawl, job))
    if not (seeds or source) or job.record.full_run:
        configure.take_seeds(crawl, job)
    if seeds:
        seeding.add(crawl, job, seeds, SEED_ADDED)
    if source:
        stored = seeding.open_source(crawl, job, source)
        stored.remote = False
        crawl.store.save_source(stored)
        if crawl.node and not stored.done:  # the keeper reads it, and it may be on this machine alone
            crawl.node.settle_keeper(job, insist=True)


def _recall_options(crawl: Crawl) -> None:
    config = crawl.config
    given = {key: getattr(config.daemon, key) for key in _REMEMBERED if key in config.overrides}
    options = crawl.store.meta(crawl.own("crawl_options"), {}) | given
    crawl.store.set_meta(crawl.own("crawl_options"), options)
    if not any(job.run for job in crawl.jobs.values()):
        options = {key: value for key, value in options.items() if key not in config.daemon_given}
    crawl.use(dataclasses.replace(config, daemon=dataclasses.replace(config.daemon, **options)))


def _refuse_strangers(crawl: Crawl, name: str, seeds: list[str], source: Source | None) -> None:
    job = crawl.jobs.get(name)
    if not (seeds or source) or job is None or not job.record.full_run:
        return
    if source and any(known.path == source.path for known in crawl.store.sources(job.id)):
        return

    def offered() -> Iterator[str]:
        yield from seeds
        if source:
            yield from (row.url for row in SeedFile(Path(source.path), source.seed_column).rows() if row.url)

    for url in offered():
        host = urls.bare_host(urls.hostname(url))
        if crawl.store.sites_named(job.id, [host, f"www.{host}"]):
            return
    raise UsageError(
        f"the job {name} in {crawl.config.daemon.state} has never had {urls.hostname(next(offered()))}. "
        "Crawl it as a job of its own with --job NAME, or put it into this one with `crawld add`"
    )
