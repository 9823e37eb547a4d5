"""Delays, caps, backoffs, retries, and origins or networks that are down."""

import itertools
import math
import threading
import time

import pytest

from crawld.engine.dispatch import outages
from crawld.engine.frontier.scheduler import Scheduler
from crawld.store.reader import Reader
from tests.support.nights import codes, only, word
from tests.support.proxies import HttpProxy
from tests.support.running import wait_for
from tests.support.service import Service
from tests.support.sites import in_turn, page, response, robots, slowly, stall, then_close


def gaps(requests):
    return [b.start - a.start for a, b in itertools.pairwise(requests)]


def test_the_cap_is_for_a_host_whatever_its_ports(crawld, site, new_site):
    twin = new_site(site.address)
    twin.log = site.log
    site.otherwise = twin.otherwise = slowly(0.05, page(*range(8)))
    crawld.crawl(site.url(), twin.url(), per_host=3)
    assert len(site.targets) == 18 and site.most_at_once() == 3


def test_a_resting_host_holds_up_no_other(crawld, site, new_site):
    resting = new_site()
    resting.routes["/"] = response(status=429, Retry_After=10**9)
    expected = site.tree(30)
    with crawld.prepared(resting.url(), site.url(), threads=1) as daemon:
        threading.Thread(target=lambda: (wait_for(lambda: crawld.pages() == expected), daemon.stop())).start()
        waiting = daemon.crawl(None)["waiting"]
    assert (waiting["reason"], waiting["host"]) == ("backoff", resting.address)
    assert crawld.pages() == expected and len(resting.targets) == 1


def test_failures_that_may_pass_are_retried_and_each_attempt_is_kept(crawld, site):
    site.routes = {
        "/": page("/flaky", "/broken", "/missing"),
        "/flaky": in_turn(response(status=500), then_close(response("whole")[:-2]), page()),
        "/broken": response(status=502),
    }
    crawld.crawl(site.url(), retries=2, retry_wait=0.1)
    assert crawld.outcomes() == {"/": "ok", "/flaky": "ok", "/broken": "http_502", "/missing": "http_404"}
    assert [len(site.requests(path)) for path in ("/flaky", "/broken", "/missing")] == [3, 3, 1]
    first, second = gaps(site.requests("/broken"))
    assert first > 0.09 and second > 0.19
    assert [a["reason"] for a in crawld.why(site.url("/flaky"))["attempts"]] == ["http_500", "truncated", None]

    site.routes["/broken"] = page()
    assert crawld.post("retry") == {"queued": {"default": 2}}
    assert crawld.crawl()["failures"] == {"http_404": 1}


def test_while_robots_txt_fails_urls_stay_queued(crawld, site):
    site.otherwise = page()
    site.routes["/robots.txt"] = in_turn(
        response(status=503), response(status=500), robots("User-agent: *\nDisallow: /x")
    )
    crawld.crawl(site.url("/x"), site.url("/y"))
    assert [request.target for request in site.log] == ["/robots.txt"] * 3 + ["/y"]
    assert crawld.why(site.url("/x"))["detail"] == "robots.txt says Disallow: /x"


def test_robots_txt_is_followed_through_five_redirects_and_no_more(crawld, site, new_site):
    looping = new_site()
    site.otherwise = looping.otherwise = page()
    site.routes = {"/robots.txt": response(status=301, Location="/r"), "/r": robots("User-agent: *\nDisallow: /")}
    looping.routes["/robots.txt"] = response(status=302, Location="/robots.txt")
    crawld.crawl(site.url(), looping.url())
    assert crawld.pages() == {looping.url()} and len(looping.log) == 7


def test_with_robots_off_it_is_not_asked_for(crawld, site):
    site.tree(2)
    crawld.crawl(site.url(), robots=False)
    assert [request.target for request in site.log] == ["/", "/1"]


@pytest.mark.slow
def test_a_thousand_truly_forbidden_pages_finish(crawld, site):
    site.routes["/"] = page(*range(1000))
    site.otherwise = response(status=403)
    result = crawld.crawl(site.url())
    assert (result["ended"], result["failures"]) == ("finished", {"http_403": 1000})


def test_a_host_that_only_ever_throttles_is_given_up(crawld, site):
    site.routes["/"] = page(*range(200))
    site.otherwise = lambda request: response(status=404 if request.target == "/robots.txt" else 429)
    result = crawld.crawl(site.url(), retries=1)
    assert result["failed"] == 200 and len(site.targets) < 30
    assert result["last_run"]["given_up"][0]["origin"] == site.origin


