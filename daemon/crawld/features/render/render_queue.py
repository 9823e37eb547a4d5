"""Gives pages their turn in the browser, and answers the requests that they make there."""

import itertools
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import unquote_plus

import structlog

from crawld.engine.jobs.job import ActiveJob
from crawld.features.render.browser.client import Browser
from crawld.features.render.subresources import Asker, Subresource, Subresources
from crawld.model import limits
from crawld.model.browser_messages import (
    BrowserEvent,
    Cancel,
    Filling,
    Render,
    Rendered,
    SubresourceRequest,
    SubresourceResponse,
)
from crawld.model.records import Cookie
from crawld.rules import urls

log = structlog.get_logger()

_TIMES_LOST = 3  # before the death of the browser counts against a page

_numbers = itertools.count(1)


@dataclass(eq=False)
class RenderJob:
    """A page on its way through the browser. `then` gets None if it was called off."""

    job: ActiveJob
    command: Render
    then: Callable[["RenderJob", Rendered | None], None]
    own_jar: list[Cookie] | None = None  # of a login
    got: list[tuple[SubresourceRequest, Subresource]] = field(default_factory=list)
    kept_bytes: int = 0
    times_lost: int = 0


class RenderQueue:
    """Owns the pages that are in a tab, and the line of those that wait for one."""

    def __init__(self, browser: Browser, parts: Subresources) -> None:
        self._browser = browser
        self._subresources = parts
        self._line: deque[RenderJob] = deque()
        self._told_risk: str | None = None
        self._open: dict[int, RenderJob] = {}

    @property
    def render_jobs(self) -> list[RenderJob]:
        return [*self._open.values(), *self._line]

    def has_a_line(self, tabs: int) -> bool:
        return len(self._line) >= tabs

    def add(self, render_job: RenderJob) -> None:
        self._line.append(render_job)

    def dispatch(self, jobs: list[ActiveJob], tabs: int) -> None:
        """The pages of other jobs are called off. A login goes on, since its password may be out."""
        for render_job in self.render_jobs:
            if render_job.job not in jobs and not (render_job.command.filling and render_job.job.is_fetching):
                self._call_off(render_job)
        while self._line and len(self._open) < tabs:
            render_job = self._line.popleft()
            render_job.command.id, render_job.got, render_job.kept_bytes = next(_numbers), [], 0
            self._open[render_job.command.id] = render_job
            self._browser.send(render_job.command)

    def _call_off(self, render_job: RenderJob) -> None:
        if self._open.pop(render_job.command.id, None):
            self._browser.send(Cancel(render_job.command.id))
        else:
            self._line.remove(render_job)
        render_job.then(render_job, None)

    def hear(self, event: BrowserEvent) -> None:
        if (render_job := self._open.get(event.render)) is None:
            return
        if isinstance(event, SubresourceRequest):
            self._meet(render_job, event)
            return
        del self._open[event.render]
        if event.risk and event.risk != self._told_risk:
            self._told_risk = event.risk
            log.warning("browser_unsandboxed", detail=event.risk, hint="run crawld as a user other than root")
        render_job.times_lost += event.is_lost
        if event.is_lost and render_job.times_lost < _TIMES_LOST and not render_job.command.filling:
            self._line.appendleft(render_job)
        else:
            render_job.then(render_job, event)

    def _meet(self, render_job: RenderJob, subrequest: SubresourceRequest) -> None:
        url, filling = urls.canonical(subrequest.url), render_job.command.filling
        if url is None or len(url) > limits.URL_LENGTH or (filling and _may_leak(filling, url, subrequest)):
            self._browser.send(SubresourceResponse(subrequest.render, subrequest.number))
            return
        asker = Asker(
            render_job.job, render_job.command.url, render_job.own_jar, lambda: subrequest.render in self._open
        )
        self._subresources.get(asker, url, subrequest, lambda subresource: self._subresponse(subrequest, subresource))

    def _subresponse(self, subrequest: SubresourceRequest, subresource: Subresource) -> None:
        if (render_job := self._open.get(subrequest.render)) is None:
            return
        subresponse, result = (
            SubresourceResponse(subrequest.render, subrequest.number, subresource.url),
            subresource.result,
        )
        if result.status is not None and not (result.fault or result.suspicion):
            readable = (header for header in result.set_cookies if "httponly" not in header.lower())
            subresponse.headers = [
                *result.headers,
                *(("set-cookie", header) for header in readable if subresource.is_fresh),
            ]
            subresponse.status, subresponse.compressed = result.status, result.compressed_body
        self._browser.send(subresponse)
        if subrequest.kind == "data":
            render_job.kept_bytes += len(result.compressed_body or b"") + len(subrequest.posted or b"")
            if render_job.kept_bytes > limits.DATA_KEPT_PER_PAGE:
                subrequest.posted = result.compressed_body = None
        render_job.got.append((subrequest, subresource))


def _may_leak(filling: Filling, url: str, subrequest: SubresourceRequest) -> bool:
    """While a password is in a page, other origins give it only code and pages. `side_requests` stops a POST."""
    if urls.origin(url) in filling.origins or subrequest.posted is not None:
        return False
    told = unquote_plus(" ".join([url, *subrequest.headers.values()]))
    return subrequest.kind == "data" or any(value in told for value in filling.secrets)
