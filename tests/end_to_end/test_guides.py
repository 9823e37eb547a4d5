"""Runs the tutorial and the guides as they stand, and holds the rest of the manual against the product."""

import contextlib
import csv
import json
import re
import sqlite3
import zipfile
from pathlib import Path

import pytest

import crawld as package
from crawld.model.findings import TITLES
from tests.support import dokuwiki, portal, programs, scripted, wordpress
from tests.support.guides import DOCS, MAIL, Guide
from tests.support.sites import page, response


@pytest.fixture
def guide(tmp_path):
    opened = []

    def open_page(name, **mocks):
        addresses = {MAIL if key == "mail" else f"https://{key}.example.com/": url for key, url in mocks.items()}
        opened.append(Guide(name, tmp_path, addresses))
        return opened[-1].follow

    yield open_page
    assert [title for each in opened for title in each.left] == []


@pytest.fixture
def manual(tmp_path):
    """A MkDocs site: its folder, and its URL."""
    folder = programs.build_mkdocs(tmp_path / "mkdocs")
    with programs.serving_folder(folder) as url:
        yield folder, url


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.slow
def test_the_tutorial(guide, site, mailbox, crawld, tmp_path):
    expected = site.tree(5)
    follow = guide("tutorial.md", docs=site.url(), mail=mailbox.url)
    follow("A first crawl")
    assert "default: idle" in follow("Look at what you have")
    assert {row["url"] for row in table(tmp_path / "pages.csv")} == expected
    site.routes["/2"] = page("/", title="Page 2", text="Freshly edited")
    assert site.url("/2") in follow("See what has changed") and "Freshly" in (tmp_path / "report.html").read_text()

    (tmp_path / "bin").mkdir()
    for name in ("systemctl", "loginctl"):  # `make guest-check` has the real ones
        (tmp_path / "bin" / name).write_text('#!/bin/sh\necho "$@" >> calls\n')
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "crawld.toml").unlink()  # which only made the crawls above quick; a reader has none
    follow("Make it a nightly job")
    assert "--user restart crawld.service" in (tmp_path / "calls").read_text() and len(mailbox.mails) == 1
    crawld.run("crawl", "--config=.config/crawld/crawld.toml", env={"HOME": str(tmp_path)})
    assert (tmp_path / ".local/state/crawld/crawld.db").exists() and "5 new" in mailbox.mails[-1]["Subject"]


@pytest.mark.slow
def test_a_wiki_for_a_search_index(guide, need, tmp_path):
    need("php", "php-cli")
    need(str(dokuwiki.UNPACKED), "dokuwiki, which .ci/run unpacks")

    def found(word):
        follow("Keep your own index fresh")
        with contextlib.closing(sqlite3.connect(tmp_path / "search.db")) as index:
            return {url for (url,) in index.execute("SELECT url FROM pages WHERE pages MATCH ?", [word])}

    with contextlib.closing(dokuwiki.DokuWiki(tmp_path)) as wiki:
        wiki.write("start", "====== Start ======\n  * [[:tea]]\n  * [[:tap]]\n")
        wiki.write("tea", "====== Tea ======\nThe kettle boils water.")
        wiki.write("tap", "====== Tap ======\nIt gives water.")
        follow = guide("guides/wiki.md", wiki=f"{wiki.origin}/")
        follow("Crawl the articles")
        assert wiki.url("tea") in follow("Search it, or export it")
        [tea] = [row["markdown"] for row in lines(tmp_path / "wiki.jsonl") if row["url"] == wiki.url("tea")]
        assert tea.strip() == "# Tea\n\nThe kettle boils water."
        assert found("water") == found("water") == {wiki.url("tea"), wiki.url("tap")}
        wiki.write("tap", "====== Tap ======\nIt is dry.", days_old=-1)  # later than the wiki's cache
        assert found("water") == {wiki.url("tea")}
    with pytest.raises(AssertionError, match="The run gave up 1 origin"):
        found("water")


