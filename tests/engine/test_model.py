"""The engine and each store, held against a simple model through any order of events.

Requests go to real servers, but the test chooses when each is answered, and the clocks are its own.
Two jobs share two hosts. A third has only an origin whose robots.txt always fails, and must give it up.
"""

import contextlib
import itertools
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run

from crawld import wiring
from crawld.control import routes
from crawld.engine.commands import BeginServing, Reload
from crawld.store.postgres import Postgres
from tests.support.nights import article, fill
from tests.support.running import Crawld
from tests.support.simulation import OwnClock, Workers
from tests.support.sites import page, redirect, response, robots

DELAY, REST, PER_HOST = 2.0, 60.0, 2
LINKS = {0: [1, 2], 1: [3, 4, 0], 2: [4, 5], 3: [], 4: [6], 5: [1], 6: [], 7: [3]}
REDIRECTING, EXCLUDED = 7, 6
HOSTS, JOBS = st.integers(0, 1), st.sampled_from("ab")
PAGES = st.tuples(HOSTS, st.sampled_from(list(LINKS)))

CONFIG = f"""
threads = 3
lease = "1h"
[defaults]
delay = {DELAY}
per_host = {PER_HOST}
retries = 999
backoff = 1
scope = "any"
private_addresses = "always"
exclude = {{}}
[jobs.a]
user_agent = "a"
[jobs.b]
user_agent = "b"
[jobs.hopeless]
user_agent = "hopeless"
exclude = []
retries = 1
"""


class JobModel:
    def __init__(self):
        self.outcomes = {}  # of the pages that were met since the last full run began
        self.seeds, self.copies, self.changes = set(), set(), []
        self.is_running = self.has_orphans = self.excludes = False

    def decide(self, key):
        self.is_running = True
        self.outcomes[key] = "excluded" if self.excludes and key[1] == EXCLUDED else "queued"
        if self.outcomes[key] == "excluded":
            self.remove(key)

    def remove(self, key):
        if key in self.copies:
            self.copies.remove(key)
            self.changes.append((key, "removed"))

    def meet(self, keys):
        for key in keys:
            if key not in self.outcomes:
                self.decide(key)

    def add(self, keys):
        self.seeds.update(keys)
        for key in keys:
            if self.outcomes.get(key, "cancelled") == "cancelled":
                self.decide(key)

    def answered(self, key, status):
        if self.outcomes.get(key) != "queued":
            return
        if status == 404:
            self.outcomes[key] = "failed"
        elif status == 200:
            self.outcomes[key] = "redirect" if key[1] == REDIRECTING else "ok"
            if key[1] != REDIRECTING and key not in self.copies:
                self.copies.add(key)
                self.changes.append((key, "new"))
            self.meet((key[0], number) for number in LINKS[key[1]])

    def recrawl(self):
        self.outcomes, self.is_running, self.has_orphans = {}, True, True
        self.meet(self.seeds)

    def cancel(self):
        self.outcomes |= {key: "cancelled" for key, outcome in self.outcomes.items() if outcome == "queued"}
        self.is_running = self.has_orphans = False

    def purge(self, key):
        self.remove(key)
        self.seeds.discard(key)
        self.outcomes.pop(key, None)

    def toggle_exclude(self):
        self.excludes = not self.excludes
        for key in [(0, EXCLUDED), (1, EXCLUDED)]:
            is_kept = key in self.copies or self.outcomes.get(key) == "queued"
            if is_kept if self.excludes else self.outcomes.get(key) == "excluded":
                self.decide(key)

    def move_on(self):
        """When no request of the job is out."""
        if self.has_orphans and "queued" not in self.outcomes.values():
            self.has_orphans = False
            self.meet(sorted(self.copies))
        self.is_running = "queued" in self.outcomes.values()