@pytest.mark.parametrize("death", ["stops", "resets", "answers 502"])
def test_a_dead_origin_is_given_up_without_trying_each_url(crawld, site, new_site, death):
    alive = new_site()
    expected = alive.tree(5)

    def last_page(request):
        site.otherwise = then_close(b"") if death == "resets" else response(status=502)
        request.socket.sendall(page(*range(300)))
        if death == "stops":
            site.stop()

    site.routes["/"] = last_page
    result = crawld.crawl(site.url(), alive.url())
    assert (result["ended"], result["failed"]) == ("finished", 300)
    assert crawld.pages() == expected | {site.url()}
    assert result["last_run"]["requests"] < 30
    assert [entry["origin"] for entry in result["last_run"]["given_up"]] == [site.origin]


def test_many_broken_pages_do_not_give_a_living_origin_up(crawld, site):
    site.routes = {"/": page(*range(20), "/last"), "/last": page()} | {f"/{n}": response(status=500) for n in range(20)}
    result = crawld.crawl(site.url(), retries=0)
    assert (result["ok"], result["last_run"]["given_up"]) == (2, [])


def test_when_nothing_answers_nothing_is_given_up_and_no_attempt_spent(crawld, new_site):
    sites = [new_site(), new_site()]
    expected = set().union(*(site.tree(20) for site in sites))
    crawld.crawl(*(site.url() for site in sites), max_depth=1)
    proxy = HttpProxy(None)
    proxy.stop()
    result = crawld.crawl(max_depth="none", retries=1, proxy=proxy.origin)
    assert (result["ended"], result["failed"], result["queued"]) == ("network", 0, 30)
    proxy.start()
    assert crawld.crawl(retries=0)["ended"] == "finished"
    proxy.stop()
    assert crawld.pages() == expected


def test_an_outage_that_outlasts_all_patience_ends_the_run(crawld, site, monkeypatch):
    monkeypatch.setattr(outages, "LONGEST_OUTAGE", 0.2)
    site.tree(3)
    crawld.crawl(site.url())
    site.stop()
    with crawld.prepared(recrawl=True, proxy=site.origin) as daemon:
        daemon.is_done = lambda: daemon.latest.jobs["default"].run is None
        daemon.run(None)
    assert [row["stale"] for row in crawld.rows()] == [True] * 3
    assert "failed" in [warning["code"] for warning in crawld.get("runs")[-1]["warnings"]]


def test_a_seed_that_never_answered_is_tried_again_by_the_next_crawl(crawld, site):
    site.tree(1)
    site.stop()
    assert crawld.crawl(site.url())["failures"] == {"refused": 1}
    site.start()
    assert crawld.crawl(site.url())["ok"] == 1


@pytest.mark.parametrize("jump", [86400, -86400])
@pytest.mark.sqlite_only
def test_a_jump_of_the_clock_neither_lifts_nor_stretches_a_backoff(crawld, site, monkeypatch, jump):
    site.routes["/"] = in_turn(response(status=429, Retry_After=3), page())
    real_time = time.time

    def jump_and_stop(daemon):
        wait_for(lambda: crawld.get("hosts")[0]["state"] == "resting")
        monkeypatch.setattr(time, "time", lambda: real_time() + jump)
        with Reader.open(crawld.place) as store:
            wait_for(lambda: store.meta("clock_skew"))
        daemon.stop()

    with crawld.prepared(site.url()) as daemon:
        threading.Thread(target=jump_and_stop, args=(daemon,)).start()
        daemon.crawl(None)
    assert crawld.crawl()["ok"] == 1
    assert gaps(site.requests())[0] >= 2.9


def test_an_origin_is_given_up_for_one_run_only(crawld, site, new_site):
    alive = new_site()
    alive.otherwise = site.otherwise = page()
    site.stop()
    assert crawld.crawl(site.url(), alive.url())["last_run"]["given_up"]
    site.start()
    crawld.crawl(site.url("/later"))
    assert site.url("/later") in crawld.pages()


def test_a_full_frontier_that_may_not_evict_asks_for_no_turn_in_the_past(crawld, new_site, monkeypatch):
    monkeypatch.setattr(Scheduler, "size_for", lambda self, _: setattr(self, "_capacity", 2))
    with crawld.prepared(*(new_site().url() for _ in range(5))) as daemon:
        engine = daemon._engine
        in_memory, job, now = engine._frontier._scheduler, engine._jobs.named("default"), engine._clock.now() + 5
        for _ in range(2):
            in_memory.load([job], now, may_evict=False)
        assert in_memory.next_time([job], can_send=False) > now


