"""`watch`, `ignore` and `ignore_text` on what is not HTML."""

import pytest

from tests.support import documents
from tests.support.nights import codes, only
from tests.support.sites import in_turn, page, response

FEED = """<feed xmlns="http://www.w3.org/2005/Atom"><updated>Day {0}</updated>
<entry><title>{1}</title><pubDate kind="Day {0}"/></entry></feed>"""
DATA = '{{"meta": {{"builtAt": "Day {0}"}}, "items": [{{"名称": "{1}", "seen at": 5}}]}}'
MAKERS = {
    "application/atom+xml": FEED.format,
    "application/json": DATA.format,
    "text/plain": "Printed on Day {0}\n{1}".format,
    "text/csv": "Day {0},{1}".format,
    "application/pdf": lambda day, said: documents.pdf(f"Day {day}\n{said}"),
}


def publish(site, kind, day, said):
    site.routes["/file"] = response(MAKERS[kind](day, said), kind=kind)


@pytest.mark.parametrize("keep_bodies", [True, False])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("application/atom+xml", {"watch": "entry > title"}),
        ("application/atom+xml", {"ignore": ["feed > updated", "pubDate"]}),
        ("application/json", {"watch": "items > 名称"}),
        ("application/json", {"watch": "items[*].名称"}),
        ("application/json", {"ignore": ["builtAt", "*.ad", "p:not(a.b)"]}),
        ("application/json", {"ignore": "meta.builtAt"}),
        *((kind, {"ignore_text": r"Day \d"}) for kind in MAKERS),
    ],
)
def test_the_rules_hold(crawld, site, kind, settings, keep_bodies):
    publish(site, kind, 1, "Saws")
    assert codes(crawld.crawl(site.url("/file"), keep_bodies=keep_bodies, sitemaps=False, **settings)) == []
    publish(site, kind, 2, "Saws")
    assert crawld.recrawl() == {}
    publish(site, kind, 3, "Drills")
    assert crawld.recrawl() == {"/file": "changed"} and codes(crawld.get("runs")[-1]) == []
    if keep_bodies:
        diff = "\n".join(crawld.get("diff", url=site.url("/file"))["lines"])
        assert "Drills" in diff and "Day" not in diff and "Day 3" in crawld.rows("text")[0]["text"]


@pytest.mark.parametrize("kind", MAKERS)
def test_a_pattern_holds_from_the_night_when_it_is_added(crawld, site, kind):
    publish(site, kind, 1, "Saws")
    crawld.crawl(site.url("/file"), sitemaps=False)
    publish(site, kind, 2, "Saws")
    assert crawld.recrawl(ignore_text=r"Day \d") == {} and len(crawld.why(site.url("/file"))["versions"]) == 2


@pytest.mark.parametrize("kind", ["text/plain", "application/pdf", "application/json"])
def test_a_warning_says_where_selectors_cannot_be_used(crawld, site, kind):
    publish(site, kind, 1, "Saws")
    warning = only(crawld.crawl(site.url("/file"), job="files", watch="p"), "selector")
    assert warning["examples"] == [site.url("/file")] and "every change there counts" in warning["advice"]

    site.routes["/"] = page("/file")
    assert codes(crawld.crawl(site.url(), job="site", watch="p")) == []
    publish(site, kind, 2, "Saws")
    summary = crawld.crawl(job="site", recrawl=True)
    assert only(summary, "selector")["examples"] == [site.url("/file")] and len(crawld.get("changes", job="site")) == 1
    assert codes(crawld.crawl(job="site", recrawl=True)) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [('[{"a": 1, "b": 2}, {"c": 3}]', '[{"a": 1}, {"b": 2, "c": 3}]'), ("[[1, 2], [3]]", "[[1], [2, 3]]")],
)
def test_a_value_that_moves_to_the_next_entry_is_a_change(crawld, site, before, after):
    site.routes["/"] = in_turn(*(response(data, kind="application/json") for data in (before, after)))
    crawld.crawl(site.url(), ignore="time")
    assert crawld.recrawl() == {"/": "changed"}
