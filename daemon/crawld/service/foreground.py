"""`crawld crawl`: runs one job until its run ends. Starting is resuming."""

import dataclasses
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import structlog

from crawld import wiring
from crawld.engine.commands import BeginCrawl, Retry
from crawld.engine.jobs import plans
from crawld.engine.loop import Engine
from crawld.exceptions import UsageError, did_you_mean
from crawld.model.records import SEED_ADDED, Job, Source
from crawld.outputs import lookup
from crawld.outputs.reports import status, summary
from crawld.outputs.sinks import ownership
from crawld.rules import urls
from crawld.seeds.seed_file import SeedFile, fingerprint, is_pipe
from crawld.service.daemon import Daemon
from crawld.service.signals import Signals
from crawld.settings.config import Config, Raw
from crawld.settings.values import as_list
from crawld.store import connection, folder
from crawld.store.reader import Reader

log = structlog.get_logger()

_UNWATCHED_AFTER = 4.0
_LONGEST_STAY = 600.0  # for someone who reads the report, so that a forgotten tab holds up no script for long


@dataclasses.dataclass(frozen=True)
class Request:
    """What `crawld crawl` was given."""

    config: Config
    job: str | None = None
    urls: Sequence[str] = ()
    seed_file: Path | None = None  # "-" is standard input
    recrawl: bool = False


class Foreground(Daemon):
    """Decides when a foreground crawl is over, and sums it up."""

    mode = "crawl"

    def __init__(self, engine: Engine, store: Reader, job: str) -> None:
        """`store` is read only while the engine is not running."""
        super().__init__(engine)
        self.job = self.only_job = job
        self._ended_at = math.inf
        self.is_one_of_many = len(store.jobs()) > 1 or len(self.latest.config.jobs) > 1
        self._store = store
        self._has_ended_by_itself = False

    def _record(self) -> Job:
        return lookup.jobs(self._store, self.job, deleted_too=True)[0]

    def crawl(self, signals: Signals | None) -> dict[str, Any]:
        """Returns the summary."""
        store, job = self._store, self._record()
        last_finished = job.last_run - bool(store.unfinished_run(job))
        if self.latest.is_paused or job.paused:
            log.warning("paused", job=self.job, hint="`crawld resume` ends the pause")
        self.run(signals)
        job = self._record()
        ended: summary.Ending
        if not self._has_ended_by_itself:
            ended = "interrupted"
        elif store.unfinished_run(job):
            ended = "network"
        else:
            ended = "finished" if job.last_run > last_finished else "nothing_new"
        facts = status.of_stopped_job(store, job, self.output_errors().get(self.job, {}))
        return summary.of_run(store, job, job.last_run, facts, ended, self.latest.network_fault) | {
            "state": str(self.state)
        }

    def is_done(self) -> bool:
        self._has_ended_by_itself = self._is_done()
        now = time.monotonic()
        self._ended_at = min(self._ended_at, now) if self._has_ended_by_itself else math.inf
        is_watched = now < min(self.watched_at + _UNWATCHED_AFTER, self._ended_at + _LONGEST_STAY)
        if is_watched and self._ended_at == now:
            log.warning("staying_for_the_dashboard", hint="the crawl has ended; close the page or press Ctrl-C")
        return self._has_ended_by_itself and not is_watched

    def _is_done(self) -> bool:
        now = self._engine.status()
        if keys := now.disputes.get(self.job):
            raise UsageError(f"another node has changed the settings of {self.job}: {', '.join(keys)}")
        job = now.jobs.get(self.job)
        if job and job.run:
            return now.outage_rounds > job.settings.retries and now.is_quiet
        self._outputs.update(now)
        return not self._engine.has_background_tasks(self.job) and self._outputs.are_settled


