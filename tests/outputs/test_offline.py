"""The folder of an `offline` job."""

import re
import sqlite3
from contextlib import closing
from urllib.parse import quote, unquote, urljoin

import lxml.html
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selenium.webdriver.common.by import By

from crawld.outputs.sinks import crosslinks, filenames
from crawld.parse.embeds import references, spans
from crawld.parse.embeds.relink import Relinker
from crawld.rules import urls
from tests.support import dokuwiki, offline, programs
from tests.support.browser import chromium
from tests.support.sites import page, redirect, response

GIF = response(offline.IMAGE, kind="image/gif")
seeded = settings(derandomize=True, deadline=None, max_examples=300)


def test_links_lead_to_files_or_else_to_the_site(crawld, site):
    chinese, in_gbk = "/" + quote("新闻/第一 篇"), "/find?q=" + quote("中文", encoding="gbk")
    links = [
        "/old#part",
        "/list?page=2&amp;utm_source=x",
        "新闻/第一 篇",
        "/find?q=中文",
        "/missing",
        "//other.invalid/a?b#c",
    ]
    source = "<meta charset=gbk>" + "".join(f'<a href="{link}">中文</a>' for link in links)
    site.routes = {
        "/": response(source.encode("gbk")),
        "/old": redirect("/docs/new/"),
        "/docs/new/": response("<base href=/pictures/><img src=a.gif><a href=#end>a</a><a href=..>b</a>"),
        "/pictures/a.gif": GIF,
        **{path: page("/", title=path) for path in ("/list?page=2", chinese, in_gbk)},
    }
    crawld.run("crawl", site.url(), "-o", "out", "--offline", "--delay=0")
    out, new = crawld.folder / "out", site.url("/docs/new/")
    local = [f"{new}#part", *map(site.url, ["/list?page=2", chinese, in_gbk])]
    assert offline.links(out, site.url()) == [*local, f"live {site.url('/missing')}", "live http://other.invalid/a?b#c"]
    assert offline.links(out, new) == [
        new,
        site.url("/pictures/a.gif"),
        f"live {site.url('/pictures/#end')}",
        site.url(),
    ]
    assert crawld.rows("html")[0]["html"] == source
    crawld.run("export", "--format=files", "-o", "again")
    assert offline.contents(crawld.folder / "again") == offline.contents(out)


def test_a_recrawl_writes_only_the_files_that_must_change(crawld, site):
    site.routes = {
        "/": page("/a", "/b", "/c", "/d"),
        "/a": page("/late"),
        "/b": page("/c"),
        "/c": page(),
        "/d": page("/go"),
    }
    site.routes["/go"] = redirect("/a")
    out = crawld.folder / "out"
    crawld.crawl(site.url(), offline=True, output=str(out))

    def rewritten(**options):
        before = offline.stamps(out)
        crawld.recrawl(**options)
        return {url.removeprefix(site.origin) for url, _ in offline.stamps(out).items() - before.items()}

    assert rewritten() == set()
    site.routes["/late"] = page()
    assert rewritten() == {"/late", "/a"}
    site.routes["/go"] = redirect("/b")
    assert rewritten() == {"/d"} and offline.links(out, site.url("/d")) == [site.url("/b")]
    site.routes["/c"] = response(status=410)
    assert rewritten() == {"/", "/b"} and offline.links(out, site.url("/b")) == [f"live {site.url('/c')}"]
    assert rewritten(offline=False) == {"/", "/a", "/b", "/d"}
    assert crawld.mirrored("out") == {row["url"]: row["html"] for row in crawld.rows("url", "html")}


def test_a_folder_of_the_first_release_becomes_browsable(crawld, site):
    site.routes = {"/": page("/a"), "/a": page()}
    out = crawld.folder / "out"
    crawld.crawl(site.url(), output=str(out))
    with closing(sqlite3.connect(out / ".crawld/files.db")) as manifest:
        manifest.executescript(
            "".join(f"DROP TABLE {name};" for name in ("offline_jobs", "redirects", "linking", "leads"))
        )
    crawld.crawl(offline=True)
    assert offline.links(out, site.url()) == [site.url("/a")]


