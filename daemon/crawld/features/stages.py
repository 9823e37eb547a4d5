"""What may come between a page's answer and its record: the browser, and a look at the job's session."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from crawld.engine.errands import Errand
from crawld.engine.fetching.after_fetch import Services
from crawld.engine.fetching.flights import Flight
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.waiting import Wait
from crawld.features.login.logins import Logins
from crawld.features.render import rendering
from crawld.features.render.browser.client import Browser
from crawld.features.render.browsing import Browsing, Showing
from crawld.features.render.parts import Parts
from crawld.model.browsing import Rendered, Word
from crawld.model.reasons import Reason
from crawld.model.tasks import Fetch, Read, Result
from crawld.rules import answers, redaction

_FOR_THE_LOGIN = Wait("login", "it is logging in")
_FOR_A_TAB = Wait("browser", "all tabs are busy with other jobs")
_AFTER_TROUBLE = 1.0
_FOR_THE_BROWSERS_COPY = 0.25


class Stages:
    """The engine's `AfterFetch`. It owns the browser, and the flights between those steps."""

    def __init__(self, engine: Services) -> None:
        self._engine = engine
        self._parts = Parts(engine.requests, engine.tasks.may_act_as_the_job, engine.is_fetching_asset)
        self._reading: dict[int, tuple[Flight, rendering.Outcome | None]] = {}  # by task
        self._is_closed = False
        self._browser = Browser(
            lambda: engine.jobs.config.daemon, lambda word: engine.call_soon(lambda: self._hear(word))
        )
        self._browsing = Browsing(self._browser, self._parts)
        self._logins = Logins(engine.requests, self._browsing, engine.jars, engine.clock, engine.go_on, self._put_back)

    def _hear(self, word: Word) -> None:
        if not self._is_closed:
            self._browsing.hear(word)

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
        return not (self._reading or self._browsing.showings) and self._logins.is_quiet

    @property
    def errands(self) -> Sequence[Errand]:
        return self._logins.errands

    def recorded(self, errands: int) -> None:
        self._logins.recorded(errands)

    def is_working_on(self, job: ActiveJob) -> bool:
        is_reading = any(flight.claim.job is job for flight, _ in self._reading.values())
        return is_reading or any(showing.job is job for showing in self._browsing.showings)

    def wait_of(self, job: ActiveJob) -> Wait | None:
        if self._logins.holds_up(job):
            return _FOR_THE_LOGIN
        return _FOR_A_TAB if job.settings.renders and self._browsing.has_a_line(self._tabs) else None

    def is_ready(self, job: ActiveJob) -> bool:
        return not job.settings.login or self._logins.is_ready(job)

    def next_time(self, jobs: list[ActiveJob]) -> float:
        return self._logins.next_time(jobs)

    def dispatch(self, jobs: list[ActiveJob], is_asking: Callable[[ActiveJob], bool]) -> None:
        self._logins.dispatch(jobs, lambda job: is_asking(job) or self.is_working_on(job))
        self._browsing.dispatch(jobs, self._tabs)
        self._parts.dispatch()

    def take(self, flight: Flight) -> None:
        job, url, result = flight.claim.job, flight.claim.url, flight.result
        # Another site may answer a page's request otherwise, as for CORS.
        if result and job.settings.renders and flight.is_asset and flight.gets_credentials:
            self._parts.keep_asset(job, url, result)
        if result is None or result.shell is None or result.suspicion:
            self._logins.take(flight)
        elif job.is_fetching:
            cookies = self._engine.jars.for_scripts(job, url, is_trusted=flight.gets_credentials)
            order = rendering.order_for(job, url, result.headers, result.shell, cookies)
            order.wait_for = job.settings.render_wait
            order = rendering.within_session(order, *self._logins.storage_of(job))
            self._browsing.add(Showing(job, order, lambda *got: self._after_browser(flight, *got)))
        else:
            self._put_back(flight)

    def intercepts(self, flight: Flight, task: Fetch) -> bool:
        """An asset that a page's scripts have had in this run, or are about to get, is taken from the browser."""
        job = flight.claim.job
        if not (job.settings.renders or job.settings.login):
            return False
        flight.gets_credentials = self._engine.tasks.is_trusted(job, flight.claim.url)
        if not task.is_asset or task.patterns:
            return False
        if self._parts.is_on_its_way(flight.claim.job, task.url):
            self._put_back(flight, _FOR_THE_BROWSERS_COPY)
            return True
        result = self._parts.at_hand(flight.claim.job, task.url)
        if result and result.packed_body:
            head = replace(result, packed_body=None, set_cookies=[], wire_bytes=0, side_requests=-1)
            self._read(flight, Read(task.id, task, head, result.packed_body), None)
        return result is not None and bool(result.packed_body)

    def _after_browser(self, flight: Flight, showing: Showing, rendered: Rendered | None) -> None:
        assert flight.result
        if rendered is None or not flight.claim.job.is_fetching:
            self._put_back(flight)
            return
        outcome = rendering.Outcome(flight, showing, rendered)
        if outcome.must_wait:
            self._put_back(flight, _AFTER_TROUBLE)
            return
        packed = outcome.settle(self._engine.store)
        is_pushed_back = outcome.fatal is not None and answers.pushes_back(outcome.fatal.result)
        self._engine.frontier.note_rendering(flight.claim, flight.result.fault if is_pushed_back else None)
        if packed is None:
            self._logins.take(flight)
            return
        task = self._engine.tasks.fetch(flight.claim, self._engine.clock.wall())
        task.is_rendered, task.is_seed, task.known_digest, task.known_content = True, False, None, None
        self._read(flight, Read(task.id, task, flight.result, packed), outcome)

    def _read(self, flight: Flight, task: Read, outcome: rendering.Outcome | None) -> None:
        self._reading[task.id] = flight, outcome
        self._engine.workers.submit(task, flight.claim.host_name)

    def receive(self, result: Result) -> None:
        if result.id not in self._reading:
            return
        flight, outcome = self._reading.pop(result.id)
        if result.fault and result.fault.reason == Reason.OWN_TROUBLE:
            self._put_back(flight, _AFTER_TROUBLE)
            return
        if outcome:
            outcome.add_to(result, self._secrets_of(flight))
        flight.result = result
        self._logins.take(flight)

    def _secrets_of(self, flight: Flight) -> redaction.Secrets | None:
        """Those that the job had before the page's scripts ran."""
        job = flight.claim.job
        if not (job.is_fetching and job.has_credentials):
            return None
        secrets = redaction.Secrets(job.identity.secrets)
        secrets.add_likely(
            cookie.value for cookie in self._engine.jars.for_scripts(job, flight.claim.url, is_trusted=True)
        )
        for stores in self._logins.storage_of(job)[1].values():
            secrets.add_pairs(pair for store in stores for pair in store.items())
        return secrets

    def rest(self) -> None:
        self._parts.forget()

    def _put_back(self, flight: Flight, wait: float = 0.0) -> None:
        self._engine.put_back(flight, self._engine.clock.now() + wait)
