"""What responses do to their host and their origin: backoffs, robots.txt, and giving up."""

import random

import structlog
from cachetools import LRUCache
from lru import LRU

from crawld.engine.clock import Clock
from crawld.engine.deferred_writes import (
    ArchiveRobots,
    DeferredWrite,
    DropRetries,
    QueueSitemaps,
    RememberRobots,
    RetryForbidden,
)
from crawld.engine.frontier.claims import Claim
from crawld.engine.frontier.host_queues import HostQueue
from crawld.engine.frontier.scheduler import Scheduler
from crawld.engine.jobs.job import ActiveJob
from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.records import LOGIN_FORM, Exchange, Site, Url
from crawld.model.tasks import Fault, Result, RobotsFile
from crawld.model.times import rfc3339
from crawld.rules import health, politeness, results
from crawld.rules.robots import Robots
from crawld.store.cache import LIFETIME, RobotsCache

log = structlog.get_logger()

_CHECKS_REMEMBERED = 256
_RULES_BYTES = 32 << 20  # those that do not fit are read from the cache again


class Origins:
    """Owns the origins' health and robots.txt files, and what must be committed of that."""

    def __init__(self, scheduler: Scheduler, cache: RobotsCache, clock: Clock) -> None:
        self._scheduler = scheduler
        self._cache = cache
        self._clock = clock
        self._checking: LRU[str, HostQueue] = LRU(_CHECKS_REMEMBERED)  # who has last asked for each robots.txt
        self.is_urgent = False  # something must commit at once
        self.unsaved: dict[int, Site] = {}
        self.deferred_writes: list[DeferredWrite] = []
        self._rules: LRUCache[int, Robots] = LRUCache(_RULES_BYTES, lambda rules: min(rules.size, _RULES_BYTES))

    # robots.txt

    def needs_check(self, host_queue: HostQueue, now: float) -> bool:
        """Whether robots.txt must be fetched before the host queue's next page."""
        if host_queue.is_given_up:
            return False
        if host_queue.streak >= health.STREAK or host_queue.site.health == "unreachable" or host_queue.robots_url:
            return True
        has_its_rules = not host_queue.has_rules or host_queue.site.id in self._rules
        if not host_queue.job.settings.robots or (has_its_rules and now < host_queue.robots_expires):
            return False
        if cached := self._of_this_run(host_queue.job, host_queue.site.origin):
            file, age = cached
            self._adopt(host_queue, file, now - age)
        return cached is None

    def cached(self, job: ActiveJob, origin: str, *, of_any_run: bool) -> RobotsFile | None:
        cached = (
            self._cache.get(_cache_key(job, origin), self._clock.wall())
            if of_any_run
            else self._of_this_run(job, origin)
        )
        return cached[0] if cached else None

    def cache(self, job: ActiveJob, origin: str, file: RobotsFile) -> None:
        self._cache.put(_cache_key(job, origin), file, self._clock.wall())

    def _of_this_run(self, job: ActiveJob, origin: str) -> tuple[RobotsFile, float] | None:
        """With its age. Each run but a poll's reads robots.txt anew, and jobs that run at once share one reading."""
        now = self._clock.wall()
        cached = self._cache.get(_cache_key(job, origin), now)
        return cached if cached and job.run and (job.run.by_poll or now - cached[1] >= job.run.started_at) else None

    def begin_check(self, host_queue: HostQueue) -> None:
        host_queue.is_checking = True
        self._checking[_cache_key(host_queue.job, host_queue.site.origin)] = host_queue

    def is_being_read(self, host_queue: HostQueue) -> bool:
        """Whether another job's request for the same robots.txt is out."""
        reader = self._checking.get(_cache_key(host_queue.job, host_queue.site.origin))
        return (
            reader is not None and reader.is_checking and reader.job.settings.robots and host_queue.job.settings.robots
        )

    def forbidding_rule(self, host_queue: HostQueue, url: str) -> str:
        """Of a host queue that needs no check."""
        return (
            self._rules[host_queue.site.id].forbidding_rule(url)
            if host_queue.has_rules and host_queue.job.settings.robots
            else ""
        )

    def _adopt(self, host_queue: HostQueue, file: RobotsFile, fetched: float) -> None:
        host_queue.has_rules, host_queue.crawl_delay, host_queue.robots_expires = (
            bool(file.rules),
            file.delay,
            fetched + LIFETIME,
        )
        if file.rules:
            self._rules[host_queue.site.id] = Robots(file)
        if host_queue.job.settings.max_depth != 0:  # a list has many origins, and meets all its URLs
            self.deferred_writes.append(RememberRobots(host_queue.job.id, host_queue.site.id, file.rules))
        if file.sitemaps and host_queue.job.settings.sitemaps and host_queue.job.settings.max_depth != 0:
            self.deferred_writes.append(QueueSitemaps(host_queue.job.id, file.sitemaps, host_queue.site.origin))

    def _after_check(self, host_queue: HostQueue, result: Result, now: float) -> None:
        settings = host_queue.job.settings
        was_redirected, host_queue.robots_url = host_queue.robots_hops > 0, None
        if result.location and settings.robots and host_queue.robots_hops < limits.ROBOTS_REDIRECTS:
            host_queue.robots_url, host_queue.robots_hops = result.location, host_queue.robots_hops + 1
            return
        host_queue.robots_hops = 0
        fault = results.fault_of(result)
        if result.status is not None or was_redirected:
            fault = Fault(Reason.ROBOTS_UNAVAILABLE, f"robots.txt cannot be read: {fault.detail}")
        if results.is_transient(result) and (settings.robots or result.status is None or result.status >= 500):
            self._count_failed_check(host_queue, fault, now)
        elif (result.fault or result.status == 407) and (settings.robots or result.status is None):
            self._give_up(host_queue, fault, now)
        else:  # by RFC 9309, a robots.txt that is not there allows everything
            self._after_good_check(host_queue, result.robots or RobotsFile(), now)

    def _count_failed_check(self, host_queue: HostQueue, fault: Fault, now: float) -> None:
        settings = host_queue.job.settings
        health.robots_failed(host_queue.site, fault, now, settings.retry_wait, random.random())
        self._save_soon(host_queue)
        if host_queue.site.failures > settings.retries:
            self._give_up(host_queue, fault, now)

    def _after_good_check(self, host_queue: HostQueue, file: RobotsFile, now: float) -> None:
        if host_queue.site.health == "unreachable":
            health.robots_answered(host_queue.site)
            self._save_soon(host_queue)
        if host_queue.last_failure and min(host_queue.streak, len(host_queue.queue.failing)) >= health.STREAK:
            self._count_bad_streak(host_queue, host_queue.last_failure, now)
        host_queue.streak = 0
        if host_queue.job.settings.robots:
            self.cache(host_queue.job, host_queue.site.origin, file)
            self._adopt(host_queue, file, now)

    # Responses

    def learn(self, claim: Claim, result: Result, now: float) -> None:
        if result.sent_at is not None:  # connecting took time, and the host counts from the request
            claim.host.last_start = max(claim.host.last_start, self._clock.from_monotonic(result.sent_at))
        if result.status is not None:
            self._after_host_answered(claim, result, now)
        if claim.host_queue and claim.host_queue.server and claim.host is claim.host_queue.host and result.address:
            self._scheduler.locate(claim.host_queue, result.address)
        if (
            claim.host_queue
            and claim.purpose == "robots"
            and result.request
            and result.status
            and result.compressed_body
        ):
            exchange = Exchange(result.request, result.status, result.headers, result.compressed_body)
            self.deferred_writes.append(ArchiveRobots(claim.job.id, claim.host_queue.site.id, claim.url, exchange))
        if claim.host_queue and not claim.host_queue.is_given_up:
            if claim.row:
                self._after_page(claim.host_queue, claim.row, result)
            else:
                self._after_check(claim.host_queue, result, now)

    def _after_page(self, host_queue: HostQueue, row: Url, result: Result) -> None:
        if results.speaks_of_origin(result):
            host_queue.streak, host_queue.last_failure = host_queue.streak + 1, result
        elif result.status is not None:
            host_queue.streak = 0
        traits = result.page.traits if result.page and not result.unchanged else row.traits
        may_be_wall = bool(result.location or traits & LOGIN_FORM)
        if may_be_wall and host_queue.job.has_credentials:
            self.is_urgent = True  # the next request should know
        if results.is_transient(result) and result.status != 429:  # which speaks of the host's pace, not of the URL
            host_queue.queue.note_failure(row, host_queue.streak)
        elif result.status is not None and not (may_be_wall or result.suspicion):
            host_queue.queue.note_success(is_host_slowed=bool(host_queue.host.record.slow))
            host_queue.walls = 0
            if host_queue.site.bad_streaks or host_queue.site.health == "failing":
                health.page_answered(host_queue.site)
                self._save_soon(host_queue)

    def count_wall(self, host_queue: HostQueue, row: Url, now: float) -> None:
        host_queue.walls += 1
        host_queue.queue.note_failure(row)
        if host_queue.walls >= health.PILE_OF_WALLS and host_queue.job.has_credentials:
            detail = f"{host_queue.walls} URLs in a row met a login wall, so the session has ended"
            self._give_up(host_queue, Fault(Reason.LOGIN_WALL, detail), now)

    def count_rendering(self, host_queue: HostQueue, throttling: Fault | None, now: float) -> None:
        """A shell that is served ends its host's backoff, so an API that keeps throttling would take the night."""
        host_queue.throttled = host_queue.throttled + 1 if throttling else 0
        if throttling and host_queue.throttled >= health.PILE_OF_WALLS:
            self._give_up(host_queue, throttling, now)

    def _after_host_answered(self, claim: Claim, result: Result, now: float) -> None:
        host, settings = claim.host.record, claim.job.settings
        throttles, asked = results.throttles(result), None
        if throttles:
            asked = politeness.retry_after(result.header("retry-after"), result.header("date"), self._clock.wall())
        if claim.started < claim.host.backed_off_at:  # sent before the host's last word
            if asked:
                politeness.hold(host, now, asked)
                self.is_urgent = True
        elif throttles:
            is_about_pace = result.status == 429 or asked is not None
            claim.host.refusals += not (claim.row and claim.row.attempts)
            is_of_a_url = claim.row is not None and claim.host.refusals < politeness.REFUSALS_OF_A_HOST
            if is_of_a_url and not is_about_pace and results.is_challenge(result):
                return
            if claim.host.refusals == politeness.REFUSALS_OF_A_HOST and not (is_about_pace or host.slow):
                politeness.slow_down(host)
            self._back_off(claim, now, asked, results.fault_of(result).detail, is_too_fast=is_about_pace)
            if claim.host_queue and politeness.is_hopeless(host, settings.backoff, settings.retries):
                may_be_the_url = result.status != 429 and asked is None
                if not (claim.row and may_be_the_url and self._grant_last_chance(claim.host_queue, claim.row, now)):
                    host.backoff_total, fault = 0.0, results.fault_of(result)
                    self._stop_trying(
                        claim.host_queue, Fault(fault.reason, f"it kept throttling with {fault.detail}"), now
                    )
        else:
            politeness.served(host)
            claim.host.refusals = 0
            self._count_forbidden(claim, result, now)

    def _count_forbidden(self, claim: Claim, result: Result, now: float) -> None:
        host, settings = claim.host.record, claim.job.settings
        if result.status != 403:
            host.forbidden = 0
        elif claim.row and (length := politeness.count_forbidden(host, now)):
            wait = politeness.doubled(settings.backoff, host.forbidden_backoffs - 1)
            self._back_off(claim, now, wait, f"{length} times HTTP 403 in a row")
            if settings.retries:
                self.deferred_writes.append(RetryForbidden(claim.job.id, claim.row.site, length))

    def _back_off(
        self, claim: Claim, now: float, asked: float | None, reason: str, *, is_too_fast: bool = True
    ) -> None:
        host = claim.host.record
        politeness.back_off(host, now, claim.job.settings.backoff, asked, reason, is_too_fast=is_too_fast)
        claim.host.backed_off_at = now
        self._scheduler.hurry(claim.host, now)  # those for which its backoff now lasts past their next run
        self.is_urgent = True
        log.warning("host_backoff", job=claim.job.name, host=host.name, seconds=round(host.due - now, 1), reason=reason)

    # Giving up

    def _grant_last_chance(self, host_queue: HostQueue, row: Url, now: float) -> bool:
        """To a part of the site that has not been tried."""
        host, settings, queue = host_queue.host.record, host_queue.job.settings, host_queue.queue
        queue.note_failure(row)
        if not (politeness.has_last_chances(host, settings.retries) and queue.unlike_the_failing(queue.untried())):
            return False
        host.wait = politeness.last_chance_backoff(settings.backoff)
        host.due = now + host.wait
        return True

    def _count_bad_streak(self, host_queue: HostQueue, last: Result, now: float) -> None:
        """The origin is there, and none of its pages is."""
        site, fault = host_queue.site, results.fault_of(last)
        detail = f"robots.txt answers, but its pages keep failing: {fault.detail}"
        if health.pages_failed(site, detail, now, host_queue.job.settings.backoff, are_silent=last.fault is not None):
            self._stop_trying(host_queue, Fault(fault.reason, detail), now)
        else:
            log.warning(
                "origin_resting", job=host_queue.job.name, origin=site.origin, seconds=site.wait, reason=fault.detail
            )
        self._save_soon(host_queue)

    def _stop_trying(self, host_queue: HostQueue, fault: Fault, now: float) -> None:
        """Untried URLs go first. If none is left, only retries have failed, and the origin may yet serve others."""
        if host_queue.queue.untried():
            self._give_up(host_queue, fault, now)
        self.deferred_writes.append(DropRetries(host_queue.job.id, host_queue.site.id))
        self.is_urgent = True

    def leave_out(self, host_queue: HostQueue, now: float) -> None:
        """Its host keeps its backoff, and the run need not wait for it."""
        host = host_queue.host.record
        until = rfc3339(round(host.due + self._clock.skew))
        self._give_up(
            host_queue,
            Fault(Reason.RESTING, f"it is in backoff until {until} after {host.reason}, past the next run"),
            now,
        )

    def _give_up(self, host_queue: HostQueue, fault: Fault, now: float) -> None:
        if not host_queue.is_given_up:
            health.give_up(host_queue.site, fault)
            self._save_soon(host_queue)
            self._scheduler.hurry(host_queue.host, now)
            log.warning("origin_given_up", job=host_queue.job.name, origin=host_queue.site.origin, reason=fault.detail)

    def _save_soon(self, host_queue: HostQueue) -> None:
        host_queue.site.run = host_queue.job.record.last_run
        self.unsaved[host_queue.site.id] = host_queue.site
        self.is_urgent = True


def _cache_key(job: ActiveJob, origin: str) -> str:
    """Equal for jobs that a site cannot tell apart. One with an archive needs a response of its own."""
    settings = job.settings
    is_unlike_others = settings.has_credentials or settings.proxy or settings.headers or settings.keeps_exchanges
    return f"{job.id if is_unlike_others else ''} {settings.user_agent} {origin}"