@pytest.mark.slow
def test_a_list_of_urls(guide, site, tmp_path):
    dated = '<title>Kettle</title><meta property="article:published_time" content="2024-03-05"><p>It boils water.'
    site.routes = {"/a": response(dated), "/b": response(status=403)}
    (tmp_path / "urls.csv").write_text(f"id,url\n1,{site.url('/a')}\n2,{site.url('/b')}\n")
    follow = guide("guides/list.md")
    follow("Fetch the list")
    assert "50.0%" in follow("Get the results")
    columns = ("input.id", "reason", "title", "summary", "published")
    assert [[row[name] for name in columns] for row in table(tmp_path / "results.csv")] == [
        ["1", "", "Kettle", "It boils water.", "2024-03-05"],
        ["2", "http_403", "", "", ""],
    ]
    site.routes["/b"] = page()
    follow("Try the failures again")
    assert "100.0%" in follow("Get the results")


@pytest.mark.slow
def test_watching_a_site(guide, site, mailbox):
    def publish(price, views):
        prices = f"<table><tr><th>Tool<th>Price<tr><td>Saw<td class=price>{price}</table>"
        site.routes["/"] = response(f"<nav>Offer {views}</nav><main><a href=/saw>Saw</a><p>Viewed {views} times</main>")
        site.routes["/saw"] = response(f"<main>{prices}</main>")

    follow = guide("guides/watching.md", shop=site.url(), mail=mailbox.url)
    publish(10, 1)
    follow("Take the first copy")
    publish(12, 2)
    [shown] = re.findall(r"(?s)```text\n(.*?)```", (DOCS / "guides/watching.md").read_text())
    assert shown in follow("See what has changed")
    assert "1 changed" in mailbox.mails[-1]["Subject"]


@pytest.mark.slow
def test_alerts_on_a_condition(guide, site, new_site, mailbox):
    portal = new_site()
    follow = guide("guides/alerts.md", shop=site.url(), portal=portal.url(), mail=mailbox.url)
    notices = ["道路招标公告", "放假通知", "设备采购公告", "会议通知"]
    for count in (1, 2, 3, 4):
        rows = "".join(f"<li><a href=/{n}>{notices[n]}</a>" for n in reversed(range(count)))
        portal.routes["/"] = response(f"<meta charset=utf-8><title>公告</title><ul>{rows}</ul>")
        follow("Hear only of a keyword")
    for price in (12, 9, 8):
        site.routes["/saw"] = response(f"<main>A saw for <b class=price>{price}</b></main>")
        rehearsed = follow("Hear only of a low price")
    subjects = ["crawld: portal, run 3: tenders (1)", "crawld: saw, run 2: cheap saw (1)"]
    assert [mail["Subject"] for mail in mailbox.mails] == subjects and rehearsed.count("cheap saw: «12 → 9»") == 1


@pytest.mark.slow
def test_any_past_night(blog, tmp_path):
    blog.start(wordpress.THEMES[0])
    post = {"post_title": "Saw", "post_content": '<p>It costs <b class="price">10</b> euros.</p>'}
    [url] = blog.publish([post | {"category": "Tools", "comments": []}])
    follow = Guide(
        "guides/history.md", tmp_path, {"https://shop.example.com/saw": url, "https://shop.example.com": blog.origin}
    ).follow
    follow("Collect some nights")
    blog.edit(url, '<p>It costs <b class="price">12</b> euros.</p><p>Sold out</p>')
    follow("Collect some nights")
    told = follow("Ask about one page")
    assert "It costs 10 euros." in told and "{+12+}" in told
    assert [line.split()[-1] for line in follow("Follow a price or a phrase").splitlines()][:2] == ["10", "12"]
    follow("Get the whole site as it was")
    assert url in {row["url"] for row in table(tmp_path / "first.csv")} and zipfile.is_zipfile(tmp_path / "first.wacz")


def test_from_cron_or_ci(guide, manual, tmp_path):
    folder, url = manual
    follow = guide("guides/scripts.md", preview=url)
    assert "has finished" in follow("Fail a build on a broken link")
    assert follow("A nightly crawl from cron") == "" and (tmp_path / "docs-state/crawld.db").exists()
    with (folder / "index.html").open("a") as index:
        index.write("<a href=typo/>More</a>")
    with pytest.raises(AssertionError):
        follow("Fail a build on a broken link")


