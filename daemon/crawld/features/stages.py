"""What may come between a page's response and its record: a poll, the browser, and a check of the job's session."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from crawld.engine.deferred_writes import DeferredWrite
from crawld.engine.dispatch.after_fetch import Services
from crawld.engine.dispatch.in_flight import InFlightRequest
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.waits import Wait
from crawld.features.login.logins import Logins
from crawld.features.polls.poller import Poller
from crawld.features.render import outcomes
from crawld.features.render.browser.client import Browser
from crawld.features.render.evidence import Evidence, Ruling
from crawld.features.render.render_queue import RenderJob, RenderQueue
from crawld.features.render.subresources import Subresources
from crawld.model.browser_messages import BrowserEvent, Rendered
from crawld.model.reasons import Reason
from crawld.model.records import MAY_NEED_SCRIPTS
from crawld.model.tasks import Fetch, Page, Read, Result
from crawld.rules import redaction, results

_FOR_THE_LOGIN = Wait("login", "it is logging in")
_FOR_A_TAB = Wait("browser", "all tabs are busy with other jobs")
_AFTER_A_LOCAL_FAULT = 1.0
_FOR_THE_BROWSERS_COPY = 0.25


class Stages:
    """The engine's `AfterFetch`. It owns the browser, and the pages that are between those steps."""

    def __init__(self, engine: Services) -> None:
        self._engine = engine
        self._subresources = Subresources(engine.requests, engine.tasks.may_act_as_the_job, engine.is_fetching_asset)
        self._reading: dict[int, tuple[InFlightRequest, outcomes.Outcome | None]] = {}  # by task
        self._evidence = Evidence()
        self._poller = Poller(engine)
        self._is_closed = False
        self._browser = Browser(
            lambda: engine.jobs.config.daemon, lambda event: engine.call_soon(lambda: self._hear(event))
        )
        self._render_queue = RenderQueue(self._browser, self._subresources)
        self._logins = Logins(
            engine.requests, self._render_queue, engine.jars, engine.clock, engine.go_on, self._put_back
        )

    def _hear(self, event: BrowserEvent) -> None:
        if not self._is_closed:
            self._render_queue.hear(event)

    def close(self) -> None:
        self._is_closed = True
        self._browser.close()

    @property
    def _tabs(self) -> int:
        return self._engine.jobs.config.daemon.browser_tabs

    @property
    def in_flight(self) -> int:
        return len(self._reading)

    @property
    def is_quiet(self) -> bool:
        return not (self._reading or self._render_queue.render_jobs) and self._logins.is_quiet

    @property
    def deferred_writes(self) -> Sequence[DeferredWrite]:
        return self._logins.deferred_writes

    def recorded(self, deferred_writes: int) -> None:
        self._logins.recorded(deferred_writes)

    def is_working_on(self, job: ActiveJob) -> bool:
        is_reading = any(inflight.claim.job is job for inflight, _ in self._reading.values())
        return is_reading or any(render_job.job is job for render_job in self._render_queue.render_jobs)

    def wait_of(self, job: ActiveJob) -> Wait | None:
        if self._logins.holds_up(job):
            return _FOR_THE_LOGIN
        return _FOR_A_TAB if job.settings.renders and self._render_queue.has_a_line(self._tabs) else None

    def is_ready(self, job: ActiveJob) -> bool:
        return not job.settings.login or self._logins.is_ready(job)

    def next_time(self, jobs: list[ActiveJob]) -> float:
        return self._logins.next_time(jobs)

    def dispatch(self, jobs: list[ActiveJob], is_asking: Callable[[ActiveJob], bool]) -> None:
        self._logins.dispatch(jobs, lambda job: is_asking(job) or self.is_working_on(job))
        self._render_queue.dispatch(jobs, self._tabs)
        self._subresources.dispatch()

    @property
    def next_poll(self) -> float:
        return self._poller.next_time

    def poll(self, may_send: Callable[[ActiveJob], bool]) -> None:
        self._poller.dispatch(may_send)

    def hasten_poll(self, job: int, url: str) -> None:
        self._poller.hasten(job, url)

    def take(self, inflight: InFlightRequest) -> None:
        job, url, result = inflight.claim.job, inflight.claim.url, inflight.result
        # Another site may answer a page's request otherwise, as for CORS.
        if result and job.settings.renders and inflight.is_asset and inflight.gets_credentials:
            self._subresources.keep_asset(job, url, result)
        is_trial = False
        if result and result.shell and result.page and not result.suspicion:
            ruling = self._ruling(inflight, result.page)
            result.shell = None if ruling is Ruling.PLAIN else result.shell
            is_trial = ruling is Ruling.TRIAL and not result.page.traits & MAY_NEED_SCRIPTS
        if result is None or result.shell is None or result.suspicion:
            self._logins.take(inflight)
        elif job.is_fetching:
            cookies = self._engine.jars.for_scripts(job, url, is_trusted=inflight.gets_credentials)
            command = outcomes.command_for(job, url, result.headers, result.shell, cookies)
            command.wait_for, command.clicks = job.settings.render_wait, job.settings.render_click
            command = outcomes.within_session(command, *self._logins.storage_of(job))
            self._render_queue.add(RenderJob(job, command, partial(self._after_browser, inflight, is_trial)))
        else:
            self._put_back(inflight)

    def _ruling(self, inflight: InFlightRequest, page: Page) -> Ruling:
        row = inflight.claim.row
        # A rendered copy has no digest.
        copy = self._engine.store.response(row.version) if row and row.digest is None else None
        return Ruling.GAINS if copy and copy.rendering else self._evidence.rule(inflight.claim.job, page.kind or "")

    def intercepts(self, inflight: InFlightRequest, task: Fetch) -> bool:
        """An asset that a page's scripts have had in this run, or are about to get, is taken from the browser.

        So is a page from the poll that has just had it.
        """
        job = inflight.claim.job
        if not (job.settings.renders or job.settings.login or job.polled):
            return False
        inflight.gets_credentials = self._engine.tasks.is_trusted(job, inflight.claim.url)
        if (polled := self._poller.response_for(job, task.url)) and polled.compressed_body and not task.patterns:
            self._read(
                inflight, Read(task.id, task, replace(polled, compressed_body=None), polled.compressed_body), None
            )
            return True
        may_be_unchanged = job.settings.render == "auto" and task.known_digest and not task.is_asset
        if may_be_unchanged and self._evidence.wants_whole(job, task.url):
            task.known_digest = None
            for name in ("If-None-Match", "If-Modified-Since"):
                task.headers.pop(name, None)
        if not task.is_asset or task.patterns or not (job.settings.renders or job.settings.login):
            return False
        if self._subresources.is_on_its_way(inflight.claim.job, task.url):
            self._put_back(inflight, _FOR_THE_BROWSERS_COPY)
            return True
        result = self._subresources.at_hand(inflight.claim.job, task.url)
        if result and result.compressed_body:
            head = replace(result, compressed_body=None, set_cookies=[], wire_bytes=0, side_requests=-1)
            self._read(inflight, Read(task.id, task, head, result.compressed_body), None)
        return result is not None and bool(result.compressed_body)

    def _after_browser(
        self, inflight: InFlightRequest, is_trial: bool, render_job: RenderJob, rendered: Rendered | None
    ) -> None:
        assert inflight.result
        if rendered is None or not inflight.claim.job.is_fetching:
            self._put_back(inflight)
            return
        outcome = outcomes.Outcome(inflight, render_job, rendered, is_trial=is_trial)
        if outcome.must_wait:
            self._put_back(inflight, _AFTER_A_LOCAL_FAULT)
            return
        compressed = outcome.settle(self._engine.store)
        is_throttled = outcome.fatal is not None and results.throttles(outcome.fatal.result)
        self._engine.frontier.note_rendering(inflight.claim, inflight.result.fault if is_throttled else None)
        if compressed is None:
            self._conclude(inflight, outcome)
            return
        task = self._engine.tasks.fetch(inflight.claim, self._engine.clock.wall())
        task.is_rendered, task.is_seed, task.known_digest, task.known_content = True, False, None, None
        task.plain = outcome.plain.shell if outcome.plain else None
        self._read(inflight, Read(task.id, task, inflight.result, compressed), outcome)

    def _conclude(self, inflight: InFlightRequest, outcome: outcomes.Outcome) -> None:
        """A page that has gained nothing is recorded as the site sent it, so that it keeps its validators."""
        assert inflight.result
        if outcome.plain and outcome.plain.page and (kind := outcome.plain.page.kind):
            page = None if inflight.result.fault or inflight.result.suspicion else inflight.result.page
            is_hollow = bool(outcome.plain.page.traits & MAY_NEED_SCRIPTS)
            has_gained = self._evidence.note(inflight.claim.job, kind, page, is_expected=outcome.got_data or is_hollow)
            if page and has_gained:
                page.kind = kind
            elif outcome.is_trial or (page and outcome.is_complete):
                outcome.fall_back()
        self._logins.take(inflight)

    def _read(self, inflight: InFlightRequest, task: Read, outcome: outcomes.Outcome | None) -> None:
        self._reading[task.id] = inflight, outcome
        self._engine.workers.submit(task, inflight.claim.host_name)

    def receive(self, result: Result) -> None:
        if result.id not in self._reading:
            return
        inflight, outcome = self._reading.pop(result.id)
        if result.fault and result.fault.reason == Reason.OWN_TROUBLE:
            self._put_back(inflight, _AFTER_A_LOCAL_FAULT)
            return
        inflight.result = result
        if outcome:
            outcome.add_to(result, self._secrets_of(inflight))
            self._conclude(inflight, outcome)
        elif inflight.is_asset:
            self._logins.take(inflight)
        else:
            self.take(inflight)

    def _secrets_of(self, inflight: InFlightRequest) -> redaction.Secrets | None:
        """Those that the job had before the page's scripts ran."""
        job = inflight.claim.job
        if not (job.is_fetching and job.has_credentials):
            return None
        secrets = redaction.Secrets(job.credentials.secrets)
        secrets.add_likely(
            cookie.value for cookie in self._engine.jars.for_scripts(job, inflight.claim.url, is_trusted=True)
        )
        for stores in self._logins.storage_of(job)[1].values():
            secrets.add_pairs(pair for store in stores for pair in store.items())
        return secrets

    def idle(self) -> None:
        self._subresources.forget()

    def _put_back(self, inflight: InFlightRequest, wait: float = 0.0) -> None:
        self._engine.put_back(inflight, self._engine.clock.now() + wait)
