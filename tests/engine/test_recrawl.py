"""What is new, what changed and what is gone."""

import gzip
import json
import sys
import time

import pytest

from crawld.exceptions import PrunedError
from tests.support.nights import NOT_MODIFIED, index_from_changes
from tests.support.sites import in_turn, page, redirect, response, robots, then_close


def tagged(tag, *links, **content):
    return lambda r: NOT_MODIFIED if r.headers.get("if-none-match") == tag else page(*links, ETag=tag, **content)


@pytest.mark.parametrize(
    ("header", "value", "question"),
    [
        ("ETag", 'W/"v1"', "if-none-match"),
        ("ETag", "v1\xe9", "if-none-match"),
        ("Last_Modified", "Monday, 06-Jan-25 10:00:00 GMT", "if-modified-since"),
    ],
)
def test_validators_go_back_byte_for_byte(crawld, site, header, value, question):
    site.routes["/"] = in_turn(page(title="Kept", **{header: value}), NOT_MODIFIED)
    crawld.crawl(site.url())
    assert crawld.recrawl() == crawld.recrawl() == {}
    assert [request.headers.get(question) for request in site.requests()] == [None, value, value]
    assert crawld.rows("title", "stale", "status") == [{"title": "Kept", "stale": False, "status": 200}]


def test_the_same_body_under_a_useless_etag_is_unchanged(crawld, site):
    site.routes["/"] = lambda _: response(
        gzip.compress(b"<p>ok", mtime=len(site.log)), Content_Encoding="gzip", ETag='"v-gzip"'
    )
    crawld.crawl(site.url())
    assert crawld.recrawl() == {}


def test_pages_behind_an_unchanged_page_and_orphans_are_visited(crawld, site):
    site.routes = {"/": tagged("r", "/c"), "/c": tagged("1", "/orphan", "/dead"), "/orphan": page(text="old")}
    crawld.crawl(site.url())
    site.routes |= {"/c": tagged("2"), "/orphan": page("/fresh", text="new"), "/fresh": page()}
    assert crawld.recrawl() == {"/c": "changed", "/orphan": "changed", "/fresh": "new"}
    assert len(site.requests("/dead")) == 1 and len(crawld.pages()) == 4


BEFORE = """<title>T</title><!-- 1 --><script>t=1</script><input type=hidden value=1><p class=a>Some text</p>
<a href="/?csrf_token=1&utm_source=a">x</a><div id=ad>Buy</div><main>Price 5</main><i>Seen 10 times</i>"""


@pytest.mark.parametrize("keep_bodies", [True, False])
@pytest.mark.parametrize(
    ("old", "new", "settings", "is_change"),
    [
        ("1", "2", {"ignore_text": [r"Seen \d+"]}, False),
        ("<p class=a>Some text", "\n <p class=b>\tSome\n  <b>text</b>", {}, False),
        ("<title>T", "<title>U", {}, True),
        ("Some", "More", {}, True),
        ('href="/?', 'href="/?page=2&', {}, True),
        ("Buy", "<a href=/sell>Sell</a>", {"ignore": ["#ad"]}, False),
        ("Some", "More", {"watch": ["main"]}, False),
        ("Price 5", "Price 6", {"watch": ["main"]}, True),
    ],
)
def test_only_real_changes_count(crawld, site, old, new, settings, is_change, keep_bodies):
    site.routes["/"] = in_turn(response(BEFORE), response(BEFORE.replace(old, new)))
    crawld.crawl(site.url(), max_depth=0, keep_bodies=keep_bodies, **settings)
    assert crawld.recrawl() == ({"/": "changed"} if is_change else {})
    assert len(crawld.why(site.url())["versions"]) == 1 + (is_change or keep_bodies)


@pytest.mark.parametrize("keep_bodies", [True, False])
def test_changing_the_settings_raises_no_change(crawld, site, keep_bodies):
    site.routes["/"] = lambda _: response(f"{BEFORE}<!-- {len(site.log)} -->")
    crawld.crawl(site.url(), max_depth=0, keep_bodies=keep_bodies)
    for settings in ({"ignore": ["#ad"]}, {"watch": ["main"]}, {"keep_bodies": not keep_bodies}, {"watch": []}):
        assert crawld.recrawl(**settings) == {}


def test_other_files_compare_by_their_bytes(crawld, site):
    site.routes["/"] = in_turn(robots("a b"), robots("a  b"))
    crawld.crawl(site.url())
    assert [crawld.recrawl(), crawld.recrawl()] == [{"/": "changed"}, {}]


