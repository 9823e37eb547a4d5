"""Seeded odd answers go to crawld and to Chromium, which must find the same title, text and links in them."""

import gzip
import random
import zlib

import brotli
import endec
import pytest

from tests.support.browser import chromium
from tests.support.sites import response, then_close

pytestmark = pytest.mark.slow

SEEN = """return [document.title, document.body.innerText,
    [...document.querySelectorAll('a[href], area[href]')].map(link => link.href)]"""
WORDS = {
    "utf-8": "中文 café 𠮷",
    "gb2312": "新闻镕€",
    "big5": "新聞裏",
    "euc-jp": "①㈱髙ｱ",
    "shift_jis": "日本①～",
    "iso-2022-jp": "日本語",
    "euc-kr": "뉴스똠",
    "iso-8859-1": "Größe“€\x9d",
    "koi8-r": "новости",
    "windows-1256": "أخبار",
}
MARKUP = [
    "<p>{w}",
    "<b><i>{w}</b></i>",
    "<table><tr><td>{w}<td>cell</table>",
    "<ul><li>{w}<li>item</ul>",
    "</div></span></p>{w}",
    "<p hidden>unseen</p><div style='display:none'>unseen</div>",
    "&amp; &copy &#150; &#x4e2d; &nosuch; &notit; a < b",
    "<!-- <a href=/comment> --><!--> <!---> <![endif]><?php x ?>",
    "<script>var a = '<a href=/script></p>'</script><style>p::after {{}}</style>",
    "<a href=/plain{n}>{w}</a>",
    "<A HREF='../up{n}?a=1&copy=2&amp;b={w}#top'>up</A>",
    '<a href=" /{w}/\t{n} ">padded</a>',
    '<a href="\\back\\slash{n}" href="/second">slashes</a>',
    '<a href="/a/./b/../%7e{n}"<b>unclosed tag</a>',
    '<a href="mailto:a@a.test">mail</a><a name=anchor>anchor</a>',
    '<map><area href="/area{n}"></map>',
    "</body></html><p>after the end {w}",
    "<pre>\n {w}\n  two</pre>",
    "<xmp><a href=/raw></xmp>",
    "<svg><title>icon</title></svg>",
    "<div><span title='>'>{w}</span",
    "<!--$?--><template id=B:{n}></template>Loading<!--/$--><div hidden id=S:{n}>{w}</div><script>"
    "function $RC(b, s) {{ b = document.getElementById(b); s = document.getElementById(s); b.nextSibling.remove();"
    ' b.replaceWith(...s.childNodes) }}; $RC("B:{n}","S:{n}")</script>',
]


def document(choose):
    """The bytes, and the Content-Type."""
    label = choose.choice(list(WORDS))
    word = WORDS[label]
    declaration, kind = choose.choice(
        [
            ("", f"text/html; charset={label}"),
            ("", f'text/plain, TEXT/HTML;Charset="{label.upper()}"'),
            ("<meta charset=utf-8>", f"text/html;charset={label}"),
            (f"<meta charset='{label}'>", "text/html; charset=nonsense"),
            (f'<meta content="text/html; charset={label}" http-equiv=Content-Type>', "text/html"),
        ]
    )
    base = choose.choice(["", "", "<base href='/base/dir/'>"])
    pieces = [piece.format(w=word, n=number) + " > " for number, piece in enumerate(choose.sample(MARKUP, 7))]
    source = f"{choose.choice(['<!doctype html>', '', '<html>'])}{declaration}<title> {word} &amp;\n<b></title>{base}"
    source += "<p>start</p>" + "".join(pieces)
    if choose.random() < 0.1:
        return ("\ufeff" + source).encode(choose.choice(["utf-8", "utf-16-le", "utf-16-be"])), kind
    stray = b"<p>\xff</p>" if choose.random() < 0.3 else b""
    return endec.encode(source, label, "xmlcharrefreplace") + stray, kind


def on_the_wire(choose, body, kind):
    coding, pack = choose.choice(
        [
            ("identity", bytes),
            ("utf-8", bytes),
            ("gzip", gzip.compress),
            ("x-gzip", lambda data: gzip.compress(data) + b"\r\njunk"),
            ("GZIP", lambda data: gzip.compress(data)[:-8]),
            ("deflate", zlib.compress),
            ("deflate", lambda data: zlib.compress(data, wbits=-15)),
            ("br", brotli.compress),
        ]
    )
    compressed = pack(body)
    framings = [
        (f"Content-Length: {len(compressed)}", compressed),
        (f"Content-Length: {len(compressed)}\r\nContent-Length: {len(compressed)}", compressed + b"more"),
        ("Content-Length: many", compressed),
        (
            "Transfer-Encoding: Chunked\r\nContent-Length: 1",
            b"9;a=b\r\n%s\r\n%X \r\n%s\r\n0\r\nA: b\r\n\r\n" % (compressed[:9], len(compressed) - 9, compressed[9:]),
        ),
        ("Transfer-Encoding: chunked", b"%x\n%s\n0\n\n" % (len(compressed), compressed)),
    ]
    framings += (
        [(f"Content-Length: {len(body)}", compressed)] * 2 * (pack is gzip.compress and len(compressed) < len(body))
    )
    framing, data = choose.choice(framings)
    status = choose.choice(
        ["HTTP/1.1 200 OK", "HTTP/1.1 200", "\r\nhttp/1.1  200  \xe4", "HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 OK"]
    )
    junk = choose.choice(["X-A: 1", "Bad Name: 1", "no colon", "X-Folded: a\r\n\tb"])
    head = f"{status}\r\n{junk}\r\nContent-Type: {kind}\r\nContent-Encoding: {coding}\r\n"
    head += f"{framing}\r\nConnection: close\r\n\r\n"
    return head.replace("\r\n", choose.choice(["\r\n", "\n"])).encode("latin-1") + data


def comparable(title, text, links):
    """Layout decides where a browser's text has spaces."""
    return title, "".join(text.split()), {link.partition("#")[0] for link in links if link.startswith("http")}


def test_crawld_reads_what_chromium_reads(crawld, site, need):
    responses = {}
    for seed in range(300):
        choose = random.Random(seed)
        responses[f"/d/{seed}"] = on_the_wire(choose, *document(choose))
    site.routes = {path: then_close(raw) for path, raw in responses.items()}
    site.otherwise = response(status=204)
    crawld.crawl(*map(site.url, responses), max_depth=0, retries=0)
    rows = {row["url"]: row for row in crawld.rows("url", "title", "text", "links")}
    assert rows.keys() == set(map(site.url, responses))
    with chromium(need("chromium", "chromium"), need("chromedriver", "chromium-driver")) as browser:
        for url, row in rows.items():
            browser.get(url)
            assert comparable(row["title"], row["text"], row["links"]) == comparable(*browser.execute_script(SEEN)), url
