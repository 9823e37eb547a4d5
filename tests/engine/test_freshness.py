"""Nothing creeps: budgets count a URL once, and headers, links and the job's identity are today's."""

import time

import pytest

from tests.support import documents
from tests.support.nights import NOT_MODIFIED, article, codes, word
from tests.support.sites import page, redirect, response, robots

DEEP = "/docs/en/guide/part"


@pytest.mark.parametrize("new_dead_links", [0, 20])
def test_dead_links_do_not_spend_a_traps_budget(crawld, site, new_dead_links):
    for night in range(1, 7):
        dead = [f"dead-{word(number)}" for number in range(20 + night * new_dead_links)]
        site.routes[f"{DEEP}/index"] = page(*dead, *map(word, range(night + 1)))
        site.routes |= {f"{DEEP}/{word(n)}": article(word(n), f"On {word(n)}") for n in range(night + 1)}
        summary = crawld.crawl(site.url(f"{DEEP}/index"), recrawl=True, trap_budget=30)
        assert (summary["pages"], summary["skips"]) == (night + 2, {})


def test_pages_that_are_read_and_not_kept_count_once(crawld, site):
    names = [word(number) for number in range(30)]
    site.routes = {f"{DEEP}/{name}": article(name, name, [*names, "/a.pdf"]) for name in names}
    site.routes["/a.pdf"] = response(documents.pdf("Sales"), kind="application/pdf")
    for _ in range(7):
        summary = crawld.crawl(
            site.url(f"{DEEP}/{names[0]}"), recrawl=True, content_types=["application/pdf"], trap_budget=10
        )
        assert (summary["skips"], summary["warnings"]) == ({"content_type": 30}, [])


@pytest.mark.parametrize("keep_bodies", [True, False])
def test_a_corrected_charset_or_type_counts_though_the_body_stays(crawld, site, keep_bodies):
    russian, markup = "<title>Привет</title><p>Привет, мир".encode("cp1251"), "<title>Two</title><a href=/3>3</a>"
    site.routes = {
        "/1": response(russian, kind="text/html; charset=koi8-r"),
        "/2": response(markup, kind="text/plain"),
        "/3": page(),
    }
    mirror = {"output": str(crawld.folder / "out")} if keep_bodies else {}
    crawld.crawl(site.url("/1"), site.url("/2"), keep_bodies=keep_bodies, **mirror)
    site.routes |= {"/1": response(russian, kind="text/html; charset=windows-1251"), "/2": response(markup)}
    assert crawld.recrawl() == {"/1": "changed", "/2": "changed", "/3": "new"}
    assert [row["title"] for row in crawld.rows("title")] == ["Привет", "Two", "A page"] and crawld.recrawl() == {}
    assert not keep_bodies or "Привет, мир" in crawld.mirrored("out")[site.url("/1")]


def test_a_304_that_names_another_charset_is_asked_again_in_full(crawld, site):
    def serve(label):
        not_modified = f"HTTP/1.1 304 Not Modified\r\nContent-Type: text/html; charset={label}\r\n\r\n".encode()
        whole = response("<title>Привет</title>".encode("cp1251"), kind=f"text/html; charset={label}", ETag='"1"')
        site.routes["/"] = lambda request: not_modified if "if-none-match" in request.headers else whole

    serve("koi8-r")
    crawld.crawl(site.url())
    serve("windows-1251")
    assert [crawld.recrawl(), crawld.recrawl()] == [{"/": "changed"}, {}] and len(site.targets) == 4


@pytest.mark.parametrize("has_validators", [True, False])
def test_x_robots_tag_is_todays(crawld, site, has_validators):
    def serve(tag):
        headers = {"X_Robots_Tag": [tag] if tag else [], "ETag": ['"1"'] * has_validators}
        not_modified = NOT_MODIFIED[:-2] + (f"X-Robots-Tag: {tag}\r\n" if tag else "").encode() + b"\r\n"
        site.routes["/a"] = lambda r: not_modified if "if-none-match" in r.headers else page("/behind", **headers)

    site.routes = {"/": page("/a"), "/behind": page()}
    serve("nofollow")
    crawld.crawl(site.url())
    for tag, changes in [(None, {"/behind": "new"}), ("noindex", {"/a": "removed"}), (None, {"/a": "new"})]:
        serve(tag)
        assert crawld.recrawl() == changes


