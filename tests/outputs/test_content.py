import json
import sqlite3
import zipfile
from io import BytesIO

import pytest
from markdown_it import MarkdownIt

from crawld.exceptions import UsageError
from crawld.extract import dates
from tests.support import documents, manuals, programs, shop
from tests.support.news import mistakes, news
from tests.support.nights import codes, word
from tests.support.running import path_of
from tests.support.sites import page, response

NEWS_FIELDS = ("url", "published", "summary", "main_text", "author", "language")
PROSE = "The council met on Monday to talk about the bridge, and agreed that the work should start in spring. "


def one(crawld, site, source, *fields, **settings):
    site.routes["/"] = response(source)
    crawld.crawl(site.url(), max_depth=0, **settings)
    return crawld.rows(*fields)[0]


def test_the_python_tutorial_keeps_its_sections_and_its_code(crawld, need):
    with programs.serving_folder(need(programs.PYTHON_MANUAL, "python3.11-doc")) as url:
        crawld.crawl(f"{url}tutorial/", scope="prefix")
    rows = crawld.rows("url", "html", "markdown", "main_text")
    counted = [manuals.losses(row["html"], row["markdown"], "//*[@role='main']") for row in rows]
    assert sum(counts["code"] for counts, _ in counted) > 300
    assert [each for _, lost in counted for each in lost] == []
    errors = next(row for row in rows if row["url"].endswith("errors.html"))
    assert "Multiple Unrelated Exceptions" in errors["main_text"] and "```python\n>>> while True" in errors["markdown"]
    assert not [row for row in rows if "Previous topic" in row["markdown"] or "¶" in row["markdown"]]


def test_mkdocs_material_keeps_its_tabs_and_loses_its_menus(crawld):
    with programs.serving_folder(programs.build_mkdocs(crawld.folder / "mkdocs")) as url:
        crawld.crawl(url)
    [row] = crawld.rows("html", "markdown", match="/saw/$")
    assert manuals.losses(row["html"], row["markdown"], "//article") == ({"headings": 3, "code": 2, "cells": 5}, [])
    assert (
        "**With pip**\n\n```sh\npip install saw\n```\n\n**From source**\n\n```python\ndef build(saw):"
        in row["markdown"]
    )
    assert "| `--saw` | Turns it on |" in row["markdown"] and f"[start]({url}#installing)" in row["markdown"]
    assert "hammer" not in row["markdown"].lower()


def test_a_wiki_page_loses_its_links_for_editing(crawld, site):
    source = """<div id=content class=mw-body><h1>Tea</h1><div id=siteSub>From Wiki</div>
        <a class=mw-jump-link href=#n>Jump to navigation</a><div class=mw-parser-output><p>A drink.</p>
        <h2>Kinds<span class=mw-editsection>[<a href=?e>edit</a>]</span></h2><ul><li>Green</ul></div></div>
        <div id=mw-navigation>Main page</div>"""
    assert one(crawld, site, source, "markdown") == {"markdown": "# Tea\n\nA drink.\n\n## Kinds\n\n- Green"}


def test_an_article_loses_its_comments_and_keeps_its_code(crawld, site):
    source = f"""<meta property=og:type content=article><div class=menu><a href=/a>Home</a></div><div class=post>
        <p>First. {PROSE * 3}</p><pre>if a:\n    b()</pre><p>Last. {PROSE * 3}</p></div>
        <div id=comments><p>What a waste of money, says a reader who has much more to say on it.</p></div>"""
    said = one(crawld, site, source, "main_text")["main_text"]
    assert said == f"First. {(PROSE * 3).strip()}\nif a:\n    b()\nLast. {(PROSE * 3).strip()}"


def test_content_names_the_region(crawld, site):
    row = one(
        crawld, site, f"<main><p>{PROSE}</main><div id=mine><p>Just this</div>", "main_text", "text", content="#mine"
    )
    assert row == {"main_text": "Just this", "text": f"{PROSE.strip()}\nJust this"}


def test_page_text_is_no_markup_in_markdown(crawld, site):
    source = (
        "<main><p>&lt;script&gt;x&lt;/script&gt; [a](b) <a href='javascript:x'>go</a></p><p># no heading</p></main>"
    )
    shown = MarkdownIt("commonmark").render(one(crawld, site, source, "markdown")["markdown"])
    assert shown == "<p>&lt;script&gt;x&lt;/script&gt; [a](b) go</p>\n<p># no heading</p>\n"


def test_a_rule_for_screen_readers_is_no_content(crawld, site):
    source = "<main><p>One</p><hr><p>Two</p><hr class=a11y></main>"
    assert one(crawld, site, source, "markdown")["markdown"].strip() == "One\n\n---\n\nTwo"


