"""Diffs of lines, in which the words that have changed are marked. In Chinese, each character is a word."""

import hashlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from crawld.parse.words import UNSPACED

_CONTEXT = 2
_WORD = rf"[^\W{UNSPACED}]+"
_TOKEN = re.compile(rf"(?:%[89A-F][0-9A-F])+|{_WORD}(?:(?<=\d)[.,:](?=\d){_WORD})*|\s+|.", re.DOTALL)
_NAME_OF_A_FUNCTION = re.compile(rb"(\n@@ [^@]*@@)[^\n]+")  # or what git takes for one, after a hunk's header
_MOST_MARKED = 20_000  # lines
_LOOK_AHEAD = 8
_LEAST_IN_COMMON = 0.4
_FEW_WORDS = 3

Span = tuple[int, int]
Owners = Mapping[str, set[str]]  # by line, the keys of the items that it is part of


@dataclass(slots=True)
class Line:
    """Of a unified diff."""

    sign: str  # "-", "+", " ", or "@" for the start of a hunk
    text: str
    marks: list[Span] = field(default_factory=list)  # some are empty, so that a line has as many as its partner
    former: "Line | None" = field(default=None, repr=False, compare=False)  # the partner that it is an edit of
    key: int = 0  # of its edit

    def __str__(self) -> str:
        return self.sign + self.text

    def pieces(self) -> Iterator[tuple[str, bool]]:
        """Its text, and whether each piece is marked. It starts and ends with one that is not."""
        bounds = [0, *itertools.chain(*self.marks), len(self.text)]
        return (
            (self.text[start:end], number % 2 == 1) for number, (start, end) in enumerate(itertools.pairwise(bounds))
        )


class Diff:
    """Its lines. Past the first thousands they are kept as one text, and their words are not marked."""

    def __init__(self, patch: str, owners: Sequence[Owners] = ({}, {})) -> None:
        *first, self.rest = patch.split("\n", _MOST_MARKED)
        self.first = [Line(line[0], line[1:]) for line in first]
        _mark_all(self.first, owners)

    def __bool__(self) -> bool:
        return bool(self.first)

    def __iter__(self) -> Iterator[Line]:
        yield from self.first
        for line in self.rest_as_lines():
            yield Line(line[0], line[1:], key=key(line[0], line[1:]) if line[0] in "-+" else 0)

    def rest_as_lines(self) -> Iterator[str]:
        return (line[0] for line in re.finditer("[^\n]+", self.rest))


@contextmanager
def _patch(before: Sequence[str], after: Sequence[str], context: int) -> Iterator[Any]:
    """By git's own algorithm, which gives up the shortest diff before it takes quadratic time.

    A patch points into its two texts, so it may be read only within the block.
    """
    from pygit2 import Patch
    from pygit2.enums import DiffOption

    old, new = ("\n".join([*lines, ""]).encode() for lines in (before, after))
    yield Patch.create_from(old, new, flag=DiffOption.FORCE_TEXT, context_lines=context)


def marked(before: list[str], after: list[str], owners: Sequence[Owners] = ({}, {})) -> Diff:
    with _patch(before, after, _CONTEXT) as made:
        patch = _NAME_OF_A_FUNCTION.sub(rb"\1", made.data)
    return Diff(str(memoryview(patch)[patch.find(b"\n@@") + 1 :], errors="replace") if b"\n@@" in patch else "", owners)


def _mark_all(lines: list[Line], owners: Sequence[Owners]) -> None:
    for is_changed, group in itertools.groupby(lines, lambda line: line.sign in "-+"):
        run = list(group) if is_changed else []
        for old, new in (pair for sides in _by_item(run, owners) for pair in _pairs(*sides)):
            _mark(old, new)
        for line in run:
            line.key = line.key or key(line.sign, line.text)


def _by_item(run: list[Line], owners: Sequence[Owners]) -> Iterable[tuple[list[Line], list[Line]]]:
    """The removed and the added lines of each. A line of several goes with one that both sides have."""
    sides = [(line, int(line.sign == "+")) for line in run]
    old, new = (
        {key for line, side in sides if side == each for key in owners[each].get(line.text, ())} for each in (0, 1)
    )
    both, groups = old & new, dict[str | None, tuple[list[Line], list[Line]]]()
    for line, side in sides:
        if not (keys := owners[side].get(line.text, set())) or keys & both:
            groups.setdefault(min(keys & both, default=None), ([], []))[side].append(line)
    return groups.values()


def _pairs(removed: list[Line], added: list[Line]) -> Iterator[tuple[Line, Line]]:
    """Lines that are edits of each other, in order."""
    words, start = [_words(line.text) for line in added], 0
    for number, old in enumerate(removed):
        own, near = _words(old.text), range(start, min(start + _LOOK_AHEAD, len(added)))
        best = max(near, key=lambda index: _in_common(own, words[index]), default=None)
        if best is None:
            return
        if _in_common(own, words[best]) < _LEAST_IN_COMMON:
            is_in_its_place = len(removed) - number == len(added) - start
            if not (is_in_its_place and max(len(own), len(words[start])) <= _FEW_WORDS):
                continue
            best = start
        yield old, added[best]
        start = best + 1


def similarity(one: str, other: str) -> float:
    return _in_common(_words(one), _words(other))


def _words(text: str) -> set[str]:
    return {token for token in _TOKEN.findall(text) if token[0].isalnum()}


def _in_common(one: set[str], other: set[str]) -> float:
    return 2 * len(one & other) / max(len(one) + len(other), 1)


def _mark(old: Line, new: Line) -> None:
    tokens = [_TOKEN.findall(line.text) for line in (old, new)]
    offsets = [[0, *itertools.accumulate(map(len, each))] for each in tokens]
    with _patch(tokens[0], tokens[1], 0) as patch:
        hunks = [((hunk.old_start, hunk.old_lines), (hunk.new_start, hunk.new_lines)) for hunk in patch.hunks]
    for places in hunks:
        is_adjacent = (
            bool(old.marks) and not old.text[old.marks[-1][1] : offsets[0][places[0][0] - bool(places[0][1])]].strip()
        )
        for line, at, (start, count) in zip((old, new), offsets, places, strict=True):
            first = start - bool(count)  # git counts from 1, and names the place before an empty range
            line.marks.append((line.marks.pop()[0] if is_adjacent else at[first], at[first + count]))
    new.former = old
    old.key = new.key = key(old.text, new.text)  # so pages that are told together have the very same lines


def key(*parts: str) -> int:
    """Small enough for JSON."""
    return int.from_bytes(hashlib.sha256("\0".join(parts).encode(errors="replace")).digest()[:6])


def in_one_line(old: Line, new: Line, context: int, spell: Callable[[str, str], str]) -> str:
    """Two partners, with that many characters on each side of a change."""
    pairs, said = list(zip(old.pieces(), new.pieces(), strict=True)), []
    for number, ((was, is_marked), (became, _)) in enumerate(pairs):
        head, tail = context * (number > 0), context * (number < len(pairs) - 1)
        if is_marked:
            said.append(spell(was, became))
        else:
            said.append(f"{was[:head]}…{was[len(was) - tail :]}" if len(was) > head + tail + 1 else was)
    return "".join(said)
