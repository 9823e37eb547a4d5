import gzip
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawld.model import limits
from crawld.parse import sitemap
from crawld.workers.page_reader import read_sitemap

URL = "http://a.test/sitemap.xml"


def urlset(*locations):
    entries = "".join(f"<url><loc>{location}</loc></url>" for location in locations)
    return f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'


@pytest.mark.parametrize(
    ("source", "paths"),
    [
        ('\n<?xml version="1.0" encoding="UTF-8"?>' + urlset("\n  http://a.test/1\n"), ["/1"]),
        (urlset("http://a.test/p?x=1&y=2", "http://a.test/q?x=1&amp;y=2"), ["/p?x=1&y=2", "/q?x=1&y=2"]),
        (urlset("<![CDATA[http://a.test/?a&b>c]]>"), ["/?a&b%3Ec"]),
        ("<urlset><url><loc>/1</loc><image:image><image:loc>/i</image:loc></image:image></url></urlset>", ["/1"]),
        ("\ufeffhttp://a.test/1\r\n\r\nnot a URL\nhttp://a.test/2", ["/1", "/2"]),
        ("<rss><channel><image><url>http://a.test/i</url></image><item><link>/1</link></item></channel></rss>", ["/1"]),
        ("<rss><channel><item><guid>http://a.test/1</guid></item></channel></rss>", ["/1"]),
        ('<feed><entry><link rel="edit" href="/e"/><link href="/1?a&amp;b"/></entry></feed>', ["/1?a&b"]),
        ('<feed xml:base="/a/"><entry xml:base="b/"><link href="1"/></entry></feed>', ["/a/b/1"]),
        ('<feed><entry><link xml:base="/a/" href="1"/></entry><entry><link href="/2"/></entry></feed>', ["/a/1", "/2"]),
        (urlset("/1", "/2")[:-18], ["/1"]),
        ("", []),
    ],
)
def test_formats(source, paths):
    for body in (source.encode(), gzip.compress(source.encode()), source.lstrip("\ufeff").encode("utf-16")):
        assert [url for url, _ in read_sitemap(URL, body).pages] == [f"http://a.test{path}" for path in paths]


def test_an_index_and_dates():
    index = "<sitemapindex><sitemap><loc>/a.xml</loc></sitemap><sitemap>http://a.test/b.xml</sitemap></sitemapindex>"
    assert read_sitemap(URL, index.encode()).sitemaps == ["http://a.test/a.xml", "http://a.test/b.xml"]
    dated = b"<urlset><url><lastmod>1970-01-02</lastmod><loc>/1</loc></url></urlset>"
    assert read_sitemap(URL, dated).pages == [("http://a.test/1", 86400)]


def test_entities_never_read_a_file(tmp_path):
    (tmp_path / "secret").write_text("hunter2")
    source = f'<!DOCTYPE urlset [<!ENTITY e SYSTEM "file://{tmp_path}/secret">]>' + urlset("/&e;")
    assert "hunter2" not in repr(read_sitemap(URL, source.encode()))


def test_the_protocols_limits():
    many = read_sitemap(URL, urlset(*range(limits.SITEMAP_URLS + 5)).encode())
    assert len(many.pages) == limits.SITEMAP_URLS and many.cut_short
    huge = read_sitemap(URL, gzip.compress(b"http://a.test/1" + (b" " * 1023 + b"\n") * 52_000, 1))
    assert len(huge.pages) == 1 and "50 MiB" in huge.cut_short


@given(st.lists(st.text("ab&=;1?", max_size=8), max_size=60), st.booleans(), st.integers(1, 50))
def test_urls_are_never_altered_wherever_chunks_end(queries, is_escaped, size):
    expected = [f"http://a.test/?{query}" for query in queries]
    body = (" " * 1024 + urlset(*(map(escape, expected) if is_escaped else expected))).encode()
    found = sitemap.read((body[start : start + size] for start in range(0, len(body), size)), URL)
    assert [url for url, _ in found.pages] == expected