@pytest.mark.each_store
def test_chinese_news_in_five_layouts(crawld, site):
    pages = {f"/n/{number}": news(number) for number in range(100)}
    site.routes = {path: response(each.html.encode("gbk")) for path, each in pages.items()}
    crawld.crawl(*map(site.url, pages), max_depth=0)
    wrong = {
        row["url"]: found for row in crawld.rows(*NEWS_FIELDS) if (found := mistakes(pages[path_of(row["url"])], row))
    }
    assert wrong == {}


@pytest.mark.parametrize(
    ("said", "moment"),
    [
        ("2024年03月05日08:00", "2024-03-05T08:00:00"),
        ("时间：2024-3-508:07:09", "2024-03-05T08:07:09"),
        ("Posted March 5th, 2024 at 8:00 p.m.", "2024-03-05T20:00:00"),
        ("5 Sept. 2024", "2024-09-05"),
        ("03/05/2024", None),
        ("2024-02-30", None),
    ],
)
def test_dates_in_text(said, moment):
    assert dates.within(said) == moment


def test_what_a_page_says_of_itself(crawld, site):
    graph = {"@graph": [{"@type": "NewsArticle", "datePublished": "2024-03-05T08:00Z", "author": [{"@id": "a"}]}]}
    graph["@graph"].append({"@id": "a", "name": "Ann Lee"})
    source = f"""<meta name=description content="Its own."><script type=application/ld+json>{json.dumps(graph)}</script>
        <script type=application/ld+json>{{broken</script><p>Der Rat hat am Montag über die neue Brücke gesprochen."""
    assert one(crawld, site, source, "summary", "published", "author", "language", "jsonld") == {
        "summary": "Its own.",
        "published": "2024-03-05T08:00:00+00:00",
        "author": "Ann Lee",
        "language": "de",
        "jsonld": [graph],
    }


def test_fields_can_be_kept_without_bodies(crawld, site):
    pages = {f"/n/{number}": news(number) for number in range(10)}
    site.routes = {path: response(each.html) for path, each in pages.items()}
    crawld.crawl(*map(site.url, pages), max_depth=0, keep_bodies=False, extract={"first": "a"})
    with pytest.raises(UsageError, match="Add it to keep_fields"):
        crawld.rows("text")
    assert crawld.recrawl(keep_fields=["summary", "published"]) == {}
    for row in crawld.rows("url", "summary", "published", "first"):
        expected = pages[path_of(row["url"])]
        assert (row["published"][:10], row["first"]) == (expected.day, "首页")
    assert crawld.rows_by_table()["bodies"] == 0


@pytest.mark.parametrize("keep_bodies", [True, False])
@pytest.mark.parametrize("make", [documents.pdf, documents.word, documents.workbook, documents.slides])
def test_a_document_changes_when_its_text_does(crawld, site, make, keep_bodies):
    def serve(said, maker):
        site.routes["/"] = response(make(said, maker=maker), kind="application/octet-stream")

    serve("Sales rose.", "one")
    crawld.crawl(site.url(), keep_bodies=keep_bodies, keep_fields=["text"])
    assert crawld.rows("title", "text") == [{"title": "Annual report", "text": "Annual report\nSales rose."}]
    serve("Sales rose.", "another")
    assert crawld.recrawl() == {}
    serve("Sales fell.", "another")
    assert crawld.recrawl() == {"/": "changed"}
    assert not keep_bodies or "+Sales fell." in crawld.get("diff", url=site.url())["lines"]


def test_text_files_have_titles(crawld, site):
    site.routes = {
        "/a.md": response("<!-- c -->\n# Notes #\ntext", kind="text/plain"),
        "/b": response("\n===\nREAD ME\n", kind="text/plain"),
    }
    crawld.crawl(*map(site.url, site.routes))
    assert [row["title"] for row in crawld.rows("title")] == ["Notes", "READ ME"]


