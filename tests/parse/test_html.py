import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawld.model import limits
from crawld.model.tasks import FetchError
from crawld.parse import html, links, text
from crawld.parse.document import Document


def read(source):
    return links.read(html.parse(source.encode()), "http://a.test/d/", "utf-8")


@pytest.mark.parametrize(
    ("source", "paths"),
    [
        ('<a href="/s?a=1&amp;b=2&copy=3&region=4&#38;c=5">', ["/s?a=1&b=2&copy=3&region=4&c=5"]),
        ('<frameset><frame src="nav.html"><frame src="/main.html"></frameset>', ["/d/nav.html", "/main.html"]),
        ('<iframe src="/in.html"></iframe><map><area href="/area">', ["/in.html", "/area"]),
        ("<div>" * 300 + '<a href="/1">1</a>' + "</div>" * 300 + '<a href="/2">', ["/1", "/2"]),
        ("<div>" * 3000 + '<a href="/1" a"b=1>\x01</a>' + "</div>" * 3000 + '<a href="/2">', ["/1", "/2"]),
        ('<a href="/1">1</a><a href="http://[your-site/x">?</a><a href="/2">', ["/1", "/2"]),
        ('<html><body><a href="/1">1</a></body></html><a href="/2">2</a>', ["/1", "/2"]),
        ('<a href="/p"></a><a href="/p#top"></a><a href="/p#"></a>', ["/p"]),
        ('<A HREF=x></A><base href="/b/"><base href="/c/">', ["/b/x"]),
        ('<base href="javascript:x"><a href=x>', ["/d/x"]),
        ("<meta http-equiv=Refresh content=\"0; URL='/next'\">", ["/next"]),
        ("<link rel=next href=/2><link rel=stylesheet href=/s><link rel=alternate type=text/xml href=/f>", ["/2"]),
        ('<!-- <a href=/c> --><script>"<a href=/s>"</script><textarea><a href=/t></textarea><img src=/i>', []),
        ("", []),
        ("<!-- only -->", []),
        ("""<p onclick="location.href='/1'"><b onClick="window.open('/2', 'w'); return false">""", ["/1", "/2"]),
        ("""<a href="javascript:window.open('%2F1')"></a><a href="javascript:void(0)">""", ["/1"]),
        (r"""<script>if (a) top.location.replace("\/1?a\x3d1"); // location = '/old'</script>""", ["/1?a=1"]),
        ("""<script>var location = "Bonn"; a.location = "/x"; location.href = "/p/" + id</script>""", []),
        ("""<p onclick="if (confirm('Sure?')) location = '/delete'">""", []),
        (
            '<embed src="a.pdf"><object data="b.pdf"></object><svg><a xlink:href="/s"></a></svg>',
            ["/d/a.pdf", "/d/b.pdf", "/s"],
        ),
        ('<select onchange="location = this.value"><option value="0"><option value="/1"></select>', ["/1"]),
        ('<a href="/cdn-cgi/l/email-protection#1f">', []),
    ],
    ids=range(23),
)
def test_links(source, paths):
    assert read(source).targets == [f"http://a.test{path}" for path in paths]


def test_fields():
    source = (
        "<svg><title>icon</title></svg><title> A\n title </title><meta name=Description content='Of  it'>"
        "<meta name=otherbot content=noindex><meta name=MyBot content=nofollow>"
    )
    assert html.read(html.parse(source.encode()), "mybot") == ("A title", "Of it", {"nofollow"}, "")


def test_visible_text():
    source = (
        b"<title>T</title><p>a<b>b</b> <!-- c -->d<script>x</script></p><p hidden>y</p>e<li style='display: none'>z"
    )
    assert text.blocks(html.parse(source)) == ["ab d", "e"]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("<div>" * (limits.NESTING + 1), "too_complex"),
        ("<a " + " ".join(f"a{n}='>'" for n in range(50_000)) + ">", "too_complex"),
        ('<p class="a">b</p><a ' + " ".join(f'a{"b" * n}="c"' for n in range(1001)) + ">", "too_complex"),
        ("".join(f"<a href={n}></a>" for n in range(limits.LINKS_PER_PAGE + 1)), "too_many_links"),
    ],
    ids=["nesting", "attributes", "tidy attributes", "links"],
)
def test_limits(source, reason):
    with pytest.raises(FetchError) as error:
        read(source)
    assert error.value.fault.reason == reason


def test_a_long_script_or_text_is_no_crowded_tag():
    source = f"<script>if (a<b {'c ' * 60_000}</script><p>{'word ' * 2_500_000}</p><a href=/1>"
    assert read(source).targets == ["http://a.test/1"]


@given(
    st.lists(st.sampled_from(["<div>", "</div>", "<table>", "<td>", "</body>", "</html>", "<p", ">", "\0", "&", "é"]))
)
def test_a_link_is_found_after_any_tag_soup(pieces):
    source = "".join(pieces) + "><a href=/end>the end</a>"
    assert read(source).targets == ["http://a.test/end"]
    assert text.blocks(html.parse(source.encode()))[-1].endswith("the end")


def test_streamed_parts_stand_where_their_placeholders_did():
    source = (
        '<p>top</p><!--$?--><template id="B:0"></template>Loading <!--$--><i>more</i><!--/$--> still<!--/$--><p>end</p>'
        '<div hidden id="S:0"><p>first</p><template id="P:1"></template></div>'
        '<div hidden id="S:1"><p>second</p></div><div hidden id="S:2">never shown</div>'
        '<script>$RS("S:1","P:1");$RC("B:0","S:0")</script>'
    )
    assert text.blocks(html.parse(source.encode())) == ["top", "first", "second", "end"]


def test_one_documents_parse_keeps_no_other_waiting(monkeypatch):
    both_are_parsing = threading.Barrier(2, timeout=30)
    monkeypatch.setattr(html, "parse", lambda _: both_are_parsing.wait())
    documents = [Document("http://a.test/", b"<p>", "text/html", "utf-8") for _ in range(2)]
    with ThreadPoolExecutor(2) as threads:
        assert sorted(threads.map(lambda document: document.tree, documents)) == [0, 1]
