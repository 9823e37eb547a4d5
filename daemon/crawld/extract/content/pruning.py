"""Takes whole boxes out of the region that was chosen. It never cuts within a table, a list, a figure or code."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import islice

from lxml import etree

from crawld.extract import dates
from crawld.extract.content import boilerplate
from crawld.extract.content.cleanup import HEADINGS, drop
from crawld.extract.content.layout import SHORTEST_PROSE, Layout, kind_of
from crawld.parse.html import Element

NOT_RUNNING_TEXT = "data-crawld-aside"  # an attribute of what Markdown has and plain text has not

_CAPTION = re.compile(r"caption|credit|gallery|slideshow", re.IGNORECASE)
_CREDIT = re.compile(
    r"^\W*(?:(?:责任编辑|責任編輯|责编|编辑|采写|(?:本文)?(?:原标题|来源于?)|作者|分享到)\s*[:：]"
    r"|By [A-Z]\w* [A-Z]|(?:Posted|Published|Updated)\b.*\d)"
)
_FEWEST_IN_A_MENU = 3
_LONGEST_NOTE = 200
_SHORTEST_HEADLINE = 25


class Pruner:
    def __init__(self, layout: Layout, named: Collection[Element], headline: Element | None) -> None:
        self._layout, self._named, self._headline = layout, named, headline

    def page(self, region: Element, body: Element, *, drops_menus: bool) -> Element:
        """All but its boilerplate. With nothing better to go by, lists of links outside the body count as that."""
        layout, around = self._layout, set(body.iterancestors())
        sections = {(box.getparent(), kind_of(box)) for box in around}  # of one kind with those that hold the body
        doomed = []
        for box in self._walk(region, stops=lambda each: each is body or each not in around):
            is_section = (box.getparent(), kind_of(box)) in sections and boilerplate.is_a_section(box)
            if box is body or (is_section and box not in around):
                doomed += self._intruders(box)
            elif box not in around:
                doomed += self._boilerplate_within(box, drops_menus=drops_menus)
        if sum(layout[box].size for box in doomed) < layout[region].size:
            for box in doomed:
                drop(box)
        return region

    def _walk(self, top: Element, stops: Callable[[Element], bool]) -> Iterator[Element]:
        """Its elements down to those at which it stops, and to wholes."""
        walk = etree.iterwalk(top, events=("start",))
        for _, element in walk:
            if stops(element) or (element is not top and self._layout.is_whole(element)):
                walk.skip_subtree()
            yield element

    def _intruders(self, body: Element) -> list[Element]:
        """The boxes within it that are named as boilerplate, or are the site's menu, header or footer."""

        def intrudes(box: Element) -> bool:
            weight = self._layout[box]
            is_sites_menu = weight.shared == weight.size and box.tag != "table" and self._is_a_menu(box)
            is_top = box.tag == "div" and (parent := box.getparent()) is not None and parent.tag == "body"
            is_sites_frame = is_top and 0 < weight.shared == weight.size and not boilerplate.is_a_section(box)
            return box is not body and (box in self._named or is_sites_menu or is_sites_frame)

        return list(filter(intrudes, self._walk(body, intrudes)))

    def _is_a_menu(self, box: Element) -> bool:
        weight = self._layout[box]
        return weight.is_mostly_links and not weight.prose and len(box.findall(".//a")) >= _FEWEST_IN_A_MENU

    def _boilerplate_within(self, top: Element, *, drops_menus: bool) -> list[Element]:
        def is_boilerplate(box: Element) -> bool:
            weight = self._layout[box]
            if self._holds_headline(box) or box.tag in HEADINGS:
                return False
            is_shared = 2 * weight.shared > weight.size and weight.shared + weight.linked >= weight.size
            is_legal = boilerplate.is_legal_line(self._layout, box)
            is_menu = drops_menus and self._is_a_menu(box) and not self._follows_headline(box)
            return box in self._named or is_shared or is_legal or is_menu

        return list(filter(is_boilerplate, self._walk(top, is_boilerplate)))

    def _follows_headline(self, box: Element) -> bool:
        """As the entries of a list page do, perhaps after a line about them."""
        return self._headline is not None and 0 < self._layout[box].first - self._layout[self._headline].last <= 2

    def _holds_headline(self, box: Element) -> bool:
        weight = self._layout[box]
        return self._headline is not None and weight.first <= self._layout[self._headline].first <= weight.last

    def article(self, body: Element, *, is_news: bool, is_structured: bool) -> Element:
        """Its headline and its body, without the notes at either end and the boxes that interrupt it."""
        for box in self._intruders(body):
            if box.tag != "span" or self._layout[box].size:
                drop(box)
        units = self._units(body)
        flow = set(map(_setting, units)) if is_structured and not is_news else self._flow(units)
        inner = [index for index, unit in enumerate(units) if self._is_text(unit, flow)]
        first, last = inner[0] if inner else 0, inner[-1] if inner else len(units)
        if is_structured and not is_news:
            headings = (at for at, unit in enumerate(units) if unit.tag in HEADINGS and unit is not self._headline)
            first = min(first, next(headings, first))
        is_followed = False  # by a unit that stays
        for index, unit in reversed(list(enumerate(units))):
            if unit is self._headline:
                continue
            if unit.tag in HEADINGS:
                is_in_flow = _setting(unit) in flow and first <= index < last
                stays = is_in_flow or (is_followed and not self._is_a_note(unit))
            elif first <= index <= last:
                stays = self._belongs_within(unit, flow)
            else:
                stays = self._belongs_at_an_end(unit, flow)
            is_followed = stays
            if not stays:
                drop(unit)
            elif is_news and self._is_aside(unit, flow):
                unit.set(NOT_RUNNING_TEXT, "")
        return self._under_headline(body)

    def _units(self, body: Element) -> list[Element]:
        """Its paragraphs, headings and wholes, in order."""
        layout, holders = self._layout, {block.holder for block in self._layout.blocks}

        def is_unit(element: Element) -> bool:
            weight = layout[element]
            is_leaf = element in holders and not any(layout[child].size for child in element)
            return element is not body and (is_leaf or (layout.is_whole(element) and weight.size > 0))

        return [each for each in self._walk(body, is_unit) if is_unit(each)]

    def _flow(self, units: list[Element]) -> set[str]:
        """The kinds of box in which the article's paragraphs stand."""
        prose: Counter[str] = Counter()
        for unit in units:
            prose[_setting(unit)] += self._layout[unit].prose
        return {setting for setting, size in prose.items() if size >= prose.total() / 8}

    def _is_text(self, unit: Element, flow: set[str]) -> bool:
        weight = self._layout[unit]
        if unit.tag in ("pre", "table"):
            return True
        is_prose = weight.prose > 0 if _setting(unit) in flow else weight.score > 2 * SHORTEST_PROSE
        return is_prose and not self._is_a_note(unit) and not self._is_a_caption(unit, flow)

    def _is_a_note(self, unit: Element) -> bool:
        """A byline, a date, a credit or a legal line."""
        weight = self._layout[unit]
        said = self._layout.blocks[weight.first].text
        if weight.size > _LONGEST_NOTE or self._layout.is_whole(unit):
            return boilerplate.is_legal_line(self._layout, unit)
        is_dateline = not weight.prose and dates.within(said) is not None
        return is_dateline or _CREDIT.search(said) is not None or boilerplate.is_legal_line(self._layout, unit)

    def _belongs_within(self, unit: Element, flow: set[str]) -> bool:
        weight, is_in_flow = self._layout[unit], _setting(unit) in flow
        if weight.prose or unit.tag in ("table", "figure") or self._is_a_caption(unit, flow):
            return True
        if self._layout.is_whole(unit):
            return is_in_flow or not weight.is_mostly_links
        if unit.tag == "p":
            return is_in_flow or not (weight.is_mostly_links or weight.shared)
        return is_in_flow and not weight.shared

    def _belongs_at_an_end(self, unit: Element, flow: set[str]) -> bool:
        weight = self._layout[unit]
        if unit.tag == "figure" or self._is_a_caption(unit, flow):
            return True
        is_own = not weight.shared or self._layout.is_whole(unit)
        return unit.tag != "div" and _setting(unit) in flow and is_own and not self._is_a_note(unit)

    def _is_a_caption(self, unit: Element, flow: set[str]) -> bool:
        """By its name, or by being all the text of a box with a picture."""
        size = self._layout[unit].size
        for box in (unit, *islice(unit.iterancestors(), 3)):
            if self._layout[box].size > 2 * size + SHORTEST_PROSE:
                return False
            if box.tag == "figure" or _CAPTION.search(box.get("class", "")):
                return True
            is_apart = _setting(unit) not in flow and size <= 2 * _LONGEST_NOTE and not self._layout[box].linked
            if is_apart and self._layout[box].size == size and box.find(".//img") is not None:
                return True
        return False

    def _is_aside(self, unit: Element, flow: set[str]) -> bool:
        """A caption, or a pointer to another article."""
        weight = self._layout[unit]
        if next(unit.iter("table", "blockquote"), None) is not None:
            return False
        blocks = weight.last - weight.first + 1
        is_pointer = weight.is_mostly_links and not weight.prose and weight.linked >= _SHORTEST_HEADLINE * blocks
        return is_pointer or self._is_a_caption(unit, flow)

    def _under_headline(self, body: Element) -> Element:
        headline = self._headline
        if headline is None or not self._layout[headline].size or body is headline or headline in body.iterancestors():
            return body
        if self._layout[headline].first != self._layout[headline].last:  # it holds more than the headline
            return body
        headline.set(NOT_RUNNING_TEXT, "")
        if body in headline.iterancestors():
            return body
        region = etree.Element("div")
        for part in (headline, body):
            part.tail = None
            part.tag = part.tag if part.tag in HEADINGS else "div"
            region.append(part)
        return region


def _setting(unit: Element) -> str:
    parent = unit.getparent()
    return "" if parent is None else kind_of(parent)
