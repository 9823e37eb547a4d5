"""When exactly requests go out. These run on a clock of their own, so they take no time."""

import itertools

import pytest

from crawld.model.tasks import CRASHED, Result
from crawld.store.postgres import Postgres
from tests.support.simulation import Simulation
from tests.support.sites import in_turn, page, response, robots


@pytest.fixture
def simulation(crawld, monkeypatch):
    simulation = Simulation(crawld)
    monkeypatch.setattr(Postgres, "now", lambda _: simulation.clock.steady)
    return simulation


def gaps(times):
    return [round(later - earlier, 2) for earlier, later in itertools.pairwise(times)]


@pytest.mark.parametrize(
    ("delay", "text", "gap"),
    [(40, "", 40), (0, "User-agent: *\nCrawl-delay: 25", 25), (40, "User-agent: *\nCrawl-delay: 25", 40)],
)
def test_the_delay_holds_from_robots_txt_on(simulation, site, delay, text, gap):
    site.tree(4)
    site.routes["/robots.txt"] = robots(text)
    simulation.crawl(site.url(), delay=delay)
    assert gaps(simulation.times()) == [gap] * 4


def test_hosts_keep_their_delays_side_by_side(simulation, new_site):
    sites = [new_site(), new_site()]
    for site in sites:
        site.tree(3)
    simulation.crawl(*(site.url() for site in sites), delay=10)
    assert gaps(simulation.times()) == [0, 10, 0, 10, 0, 10, 0]


def test_the_delay_holds_across_a_restart(simulation, site):
    site.otherwise = page()
    simulation.crawl(site.url("/a"), delay=60)
    simulation.clock.steady += 15
    simulation.crawl(site.url("/b"), delay=60)
    assert set(gaps(simulation.times())) == {60} and simulation.times("/b")


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_rests_the_whole_host_which_then_stays_slower(crawld, simulation, site, status):
    expected = site.tree(5)
    site.routes["/1"] = in_turn(response(status=status, Retry_After=3600), site.routes["/1"])
    simulation.crawl(site.url(), per_host=1, delay=1)
    *before, rest, after = gaps(simulation.times())[:4]
    assert (before, rest, crawld.pages()) == ([1, 1], 3600, expected) and after > 1


def test_each_retry_waits_twice_as_long(simulation, site):
    site.routes = {"/": page("/broken"), "/broken": response(status=502)}
    simulation.crawl(site.url(), retries=3, retry_wait=100)
    first, second, third = gaps(simulation.times("/broken"))
    assert 100 <= first < 200 <= second < 400 <= third < 800


def test_a_block_by_403_is_waited_out_and_loses_no_page(crawld, simulation, site):
    site.routes["/"] = page(*range(15))
    site.otherwise = lambda request: response(status=403) if len(site.targets) <= 11 else page()
    simulation.crawl(site.url(), backoff=600, per_host=1)
    assert max(gaps(simulation.times())) == 600 and len(crawld.pages()) == 16


def test_robots_txt_files_that_redirect_to_one_host_keep_its_delay(simulation, site, new_site):
    parked = [new_site() for _ in range(4)]
    for each in parked:
        each.routes = {"/robots.txt": response(status=302, Location=site.url("/shared")), "/": page()}
    simulation.crawl(*(each.url() for each in parked), delay=30, private_addresses="always")
    assert gaps(simulation.times("/shared")) == [30] * 3


@pytest.mark.parametrize("status", [403, 503])
def test_a_challenge_on_some_urls_does_not_set_the_pace_of_all(simulation, site, status):
    site.otherwise = page()
    site.routes = {
        f"/{n}": response("<title>Just a moment...</title>", status, cf_mitigated="challenge")
        for n in range(0, 100, 10)
    }
    simulation.crawl(*(site.url(f"/{number}") for number in range(100)), delay=1)
    assert max(gaps(simulation.times()[:100])) == 1
    site.routes, simulation.requests = {}, []
    simulation.crawl(recrawl=True, delay=1)
    assert max(gaps(simulation.times())) == 1


def test_a_url_that_is_a_bystander_of_several_crashes_is_still_fetched(simulation, crawld, site, monkeypatch):
    expected, perform, crashes = site.tree(1), simulation.respond, iter(range(3))

    def crash_at_first(task):
        if task.purpose == "page" and next(crashes, None) is not None:
            simulation._deliver(Result(task.id, fault=CRASHED, had_company=True))
        else:
            perform(task)

    monkeypatch.setattr(simulation, "respond", crash_at_first)
    simulation.crawl(site.url(), retries=0)
    assert crawld.pages() == expected
