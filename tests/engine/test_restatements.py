"""A page that reads the same is stored anew, unless it differs only in noise. That is no change."""

import pytest

from tests.support import documents
from tests.support.nights import article, codes, fill, only
from tests.support.sites import response

TEXT = "<p>The saw cuts wood, and has done so for many years.</p>"
NOISE = '<meta name=csrf content="{0}"><script>token = {0}</script>'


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
        ("<b>{}</b>", {"extract": {"views": "b"}, "ignore": "b"}, "views", "2025"),
        ("<b>Seen {}</b>", {"extract": {"views": "b"}, "ignore_text": r"Seen \d+"}, "views", "Seen 2025"),
    ],
)
def test_fields_follow_the_site(crawld, site, markup, settings, field, expected):
    site.routes["/"] = home(markup.format(2024) + NOISE.format(1))
    crawld.crawl(site.url(), **settings)
    site.routes["/"] = home(markup.format(2025) + NOISE.format(2))
    assert crawld.recrawl() == {} and crawld.rows(field) == [{field: expected}]
    site.routes["/"] = home(markup.format(2025) + NOISE.format(3))
    assert crawld.recrawl() == {} and versions(crawld, site) == 2


def test_why_marks_the_copy_that_is_no_change(crawld, site):
    for head, text in (("", TEXT), ("", "<p>Sold out"), ("<meta name=author content=Shop>", "<p>Sold out")):
        site.routes["/"] = home(head, text)
        crawld.crawl(site.url(), recrawl=True)
    assert [version["restated"] for version in crawld.why(site.url())["versions"]] == [False, False, True]
    lines = crawld.run("why", site.url()).stdout.splitlines()
    assert [line for line in lines if "no change" in line] == lines[-1:]


def test_content_is_found_in_todays_markup(crawld, site):
    site.routes["/"] = home(text=f"<div id=old>{TEXT}</div><p>Elsewhere</p>")
    crawld.crawl(site.url())
    site.routes["/"] = home(text=f"<div id=new>{TEXT}</div><p>Elsewhere</p>")
    assert crawld.recrawl() == crawld.recrawl(content="#new") == {}
    assert "id=new" in crawld.rows("html")[0]["html"]


@pytest.mark.parametrize(
    ("before", "after", "in_markdown"),
    [
        ("<h2>Care</h2>", "<h3>Care</h3>", "### Care"),
        ("<pre>if a:\n  b()</pre>", "<pre>if a:\n    b()</pre>", "\n    b()"),
        ("<p><img src=/old.png alt=Saw>", "<p><img src=/new.png alt=Saw>", "/new.png"),
        ("<p>It is in stock.", "<p><del>It is in stock.</del>", "~~It is in stock.~~"),
    ],
)
def test_markup_alone_reaches_every_output(crawld, site, before, after, in_markdown):
    for markup in (before, after):
        site.routes["/"] = home(text=f"<main>{TEXT}{markup}</main>")
        crawld.crawl(site.url(), recrawl=True, output=str(crawld.folder / "copy"), warc=str(crawld.folder / "warc"))
    assert crawld.get("changes") == [] and in_markdown in crawld.rows("markdown")[0]["markdown"]
    assert after in crawld.mirrored("copy")[site.url()] and after in crawld.run("show", site.url()).stdout
    assert crawld.archived("warc") == [site.url()] * 2


def test_a_document_with_the_same_text_is_stored_and_archived(crawld, site):
    for maker in ("one", "another"):
        body = documents.pdf("Profits rose", maker=maker)
        site.routes["/a.pdf"] = response(body, kind="application/pdf")
        crawld.crawl(site.url("/a.pdf"), recrawl=True, warc=str(crawld.folder / "warc"))
    assert crawld.get("changes") == [] and len(crawld.archived("warc")) == 2
    assert crawld.run("show", site.url("/a.pdf")).stdout.encode(errors="surrogateescape") == body


@pytest.mark.parametrize("keep_bodies", [True, False])
@pytest.mark.parametrize(
    ("markup", "rule", "settings"),
    [
        ('<p id=p data-price="{}">Buy', "#p::attr(data-price)", {}),
        ("<b>{}</b>", "b", {"watch": "p"}),
        ("<script id=p>{}</script>", "#p", {}),
    ],
)
def test_a_new_value_of_a_field_is_a_change(crawld, site, markup, rule, settings, keep_bodies):
    site.routes["/"] = home(text=TEXT + markup.format(10))
    crawld.crawl(site.url(), extract={"price": rule}, keep_bodies=keep_bodies, **settings)
    site.routes["/"] = home(text=TEXT + markup.format(99))
    assert crawld.recrawl() == {"/": "changed"}
    if keep_bodies:
        assert "price: {+99+}" in crawld.run("diff", site.url(), "--words").stdout
    site.routes["/"] = home("<link id=new>", TEXT + markup.format(99))
    assert crawld.recrawl(extract={"price": rule, "name": "title"}) == {}


def test_a_value_that_the_text_shows_is_in_a_diff_once(crawld, site):
    for price in (10, 99):
        site.routes["/"] = home(text=f"{TEXT}<p>Now <b>{price}</b>")
        crawld.crawl(site.url(), recrawl=True, extract={"price": "b"})
    assert [line for line in crawld.get("diff", url=site.url())["lines"] if line[0] in "+-"] == ["-Now 10", "+Now 99"]


def test_pages_that_lose_the_text_which_is_not_watched_are_held_back(crawld, site, calendar):
    urls = fill(site, 12, design="{}<p id=note>Open all week")
    crawld.crawl(site.url(), watch="#note")
    good = crawld.rows("url", "text")
    site.routes = dict.fromkeys(
        site.routes, article("Error", "The database is away.", design="{}<p id=note>Open all week")
    )
    summary = crawld.crawl(recrawl=True)
    assert only(summary, "held_back")["count"] == len(urls) and crawld.rows("url", "text") == good
    fill(site, 12, design="<div>{}</div><p id=note>Open all week")
    summary = crawld.crawl(recrawl=True)
    assert (codes(summary), crawld.get("changes")) == ([], [])
    assert all("<div>" in row["html"] for row in crawld.rows("html"))


def test_they_neither_hide_nor_push_out_the_last_change(crawld, site):
    for night, price in enumerate([10, 12, 12, 12, 12, 12]):
        site.routes["/"] = home(f'<meta name=description content="Night {night}">', f"{TEXT}<p>It costs {price}")
        crawld.crawl(site.url(), recrawl=True, keep_versions=2)
    crawld.run("prune")
    assert [version["run"] for version in crawld.why(site.url())["versions"]] == [1, 2, 6]
    assert "It costs {+12+}" in crawld.run("diff", site.url(), "--words").stdout
    assert crawld.problems() == []


def test_noise_hides_neither_new_headers_nor_todays_links(crawld, site):
    def night(number, text=TEXT, **headers):
        site.routes["/"] = response(f"<title>Saw</title>{NOISE.format(number)}{text}", **headers)
        return crawld.recrawl()

    site.routes["/"] = response("")
    crawld.crawl(site.url(), exclude="like", hold_back=False)
    for number in range(3):
        night(number, f"{TEXT}<a href=/like?nonce=a{number}>Like</a>")
        assert crawld.rows("links") == [{"links": [site.url(f"/like?nonce=a{number}")]}]
    assert [night(3), night(4), night(5, X_Robots_Tag="noindex")] == [{"/": "changed"}, {}, {"/": "removed"}]
