"""Takes out of a page's tree what is content on no page, and spells out what is folded away or drawn."""

import re
from collections.abc import Callable
from functools import cache
from itertools import islice

from lxml import etree

from crawld.parse import text
from crawld.parse.html import Element

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
FORMULA = "math"  # which then holds only its text

_NEVER_CONTENT = ("script", "style", "noscript", "title", "svg", "select", "input", "iframe", "dialog")
_ROLES = frozenset({"navigation", "banner", "contentinfo", "search", "dialog", "menu", "menubar", "toolbar"})
# The boilerplate that generators of manuals and wikis put within the content.
_DECORATIONS = frozenset(
    """headerlink hash-link header-anchor anchorjs-link permalink mw-editsection mw-jump-link printfooter catlinks
    navbox toc noprint secedit editbutton_section linenos lineno md-content__button md-source-file md-feedback
    md-clipboard copybtn sr-only visually-hidden screen-reader-text skip-link navheader navfooter docInfo
    pageId a11y""".split()  # noqa: SIM905
)
_MAY_DECORATE = ("a", "div", "span", "td", "table", "aside", "form", "button", "p", "h2", "h3", "hr", "label")
_DECORATION_IDS = frozenset({"toc", "dw__toc", "siteSub", "contentSub", "jump-to-nav", "catlinks"})
_TEX = "application/x-tex"
_LETTER = re.compile(r"[^\W\d_]")
_MOST_BESIDE_CODE = 5
_LONGEST_BANNER = 300  # characters


def drop(element: Element) -> None:
    """Its tail stays."""
    if element.getparent() is not None:
        element.clear(keep_tail=True)
        element.tag = "span"


def length(element: Element) -> int:
    return len("".join(etree.tostring(element, method="text", encoding="unicode", with_tail=False).split()))


def link_share(element: Element) -> float:
    return sum(map(length, element.iter("a"))) / max(length(element), 1)


def drop_decorations(region: Element) -> None:
    """What is content on no page. Tabs and formulas go first, since parts of them are hidden."""
    _open_tabs(region)
    _spell_formulas(region)
    _drop_code_labels(region)
    _drop_line_numbers(region)
    etree.strip_elements(region, *_NEVER_CONTENT, with_tail=False)
    for element in [*region.iterdescendants("template"), *_having(region, "hidden", "style", "aria-hidden")]:
        if text.is_unseen(element) or _is_for_the_eye(element) or _is_a_line_number(element):
            drop(element)
    # A box that was left open, or is oddly named, may hold the whole page.
    half = cache(lambda: length(region) / 2)
    for element in [*region.iterdescendants("nav"), *_having(region, "role")]:
        is_for_navigation = element.tag == "nav" or element.get("role") in _ROLES
        if is_for_navigation and length(element) * (1 - link_share(element)) <= max(half(), _LONGEST_BANNER):
            drop(element)
    for element in list(region.iterdescendants(*_MAY_DECORATE)):
        classes = element.get("class")
        is_named = (classes and not _DECORATIONS.isdisjoint(classes.split())) or element.get("id") in _DECORATION_IDS
        if (classes == "ln" and _is_a_line_number(element)) or (
            is_named and (element.tag != "div" or (element.find(".//pre") is None and not _is_most(element, half)))
        ):
            drop(element)


def _having(region: Element, *attributes: str) -> list[Element]:
    """libxml2 finds attributes several times as fast as it tests elements for them."""
    return [value.getparent() for name in attributes for value in region.xpath(f"descendant::*/@{name}")]


def _is_a_line_number(element: Element) -> bool:
    """Before a line of code, where it cannot be selected."""
    is_apart = element.get("class") == "ln" or "user-select" in element.get("style", "")
    is_a_number = is_apart and (element.text or "").strip().isdecimal()
    return is_a_number and next(element.iterancestors("pre"), None) is not None


