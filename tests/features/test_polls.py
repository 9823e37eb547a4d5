"""Polls between runs and during them, and `refresh`. The engine runs on a clock of the test's own."""

import itertools
import json
import time

import pytest
from structlog.testing import capture_logs

from crawld.exceptions import UsageError
from tests.support.dated import Board, DatedSite, stamp
from tests.support.nights import article, codes, fill, only, word
from tests.support.running import path_of
from tests.support.simulation import ServingSimulation
from tests.support.sites import redirect, response, robots

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def daemon(crawld):
    yield (simulation := ServingSimulation(crawld))
    simulation.stop()


@pytest.fixture
def board(site, daemon):
    return Board(site, now=daemon.clock.wall)


def start(daemon, board, poll=None, **settings):
    daemon.start(**{"seeds": [board.list], "poll": [poll or board.list], "poll_every": "1m"} | settings)
    daemon.wait(30)


def changes(crawld, run=None):
    return {path_of(each["url"]): each["change"] for each in crawld.get("changes", run=run)}


def polls(crawld):
    return crawld.get("status")["jobs"]["default"]["polls"]


def test_a_poll_without_news_leaves_no_run_no_version_and_no_log_line(crawld, daemon, board):
    start(daemon, board)
    before = crawld.rows_by_table()
    with capture_logs() as logged:
        assert daemon.wait(600) == ["/"] * 10
    assert logged == [] and crawld.rows_by_table() == before | {"polls": 1, "hosts": 1}
    [poll] = polls(crawld)
    assert (poll["url"], poll["problem"]) == (board.list, None)
    assert crawld.get("status")["jobs"]["default"]["last_poll_at"] == poll["at"] > stamp(daemon.clock.wall() - 61)


def test_a_new_notice_costs_two_requests_and_one_that_scrolls_off_is_not_gone(crawld, daemon, board):
    start(daemon, board)
    daemon.wait(120)
    pages = crawld.pages()
    for _ in range(3):
        pages.add(url := board.publish())
        assert daemon.wait(60) == ["/", path_of(url)]
        assert changes(crawld) == {"/": "changed", path_of(url): "new"}
    assert [(run["kind"], run["requests"]) for run in crawld.get("runs")[1:]] == [("partial", 2)] * 3
    daemon.order("run", job="default")
    daemon.wait(10)
    assert crawld.pages() == pages and crawld.problems() == []


def test_a_feed_brings_what_is_new_in_it_and_what_it_dates_anew(crawld, daemon, board, site):
    start(daemon, board, board.feed)
    assert daemon.wait(180) == ["/feed.xml"] * 3 and "if-none-match" in site.requests()[-1].headers
    new, edited = board.publish(), board.edit(6, "It is cancelled.")
    assert sorted(daemon.wait(60)) == sorted(["/feed.xml", path_of(new), path_of(edited)])
    assert changes(crawld) == {path_of(new): "new", path_of(edited): "changed"}
    assert daemon.wait(120) == ["/feed.xml"] * 2 and len(crawld.get("runs")) == 2 and board.feed not in crawld.pages()


def test_a_sitemap_index_is_polled_with_its_parts(crawld, daemon, site, monkeypatch):
    monkeypatch.setattr(time, "time", daemon.clock.wall)
    dated = DatedSite(site, 30, per_part=10)
    daemon.start(seeds=[site.url()], poll=[site.url("/sitemap.xml")], poll_every="1m")
    daemon.wait(150)
    dated.edit(25, 900)
    assert [path for path in daemon.wait(60) if "sitemap" not in path] in (["/25", "/900"], ["/900", "/25"])
    assert {each["url"] for each in crawld.get("changes", since=0)[30:]} == {site.url("/25"), site.url("/900")}


def test_entries_that_always_have_the_time_of_the_request_are_not_fetched_again_and_again(crawld, daemon, board, site):
    feed = site.routes["/feed.xml"]

    def dated_now(request):
        board.updated = dict.fromkeys(board.updated, daemon.clock.wall() + 0.001)
        return feed(request)

    site.routes["/feed.xml"] = dated_now
    start(daemon, board, board.feed)
    daemon.wait(180)
    assert daemon.wait(300) == ["/feed.xml"] * 5


def test_a_link_with_a_new_token_and_links_that_the_job_leaves_out_are_no_news(crawld, daemon, site):
    numbers = itertools.count()

    def listing(_):
        n = next(numbers)
        return article("List", "Text", [f"/print?csrf_token=abcdef{n}", f"/private/{n}", f"http://127.0.0.2:9/{n}"])

    site.routes["/"] = listing
    daemon.start(seeds=[site.url()], poll=[site.url()], poll_every="1m", exclude=["/private/"])
    daemon.wait(90)
    runs = crawld.get("runs")
    assert daemon.wait(300) == ["/"] * 5 and crawld.get("runs") == runs