class Crawling(RuleBasedStateMachine):
    def __init__(self, clock, sites, crawld):
        super().__init__()
        self.clock, self.sites, self.crawld = clock, sites, crawld
        self.models = {"a": JobModel(), "b": JobModel()}
        self.paused = set()  # of hosts' numbers, and None for everything
        self.not_before = Counter()
        self.hopeless = 0
        self.keys = {site.url(f"/{n}"): (host, n) for host, site in enumerate(sites[:2]) for n in LINKS}
        self.urls = {key: url for url, key in self.keys.items()}
        crawld.folder.mkdir()
        crawld.config_path = crawld.folder / "crawld.toml"
        self.configure()
        self.start()

    def configure(self):
        self.crawld.config_path.write_text(CONFIG.format([f"/{EXCLUDED}$"] * self.models["a"].excludes))

    def start(self):
        config, self.workers = self.crawld.config(), Workers()
        self.held, self.in_flight, self.purged = contextlib.ExitStack(), [], set()
        self.state = self.held.enter_context(
            wiring.opened(config, config.daemon.socket_path, is_serving=True, clock=self.clock)
        )
        self.engine = self.held.enter_context(contextlib.closing(self.state.engine(self.workers)))
        self.state.committer.carry_out(BeginServing())
        self.turn()

    def turn(self):
        """Lets the engine do all that it can without time passing."""
        for name, model in self.models.items():
            if not any(self.job_of(task) == name for task in self.in_flight):
                model.move_on()
        while self.engine.take_turn(0) == 0 or self.workers.submitted:
            tasks, self.workers.submitted = self.workers.submitted, []
            for task in tasks:
                self.check_sent(task)
                if task.url in self.keys:
                    self.in_flight.append(task)
                else:
                    self.workers.respond(task)

    @staticmethod
    def job_of(task):
        return task.headers["User-Agent"]

    def check_sent(self, task):
        host = next(n for n, site in enumerate(self.sites) if task.url.startswith(site.url()))
        assert not {None, host} & self.paused
        assert self.clock.steady >= self.not_before[host] - 0.001
        assert sum(self.keys[other.url][0] == host for other in self.in_flight) < PER_HOST
        self.not_before[host] = self.clock.steady + DELAY
        if task.purpose == "page":
            assert self.models[self.job_of(task)].outcomes[self.keys[task.url]] == "queued"
            twins = [
                other for other in self.in_flight if (other.url, self.job_of(other)) == (task.url, self.job_of(task))
            ]
            assert all(twin.id in self.purged for twin in twins)

    def submit(self, command):
        done = self.engine.submit(command)
        self.turn()
        return done.result(0)

    def order(self, route, **params):
        return self.submit(routes.command_for(route, params))

    @initialize(first=PAGES)
    def begin(self, first):
        self.add("a", [first])

    @rule(job=JOBS, keys=st.lists(PAGES, min_size=1, max_size=3, unique=True))
    def add(self, job, keys):
        self.models[job].add(keys)
        reply = self.order("add", job=job, urls=[self.urls[key] for key in keys])
        assert reply["added"] + reply["skipped"] + reply["known"] == len(keys)

    @rule()
    def add_to_the_hopeless_origin(self):
        self.hopeless += 1
        assert self.order("add", job="hopeless", urls=[self.sites[2].url(f"/{self.hopeless}")])["added"] == 1

    @precondition(lambda self: self.in_flight)
    @rule(which=st.integers(0, 2), status=st.sampled_from([200, 200, 200, 404, 429, 500]), crash=st.integers(0, 5))
    def result(self, which, status, crash):
        task = self.in_flight.pop(which % len(self.in_flight))
        host, number = key = self.keys[task.url]
        model = self.models[self.job_of(task)]
        status = 200 if status == 404 and key in model.copies else status  # losses have tests of their own
        good = redirect(f"/{LINKS[number][0]}") if number == REDIRECTING else page(*LINKS[number])
        refusal = response(status=status, Retry_After=int(REST) * (status == 429))
        self.sites[host].routes[f"/{number}"] = good if status == 200 else refusal
        self.workers.respond(task)
        if crash == 5:  # before the result is committed
            self.restart(0)
            return
        has_lost_its_copy = status == 200 and task.known_digest and key not in model.copies
        if task.id not in self.purged and not has_lost_its_copy:
            model.answered(key, status)
        if status == 429:
            self.not_before[host] = max(self.not_before[host], self.clock.steady + REST)
        self.engine.take_turn(0)
        self.wait(0.06)

    @precondition(lambda self: self.in_flight)
    @rule()
    def fetch_for_a_while(self):
        for _ in range(6):
            if self.in_flight:
                self.result(0, 200, 0)
            self.wait(2.1)

    @rule(seconds=st.sampled_from([2.1, 2.1, 0.5, 30, 59]))
    def wait(self, seconds):
        self.clock.steady += seconds
        self.turn()

    @rule(seconds=st.sampled_from([-86400, -30, 30, 86400]))
    def jump_the_wall_clock(self, seconds):
        self.clock.jump += seconds
        self.wait(1.1)

    @rule(host=st.none() | HOSTS)
    def pause_or_resume(self, host):
        self.paused ^= {host}
        params = {} if host is None else {"host": self.sites[host].address}
        assert self.order("pause" if host in self.paused else "resume", **params)["changed"]

    @rule(job=JOBS)
    def recrawl(self, job):
        if not self.models[job].is_running:
            self.models[job].recrawl()
            assert self.order("run", job=job)["started"]

    @rule(job=JOBS)
    def cancel(self, job):
        was_running = self.models[job].is_running
        self.models[job].cancel()
        assert (self.order("cancel", job=job)["run"] is not None) == was_running

    @rule(job=JOBS, key=PAGES)
    def purge(self, job, key):
        had_copy = key in self.models[job].copies
        self.models[job].purge(key)
        self.purged |= {task.id for task in self.in_flight if (self.job_of(task), task.url) == (job, self.urls[key])}
        assert self.order("purge", job=job, match=f"^{self.urls[key]}$")["pages"] == had_copy

    @rule()
    def reload_with_another_exclude(self):
        for model in self.models.values():
            model.toggle_exclude()
        self.configure()
        assert self.submit(Reload())["reloaded"]

    @rule(down_for=st.sampled_from([0, 1, 100]))
    def restart(self, down_for):
        """With nothing saved that was not committed."""
        self.held.close()
        self.clock.steady += down_for
        self.start()

    def rows_of(self, name):
        store = self.state.store
        [job] = [job for job in store.jobs() if job.name == name]
        return job, [row for batch in store.batches(job, "all") for row in batch]

    @invariant()
    def the_store_agrees(self):
        store = self.state.store
        for name, model in self.models.items():
            job, rows = self.rows_of(name)
            met = [row for row in rows if row.run >= job.full_run]
            assert {self.keys[r.url]: r.reason if r.outcome == "skipped" else r.outcome for r in met} == model.outcomes
            assert {self.keys[row.url] for row in rows if row.version} == model.copies
            changes = [(self.keys[entry.url], entry.change) for entry in store.log(0, 999, job.id) if entry.change]
            assert sorted(changes, key=lambda change: change[0]) == sorted(model.changes, key=lambda change: change[0])
            totals, counts = store.totals(job.id, job.full_run), Counter(model.outcomes.values())
            assert (totals.queued, totals.ok, totals.failed) == (counts["queued"], counts["ok"], counts["failed"])
            assert bool(store.unfinished_run(job)) == model.is_running

    @invariant()
    def a_finished_run_counts_each_copy_that_it_left_unconfirmed(self):
        for name in self.models:
            job, rows = self.rows_of(name)
            run = self.state.store.last_finished_run(job.id)
            if run and run.number == job.last_run:
                stale = [row for row in rows if row.version and (row.outcome != "ok" or row.run < job.full_run)]
                assert sum(finding["count"] for finding in run.warnings + run.hints) >= len(stale)

    @invariant()
    def a_job_that_sends_nothing_says_why(self):
        for job in self.state.committer.jobs.fetching:
            if job.run and not any(self.job_of(task) == job.name for task in self.in_flight):
                wait = self.engine._reporter.wait_of(job)
                assert wait and wait.reason != "stalled"
                assert (wait.reason == "paused") == (None in self.paused)

    def teardown(self):
        """Whatever came before, every run can be finished."""
        with contextlib.ExitStack() as stack:
            stack.callback(lambda: self.held.close())
            for host in list(self.paused):
                self.pause_or_resume(host)
            for _ in range(200):
                if self.in_flight:
                    self.result(0, 200, 0)
                elif any(job.run for job in self.state.committer.jobs.all):
                    self.wait(5000)
            self.the_store_agrees()
            job, rows = self.rows_of("hopeless")
            assert [row.reason for row in rows] == ["robots_unavailable"] * self.hopeless
            if self.hopeless:
                assert "given_up" in [each["code"] for each in self.state.store.last_finished_run(job.id).warnings]
            assert not any(model.is_running for model in self.models.values()) and self.crawld.problems() == []


