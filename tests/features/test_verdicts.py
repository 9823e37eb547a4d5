"""Each run says what it may have missed, and a healthy one says nothing."""

import json
import re
import sys

import pytest

from crawld.engine.runs import seeding
from crawld.model.records import SEED_ADDED, SeedOptions, Source
from crawld.seeds.seed_file import fingerprint
from tests.support.certificates import Certificate
from tests.support.nights import NOT_MODIFIED, article, codes, fill, only, word
from tests.support.sites import page, redirect, response, robots

SHELLS = [
    '<div id="root"></div><script src="/app.js"></script>',
    '<title>App</title><noscript>You need to enable JavaScript.</noscript><div id="app"></div><script src=a></script>',
    '<a href="/">Home</a><app-root>Loading...</app-root><script src="/main.js"></script>',
    "<p>正在加载…</p><script>start()</script>",
]
NO_SHELLS = [
    "<p>Back at noon.</p><script src=/analytics.js></script>",
    '<img src="/photo.jpg"><script src=/analytics.js></script>',
    '<meta http-equiv="refresh" content="0; url=/"><script>location="/"</script>',
    '<script type="application/ld+json">{}</script>',
    '<div id="root"><h1>Rendered on the server</h1></div><script src="/app.js"></script>',
]


def cached(reply):
    return lambda request: NOT_MODIFIED if "if-none-match" in request.headers else reply


def test_a_healthy_site_with_the_usual_blemishes_has_no_finding(crawld, site):
    fill(site)
    site.routes |= {
        "/robots.txt": robots("User-agent: *\nDisallow: /private"),
        "/39": page("/dead", "/private", "/old", "/cart", "/staff", "/film", "/print", "/empty"),
        "/old": redirect("/1", 301),
        "/cart": page(X_Robots_Tag="noindex"),
        "/staff": response(status=403),
        "/film": response("x", kind="video/mp4"),
        "/print": page(X_Robots_Tag="nofollow"),
        "/empty": response(),
    }
    for summary in (crawld.crawl(site.url()), crawld.crawl(recrawl=True)):
        assert (summary["warnings"], summary["hints"]) == ([], [])


@pytest.mark.parametrize("source", SHELLS + NO_SHELLS, ids=range(9))
def test_a_page_that_needs_javascript_is_named_in_each_run(crawld, site, source):
    site.routes["/"] = cached(response(source, ETag='"1"'))
    for summary in (crawld.crawl(site.url()), crawld.crawl(recrawl=True)):
        assert codes(summary) == ["needs_javascript"] * (source in SHELLS)
        assert all("JavaScript" in each["advice"] and each["examples"] == [site.url()] for each in summary["warnings"])


@pytest.mark.parametrize("setting", [{"watch": [".prise"]}, {"extract": {"price": ".prise"}}], ids=["watch", "extract"])
@pytest.mark.parametrize("is_set_later", [True, False])
def test_a_selector_that_matches_nothing_is_a_warning_in_each_run(crawld, site, setting, is_set_later):
    site.routes["/"] = cached(response('<p class="price">5', ETag='"1"'))
    crawld.crawl(site.url(), **{} if is_set_later else setting)
    for _ in range(2):
        [warning] = crawld.crawl(recrawl=True, **setting)["warnings"]
        assert warning["code"] == "selector" and "matches nothing" in warning["advice"]
    assert "if-none-match" in site.requests()[-1].headers


def test_a_class_that_is_renamed_is_a_warning_and_a_page_without_it_is_none(crawld, site, new_site):
    other = new_site()
    for each in (site, other):
        each.routes = {"/": page("/item"), "/item": response('<title>Item</title><p class="price">5')}
    summary = crawld.crawl(site.url(), other.url(), watch=[".price"], ignore=[".banner"])
    assert (codes(summary), codes(summary, "hints")) == ([], ["selector"])
    other.routes["/item"] = response('<title>Item</title><p class="cost">6')
    assert crawld.crawl(recrawl=True)["warnings"][0]["examples"] == [other.origin]
    site.routes = other.routes
    assert [crawld.crawl(recrawl=True)["warnings"][0]["selector"] for _ in range(2)] == [".price"] * 2