PLACE = "http://site.test/a/b"
references_in = st.lists(st.sampled_from([*"ab/.?=&#'() 中,", "../", "%2F", "&copy", "//x.test/"]), min_size=1).map(
    "".join
)
PLAIN = [
    "text & <b class='href=x'>more</b> < 3",
    "<!-- <a href=x> -->",
    '<script>write("<img src=x>")</script>',
    "<textarea><a href=x></textarea>",
    "<p title='<a href=x>' data=x content=x>\r\n",
    '<a href="mailto:a@site.test">m</a><a href="#top">t</a><img src="data:,x">',
]
FORMS = ['<a href="{}">x</a>', "<IMG alt=a SRC = '{}'/>", '<video\nposter="{}"></video>', '<img data-src="{}">']


def local_name(url):
    return None if "x.test" in url else quote(url, safe="")


@seeded
@given(st.lists(st.one_of(st.sampled_from(PLAIN), st.tuples(st.sampled_from(FORMS), references_in)), min_size=1))
def test_nothing_but_links_changes_in_a_page(parts):
    def spelled(part):
        return part if isinstance(part, str) else part[0].format(part[1].replace("&", "&amp;").replace("'", "&#39;"))

    source = "".join(map(spelled, parts))
    result = Relinker(PLACE, "utf-8", local_name).page(source)
    outline = (re.escape(p) if isinstance(p, str) else re.escape(p[0]).replace(r"\{\}", "[^<>]*") for p in parts)
    assert re.fullmatch("".join(outline), result)
    before, after = (
        lxml.html.document_fromstring(f"<body>{text}").iter("a", "img", "video") for text in (source, result)
    )
    for old, new in zip(before, after, strict=True):
        [name] = {"href", "src", "poster", "data-src"} & set(old.attrib)
        place, _, fragment = old.get(name).strip().partition("#")
        if place and (target := urls.resolve(PLACE, place)):
            new_place, _, new_fragment = new.get(name).partition("#")
            assert (new_place, unquote(new_fragment)) == (local_name(target) or target, unquote(fragment))
        else:
            assert new.get(name) == old.get(name)


CSS = ["/* url(x) */", "a::after{content:'url(x)'}", "\r\n", "\f", "@namespace url(x);", "中{color:red}"]
CSS_FORMS = ['@import "{}";', 'a{{b:URL( "{}" )}}', '@media x{{a{{b:image-set("{}" 2x)}}}}', "a{{b:url({})}}"]


@seeded
@given(st.lists(st.one_of(st.sampled_from(CSS), st.tuples(st.sampled_from(CSS_FORMS), references_in))))
def test_nothing_but_links_changes_in_a_style_sheet(parts):
    def escaped(reference):
        return re.sub(r"['() ]", r"\\\g<0>", reference)

    source = "".join(part if isinstance(part, str) else part[0].format(escaped(part[1])) for part in parts)
    result = Relinker(PLACE, "utf-8", lambda _: None).text(source, spans.in_css)
    outline = (re.escape(p) if isinstance(p, str) else re.escape(p[0].format("\0")).replace("\0", ".*") for p in parts)
    assert re.fullmatch("".join(outline), result)
    assert len(list(spans.in_css(result))) == sum(not isinstance(part, str) for part in parts)
    written = [span.reference.strip().partition("#")[0] for span in spans.in_css(source)]
    expected = list(dict.fromkeys(filter(None, (urls.resolve(PLACE, place) for place in written if place))))
    assert references.of_text(result, spans.in_css, "http://elsewhere.test/") == expected


names = st.lists(st.sampled_from([*"a/.?:#%中\\ ", "..", "%2F", "%2e%2e", "%00", "C:"])).map("".join)


@seeded
@given(names, names, st.sampled_from(["text/html", "text/css", "image/png"]))
def test_no_file_and_no_link_leaves_the_folder(one, other, kind):
    here, there = (
        next(filenames.candidates(urls.canonical(f"http://site.test/{name}"), kind)) for name in (one, other)
    )
    assert not {"", ".", ".."} & set(there.split("/"))
    address = crosslinks.relative_address(here.rpartition("/")[0], there)
    assert unquote(urljoin(f"file:///folder/{quote(here)}", address)) == f"file:///folder/{there}"


@pytest.fixture
def browser(need):
    need("wget", "wget")
    with chromium(need("chromium", "chromium"), need("chromedriver", "chromium-driver")) as browser:
        yield browser


