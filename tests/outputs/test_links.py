from types import SimpleNamespace

import pytest

from crawld.rules import link_health
from tests.support.sites import page, redirect, response


@pytest.fixture
def outside(crawld, site, new_site):
    other = new_site()
    other.routes["/fine"] = page()
    site.routes = {
        "/": page("/", "/a", "/a#again", "/old", "/dead", other.url("/fine"), other.url("/lost")),
        "/a": page("/b?utm_source=x", "/to-dead", "/dead"),
        "/old": redirect("/b", 301),
        "/b": page(),
        "/to-dead": redirect("/dead"),
    }
    crawld.crawl(site.url(), private_addresses="always")
    return other


def test_in_and_out(crawld, site, outside):
    assert crawld.json("links", "in", site.url("/b")) == [
        {"url": site.url(), "via": site.url("/old")},
        {"url": site.url("/a"), "via": None},
    ]
    assert crawld.run("links", "in", outside.url("/fine")).stdout == f"{site.url()}\n"
    assert [link["outcome"] for link in crawld.json("links", "out", site.url("/a"))] == ["ok", "redirect", "failed"]


def test_broken_links_with_the_pages_that_have_them(crawld, site, outside):
    inside = {site.url("/dead"): [site.url(), site.url("/a")], site.url("/to-dead"): [site.url("/a")]}
    inside[site.url("/a#again")] = [site.url()]
    assert {link["url"]: link["referrers"] for link in crawld.json("links", "broken")} == inside
    assert outside.log == []
    found = crawld.json("links", "broken", "--external")
    assert {link["url"]: link["referrers"] for link in found} == inside | {outside.url("/lost"): [site.url()]}


def test_checking_outside_links_keeps_out_of_the_local_network(crawld, outside):
    crawld.crawl(private_addresses="seeds")
    assert len(crawld.json("links", "broken", "--external")) == 3 and outside.connections == 0


def test_the_graph_has_each_link_once_and_reflects_the_latest_run(crawld, site, outside):
    def edges():
        return sorted(crawld.run("links", "graph").stdout.replace(site.origin, "").splitlines())

    assert edges() == ["/ /a", "/ /b", "/a /b"]
    ranks = crawld.json("links", "rank")
    assert [(row["url"], row["inlinks"]) for row in ranks] == [
        (site.url("/b"), 2),
        (site.url("/a"), 1),
        (site.url(), 0),
    ]
    assert sum(row["rank"] for row in ranks) == pytest.approx(1)
    assert crawld.json("links", "rank", "--limit=1") == ranks[:1]
    site.routes |= {"/a": response(status=404), "/b": page("/")}
    crawld.recrawl()
    assert edges() == ["/ /b", "/b /"]


@pytest.mark.parametrize(
    ("reason", "health"), [("login_failed", "unchecked"), ("no_browser", "unchecked"), ("render_failed", "sound")]
)
def test_our_own_failures_break_no_link(reason, health):
    assert link_health.of(SimpleNamespace(outcome="failed", reason=reason)) == health


def test_outside_links_are_checked_at_their_hosts_own_pace(crawld, outside):
    (crawld.folder / "crawld.toml").write_text(f'[hosts."{outside.address}"]\ndelay = 2')
    crawld.run("links", "broken", "--external")
    first, second = outside.requests()
    assert second.start - first.start >= 1.8


def test_a_site_that_was_down_is_not_reported_as_clean(crawld, site):
    crawld.crawl(site.url())
    assert "has no page" in crawld.run("links", "broken", status=1).stderr
    site.routes = {"/": page("/a"), "/a": page()}
    crawld.crawl(recrawl=True)
    assert "warnings" not in crawld.run("links", "broken").stderr
    site.routes["/a"] = response(status=500)
    crawld.crawl(recrawl=True, retries=0)
    assert "The last run has warnings (failed)" in crawld.run("links", "broken").stderr


def test_the_command_line_may_allow_private_links(crawld, site, new_site):
    other = new_site()
    site.routes["/"] = page(other.url("/dead"))
    crawld.crawl(site.url())
    assert "links unchecked --external`" in crawld.run("links", "broken", "--external").stderr
    allowed = crawld.run("links", "broken", "--external", "--set=private_addresses=always")
    assert other.url("/dead") in allowed.stdout and "run_warning" not in allowed.stderr


def test_a_private_image_is_checked_once_that_is_allowed(crawld, site, new_site):
    other = new_site()
    site.routes["/"] = response(f"<p>A picture</p><img src={other.url('/lost.png')}>")
    crawld.crawl(site.url(), assets=True)
    assert [link["reason"] for link in crawld.json("links", "unchecked", "--external")] == ["private_address"]
    assert not other.log
    allowed = ("--external", "--set=private_addresses=always")
    assert [link["url"] for link in crawld.json("links", "broken", *allowed)] == [other.url("/lost.png")]
    assert crawld.json("links", "unchecked", *allowed) == []


def test_a_redirect_of_the_site_is_checked_from_where_it_leaves(crawld, site, new_site):
    other = new_site()
    site.routes = {"/": page("/out"), "/out": redirect(other.url("/dead"))}
    crawld.crawl(site.url())
    [link] = crawld.json("links", "unchecked", "--external")
    assert (link["url"], link["final_url"]) == (site.url("/out"), other.url("/dead")) and other.address in link[
        "detail"
    ]
    [link] = crawld.json("links", "broken", "--external", "--set=private_addresses=always")
    assert [hop["url"] for hop in link["chain"]] == [site.url("/out"), other.url("/dead")] and link["status"] == 404
    assert len(site.requests("/out")) == 1


def test_a_list_from_an_unfinished_run_says_so(crawld, site):
    site.routes["/"] = page("/dead")
    crawld.crawl(site.url())
    assert "not finished" not in crawld.run("links", "broken").stderr
    site.stop()
    assert crawld.crawl(recrawl=True, proxy=site.origin)["ended"] == "network"
    assert "Run 2 has not finished" in crawld.run("links", "broken").stderr


@pytest.mark.parametrize("directives", ["nofollow", "noindex, nofollow"])
def test_the_links_of_a_nofollow_page_are_told_as_unchecked(crawld, site, directives):
    links = '<a href="/">Home</a><a href="/dead">Dead</a>'
    site.routes = {"/": page("/fresh"), "/fresh": response(f'<meta name="robots" content="{directives}">{links}')}
    crawld.crawl(site.url())
    [link] = crawld.json("links", "unchecked")
    assert (link["url"], link["reason"], link["referrers"]) == (site.url("/dead"), "nofollow", [site.url("/fresh")])
    assert "Not checked: 1 link (1 nofollow)" in crawld.run("links", "broken").stderr
    crawld.crawl(recrawl=True, robots_meta=False)
    assert [link["url"] for link in crawld.json("links", "broken")] == [site.url("/dead")]
    assert crawld.json("links", "unchecked") == []
