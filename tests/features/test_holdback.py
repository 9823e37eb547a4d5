"""One bad night costs nothing, a loss that lasts is accepted, and a true change goes through at once."""

import itertools
import time

import pytest

from tests.support.nights import NOT_MODIFIED, article, codes, fill, index_from_changes, only, word
from tests.support.running import wait_for
from tests.support.sites import page, redirect, response, robots, stall

MENU = "<nav>" + " ".join(word(number) for number in range(500, 700)) + "</nav>{}"
ticks = itertools.count()


def maintenance(request):
    now = f"{time.strftime('%a %H:%M')}:{next(ticks) % 60:02}"
    return article("Back soon", f"{request.target} is down at {now}. Request {next(ticks):x}f7", ["/status", "help"])


def everywhere(reply):
    def spoil(site, other):
        site.routes, site.otherwise = {}, reply

    return spoil


def redirects(status, place):
    def spoil(site, other):
        other.otherwise = page("/1", "/2")
        site.routes = {"/": site.routes["/"]} if place == "/" else {"/sorry": article("Sorry", "Closed")}
        site.routes["/robots.txt"] = response(status=404)
        site.otherwise = lambda r: redirect(place.format(other=other.origin, path=r.target), status)

    return spoil


def notices(site, other):
    site.routes = {"/robots.txt": response(status=404)}
    site.otherwise = lambda r: article("Sorry", "Closed") if "sorry" in r.target else redirect(f"/sorry{r.target}")


def under_own_titles(text):
    def spoil(site, other):
        site.routes |= {f"/{n}": article(f"On {word(n)}", text.format(word(next(ticks) + 99))) for n in range(1, 40)}

    return spoil


def forbidding(site, other):
    site.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /")


def noindex(site, other):
    site.routes = {
        path: reply.replace(b"\r\n", b"\r\nX-Robots-Tag: none\r\n", 1) for path, reply in site.routes.items()
    }


def away_from_the_seed(site, other):
    site.routes |= {f"/{n}": redirect(other.url(f"/suspended/{word(n)}"), 301) for n in range(1, 40)}


def home_page_for_all(site, other):
    site.routes, site.otherwise = {}, site.routes["/"]


def through_a_hop(site, other):
    site.routes = {"/": site.routes["/"], "/robots.txt": response(status=404)}
    site.otherwise = lambda r: redirect("/" if r.target.endswith("/") else f"{r.target}/", 301)


def a_bit_of_everything(site, other):
    replies = [response(status=404), response(), maintenance, page(X_Robots_Tag="noindex"), redirect("/", 301)]
    site.routes |= {f"/{number}": replies[number % 5] for number in range(1, 40)}


BAD_NIGHTS = {
    "a maintenance page": everywhere(maintenance),
    "a maintenance page in Chinese": everywhere(lambda _: article("维护", f"系统维护中，当前时间{time.time()}秒")),
    "a maintenance page with an id of letters": everywhere(lambda _: article("Back soon", f"Id {word(next(ticks))}")),
    "a maintenance page under each page's title": under_own_titles("Down for maintenance. {}"),
    "a Chinese one under each page's title": under_own_titles("系统维护中{}"),
    "a maintenance text": everywhere(response("Back soon", kind="text/plain")),
    "the home page for every URL": home_page_for_all,
    "301 to the home page": redirects(301, "/"),
    "301 to the home page through a hop": through_a_hop,
    "302 to a notice": redirects(302, "/sorry"),
    "301 to pages that fail": redirects(301, "http://127.0.0.1:1/new{path}"),
    "302 to another site": redirects(302, "{other}/"),
    "302 to the same path on another site": redirects(302, "{other}{path}"),
    "301 to another site, with a return address": redirects(301, "{other}/?from={path}"),
    "301 to a notice for each URL on another site, the seed aside": away_from_the_seed,
    "302 to a notice for each URL": notices,
    "Disallow": forbidding,
    "noindex": noindex,
    "202": everywhere(article("Accepted", "Your request is being worked on", status=202)),
    "204": everywhere(b"HTTP/1.1 204 No Content\r\n\r\n"),
    "205": everywhere(response(status=205)),
    "no body": everywhere(response()),
    "an empty shell": everywhere(response('<title>App</title><div id="root"></div><script src="/a.js"></script>')),
    "a type that is left out": everywhere(response("x", kind="video/mp4")),
    "404": everywhere(response(status=404)),
    "a bit of everything": a_bit_of_everything,
}


