"""Links, scope, limits and redirects."""

import gzip

import pytest

from crawld.exceptions import UsageError
from tests.support import documents
from tests.support.running import wait_for
from tests.support.sites import page, redirect, response, robots


def test_a_site_is_crawled_breadth_first_each_page_once(crawld, site):
    expected = site.tree(90, branches=3)
    crawld.crawl(site.url(), per_host=1)
    assert site.targets == ["/", *(f"/{number}" for number in range(1, 90))]
    assert crawld.pages() == expected
    assert site.connections == 1


def test_an_empty_page_is_a_page(crawld, site):
    site.routes = {"/": page("/empty", "/#x", "/p#top", "/p#"), "/empty": response(), "/p": page()}
    crawld.crawl(site.url())
    assert crawld.outcomes() == {"/": "ok", "/empty": "ok", "/p": "ok"}
    assert len(site.targets) == 3


def test_a_gbk_page(crawld, site):
    source = '<meta charset=gb2312><title>中文标题</title><a href="/中文?q=中文">链接</a>'
    site.routes["/"] = response(source.encode("gbk"))
    crawld.crawl(site.url())
    assert crawld.rows("title", "encoding", "html") == [{"title": "中文标题", "encoding": "gbk", "html": source}]
    assert site.targets[1] == "/%E4%B8%AD%E6%96%87?q=%D6%D0%CE%C4"
    assert crawld.run("show", site.url(), "--raw").stdout.encode(errors="surrogateescape") == source.encode("gbk")


def test_other_hosts_are_out_of_scope_and_why_says_so(crawld, site, new_site):
    other = new_site()
    site.routes["/"] = page(other.url("/x"))
    crawld.crawl(site.url())
    why = crawld.why(other.url("/x"))
    assert (other.log, why["reason"], why["referrer"]) == ([], "out_of_scope", site.url())


def test_prefix_include_exclude_and_tracking_parameters(crawld, site):
    site.otherwise = page("/a/1?utm_source=x", "/a/1", "/ab", "/a/secret1", "/a/other")
    crawld.crawl(site.url("/a/index.html"), scope="prefix", include=["1$"], exclude=["secret"])
    assert crawld.outcomes() == {
        "/a/index.html": "ok",
        "/a/1": "ok",
        "/ab": "out_of_scope",
        "/a/secret1": "excluded",
        "/a/other": "excluded",
    }
    assert "exclude pattern secret" in crawld.why(site.url("/a/secret1"))["detail"]


def test_a_raised_limit_fetches_only_what_it_lets_in(crawld, site):
    expected = site.tree(40, branches=3)
    counts = [crawld.crawl(site.url(), **limits)["ok"] for limits in ({"max_depth": 0}, {"max_depth": 1}, {})]
    assert counts == [1, 4, 4]
    counts = [crawld.crawl(max_depth="none", max_pages=limit)["ok"] for limit in (10, 10, 25, "none")]
    assert counts == [10, 10, 25, 40]
    assert crawld.pages() == expected and len(site.targets) == 40


def test_max_pages_counts_ok_pages_and_sends_no_request_too_many(crawld, site):
    site.tree(100, branches=30)
    site.routes["/2"] = response(status=404)
    result = crawld.crawl(site.url(), max_pages=7, per_host=16)
    assert (result["ok"], result["queued"], result["last_run"]["state"]) == (7, 0, "max_pages")
    assert len(site.targets) == 8


def test_a_shorter_path_found_later_lowers_the_depth_and_goes_on(crawld, site, new_site):
    late = new_site()
    site.routes = {"/": page("/1"), "/1": page("/2"), "/2": page("/3"), "/3": page("/4")}
    late.routes["/"] = lambda _: wait_for(lambda: "/3" in crawld.outcomes()) and page(site.url("/2"))
    crawld.crawl(site.url(), late.url(), max_depth=2)
    assert {row["url"]: row["depth"] for row in crawld.rows("url", "depth")}[site.url("/3")] == 2
    assert crawld.outcomes()["/4"] == "too_deep"


def test_a_redirect_costs_no_depth_and_each_hop_is_checked(crawld, site, new_site):
    other = new_site()
    site.routes = {
        "/robots.txt": robots("User-agent: *\nDisallow: /private/"),
        "/": page("/out", "/in", "/hop"),
        "/out": redirect(other.url("/elsewhere")),
        "/in": redirect("/private/x"),
        "/hop": redirect("/hop2", 307),
        "/hop2": redirect("/end#part", 308),
        "/end": page(),
    }
    crawld.crawl(site.url(), max_depth=1)
    assert crawld.outcomes() == {
        **dict.fromkeys(["/out", "/in", "/hop", "/hop2"], "redirect"),
        "/": "ok",
        "/end": "ok",
        "/elsewhere": "out_of_scope",
        "/private/x": "robots",
    }
    assert other.log == [] and "/private/x" not in site.targets


def test_a_redirect_loop_ends(crawld, site):
    site.routes = {"/": redirect("/b"), "/b": redirect("/")}
    assert crawld.crawl(site.url())["failures"] == {"too_many_redirects": 1}
    assert len(site.targets) == 21


@pytest.mark.parametrize("through", ["/", "/set"])
def test_a_redirect_may_come_back_with_a_cookie(crawld, site, through):
    site.routes["/"] = lambda r: (
        page() if "cookie" in r.headers else redirect(through, Set_Cookie=["a=1"] * (through == "/"))
    )
    site.routes["/set"] = redirect("/", Set_Cookie="a=1")
    crawld.crawl(site.url())
    assert crawld.pages() == {site.url()}


