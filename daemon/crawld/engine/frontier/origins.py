"""What answers do to their host and their origin: backoffs, robots.txt, and giving up."""

import random

import structlog
from cachetools import LRUCache
from lru import LRU

from crawld.engine.clock import Clock
from crawld.engine.errands import ArchiveRobots, DropRetries, Errand, QueueSitemaps, RememberRobots, RetryForbidden
from crawld.engine.frontier.boards import Boards
from crawld.engine.frontier.claims import Claim
from crawld.engine.frontier.lanes import Lane
from crawld.engine.jobs.job import ActiveJob
from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.records import LOGIN_FORM, Exchange, Site, Url
from crawld.model.tasks import Fault, Result, RobotsFile
from crawld.model.times import rfc3339
from crawld.rules import answers, health, politeness
from crawld.rules.robots import Robots
from crawld.store.cache import LIFETIME, RobotsCache

log = structlog.get_logger()

_CHECKS_REMEMBERED = 256
_RULES_BYTES = 32 << 20  # those that do not fit are read from the cache again


class Origins:
    """Owns the origins' health and robots.txt files, and what must be committed of that."""

    def __init__(self, boards: Boards, cache: RobotsCache, clock: Clock) -> None:
        self._boards = boards
        self._cache = cache
        self._clock = clock
        self._checking: LRU[str, Lane] = LRU(_CHECKS_REMEMBERED)  # who has last asked for each robots.txt
        self.is_urgent = False  # something must commit at once
        self.unsaved: dict[int, Site] = {}
        self.errands: list[Errand] = []
        self._rules: LRUCache[int, Robots] = LRUCache(_RULES_BYTES, lambda rules: min(rules.size, _RULES_BYTES))

    # robots.txt

    def needs_check(self, lane: Lane, now: float) -> bool:
        """Whether robots.txt must be fetched before the lane's next page."""
        if lane.is_given_up:
            return False
        if lane.streak >= health.STREAK or lane.site.health == "unreachable" or lane.robots_url:
            return True
        has_its_rules = not lane.has_rules or lane.site.id in self._rules
        if not lane.job.settings.robots or (has_its_rules and now < lane.robots_expires):
            return False
        if cached := self._of_this_run(lane.job, lane.site.origin):
            file, age = cached
            self._adopt(lane, file, now - age)
        return cached is None

    def cached(self, job: ActiveJob, origin: str) -> RobotsFile | None:
        cached = self._of_this_run(job, origin)
        return cached[0] if cached else None

    def _of_this_run(self, job: ActiveJob, origin: str) -> tuple[RobotsFile, float] | None:
        """With its age. Each run reads robots.txt anew, and jobs that run at once share one reading."""
        now = self._clock.wall()
        cached = self._cache.get(_cache_key(job, origin), now)
        return cached if cached and job.run and now - cached[1] >= job.run.started_at else None

    def begin_check(self, lane: Lane) -> None:
        lane.is_checking = True
        self._checking[_cache_key(lane.job, lane.site.origin)] = lane

    def is_being_read(self, lane: Lane) -> bool:
        """Whether another job's request for the same robots.txt is out."""
        reader = self._checking.get(_cache_key(lane.job, lane.site.origin))
        return reader is not None and reader.is_checking and reader.job.settings.robots and lane.job.settings.robots

    def forbidding_rule(self, lane: Lane, url: str) -> str:
        """Of a lane that needs no check."""
        return self._rules[lane.site.id].forbidding_rule(url) if lane.has_rules and lane.job.settings.robots else ""

    def _adopt(self, lane: Lane, file: RobotsFile, fetched: float) -> None:
        lane.has_rules, lane.crawl_delay, lane.robots_expires = bool(file.rules), file.delay, fetched + LIFETIME
        if file.rules:
            self._rules[lane.site.id] = Robots(file)
        if lane.job.settings.max_depth != 0:  # a list has many origins, and meets all its URLs
            self.errands.append(RememberRobots(lane.job.id, lane.site.id, file.rules))
        if file.sitemaps and lane.job.settings.sitemaps and lane.job.settings.max_depth != 0:
            self.errands.append(QueueSitemaps(lane.job.id, file.sitemaps, lane.site.origin))

    def _after_check(self, lane: Lane, result: Result, now: float) -> None:
        settings = lane.job.settings
        was_redirected, lane.robots_url = lane.robots_hops > 0, None
        if result.location and settings.robots and lane.robots_hops < limits.ROBOTS_REDIRECTS:
            lane.robots_url, lane.robots_hops = result.location, lane.robots_hops + 1
            return
        lane.robots_hops = 0
        fault = answers.fault_of(result)
        if result.status is not None or was_redirected:
            fault = Fault(Reason.ROBOTS_UNAVAILABLE, f"robots.txt cannot be read: {fault.detail}")
        if answers.may_pass(result) and (settings.robots or result.status is None or result.status >= 500):
            self._count_failed_check(lane, fault, now)
        elif (result.fault or result.status == 407) and (settings.robots or result.status is None):
            self._give_up(lane, fault, now)
        else:  # by RFC 9309, a robots.txt that is not there allows everything
            self._after_good_check(lane, result.robots or RobotsFile(), now)

    def _count_failed_check(self, lane: Lane, fault: Fault, now: float) -> None:
        settings = lane.job.settings
        health.robots_failed(lane.site, fault, now, settings.retry_wait, random.random())
        self._save_soon(lane)
        if lane.site.failures > settings.retries:
            self._give_up(lane, fault, now)

    def _after_good_check(self, lane: Lane, file: RobotsFile, now: float) -> None:
        if lane.site.health == "unreachable":
            health.robots_answered(lane.site)
            self._save_soon(lane)
        if lane.last_failure and min(lane.streak, len(lane.queue.failing)) >= health.STREAK:
            self._count_bad_streak(lane, lane.last_failure, now)
        lane.streak = 0
        if lane.job.settings.robots:
            self._cache.put(_cache_key(lane.job, lane.site.origin), file, self._clock.wall())
            self._adopt(lane, file, now)

    # Answers

    def learn(self, claim: Claim, result: Result, now: float) -> None:
        if result.sent_at is not None:  # connecting took time, and the host counts from the request
            claim.host.last_start = max(claim.host.last_start, self._clock.from_monotonic(result.sent_at))
        if result.status is not None:
            self._after_host_answered(claim, result, now)
        if claim.lane and claim.lane.server and claim.host is claim.lane.host and result.address:
            self._boards.locate(claim.lane, result.address)
        if claim.lane and claim.purpose == "robots" and result.request and result.status and result.packed_body:
            exchange = Exchange(result.request, result.status, result.headers, result.packed_body)
            self.errands.append(ArchiveRobots(claim.job.id, claim.lane.site.id, claim.url, exchange))
        if claim.lane and not claim.lane.is_given_up:
            if claim.row:
                self._after_page(claim.lane, claim.row, result)
            else:
                self._after_check(claim.lane, result, now)

    def _after_page(self, lane: Lane, row: Url, result: Result) -> None:
        if answers.speaks_of_origin(result):
            lane.streak, lane.last_failure = lane.streak + 1, result
        elif result.status is not None:
            lane.streak = 0
        traits = result.page.traits if result.page and not result.unchanged else row.traits
        may_be_wall = bool(result.location or traits & LOGIN_FORM)
        if may_be_wall and lane.job.has_credentials:
            self.is_urgent = True  # the next request should know
        if answers.may_pass(result) and result.status != 429:  # which speaks of the host's pace, not of the URL
            lane.queue.note_failure(row, lane.streak)
        elif result.status is not None and not (may_be_wall or result.suspicion):
            lane.queue.note_success(is_host_slowed=bool(lane.host.record.slow))
            lane.walls = 0
            if lane.site.bad_streaks or lane.site.health == "ailing":
                health.page_answered(lane.site)
                self._save_soon(lane)

    def count_wall(self, lane: Lane, row: Url, now: float) -> None:
        lane.walls += 1
        lane.queue.note_failure(row)
        if lane.walls >= health.PILE_OF_WALLS and lane.job.has_credentials:
            detail = f"{lane.walls} URLs in a row met a login wall, so the session has ended"
            self._give_up(lane, Fault(Reason.LOGIN_WALL, detail), now)

    def count_rendering(self, lane: Lane, pushback: Fault | None, now: float) -> None:
        """A shell that is served ends its host's backoff, so an API that keeps pushing back would take the night."""
        lane.pushed_back = lane.pushed_back + 1 if pushback else 0
        if pushback and lane.pushed_back >= health.PILE_OF_WALLS:
            self._give_up(lane, pushback, now)

    def _after_host_answered(self, claim: Claim, result: Result, now: float) -> None:
        host, settings = claim.host.record, claim.job.settings
        pushes_back, asked = answers.pushes_back(result), None
        if pushes_back:
            asked = politeness.retry_after(result.header("retry-after"), result.header("date"), self._clock.wall())
        if claim.started < claim.host.backed_off_at:  # sent before the host's last word
            if asked:
                politeness.hold(host, now, asked)
                self.is_urgent = True
        elif pushes_back:
            is_about_pace = result.status == 429 or asked is not None
            claim.host.refusals += not (claim.row and claim.row.attempts)
            is_of_a_url = claim.row is not None and claim.host.refusals < politeness.REFUSALS_OF_A_HOST
            if is_of_a_url and not is_about_pace and answers.is_challenge(result):
                return
            if claim.host.refusals == politeness.REFUSALS_OF_A_HOST and not (is_about_pace or host.slow):
                politeness.slow_down(host)
            self._back_off(claim, now, asked, answers.fault_of(result).detail, is_too_fast=is_about_pace)
            if claim.lane and politeness.is_hopeless(host, settings.backoff, settings.retries):
                may_be_the_url = result.status != 429 and asked is None
                if not (claim.row and may_be_the_url and self._grant_last_chance(claim.lane, claim.row, now)):
                    host.rested, fault = 0.0, answers.fault_of(result)
                    self._stop_trying(claim.lane, Fault(fault.reason, f"it kept pushing back with {fault.detail}"), now)
        else:
            politeness.served(host)
            claim.host.refusals = 0
            self._count_forbidden(claim, result, now)

    def _count_forbidden(self, claim: Claim, result: Result, now: float) -> None:
        host, settings = claim.host.record, claim.job.settings
        if result.status != 403:
            host.forbidden = 0
        elif claim.row and (length := politeness.count_forbidden(host, now)):
            rest = politeness.doubled(settings.backoff, host.forbidden_rests - 1)
            self._back_off(claim, now, rest, f"{length} times HTTP 403 in a row")
            if settings.retries:
                self.errands.append(RetryForbidden(claim.job.id, claim.row.site, length))

    def _back_off(
        self, claim: Claim, now: float, asked: float | None, reason: str, *, is_too_fast: bool = True
    ) -> None:
        host = claim.host.record
        politeness.back_off(host, now, claim.job.settings.backoff, asked, reason, is_too_fast=is_too_fast)
        claim.host.backed_off_at = now
        self._boards.hurry(claim.host, now)  # those for which it now rests past their next run
        self.is_urgent = True
        log.warning("host_backoff", job=claim.job.name, host=host.name, seconds=round(host.due - now, 1), reason=reason)

    # Giving up

    def _grant_last_chance(self, lane: Lane, row: Url, now: float) -> bool:
        """To a part of the site that has not been tried."""
        host, settings, queue = lane.host.record, lane.job.settings, lane.queue
        queue.note_failure(row)
        if not (politeness.has_last_chances(host, settings.retries) and queue.unlike_the_failing(queue.untried())):
            return False
        host.wait = politeness.last_chance_rest(settings.backoff)
        host.due = now + host.wait
        return True

    def _count_bad_streak(self, lane: Lane, last: Result, now: float) -> None:
        """The origin is there, and none of its pages is."""
        site, fault = lane.site, answers.fault_of(last)
        detail = f"robots.txt answers, but its pages keep failing: {fault.detail}"
        if health.pages_failed(site, detail, now, lane.job.settings.backoff, are_silent=last.fault is not None):
            self._stop_trying(lane, Fault(fault.reason, detail), now)
        else:
            log.warning("origin_resting", job=lane.job.name, origin=site.origin, seconds=site.wait, reason=fault.detail)
        self._save_soon(lane)

    def _stop_trying(self, lane: Lane, fault: Fault, now: float) -> None:
        """Untried URLs go first. If none is left, only retries have failed, and the origin may yet serve others."""
        if lane.queue.untried():
            self._give_up(lane, fault, now)
        self.errands.append(DropRetries(lane.job.id, lane.site.id))
        self.is_urgent = True

    def leave_out(self, lane: Lane, now: float) -> None:
        """Its host keeps its rest, and the run need not wait for it."""
        host = lane.host.record
        until = rfc3339(round(host.due + self._clock.skew))
        self._give_up(
            lane, Fault(Reason.RESTING, f"it rests until {until} after {host.reason}, past the next run"), now
        )

    def _give_up(self, lane: Lane, fault: Fault, now: float) -> None:
        if not lane.is_given_up:
            health.give_up(lane.site, fault)
            self._save_soon(lane)
            self._boards.hurry(lane.host, now)
            log.warning("origin_given_up", job=lane.job.name, origin=lane.site.origin, reason=fault.detail)

    def _save_soon(self, lane: Lane) -> None:
        lane.site.run = lane.job.record.last_run
        self.unsaved[lane.site.id] = lane.site
        self.is_urgent = True


def _cache_key(job: ActiveJob, origin: str) -> str:
    """Equal for jobs that a site cannot tell apart. One with an archive needs a response of its own."""
    settings = job.settings
    is_unlike_others = settings.has_credentials or settings.proxy or settings.headers or settings.keeps_exchanges
    return f"{job.id if is_unlike_others else ''} {settings.user_agent} {origin}"
