"""Polls, `refresh` and sitemap runs, held against the site itself through any order of edits, pauses and restarts."""

import itertools
import time

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from hypothesis.stateful import run_state_machine_as_test as run

from tests.support.dated import Board, DatedSite
from tests.support.nights import index_from_changes
from tests.support.running import Crawld
from tests.support.simulation import ServingSimulation

DELAY, EVERY, PAGES = 1.0, 60.0, 40
NUMBERS = st.integers(0, PAGES - 1)


class Freshness(RuleBasedStateMachine):
    def __init__(self, crawld, site, monkeypatch):
        super().__init__()
        crawld.folder.mkdir()
        self.crawld, self.site, self.daemon = crawld, site, ServingSimulation(crawld)
        monkeypatch.setattr(time, "time", self.daemon.clock.wall)
        site.routes = {}
        self.dated, self.board = DatedSite(site, PAGES, per_part=15), Board(site, 2, self.daemon.clock.wall, "/news")
        self.job = {"seeds": [site.url(), self.board.list], "poll": [self.board.list], "poll_every": EVERY}
        self.job |= {"revisit": "sitemap", "delay": DELAY}
        self.is_paused, self.reasons_to_run, self.notices = False, 0, []
        self.daemon.start(**self.job)
        self.wait(100)

    @rule(seconds=st.sampled_from([0.5, 3, 20, 61]))
    def wait(self, seconds):
        asked = self.daemon.wait(seconds)
        assert not (asked and self.is_paused)

    @rule(number=NUMBERS)
    def edit(self, number):
        self.wait(0.01)
        self.dated.edit(number)
        self.wait(0.01)

    @rule()
    def publish(self):
        if len(set(self.notices) - self.crawld.pages()) < 4:  # or it could scroll off unseen
            self.notices.append(self.board.publish())
            self.reasons_to_run += 1

    @rule(number=NUMBERS)
    def refresh(self, number):
        self.daemon.order("refresh", urls=[self.site.url(self.dated.path(number))])
        self.reasons_to_run += 1

    @rule()
    def recrawl(self):
        self.daemon.order("run", job="default")

    @rule()
    def pause_or_resume(self):
        self.is_paused = not self.is_paused
        self.daemon.order("pause" if self.is_paused else "resume")

    @rule(down_for=st.sampled_from([0, 200]))
    def restart(self, down_for):
        self.daemon.stop()
        self.daemon.clock.steady += down_for
        self.daemon.start(**self.job)

    @invariant()
    def only_news_starts_a_run_and_no_true_sitemap_is_taken_for_a_liar(self):
        runs = self.crawld.get("runs")
        assert sum(each["kind"] == "partial" for each in runs) <= self.reasons_to_run
        assert [each["warnings"] for each in runs] == [[]] * len(runs)

    @invariant()
    def the_delay_holds(self):
        assert all(later - earlier >= DELAY - 0.002 for earlier, later in itertools.pairwise(self.daemon.times()))

    def teardown(self):
        try:
            if self.is_paused:
                self.pause_or_resume()
            self.wait(EVERY + 10 * DELAY)
            assert set(self.notices) <= self.crawld.pages()
            self.wait(200)
            self.recrawl()
            self.wait(100)
            stored = {row["url"]: row["html"] for row in self.crawld.rows("url", "html")}
            assert all(self.dated.text(n) in stored[self.site.url(self.dated.path(n))] for n in self.dated.edits)
            unedited = list(self.dated.edits.values()).count(0)  # of which a run audits twenty and the oldest
            assert self.crawld.get("runs")[-1]["saved"] >= min(unedited - 25, 1)
            assert index_from_changes(self.crawld) == stored.keys() and self.crawld.problems() == []
        finally:
            self.daemon.stop()


@pytest.mark.slow
def test_the_copy_follows_the_site(request, tmp_path, site, monkeypatch):
    numbers = itertools.count()
    run(
        lambda: Freshness(Crawld(tmp_path / str(next(numbers))), site, monkeypatch),
        settings=settings(max_examples=request.config.getoption("examples"), stateful_step_count=30),
    )
