"""Takes out of a page's tree what is around its content: menus, footers, permalinks and the like."""

import re
from collections.abc import Iterable

from lxml import etree

from crawld.extract.template import Template, mark
from crawld.parse import text
from crawld.parse.html import Element

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

_NEVER_CONTENT = ("script", "style", "noscript", "title", "svg", "select", "input", "iframe", "nav", "dialog")
_ROLES = frozenset({"navigation", "banner", "contentinfo", "search", "dialog", "menu", "menubar", "toolbar"})
# The boilerplate that generators of manuals and wikis put within the content.
_DECORATIONS = frozenset(
    """headerlink hash-link header-anchor anchorjs-link permalink mw-editsection mw-jump-link printfooter catlinks
    navbox toc noprint secedit editbutton_section linenos lineno md-content__button md-source-file md-feedback
    md-clipboard copybtn sr-only visually-hidden screen-reader-text skip-link navheader navfooter docInfo
    pageId a11y""".split()  # noqa: SIM905
)
_TRIMMING_IDS = frozenset({"toc", "dw__toc", "siteSub", "contentSub", "jump-to-nav", "catlinks"})
_SURROUNDINGS = re.compile(
    r"(?:^|[\s_-])(?:nav|navbar|navigation|menu|topbar|sidebar|sphinxsidebar|footer|foot|breadcrumbs?|crumbs?|share|sharing"
    r"|social|related|recommend|comments?|cookies?|copyright|pagination|pager|advert\w*|ads?)(?:$|[\s_-])",
    re.IGNORECASE,
)
_LEGAL_LINE = re.compile(r"版权所有|版權所有|ICP[备证]|公网安备|all rights reserved|^(?:copyright\s*)?©", re.IGNORECASE)
_NOT_WORDS = re.compile(r"[\W\d]+")
_SENTENCE_END = re.compile(r"。|[a-z]\. ")
_LONGEST_LEGAL_LINE = 250
_LINKS_IN_A_MENU = 0.7  # of its text
_FEWEST_IN_A_MENU = 3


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
    """What is content on no page. Tabs are opened first, since all but one are hidden."""
    _open_tabs(region)
    etree.strip_elements(region, *_NEVER_CONTENT, with_tail=False)
    for element in region.xpath("descendant::template | descendant::*[@hidden or @style or @role]"):
        if isinstance(element, etree._Element) and (text.is_unseen(element) or element.get("role") in _ROLES):
            drop(element)
    for element in list(
        region.iterdescendants("a", "div", "span", "td", "table", "aside", "form", "button", "p", "h3", "hr")
    ):
        classes = element.get("class")
        is_named = (classes and not _DECORATIONS.isdisjoint(classes.split())) or element.get("id") in _TRIMMING_IDS
        if is_named and (element.tag != "div" or element.find(".//pre") is None):
            drop(element)


def _open_tabs(region: Element) -> None:
    """Each tab's label goes before its panel."""
    for strip in list(region.iterdescendants("div", "ul")):
        if strip.get("role") == "tablist" or "tabbed-labels" in strip.get("class", ""):
            group = strip.getparent()
            labels = [label for label in strip.iterdescendants() if label.tag == "label" or label.get("role") == "tab"]
            panels = _panels(group) if group is not None else []
            if labels and len(labels) == len(panels):
                for label, panel in zip(labels, panels, strict=True):
                    panel.attrib.pop("hidden", None)
                    panel.attrib.pop("style", None)
                    panel.addprevious(heading := etree.Element("p"))
                    etree.SubElement(heading, "strong").text = printable(" ".join("".join(label.itertext()).split()))
                drop(strip)


def printable(said: str) -> str:
    """lxml reads control characters, and refuses to be given them."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", said)


def _panels(group: Element) -> list[Element]:
    near = [*group, *(grandchild for child in group for grandchild in child)]
    return [each for each in near if each.get("role") == "tabpanel" or "tabbed-block" in each.get("class", "")]


def drop_surroundings(region: Element) -> None:
    """By their tags and names, and by being mostly links. What holds most of the text stays, whatever it is called."""
    whole = length(region)
    prose = whole - sum(map(length, region.iter("a")))
    walk = etree.iterwalk(region, events=("start",))
    doomed = []
    for _, element in walk:
        if element.tag in ("pre", "p", "a", "dl", *HEADINGS):
            walk.skip_subtree()
        if element is not region and _is_surrounding(element, prose):
            doomed.append(element)
            walk.skip_subtree()
    if sum(map(length, doomed)) < whole:
        drop_all(doomed)


def drop_all(elements: Iterable[Element]) -> None:
    for element in elements:
        drop(element)


def _is_surrounding(element: Element, prose: int) -> bool:
    tag = element.tag
    if tag not in ("div", "section", "ul", "ol", "td", "table", "p", "header", "footer", "aside", "form", "center"):
        return False
    is_named = tag in ("footer", "aside") or _SURROUNDINGS.search(f"{element.get('class', '')} {element.get('id', '')}")
    links = len(element.findall(".//a"))
    if not (is_named or links >= _FEWEST_IN_A_MENU or len(element) < _FEWEST_IN_A_MENU):
        return False
    if element.find(".//h1") is not None or element.find(".//pre") is not None:
        return False
    size = length(element)
    in_links = sum(map(length, element.iter("a")))
    if size - in_links > prose / 2:
        return False
    said = "".join(element.itertext()).strip()
    # Dates and bars between its links do not make a menu prose.
    is_mostly_links = in_links >= _LINKS_IN_A_MENU * len(_NOT_WORDS.sub("", said)) or (
        in_links >= 0.4 * size and links >= 2 * _FEWEST_IN_A_MENU and not _SENTENCE_END.search(said)
    )
    is_menu = links >= _FEWEST_IN_A_MENU and is_mostly_links and tag != "table"
    return bool(is_named or is_menu or (size <= _LONGEST_LEGAL_LINE and _LEGAL_LINE.search(said)))


def drop_template(region: Element, template: Template) -> None:
    """Between a page's own blocks, what repeats is structure, such as a heading or a table's head. That stays."""
    if not template.blocks:
        return
    blocks = text.held_blocks(region)
    own = [index for index, block in enumerate(blocks) if mark(block.text) not in template.blocks]
    if not own:
        return
    first = own[0]
    while first and blocks[first - 1].holder.tag in (*HEADINGS, "th", "dt", "caption"):
        first -= 1
    kept = {blocks[index].holder for index in own}
    kept |= {block.holder for block in blocks[first : own[-1]] if link_share(block.holder) < _LINKS_IN_A_MENU}
    kept |= {block.holder for block in blocks if block.holder.tag == "pre"}
    keep_only(blocks, kept)


def keep_only(blocks: list[text.Block], holders: set[Element]) -> None:
    """Drops the other blocks. A table's row stays whole or goes whole."""
    needed: set[Element] = set()
    for holder in holders:
        for element in (holder, *holder.iterancestors()):
            if element in needed:
                break
            needed.add(element)
    for holder in dict.fromkeys(block.holder for block in blocks):
        is_cell = holder.tag in ("td", "th") and holder.getparent() in needed and link_share(holder) < _LINKS_IN_A_MENU
        if holder not in needed and not is_cell:
            widest = holder
            while (parent := widest.getparent()) is not None and parent not in needed:
                widest = parent
            drop(widest)