def test_a_seed_that_is_noindex_exits_1_with_the_setting_that_fixes_it(crawld, site):
    expected = fill(site, 6, X_Robots_Tag="noindex, nofollow")
    site.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /5")
    said = crawld.run("crawl", site.url(), "--delay=0", "--set=log_format=text", status=1).stderr
    _, first_line = said[said.index("Run 1 of default has finished with 1 warning") :].splitlines()[:2]
    assert "WARNING" in first_line and "--set robots_meta=false" in said
    [warning] = crawld.json("status")[0]["jobs"]["default"]["warnings"]
    assert (warning["examples"], warning["set"]) == ([site.url()], {"robots_meta": False})
    assert crawld.crawl(**warning["set"])["warnings"] == [] and crawld.pages() == expected - {site.url("/5")}


def test_robots_meta_can_be_on_while_robots_is_off(crawld, site):
    site.routes = {
        "/robots.txt": robots("User-agent: *\nDisallow: /"),
        "/": page("/a"),
        "/a": page(X_Robots_Tag="none"),
    }
    crawld.crawl(site.url(), robots=False, robots_meta=True)
    assert crawld.outcomes() == {"/": "ok", "/a": "noindex"}


def test_a_seed_is_named_for_what_its_redirects_end_in(crawld, site):
    site.routes = {"/": page(), "/short": redirect("/hop"), "/hop": redirect("/dead")}
    warning = only(crawld.crawl(site.url(), site.url("/short")), "seed_failed")
    assert (warning["count"], warning["examples"]) == (1, [site.url("/short")]) and "404" in warning["advice"]


def test_a_seed_that_says_nofollow_is_a_warning(crawld, site):
    fill(site, 6, X_Robots_Tag="nofollow")
    assert only(crawld.crawl(site.url()), "nofollow")["set"] == {"robots_meta": False}


def test_a_site_that_is_mostly_noindex_is_a_warning(crawld, site):
    fill(site, 21)
    site.routes |= {f"/{number}": page(X_Robots_Tag="noindex") for number in range(10, 21)}
    [warning] = crawld.crawl(site.url())["warnings"]
    assert (warning["code"], warning["count"], len(warning["examples"])) == ("noindex", 11, 5)
    assert warning["advice"].startswith("11 pages are marked noindex") and warning["set"] == {"robots_meta": False}


def test_failures_warn_when_they_are_many_or_leave_a_copy_stale(crawld, site):
    fill(site)
    site.routes["/39"] = response(status=500)
    summary = crawld.crawl(site.url(), retries=0)
    assert (codes(summary), codes(summary, "hints")) == ([], ["failed"])
    site.routes["/38"] = response(status=403)
    assert [(each["code"], each["count"]) for each in crawld.crawl(recrawl=True)["warnings"]] == [("failed", 2)]


def test_an_origin_that_is_given_up_and_a_trap_are_warnings(crawld, site, new_site):
    dead = new_site()
    dead.stop()
    site.routes["/robots.txt"] = robots("")
    site.otherwise = lambda r: page(f"/calendar/{int(r.target.rpartition('/')[2] or 0) + 1}", text="No events")
    summary = crawld.crawl(site.url(), dead.url(), trap_budget=5)
    assert codes(summary) == ["given_up", "seed_failed", "trap"] and summary["warnings"][0]["examples"] == [dead.origin]