@pytest.mark.parametrize(
    "throttling_hosts",
    [["/search", "/cart"], [f"/search?q={n}" for n in range(12)], [f"/{word(n)}" for n in range(9)]],
    ids=["two", "a section", "many sections"],
)
def test_urls_that_always_throttle_do_not_cost_the_others(crawld, site, throttling_hosts):
    site.routes = {"/": page(*throttling_hosts, "/hub"), "/hub": page(*(f"/p/{n}" for n in range(20)))}
    site.routes |= dict.fromkeys(throttling_hosts, response(status=503)) | {f"/p/{n}": page() for n in range(20)}
    result = crawld.crawl(site.url(), backoff=0.002, per_host=1)
    assert (result["ok"], result["failures"]) == (22, {"http_503": len(throttling_hosts)})


def test_failing_retries_do_not_cost_the_pages_that_nothing_links_to(crawld, site):
    site.routes = {"/": page("/orphan"), "/orphan": page(), "/a": response(status=503), "/b": response(status=503)}
    crawld.crawl(site.url())
    site.routes["/"] = page("/a", "/b")
    result = crawld.crawl(recrawl=True, backoff=0.002)
    assert (result["stale"], result["last_run"]["given_up"]) == (0, [])


@pytest.mark.parametrize("failure", [stall(), response(status=500)], ids=["hangs", "500"])
def test_an_origin_whose_pages_all_fail_rests_and_is_given_up(crawld, site, failure):
    site.routes = {"/": page(*range(300)), "/robots.txt": robots("")}
    site.otherwise = failure
    result = crawld.crawl(site.url(), read_timeout=0.3, retry_wait=2, backoff=0.05)
    assert [entry["origin"] for entry in result["last_run"]["given_up"]] == [site.origin]
    assert result["failed"] == 300 and len(site.targets) < 50 and "given_up" in codes(result)


def test_a_site_that_fails_every_first_request_is_not_given_up(crawld, site):
    site.routes = {"/": page(*range(60))} | {f"/{n}": in_turn(response(status=500), page()) for n in range(60)}
    assert crawld.crawl(site.url())["ok"] == 61


def test_a_broken_section_does_not_cost_the_rest(crawld, site):
    site.routes["/"] = page(*(f"/old/{n}" for n in range(40)), *(f"/new/{n}" for n in range(10)), "/old/last")
    site.otherwise = lambda r: response(status=500) if "old" in r.target else page()
    assert crawld.crawl(site.url())["ok"] == 11


def test_a_host_that_rests_past_the_next_run_is_left_out_and_keeps_its_rest(crawld, site, new_site):
    resting = new_site()
    expected = site.tree(5) | resting.tree(5)
    crawld.crawl(site.url(), resting.url(), schedule="every 6h")
    resting.routes["/"] = response(status=503, Retry_After=86400)
    for _ in range(2):
        result = crawld.crawl(recrawl=True)
        assert (result["ended"], result["ok"], result["stale"]) == ("finished", 5, 5)
        assert only(result, "given_up")["examples"] == [resting.origin]
    assert len(resting.targets) == 6 and crawld.pages() == expected and crawld.get("hosts")[0]["state"] == "resting"


def test_requests_that_could_not_connect_do_not_keep_the_probe_off_their_host(crawld, site, new_site):
    twin = new_site(site.address)
    site.tree(2), twin.tree(9, branches=8)
    crawld.crawl(site.url(), twin.url(), max_depth=0)
    twin.stop()
    assert crawld.crawl(max_depth=1, robots=False, retries=0)["ended"] == "finished"


def test_a_job_that_stands_still_without_a_reason_fails_the_health_check(crawld, site, monkeypatch):
    monkeypatch.setattr(Scheduler, "load", lambda *_, **__: None)
    monkeypatch.setattr(Scheduler, "next_time", lambda *_, **__: math.inf)
    monkeypatch.setattr(Scheduler, "next_host_queue", lambda *_: None)
    seen = []

    def watch(daemon):
        service = Service(crawld)
        seen.append(wait_for(lambda: service.job("default")["waiting"])["reason"])
        seen.append(service.call("GET", "/healthz")[0])
        daemon.stop()

    with crawld.prepared(site.url()) as daemon:
        threading.Thread(target=watch, args=(daemon,)).start()
        daemon.crawl(None)
    assert seen == ["stalled", 503]
