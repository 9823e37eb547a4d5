"""Windows, durations and priorities, on the injected clock."""

import json
import socket
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from crawld.engine.commands import Add
from crawld.exceptions import UsageError
from crawld.model.records import InputRow
from crawld.settings.window import window
from tests.support.costly import resolving_to
from tests.support.nights import codes, fill
from tests.support.running import path_of
from tests.support.simulation import Simulation
from tests.support.sites import page, redirect, response

BERLIN = ZoneInfo("Europe/Berlin")


class Killed(Exception):
    pass


class Mortal(Simulation):
    """It dies, with no chance to commit, when it is about to send a request at `dies_at` or later."""

    dies_at = float("inf")

    def submit(self, task, host=None):
        if self.clock.steady >= self.dies_at:
            self.dies_at = float("inf")
            raise Killed
        super().submit(task, host)


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN).timestamp()


def paths(simulation):
    return [path_of(url) for _, url in simulation.requests if not url.endswith("robots.txt")]


@pytest.mark.parametrize(
    ("hours", "now", "is_open", "change"),
    [
        ("22:00-06:00", "2027-01-10 23:00", True, "2027-01-11T06:00+01:00"),
        ("22:00-06:00", "2027-01-10 06:00", False, "2027-01-10T22:00+01:00"),
        ("9:00 – 24:00", "2027-01-10 09:00", True, "2027-01-11T00:00+01:00"),
        ("22:00-06:00", "2027-03-27 23:00", True, "2027-03-28T06:00+02:00"),
        ("02:30-05:00", "2027-03-28 01:00", False, "2027-03-28T03:00+02:00"),
        ("02:10-02:50", "2027-03-27 12:00", False, "2027-03-29T02:10+02:00"),
        ("22:00-02:30", "2027-10-31 02:45", False, "2027-10-31T02:00+01:00"),
    ],
)
def test_a_window_goes_by_the_clocks_face(hours, now, is_open, change):
    assert window(hours).is_open(at(now), BERLIN) == is_open
    assert window(hours).next_change(at(now), BERLIN) == datetime.fromisoformat(change).timestamp()


@pytest.mark.parametrize("text", ["22-6", "25:00-06:00", "06:00-06:00", "night"])
def test_a_wrong_window_is_refused(crawld, text):
    with pytest.raises(UsageError, match="window"):
        crawld.config(window=text)


@pytest.mark.sqlite_only  # a node takes its time from the database
def test_requests_keep_to_the_window_through_a_kill(crawld, site):
    expected = site.tree(30)
    simulation = Mortal(crawld)
    simulation.longest_sleep = 3600
    start = simulation.clock.steady = simulation._start = at("2027-03-27 12:00")
    simulation.dies_at = at("2027-03-28 01:00")
    settings = {"window": "22:00-06:00", "timezone": "Europe/Berlin", "delay": "30m"}
    with pytest.raises(Killed):
        simulation.crawl(site.url(), **settings)
    simulation.crawl(**settings)
    moments = [datetime.fromtimestamp(start + seconds, BERLIN) for seconds in simulation.times()]
    assert f"{moments[0]:%d %H:%M:%S}" == "27 22:00:00" and moments[-1].day > 28
    assert not [moment for moment in moments if 6 <= moment.hour < 22]
    assert crawld.pages() == expected


@pytest.mark.sqlite_only
def test_short_nights_cover_a_large_site_and_then_take_the_oldest_first(crawld, site):
    expected, simulation, nights = fill(site, 40), Simulation(crawld), []
    for night in range(8):
        simulation.requests.clear()
        simulation.crawl(site.url(), recrawl=True, delay=10, max_duration=105)
        simulation.clock.steady += 86400
        nights.append(paths(simulation))
        run = crawld.get("runs")[night]
        assert (run["state"], codes(run), run["gone"] + run["removed"]) == ("max_duration", ["max_duration"], 0)
    assert [len(night) for night in nights] == [10] * 8
    asked = [path for night in nights for path in night]
    assert set(map(site.url, asked[:40])) == expected == crawld.pages()
    assert asked[40:] == asked[:40]
    simulation.crawl(recrawl=True, max_duration="none")
    assert (crawld.get("runs")[-1]["state"], codes(crawld.get("runs")[-1])) == ("finished", [])