def test_an_offline_copy(guide, manual, tmp_path):
    folder, url = manual
    follow = guide("guides/offline.md", docs=url)
    follow("Make the copy")
    [copy] = (path for path in (tmp_path / "copy").iterdir() if path.is_dir() and path.name != ".crawld")
    assert (copy / "picture.svg").exists() and 'href="saw/index.html"' in (copy / "index.html").read_text()
    (folder / "saw/index.html").unlink()
    (folder / "saw").rmdir()
    follow("Bring it up to date")
    assert not (copy / "saw/index.html").exists() and (copy / "drill/index.html").exists()
    follow("Make an archive")
    assert f"{url}drill/" in zipfile.ZipFile(tmp_path / "site.wacz").read("pages/pages.jsonl").decode()


def test_a_site_behind_a_login(guide, tmp_path):
    (tmp_path / "password.txt").write_text(f"{portal.PASSWORD}\n")
    with programs.serving("-m", "tests.support.portal", tmp_path, "{port}", 3600) as url:
        follow = guide("guides/login.md", portal=url)
        follow("Describe the form")
        follow("Crawl")
    assert len(table(tmp_path / "pages.csv")) == 1 + portal.DOCUMENTS
    assert (tmp_path / "tries").read_text() == "taken\n"


@pytest.mark.slow
@pytest.mark.usefixtures("has_chromium")
def test_a_site_that_needs_javascript(guide, site, need, tmp_path):
    need(str(scripted.BUILT / "dist"), "npm, and `make test-slow`")
    paths = scripted.react_shop(site, 2)
    follow = guide("guides/javascript.md", app=site.url())
    follow("Crawl")
    assert {row["url"]: row["rendered"] for row in lines(tmp_path / "pages.jsonl")} == {
        site.url(p): True for p in paths
    }
    assert "Tool" in follow("If content is missing")
    site.routes["/api/products/1"] = scripted.data({"id": 1, "name": "Tool qc", "price": 5})
    assert site.url("/products/1") in follow("Recrawl")


def test_a_shops_items(guide, tmp_path):
    from tests.support.shop import PRODUCTS

    with programs.serving("-m", "tests.support.shop", "{port}") as url:
        follow = guide("guides/items.md", shop=url)
        follow("From the pages")
        follow("From a JSON API")
    for name in ("products.csv", "from-api.csv"):
        assert [{"name": row["name"], "price": row["price"] or None} for row in table(tmp_path / name)] == PRODUCTS


def test_broken_links(guide, site, new_site, tmp_path):
    other = new_site()
    site.routes["/"] = page("/old", other.url("/dead"))
    follow = guide("guides/links.md", docs=site.url())
    (tmp_path / "crawld.toml").write_text('[defaults]\ndelay = 0\nprivate_addresses = "always"')
    assert follow("Within the site").endswith(f"{site.url('/old')}  HTTP 404 Not Found\n    on {site.url()}\n")
    assert other.log == [] and f"{other.url('/dead')}  HTTP 404" in follow("To other sites")
    site.routes["/"] = page("/typo")
    follow("After you have fixed them")
    assert [(row["url"], row["referrers"]) for row in lines(tmp_path / "broken.jsonl")] == [
        (site.url("/typo"), [site.url()])
    ]


def test_every_warning_and_hint_has_its_cause_and_fix():
    source = "".join(path.read_text() for path in Path(package.__file__).parent.rglob("*.py"))
    codes = {*re.findall(r'\b(?:finding|_found)\(\s*"(\w+)"', source), "login_refused", "login_failed", "output_behind"}
    assert set(re.findall(r"(?m)^### `(\w+)`$", (DOCS / "warnings.md").read_text())) == codes == TITLES.keys()


def test_the_manuals_links_lead_somewhere():
    def anchors(path):
        headings = re.findall(r"(?m)^#+ (.*)$", path.read_text())
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for path in [DOCS.parent / "README.md", *DOCS.rglob("*.md")]:
        prose = re.sub(r"(?s)(`+).*?\1", "", path.read_text())
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = path.parent / name if name else path
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((path.name, name, anchor))
    assert broken == []
