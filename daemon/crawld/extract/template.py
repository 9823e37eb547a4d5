"""What a site's pages have in common, and so is none of their own."""

import zlib
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from crawld.parse import text
from crawld.parse.html import Element

SAMPLE = 40  # pages of a site that are compared
FEWEST_PAGES = 3

_SHARE = 0.6
_PLACE_DEPTH = 4


class Template(NamedTuple):
    blocks: frozenset[int] = frozenset()  # by `mark`
    descriptions: frozenset[str] = frozenset()


def mark(said: str) -> int:
    return zlib.crc32(said.encode())


def _place(element: Element) -> int:
    """Tells a site's layouts apart, each of which has its own menus."""
    steps = [element, *element.iterancestors()][:_PLACE_DEPTH]
    return mark(" ".join(f"{step.tag!s}.{step.get('class', '')}#{step.get('id', '')}" for step in steps))


def marks_of(root: Element) -> set[tuple[int, int]]:
    """Each block's place and text."""
    return {(_place(block.holder), mark(block.text)) for block in text.held_blocks(root)}


def shared_blocks(pages: Iterable[set[tuple[int, int]]]) -> frozenset[int]:
    """Those that most pages have which have their place at all."""
    blocks: Counter[tuple[int, int]] = Counter()
    places: Counter[int] = Counter()
    for marks in pages:
        blocks.update(marks)
        places.update({place for place, _ in marks})
    return frozenset(
        said for (place, said), count in blocks.items() if count >= max(FEWEST_PAGES, _SHARE * places[place])
    )


def shared_descriptions(pages: Iterable[tuple[str | None, str | None]]) -> frozenset[str]:
    """Of titles and descriptions: the latter that stand under different titles."""
    counts = Counter(description for _, description in set(pages) if description)
    return frozenset(description for description, count in counts.items() if count > 1)
