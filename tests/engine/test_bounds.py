"""No page, sitemap, robots.txt or year of nights makes the engine's work or its store grow without bound."""

import itertools
import os
import socket
import threading

import pytest

from crawld.engine.commands import BeginCrawl
from crawld.http.memory_budget import LARGE, MemoryBudget
from tests.support.costly import resolving_to, sitemap, table
from tests.support.nights import Changing, codes, word
from tests.support.running import step_background_task, wait_for
from tests.support.simulation import Simulation
from tests.support.sites import most_at_once, page, response, robots, slowly


@pytest.mark.each_store
@pytest.mark.parametrize("revisit", ["all", "adaptive"])
def test_each_url_of_a_large_sitemap_arrives(crawld, site, revisit):
    site.routes["/sitemap.xml"] = sitemap([*(site.url(f"/no/{n}") for n in range(7000)), site.url("/last")])
    site.routes["/last"] = page()
    for _ in range(2):
        summary = crawld.crawl(site.url("/sitemap.xml"), exclude="/no/", revisit=revisit, recrawl=True)
        assert (summary["ok"], summary["skips"]["excluded"]) == (1, 7000)
    assert crawld.problems() == []


def test_links_that_were_deferred_outlast_a_stop_and_are_followed_from_a_304(crawld, site):
    def home(request):
        if "if-none-match" in request.headers:
            return b"HTTP/1.1 304 Not Modified\r\n\r\n"
        return page(*(f"/no/{n}" for n in range(7000)), "/last", ETag="1")

    class Stopping(Simulation):
        def on_turn(self, status):
            if status.jobs["default"].totals.ok:
                raise KeyboardInterrupt

    site.routes = {"/": home, "/last": page()}
    with pytest.raises(KeyboardInterrupt):
        Stopping(crawld).crawl(site.url(), exclude="/no/")
    assert len(crawld.outcomes()) < 7002
    for recrawl in (False, True):
        summary = crawld.crawl(recrawl=recrawl)
        assert (summary["ok"], summary["skipped"]) == (2, 7000)
    assert site.targets == ["/", "/last"] * 2


def test_many_wildcard_rules_and_many_forbidden_links(crawld, site):
    site.routes["/robots.txt"] = robots("User-agent: *\n" + "".join(f"Disallow: /*/{n}/*.html$\n" for n in range(500)))
    site.routes["/"] = page(*(f"/x/{n % 500}/{n}.html" for n in range(1000)))
    assert crawld.crawl(site.url())["skips"] == {"robots": 1000}
    assert crawld.why(site.url("/x/499/999.html"))["detail"] == "robots.txt says Disallow: /*/499/*.html$"


def test_links_that_grow_past_the_limit_fail_their_page(crawld, site):
    links = "".join(f'<a href="{n}">' for n in range(20_000))
    site.routes = {"/": page("/based", "/long"), "/based": response(f'<base href="/{"b" * 20_000}/">{links}')}
    site.routes["/long"] = page("/" + "c" * 1_000_000, "/")
    summary = crawld.crawl(site.url())
    assert (summary["ok"], summary["failures"], summary["skips"]) == (2, {"too_many_links": 1}, {"url_too_long": 1})


@pytest.mark.parametrize("processes", [1, 2])
def test_large_pages_are_read_whole(crawld, new_site, processes):
    sites = [new_site() for _ in range(3)]
    for site in sites:
        site.routes = {"/": response(table(15_000) + '<a href="/last">'), "/last": page()}
    assert crawld.crawl(*(site.url() for site in sites), processes=processes)["ok"] == 6
    assert max(len(row["html"]) for row in crawld.rows("html")) == len(table(15_000)) + 16


