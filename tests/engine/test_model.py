"""The engine and each store, held against a simple model through any order of events.

Requests go to real servers, but the test chooses when each is made, and the clocks are its own.
"""

import contextlib
import itertools
from collections import Counter

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run

from crawld.engine import configure, loop, plans
from crawld.engine.clock import Clock
from crawld.fetch.fetcher import perform
from crawld.fetch.transport import Transport
from crawld.service import commands
from crawld.store.postgres import Postgres
from tests.support.running import Crawld
from tests.support.sites import answer, page

DELAY, REST, PER_HOST = 2.0, 60.0, 2
LINKS = {0: [1, 2], 1: [3, 4, 0], 2: [4, 5], 3: [], 4: [6], 5: [1], 6: [], 7: [6]}
HOSTS = st.integers(0, 1)
PAGES = st.tuples(HOSTS, st.sampled_from(list(LINKS)))


class World:
    """The clocks, and the pool, which only keeps the tasks."""

    def __init__(self, sites):
        self.sites = sites
        self.steady, self.jump = 1.8e9, 0.0
        self.submitted = []

    def submit(self, task, host=None):
        self.submitted.append(task)

    submit_alone = submit
    is_quarantine_free = True
    flush = check = close = staticmethod(lambda: None)


class Model:
    def __init__(self):
        self.outcomes = {}
        self.changes = []
        self.paused = set()  # of hosts' numbers, and None for everything
        self.not_before = Counter()

    def meet(self, *pages):
        for each in pages:
            self.outcomes.setdefault(each, "queued")

    def answered(self, key, status, now):
        if status == 200:
            self.outcomes[key] = "ok"
            self.changes.append(key)
            self.meet(*((key[0], number) for number in LINKS[key[1]]))
        elif status == 404:
            self.outcomes[key] = "failed"
        elif status == 429:
            self.not_before[key[0]] = max(self.not_before[key[0]], now + REST)


