"""What a site's pages show of one another: its boilerplate, and where its articles and their dates stand."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

SAMPLE = 40  # pages of a site that are compared
FEWEST_PAGES = 3

_SHARE = 0.6


class Template(NamedTuple):
    """Blocks are known by `layout.mark`, and places by `layout.place_of`."""

    blocks: frozenset[int] = frozenset()
    descriptions: frozenset[str] = frozenset()
    articles: frozenset[int] = frozenset()  # the places that hold them
    beside_articles: frozenset[int] = frozenset()  # places that have had text outside one
    dates: frozenset[int] = frozenset()


def usual(pages: Iterable[Iterable[tuple[int, int]]]) -> set[tuple[int, int]]:
    """Of each page's places and what stands there: the pairs that most pages have which have the place at all."""
    pairs: Counter[tuple[int, int]] = Counter()
    places: Counter[int] = Counter()
    for found in map(set, pages):
        pairs.update(found)
        places.update({place for place, _ in found})
    return {pair for pair, count in pairs.items() if count >= max(FEWEST_PAGES, _SHARE * places[pair[0]])}


def shared_descriptions(pages: Iterable[tuple[str | None, str | None]]) -> frozenset[str]:
    """Of titles and descriptions: the latter that stand under different titles."""
    counts = Counter(description for _, description in set(pages) if description)
    return frozenset(description for description, count in counts.items() if count > 1)
