"""The text of a page that a reader would see."""

import re
import threading
from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

from lxml import etree

from crawld.model.lazy import lazy
from crawld.parse.html import Element
from crawld.settings.selectors import css_xpath, evaluate

_UNSEEN = frozenset({"title", "script", "style", "template", "noscript", "iframe", "noembed", "noframes", "datalist"})
BLOCKS = frozenset(
    """address article aside blockquote body br button caption center dd details dialog div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu nav ol option p pre section
    summary table td textarea th tr ul""".split()  # noqa: SIM905
)
_MAY_HIDE = frozenset({"hidden", "style"})
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
OF_A_LAYOUT = ("table", "h1", "h2", "h3", "ul", "ol", "pre")  # a row with one of these is no row of data
CELL = "\uffff"  # which is no character
# Noncharacters too. They stand at the edges of a block, of a row of data and of a link.
_BREAK, _ROW, _ROW_END, _LINK, _LINK_END = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4"
_A_ROW = re.compile(f"{_ROW}([^{_ROW}{_ROW_END}]*){_ROW_END}")
_A_LINK = re.compile(f"{_LINK}[^{_LINK}{_LINK_END}]*{_LINK_END}")
_SHEET = f"""<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">
    <output method="text" encoding="utf-8"/>
    <template match="{"|".join(sorted(BLOCKS - {"pre"}))}">{_BREAK}<apply-templates/>{_BREAK}</template>
    <template match="pre">{_BREAK}<value-of select="translate(., '&#10;', '{_BREAK}')"/>{_BREAK}</template>
    <template match="tr[not({" or ".join(f".//{tag}" for tag in OF_A_LAYOUT)})]"
        >{_BREAK}{_ROW}<apply-templates/>{_ROW_END}{_BREAK}</template>
    <template match="a[@href]">{_LINK}<apply-templates/>{_LINK_END}</template>
    <template match="{"|".join(sorted(_UNSEEN))}"/>
    <template match="template[@shadowrootmode]"><apply-templates/></template>
</stylesheet>"""


class _Sheets(threading.local):
    @lazy
    def visible(self) -> etree.XSLT:
        return etree.XSLT(etree.XML(_SHEET), regexp=False)


_sheets = _Sheets()


class Visible:
    """The text of a tree. libxslt takes it out several times as fast as a walk in Python."""

    def __init__(self, root: Element) -> None:
        if _hidden_within(root):
            root = deepcopy(root)
            for element in _hidden_within(root):
                element.text, element[:] = None, []
        self._marked = str(_sheets.visible(root))

    def blocks(self, *, by_rows: bool = False, with_links: bool = True) -> list[str]:
        """The paragraphs, cells and items, each with its whitespace collapsed. `by_rows` joins a row's by CELL."""
        said = self._marked if with_links else _A_LINK.sub("", self._marked)
        said = said.replace(_LINK, "").replace(_LINK_END, "")
        if by_rows and _ROW in said:
            said = _A_ROW.sub(lambda row: CELL.join(_split(row[1])), said)
        return _split(said.replace(_ROW, "").replace(_ROW_END, ""))


def _hidden_within(root: Element) -> list[Element]:
    attributes = (value for name in _MAY_HIDE for value in root.xpath(f"descendant-or-self::*/@{name}"))
    return [element for value in attributes if is_unseen(element := value.getparent())]


def _split(marked: str) -> list[str]:
    """Most text has no whitespace but single spaces, which is quicker to see than to split."""
    stripped = filter(None, map(str.strip, marked.split(_BREAK)))
    return [said if said.isprintable() and "  " not in said else " ".join(said.split()) for said in stripped]


def blocks(root: Element) -> list[str]:
    return Visible(root).blocks()


class Block(NamedTuple):
    text: str
    holder: Element  # the nearest block element around it
    linked: int = 0  # how many of its bytes are within links


def held_blocks(root: Element) -> list[Block]:
    """As `blocks`, except that a `pre` is one block and keeps its whitespace."""
    found: list[Block] = []
    holders, pieces, linked = [root], list[str](), list[str]()
    links: list[Element] = []  # that are open

    def end_block() -> None:
        if said := " ".join("".join(pieces).split()):
            found.append(Block(said, holders[-1], len(" ".join("".join(linked).split()).encode()) if linked else 0))
        pieces.clear()
        linked.clear()

    def add(said: str) -> None:
        pieces.append(said)
        if links:
            linked.append(said)

    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        if (is_block := element.tag in BLOCKS) and pieces:
            end_block()
        if event == "end":
            if is_block:
                holders.pop()
            elif links and links[-1] is element:
                links.pop()
            if element.tail and element is not root:
                add(element.tail)
            continue
        if is_block:
            holders.append(element)
        elif element.tag == "a" and not element.get("href", "#").startswith("#"):
            links.append(element)
        if element is not root and is_unseen(element):
            walk.skip_subtree()
        elif element.tag == "pre":
            found += [Block(code, element)] if (code := code_of(element)).strip() else []
            walk.skip_subtree()
        elif element.text:
            add(element.text)
    end_block()
    return found


def code_of(pre: Element) -> str:
    """Highlighters end lines with `br`, or put each in an element of its own."""
    if next(pre.iter("br", "div"), None) is None:
        return etree.tostring(pre, method="text", encoding="unicode", with_tail=False).strip("\n").rstrip()
    pieces = [""]
    for event, element in etree.iterwalk(pre, events=("start", "end")):
        said = (element.text if event == "start" else element.tail if element is not pre else None) or ""
        if event == "end" and element.tag == "br":
            said = f"\n{said}"
        elif event == "end" and element.tag == "div":
            is_empty_line = not (len(element) or element.text)
            if is_empty_line or not pieces[-1].endswith("\n"):
                said = "\n" + said.removeprefix("\n")
        pieces += [said] * bool(said)
    return "".join(pieces).strip("\n").rstrip()


def is_unseen(element: Element) -> bool:
    if element.tag in _UNSEEN:
        return element.tag != "template" or element.get("shadowrootmode") is None
    if _MAY_HIDE.isdisjoint(element.keys()):
        return False
    if element.get("hidden") not in (None, "until-found"):  # which a search in the page unfolds
        return True
    style = element.get("style")
    return style is not None and _HIDDEN_STYLE.search(style) is not None


def select(root: Element, selectors: Sequence[str]) -> list[Element]:
    """The elements that match any of the CSS selectors, in document order."""
    return evaluate(root, css_xpath(selectors)) if selectors else []


def length_outside_links(root: Element) -> int:
    return sum(map(len, Visible(root).blocks(with_links=False)))