def test_a_large_body_waits_for_room_that_another_process_has():
    ours = MemoryBudget()
    theirs, entered = MemoryBudget(slots=os.dup(ours.slots)), threading.Event()

    def enter():
        with ours.taken(5 * LARGE):
            entered.set()

    with theirs.taken(5 * LARGE):
        threading.Thread(target=enter).start()
        wait_for(lambda: ours.has_queue)
        with ours.taken(LARGE // 2):  # a smaller one does not wait for it
            assert not entered.is_set()
    assert entered.wait(30)


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_every_table_levels_off(crawld, site, calendar, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", resolving_to(lambda _: site.address))
    changing, sizes = Changing(site), []
    for night in range(48):
        calendar.days = 4 * night
        changing.crawl(crawld, night, keep_history="30d", keep_versions="30d")
        sizes.append(crawld.rows_by_table())
    assert all(sizes[-1][name] for name in ("text_hashes", "families", "sites", "jars", "hosts", "sources", "notices"))
    assert {name: count for name, count in sizes[-1].items() if count > max(s[name] for s in sizes[30:38])} == {}
    assert crawld.problems() == []


@pytest.mark.each_store
def test_what_only_forgotten_urls_needed_is_pruned(crawld, site, calendar, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", resolving_to(lambda _: site.address))
    changing = Changing(site)
    for night in range(6):
        calendar.days = 50 * night
        changing.crawl(crawld, night, keep_history="30d")
    with crawld.writer() as store:
        assert "n0.test" not in [name for _, name, _ in store.sites_after(1, "", 100)]
        assert "n0.test" not in store.jars_after(1, "", 100) and "n5.test" in store.jars_after(1, "", 100)
        if not crawld.store:  # a server's hosts go by its own clock
            assert store.hosts(["n0.test", "n5.test"]).keys() == {"n5.test"}
    assert crawld.problems() == []


def test_a_job_whose_next_run_is_waiting_is_pruned_first(crawld, site):
    site.tree(2)
    crawld.crawl(site.url())
    with crawld.opened() as state:
        state.committer.carry_out(BeginCrawl("default"))
        with state.committer.transaction() as work:
            record = work.writer("default").job.record
            record.pruned_run, record.run_waiting = 0, True
        while state.committer.jobs.named("default").run is None:
            assert step_background_task(state)
        assert state.committer.jobs.named("default").record.pruned_run == 1


class TestSubhosts:
    SETTINGS = {"scope": "domain", "private_addresses": "always"}  # noqa: RUF012

    @pytest.fixture(autouse=True)
    def wildcard(self, site, monkeypatch):
        monkeypatch.setattr(socket, "getaddrinfo", resolving_to(lambda _: site.address))

    def endless(self, site, text):
        def respond(request):
            links = [f"http://h{len(site.log) * 3 + n}.wild.test:{site.port}/" for n in range(3)]
            return page(*links, text=text(request))

        site.routes["/"] = respond
        return f"http://wild.test:{site.port}/"

    def test_they_are_a_trap(self, crawld, site):
        seed = self.endless(site, lambda request: f"Welcome to {request.headers['host']}")
        summary = crawld.crawl(seed, trap_budget=20, **self.SETTINGS)
        assert codes(summary) == ["trap"] and summary["ok"] < 100
        assert "sub-hosts" in crawld.rows("detail", outcome="skipped")[0]["detail"]

    def test_they_end_though_each_says_something_new(self, crawld, site):
        summary = crawld.crawl(self.endless(site, lambda _: word(len(site.log))), trap_budget=2, **self.SETTINGS)
        assert codes(summary) == ["trap"] and 100 <= summary["ok"] < 200

    def test_they_share_their_servers_pace(self, crawld, site):
        simulation = Simulation(crawld)
        simulation.crawl(self.endless(site, lambda _: "hello"), delay=1, max_pages=40, **self.SETTINGS)
        times = simulation.times()[30:]
        assert len(times) > 40 and min(b - a for a, b in itertools.pairwise(times)) >= 0.999

    def test_a_directory_of_them_is_crawled_whole_a_few_at_once(self, crawld, site):
        home = page(*(f"http://h{n}.wild.test:{site.port}/blog" for n in range(90)))
        site.routes = {"/": home, "/blog": slowly(0.01, page())}
        assert crawld.crawl(f"http://wild.test:{site.port}/", trap_budget=5, **self.SETTINGS)["ok"] == 91
        later = [r for r in site.log if r.headers["host"][0] == "h" and int(r.headers["host"][1:].split(".")[0]) >= 8]
        assert most_at_once(later) <= 2