@pytest.mark.parametrize("rule", [{"watch": [".price"]}, {"extract.price": ".price"}])
def test_a_change_of_what_the_job_watches_or_extracts_is_news_for_one_request(crawld, daemon, board, rule):
    start(daemon, board, **rule)
    assert daemon.wait(120) == ["/"] * 2 and len(crawld.get("runs")) == 1
    board.price = 8
    assert daemon.wait(180) == ["/"] * 3
    assert (
        changes(crawld) == {"/": "changed"}
        and len(crawld.get("runs")) == 2
        and "costs 8" in crawld.rows("text")[0]["text"]
    )


def test_a_list_of_json_is_polled_by_its_links(crawld, daemon, board, site):
    site.routes["/api"] = lambda _: response(
        json.dumps([f"/notice/{word(n)}" for n in board.updated]), kind="application/json"
    )
    daemon.start(poll=[site.url("/api")], poll_every="1m", json_links=["[*]"])
    daemon.wait(90)
    assert len(crawld.pages()) == 9  # a job with no seeds starts from what it polls
    url = board.publish()
    assert daemon.wait(60) == ["/api", path_of(url)] and url in crawld.pages()


@pytest.mark.parametrize(
    "bad",
    [
        response(status=500),
        response(status=404),
        article("Closed", "We are back soon.", ["/status"]),
        response("<title>Just a moment...</title>", 403, cf_mitigated="challenge"),
    ],
    ids=["error", "missing", "placeholder", "challenge"],
)
def test_a_bad_spell_changes_nothing_and_is_told_once(crawld, daemon, board, site, bad):
    start(daemon, board, watch=[".price"], backoff=1)
    good, site.routes["/"] = site.routes["/"], bad
    with capture_logs() as logged:
        assert set(daemon.wait(300)) == {"/"}
    assert [line["event"] for line in logged].count("poll_failed") == 1
    assert len(crawld.get("runs")) == 1 and polls(crawld)[0]["problem"]
    site.routes["/"], url = good, board.publish()
    daemon.wait(120)
    assert url in crawld.pages() and polls(crawld)[0]["problem"] is None


def test_a_full_run_warns_of_a_poll_that_fails(crawld, daemon, board, site):
    start(daemon, board, site.url("/moved.xml"))
    daemon.wait(60)
    daemon.order("run", job="default")
    daemon.wait(5)
    assert only(crawld.get("runs")[-1], "poll_failed")["examples"] == [site.url("/moved.xml")]


def test_a_polled_url_may_redirect(crawld, daemon, board, site):
    site.routes["/rss"] = redirect("/feed.xml", 301)
    start(daemon, board, site.url("/rss"))
    url = board.publish()
    assert daemon.wait(60) == ["/rss", "/feed.xml", path_of(url)]


def test_a_server_that_always_says_not_modified_is_caught(crawld, daemon, board, site):
    feed = site.routes["/feed.xml"]

    def stuck(request):
        if request.headers.pop("if-none-match", None):
            return response(status=304)
        return response(feed(request).partition(b"\r\n\r\n")[2], kind="text/xml", ETag='"1"')

    site.routes["/feed.xml"] = stuck
    start(daemon, board, board.feed)
    daemon.wait(60)
    first = board.publish()
    assert path_of(first) in daemon.wait(12 * 60)
    second = board.publish()
    assert daemon.wait(60) == ["/feed.xml", path_of(second)]


def test_news_goes_first_in_a_long_run_and_keeps_its_delay(crawld, daemon, site, monkeypatch):
    fill(site, 200)
    board = Board(site, now=daemon.clock.wall, folder="/news")
    daemon.start(seeds=[site.url(), board.list], poll=[board.list], poll_every="1m", delay=2)
    daemon.wait(500)
    daemon.order("run", job="default")
    daemon.wait(100)
    url = board.publish()
    asked = daemon.wait(66)
    assert asked.index(path_of(url)) - asked.index("/news/") <= 1 and url in crawld.pages()
    assert [run["state"] for run in crawld.get("runs")] == ["finished", "unfinished"]
    daemon.wait(400)
    times = daemon.times()
    assert min(later - earlier for earlier, later in itertools.pairwise(times)) >= 1.999
    assert changes(crawld, 2)[path_of(url)] == "new" and crawld.get("runs")[-1]["state"] == "finished"


def test_polls_wait_for_the_end_of_the_first_run_in_which_every_page_is_new(crawld, daemon, site):
    fill(site, 100)
    board = Board(site, now=daemon.clock.wall, folder="/news")
    daemon.start(seeds=[site.url()], poll=[board.list], poll_every="1m", delay=2)
    assert "/news/" not in daemon.wait(150)
    assert [run["state"] for run in crawld.get("runs")] == ["unfinished"]
    assert "/news/" in daemon.wait(150)


