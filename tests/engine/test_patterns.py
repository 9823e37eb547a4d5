"""A pattern or a selector that never ends costs its own pages, and nothing else."""

import pytest

from crawld.exceptions import UnreadablePageError, UsageError
from tests.support.costly import ENDLESS_PATTERN, LONG_SLUG, table
from tests.support.nights import codes, only
from tests.support.sites import page, response

ENDLESS_IN_TEXT, LONG_WORD = r"(\w+)+!", "a" * 60
ENDLESS_XPATH = "//*[count(//*[count(//*[count(//*) > 0]) > 0]) > 0]"


def assert_too_slow(crawld, summary, url, setting):
    known = crawld.why(url)
    assert (known["outcome"], known["reason"]) == ("failed", "too_slow") and known["detail"].startswith(setting)
    warning = only(summary, "too_slow")
    assert warning in summary["warnings"] and (warning["setting"], warning["examples"]) == (setting, [url])


@pytest.mark.parametrize("setting", ["exclude", "include"])
def test_one_for_urls_fails_only_the_url_that_it_is_slow_on(crawld, site, setting):
    site.routes = {"/": page(LONG_SLUG, "/a.pdf", "/b"), "/a.pdf": page(), "/b": page(), LONG_SLUG: page()}
    summary = crawld.crawl(site.url(), **{setting: [ENDLESS_PATTERN]})
    assert_too_slow(crawld, summary, site.url(LONG_SLUG), setting)
    wanted, unwanted = ("/b", "/a.pdf") if setting == "exclude" else ("/a.pdf", "/b")
    assert site.targets == ["/", wanted] and crawld.outcomes()[unwanted] == "excluded"
    assert codes(crawld.crawl(**{setting: []})) == [] and len(crawld.pages()) == 4


def test_a_suspect_pattern_on_a_long_line(crawld, site):
    site.routes = {
        "/": page("/long", "/denied"),
        "/long": page(text="x" * 320_000),
        "/denied": page(text="Access denied"),
    }
    summary = crawld.crawl(site.url(), suspect_patterns=[".*Access denied.*"])
    assert_too_slow(crawld, summary, site.url("/long"), "suspect_patterns")
    assert crawld.outcomes() == {"/": "ok", "/long": "too_slow", "/denied": "pattern"}
    assert len(site.requests("/long")) == 1


@pytest.mark.parametrize("keep_bodies", [True, False])
def test_ignore_text_that_is_slow_keeps_the_good_copy(crawld, site, keep_bodies):
    site.routes["/"] = page(text="before")
    crawld.crawl(site.url(), ignore_text=[ENDLESS_IN_TEXT], keep_bodies=keep_bodies)
    site.routes["/"] = page(text=LONG_WORD)
    assert_too_slow(crawld, crawld.crawl(recrawl=True), site.url(), "ignore_text")
    assert [row["stale"] for row in crawld.rows("stale")] == [True]


def test_an_xpath_that_is_slow_in_a_crawl(crawld, site):
    site.routes["/"] = response(table(200))
    assert_too_slow(crawld, crawld.crawl(site.url(), extract={"all": ENDLESS_XPATH}), site.url(), "extract")


def test_an_xpath_that_is_slow_in_an_export_costs_one_row(crawld, site):
    site.routes = {"/": page("/table"), "/table": response(table(200))}
    crawld.crawl(site.url())
    done = crawld.run("export", "--fields=url,all", f"--set=extract.all={ENDLESS_XPATH}", status=1)
    assert done.stdout.count("\n") == 1 and f"{site.url('/table')} cannot be read: extract.all took" in done.stderr


def test_a_diff_that_is_slow_names_the_setting(crawld, site):
    for text in (LONG_WORD, "other"):
        site.routes["/"] = page(text=text)
        crawld.crawl(site.url(), recrawl=True)
    crawld.crawl(ignore_text=[ENDLESS_IN_TEXT])
    with pytest.raises(UnreadablePageError, match="ignore_text took more than"):
        crawld.get("diff", url=site.url())


def test_a_purge_by_a_slow_pattern_is_refused(crawld, site):
    site.routes[LONG_SLUG] = page()
    crawld.crawl(site.url(LONG_SLUG))
    with pytest.raises(UsageError, match="--match took more than"):
        crawld.post("purge", job="default", match=ENDLESS_PATTERN)
    assert len(crawld.pages()) == 1


@pytest.mark.parametrize("selectors", [{"watch": [".name", ".price"]}, {"ignore": ["tr:nth-child(2n)"]}])
def test_ordinary_selectors_keep_their_limit_on_a_large_table(crawld, site, selectors):
    for price in (0, 1):
        site.routes["/"] = response(table(20_000, price))
        assert crawld.crawl(site.url(), recrawl=True, **selectors)["warnings"] == []
    assert [change["change"] for change in crawld.get("changes")] == ["changed"]
