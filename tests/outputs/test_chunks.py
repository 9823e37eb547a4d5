"""Chunks follow a page's headings, lose none of its words, and keep their ids."""

import io
import random
import re

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawld.extract import fields
from crawld.extract.content.template import Template
from crawld.model.tasks import ExtractionRules
from crawld.parse.document import Document
from tests.support.handbook import paragraph
from tests.support.sites import page, response


def chunks_of(body, size=2000, kind="text/html"):
    is_text = isinstance(body, str)
    source = f"<!doctype html><title>T</title><main>{body}</main>" if kind == "text/html" else body
    document = Document("http://a.test/", source.encode() if is_text else body, kind, "utf-8" if is_text else None)
    [chunks] = fields.work_out(document, [f"{fields.CHUNKS}{size}"], ExtractionRules("main"), Template()).values()
    return chunks


def test_each_chunk_has_its_headings_and_an_anchor():
    chunks = chunks_of(
        "<p>Before.</p><h1 id=top>Guide</h1><section id=install><span id=old></span>"
        "<h2>To <em>install</em> it</h2><p>One.</p>"
        "<h3><a name=linux></a>On Linux</h3><p>Two.</p></section><h2>No id-here</h2><p>Three.</p><h2>Left over</h2>"
    )
    assert [(each["headings"], each["anchor"], each["text"]) for each in chunks] == [
        ([], None, "Before."),
        (["Guide", "To install it"], "old", "# Guide\n\n## To *install* it\n\nOne."),
        (["Guide", "To install it", "On Linux"], "linux", "### On Linux\n\nTwo."),
        (["Guide", "No id-here"], ":~:text=No%20id%2Dhere", "## No id-here\n\nThree.\n\nLeft over"),
    ]
    assert [each["position"] for each in chunks] == [0, 1, 2, 3]


def test_code_and_rows_stay_whole_and_a_table_repeats_its_header():
    code = "\n".join(f"# step {number}\n\nrun({number})" for number in range(40))
    rows = "".join(f"<tr><td>Tool {number}. Good.<td>{number}" for number in range(60))
    chunks = chunks_of(f"<h2>Code</h2><pre>{code}</pre><h2>Prices</h2><table><tr><th>Tool<th>Price{rows}</table>", 200)
    assert chunks[0]["text"] == f"## Code\n\n```\n{code}\n```"
    tables = [each["text"].removeprefix("## Prices\n\n") for each in chunks[1:]]
    assert all(each.startswith("| Tool | Price |\n| --- | --- |\n| Tool ") and len(each) <= 200 for each in tables)
    assert [row for each in tables for row in each.split("\n")[2:]] == [f"| Tool {n}. Good. | {n} |" for n in range(60)]


def test_chinese_is_cut_at_its_own_sentence_ends():
    said = "".join(f"他说：“第{number}批采购已经完成，共有{number}家单位参加。”" for number in range(100))
    texts = [each["text"] for each in chunks_of(f"<p>{said}</p>", 200)]
    assert "".join(texts) == said and all(each.endswith("。”") and len(each) <= 200 for each in texts)


_BLOCKS = st.one_of(
    st.integers(1, 4).map(lambda level: f"<h{level}>Heading</h{level}>"),
    st.builds(lambda seed, count: f"<p>{paragraph(seed, count)}</p>", st.integers(0, 50), st.integers(1, 12)),
    st.integers(1, 20).map(lambda count: "<ul>" + "<li>An item<ul><li>Within it</ul>" * count + "</ul>"),
    st.sampled_from(["<p>" + "长" * 700, "<blockquote><h2>Quoted</h2><p>Words</blockquote>", "<hr>"]),
)


@given(st.lists(_BLOCKS, max_size=12), st.sampled_from([100, 300, 2000]))
def test_nothing_is_lost_or_too_long_and_no_heading_is_stranded(blocks, size):
    chunks = chunks_of("".join(blocks), size)
    letters = re.sub(r"<[^>]*>|\W", "", "".join(blocks))
    assert re.sub(r"\W", "", "".join(each["text"] for each in chunks)) == letters
    assert all(len(each["text"]) <= size and not each["text"].split("\n")[-1].startswith("#") for each in chunks)
    assert len({each["key"] for each in chunks}) == len(chunks)


@pytest.mark.parametrize(
    ("edit", "most"), [("{} A word more.", 2), ("{}</p><p>A new paragraph, which may be a better place to cut.", 4)]
)
def test_an_edit_in_a_long_section_leaves_the_other_chunks_alone(edit, most):
    paragraphs = [paragraph(number, random.Random(number).randint(2, 7)) for number in range(60)]

    def texts(parts):
        return {(each["key"], each["text"]) for each in chunks_of("".join(f"<p>{part}</p>" for part in parts))}

    before = texts(paragraphs)
    sent = [
        len(texts([*paragraphs[:n], edit.format(each), *paragraphs[n + 1 :]]) - before)
        for n, each in enumerate(paragraphs)
    ]
    assert len(before) >= 10 and max(sent) <= most and sent.count(1) > 40


def test_documents_are_chunked_by_their_headings():
    document, file = docx.Document(), io.BytesIO()
    for level, heading in ((1, "总则"), (2, "范围")):
        document.add_heading(heading, level)
        document.add_paragraph(f"# 关于{heading}的说明。")
    document.save(file)
    chunks = chunks_of(file.getvalue(), kind="application/octet-stream")
    assert [(each["headings"], each["text"]) for each in chunks] == [
        (["总则"], "总则\n# 关于总则的说明。"),
        (["总则", "范围"], "范围\n# 关于范围的说明。"),
    ]
    marked = chunks_of("---\ntitle: T\n---\nOne\n===\n\n```\n# no heading\n```\n", kind="text/markdown")
    assert [(each["headings"], each["anchor"]) for each in marked] == [(["One"], None)]
    broken = "\n".join(re.findall(r".{1,50}(?: |$)", paragraph(1, 30)))
    assert all(each["text"].endswith(".") for each in chunks_of(broken, 300, "text/plain"))


def test_the_export_has_a_row_for_each_chunk(crawld, site):
    site.routes["/"] = page("/data", title="Home", text="Words.</p><h2 id=more>More</h2><p>" + paragraph(1, 12))
    site.routes["/data"] = response("{}", kind="application/json")
    crawld.crawl(site.url())
    first, second = crawld.json("export", "--chunks")
    assert list(second) == ["id", "url", "anchor", "title", "headings", "position", "text"]
    assert (second["url"], second["anchor"], second["title"], first["id"] != second["id"]) == (
        site.url(),
        "more",
        "Home",
        True,
    )
    assert len(crawld.json("export", "--chunks", "--set=chunk_size=200")) > 4
