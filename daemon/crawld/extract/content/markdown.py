"""A region of a page as Markdown."""

import itertools
import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from lxml import etree

from crawld.extract.content import cleanup
from crawld.parse import text
from crawld.parse.html import Element
from crawld.rules import urls

_LANGUAGE = re.compile(
    r"(?:^|\s)(?:language|lang|highlight-source|highlight|mw-highlight-lang)-([\w+#.]+)|brush:\s*(\w+)"
)
_OF_DOKUWIKI = re.compile(r"(?:code|file) (\w+)")
_NO_LANGUAGE = frozenset({"none", "text", "plain", "plaintext"})
_NAMES = {"default": "python", "python3": "python", "py": "python"}  # the first is Sphinx's
_TEXT_WITH_BRACKETS = (
    "descendant::text()[contains(., '<') or contains(., ']')][not(ancestor::code or ancestor::kbd or ancestor::samp)]"
)
_STARTS_A_TAG = re.compile(r"<(?=[A-Za-z/!?]|$)")
_MAKES_A_LINK = re.compile(r"\](?=[(:])")
_ANGLE, _SQUARE = "\U0010fffd", "\U0010fffc"  # of private use
_MARK = "\U0010fffb"
ANCHOR_MARK = re.compile(f"{_MARK}([0-9]+){_MARK}")
_MOST_WRAPPERS = 4
_DEEPEST = 200
_BLOCKS_IN_A_CELL = ("pre", "table", *cleanup.HEADINGS)


@cache
def _options() -> Any:
    from html_to_markdown import ConversionOptions, PreprocessingOptions

    return ConversionOptions(
        extract_metadata=False,
        preprocessing=PreprocessingOptions(enabled=False),
        compact_tables=True,
        br_in_tables=True,
        autolinks=False,
        bullets="-",
    )


def of(region: Element, base: str) -> str:
    """The region is used up."""
    from html_to_markdown import convert

    _unwrap_layout_tables(region)
    for pre in list(region.iter("pre")):
        _simplify_code(pre)
    resolve = cache(partial(urls.resolve, base))  # a page has many links to the parts of a few others
    for element in list(region.iter("a", "img")):
        _make_absolute(element, "href" if element.tag == "a" else "src", resolve)
    _flatten_deep_boxes(region)
    etree.strip_tags(region, "span")
    _mark_brackets(region)
    region.tag = "div"
    source = etree.tostring(region, method="html", encoding="unicode", with_tail=False)
    return (convert(source, _options()).content or "").strip().replace(_ANGLE, r"\<").replace(_SQUARE, r"\]")


def with_anchors(region: Element, base: str) -> tuple[str, list[str | None]]:
    """Each heading starts with an ANCHOR_MARK, whose number is the place of its anchor in the list."""
    for said in region.xpath("descendant::text()[contains(., $mark)]", mark=_MARK):
        holder, part = said.getparent(), "tail" if said.is_tail else "text"
        setattr(holder, part, cleanup.printable(getattr(holder, part)).replace(_MARK, ""))
    headings = [each for each in region.iter(*cleanup.HEADINGS) if cleanup.length(each)]
    anchors = list(map(_anchor_of, headings))
    for number, heading in enumerate(headings):
        heading.text = f"{_MARK}{number}{_MARK}{cleanup.printable(heading.text or '').lstrip()}"
    return of(region, base), anchors


def _anchor_of(heading: Element) -> str | None:
    """Its own id, one within it or just before it, or that of a box which it opens."""
    near, element = list(heading.iter()), heading
    for _ in range(_MOST_WRAPPERS):
        before = element.itersiblings(preceding=True)
        near += itertools.takewhile(lambda each: not cleanup.length(each), itertools.islice(before, _MOST_WRAPPERS))
        first, parent = near[-1] if near[-1].getparent() is element.getparent() else element, element.getparent()
        if parent is None or first.getprevious() is not None or (parent.text or "").strip():
            break
        near.append(element := parent)
    names = (each.get("id") or (each.get("name") if each.tag == "a" else None) for each in near)
    return next(filter(None, names), None)


def _flatten_deep_boxes(region: Element) -> None:
    """The converter drops what lies a thousand levels down, as entries do that each leave a `div` open."""
    for box in region.xpath(f"descendant::div[ancestor::*[{_DEEPEST}]]"):
        box.addprevious(etree.Element("p"))
        box.append(etree.Element("p"))
        box.tag = "span"


def _mark_brackets(region: Element) -> None:
    """The converter lets `<script>` and `[a](b)` in a page's text through, and Markdown would take them for markup."""
    for said in region.xpath(_TEXT_WITH_BRACKETS):
        holder, part = said.getparent(), "tail" if said.is_tail else "text"
        whole = cleanup.printable(getattr(holder, part))  # where tags were stripped, `said` is only a piece of it
        setattr(holder, part, _MAKES_A_LINK.sub(_SQUARE, _STARTS_A_TAG.sub(_ANGLE, whole)))


def _unwrap_layout_tables(region: Element) -> None:
    """A cell of Markdown has one line, so a table of code, headings or an article is given as its cells in turn."""
    for table in list(region.iter("table")):
        groups = [table, *table.iterchildren("thead", "tbody", "tfoot")]
        rows = [row for group in groups for row in group.iterchildren("tr")]
        cells = [cell for row in rows for cell in row]
        is_a_frame = len(rows) in (1, len(cells)) and all(cell.tag != "th" for cell in cells)
        if is_a_frame or next(table.iterdescendants(*_BLOCKS_IN_A_CELL), None) is not None:
            for element in (*groups, *rows, *cells):
                element.tag = "div"


def _simplify_code(pre: Element) -> None:
    language, code = _language(pre), cleanup.printable(text.code_of(pre))
    pre.clear(keep_tail=True)
    etree.SubElement(pre, "code", {"class": f"language-{language}"} if language else {}).text = code


def _language(pre: Element) -> str | None:
    for element in (*pre.findall("code"), pre, *list(pre.iterancestors())[:5]):
        classes = element.get("class", "")
        match = _LANGUAGE.search(classes) or (element is pre and _OF_DOKUWIKI.fullmatch(classes))
        name = "".join(match.groups("")) if match else element.get("data-lang") or element.get("data-language")
        if name and re.fullmatch(r"[\w+#.-]+", name):
            return None if name in _NO_LANGUAGE else _NAMES.get(name, name)
    return None


def _make_absolute(element: Element, attribute: str, resolve: Callable[[str], str | None]) -> None:
    """What leads to a script or holds its own data loses its address, and keeps its words."""
    reference = (element.get("data-src") if attribute == "src" else None) or element.get(attribute, "")
    place, *parts = reference.partition("#")
    fragment = "".join(parts)
    target = resolve(f"{place}#") if reference else None
    element.attrib.pop("title", None)
    if target or reference.startswith("mailto:"):
        element.set(attribute, cleanup.printable(target + fragment if target else reference))
    else:
        element.tag = "span"
