"""Tells the boxes that stand around and within content: comments, menus, footers, advertisements."""

import re

from lxml import etree

from crawld.extract.content.cleanup import HEADINGS
from crawld.extract.content.layout import Layout, kind_of
from crawld.parse.html import Element

_BOXES = ("div", "section", "aside", "footer", "form", "ul", "ol", "dl", "td", "table", "p", "article", "span")
_WORD_STARTS = re.compile(r"(?<=[a-z])(?=[A-Z])|[_\d]")
# Such a class describes its element, and does not name it.
_DESCRIBES = re.compile(r"(?:^|-)(?:has|with|no|is|and|tag|category|page|enabled?|open|closed)-")
_COMMENTS = re.compile(r"(?:^|-)(?:comments?|commentlist|replies|respond|disqus)(?:$|-)")
_MAY_BE_COMMENTS = "descendant::*[@class or @id][{}]".format(
    " or ".join(f"contains(concat(@class, @id), '{part}')" for part in ("omment", "eplies", "espond", "isqus"))
)
_SURROUNDINGS = re.compile(
    r"(?:^|-)(?:nav|navbar|navigation|menu|topbar|sidebar|sphinxsidebar|footer|foot|breadcrumbs?|crumbs?|share|sharing"
    r"|social|related|recommend\w*|cookies?|copyright|pagination|pager|advert\w*|ads?|promo|newsletter|subscribe"
    r"|signup|sponsor\w*|byline|bio|tags|popular|trending|modal|popup)(?:$|-)"
)
_BANNERS = re.compile(r"(?:^|-)(?:cookies?|consent|share|sharing|social|advert\w*|ads?)(?:$|-)")
_NOTES = re.compile(r"note|admonition|callout|tip|warning|topic")
_LEGAL_LINE = re.compile(r"版权所有|版權所有|ICP[备证]|公网安备|all rights reserved|^(?:copyright\s*)?©", re.IGNORECASE)
_LONGEST_LEGAL_LINE = 500


def _names(element: Element) -> list[str]:
    names = element.get("class", "").split()
    if (own := element.get("id")) and not is_a_section(element):
        names.append(own)
    names = [_WORD_STARTS.sub("-", name).lower() for name in names]
    return [name for name in names if not _DESCRIBES.search(name)]


def is_a_section(element: Element) -> bool:
    """Its id is then made from its heading, which may speak of comments or menus."""
    beside = (each for each in (element.getprevious(), element.getnext()) if each is not None)
    is_one_of_several = any(kind_of(each) == kind_of(element) and _has_a_heading(each) for each in beside)
    return _has_a_heading(element) and (is_one_of_several or kind_of(element) in ("section.", "div.section"))


def _has_a_heading(element: Element) -> bool:
    return any(child.tag in HEADINGS for child in element[:2])


def comments(root: Element) -> list[Element]:
    """The outermost boxes of readers' comments."""
    boxes: dict[Element, None] = {}
    for box in root.xpath(_MAY_BE_COMMENTS):
        is_named = box.tag in _BOXES and box.tag != "span" and any(map(_COMMENTS.search, _names(box)))
        is_outermost = not any(each in boxes or each.tag == "pre" for each in box.iterancestors())
        if is_named and is_outermost and box.find(".//h1") is None:
            boxes[box] = None
    return list(boxes)


def named(root: Element, headline: Element | None) -> list[Element]:
    """The boxes whose tag or name says that they are no content."""
    spared = set() if headline is None else {headline, *headline.iterancestors()}
    boxes = []
    walk = etree.iterwalk(root, events=("start",))
    for _, element in walk:
        if element.tag in ("pre", "code", *HEADINGS):
            walk.skip_subtree()
        elif element.tag in _BOXES and element not in spared and element is not root:
            names = _names(element)
            has_data = element.tag == "table" and element.find(".//th") is not None
            if not has_data and (_is_aside(element, names) or any(map(_SURROUNDINGS.search, names))):
                boxes.append(element)
    return boxes


def banners(root: Element) -> list[Element]:
    """Those that scripts put on every page: consent, sharing and advertisements."""
    return [box for box in root.iter("div", "section", "aside") if any(map(_BANNERS.search, _names(box)))]


def _is_aside(element: Element, names: list[str]) -> bool:
    if element.tag != "aside":
        return element.tag == "footer"
    return not any(map(_NOTES.search, [*names, element.get("role", "")])) and element.find(".//pre") is None


def is_legal_line(layout: Layout, element: Element) -> bool:
    weight = layout[element]
    if not 0 < weight.size <= _LONGEST_LEGAL_LINE:
        return False
    return any(_LEGAL_LINE.search(block.text) for block in layout.blocks[weight.first : weight.last + 1])
