"""What may come between a page's answer and its record: the browser, and a look at the job's session."""

from collections.abc import Callable

from msgspec.structs import replace

from crawld.engine.clock import Clock
from crawld.engine.fetching import rendering
from crawld.engine.fetching.browsing import Browser, Browsing, Showing
from crawld.engine.fetching.flights import Flight, Workers
from crawld.engine.fetching.jars import Jars
from crawld.engine.fetching.logins import Logins
from crawld.engine.fetching.parts import Parts
from crawld.engine.fetching.side_requests import SideRequests
from crawld.engine.fetching.tasks import Tasks
from crawld.engine.frontier.frontier import Frontier
from crawld.engine.jobs.job import ActiveJob
from crawld.model.browsing import Rendered
from crawld.model.reasons import Reason
from crawld.model.tasks import Fetch, Read, Result
from crawld.rules import answers, redaction
from crawld.settings.schema import DaemonSettings
from crawld.store.reader import Reader

_AFTER_TROUBLE = 1.0
_FOR_THE_BROWSERS_COPY = 0.25


class Stages:
    """Owns the flights between those steps. Each ends in `go_on`, or in `put_back`."""

    def __init__(
        self,
        store: Reader,
        frontier: Frontier,
        tasks: Tasks,
        jars: Jars,
        workers: Workers,
        requests: SideRequests,
        browser: Browser,
        clock: Clock,
        go_on: Callable[[Flight], None],
        put_back: Callable[[Flight, float], None],
        is_fetching_asset: Callable[[ActiveJob, str], bool],
    ) -> None:
        self._store = store
        self._frontier = frontier
        self._tasks = tasks
        self._jars = jars
        self._workers = workers
        self._requests = requests
        self._clock = clock
        self._give_back = put_back
        self._parts = Parts(requests, tasks.may_act_as_the_job, is_fetching_asset)
        self._reading: dict[int, tuple[Flight, rendering.Outcome | None]] = {}  # by task
        self.browsing = Browsing(browser, self._parts)
        self.logins = Logins(requests, self.browsing, jars, clock, go_on, self._put_back)

    @property
    def in_flight(self) -> int:
        return len(self._reading) + self._requests.in_flight

    @property
    def is_quiet(self) -> bool:
        return not (self.in_flight or self.browsing.showings) and self.logins.is_quiet

    def is_working_on(self, job: ActiveJob) -> bool:
        is_reading = any(flight.claim.job is job for flight, _ in self._reading.values())
        return is_reading or any(showing.job is job for showing in self.browsing.showings)

    def open_to(self, jobs: list[ActiveJob], tabs: int) -> list[ActiveJob]:
        """Those that may begin another page."""
        is_full = self.browsing.has_a_line(tabs)
        return [job for job in jobs if not (is_full and job.settings.renders) and not self.logins.holds_up(job)]

    def next_time(self, jobs: list[ActiveJob]) -> float:
        return min(self._requests.next_time, self.logins.next_time(jobs))

    def dispatch(
        self, jobs: list[ActiveJob], daemon: DaemonSettings, room: int, is_asking: Callable[[ActiveJob], bool]
    ) -> None:
        self.logins.dispatch(jobs, lambda job: is_asking(job) or self.is_working_on(job))
        self.browsing.dispatch(jobs, daemon.browser_tabs)
        self._parts.dispatch()
        self._requests.dispatch(room, daemon)

    def take(self, flight: Flight) -> None:
        """Its own request has ended."""
        job, url, result = flight.claim.job, flight.claim.url, flight.result
        # Another site may answer a page's request otherwise, as for CORS.
        if result and job.settings.renders and flight.is_asset and flight.gets_credentials:
            self._parts.keep_asset(job, url, result)
        if result is None or result.shell is None or result.suspicion:
            self.logins.take(flight)
        elif job.is_fetching:
            cookies = self._jars.for_scripts(job, url, is_trusted=flight.gets_credentials)
            order = rendering.order_for(job, url, result.headers, result.shell, cookies)
            order.wait_for = job.settings.render_wait
            order = rendering.within_session(order, *self.logins.storage_of(job))
            self.browsing.add(Showing(job, order, lambda *got: self._after_browser(flight, *got)))
        else:
            self._put_back(flight)

    def takes_from_the_browser(self, flight: Flight, task: Fetch) -> bool:
        """True if it is an asset that a page's scripts have had in this run, or are about to get."""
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
        packed = outcome.settle(self._store)
        is_pushed_back = outcome.fatal is not None and answers.pushes_back(outcome.fatal.result)
        self._frontier.note_rendering(flight.claim, flight.result.fault if is_pushed_back else None)
        if packed is None:
            self.logins.take(flight)
            return
        task = self._tasks.fetch(flight.claim, self._clock.wall())
        task.is_rendered, task.is_seed, task.known_digest, task.known_content = True, False, None, None
        self._read(flight, Read(task.id, task, flight.result, packed), outcome)

    def _read(self, flight: Flight, task: Read, outcome: rendering.Outcome | None) -> None:
        self._reading[task.id] = flight, outcome
        self._workers.submit(task, flight.claim.host_name)

    def receive(self, result: Result) -> None:
        """Any that is not of a page's own request. One from before the store was read anew is dropped."""
        if self._requests.receive(result) or result.id not in self._reading:
            return
        flight, outcome = self._reading.pop(result.id)
        if result.fault and result.fault.reason == Reason.OWN_TROUBLE:
            self._put_back(flight, _AFTER_TROUBLE)
            return
        if outcome:
            outcome.add_to(result, self._secrets_of(flight))
        flight.result = result
        self.logins.take(flight)

    def _secrets_of(self, flight: Flight) -> redaction.Secrets | None:
        """Those that the job had before the page's scripts ran."""
        job = flight.claim.job
        if not (job.is_fetching and job.has_credentials):
            return None
        secrets = redaction.Secrets(job.identity.secrets)
        secrets.add_likely(cookie.value for cookie in self._jars.for_scripts(job, flight.claim.url, is_trusted=True))
        for stores in self.logins.storage_of(job)[1].values():
            secrets.add_pairs(pair for store in stores for pair in store.items())
        return secrets

    def forget_scripts(self) -> None:
        self._parts.forget()

    def _put_back(self, flight: Flight, wait: float = 0.0) -> None:
        self._give_back(flight, self._clock.now() + wait)
