"""The text of a page that a reader would see."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lxml import etree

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
_BREAK = "\0"  # the parser lets no NUL through


def blocks(root: Element, *, by_rows: bool = False, with_links: bool = True) -> list[str]:
    """The paragraphs, cells and items, each with its whitespace collapsed. `by_rows` joins a row's by CELL."""
    pieces: list[str] = []
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        tag = element.tag
        if tag in BLOCKS:
            pieces.append(_BREAK)
        if event == "end":
            if (tail := element.tail) and element is not root:
                pieces.append(tail)
        elif is_unseen(element) or (tag == "a" and not with_links and element.get("href") is not None):
            walk.skip_subtree()
        elif by_rows and tag == "tr" and next(element.iter(*OF_A_LAYOUT), None) is None:
            pieces.append(CELL.join(blocks(element)))
            walk.skip_subtree()
        elif tag == "pre":
            pieces.append("".join(element.itertext()).replace("\n", _BREAK))
            walk.skip_subtree()
        elif said := element.text:
            pieces.append(said)
    return [_collapsed(block) for block in map(str.strip, "".join(pieces).split(_BREAK)) if block]


def _collapsed(said: str) -> str:
    """Most text has no whitespace but single spaces, which is quicker to see than to split."""
    return said if said.isprintable() and "  " not in said else " ".join(said.split())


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
    in_links = sum(len(block) for anchor in root.iter("a") for block in blocks(anchor))
    return sum(map(len, blocks(root))) - in_links
