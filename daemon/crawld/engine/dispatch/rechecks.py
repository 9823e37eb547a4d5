"""Asks a site that was down at the end of a run whether it is back, and then has the daemon fetch what it missed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import structlog

from crawld.engine.clock import Clock
from crawld.engine.commands import Command, Retry
from crawld.engine.dispatch.side_requests import SideRequest, SideRequests
from crawld.engine.dispatch.tasks import SideOptions
from crawld.engine.jobs.job import ActiveJob
from crawld.model.reasons import Is, Reason, has
from crawld.model.tasks import Result
from crawld.rules import politeness, results
from crawld.store.reader import Reader

log = structlog.get_logger()

_FIRST_WAIT = 12  # times `retry_wait`, so a minute by default
_SHORTEST_WAIT, _LONGEST_WAIT = 1.0, 600.0
_MOST_RETRIES = 3  # for one full run, since a home page may answer while the others go on failing
_MOST_ORIGINS = 5


@dataclass
class _Watch:
    job: ActiveJob
    full_run: int
    origins: list[str]
    due: float = math.inf
    probes: int = 0
    retries: int = 0


class Rechecks:
    """Owns the timers of the jobs whose last run has lost a site to an outage."""

    def __init__(
        self, store: Reader, requests: SideRequests, clock: Clock, submit: Callable[[Command], object]
    ) -> None:
        self._store = store
        self._requests = requests
        self._clock = clock
        self._submit = submit
        self._watches: dict[int, _Watch] = {}

    @property
    def next_time(self) -> float:
        return min((watch.due for watch in self._watches.values()), default=math.inf)

    def note(self, job: ActiveJob) -> None:
        """For a job that has no run."""
        before = self._watches.pop(job.id, None)
        if not (job.is_fetching and job.finished):
            return
        sites = self._store.given_up_sites(job.id, job.record.full_run, _MOST_ORIGINS)
        down = [site.origin for site in sites if _is_an_outage(site.given_up)]
        if 2 * job.totals.ok > job.totals.pages:  # a list always has dead hosts, so only those that answered lately
            down = [origin for origin in down if origin in job.record.probe_origins]
        watch = _Watch(job, job.record.full_run, down)
        if before and before.full_run == watch.full_run:
            watch.probes, watch.retries = before.probes, before.retries
        if watch.origins:
            self._watches[job.id] = watch
            self._plan(watch)

    def _plan(self, watch: _Watch) -> None:
        first = max(_FIRST_WAIT * watch.job.settings.retry_wait, _SHORTEST_WAIT)
        wait = politeness.doubled(first, watch.probes, _LONGEST_WAIT)
        watch.due = self._clock.now() + wait if watch.retries < _MOST_RETRIES else math.inf

    def dispatch(self, may_send: Callable[[ActiveJob], bool]) -> None:
        now = self._clock.now()
        for watch in [watch for watch in self._watches.values() if watch.due <= now]:
            if watch.job.run is None and watch.job.is_fetching and may_send(watch.job):
                url, watch.due = f"{watch.origins[watch.probes % len(watch.origins)]}/", math.inf
                self._requests.add(SideRequest(watch.job, url, "probe", SideOptions(None), partial(self._hear, watch)))
            else:
                self._plan(watch)

    def _hear(self, watch: _Watch, request: SideRequest, result: Result) -> None:
        watch.probes += 1
        # Only a robots.txt that has answered can forbid the home page.
        is_back = result.fault.reason == Reason.ROBOTS if result.fault else not results.is_transient(result)
        if is_back and watch.job.run is None:
            log.info("site_back", job=watch.job.name, url=request.url)
            watch.retries += 1
            self._submit(Retry(watch.job.name, is_asked_for=False))
        else:
            self._plan(watch)


def _is_an_outage(reason: str | None) -> bool:
    """And not a site that wants to be left alone."""
    return has(reason, Is.RETRIED) or reason == Reason.ROBOTS_UNAVAILABLE or (reason or "").startswith("http_5")