@contextmanager
def prepared(request: Request) -> Iterator[Foreground]:
    """Checks the request, and makes all that it asks for durable before anything is fetched."""
    config = request.config
    has_seeds = bool([lookup.stored_form(text) for text in request.urls] or request.seed_file)
    is_stream = request.seed_file is not None and is_pipe(request.seed_file)
    if not connection.exists(config.daemon):
        first = _plan(request, None, has_seeds)  # so that a mistake leaves no state behind
        if request.seed_file and not is_stream:
            SeedFile(request.seed_file, first.settings.seed_options).require_urls()
        if first.settings.output:
            ownership.require_ours(first.settings.output, None)

    with wiring.opened(config, config.daemon.socket_path) as state:
        plan = _plan(request, state.store, has_seeds)
        has_credentials = plan.settings.has_credentials
        seeds = [lookup.stored_form(text, keeps_route=True, has_credentials=has_credentials) for text in request.urls]
        source = origin = None
        if request.seed_file:
            path = (
                folder.spool(request.seed_file, config.daemon.state / folder.SPOOL)
                if is_stream
                else request.seed_file.absolute()
            )
            source = Source.of(str(path), SEED_ADDED, fingerprint(path), plan.settings.seed_options)
            name = "standard input" if is_stream else str(request.seed_file)
            file = SeedFile(path, source.options, name, has_credentials=has_credentials)
            file.require_urls()
            origin = file.only_origin() if has_credentials else None
        _refuse_strangers(config, state.store, plan.name, seeds, source)
        if plan.settings.output:
            ownership.require_ours(plan.settings.output, state.store)
        has_logins = any(map(urls.userinfo, request.urls))
        command = BeginCrawl(plan.name, plan.overrides, seeds, source, request.recrawl, origin, has_logins)
        begun = state.committer.carry_out(command)
        if begun["has_no_pages"]:  # nothing came of it, so all is new
            state.committer.carry_out(Retry(plan.name, is_asked_for=False))
        with Foreground(state.engine(), state.store, plan.name) as daemon:
            yield daemon


def _plan(request: Request, store: Reader | None, has_seeds: bool) -> plans.Plan:
    config = request.config
    known = {job.name: job for job in store.jobs()} if store else {}
    name = plans.chosen_name(list(config.jobs or known), request.job)
    job = known.get(name)
    overrides: Raw = (job.overrides if store and job and store.unfinished_run(job) else {}) | config.job_overrides
    if logins := [text for text in request.urls if urls.userinfo(text)]:
        # The `seeds` setting is where a URL's own login is kept.
        listed = (job.settings if job and name not in config.jobs else config.declared(name)).get("seeds", [])
        overrides["seeds"] = list(dict.fromkeys([*as_list(listed), *logins]))
    plan = plans.plan(config, name, job, overrides=overrides)
    has_begun = store and job and (job.full_run or store.sources(job.id))
    if not (has_seeds or plan.settings.seeds or plan.settings.seed_file or has_begun):
        where = f"{config.path} or " if config.path else ""
        found = "" if config.path else ", and no config was found"
        raise UsageError(
            f"nothing to crawl: give a URL or --seeds FILE (the job {name} has none in {where}{config.daemon.state}"
            f"{found}){did_you_mean(name, {*config.jobs, *known} - {name})}"
        )
    return plan


def _refuse_strangers(config: Config, store: Reader, name: str, seeds: list[str], source: Source | None) -> None:
    job = next((job for job in store.jobs() if job.name == name), None)
    if not (seeds or source) or job is None or not job.full_run:
        return
    if source and any(known.path == source.path for known in store.sources(job.id)):
        return

    def offered() -> Iterator[str]:
        yield from seeds
        if source:
            yield from (row.url for row in SeedFile(Path(source.path), source.options).rows() if row.url)

    for url in offered():
        host = urls.bare_host(urls.hostname(url))
        if store.sites_named(job.id, [host, f"www.{host}"]):
            return
    raise UsageError(
        f"the job {name} in {config.daemon.state} has never had {urls.hostname(next(offered()))}. "
        "Crawl it as a job of its own with --job NAME, or put it into this one with `crawld add`"
    )