def test_wasted_requests_get_an_exclude_that_loses_no_page(crawld, site):
    def wiki(request):
        name, _, action = request.target.removeprefix("/w.php?id=").partition("&do=")
        actions = [f"/w.php?id={name}&do={each}" for each in ("backlink", "history", "print", "index")]
        if action == "index":  # the only way to one page
            return page("/w.php?id=orphan", X_Robots_Tag="noindex")
        if action:
            return page(X_Robots_Tag="noindex")
        return article(name, name, [*actions, f"/tmp/{name}.bak", *(f"/w.php?id={word(n)}" for n in range(12))])

    site.otherwise = lambda request: wiki(request) if request.target.startswith("/w.php") else response(status=404)
    first = crawld.crawl(site.url(f"/w.php?id={word(0)}"), exclude=["secret"])
    hint, pages = only(first, "wasted_requests"), crawld.pages()
    assert first["warnings"] == [] and hint["count"] == 13 * 4 and hint["set"]["exclude"][0] == "secret"
    assert not [url for url in pages for pattern in hint["set"]["exclude"] if re.search(pattern, url)]
    second = crawld.crawl(site.url(f"/w.php?id={word(0)}"), job="second", **hint["set"])
    assert {row["url"] for row in crawld.rows(job="second")} == pages and len(pages) == 13
    assert second["last_run"]["requests"] == first["last_run"]["requests"] - hint["count"]
    assert [each["examples"] for each in second["hints"]] == [["exclude: secret"]]


def test_a_seed_file_with_bad_lines_is_a_warning(crawld, site):
    site.otherwise = page()
    (crawld.folder / "list.txt").write_text(f"{site.url()}\nhtp:/typo\n")
    assert only(crawld.crawl(seed_file=crawld.folder / "list.txt"), "seed_file")["examples"][0].startswith("line 2")
    assert crawld.crawl(recrawl=True)["warnings"] == []


def test_the_verdict_is_in_the_log_in_notices_and_in_the_exit_status(crawld, site, new_site):
    hook = new_site()
    hook.otherwise = response()
    fill(site, 8)
    crawld.run("crawl", site.url(), "--delay=0", "--strict", f"--set=webhook={hook.url()}")
    site.routes["/7"] = response()
    logged = list(map(json.loads, crawld.run("crawl", "--recrawl", "--strict", status=3).stderr.splitlines()))
    by_event = {line["event"]: line for line in logged}
    assert (by_event["run_warning"]["code"], by_event["run_finished"]["warnings"]) == ("held_back", ["held_back"])
    assert [codes(json.loads(request.body)) for request in hook.log] == [[], ["held_back"]]
    assert [codes(run) for run in crawld.json("runs")] == [[], ["held_back"]]
    assert "idle, run 2, with 1 warning\n  WARNING    1 page turned blank" in crawld.run("status").stdout
    assert "turned blank" in crawld.run("report", "-o", "-").stdout
    assert "1 page" in crawld.run("accept", "default").stdout
    crawld.run("crawl", "--strict")


def test_a_command_that_ends_a_run_tells_its_warning_in_a_sentence(crawld, site):
    fill(site, 8)
    crawld.crawl(site.url())
    site.routes = {}
    crawld.recrawl()
    told = crawld.run("accept", "default").stderr
    assert told.startswith("crawld: warning: 1 seed gave no page") and "run_warning" not in told


def test_an_output_that_fails_is_in_the_verdict_and_in_the_notice(crawld, site):
    fill(site, 2)
    (crawld.folder / "out").write_text("in the way")
    script = "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())"
    notices = crawld.folder / "notices"
    summary = crawld.crawl(
        site.url(), output=str(crawld.folder / "out"), on_finish=[sys.executable, "-c", script, str(notices)]
    )
    for verdict in (summary, summary["last_run"], json.loads(notices.read_text())):
        assert [(each["code"], each["output"]) for each in verdict["warnings"]] == [("output_behind", "output")]
    (crawld.folder / "out").unlink()
    assert crawld.crawl()["warnings"] == crawld.get("runs")[-1]["warnings"] == []


def test_pages_that_a_processor_dropped_are_a_warning(crawld, site):
    fill(site, 3)
    (crawld.folder / "mine.py").write_text("def handle(page):\n    assert page['depth'] == 0\n")
    assert crawld.start("crawl", site.url(), "--delay=0", "--set=processor=mine:handle", "--strict").wait() == 3
    summary = json.loads(crawld.log.splitlines()[-1])
    assert (only(summary, "processor_failed")["count"], codes(summary["last_run"])) == (2, ["processor_failed"])