def test_polls_keep_to_pauses_backoffs_and_robots(crawld, daemon, board, site):
    start(daemon, board)
    for target in ({}, {"job": "default"}, {"host": site.address}):
        daemon.order("pause", **target)
        assert daemon.wait(300) == []
        daemon.order("resume", **target)
        assert daemon.wait(120) == ["/"] * 2
    good, site.routes["/"] = site.routes["/"], response(status=429, Retry_After=1000)
    assert daemon.wait(60) == ["/"]
    site.routes["/"] = good
    daemon.stop()
    start(daemon, board)
    assert daemon.wait(880) == [] and daemon.wait(180)
    site.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /")
    daemon.order("run", job="default")
    daemon.wait(5)
    assert daemon.wait(300) == [] and "robots.txt" in polls(crawld)[0]["problem"]


def test_polls_keep_to_the_window(daemon, board):
    start(daemon, board, window="08:00-08:05", timezone="UTC")  # the clock starts at eight
    assert set(daemon.wait(269)) == {"/"} and daemon.wait(3600) == []


def test_a_restart_keeps_the_interval_and_finds_what_came_meanwhile(crawld, daemon, board):
    start(daemon, board, board.feed)
    daemon.wait(40)
    daemon.stop()
    new, edited = board.publish(), board.edit(7, "More.")
    start(daemon, board, board.feed)
    daemon.wait(30)
    assert [round(at) for at in daemon.times("/feed.xml")] == [60, 120]
    assert changes(crawld) == {path_of(new): "new", path_of(edited): "changed"}


def test_a_job_with_credentials_does_not_follow_a_new_link_that_logs_out(daemon, board, site):
    start(daemon, board, **{"auth.token": "secret"})
    site.routes["/"] = response(site.routes["/"](None).partition(b"\r\n\r\n")[2] + b"<a href=/bye>Log out</a>")
    assert daemon.wait(120) == ["/"] * 2 and site.requests()[-1].headers["authorization"] == "Bearer secret"


def test_a_hint_names_the_feeds_that_a_site_announces(crawld, site):
    board = Board(site)
    assert only(crawld.crawl(board.list), "feeds")["examples"] == [board.feed]
    assert codes(crawld.crawl(recrawl=True, poll=[board.feed]), "hints") == []
    with pytest.raises(UsageError, match="poll: 'ftp://x' is"):
        crawld.crawl(poll=["ftp://x"])


def test_refresh_asks_for_known_pages_and_for_nothing_else(crawld, site):
    dated = DatedSite(site, 20)
    dated.has_true_etags, site.routes["/old"] = False, redirect("/4", 301)
    crawld.crawl(site.url(), site.url("/old"), exclude=["/9$"])
    dated.edit(3, 4, 5)
    site.log.clear()
    wanted = [site.url(path) for path in ("/3?utm_source=cms", "/old", "/9", "/unknown")]
    reply = crawld.post("refresh", urls=wanted)
    assert (reply["queued"], reply["unknown"]) == ({"default": 2}, wanted[3:]) and reply["skipped"][0]["url"] == wanted[
        2
    ]
    assert crawld.crawl()["last_run"]["kind"] == "partial"
    assert sorted(site.targets) == ["/3", "/4", "/old"] and changes(crawld) == {"/3": "changed", "/4": "changed"}


def test_a_page_that_is_refreshed_while_its_request_is_out_is_asked_for_once_more(crawld, daemon, board):
    start(daemon, board, poll_every="1h")
    url, held = board.edit(7, "First."), []
    daemon.respond, respond = held.append, daemon.respond
    daemon.order("refresh", urls=[url])
    daemon.wait(1)
    respond(held.pop())  # robots.txt
    daemon.wait(1)
    respond(held.pop())
    board.edit(7, "Second.")
    daemon.respond = respond
    daemon.order("refresh", urls=[url])
    daemon.wait(1)
    assert [row["text"].split()[-1] for row in crawld.rows("text", match=word(7))] == ["Second."]


def test_a_poll_whose_session_has_ended_has_its_job_log_in_again(crawld, daemon, board, site):
    sessions, listing = itertools.count(1), site.routes["/"]
    valid = [None]

    def log_in(request):
        if request.method == "GET":
            return article("Log in", "<form method=post><input name=user><input name=pass type=password></form>")
        valid[0] = f"session={next(sessions)}"
        return redirect("/", Set_Cookie=valid[0])

    def guarded(request):
        return listing(request) if request.headers.get("cookie") == valid[0] and valid[0] else redirect("/login")

    site.routes |= {"/login": log_in, "/": guarded}
    start(daemon, board, **{"login.url": site.url("/login"), "login.fields.user": "a", "login.fields.pass": "b"})
    assert daemon.wait(120) == ["/"] * 2
    valid[0], url = None, board.publish()
    daemon.wait(180)
    assert url in crawld.pages() and valid == ["session=2"] and polls(crawld)[0]["problem"] is None