def _is_most(element: Element, half: Callable[[], float]) -> bool:
    return (size := length(element)) > _LONGEST_BANNER and size > half()


def _is_for_the_eye(element: Element) -> bool:
    """An icon or a row of numbers. A page that shows a dialog hides all of its content in the same way."""
    return (
        element.get("aria-hidden") == "true"
        and (element.tag in ("i", "a") or not _LETTER.search("".join(element.itertext())))
        and element.find(".//img") is None
        and element.tag not in ("img", "td", "th", "tr")
    )


def _spell_formulas(region: Element) -> None:
    """Once each, as TeX if the page has that. KaTeX, MathJax and MediaWiki put a drawn twin beside the MathML."""
    for math in list(region.iter("math")):
        tex = next((each.text for each in math.iter("annotation") if each.get("encoding") == _TEX), None)
        tex = " ".join((tex or math.get("alttext") or "").split())
        etree.strip_elements(math, "annotation", "annotation-xml", with_tail=False)
        fence = "$$" if math.get("display") == "block" else "$"
        said = f"{fence}{tex}{fence}" if tex else "".join("".join(math.itertext()).split())
        whole = next((each for each in islice(math.iterancestors(), 2) if _has_a_drawn_twin(each)), math)
        whole.clear(keep_tail=True)
        whole.tag, whole.text = FORMULA, printable(said)


def _has_a_drawn_twin(element: Element) -> bool:
    is_pair = len(element) == 2 and not (element.text or "").strip() and not (element[0].tail or "").strip()
    return is_pair and element.tag not in text.BLOCKS and any(child.get("aria-hidden") == "true" for child in element)


def _open_tabs(region: Element) -> None:
    """Each tab's label goes before its panel."""
    strips = [parent for each in region.iterdescendants("label") if (parent := each.getparent()) is not None]
    strips += (each for each in _having(region, "role") if each.get("role") == "tablist")
    for strip in dict.fromkeys(strips):
        labels = [label for label in strip.iterdescendants() if label.tag == "label" or label.get("role") == "tab"]
        if len(labels) > 1 and length(strip) == sum(map(length, labels)):
            panels = _panels(strip, len(labels))
            for label, panel in zip(labels, panels, strict=False):
                for name in ("hidden", "style", "aria-hidden"):
                    panel.attrib.pop(name, None)
                panel.addprevious(heading := etree.Element("p"))
                etree.SubElement(heading, "strong").text = printable(" ".join("".join(label.itertext()).split()))
            if panels:
                drop(strip)


def _panels(strip: Element, count: int) -> list[Element]:
    """Those that say what they are, or else the children of the box after the labels, if there is one for each."""
    group, box = strip.getparent(), strip.getnext()
    declared = (
        group.xpath("(* | */*)[@role='tabpanel']") if strip.get("role") == "tablist" and group is not None else []
    )
    panels = declared or ([] if box is None else list(box.iterchildren("div", "section", "pre")))
    return panels if len(panels) == count else []


def _drop_code_labels(region: Element) -> None:
    """The name of the language and the button that highlighters put beside a block of code."""
    for pre in list(region.iter("pre")):
        if (box := pre.getparent()) is not None and len(box) <= _MOST_BESIDE_CODE and box.tag == "div":
            for child in list(box.iterchildren("button", "span")):
                if child.tag == "button" or f"language-{child.text or ''}" in box.get("class", "").split():
                    drop(child)


def printable(said: str) -> str:
    """lxml reads control characters, and refuses to be given them."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", said)


def _drop_line_numbers(region: Element) -> None:
    """That stand in a cell before the code."""
    for pre in list(region.iter("pre")):
        cell = next(islice(pre.iterancestors("td"), 1), None)
        if cell is not None and (code := cell.getnext()) is not None and code.find(".//pre") is not None:
            numbers = "".join(cell.itertext()).split()
            if all(map(str.isdecimal, numbers)) and len(numbers) == text.code_of(code).count("\n") + 1:
                drop(cell)
