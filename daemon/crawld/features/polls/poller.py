"""Sends the polls when they are due, and hands what they find to the store."""

import heapq
import itertools
import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

import structlog
from cachetools import TTLCache
from msgspec.structs import replace

from crawld.engine.commands import NotePoll, Reply, TakePoll
from crawld.engine.dispatch.after_fetch import Services
from crawld.engine.dispatch.side_requests import SideRequest
from crawld.engine.dispatch.tasks import SideOptions
from crawld.engine.jobs.job import ActiveJob
from crawld.features.polls.sources import Listing, Reading, Source
from crawld.model.reasons import Reason
from crawld.model.records import LOGIN_FORM, NEEDS_SCRIPTS
from crawld.model.tasks import Fetch, Result
from crawld.rules import addresses, results, urls
from crawld.settings.schema import JobSettings

log = structlog.get_logger()

_KEPT_BYTES, _KEPT_SECONDS = 32 << 20, 120.0  # of the responses that wait for their pages' turns
_NEEDS_SCRIPTS = "its content comes by script, which a poll does not run; poll the data that it loads, with json_links"
_SIGNED_OUT = "it shows a login form"


@dataclass(eq=False)
class _Watch:
    """One URL of a job's `poll`."""

    job: ActiveJob
    settings: JobSettings
    source: Source
    problem: str | None  # of its last poll
    to_read: list[Source] = field(default_factory=list)  # in the poll that is going on
    first_problem: str | None = None  # in that poll


