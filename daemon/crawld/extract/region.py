"""Finds the part of a page that is its own content."""

import copy
import re
from collections.abc import Sequence
from functools import cache

from lxml import etree

from crawld.extract import boilerplate
from crawld.extract.boilerplate import HEADINGS, length
from crawld.extract.template import Template
from crawld.parse import text
from crawld.parse.html import Element

# Where generators of manuals and wikis put the content. All of that is wanted.
_MANUALS_CLASSES = frozenset(
    """md-content__inner mw-parser-output mw-body theme-doc-markdown markdown-body rst-content vp-doc td-content
    sl-markdown-content markdown-section""".split()  # noqa: SIM905
)
_MANUALS_IDS = frozenset({"dokuwiki__content", "docContent", "furo-main-content"})
_FEWEST_SECTIONS = 3
_SHORTEST_ARTICLE = 400  # characters in paragraphs
_SHORTEST_SURE_ARTICLE = 1000
_LARGEST_ARTICLE = 20_000  # elements
_LONG_BLOCK = 25  # characters


def selected(root: Element, selector: str) -> Element | None:
    """What a job's `content` finds, in one element."""
    found = text.select(root, [selector])
    chosen = set(found)
    outermost = [element for element in found if chosen.isdisjoint(element.iterancestors())]
    if not outermost:
        return None
    region = etree.Element("div")
    for element in outermost:
        element.tail = None
        etree.SubElement(region, "div").append(element if element is not root else copy.deepcopy(element))
    boilerplate.drop_decorations(region)
    return region


def found(root: Element, template: Template, *, is_article: bool, may_extract: bool) -> Element:
    """The tree is used up. The article extractor is slow, so without `may_extract` only rules are applied."""
    if (manual := _of_a_manual(root)) is not None:
        boilerplate.drop_decorations(manual)
        return manual
    landmark = _landmark(root)
    region = root if landmark is None else landmark
    is_prose = is_article or not _is_structured(region, has_landmark=landmark is not None)
    lines = _article_lines(root) if may_extract and is_prose else []
    region = root if lines else region
    boilerplate.drop_decorations(region)
    boilerplate.drop_template(region, template)
    # Where the extractor finds little, it takes menus too. Within a landmark, a list of links may be the content.
    is_sure = is_article and sum(map(len, lines)) > _SHORTEST_SURE_ARTICLE
    if (landmark is None or is_prose) and not is_sure:
        boilerplate.drop_surroundings(region)
    if lines:
        _narrow_to(region, lines, keeps_structure=not is_article)
    return region


def _of_a_manual(root: Element) -> Element | None:
    for element in root.iter("div", "article", "main", "section"):
        classes = element.get("class", "").split()
        is_sphinx = element.get("role") == "main" and ("body" in classes or "document" in classes)
        if is_sphinx or not _MANUALS_CLASSES.isdisjoint(classes) or element.get("id") in _MANUALS_IDS:
            is_one_of_many = "markdown-body" in classes and 2 * length(element) < sum(map(length, root.iter("body")))
            return None if is_one_of_many else element
    return None


def _landmark(root: Element) -> Element | None:
    mains = [each for each in root.iter("main", "div", "section", "article") if "main" in (each.tag, each.get("role"))]
    main = next((each for each in mains if not text.is_unseen(each) and length(each)), None)
    articles = list((root if main is None else main).iter("article"))
    least = _SHORTEST_ARTICLE / 2 if main is None else 0.5 * length(main) * (1 - boilerplate.link_share(main))
    if len(articles) == 1 and length(articles[0]) > least:
        return articles[0]
    return main


def _is_structured(region: Element, *, has_landmark: bool) -> bool:
    """Whether it has code, sections or no running text. An article extractor would lose parts of that."""
    if region.find(".//pre") is not None:
        return True
    sections = [heading for heading in region.iter(*HEADINGS) if _leads_into_text(heading)]
    is_short = sum(map(length, region.iter("p"))) < _SHORTEST_ARTICLE
    return has_landmark and (len(sections) >= _FEWEST_SECTIONS or is_short)


def _leads_into_text(heading: Element) -> bool:
    following = heading.getnext()
    is_plain = following is not None and following.tag in ("p", "ul", "ol", "table", "dl")
    return (
        following is not None and is_plain and boilerplate.link_share(following) < 0.5 > boilerplate.link_share(heading)
    )


def _article_lines(root: Element) -> list[str]:
    import trafilatura

    if next(iter(root.xpath(f"descendant::*[{_LARGEST_ARTICLE}]")), None) is not None:
        return []
    source = etree.tostring(root, method="html", encoding="unicode")
    return (trafilatura.extract(source, include_comments=False) or "").splitlines()


def _squeezed(said: str) -> str:
    return re.sub(r"[\W_]+", "", said)


def _narrow_to(region: Element, lines: Sequence[str], *, keeps_structure: bool) -> None:
    """Keeps what the extractor chose, and the code and headings between. If it chose nothing that is here, all."""
    chosen = {_squeezed(part) for line in lines for part in (line, *line.split("|"))}
    whole = "".join(map(_squeezed, lines))
    blocks = text.held_blocks(region)
    said = [_squeezed(block.text) for block in blocks]
    hits = [bool(each) and (each in chosen or (len(each) >= _LONG_BLOCK and each in whole)) for each in said]
    long_hits = [index for index, each in enumerate(said) if hits[index] and len(each) >= _LONG_BLOCK]
    if not long_hits:
        return
    first, last = long_hits[0], long_hits[-1]
    while first and hits[first - 1]:
        first -= 1
    while last + 1 < len(blocks) and (hits[last + 1] or blocks[last + 1].holder.tag == "pre"):
        last += 1
    structure = ("pre", "td", "th", "dt", "dd", *HEADINGS) if keeps_structure else ("pre",)
    span = zip(blocks[first : last + 1], hits[first : last + 1], strict=True)
    boilerplate.keep_only(blocks, {block.holder for block, is_hit in span if is_hit or block.holder.tag in structure})


def as_text(region: Element) -> str:
    """A line for each paragraph, item or row. Code keeps its lines and its indentation."""
    lines: list[str] = []
    row = None
    for block in text.held_blocks(region):
        own_row = block.holder.getparent() if block.holder.tag in ("td", "th") else None
        if own_row is not None and own_row is row and len(row) > 1:
            lines[-1] += f"\t{block.text}"
        else:
            lines.append(block.text)
        row = own_row
    return "\n".join(lines)


def searchable(region: Element) -> str:
    """Its words, without the layout. That is several times quicker."""
    lines = map(str.strip, str(_words()(region)).split("\n"))
    return "\n".join(filter(None, lines))


@cache
def _words() -> etree.XSLT:
    sheet = f"""<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">
        <output method="text" encoding="utf-8"/>
        <template match="{"|".join(sorted(text.BLOCKS))}">
            <text>&#10;</text><apply-templates/><text>&#10;</text>
        </template>
    </stylesheet>"""
    return etree.XSLT(etree.XML(sheet))
