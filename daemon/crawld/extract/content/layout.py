"""A page's blocks of text, and how much of each part of its tree reads as content."""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from crawld.extract.content.cleanup import HEADINGS
from crawld.parse import text
from crawld.parse.html import Element

# Sizes are in bytes of UTF-8, by which a Chinese character counts about as much as it says.
SHORTEST_PROSE = 80
_COST_OF_A_BLOCK = 20  # labels and buttons are shorter
_PLACE_DEPTH = 3
_CLASSES = 3
_SIGNS_OF_PROSE = 2  # of three: its length, its tag and its punctuation
_DIGITS = re.compile(r"\d+")
_SENTENCE_END = re.compile(r"""[.!?。！？…।۔။]["'”’」』）)»]*(?:\s|$)|[。！？，]""")
_WHOLES = frozenset({"table", "ul", "ol", "dl", "figure", "pre", "blockquote", "details"})
_LARGEST_CELL = 400


def mark(said: str) -> int:
    return zlib.crc32(said.encode())


def kind_of(element: Element) -> str:
    """Its tag and its first classes. Later classes and numbers differ from page to page."""
    return _DIGITS.sub("", f"{element.tag!s}.{'.'.join(element.get('class', '').split()[:_CLASSES])}")


def place_of(element: Element) -> int:
    """The same for what stands in the same place on another page of the site."""
    steps = (element, *islice(element.iterancestors(), _PLACE_DEPTH))
    return mark(" ".join(kind_of(step) + _DIGITS.sub("", step.get("id", "")) * (step.tag == "div") for step in steps))


@dataclass(slots=True)
class Weight:
    """Of the text within an element."""

    size: int = 0
    linked: int = 0
    prose: int = 0  # in blocks of the page's own running text
    shared: int = 0  # in blocks of the site's template
    score: float = 0.0  # above zero if content outweighs the rest
    first: int = 1 << 60  # the index of its first block
    last: int = -1

    def add(self, other: "Weight") -> None:
        self.size += other.size
        self.linked += other.linked
        self.prose += other.prose
        self.shared += other.shared
        self.score += other.score
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)

    @property
    def is_mostly_links(self) -> bool:
        return self.linked > 0.6 * self.size


_NOTHING = Weight()


class Layout:
    """It is measured once, so it does not follow what is then taken out of the tree."""

    def __init__(self, root: Element, shared: Collection[int]) -> None:
        """`shared` has the marks of the template's blocks."""
        self.root = root
        self.blocks = text.held_blocks(root)
        self.weights = [_weigh(index, block, shared) for index, block in enumerate(self.blocks)]
        self._within: defaultdict[Element, Weight] = defaultdict(Weight)
        self._frames: dict[Element, bool] = {}
        self.discount((), ())

    def discount(self, boxes: Collection[Element], blocks: Collection[int]) -> None:
        """The text within these boxes then counts for nothing, and that of these blocks for little."""
        for index in blocks:
            weight = self.weights[index]
            weight.score = min(weight.score, weight.score / 5)
        self._within.clear()
        for block, weight in zip(self.blocks, self.weights, strict=True):
            self._within[block.holder].add(weight)
        for element in reversed(list(self.root.iterdescendants())):  # so children come before their parents
            if (weight := self._within.get(element, _NOTHING)).size:
                if element in boxes:
                    weight.prose, weight.score = 0, -_COST_OF_A_BLOCK
                self._within[element.getparent()].add(weight)  # type: ignore[index]

    def __getitem__(self, element: Element) -> Weight:
        return self._within.get(element, _NOTHING)

    def is_whole(self, element: Element) -> bool:
        """Whether it is a table, a list, a figure or the like, which is never cut."""
        return element.tag in _WHOLES and not self.is_a_frame(element)

    def is_a_frame(self, element: Element) -> bool:
        """Whether it is a table or a list that only lays the page out."""
        if element.tag not in ("table", "ul"):
            return False
        if element not in self._frames:
            measure = self._table_is_a_frame if element.tag == "table" else self._list_is_a_frame
            self._frames[element] = measure(element)
        return self._frames[element]

    def _list_is_a_frame(self, items: Element) -> bool:
        most = max(_LARGEST_CELL, self[items].size / 2)
        return any(self[item].size > most and next(item.iter(*HEADINGS), None) is not None for item in items)

    def _table_is_a_frame(self, table: Element) -> bool:
        rows = [row for group in (table, *table) for row in group.iterchildren("tr")]
        cells = [cell for row in rows for cell in row.iterchildren("td", "th")]
        return all(cell.tag == "td" for cell in cells) and (
            len(rows) in (1, len(cells))
            or any(self[cell].size > max(_LARGEST_CELL, self[table].size / 2) for cell in cells)
            or next(table.iterdescendants("table", *HEADINGS), None) is not None
        )


def _weigh(index: int, block: text.Block, shared: Collection[int]) -> Weight:
    size, tag = len(block.text.encode()), block.holder.tag
    linked = min(block.linked, size)
    weight = Weight(size, linked, first=index, last=index)
    own = size - linked
    if shared and mark(block.text) in shared:
        weight.shared, weight.score = size, -min(size, SHORTEST_PROSE) / 4
    elif tag == "pre":
        weight.prose, weight.score = size, size
    elif weight.is_mostly_links and own < SHORTEST_PROSE:
        weight.score = -min(size, SHORTEST_PROSE) / 2 - _COST_OF_A_BLOCK / 2
    elif tag in HEADINGS:
        weight.score = 0
    elif (size >= SHORTEST_PROSE) + (tag == "p") + bool(_SENTENCE_END.search(block.text)) >= _SIGNS_OF_PROSE:
        weight.prose, weight.score = size, size - _COST_OF_A_BLOCK
    elif size >= 3 * SHORTEST_PROSE:  # of a script without full stops, or a heap of keywords
        weight.prose, weight.score = size, own / 2
    elif tag in ("td", "th", "dt", "dd"):
        weight.score = own / 2
    else:
        weight.score = (own - 2 * _COST_OF_A_BLOCK) / 2
    return weight
