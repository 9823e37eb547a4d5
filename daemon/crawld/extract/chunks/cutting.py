"""Cuts sections that are too long, at places that an edit elsewhere does not move.

Filling each chunk in turn would shift every later cut. So each place has a rank, from the words that follow it, and a
text is cut at its best place until the parts fit.
"""

import hashlib
import itertools
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from crawld.extract.chunks.sections import Section
from crawld.parse.words import UNSPACED

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
_CLOSERS = """["'”’」』）)*_]*+"""
# Within a paragraph: after a sentence, a clause or a line, and a word.
_FINER = (
    re.compile(rf"(?:[。！？；…]++{_CLOSERS}\s*+|[.!?]{_CLOSERS}\s++(?![a-z]))"),
    re.compile(r"[，、：]|[,;:]\s++|\n\s*+"),
    re.compile(r"\s++"),
)
_RANKED = 600  # characters after a place
_LEAST_SHARE = 4  # a part has one in so many of the size, where that can be had


class _Place(NamedTuple):
    start: int
    rank: int
    depth: int = 0
    is_whole: bool = False
    header: str = ""


def _rank(text: str, start: int, end: int) -> int:
    """The least hash of any two words, which an edit of a few words seldom changes."""
    words = _WORD.findall(text, start, min(end, start + _RANKED))
    return min((zlib.crc32(f"{one} {other}".encode()) for one, other in itertools.pairwise(["", *words])), default=0)


def _finer_places(text: str, place: _Place, end: int, size: int) -> list[_Place]:
    for pattern in _FINER:
        if starts := [found.end() for found in pattern.finditer(text, place.start + 1, end) if found.end() < end]:
            break
    else:
        starts = list(range(place.start + size // 2, end, size // 2))
    return [place, *(_Place(start, _rank(text, start, stop)) for start, stop in itertools.pairwise([*starts, end]))]


def _best_cut(places: list[_Place], start: int, end: int, size: int) -> int:
    """Of equal places it takes the middle one, so that repeated text is halved."""
    least, middle = size // _LEAST_SHARE, len(places) // 2

    def order(index: int) -> tuple[bool, int, int, int]:
        place = places[index]
        return min(place.start - start, end - place.start) < least, place.depth, place.rank, abs(index - middle)

    return min(range(1, len(places)), key=order)


def _parts(section: Section, size: int) -> Iterator[tuple[int | None, str]]:
    """Each with the rank of the cut before it."""
    text = section.text.rstrip()
    if len(text) <= size:
        yield None, text.lstrip("\n")
        return
    ends = [*(block.start for block in section.blocks[1:]), len(text)]
    places = [
        _Place(block.start, _rank(text, block.start, end), *block[1:])
        for block, end in zip(section.blocks, ends, strict=True)
    ]
    waiting = [(0, len(text), places)]
    while waiting:
        start, end, places = waiting.pop()
        first, end = places[0], start + len(text[start:end].rstrip())
        is_too_long = len(first.header) + end - start > size
        if is_too_long and len(places) == 1 and not first.is_whole:
            places = _finer_places(text, first, end, size)
        if is_too_long and len(places) > 1:
            cut = _best_cut(places, start, end, size)
            waiting += [(places[cut].start, end, places[cut:]), (start, places[cut].start, places[:cut])]
        else:
            yield first.rank if start else None, first.header + text[start:end].lstrip("\n")


def chunks(sections: Iterable[Section], size: int) -> list[dict[str, Any]]:
    """`key` tells a chunk from the others of its page, and stays when they are edited."""
    found: list[dict[str, Any]] = []
    seen: Counter[object] = Counter()
    for section in sections:
        path = tuple(section.headings)
        seen[path] += 1
        for rank, text in _parts(section, size):
            seen[place := (path, seen[path], rank)] += 1
            key = hashlib.sha256(repr((place, seen[place])).encode()).hexdigest()[:16]
            about = {"anchor": section.anchor, "headings": section.headings, "position": len(found)}
            found.append({"key": key, **about, "text": text})
    return found