@pytest.mark.each_store
def test_the_engine_does_what_the_model_does(request, store, tmp_path, new_site, monkeypatch):
    clock, sites, numbers = OwnClock(), [new_site() for _ in range(3)], itertools.count()
    sites[2].routes["/robots.txt"] = response(status=500)
    monkeypatch.setattr(Postgres, "now", lambda _: clock.steady)

    def machine():
        if store:
            request.getfixturevalue("postgres").sql("DROP SCHEMA IF EXISTS crawld CASCADE", store)
        return Crawling(clock, sites, Crawld(tmp_path / str(next(numbers)), store))

    examples = request.config.getoption("examples") // (3 if store else 1)
    run(machine, settings=settings(max_examples=examples, stateful_step_count=40))


TROUBLES = {
    "missing": response(status=404),
    "soft_404": article("Page not found", "Page not found"),
    "refused": response(status=403),
    "unauthorized": response(status=401),
    "broken": response(status=500),
    "unavailable": response(status=503),
    "cut": b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\nConnection: close\r\n\r\nHalf",
    "blank": response(),
    "error_page": article("Sorry", "Something has gone wrong, so come back later."),
    "challenge": response("<title>Just a moment...</title>", 403, cf_mitigated="challenge"),
    "login": article("Log in", "<form><input name=user><input type=password></form>"),
    "noindex": page(X_Robots_Tag="noindex"),
    "image": response(b"GIF89a", kind="image/gif"),
    "to_home": redirect("/"),
    "to_nowhere": redirect("/nowhere"),
    "in_a_loop": redirect("/1"),
    "elsewhere": redirect("http://127.0.0.2:9/sign-on"),  # out of scope, so never asked for
    "forbidden": None,
}
SPELLS = st.dictionaries(st.sampled_from(list(TROUBLES)), st.sampled_from([1, 2, 6, 12]), min_size=1, max_size=3)