def test_a_seeds_redirect_widens_the_scope_also_for_links_met_before(crawld, site, new_site):
    moved, target = new_site(), new_site()
    site.routes["/"] = page(target.url("/only-linked-early"))
    moved.routes["/"] = lambda _: wait_for(crawld.pages) and redirect(target.url(), 301)
    target.otherwise = page("/more")
    crawld.crawl(site.url(), moved.url(), private_addresses="always")
    assert crawld.pages() == {site.url(), target.url(), target.url("/more"), target.url("/only-linked-early")}


def test_sitemaps_of_robots_txt(crawld, site, new_site):
    other = new_site()
    index = "<sitemapindex><sitemap><loc>/a.xml.gz</loc></sitemap><sitemap><loc>/b.txt</loc></sitemap></sitemapindex>"
    site.otherwise = page()
    site.routes = {
        "/robots.txt": robots(f"Sitemap: /index.xml\nSitemap: {other.url('/s.xml')}"),
        "/index.xml": response(index, kind="text/xml"),
        "/a.xml.gz": response(gzip.compress(b"<urlset><url><loc>/1</loc></url></urlset>"), kind="application/gzip"),
        "/b.txt": robots(f"{site.url('/2')}\n{other.url('/3')}"),
    }
    crawld.crawl(site.url())
    assert crawld.pages() == {site.url(path) for path in ("/", "/1", "/2")} and other.log == []
    crawld.crawl(site.url(), job="without", sitemaps=False)
    assert len(crawld.rows(job="without")) == 1


def test_a_feed_as_a_seed(crawld, site):
    site.otherwise = page("/deeper")
    site.routes["/feed"] = response(
        "<rss><channel><item><link>/1</link></item></channel></rss>", kind="application/rss+xml"
    )
    crawld.crawl(site.url("/feed"), max_depth=1)
    assert crawld.outcomes() == {"/feed": "sitemap", "/1": "ok", "/deeper": "too_deep"}


def test_noindex_and_nofollow_hold_while_robots_is_on(crawld, site):
    site.otherwise = page()
    site.routes = {
        "/": response("<meta name=robots content=noindex><a href=/a></a><a href=/b>"),
        "/a": page("/hidden", X_Robots_Tag="nofollow"),
        "/b": response(documents.pdf("Sales"), kind="application/pdf", X_Robots_Tag="noindex"),
    }
    crawld.crawl(site.url())
    assert crawld.outcomes() == {"/": "noindex", "/a": "ok", "/b": "noindex"}
    assert crawld.why(site.url("/hidden"))["reason"] == "nofollow"
    crawld.crawl(robots=False)
    assert crawld.outcomes() == dict.fromkeys(["/", "/a", "/b", "/hidden"], "ok")


def test_a_job_chooses_its_content_types(crawld, site):
    site.routes = {
        "/": page("/a.pdf", "/v"),
        "/a.pdf": response(report := documents.pdf("Sales"), kind="application/pdf"),
        "/v": response("x", kind="video/mp4"),
    }
    crawld.crawl(site.url())
    assert crawld.outcomes() == {"/": "ok", "/a.pdf": "ok", "/v": "content_type"}
    assert crawld.run("show", site.url("/a.pdf")).stdout.encode(errors="surrogateescape") == report
    crawld.crawl(content_types=["video/*"])
    assert crawld.outcomes() == {"/": "content_type", "/a.pdf": "content_type", "/v": "ok"}


def test_an_overlong_link_is_refused_and_the_crawl_goes_on(crawld, site):
    site.routes = {"/": page("/" + "a" * 9000, "/b"), "/b": page()}
    assert crawld.crawl(site.url())["skips"] == {"url_too_long": 1}
    assert site.targets == ["/", "/b"]


def test_two_sites_are_never_mixed_by_accident(crawld, site, new_site):
    site.otherwise = page()
    crawld.crawl(site.url())
    with pytest.raises(UsageError, match=r"--job NAME.*crawld add"):
        crawld.crawl(new_site().url())
    assert crawld.crawl(site.url("/more"))["last_run"]["kind"] == "partial"
    assert crawld.crawl(site.url())["ended"] == "nothing_new"
    assert site.targets == ["/", "/more"]


def test_a_sitemap_that_redirects_to_a_page_does_not_swallow_it(crawld, site):
    site.otherwise = page("/behind")
    site.routes = {"/robots.txt": robots("Sitemap: /s.xml"), "/s.xml": redirect("/home"), "/": page()}
    crawld.crawl(site.url())
    assert crawld.outcomes() == {"/s.xml": "redirect"} | dict.fromkeys(["/", "/home", "/behind"], "ok")
    assert crawld.recrawl() == {} and not any(row["stale"] for row in crawld.rows())


def test_a_wider_scope_takes_up_the_links_of_pages_that_were_not_kept(crawld, site, new_site):
    other = new_site()
    site.routes["/"], other.routes["/"] = page(other.url("/a.txt")), page()
    other.routes["/a.txt"] = response("Wanted", kind="text/plain")
    crawld.crawl(site.url(), content_types=["text/plain"])
    crawld.post("add", urls=[other.url()])
    crawld.crawl()
    assert crawld.pages() == {other.url("/a.txt")}


@pytest.mark.parametrize("editor", ["/doku.php?id=a&do=edit", "/w?action=edit&title=A"])
def test_an_edit_form_is_opened_only_as_a_seed_since_a_wiki_may_lock_its_page(crawld, site, editor):
    site.routes = {"/": page(editor, "/?action=editorial"), editor: page(), "/?action=editorial": page()}
    crawld.crawl(site.url())
    assert editor not in site.targets and crawld.outcomes()[editor] == "edit_form"
    assert crawld.outcomes()["/?action=editorial"] == "ok"
    crawld.crawl(site.url(editor))
    assert crawld.outcomes()[editor] == "ok"
