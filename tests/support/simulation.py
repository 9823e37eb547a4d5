"""The engine on a clock of the test's own. Requests go to real servers, and take no time."""

import contextlib
import json
import queue

from crawld import wiring
from crawld.control import routes
from crawld.engine.clock import Clock
from crawld.engine.commands import BeginCrawl, BeginServing
from crawld.engine.status import Observer
from crawld.http.memory_budget import MemoryBudget
from crawld.http.transport import Transport
from crawld.model.tasks import Fetch
from crawld.workers.fetcher import perform
from tests.support.running import QUICK, path_of


class OwnClock(Clock):
    """Time passes only when the engine sleeps, or when the test says so."""

    def __init__(self):
        self.steady, self.jump = 1.8e9, 0.0
        super().__init__()

    def monotonic(self):
        return self.steady - 1.7e9

    def wall(self):
        return self.steady + self.jump

    def wait_for(self, inbox, seconds):
        if inbox.empty():
            self.steady += max(seconds, 1e-6) if seconds > 0 else 0
            raise queue.Empty
        return inbox.get_nowait()


class Workers:
    """They only keep their tasks, until `response` is called."""

    is_quarantine_free = True

    def __init__(self):
        self.submitted = []
        self._budget = MemoryBudget()
        self._transport = Transport(1)

    def __call__(self, threads, processes, deliver):
        self._deliver = deliver
        return self

    def submit(self, task, host=None):
        self.submitted.append(task)

    def submit_suspect(self, task):
        self.submit(task)

    def respond(self, task):
        result = perform(task, self._transport, self._budget)
        result.sent_at = None  # it is by the real clock
        self._deliver(result)

    def close(self):
        self._transport.close()

    flush = check = resize = cut_off = staticmethod(lambda *_: None)


class Simulation(Workers, Observer):
    """A foreground crawl whose requests are answered at once."""

    def __init__(self, crawld):
        super().__init__()
        self.clock = OwnClock()
        self.requests = []  # when, in seconds from the first start, and what
        self._crawld = crawld
        self._start = self.clock.steady

    def crawl(self, *seeds, recrawl=False, **settings):
        self._transport = Transport(1)
        config = self._crawld.config(**QUICK | settings)
        with wiring.opened(config, clock=self.clock) as state:
            state.committer.carry_out(BeginCrawl("default", config.job_overrides, seeds, recrawl=recrawl))
            with contextlib.closing(state.engine(self)) as self._engine:
                self._engine.run(self)

    def submit(self, task, host=None):
        if isinstance(task, Fetch):
            self.requests.append((round(self.clock.steady - self._start, 3), task.url))
        self.respond(task)

    def is_done(self):
        return self._engine.status().jobs["default"].run is None

    def times(self, path=None):
        return [at for at, url in self.requests if path in (None, path_of(url))]


class ServingSimulation(Simulation):
    """A daemon's engine for the job `default`, without outputs. Its time passes in `wait`."""

    def start(self, **settings):
        lines = (f"{key} = {json.dumps(value)}" for key, value in ({"delay": 0, "retry_wait": 0.01} | settings).items())
        self._crawld.config_path = self._crawld.folder / "crawld.toml"
        self._crawld.config_path.write_text("\n".join(["[jobs.default]", *lines]))
        self._held, self._transport, config = contextlib.ExitStack(), Transport(1), self._crawld.config()
        state = self._held.enter_context(wiring.opened(config, is_serving=True, clock=self.clock))
        self._engine = self._held.enter_context(contextlib.closing(state.engine(self)))
        state.committer.carry_out(BeginServing())
        self.wait(0)

    def stop(self):
        """With nothing saved that was not committed."""
        self._held.close()

    def wait(self, seconds):
        """Returns the paths that were asked for meanwhile."""
        until, before, due = self.clock.steady + seconds, len(self.requests), 0.0
        while (due := self._engine.take_turn(due)) == 0 or self.clock.steady < until:
            due = min(due, self.clock.now() + max(until - self.clock.steady, 0))
        return [path_of(url) for _, url in self.requests[before:]]

    def order(self, route, **params):
        done = self._engine.submit(routes.command_for(route, params))
        while not done.done():
            self._engine.take_turn(0.0)
        return done.result()