def test_the_advice_never_excludes_the_pages_that_it_warns_of(crawld, site):
    site.routes = {"/": page(*(f"/p/{n}" for n in range(29)))}
    site.routes |= {f"/p/{n}": page(X_Robots_Tag="noindex") for n in range(29)}
    summary = crawld.crawl(site.url())
    advised = {key: value for each in summary["warnings"] + summary["hints"] for key, value in each["set"].items()}
    assert crawld.crawl(recrawl=True, **advised)["pages"] == 30


def test_a_shell_with_a_footer_needs_javascript(crawld, site):
    shell = '<noscript>You need to enable JavaScript.</noscript><div id="main-app"></div><script src="a.js"></script>'
    site.routes["/"] = response(f"<title>App</title><body>{shell}<footer>© A firm</footer>")
    assert codes(crawld.crawl(site.url())) == ["needs_javascript"]


@pytest.mark.each_store
def test_a_seed_file_that_is_out_of_reach_before_its_end(crawld, site):
    site.tree(2)
    crawld.crawl(site.url())
    listed = crawld.folder / "list.txt"
    listed.write_text(site.url("/listed"))
    with crawld.opened() as state, state.committer.transaction() as work:
        seeding.open_source(
            work.writer("default"), Source.of(str(listed), SEED_ADDED, fingerprint(listed), SeedOptions())
        )
    listed.unlink()
    assert codes(crawld.crawl(recrawl=True)) == ["seed_file"]


def test_a_partial_run_still_tells_of_what_was_cancelled(crawld, site):
    site.tree(3, branches=0)
    crawld.post("add", urls=[site.url("/1"), site.url("/2")])
    crawld.post("cancel", job="default")
    assert only(crawld.crawl(site.url()), "cancelled")["count"] == 2
    crawld.post("retry")
    assert codes(crawld.crawl()) == []


@pytest.mark.parametrize("fault", ["broken off", "nested too deeply"])
def test_a_sitemap_that_is_not_read_whole(crawld, site, fault):
    site.routes = {"/robots.txt": robots("Sitemap: /0.xml"), "/": page(), "/a": page(title="A")}
    for depth in range(9):
        index = f"<sitemapindex><sitemap><loc>/{depth + 1}.xml</loc></sitemap></sitemapindex>"
        broken = "<urlset><url><loc>/a</loc></url><url><br><b>Fatal error</b>"
        site.routes[f"/{depth}.xml"] = response(broken if fault == "broken off" else index, kind="text/xml")
    assert codes(crawld.crawl(site.url())) == ["sitemap_cut"]


def test_pages_whose_host_may_no_longer_be_reached(crawld, site, new_site):
    other = new_site()
    site.routes["/"], other.routes["/"] = page(other.url()), page(title="Other")
    crawld.crawl(site.url(), scope="any", private_addresses="always")
    summary = crawld.crawl(recrawl=True, private_addresses="seeds")
    assert codes(summary) == ["failed"] and only(summary, "failed")["examples"] == [other.url()]


def test_pages_that_a_redesign_takes_out_of_the_watch_are_a_warning_until_it_is_fixed(crawld, site):
    fill(site, 10, design="<main>{}</main>")
    site.routes["/9"] = article("Never watched", "It has no main.")
    assert codes(crawld.crawl(site.url(), watch="main")) == []
    site.routes["/2"] = article(f"On {word(2)}", f"All about {word(2)}.", ["/9"], design="<div id=new>{}</div>")
    for price in ("", "500"):
        site.routes["/3"] = article(f"On {word(3)}", f"All about {word(3)}. {price}", design="<div id=new>{}</div>")
        found = only(crawld.crawl(recrawl=True), "selector")
        assert (found["setting"], sorted(found["examples"])) == ("watch", [site.url("/2"), site.url("/3")])
    assert only(crawld.crawl(recrawl=True, user_agent="another"), "selector")["count"] == 2
    assert codes(crawld.crawl(recrawl=True, watch=["main", "#new"])) == []
    assert codes(crawld.crawl(recrawl=True, watch="#new")) == []