def test_gone_means_gone_and_the_changes_add_up_to_the_export(crawld, site):
    expected, good = site.tree(14, branches=13), dict(site.routes)
    crawld.crawl(site.url())
    site.routes |= {
        "/robots.txt": robots("User-agent: *\nDisallow: /7"),
        "/1": response(status=404),
        "/2": response(status=410),
        "/3": redirect("/new", 301),
        "/new": page(),
        "/4": response(status=500),
        "/5": response(status=403),
        "/6": redirect("/", 302),
        "/8": page(X_Robots_Tag="noindex"),
    }
    changes = crawld.recrawl(exclude=["/9$"])
    assert changes == {"/1": "gone", "/2": "gone", "/3": "moved", "/new": "new"} | dict.fromkeys(
        ["/7", "/8", "/9"], "removed"
    )
    details = {c.get("reason") or c.get("final_url") for c in crawld.get("changes")}
    assert details == {None, "forbidden", "noindex", "excluded", site.url("/new")}
    assert {row["url"] for row in crawld.rows() if row["stale"]} == {site.url(path) for path in ("/4", "/5", "/6")}
    assert index_from_changes(crawld) == crawld.pages()
    assert crawld.recrawl() == {} and crawld.outcomes()["/1"] == "http_404"

    site.routes = good
    assert crawld.recrawl(exclude=[]) == dict.fromkeys(["/1", "/2", "/3", "/7", "/8", "/9"], "new") | {"/new": "gone"}
    assert index_from_changes(crawld) == crawld.pages() == expected
    crawld.post("purge", job="default", match=r"/1\d?$")
    assert index_from_changes(crawld) == crawld.pages() and len(crawld.pages()) == 9
    crawld.post("purge", job="default", all=True)
    assert index_from_changes(crawld) == set() and crawld.problems() == []


@pytest.mark.parametrize("is_fixed", [True, False])
def test_a_bad_deploy_is_held_back_until_the_next_night(crawld, site, calendar, is_fixed):
    expected, good = site.tree(12), dict(site.routes)
    crawld.crawl(site.url())
    site.routes = {"/": good["/"]}
    assert crawld.recrawl() == {}
    assert crawld.get("runs")[-1]["held_back"] == 11 and crawld.pages() == expected
    calendar.days += 1
    site.routes = good if is_fixed else site.routes
    assert list(crawld.recrawl().values()) == ([] if is_fixed else ["gone"] * 11)


def test_a_site_that_is_down_for_a_night_loses_nothing(crawld, site):
    expected = site.tree(12)
    crawld.crawl(site.url())
    site.stop()
    assert crawld.recrawl() == {}
    assert crawld.pages() == expected and all(row["stale"] for row in crawld.rows())
    site.routes["/5"] = page(text="news")
    site.start()
    assert crawld.recrawl() == {"/5": "changed"}
    assert not any(row["stale"] for row in crawld.rows())


def test_history_diff_and_show(crawld, site):
    site.routes["/"] = in_turn(*(page(text=f"Price {number}") for number in range(1, 6)))
    crawld.crawl(site.url(), keep_versions=3)
    for _ in range(4):
        crawld.recrawl()
    assert [version["run"] for version in crawld.why(site.url())["versions"]] == [3, 4, 5]
    assert "-Price 4\n+Price 5\n" in crawld.run("diff", site.url()).stdout
    assert crawld.run("show", site.url(), "--run", 3, "--text").stdout == "Price 3\n"
    assert "no copy from run 2" in crawld.run("show", site.url(), "--run", 2, status=1).stderr
    assert [(run["run"], run["changed"], run["ok"]) for run in crawld.json("runs")][-1] == (5, 1, 1)
    assert crawld.problems() == []


def test_export_since_gives_just_the_pages_that_changed(crawld, site):
    site.tree(5)
    crawld.crawl(site.url())
    seq = json.loads(crawld.run("export").stderr)["seq"]
    for text in ("once", "twice"):
        site.routes |= {"/1": page(text=text), "/2": response(status=404)}
        crawld.recrawl()
    assert [row["url"] for row in crawld.rows(since=seq)] == [site.url("/1")]
    assert {row["outcome"] for row in crawld.rows(since=seq, everything=True)} == {"ok", "gone"}
    assert [change["change"] for change in crawld.get("changes", since=seq)] == ["changed", "gone", "changed"]