@pytest.mark.parametrize("revisit", ["all", "adaptive"])
@pytest.mark.parametrize("change", ["headers", "auth", "user_agent", "cookies", "secret"])
def test_another_identity_fetches_anew(crawld, site, monkeypatch, change, revisit):
    def variant(request):
        if "if-modified-since" in request.headers:
            return NOT_MODIFIED
        return article("Hello", sorted(request.headers.items()), Last_Modified="Mon, 06 Jan 2025 10:00:00 GMT")

    site.routes["/"] = variant
    (crawld.folder / "cookies.txt").write_text(f"{site.address}\tFALSE\t/\tFALSE\t0\tuser\tann\n")
    monkeypatch.setenv("KEY", "one")
    crawld.crawl(site.url(), headers={"X-Key": {"env": "KEY"}}, revisit=revisit)
    assert crawld.recrawl(retries=1) == {}
    monkeypatch.setenv("KEY", "two" if change == "secret" else "one")
    values = {"headers": {"Accept-Language": "zh"}, "auth": {"token": "t"}, "user_agent": "other"}
    values["cookies"] = str(crawld.folder / "cookies.txt")
    assert crawld.recrawl(**{change: values[change]} if change in values else {}) == {"/": "changed"}
    assert crawld.recrawl(revisit="all") == {} and "if-modified-since" in site.requests()[-1].headers


@pytest.mark.parametrize("settings", [{"ignore": ["footer"]}, {"watch": ["main"]}], ids=["ignore", "watch"])
def test_links_outside_what_counts_are_todays(crawld, site, settings):
    def serve(*links):
        anchors = "".join(f'<a href="{link}">x</a>' for link in links)
        reply = response(f"<main>The same</main><footer>{anchors}</footer>", ETag=f'"{links}"')
        site.routes["/"] = lambda r: NOT_MODIFIED if r.headers.get("if-none-match") == f'"{links}"' else reply

    site.routes["/mended"] = response("<main>Here</main>")
    serve("/typo")
    crawld.crawl(site.url(), **settings)
    serve("/mended", "/broken")
    assert crawld.recrawl() == {"/mended": "new"}
    site.log.clear()
    assert crawld.recrawl() == {} and sorted(site.targets) == ["/", "/broken", "/mended"]
    assert [link["url"] for link in crawld.json("links", "broken")] == [site.url("/broken")]


@pytest.mark.parametrize(("days_ago", "is_due"), [(0, True), (3, False), (-3, False)])
def test_a_lastmod_without_a_time_means_any_hour_of_its_day(crawld, site, days_ago, is_due):
    date = time.strftime("%Y-%m-%d", time.gmtime(time.time() - days_ago * 86400))
    site.routes = {"/robots.txt": robots("Sitemap: /s.xml"), "/": page(), "/listed": page()}
    site.routes["/s.xml"] = response(f"<urlset><url><loc>/listed</loc><lastmod>{date}</lastmod></url></urlset>")
    crawld.crawl(site.url(), revisit="adaptive")
    site.routes["/listed"] = page(text="edited")
    assert crawld.recrawl() == ({"/listed": "changed"} if is_due else {})


def test_a_parameter_that_drop_params_gains_leaves_the_export(crawld, site):
    site.routes = {"/": page("/a?ref=1", "/a", "/b?ref=1", "/old"), "/old": redirect("/c?ref=1", 301)}
    site.otherwise = lambda request: page(text=request.target[:2])
    crawld.crawl(site.url(), site.url("/seed?ref=1"))
    assert crawld.recrawl(drop_params=["ref"]) == {"/a?ref=1": "removed", "/b?ref=1": "removed", "/b": "new"}
    site.log.clear()
    assert crawld.recrawl() == {} and sorted(t for t in site.targets if "ref" in t) == ["/c?ref=1", "/seed?ref=1"]
    assert crawld.recrawl(drop_params=[]) == {"/a?ref=1": "new", "/b?ref=1": "new"}


def test_a_new_suspect_pattern_applies_to_pages_that_have_not_changed(crawld, site):
    site.routes["/"] = lambda r: NOT_MODIFIED if "if-none-match" in r.headers else page(text="Denied", ETag='"1"')
    crawld.crawl(site.url())
    assert "failed" in codes(crawld.crawl(recrawl=True, suspect_patterns=["Denied"]))