def copies(crawld):
    return {row["url"]: row["html"] for row in crawld.rows("url", "html")}


@pytest.mark.parametrize("night", BAD_NIGHTS)
def test_one_bad_night_costs_nothing(crawld, site, new_site, night):
    other, expected = new_site(), fill(site)
    site.routes["/"] = article("Home", "Welcome", ["/1", "/2", "/3", "/4", "/dead"])
    good, otherwise = dict(site.routes), site.otherwise
    settings = {"output": str(crawld.folder / "mirror"), "warc": str(crawld.folder / "warc"), "retries": 0}
    assert crawld.crawl(site.url(), private_addresses="always", **settings)["warnings"] == []
    before = copies(crawld)

    BAD_NIGHTS[night](site, other)
    summary = crawld.crawl(recrawl=True)
    assert "held_back" in codes(summary) and summary["stale"] >= 39 and summary["success_rate"] < 0.05
    assert summary["last_run"]["warnings"] == summary["warnings"] and summary["last_run"]["held_back"] >= 39
    assert crawld.get("changes") == [] and copies(crawld) == before == crawld.mirrored("mirror")

    site.routes, site.otherwise = good, otherwise
    summary = crawld.crawl(recrawl=True)
    assert (summary["warnings"], summary["stale"], crawld.get("changes")) == ([], 0, [])
    assert copies(crawld) == before == crawld.mirrored("mirror") and before.keys() == expected
    assert sorted(url for url in crawld.archived("warc") if url in expected) == sorted(expected)
    assert other.log == [] and crawld.problems() == []


@pytest.mark.each_store
@pytest.mark.parametrize("keep_bodies", [True, False])
@pytest.mark.parametrize("name", [word, str])
def test_a_placeholder_inside_the_sites_own_design_is_held_back(crawld, site, keep_bodies, name):
    for number in range(12):
        site.routes[f"/{number}"] = article("Shop", f"This is page {name(number)}", range(12), design=MENU)
    crawld.crawl(site.url("/0"), keep_bodies=keep_bodies)
    for number in range(1, 7):
        site.routes[f"/{number}"] = lambda _: article("Shop", f"This page is down: {time.time()}", range(12), MENU)
    site.routes["/9"] = article("Shop", "Quite another text", range(12), design=MENU)
    assert crawld.recrawl() == {"/9": "changed"}
    assert only(crawld.get("runs")[-1], "held_back")["count"] == 6 and crawld.problems() == []


@pytest.mark.parametrize("keep_bodies", [True, False])
@pytest.mark.parametrize("name", [word, str])
def test_a_true_redesign_goes_through_in_the_same_night(crawld, site, keep_bodies, name):
    fill(site, name=name, design="<h1>Old</h1>{}<p>An old footer")
    crawld.crawl(site.url(), keep_bodies=keep_bodies)
    fill(site, 44, name=name, design=MENU)
    assert sorted(crawld.recrawl().values()) == ["changed"] * 40 + ["new"] * 4
    summary = crawld.crawl(recrawl=True)
    assert (summary["warnings"], summary["ok"], crawld.get("changes")) == ([], 44, [])


@pytest.mark.parametrize("kind", ["text/html", "application/json"])
def test_pages_that_differ_only_in_numbers_can_all_change(crawld, site, kind):
    def publish(price):
        site.routes = {f"/{n}": response(f'{{"price": {price + 100 * n}}}', kind=kind) for n in range(10)}

    publish(1)
    crawld.crawl(*map(site.url, site.routes))
    publish(2)
    assert list(crawld.recrawl().values()) == ["changed"] * 10


def test_duplicates_can_all_change(crawld, site):
    site.otherwise = article("One page", "Under many names", range(10))
    crawld.crawl(site.url())
    site.otherwise = article("Still one", "With new words", range(10))
    assert list(crawld.recrawl().values()) == ["changed"] * 11


def test_a_site_that_moves_is_followed_in_the_same_night(crawld, site, new_site):
    other = new_site()
    fill(site, 12)
    crawld.crawl(site.url(), private_addresses="always")
    expected = fill(other, 14)
    site.routes, site.otherwise = {"/robots.txt": response(status=404)}, lambda r: redirect(other.url(r.target), 301)
    summary = crawld.crawl(recrawl=True)
    assert (summary["warnings"], summary["last_run"]["moved"], summary["last_run"]["new"]) == ([], 12, 14)
    assert crawld.pages() == expected == index_from_changes(crawld)