@pytest.mark.sqlite_only
def test_nightly_runs_reach_a_steady_size_and_a_pruned_cursor_gets_an_error(crawld, site, monkeypatch):
    night, real_time, sizes = 0, time.time, []
    monkeypatch.setattr(time, "time", lambda: real_time() + night * 86400)
    site.routes["/"] = lambda _: page(f"/of-night-{night}", f"/broken-{night}", text=f"Night {night}")
    site.otherwise = lambda r: page(text=r.target) if r.target == f"/of-night-{night}" else response(status=404)
    crawld.crawl(site.url(), keep_history="4d", keep_versions="4d")
    for night in range(1, 31):  # noqa: B007
        crawld.recrawl()
        sizes.append((len(crawld.outcomes()), len(crawld.get("runs")), (crawld.state / "crawld.db").stat().st_size))
    assert max(sizes[-10:]) <= max(sizes[:-10]) and crawld.problems() == []
    with pytest.raises(PrunedError, match="pruned"):
        crawld.get("changes", since=1)
    with pytest.raises(PrunedError, match="ahead"):
        crawld.get("changes", since=10**6)


def test_adaptive_revisits_skip_calm_pages_but_heed_lastmod(crawld, site, monkeypatch):
    night, real_time, lastmod = 0, time.time, "2001-01-01"
    monkeypatch.setattr(time, "time", lambda: real_time() + night * 86400)
    site.routes = {"/robots.txt": robots("Sitemap: /s.xml"), "/": page("/busy"), "/listed": page()}
    site.routes["/busy"] = lambda _: page(text=night)
    site.routes["/s.xml"] = lambda _: response(
        f"<urlset><url><loc>/listed</loc><lastmod>{lastmod}</lastmod></url></urlset>"
    )
    crawld.crawl(site.url(), revisit="adaptive")
    for night in range(1, 13):  # noqa: B007
        assert crawld.recrawl() == {"/busy": "changed"}
    assert len(site.requests("/")) < 8 and not any(row["stale"] for row in crawld.rows())

    night += 0.01
    site.routes["/listed"] = page(text="edited")
    assert crawld.recrawl() == {}
    lastmod = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 60))
    assert crawld.recrawl() == {"/listed": "changed"}


def test_a_webhook_is_retried_across_restarts_under_one_id(crawld, site, new_site):
    hook = new_site()
    hook.otherwise = response(status=500)
    site.tree(3)
    assert "HTTP 500" in crawld.crawl(site.url(), webhook=hook.url("/key"))["output_errors"]["webhook"]
    hook.otherwise = response(status=204)
    crawld.crawl()
    crawld.crawl()
    summaries = [json.loads(request.body) for request in hook.log]
    assert len(summaries) == 4 and all(summary == summaries[0] for summary in summaries)
    assert (summaries[0]["new"], summaries[0]["id"]) == (3, hook.log[0].headers["idempotency-key"])


def test_a_command_gets_each_summary_on_standard_input(crawld, site):
    site.routes["/"] = page(title="$(touch pwned)")
    script = "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())"
    crawld.crawl(site.url(), on_finish=[sys.executable, "-c", script, str(crawld.folder / "a; b")])
    crawld.recrawl()
    summaries = [json.loads(line) for line in (crawld.folder / "a; b").read_text().splitlines()]
    assert [(summary["run"], summary["unchanged"]) for summary in summaries] == [(1, 0), (2, 1)]
    assert summaries[0]["id"] != summaries[1]["id"]


def test_pages_that_are_not_due_do_not_hide_a_bad_deploy(crawld, site):
    site.tree(20)
    crawld.crawl(site.url(), revisit="adaptive")
    with crawld.opened() as state, state.committer.transaction() as work:
        for row in work.writer("default").load(range(1, 7)).values():
            row.fetched_at -= 2 * 86400
    site.routes = {}
    assert crawld.recrawl() == {} and crawld.get("runs")[-1]["held_back"] == 6


def test_a_truncated_answer_leaves_the_copy_and_its_validators(crawld, site):
    cut = then_close(page(title="Half", ETag='"2"')[:-5])
    site.routes["/"] = in_turn(page(title="Whole", ETag='"1"'), cut, cut, NOT_MODIFIED)
    crawld.crawl(site.url(), retries=1)
    assert crawld.recrawl() == {}
    assert crawld.rows("title", "reason") == [{"title": "Whole", "reason": "truncated"}]
    assert crawld.recrawl() == {} and site.requests()[-1].headers["if-none-match"] == '"1"'


@pytest.mark.parametrize("keep_bodies", [True, False])
@pytest.mark.parametrize("markup", ["<table><tr><td>{}<td>{}</table>", "<li>{}<li>{}"])
def test_a_digit_that_moves_to_the_next_number_is_a_change(crawld, site, markup, keep_bodies):
    site.routes["/"] = response(markup.format(1, 25))
    crawld.crawl(site.url(), keep_bodies=keep_bodies)
    site.routes["/"] = response(markup.format(12, 5))
    assert crawld.recrawl() == {"/": "changed"}
