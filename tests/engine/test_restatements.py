"""A page that reads the same is stored anew if its job would get something else from it. That is no change."""

import pytest

from tests.support.sites import response

TEXT = "<p>The saw cuts wood, and has done so for many years.</p>"


def home(head="", text=TEXT):
    return response(f"<title>Saw</title>{head}<body>{text}")


def versions(crawld, site):
    return len(crawld.why(site.url())["versions"])


@pytest.mark.parametrize(
    ("markup", "settings", "field", "expected"),
    [
        ('<meta name=description content="{}">', {}, "description", "2025"),
        ('<meta name=description content="{}">', {"keep_bodies": False}, "description", "2025"),
        ('<meta name=author content="{}">', {}, "author", "2025"),
        ('<meta property="article:published_time" content="{}-03-05">', {}, "published", "2025-03-05"),
        ('<script type="application/ld+json">{{"price": {}}}</script>', {}, "jsonld", [{"price": 2025}]),
        ('<link id=p title="{}">', {"extract": {"price": "#p::attr(title)"}}, "price", "2025"),
        ("<b>{}</b>", {"extract": {"price": "b"}, "watch": "p"}, "price", "2025"),
    ],
)
def test_fields_follow_the_site(crawld, site, markup, settings, field, expected):
    site.routes["/"] = home(markup.format(2024))
    crawld.crawl(site.url(), **settings)
    site.routes["/"] = home(markup.format(2025))
    assert crawld.recrawl() == {} and crawld.rows(field) == [{field: expected}]
    site.routes["/"] = home(markup.format(2025) + '<meta name=csrf content="1"><script>token = 1</script>')
    assert crawld.recrawl() == {} and versions(crawld, site) == 2


def test_why_marks_the_copy_that_is_no_change(crawld, site):
    for head, text in (("", TEXT), ("", "<p>Sold out"), ("<meta name=author content=Shop>", "<p>Sold out")):
        site.routes["/"] = home(head, text)
        crawld.crawl(site.url(), recrawl=True)
    assert [version["restated"] for version in crawld.why(site.url())["versions"]] == [False, False, True]
    lines = crawld.run("why", site.url()).stdout.splitlines()
    assert [line for line in lines if "no change" in line] == lines[-1:]


def test_what_is_ignored_stores_nothing(crawld, site):
    for night in range(2):
        site.routes["/"] = home(f'<script type="application/ld+json">{{"now": {night}}}</script>')
        crawld.crawl(site.url(), recrawl=True, ignore="script")
    assert versions(crawld, site) == 1


def test_content_is_found_in_todays_markup(crawld, site):
    site.routes["/"] = home(text=f"<div id=old>{TEXT}</div><p>Elsewhere</p>")
    crawld.crawl(site.url())
    site.routes["/"] = home(text=f"<div id=new>{TEXT}</div><p>Elsewhere</p>")
    assert crawld.recrawl() == crawld.recrawl(content="#new") == {}
    assert "id=new" in crawld.rows("html")[0]["html"]


@pytest.mark.parametrize("offline", [True, False])
def test_only_a_job_with_style_sheets_keeps_up_with_classes(crawld, site, offline):
    site.routes["/"] = home(text="<h1>Saw</h1>")
    crawld.crawl(site.url(), offline=offline, output=str(crawld.folder / "copy"))
    site.routes["/"] = home(text="<h1 class=big>Saw</h1>")
    assert crawld.recrawl() == {} and ("class=big" in crawld.mirrored("copy")[site.url()]) == offline


def test_they_neither_hide_nor_push_out_the_last_change(crawld, site):
    for night, price in enumerate([10, 12, 12, 12, 12, 12]):
        site.routes["/"] = home(f'<meta name=description content="Night {night}">', f"{TEXT}<p>It costs {price}")
        crawld.crawl(site.url(), recrawl=True, keep_versions=2)
    crawld.run("prune")
    assert [version["run"] for version in crawld.why(site.url())["versions"]] == [1, 2, 6]
    assert "It costs {+12+}" in crawld.run("diff", site.url(), "--words").stdout
    assert crawld.problems() == []