@pytest.mark.parametrize("there", [response(status=404), maintenance], ids=["nothing", "a parked page"])
def test_a_move_to_where_the_pages_are_not_is_held_back(crawld, site, new_site, there):
    other, expected = new_site(), fill(site, 12)
    crawld.crawl(site.url(), private_addresses="always")
    good, other.otherwise = dict(site.routes), there
    site.routes, site.otherwise = {"/robots.txt": response(status=404)}, lambda r: redirect(other.url(r.target), 301)
    for _ in range(2):
        assert only(crawld.crawl(recrawl=True), "held_back")["count"] == 12
        assert crawld.get("changes") == [] and crawld.pages() == expected
    site.routes |= good
    other.log.clear()
    summary = crawld.crawl(recrawl=True)
    assert (summary["warnings"], summary["ok"], other.log, crawld.problems()) == ([], 12, [], [])


def test_short_pages_can_all_be_rewritten(crawld, site):
    def publish(day):
        for n in range(10):
            site.routes[f"/{n}"] = article(
                word(n), f"Today: {word(day + n)} {word(day * n)} {word(day - n)}", range(10)
            )

    publish(100)
    crawld.crawl(site.url("/0"))
    publish(5000)
    assert list(crawld.recrawl().values()) == ["changed"] * 10


def test_records_can_all_change_one_word_and_their_numbers(crawld, site):
    def publish(state, queue):
        texts = (f'{{"status": "{state}", "queue": {queue + n}}}' for n in range(10))
        site.routes = {f"/{n}": response(text, kind="application/json") for n, text in enumerate(texts)}

    publish("open", 100)
    crawld.crawl(*map(site.url, site.routes))
    publish("closed", 200)
    assert list(crawld.recrawl().values()) == ["changed"] * 10


def test_a_small_edit_reaches_the_feed_before_the_run_ends(crawld, site):
    site.routes = {"/": article("Home", "The price of this thing is 5", ["/last"]), "/last": page()}
    crawld.crawl(site.url())
    site.routes["/"], seen = article("Home", "The price of this thing is 6", ["/last"]), []
    site.routes["/last"] = lambda _: seen.extend(crawld.get("changes")) or page()
    crawld.recrawl()
    assert [change["url"] for change in seen] == [site.url()]


@pytest.mark.parametrize(
    ("night", "nights_held", "change"),
    [
        ("404", 1, "gone"),
        ("Disallow", 3, "removed"),
        ("noindex", 3, "removed"),
        ("302 to a notice", 7, "moved"),
        ("no body", 7, "changed"),
        ("a maintenance page", 7, "gone"),
    ],
)
def test_a_loss_that_lasts_is_accepted(crawld, site, new_site, calendar, night, nights_held, change):
    expected = fill(site, 8)
    crawld.crawl(site.url(), keep_versions=1)
    BAD_NIGHTS[night](site, new_site())
    for calendar.days in range(1, nights_held + 1):
        assert crawld.recrawl() == {}
    calendar.days += 1
    summary = crawld.crawl(recrawl=True)
    assert {c["url"] for c in crawld.get("changes") if c["change"] == change} == expected
    assert "held_back" not in codes(summary) and index_from_changes(crawld) == crawld.pages()
    crawld.recrawl()
    assert crawld.why(site.url("/1"))["versions"][0]["title"] == f"On {word(1)}" and crawld.problems() == []


def test_many_runs_in_one_bad_night_accept_nothing_and_store_no_more(crawld, site):
    fill(site, 8)
    crawld.crawl(site.url(), keep_versions=1)
    BAD_NIGHTS["a maintenance page"](site, None)
    sizes = [crawld.recrawl() or crawld.json("verify")[0]["answers"] for _ in range(2)]
    assert [crawld.recrawl() for _ in range(6)] == [{}] * 6 and crawld.json("verify")[0]["answers"] == sizes[1]
    assert "Back soon" in crawld.run("show", site.url("/1"), "--suspect").stdout
    assert word(1) in crawld.run("show", site.url("/1")).stdout