class Poller:
    """Owns the polls' timers, what each last saw, and the responses that are yet to be recorded as pages."""

    def __init__(self, engine: Services) -> None:
        self._engine = engine
        self._fetching: list[ActiveJob] | None = None
        self._watches: dict[tuple[int, str], _Watch] = {}
        self._timers: list[tuple[float, int, _Watch]] = []
        self._ticks = itertools.count()
        self._may_send: Callable[[ActiveJob], bool] = lambda _: False
        self._responses: TTLCache[tuple[int, str], Result] = TTLCache(
            _KEPT_BYTES, _KEPT_SECONDS, engine.clock.now, lambda got: min(len(got.compressed_body or b""), _KEPT_BYTES)
        )

    @property
    def next_time(self) -> float:
        return self._timers[0][0] if self._timers else math.inf

    def response_for(self, job: ActiveJob, url: str) -> Result | None:
        """That a poll has just had, so that the page costs no second request."""
        return self._responses.pop((job.id, url), None) if job.polled else None

    # Timers

    def dispatch(self, may_send: Callable[[ActiveJob], bool]) -> None:
        jobs, now, self._may_send = self._engine.jobs, self._engine.clock.now(), may_send
        if jobs.is_serving and jobs.fetching is not self._fetching:
            self._follow_settings(jobs.fetching)
        while self.next_time <= now:
            due, _, watch = heapq.heappop(self._timers)
            if not self._is_current(watch):
                continue
            every = watch.settings.poll_every
            self._plan(watch, due + every if due + every > now else now + every)
            # Until a run has finished, every page would pass for news.
            if not watch.to_read and watch.job.finished and may_send(watch.job):
                watch.to_read, watch.first_problem = [watch.source], None
                self._send(watch)

    def hasten(self, job: int, url: str) -> None:
        if watch := self._watches.get((job, url)):
            self._timers = [timer for timer in self._timers if timer[2] is not watch]
            heapq.heapify(self._timers)
            self._plan(watch, self._engine.clock.now())

    def _is_current(self, watch: _Watch) -> bool:
        return self._watches.get((watch.job.id, watch.source.url)) is watch

    def _plan(self, watch: _Watch, due: float) -> None:
        heapq.heappush(self._timers, (due, next(self._ticks), watch))

    def _follow_settings(self, fetching: list[ActiveJob]) -> None:
        before, self._watches, self._fetching = self._watches, {}, fetching
        for job in fetching:
            for url, key in job.polled.items():
                watch = before.get((job.id, url))
                is_as_before = watch and watch.job is job and watch.settings is job.settings
                self._watches[job.id, url] = watch if watch and is_as_before else self._begin(job, url, key)

    def _begin(self, job: ActiveJob, url: str, key: int) -> _Watch:
        """The interval counts from the last poll, whichever process made it, or else from the job's last run."""
        clock, stored, every = self._engine.clock, self._engine.store.polls(job.id).get(key), job.settings.poll_every
        watch = _Watch(job, job.settings, Source(url), stored.problem if stored else None)
        last = (stored and stored.at) or (job.finished.started_at if job.finished else clock.wall())
        self._plan(watch, clock.now() + min(max(last + every - clock.wall(), 0), every))
        return watch

    # One poll

    def _send(self, watch: _Watch) -> None:
        source = watch.to_read[-1]
        source.polls += 1
        request = SideRequest(watch.job, source.url, "page", SideOptions(None), partial(self._hear, watch))
        request.is_a_poll, request.prepare = True, partial(_prepare, watch, source)
        request.is_wanted = lambda: self._is_current(watch) and self._may_send(watch.job)
        self._engine.requests.add(request)

    def _hear(self, watch: _Watch, request: SideRequest, result: Result) -> None:
        source = watch.to_read[-1]
        if not self._is_current(watch) or (result.fault and result.fault.reason == Reason.CANCELLED):
            watch.to_read = []
        elif source.last and (result.status == 304 or result.unchanged):
            self._go_on(watch, None)
        elif problem := _problem_of(result):
            self._log_in_again(watch, problem)
            self._go_on(watch, problem)
        else:
            self._take(watch, source, request.url, result)

    def _log_in_again(self, watch: _Watch, problem: str) -> None:
        """Only a run logs in, so the page is queued. That is done once, until a poll has got through."""
        if problem == _SIGNED_OUT != watch.problem and watch.settings.login:
            url = watch.source.url
            self._engine.submit(TakePoll(watch.job.name, url, url, [], None, needs_a_session=True))

    def _take(self, watch: _Watch, source: Source, url: str, result: Result) -> None:
        job, page = watch.job, result.page
        entries, reading = source.compare(result, _listing_of(result, job.settings))
        if result.sitemap and source is watch.source:
            parts = [part for part in result.sitemap.sitemaps if urls.origin(part) == urls.origin(url)]
            source.note_parts(parts, result.sitemap.sitemap_dates)
        if page:
            self._responses[job.id, url] = replace(result, page=None, set_cookies=[], login=None)
        taken = self._engine.submit(TakePoll(job.name, watch.source.url, url, entries, page))
        taken.add_done_callback(partial(self._after_taking, watch, reading, url))

    def _after_taking(self, watch: _Watch, reading: Reading, url: str, taken: Future[Reply]) -> None:
        """What is not taken in is news to the next poll too."""
        reply = {"problem": str(error)} if (error := taken.exception()) else taken.result()
        if not reply.get("queued"):
            self._responses.pop((watch.job.id, url), None)
        if reply.get("taken"):
            watch.to_read[-1].last = reading
        self._go_on(watch, reply.get("problem"), is_read=bool(reply.get("taken")))

    def _go_on(self, watch: _Watch, problem: str | None, *, is_read: bool = True) -> None:
        source = watch.to_read.pop()
        if problem:
            watch.first_problem = watch.first_problem or (
                problem if source is watch.source else f"{source.url}: {problem}"
            )
        elif is_read:
            source.read_date = source.date
            watch.to_read += [part for part in source.parts.values() if part.may_have_changed]
        if watch.to_read:
            self._send(watch)
            return
        if watch.first_problem and not watch.problem:
            log.warning("poll_failed", job=watch.job.name, url=watch.source.url, problem=watch.first_problem)
        watch.problem = watch.first_problem
        self._engine.submit(NotePoll(watch.job.name, watch.source.url, watch.problem))


def _prepare(watch: _Watch, source: Source, task: Fetch) -> None:
    """The user has named the URL, so it has a seed's right to its address, and may be of any type."""
    if urls.origin(task.url) == urls.origin(watch.source.url):
        name = urls.hostname(task.url)
        task.access = addresses.access_for(watch.settings.private_addresses, name, is_seed_host=True)
    if task.purpose == "page":
        task.fetch_settings = replace(task.fetch_settings, render="never", content_types=(), kept_fields=())
        task.is_seed = task.is_given = task.is_polled = task.wants_body = True
        source.ask_for_changes(task)


def _problem_of(result: Result) -> str | None:
    is_a_wall = result.suspicion and result.suspicion.reason == Reason.LOGIN_WALL
    if is_a_wall or result.status == 401 or (result.page and result.page.traits & LOGIN_FORM):
        return _SIGNED_OUT
    if result.fault or result.suspicion or not (result.page or result.sitemap):
        return results.fault_of(result).detail
    return _NEEDS_SCRIPTS if result.page and result.page.traits & NEEDS_SCRIPTS else None


def _listing_of(result: Result, settings: JobSettings) -> Listing:
    if (page := result.page) is None:
        return result.sitemap.pages if result.sitemap else []
    harmful = {*page.logout_links, *page.asking_links}
    return [] if page.nofollow and settings.obeys_meta else [(url, None) for url in page.links if url not in harmful]