@pytest.mark.parametrize("design", ["{}", "<main>{}</main>"])
def test_a_bad_night_leaves_no_mark_on_pages_that_come_back_unchanged(crawld, site, design):
    fill(site, 10, design="<main>{}</main>")
    site.routes["/9"] = article("Never watched", "It has no main.")
    good = dict(site.routes)
    crawld.crawl(site.url(), watch="main")
    site.routes = dict.fromkeys(good, article("Maintenance", "We will be back soon.", design=design))
    assert "held_back" in codes(crawld.crawl(recrawl=True))
    site.routes = good
    assert codes(crawld.crawl(recrawl=True)) == []


def test_a_typing_error_in_json_links_is_a_warning_and_its_fix_needs_no_recrawl(crawld, site):
    def negotiated(body):
        as_data = response(body, kind="application/json")
        return lambda request: as_data if request.headers["accept"].startswith("application/json") else page()

    site.routes = {"/1": negotiated('{"next": "/2"}'), "/2": negotiated('{"next": null}')}
    found = crawld.crawl(site.url("/1"), json_links="nextPage")["warnings"]
    assert [(each["code"], each["setting"]) for each in found] == [("selector", "json_links")]
    assert codes(crawld.crawl(json_links="next")) == [] and crawld.pages() == {site.url("/1"), site.url("/2")}
    for number, expression in enumerate(("next", "next.href", "absent || ''")):
        assert codes(crawld.crawl(site.url("/2"), job=f"last{number}", json_links=expression)) == []
    crawld.crawl(site.url("/1"), job="late")
    assert crawld.crawl(job="late", json_links="next")["pages"] == 2


def test_the_causes_of_a_warning_add_up(crawld, site):
    site.routes = {f"/{status}": response(status=status) for status in (400, 401, 403, 404, 410)}
    summary = crawld.crawl(*map(site.url, site.routes))
    assert ", 2 otherwise." in only(summary, "seed_failed")["advice"]


def test_a_seed_that_fails_with_the_rest_of_its_site_is_told_once(crawld, site):
    site.routes = {"/": page("/a", "/b"), "/a": page(text="A"), "/b": page(text="B")}
    crawld.crawl(site.url())
    site.routes["/"] = response(status=500)
    assert "seed_failed" in codes(crawld.crawl(recrawl=True, retries=0))
    site.routes["/a"] = response(status=500)
    summary = crawld.crawl(recrawl=True, retries=0)
    assert codes(summary) == ["failed"] and site.url() in only(summary, "failed")["examples"]


def test_an_expired_certificate_is_not_for_ca_file_to_fix(crawld, new_site, tmp_path):
    root = Certificate("root")
    site = new_site("127.0.0.1", Certificate("leaf", root, host="127.0.0.1", days=-1).context(tmp_path))
    warnings = str(crawld.crawl(site.url(), ca_file=root.saved(tmp_path))["warnings"])
    assert "expired" in warnings and "ca_file" not in warnings


def test_a_pattern_that_matches_nothing_gets_a_hint(crawld, site):
    site.routes = {"/": page("/%E6%96%B0%E9%97%BB/1", "/a?print=1"), "/a?print=1": page()}
    summary = crawld.crawl(site.url(), exclude=["/新闻/", "/a?print"], priority=["^/a"])
    [hint] = summary["hints"]
    assert (hint["code"], hint["examples"]) == ("unmatched_pattern", ["exclude: /a?print", "priority: ^/a"])


@pytest.mark.parametrize(
    ("markup", "warnings", "hints"),
    [
        ("<div id=root></div><script src=/app.js></script>", ["needs_javascript"], []),
        ("<p>Notices<script>document.write('<a href=/list_2>Next</a>')</script>", [], ["may_need_javascript"]),
        ("<p>Notices<script src=/counter.js></script>", [], []),
    ],
)
def test_scripts_under_a_menu_get_a_finding_if_they_hold_content(crawld, site, markup, warnings, hints):
    site.routes["/"] = response("".join(f"<a href=/{number}>Section {number}</a> " for number in range(6)) + markup)
    summary = crawld.crawl(site.url(), max_depth=0)
    assert (codes(summary), [hint["code"] for hint in summary["hints"]]) == (warnings, hints)