@pytest.mark.parametrize("limit", [{"max_duration": 35}, {"max_duration": 105}, {"max_pages": 3}])
def test_a_short_night_that_is_also_a_bad_one_loses_no_page(crawld, site, limit):
    expected, simulation = fill(site, 40), Simulation(crawld)
    simulation.crawl(site.url())
    good, site.routes = site.routes, {}
    simulation.clock.steady += 86400
    simulation.crawl(recrawl=True, delay=10, **limit)
    assert crawld.pages() == expected and "held_back" in codes(crawld.get("runs")[-1])
    site.routes = good
    simulation.crawl(recrawl=True, max_duration="none", max_pages="none")
    assert [run["new"] + run["gone"] for run in crawld.get("runs")] == [40, 0, 0]


@pytest.mark.sqlite_only
def test_only_time_spent_fetching_counts_also_through_a_kill(crawld, site):
    site.tree(40)
    simulation = Mortal(crawld)
    simulation.dies_at = simulation.clock.steady + 50
    with pytest.raises(Killed):
        simulation.crawl(site.url(), delay=10, max_duration=105)
    simulation.clock.steady += 86400
    simulation.crawl(delay=10, max_duration=105)
    assert len(simulation.requests) == 10 and crawld.get("runs")[0]["state"] == "max_duration"


def test_wanted_urls_go_first_within_a_site(crawld, site):
    site.routes = {"/": page("/a", "/old/1", "/b", "/news/1"), "/news/1": page("/news/2"), "/news/2": redirect("/c")}
    site.otherwise = page()
    # A link can go first only if its page is recorded before the next request is due.
    crawld.crawl(site.url(), priority=["/news/", "/old/"], threads=1, per_host=1, delay=1)
    assert site.targets == ["/", "/news/1", "/news/2", "/c", "/old/1", "/a", "/b"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("sites", [30, 1500])
def test_wanted_and_added_urls_go_first_between_sites(crawld, site, monkeypatch, sites):
    monkeypatch.setattr(socket, "getaddrinfo", resolving_to(lambda _: site.address))
    site.otherwise = page()
    seeds = [f"http://s{number}.test:{site.port}/{'wanted' * (number >= sites - 3)}" for number in range(sites)]
    simulation = Mortal(crawld)
    simulation.dies_at = 0
    settings = {"priority": ["wanted"], "robots": False, "threads": 1, "max_depth": 0, "max_pages": 8}
    with pytest.raises(Killed):
        simulation.crawl(*seeds, **settings)
    crawld.post("add", urls=[f"http://last.test:{site.port}/added"])
    simulation.crawl(**settings)
    assert paths(simulation)[:5] == ["/added", "/wanted", "/wanted", "/wanted", "/"]


@pytest.mark.sqlite_only
def test_an_added_url_goes_before_its_sites_queue_while_that_is_fetched(crawld, site):
    class Adding(Simulation):
        def submit(self, task, host=None):
            if len(self.requests) == 5:
                self._engine.submit(Add(None, [InputRow(1, site.url("/added")), InputRow(2, site.url("/90"))]))
            super().submit(task, host)

    site.otherwise, simulation = page(), Adding(crawld)
    simulation.crawl(*(site.url(f"/{number}") for number in range(100)), delay=1)
    assert set(paths(simulation)[5:7]) == {"/added", "/90"}


def test_a_changed_priority_holds_for_what_is_queued(crawld, site):
    site.otherwise = page()
    crawld.post("add", urls=[site.url(f"/{number}") for number in range(5)])
    crawld.post("set", job="default", settings={"priority": ["/3"]})
    crawld.crawl(threads=1, delay=0.1)
    assert site.targets[0] == "/3"


@pytest.mark.parametrize("processes", [1, 2])
def test_max_rate_holds_over_all_fetches_and_costs_no_deadline(crawld, new_site, processes, transport):
    sites = [new_site() for _ in range(4)]
    for site in sites:
        site.routes["/"] = response(bytes(100_000), kind="application/pdf")
    summary = crawld.crawl(
        *(site.url() for site in sites), max_rate="100kB", deadline=3, retries=0, processes=processes
    )
    assert summary["ok"] == 4 and summary["last_run"]["seconds"] > 3.5


def test_a_job_outside_its_window_says_so_without_a_daemon(crawld, site):
    opens = (datetime.now(BERLIN).hour + 3) % 24
    crawld.post("add", urls=[site.url()])
    crawld.run("set", "default", f"window={opens}:00-{opens}:30", "timezone=Europe/Berlin")
    wait = json.loads(crawld.run("status", "--json").stdout)["jobs"]["default"]["waiting"]
    assert (wait["reason"], datetime.fromisoformat(wait["until"]).astimezone(BERLIN).minute) == ("window", 0)