class Crawling(RuleBasedStateMachine):
    def __init__(self, world, crawld):
        super().__init__()
        self.world, self.crawld, self.model = world, crawld, Model()
        self.transport = Transport(1)
        self.keys = {site.url(f"/{n}"): (host, n) for host, site in enumerate(world.sites) for n in LINKS}
        self.urls = {key: url for url, key in self.keys.items()}
        self.start()

    def start(self):
        config = self.crawld.config(delay=DELAY, per_host=PER_HOST, retries=999, backoff=1, threads=3, lease="1h")
        self.held, self.in_flight = contextlib.ExitStack(), []
        crawl = self.held.enter_context(commands.opened(config, config.daemon.socket_path))
        with crawl.transaction():
            configure.apply(crawl, plans.plan(config, "default", None, overrides=config.job_overrides))
        self.engine = self.held.enter_context(contextlib.closing(loop.Engine(crawl)))
        self.turn()

    def turn(self):
        """Lets the engine do all that it can without time passing."""
        self.engine._read_inbox(0)
        while self.engine._turn() or self.world.submitted:
            tasks, self.world.submitted = self.world.submitted, []
            for task in tasks:
                self.check_sent(task)
                if task.url in self.keys:
                    self.in_flight.append(task)
                else:
                    self.deliver(task)

    def check_sent(self, task):
        model = self.model
        host = next(n for n, site in enumerate(self.world.sites) if task.url.startswith(site.url()))
        assert not {None, host} & model.paused
        assert self.world.steady >= model.not_before[host] - 0.001
        assert sum(self.keys[other.url][0] == host for other in self.in_flight) < PER_HOST
        model.not_before[host] = self.world.steady + DELAY
        if task.url in self.keys:
            assert model.outcomes[self.keys[task.url]] == "queued"
            assert task.url not in [other.url for other in self.in_flight]

    def deliver(self, task):
        result = perform(task, self.transport)
        result.sent_at = None  # it is by the real clock
        self.engine.dispatcher.receive(result)

    def order(self, route, **params):
        done = self.engine.submit(commands.order_for(route, params))
        self.turn()
        return done.result(0)

    @initialize(first=PAGES)
    def begin(self, first):
        self.add([first])

    @rule(keys=st.lists(PAGES, min_size=1, max_size=3, unique=True))
    def add(self, keys):
        new = len(set(keys) - self.model.outcomes.keys())
        self.model.meet(*keys)
        assert self.order("add", urls=[self.urls[key] for key in keys])["added"] == new

    @precondition(lambda self: self.in_flight)
    @rule(which=st.integers(0, 2), status=st.sampled_from([200, 200, 200, 404, 429, 500]), crash=st.integers(0, 5))
    def result(self, which, status, crash):
        task = self.in_flight.pop(which % len(self.in_flight))
        host, number = key = self.keys[task.url]
        refusal = answer(status=status, Retry_After=int(REST) * (status == 429))
        self.world.sites[host].routes[f"/{number}"] = page(*LINKS[number]) if status == 200 else refusal
        self.deliver(task)
        if crash == 5:  # before the result is committed
            self.restart(0)
        else:
            self.model.answered(key, status, self.world.steady)
            self.wait(0.06)

    @rule(seconds=st.sampled_from([2.1, 2.1, 0.5, 30, 59]))
    def wait(self, seconds):
        self.world.steady += seconds
        self.turn()

    @rule(seconds=st.sampled_from([-86400, -30, 30, 86400]))
    def jump_the_wall_clock(self, seconds):
        self.world.jump += seconds
        self.wait(1.1)

    @rule(host=st.none() | HOSTS)
    def pause_or_resume(self, host):
        self.model.paused ^= {host}
        params = {} if host is None else {"host": self.world.sites[host].address}
        assert self.order("pause" if host in self.model.paused else "resume", **params)["changed"]

    @rule(down_for=st.sampled_from([0, 1, 100]))
    def restart(self, down_for):
        """With nothing saved that was not committed."""
        self.held.close()
        self.world.steady += down_for
        self.start()

    @invariant()
    def the_store_agrees(self):
        store = self.engine.crawl.store
        [job] = store.jobs()
        rows = [row for batch in store.batches(job, "all") for row in batch]
        assert sorted((self.keys[row.url], row.outcome) for row in rows) == sorted(self.model.outcomes.items())
        assert [self.keys[entry.url] for entry in store.log(0, 99) if entry.change] == self.model.changes
        totals, counts = store.totals(job.id, job.full_run), Counter(self.model.outcomes.values())
        assert (totals.queued, totals.ok, totals.failed) == (counts["queued"], counts["ok"], counts["failed"])
        assert bool(store.unfinished_run(job)) == bool(counts["queued"])

    @invariant()
    def a_job_that_sends_nothing_says_why(self):
        if "queued" in self.model.outcomes.values() and not self.in_flight:
            wait = self.engine.wait_of(self.engine.crawl.jobs["default"])
            assert wait and wait.reason != "stalled"
            assert (wait.reason == "paused") == (None in self.model.paused)

    def teardown(self):
        """Whatever came before, the crawl can be finished."""
        with contextlib.ExitStack() as stack:
            stack.callback(self.transport.close)
            stack.callback(lambda: self.held.close())
            for host in list(self.model.paused):
                self.pause_or_resume(host)
            for _ in range(100):
                if self.in_flight:
                    self.result(0, 200, 0)
                elif "queued" in self.model.outcomes.values():
                    self.wait(5000)
            self.the_store_agrees()
            assert "queued" not in self.model.outcomes.values() and self.crawld.problems() == []


@pytest.mark.each_store
def test_the_engine_does_what_the_model_does(request, store, tmp_path, new_site, monkeypatch):
    world, numbers = World([new_site(), new_site()]), itertools.count()
    monkeypatch.setattr(loop, "Pool", lambda *_: world)
    monkeypatch.setattr(Clock, "monotonic", lambda _: world.steady - 1.7e9)
    monkeypatch.setattr(Clock, "wall", lambda _: world.steady + world.jump)
    monkeypatch.setattr(Postgres, "now", lambda _: world.steady)

    def machine():
        if store:
            request.getfixturevalue("postgres").sql("DROP SCHEMA IF EXISTS crawld CASCADE", store)
        return Crawling(world, Crawld(tmp_path / str(next(numbers)), store))

    examples = request.config.getoption("examples") // (3 if store else 1)
    run(machine, settings=settings(max_examples=examples, stateful_step_count=40))
