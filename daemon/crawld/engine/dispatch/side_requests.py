"""Requests that belong to no URL of the frontier: those of a page's scripts, of a login and of a poll.

They keep every rule. Only a poll keeps the job's `delay`, since a browser makes the others all at once for one visit.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from cachetools import TTLCache

from crawld.engine.clock import Clock
from crawld.engine.dispatch.activity import Activity
from crawld.engine.dispatch.in_flight import Workers
from crawld.engine.dispatch.jars import Jars
from crawld.engine.dispatch.tasks import SideOptions, Tasks
from crawld.engine.frontier.claims import Claim
from crawld.engine.frontier.frontier import Frontier
from crawld.engine.jobs.job import ActiveJob
from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import Fault, Fetch, Purpose, Refusal, Result, RobotsFile
from crawld.rules import cookies, results, sessions, urls
from crawld.rules.robots import Robots
from crawld.settings.schema import DaemonSettings
from crawld.store.cache import LIFETIME

_LONGEST_BACKOFF = 45.0  # that is waited out
_RULES_BYTES = 8 << 20
_NO_RULES = Robots(RobotsFile())

_RulesKey = tuple[int, int, str]  # a job, its run or 0 for polls, and an origin


@dataclass(eq=False)
class SideRequest:
    """It follows redirects, so `url` is the last one when `then` is called."""

    job: ActiveJob
    url: str
    purpose: Purpose
    side: SideOptions
    then: Callable[["SideRequest", Result], None]
    is_wanted: Callable[[], bool] = lambda: True
    redirects: list[tuple[str, Result]] = field(default_factory=list)  # that it has followed
    is_a_poll: bool = False
    prepare: Callable[[Fetch], None] = lambda _: None


class SideRequests:
    """Owns those that wait or are out, and the robots.txt files that they have needed."""

    def __init__(
        self, frontier: Frontier, tasks: Tasks, jars: Jars, workers: Workers, activity: Activity, clock: Clock
    ) -> None:
        self._frontier = frontier
        self._tasks = tasks
        self._jars = jars
        self._workers = workers
        self._activity = activity
        self._clock = clock
        self._waiting: list[SideRequest] = []
        self._out: dict[int, tuple[SideRequest, Claim]] = {}
        self._rules: TTLCache[_RulesKey, Robots] = TTLCache(
            _RULES_BYTES, LIFETIME, clock.now, lambda rules: min(500 + rules.size, _RULES_BYTES)
        )
        self._awaiting_rules: dict[_RulesKey, list[SideRequest]] = {}
        self.next_time = math.inf

    @property
    def in_flight(self) -> int:
        return len(self._out)

    def add(self, request: SideRequest) -> None:
        self._waiting.append(request)
        self.next_time = 0.0

    def dispatch(self, room: int, daemon: DaemonSettings) -> None:
        """Sends no more than make `room` in flight."""
        waiting, self._waiting, self.next_time = self._waiting, [], math.inf
        busy: set[str] = set()
        for request in waiting:
            if not (request.job.is_fetching and request.is_wanted()):
                request.then(request, Result(0, fault=Fault(Reason.CANCELLED, "it is no longer wanted")))
            elif len(self._out) >= room or urls.origin(request.url) in busy:
                self._waiting.append(request)
            elif not self._settles_or_sends(request, daemon):
                busy.add(urls.origin(request.url))
                self._waiting.append(request)

    def _settles_or_sends(self, request: SideRequest, daemon: DaemonSettings) -> bool:
        if (rules := self._rules_for(request)) is None:
            return True
        if refusal := _refusal(request, rules):
            request.then(request, refusal)
            return True
        claim, now = (
            self._frontier.claim_side_request(
                request.job, request.url, request.purpose, rules.delay, is_paced=request.is_a_poll
            ),
            self._clock.now(),
        )
        if isinstance(claim, Claim):
            task = self._tasks.side(claim, request.side, self._clock.wall())
            self._tasks.fit(task, daemon)
            request.prepare(task)
            self._frontier.begin(claim)
            self._out[task.id] = request, claim
            self._workers.submit(task, claim.host_name)
        elif claim.is_resting and claim.at > now + _LONGEST_BACKOFF:
            request.then(request, Result(0, fault=Fault(Reason.RESTING, "its host is paused, or in backoff")))
        else:
            self.next_time = min(self.next_time, claim.at)
            return False
        return True

    def receive(self, result: Result) -> bool:
        """False if it is no result of theirs."""
        if result.id not in self._out:
            return False
        request, claim = self._out.pop(result.id)
        self._frontier.finish(claim, result)
        self.next_time = 0.0
        if not result.refusal:
            self._activity.note_request(claim, result, self._clock.wall())
        self._take_cookies(request, result)
        most = limits.ROBOTS_REDIRECTS if request.purpose == "robots" else limits.REDIRECTS
        if result.location and len(request.redirects) < most:
            self._follow(request, result, result.location)
            return True
        if result.location and request.purpose != "robots":
            result.fault = Fault(Reason.TOO_MANY_REDIRECTS, f"more than {most} redirects in a row")
        request.then(request, result)
        return True

    def _take_cookies(self, request: SideRequest, result: Result) -> None:
        now, jar = self._clock.wall(), request.side.own_jar
        if jar is not None:
            jar[:] = cookies.merged(jar, cookies.set_by(result, request.url, now), now)
        elif self._tasks.may_act_as_the_job(request.job, request.url, request.side):
            self._jars.take(request.job, request.url, result, now)

    def _follow(self, request: SideRequest, result: Result, location: str) -> None:
        side, headers = request.side, dict(request.side.headers)
        posted = side.posted if result.status in (307, 308) else None
        if posted is None:
            headers.pop("Content-Type", None)
        if urls.origin(location) != urls.origin(request.url):  # the others may hold a page's token
            headers = {name: value for name, value in headers.items() if name in ("Accept", "Content-Type", "Origin")}
        request.redirects.append((request.url, result))
        request.url, request.side = location, side._replace(headers=headers, posted=posted)
        self.add(request)

    # robots.txt

    def _rules_for(self, request: SideRequest) -> Robots | None:
        """None if it must be fetched first, and then the request waits for it. A login is the user's own order."""
        job, origin = request.job, urls.origin(request.url)
        if request.purpose == "robots" or request.side.own_jar is not None or not job.settings.robots:
            return _NO_RULES
        key = job.id, 0 if request.is_a_poll else job.record.last_run, origin
        if request.is_a_poll and (file := self._frontier.cached_robots(job, origin, of_any_run=True)):
            return Robots(file)
        if key not in self._rules and (file := self._frontier.cached_robots(job, origin)):
            self._rules[key] = Robots(file)
        if key in self._rules:
            return self._rules[key]
        if key not in self._awaiting_rules:
            side, learn = SideOptions(request.side.page), partial(self._learn, key)
            check = SideRequest(job, f"{origin}/robots.txt", "robots", side, learn, is_a_poll=request.is_a_poll)
            if request.is_a_poll:
                check.is_wanted, check.prepare = request.is_wanted, request.prepare
            self.add(check)
        self._awaiting_rules.setdefault(key, []).append(request)
        return None

    def _learn(self, key: _RulesKey, check: SideRequest, result: Result) -> None:
        if result.fault or results.is_transient(result):
            fault = result.fault or Fault(Reason.ROBOTS_UNAVAILABLE, f"robots.txt answers HTTP {result.status}")
            for request in self._awaiting_rules.pop(key):
                request.then(request, Result(0, fault=fault))
        else:
            self._rules[key] = Robots(result.robots or RobotsFile())
            if check.is_a_poll:  # for the run that it may start
                self._frontier.cache_robots(check.job, key[2], result.robots or RobotsFile())
            for request in self._awaiting_rules.pop(key):
                self.add(request)


def _refusal(request: SideRequest, rules: Robots) -> Result | None:
    url, side = request.url, request.side
    if rule := rules.forbidding_rule(url):
        return Result(0, fault=Fault(Reason.ROBOTS, f"robots.txt says Disallow: {rule}"))
    if request.job.has_credentials and side.own_jar is None and sessions.logs_out(url):
        return Result(0, refusal=Refusal("skipped"))
    if side.own_jar is not None and side.posted is not None:
        login = request.job.credentials.login
        may_get_it = [*(login.origins if login else ()), *(request.job.credential_origins if side.is_relay else ())]
        if urls.origin(url) not in may_get_it:
            detail = f"the form is sent to {urls.origin(url)}; if that is right, name it as login.origin"
            return Result(0, fault=Fault(Reason.LOGIN_FAILED, detail))
    return None
