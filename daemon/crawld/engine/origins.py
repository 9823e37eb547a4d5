"""What answers do to their host and their origin: backoffs, robots.txt, and giving up."""

import random

import structlog

from crawld.engine.crawl import Crawl
from crawld.engine.frontier import FAILURES_TO_SAMPLE
from crawld.engine.job import ActiveJob
from crawld.engine.lanes import Claim, Lane
from crawld.model import limits
from crawld.model.records import LOGIN_FORM, Url
from crawld.model.tasks import Fault, Result, RobotsFile
from crawld.model.times import rfc3339
from crawld.rules import answers, politeness, urls
from crawld.rules.robots import Robots
from crawld.store.cache import LIFETIME, RobotsCache

log = structlog.get_logger()

# After this many failures in a row, robots.txt is asked whether the origin is there at all.
_STREAK = 5
# If it is, the origin is given up after this many such streaks. Pages that hang cost the most.
_STREAKS_OF_SILENCE = 3
_STREAKS_OF_ERRORS = 5
_PILE_OF_WALLS = 10
_GOOD_RUN = 128
_MOST_FAILING = 1000


class Origins:
    def __init__(self, crawl: Crawl, cache: RobotsCache) -> None:
        self._crawl = crawl
        self._cache = cache
        self.is_urgent = False  # a timer must commit at once
        self.sitemaps: list[tuple[ActiveJob, list[str]]] = []  # to be queued with the next commit
        self.forbidden_strings: list[tuple[Lane, int]] = []  # to be tried again after the host's rest
        self.beyond_retrying: list[Lane] = []  # whose URLs that have failed before are to fail for good

    def needs_check(self, lane: Lane, now: float) -> bool:
        """Whether robots.txt must be fetched before the lane's next page."""
        if lane.site.given_up:
            return False
        if lane.streak >= _STREAK or lane.site.failures or lane.robots_url:
            return True
        if not lane.job.settings.robots or (lane.robots and now < lane.robots_expires):
            return False
        if cached := self._cache.get(self._cache_key(lane), self._crawl.clock.wall()):
            self._adopt(lane, cached[0], now - cached[1])
        return cached is None

    def _cache_key(self, lane: Lane) -> str:
        """Each run reads robots.txt anew."""
        job = lane.job
        token = job.identity.profile.agent_token if job.identity else ""
        return f"{job.id} {job.run.started_at if job.run else 0} {token} {lane.site.origin}"

    def _adopt(self, lane: Lane, file: RobotsFile, fetched: float) -> None:
        lane.robots, lane.robots_expires = Robots(file), fetched + LIFETIME
        if file.sitemaps and lane.job.settings.sitemaps and lane.job.settings.max_depth != 0:
            self.sitemaps.append((lane.job, file.sitemaps))

    def heed(self, claim: Claim, result: Result, now: float) -> None:
        if result.sent_at is not None:  # connecting took time, and the host counts from the request
            claim.host.last_start = max(claim.host.last_start, self._crawl.clock.from_monotonic(result.sent_at))
        if result.status is not None:
            self._heed_host(claim, result, now)
        if lane := claim.lane:
            if claim.row is None:
                self._heed_check(lane, result, now)
            else:
                self._heed_page(lane, claim.row, result)

    def _heed_page(self, lane: Lane, row: Url, result: Result) -> None:
        if answers.speaks_of_origin(result):
            lane.has_sampled_retry = lane.has_sampled_retry and lane.streak > 0
            lane.streak += 1
            lane.last_failure = result
        elif result.status is not None:
            lane.streak = 0
        is_form = bool((result.page.traits if result.page and not result.unchanged else row.traits) & LOGIN_FORM)
        if lane.job.has_credentials and (result.location or is_form):
            self.is_urgent = True  # it may be a login wall, and the next request should know
        if answers.may_pass(result) and result.status != 429:  # which speaks of the host's pace, not of the URL
            _note_failing(lane, row)
        elif result.status is not None and not (result.location or result.suspicion or is_form):
            if len(lane.failing) >= FAILURES_TO_SAMPLE and lane.host.record.slow:
                # Each pushback after a good answer doubles the delay, so what the host does serve comes first.
                lane.from_the_end = _GOOD_RUN
            lane.failing.clear()
            lane.walls = 0
            if lane.site.bad_streaks and not lane.site.failures:
                lane.site.bad_streaks = 0
                self._crawl.note_trouble(lane.job, lane.site)

    def heed_wall(self, lane: Lane, row: Url, now: float) -> None:
        """Within the transaction that charges it to the URL."""
        lane.walls += 1
        _note_failing(lane, row)
        if lane.walls >= _PILE_OF_WALLS and lane.job.has_credentials and not lane.site.given_up:
            detail = f"{lane.walls} URLs in a row met a login wall, so the session has ended"
            self._give_up(lane, Fault("login_wall", detail), now)

    def leave_out(self, lane: Lane, now: float) -> None:
        """Its host keeps its rest, and the run need not wait for it."""
        host = lane.host.record
        until = rfc3339(round(host.due + self._crawl.clock.skew))
        self._give_up(lane, Fault("resting", f"it rests until {until} after {host.reason}, past the next run"), now)

    def _heed_host(self, claim: Claim, result: Result, now: float) -> None:
        host, settings = claim.host.record, claim.job.settings
        asked = None
        if answers.pushes_back(result):
            asked = politeness.retry_after(
                result.header("retry-after"), result.header("date"), self._crawl.clock.wall()
            )
        if claim.started < claim.host.backed_off_at:  # sent before the host's last word
            if asked:
                politeness.hold(host, now, asked)
                self.is_urgent = True
            return
        if answers.pushes_back(result):
            fault = answers.fault_of(result)
            self._back_off(claim, now, asked, fault.detail)
            if claim.lane and politeness.is_hopeless(host, settings.backoff, settings.retries):
                self._heed_hopeless_host(claim.lane, claim.row, result, now, has_asked_for_rest=asked is not None)
            return
        politeness.served(host)
        if result.status != 403:
            host.forbidden = 0
        elif claim.lane and claim.row and (length := politeness.count_forbidden(host, now)):
            rest = politeness.doubled(settings.backoff, host.forbidden_rests - 1)
            self._back_off(claim, now, rest, f"{length} times HTTP 403 in a row")
            if settings.retries:
                self.forbidden_strings.append((claim.lane, length))

    def _heed_hopeless_host(
        self, lane: Lane, row: Url | None, result: Result, now: float, *, has_asked_for_rest: bool
    ) -> None:
        host, settings, frontier = lane.host.record, lane.job.settings, self._crawl.frontier
        may_be_the_urls = row is not None and result.status != 429 and not has_asked_for_rest
        if row and may_be_the_urls and politeness.has_last_chances(host, settings.retries):
            _note_failing(lane, row)
            if frontier.unlike_the_failing(lane, frontier.untried(lane)):
                host.wait = politeness.last_chance_rest(settings.backoff)
                host.due = now + host.wait
                return
        host.rested = 0.0
        fault = answers.fault_of(result)
        self._stop_trying(lane, Fault(fault.reason, f"it kept pushing back with {fault.detail}"), now)

    def _stop_trying(self, lane: Lane, fault: Fault, now: float) -> None:
        """Untried URLs go first. If none is left, only retries have failed, and the origin may yet serve others."""
        if self._crawl.frontier.untried(lane):
            self._give_up(lane, fault, now)
        self.beyond_retrying.append(lane)
        self.is_urgent = True

    def _back_off(self, claim: Claim, now: float, asked: float | None, reason: str) -> None:
        host = claim.host.record
        politeness.back_off(host, now, claim.job.settings.backoff, asked, reason)
        claim.host.backed_off_at = now
        self._crawl.frontier.hurry_all(claim.host, now)
        self.is_urgent = True
        log.warning("host_backoff", job=claim.job.name, host=host.name, seconds=round(host.due - now, 1), reason=reason)

    def _heed_check(self, lane: Lane, result: Result, now: float) -> None:
        site, settings = lane.site, lane.job.settings
        was_redirected, lane.robots_url = lane.robots_hops > 0, None
        if result.location and settings.robots and lane.robots_hops < limits.ROBOTS_REDIRECTS:
            lane.robots_url, lane.robots_hops = result.location, lane.robots_hops + 1
            return
        lane.robots_hops = 0
        fault = answers.fault_of(result)
        if result.status is not None or was_redirected:
            fault = Fault("robots_unavailable", f"robots.txt cannot be read: {fault.detail}")
        if answers.may_pass(result) and (settings.robots or result.status is None or result.status >= 500):
            self._count_failure(lane, fault, now)
        elif result.fault and result.status is None and not was_redirected:
            self._give_up(lane, fault, now)
        else:  # by RFC 9309, a robots.txt that is not there allows everything
            if site.failures and not site.given_up:
                site.failures, site.due, site.wait, site.detail = 0, 0.0, 0.0, None
                self._crawl.note_trouble(lane.job, site)
                self.is_urgent = True
            if lane.streak >= _STREAK and len(lane.failing) >= _STREAK and not site.given_up:
                self._count_bad_streak(lane, now)
            lane.streak = 0
            if settings.robots:
                file = result.robots or RobotsFile()
                self._cache.put(self._cache_key(lane), file, self._crawl.clock.wall())
                self._adopt(lane, file, now)

    def _count_bad_streak(self, lane: Lane, now: float) -> None:
        """The origin is there, and none of its pages is."""
        site, result = lane.site, lane.last_failure
        assert result
        fault = answers.fault_of(result)
        site.bad_streaks += 1
        site.detail = f"robots.txt answers, but its pages keep failing: {fault.detail}"
        if site.bad_streaks >= (_STREAKS_OF_ERRORS if result.fault is None else _STREAKS_OF_SILENCE):
            self._stop_trying(lane, Fault(fault.reason, site.detail), now)
            site.bad_streaks = 0
        else:
            site.wait = politeness.doubled(lane.job.settings.backoff, site.bad_streaks - 1)
            site.due = now + site.wait
            log.warning("origin_resting", job=lane.job.name, origin=site.origin, seconds=site.wait, reason=fault.detail)
        self._crawl.note_trouble(lane.job, site)
        self.is_urgent = True

    def _count_failure(self, lane: Lane, fault: Fault, now: float) -> None:
        site, settings = lane.site, lane.job.settings
        site.failures += 1
        if site.failures > settings.retries:
            self._give_up(lane, fault, now)
            return
        site.wait = politeness.retry_wait(settings.retry_wait, site.failures, random.random())
        site.due, site.detail = now + site.wait, fault.detail
        self._crawl.note_trouble(lane.job, site)
        self.is_urgent = True

    def _give_up(self, lane: Lane, fault: Fault, now: float) -> None:
        site = lane.site
        site.failures = max(site.failures, 1)
        site.given_up, site.detail = fault.reason, fault.detail
        self._crawl.note_trouble(lane.job, site)
        self._crawl.frontier.hurry(lane, now)
        self.is_urgent = True
        log.warning("origin_given_up", job=lane.job.name, origin=site.origin, reason=fault.detail)


def _note_failing(lane: Lane, row: Url) -> None:
    if len(lane.failing) < _MOST_FAILING:
        lane.failing[row.id] = urls.section(row.url)
    lane.wants_sample = len(lane.failing) >= FAILURES_TO_SAMPLE