@pytest.mark.each_store
@pytest.mark.parametrize(
    ("night", "change"),
    [
        ("404", "gone"),
        ("Disallow", "removed"),
        ("301 to another site, with a return address", "moved"),
        ("205", "changed"),
    ],
)
def test_accept_applies_what_was_held_back(crawld, site, new_site, night, change):
    fill(site, 8)
    crawld.crawl(site.url())
    BAD_NIGHTS[night](site, new_site())
    crawld.recrawl()
    asked = len(site.log)
    assert crawld.post("accept", job="default")["accepted"] == 8 and len(site.log) == asked
    assert [each["change"] for each in crawld.get("changes")] == [change] * 8
    assert "held_back" not in codes(crawld.crawl()) and crawld.post("accept", job="default")["accepted"] == 0
    assert index_from_changes(crawld) == crawld.pages() and crawld.problems() == []


@pytest.mark.parametrize(("night", "change"), [("404", "gone"), ("noindex", "removed"), ("no body", "changed")])
def test_hold_back_can_be_switched_off(crawld, site, night, change):
    fill(site, 8)
    crawld.crawl(site.url(), hold_back=False)
    BAD_NIGHTS[night](site, None)
    assert list(crawld.recrawl().values()) == [change] * 8


def test_robots_txt_is_obeyed_at_once(crawld, site):
    fill(site, 8)
    crawld.crawl(site.url())
    forbidding(site, None)
    site.log.clear()
    assert crawld.recrawl() == {} and site.targets == []
    assert "robots.txt" in crawld.why(site.url("/1"))["held_back"]


@pytest.mark.parametrize(
    "blank", [response(), response("<html><body> </body></html>"), response(status=204)], ids=range(3)
)
def test_one_good_page_that_turns_blank_keeps_its_copy(crawld, site, blank):
    fill(site, 8)
    crawld.crawl(site.url())
    site.routes["/7"] = blank
    assert crawld.recrawl() == {} and only(crawld.get("runs")[-1], "held_back")["examples"] == [site.url("/7")]
    assert [row["title"] for row in crawld.rows("title", "stale") if row["stale"]] == [f"On {word(7)}"]


def test_a_held_page_is_not_confirmed_by_the_placeholders_304(crawld, site):
    fill(site, 8, ETag='"1"')
    crawld.crawl(site.url())
    placeholder = article("Back soon", "Maintenance", ETag='"1"')
    site.routes, site.otherwise = {}, placeholder
    crawld.recrawl()
    site.otherwise = lambda request: NOT_MODIFIED if "if-none-match" in request.headers else placeholder
    assert crawld.crawl(recrawl=True)["stale"] == 8


def test_a_small_site_and_a_list_of_small_sites_are_held_back_too(crawld, new_site):
    small, sites = new_site(), [new_site() for _ in range(6)]
    fill(small, 3)
    for number, site in enumerate(sites):
        site.routes["/"] = article(word(number), word(number))
    crawld.crawl(small.url(), job="small")
    crawld.crawl(*(site.url() for site in sites), job="list")
    for site in (small, *sites):
        site.routes, site.otherwise = {}, article("Hotel", "Please accept our terms")
    assert [crawld.crawl(job=job, recrawl=True)["stale"] for job in ("small", "list")] == [3, 6]
    assert crawld.get("changes") == []


def test_one_sites_bad_night_holds_nothing_back_on_another(crawld, site, new_site):
    other = new_site()
    fill(site, 30), fill(other, 8)
    crawld.crawl(site.url(), other.url())
    site.routes = {}
    del other.routes["/7"]
    assert crawld.recrawl() == {"/7": "gone"}


@pytest.mark.parametrize("is_first_night_bad", [True, False])
def test_a_temporary_redirect_never_widens_the_scope_for_good(crawld, site, new_site, calendar, is_first_night_bad):
    other = new_site()
    fill(other, 8)
    site.routes["/"] = redirect(other.url() if is_first_night_bad else "/home")
    site.routes["/home"] = article("Home", "Welcome")
    crawld.crawl(site.url(), private_addresses="always")
    site.routes["/"] = redirect(other.url())
    assert crawld.recrawl() == {}
    site.routes["/"] = redirect("/home")
    other.log.clear()
    for calendar.days in (1, 2, 5):
        crawld.recrawl()
    assert other.log == [] and crawld.pages() == {site.url("/home")} == index_from_changes(crawld)


