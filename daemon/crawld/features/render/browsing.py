"""Gives pages their turn in the browser, and answers the requests that they make there."""

import itertools
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import unquote_plus

import structlog

from crawld.engine.jobs.job import ActiveJob
from crawld.features.render.browser.client import Browser
from crawld.features.render.parts import Asker, Part, Parts
from crawld.model import limits
from crawld.model.browsing import Cancel, Filling, Need, Render, Rendered, Supply, Word
from crawld.model.records import Cookie
from crawld.rules import urls

log = structlog.get_logger()

_TIMES_LOST = 3  # before the death of the browser counts against a page

_numbers = itertools.count(1)


@dataclass(eq=False)
class Showing:
    """A page on its way through the browser. `then` gets None if it was called off."""

    job: ActiveJob
    order: Render
    then: Callable[["Showing", Rendered | None], None]
    own_jar: list[Cookie] | None = None  # of a login
    got: list[tuple[Need, Part]] = field(default_factory=list)
    kept_bytes: int = 0
    times_lost: int = 0


class Browsing:
    """Owns the pages that are in a tab, and the line of those that wait for one."""

    def __init__(self, browser: Browser, parts: Parts) -> None:
        self._browser = browser
        self._parts = parts
        self._line: deque[Showing] = deque()
        self._told_risk: str | None = None
        self._open: dict[int, Showing] = {}

    @property
    def showings(self) -> list[Showing]:
        return [*self._open.values(), *self._line]

    def has_a_line(self, tabs: int) -> bool:
        return len(self._line) >= tabs

    def add(self, showing: Showing) -> None:
        self._line.append(showing)

    def dispatch(self, jobs: list[ActiveJob], tabs: int) -> None:
        """The pages of other jobs are called off. A login goes on, since its password may be out."""
        for showing in self.showings:
            if showing.job not in jobs and not (showing.order.filling and showing.job.is_fetching):
                self._call_off(showing)
        while self._line and len(self._open) < tabs:
            showing = self._line.popleft()
            showing.order.id, showing.got, showing.kept_bytes = next(_numbers), [], 0
            self._open[showing.order.id] = showing
            self._browser.send(showing.order)

    def _call_off(self, showing: Showing) -> None:
        if self._open.pop(showing.order.id, None):
            self._browser.send(Cancel(showing.order.id))
        else:
            self._line.remove(showing)
        showing.then(showing, None)

    def hear(self, word: Word) -> None:
        if (showing := self._open.get(word.render)) is None:
            return
        if isinstance(word, Need):
            self._meet(showing, word)
            return
        del self._open[word.render]
        if word.risk and word.risk != self._told_risk:
            self._told_risk = word.risk
            log.warning("browser_unsandboxed", detail=word.risk, hint="run crawld as a user other than root")
        showing.times_lost += word.is_lost
        if word.is_lost and showing.times_lost < _TIMES_LOST and not showing.order.filling:
            self._line.appendleft(showing)
        else:
            showing.then(showing, word)

    def _meet(self, showing: Showing, need: Need) -> None:
        url, filling = urls.canonical(need.url), showing.order.filling
        if url is None or len(url) > limits.URL_LENGTH or (filling and _may_leak(filling, url, need)):
            self._browser.send(Supply(need.render, need.number))
            return
        asker = Asker(showing.job, showing.order.url, showing.own_jar, lambda: need.render in self._open)
        self._parts.get(asker, url, need, lambda part: self._supply(need, part))

    def _supply(self, need: Need, part: Part) -> None:
        if (showing := self._open.get(need.render)) is None:
            return
        supply, result = Supply(need.render, need.number, part.url), part.result
        if result.status is not None and not (result.fault or result.suspicion):
            readable = (header for header in result.set_cookies if "httponly" not in header.lower())
            supply.headers = [*result.headers, *(("set-cookie", header) for header in readable if part.is_fresh)]
            supply.status, supply.packed = result.status, result.packed_body
        self._browser.send(supply)
        if need.kind == "data":
            showing.kept_bytes += len(result.packed_body or b"") + len(need.posted or b"")
            if showing.kept_bytes > limits.DATA_KEPT_PER_PAGE:
                need.posted = result.packed_body = None
        showing.got.append((need, part))


def _may_leak(filling: Filling, url: str, need: Need) -> bool:
    """While a password is in a page, other origins give it only code and pages. `side_requests` stops a POST."""
    if urls.origin(url) in filling.origins or need.posted is not None:
        return False
    told = unquote_plus(" ".join([url, *need.headers.values()]))
    return need.kind == "data" or any(value in told for value in filling.secrets)
