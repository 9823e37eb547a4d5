"""A real site, served on loopback: Debian's copy of the Python manual."""

import contextlib
import csv
import json
import sqlite3
import subprocess
from pathlib import Path
from urllib.parse import urldefrag, urljoin

import lxml.html
import networkx
import pytest

from tests.support.sites import response

pytestmark = pytest.mark.slow


def test_the_manual_is_crawled_whole_exported_and_ranked(crawld, site, need):
    manual = Path(need("/usr/share/doc/python3.11/html", "python3.11-doc"))

    def serve(request):
        file = manual / request.target.partition("?")[0].lstrip("/")
        kind = "text/html" if file.suffix == ".html" else "text/plain"
        return response(file.read_bytes(), kind=kind) if file.is_file() else response(status=404)

    site.otherwise = serve
    assert crawld.crawl(site.url("/index.html"))["warnings"] == []
    assert len(site.targets) == len(set(site.targets))
    pages = crawld.pages()
    assert {url for url in pages if url.endswith(".html")} == found_by_wget(crawld, site, need) and len(pages) > 500
    for urls in exported_urls(crawld):
        assert sorted(urls) == sorted(pages)
    ours = {row["url"]: row["rank"] for row in crawld.json("links", "rank")}
    assert ours == pytest.approx(networkx.pagerank(graph_of(crawld), tol=1e-12, max_iter=1000), abs=1e-9)


def found_by_wget(crawld, site, need):
    wget = [need("wget", "wget"), "--no-config", "--no-proxy", "-q", "-r", "-l", "inf", "-nH", "-P", "wget"]
    subprocess.run([*wget, site.url("/index.html")], cwd=crawld.folder, check=False)
    return {site.url(f"/{path.relative_to(crawld.folder / 'wget')}") for path in crawld.folder.glob("wget/**/*.html")}


def exported_urls(crawld):
    for name in ("p.jsonl", "p.csv", "p.tsv", "p.db", "p.warc.gz"):
        crawld.run("export", "-o", name)
    crawld.run("export", "--format=files", "-o", "files")
    yield [json.loads(line)["url"] for line in (crawld.folder / "p.jsonl").read_text().splitlines()]
    for name, separator in (("p.csv", ","), ("p.tsv", "\t")):
        with (crawld.folder / name).open(encoding="utf-8-sig", newline="") as file:
            yield [row["url"] for row in csv.DictReader(file, delimiter=separator)]
    with contextlib.closing(sqlite3.connect(crawld.folder / "p.db")) as database:
        yield [url for (url,) in database.execute("SELECT url FROM pages")]
    yield crawld.archived(".")
    yield crawld.mirrored("files")


def graph_of(crawld):
    """Built from the HTML, without crawld's own reading of links."""
    graph, sources = networkx.DiGraph(), {row["url"]: row["html"] for row in crawld.rows("url", "html")}
    graph.add_nodes_from(sources)
    for url, source in sources.items():
        hrefs = lxml.html.fromstring(source.encode()).xpath("//a/@href") if source else []
        targets = {urljoin(url, href) for href in {urldefrag(href.strip()).url for href in hrefs}}
        graph.add_edges_from((url, target) for target in targets & sources.keys() - {url})
    return graph