def test_a_seed_that_does_not_redirect_for_a_night_costs_no_page(crawld, site, new_site):
    real = new_site()
    expected = fill(real, 8)
    site.routes["/"] = redirect(real.url())
    crawld.crawl(site.url(), private_addresses="always")
    site.routes["/"] = maintenance
    assert "held_back" in codes(crawld.crawl(recrawl=True)) and crawld.pages() >= expected
    site.routes["/"] = redirect(real.url())
    crawld.recrawl()
    assert {row["url"] for row in crawld.rows() if not row["stale"]} == expected


@pytest.fixture
def listed(crawld, site):
    """A job with a `seed_file` of 20 URLs, crawled once."""
    urls, path = sorted(fill(site, 20)), crawld.folder / "list.csv"
    path.write_text("id,url\n" + "".join(f"{number},{url}\n" for number, url in enumerate(urls)))
    (crawld.folder / "job.toml").write_text('[jobs.default]\nseed_file = "list.csv"\nmax_depth = 0\noutput = "mirror"')
    crawld.config_path = crawld.folder / "job.toml"
    crawld.crawl()
    return path


@pytest.mark.each_store
@pytest.mark.parametrize("text", ["", "id,url\n", "ERROR 2002: Can't connect to the server\n", "three rows"])
def test_a_seed_file_that_collapses_is_held_back(crawld, site, listed, text):
    good, before = listed.read_text(), copies(crawld)
    listed.write_text("".join(good.splitlines(keepends=True)[:4]) if text == "three rows" else text)
    for _ in range(2):
        summary = crawld.crawl(recrawl=True)
        assert only(summary, "held_back")["count"] == summary["stale"] >= 17
        assert crawld.get("changes") == [] and copies(crawld) == before == crawld.mirrored("mirror")
        assert sorted(row["url"] for row in crawld.rows(per_input=True, outcome="ok")) == sorted(before)
    listed.write_text(good)
    summary = crawld.crawl(recrawl=True)
    assert (summary["warnings"], summary["stale"], crawld.get("changes")) == ([], 0, [])
    assert len(crawld.rows(per_input=True)) == 20 and crawld.problems() == []


@pytest.mark.parametrize("way", ["lasting", "accept"])
def test_a_seed_file_that_has_truly_shrunk_is_accepted(crawld, site, listed, calendar, way):
    listed.write_text("".join(listed.read_text().splitlines(keepends=True)[:4]))
    assert crawld.recrawl() == {}
    if way == "accept":
        crawld.post("accept", job="default")
    else:
        calendar.days = 7
        crawld.recrawl()
    assert [change["change"] for change in crawld.get("changes")] == ["removed"] * 17
    assert len(crawld.rows(per_input=True)) == len(crawld.pages()) == 3 and crawld.crawl(recrawl=True)["warnings"] == []


def cancel_after(crawld, site, responses, otherwise):
    """Recrawls, and cancels the run when so many requests have been answered and recorded."""
    site.routes, count = {"/robots.txt": robots("")}, itertools.count()
    site.otherwise = lambda request: otherwise if next(count) < responses else stall()(request)
    process = crawld.start("crawl", "--recrawl", "--set=per_host=1")
    wait_for(lambda: crawld.get("status")["jobs"]["default"]["failed"] == responses)
    crawld.run("cancel", "default")
    process.wait()


def test_a_run_that_is_too_short_to_judge_by_accepts_no_loss(crawld, site):
    pages = fill(site, 12)
    crawld.crawl(*pages)
    cancel_after(crawld, site, 3, response(status=404))
    assert crawld.pages() == pages and crawld.problems() == []
    fill(site, 12)
    assert crawld.recrawl() == {}


def test_a_new_page_that_is_held_back_obeys_a_new_exclude(crawld, site):
    pages = fill(site, 12)
    crawld.crawl(site.url())
    site.routes, site.otherwise = {}, article("For sale", "This domain is for sale.", ["/buy"])
    site.routes["/robots.txt"] = robots("")
    crawld.recrawl()
    assert crawld.outcomes()["/buy"] == "held_back"
    crawld.crawl(exclude=["/buy"])
    crawld.post("accept", job="default")
    assert set(crawld.outcomes().values()) == {"soft_404", "excluded"} and len(crawld.get("changes")) == len(pages)
    assert crawld.pages() == set() and crawld.outcomes()["/buy"] == "excluded" and crawld.problems() == []