@pytest.mark.slow
def test_each_stale_copy_is_counted_and_none_stays_for_ever(request, tmp_path, site, calendar):
    numbers = itertools.count()

    @settings(max_examples=request.config.getoption("examples"))
    @given(SPELLS, st.randoms(use_true_random=False))
    def through_a_lasting_trouble(spell, dice):
        crawld, calendar.days, site.routes = Crawld(tmp_path / str(next(numbers))), 0, {}
        fill(site, 12)
        crawld.crawl(site.url(), retries=0)
        paths = {trouble: dice.sample(sorted(site.routes), count) for trouble, count in spell.items()}
        site.routes |= {path: TROUBLES[trouble] for trouble in paths if TROUBLES[trouble] for path in paths[trouble]}
        rules = "".join(f"Disallow: {path}$\n" for path in paths.get("forbidden", ()))
        site.routes["/robots.txt"] = robots(f"User-agent: *\n{rules}")
        for calendar.days in (1, 2, 9, 32, 40):
            summary = crawld.crawl(recrawl=True)
            counted = [each for each in summary["warnings"] + summary["hints"] if each["code"] != "expired"]
            assert sum(each["count"] for each in counted) >= summary["stale"]
        assert summary["stale"] == 0 and crawld.problems() == []

    through_a_lasting_trouble()