def test_a_document_that_cannot_be_read_keeps_its_bytes_and_gets_a_reason(crawld, site):
    archive = zipfile.ZipFile(bomb := BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("word/document.xml", "w") as part:
        for _ in range(1100):
            part.write(bytes(1 << 20))
    files = {"/locked": documents.pdf("a", password="x"), "/cut": documents.pdf("a")[:200], "/bomb": bomb.getvalue()}
    site.routes = {path: response(data, kind="application/pdf") for path, data in files.items()}
    summary = crawld.crawl(*map(site.url, files))
    assert (summary["ok"], codes(summary)) == (3, ["unreadable_document"])
    assert {path_of(row["url"]): (row["text"], row["reason"]) for row in crawld.rows("url", "text", "reason")} == {
        "/locked": (None, "locked_document"),
        "/cut": (None, "damaged_document"),
        "/bomb": (None, "too_large"),
    }
    assert crawld.why(site.url("/locked"))["detail"] == "it needs a password"
    assert crawld.run("show", site.url("/cut")).stdout.encode(errors="surrogateescape") == files["/cut"]


@pytest.mark.parametrize(
    ("path", "each", "fields"),
    [("", "li.product", {"name": "//h2", "price": ".price"}), ("api/", "results", {"name": "name", "price": "price"})],
)
def test_each_product_is_a_row(crawld, path, each, fields):
    with programs.serving("-m", "tests.support.shop", "{port}") as url:
        summary = crawld.crawl(url + path, json_links=["next"], items={"products": {"each": each, "fields": fields}})
    rows = crawld.json("export", "--items", "products")
    assert [{"name": row["name"], "price": row["price"]} for row in rows] == shop.PRODUCTS
    assert (summary["run"], rows[-1]["url"]) == (1, f"{url}{path}?page=5")
    crawld.run("export", "--items=products", "-o", "shop.db")
    assert sqlite3.connect(crawld.folder / "shop.db").execute(
        "SELECT count(*), count(price) FROM pages"
    ).fetchone() == (95, 82)
    assert "did you mean 'products'" in crawld.run("export", "--items=product", status=2).stderr


def test_a_processors_urls_stay_in_their_run(crawld, site):
    site.otherwise = lambda request: response(json.dumps({"n": int(request.target[1:])}), kind="application/json")
    site.routes["/robots.txt"] = response(status=404)
    (crawld.folder / "paging.py").write_text(
        "import json\ndef on(page):\n    n = json.loads(page['text'])['n']\n    return [f'/{n + 1}'] * (n < 5)\n"
    )
    [summary] = crawld.json("crawl", site.url("/1"), "--set=processor=paging:on", "--delay=0")
    assert (summary["run"], summary["ok"]) == (1, 5)


def test_a_cell_too_long_for_a_spreadsheet_is_told_of(crawld, site):
    site.routes["/"] = page(text=" ".join(map(word, range(12_000))))
    crawld.crawl(site.url())
    assert "1 cell of more than 32,767" in crawld.run("export", "--fields=text", "-o", "a.csv").stderr
    assert len((crawld.folder / "a.csv").read_text()) > 60_000


def test_json_under_a_text_type_has_items_and_broken_json_fails(crawld, site):
    site.routes["/"] = response('{"next": "/2", "results": [{"name": "Saw"}]}', kind="text/plain")
    site.routes["/2"] = response('Notice: undefined index {"results": []}', kind="application/json")
    items = {"tools": {"each": "results", "fields": {"name": "name"}}}
    assert codes(crawld.crawl(site.url(), json_links=["next"], items=items)) == ["failed"]
    assert crawld.rows("name", items="tools") == [{"name": "Saw"}] and crawld.outcomes()["/2"] == "bad_answer"


def test_a_summary_that_was_never_kept_is_not_given_as_empty(crawld, site):
    site.routes["/"] = page(text=PROSE)
    crawld.crawl(site.url(), keep_bodies=False)
    crawld.run("set", "default", 'keep_fields=["summary"]')
    assert "a recrawl brings it" in crawld.run("export", "--fields=url,summary", status=1).stderr


def test_a_lists_row_that_only_lacks_a_field_is_no_failure(crawld, site):
    site.routes["/"] = response(f"<title>Home</title><p>{PROSE}</p>")
    (crawld.folder / "urls.txt").write_text(site.url())
    crawld.run("crawl", "--seeds=urls.txt", "--set=keep_bodies=false")
    crawld.run("set", "default", 'keep_fields=["summary"]')
    exported = crawld.run("export", "--per-input", "--format=csv", "--fields=outcome,reason,title,summary", status=1)
    assert exported.stdout.splitlines()[1] == f"{site.url()},ok,not_kept,Home,"
    assert "a recrawl brings it" in exported.stderr


@pytest.mark.parametrize(("count", "head"), [(400, ""), (1500, "<meta property=og:type content=article>")])
def test_a_div_that_is_left_open_for_each_entry_loses_none(crawld, site, count, head):
    entries = [f"Entry {word(number)}. {PROSE.strip()}" for number in range(count)]
    source = head + "".join(f"<div class=entry><p>{each}</p>" for each in entries)
    row = one(crawld, site, source, "main_text", "markdown")
    assert row["main_text"].splitlines() == row["markdown"].split("\n\n") == entries


def test_a_formula_comes_once_as_tex(crawld, site):
    formula = """<span class=katex><span class=katex-mathml><math{}><semantics><msub><mi>a</mi><mn>1</mn></msub>
        <annotation encoding=application/x-tex>a_1 * \\frac{{b_2}}{{2}} * [c](d)</annotation></semantics></math
        ></span><span         class=katex-html aria-hidden=true><span>a</span><span>1</span></span></span>"""
    source = f"<main><p>Let {formula.format('')} be<i aria-hidden=true>star</i>.<p>{formula.format(' display=block')}"
    row, tex = one(crawld, site, source, "main_text", "markdown"), r"a_1 * \frac{b_2}{2} * [c](d)"
    assert row["main_text"] == f"Let ${tex}$ be.\n$${tex}$$"
    assert row["markdown"].replace("\\]", "]") == f"Let ${tex}$ be.\n\n$${tex}$$"


def test_a_table_of_links_keeps_each_cell_under_its_heading(crawld, site):
    rows = "".join(f"<tr><td><a href=/{n}>{word(n)}</a><td>{'' if n else 'New'}<td class=share>{n}" for n in range(3))
    source = f"""<meta property=og:type content=article><div><p>{PROSE * 3}
        <table><tr><th>Tool<th>Note<th>Share{rows}</table>
        <ul><li>Mine<li class=related>Theirs</ul><p>{PROSE * 2}</div>"""
    row = one(crawld, site, source, "main_text", "markdown")
    assert f"| [{word(1)}]({site.url('/1')}) |  | 1 |" in row["markdown"] and "- Mine\n- Theirs" in row["markdown"]
    assert f"Tool\tNote\tShare\n{word(0)}\tNew\t0\n{word(1)}\t\t1\n" in row["main_text"]


def test_the_sites_other_pages_show_where_a_short_article_and_its_date_stand(crawld, site):
    def post(number, said):
        return response(
            f"""<title>Post {word(number)}</title><div class=a><h1>Post {word(number)}</h1></div>
            <div class=b><p>{said}</div>
            <div class=c><p>{word(number + 50)} says: {PROSE * (1 + 3 * (number == 0))}</div>
            <div class=d>{"<p>Menu" * 7}</div>
            <div class=e>2024-03-{number + 1:02}</div><div class=f>2020-01-01</div>"""
        )

    texts = ["Closed today", *(f"On {word(number)}. {PROSE * 12}".strip() for number in range(1, 8))]
    site.routes = {f"/{number}": post(number, said) for number, said in enumerate(texts)}
    crawld.crawl(*map(site.url, site.routes))
    assert crawld.rows("main_text", "published") == [
        {"main_text": said, "published": f"2024-03-{day:02}"} for day, said in enumerate(texts, 1)
    ]


def test_a_news_article_has_its_headline_captions_and_pointers_only_in_markdown(crawld, site):
    source = f"""<title>A new bridge</title><meta property=og:type content=article><h1>A new bridge</h1>
        <div><p>{PROSE * 2}
        <figure><img src=/a.png alt=Bridge><figcaption>The old one.</figcaption></figure>
        <div><div>Advertisement</div></div>
        <p>Read: <a href=/b>Why the old bridge had to be closed</a><p>Later. {PROSE * 2}</div>"""
    row = one(crawld, site, source, "main_text", "markdown")
    assert row["main_text"] == f"{(PROSE * 2).strip()}\nLater. {(PROSE * 2).strip()}"
    assert all(each in row["markdown"] for each in ("# A new bridge", "![Bridge]", "The old one.", "had to be closed"))
    assert "Advertisement" not in row["markdown"]


@pytest.mark.parametrize(
    "frame",
    [
        "<nav><a href=/a>Home</a>{}",
        "<div class='post permalink'>{}</div>",
        "<ul><li>{}<li><a href=/a>News</a></ul>",
    ],
)
def test_an_article_is_found_within_an_odd_frame(crawld, site, frame):
    source = frame.format(f"<h1>A new bridge</h1><div>2024-03-05</div><div><p>{PROSE * 3}<p>{PROSE * 3}</div>")
    assert one(crawld, site, source, "main_text")["main_text"].splitlines() == [(PROSE * 3).strip()] * 2


@pytest.mark.parametrize(("frame", "row"), [("<table>{}</table>", "<tr><td>{}<td>{}"), ("<ul>{}</ul>", "<li>{} {}")])
def test_a_list_of_dated_notices_is_its_pages_content_and_not_its_date(crawld, site, frame, row):
    titles = [f"关于第{number}批水利工程项目招标的公告" for number in range(1, 16)]
    rows = "".join(row.format(f"<a href=/{n}>{title}</a>", f"2024-03-{n:02}") for n, title in enumerate(titles, 1))
    source = f"""<title>通知公告_青山县</title><div><h2>通知公告</h2>{frame.format(rows)}</div>
        <div><p>主办单位：青山县人民政府办公室，承办单位：青山县信息中心。</p></div>"""
    found = one(crawld, site, source, "main_text", "published")
    assert found["published"] is None and all(title in found["main_text"] for title in titles)