def require_as_good_as_wget(browser, ours, theirs):
    assert len(offline.failed_requests(browser, ours)) <= len(offline.failed_requests(browser, theirs))
    browser.get(ours.as_uri())
    assert browser.execute_script("return [...document.images].every(image => image.naturalWidth)")
    assert "Times" not in browser.execute_script("return getComputedStyle(document.body).fontFamily")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["python", "mkdocs"])
def test_manuals_open_from_the_disk(crawld, need, browser, name):
    folder = (
        need(programs.PYTHON_MANUAL, "python3.11-doc")
        if name == "python"
        else programs.build_mkdocs(crawld.folder / "m")
    )
    start = "tutorial/index.html" if name == "python" else "index.html"
    with programs.serving_folder(folder) as url:
        crawld.crawl(
            url + start, offline=True, output=str(crawld.folder / "out"), scope="prefix", exclude=[f"^(?!{url})"]
        )
        offline.wget(url + start, crawld.folder / "wget")
    require_as_good_as_wget(browser, offline.paths(crawld.folder / "out")[url + start], crawld.folder / "wget" / start)


@pytest.mark.slow
def test_a_wiki_opens_from_the_disk(crawld, need, browser):
    need("php", "php-cli")
    need(str(dokuwiki.UNPACKED), "dokuwiki, which .ci/run unpacks")
    with closing(dokuwiki.DokuWiki(crawld.folder)) as wiki:
        wiki.write("start", "====== Start ======\n[[:other]] {{wiki:dokuwiki-128.png}} :-)", 30)
        wiki.write("other", "====== Other ======", 30)
        own = {"exclude": [f"^(?!{wiki.origin}/)", "[?&]do="], "max_depth": 1}
        crawld.crawl(wiki.url("start"), offline=True, output=str(crawld.folder / "out"), **own)
        offline.wget(wiki.url("start"), crawld.folder / "wget")
    ours = offline.paths(crawld.folder / "out")[wiki.url("start")]
    require_as_good_as_wget(browser, ours, crawld.folder / "wget/doku.php?id=start.html")


def sprite(width):
    return response(
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"><script>alert(1)</script>'
        '<linearGradient id="shine"><stop stop-color="#abc"/></linearGradient>'
        f'<rect id="box" width="{width}" height="5"/>'
        '<g id="lens" fill="url(#shine)" onload="alert(1)"><use xlink:href="#box"/></g><g id="unused"/></svg>',
        kind="image/svg+xml",
    )


@pytest.mark.slow
def test_an_icon_of_a_sprite_is_drawn_from_the_disk_and_follows_its_file(crawld, site, has_chromium, need):
    site.routes["/"] = response('<p id=box>Search <svg><use id=icon xlink:href="/icons.svg#lens"></use></svg>')
    with chromium(has_chromium, need("chromedriver", "chromium-driver")) as browser:
        for width in (10, 20):
            site.routes["/icons.svg"] = sprite(width)
            crawld.crawl(site.url(), recrawl=True, offline=True, output=str(crawld.folder / "out"))
            path = offline.paths(crawld.folder / "out")[site.url()]
            assert offline.failed_requests(browser, path) == []
            assert browser.execute_script("return document.getElementById('icon').getBBox().width") == width
    assert 'id="sprite0-shine"' in path.read_text() and not re.search("alert|unused", path.read_text())


@pytest.mark.slow
def test_a_copy_of_vitepress_shows_its_pages_from_a_subfolder(crawld, has_chromium, need):
    with programs.serving_folder(need(str(programs.VITEPRESS_MANUAL), "npm, and `make test-slow`")) as url:
        crawld.crawl(url, offline=True, output=str(crawld.folder / "out"))
    start = offline.paths(crawld.folder / "out")[url].relative_to(crawld.folder)
    with (
        programs.serving_folder(crawld.folder) as root,
        chromium(has_chromium, need("chromedriver", "chromium-driver")) as browser,
    ):
        browser.get(root + quote(str(start)))
        browser.find_element(By.LINK_TEXT, "the saw").click()
        assert browser.execute_script("return document.getElementById('app').__vue_app__") is None
        assert "It cuts wood." in browser.find_element(By.TAG_NAME, "main").text
