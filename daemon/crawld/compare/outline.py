"""A page's text as blocks of words, and what two versions of a page have in common."""

import heapq
import re
import zlib
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote

from crawld.model.tasks import Block, Overlap
from crawld.parse import compression, heuristics
from crawld.parse.document import Document
from crawld.rules import own_text, traps, urls

BLANK = Overlap(1, is_blank=True)
EDIT = Overlap(0, is_edit=True)
_MOST_CHARACTERS = 200_000
_MOST_BLOCKS = 500
_MOST_PHRASES = 256
_SOME_TEXT = 20  # words
_NUMBER = "0"
_HAN_AND_KANA = r"\u3040-\u9fff"
# A time, a price or an id is one word. Chinese and Japanese have no spaces, so each character is one.
_WORD = re.compile(rf"[{_HAN_AND_KANA}]|[^\W{_HAN_AND_KANA}]+(?:[:.,/-][0-9A-Za-z]*[0-9][0-9A-Za-z]*)*")
_CHARACTER = re.compile(rf"[{_HAN_AND_KANA}]")
_has_digit = re.compile(r"\d").search


def _hash(words: Iterable[str]) -> int:
    return zlib.crc32(" ".join(words).encode(errors="replace"))


class Line(NamedTuple):
    """A block's words."""

    words: list[str]
    weight: float

    @property
    def plain(self) -> list[str]:
        """With all numbers alike, since a number that changes is never a loss."""
        return [_NUMBER if not word.isalpha() and _has_digit(word) else word for word in self.words]

    @property
    def shape(self) -> int:
        return _hash(self.plain)

    @property
    def size(self) -> float:
        """A Chinese word has about two characters."""
        return self.weight * (len(self.words) - len(_CHARACTER.findall("".join(self.words))) / 2)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(pairwise(["", *self.plain]))

    @property
    def phrases(self) -> list[int]:
        """For each word, a hash of it and the two before it."""
        words = ["", "", *self.plain]
        return list(map(_hash, zip(words, words[1:], words[2:], strict=False)))


class Outline(NamedTuple):
    """What a reader gets from a page."""

    title: str
    prose: list[str]
    links: list[str]
    shows_something: bool
    needs_scripts: bool = False

    @property
    def title_words(self) -> list[str]:
        return _WORD.findall(self.title.casefold())

    def lines(self, without: "Outline | None" = None) -> list[Line]:
        """Each block once. Those of `without` are left out."""
        known = {*without.prose, *without.links} if without else set()
        weights = dict.fromkeys(self.links, own_text.LIGHT) | dict.fromkeys(self.prose, 1.0)
        title, found = set(self.title_words), []
        for block, weight in weights.items():
            if block not in known and (words := _WORD.findall(block.casefold())):
                found.append(Line(words, own_text.LIGHT if title.issuperset(words) else weight))
        return found

    @property
    def said(self) -> str:
        return "\n".join([self.title, *self.prose, *self.links])

    @property
    def similarity_hash(self) -> int:
        """A placeholder page may show the time and a request's id."""
        words = _WORD.findall(traps.NAMES_OF_DAYS.sub("", self.said))
        return traps.text_hash(" ".join(word for word in words if word.isalpha()))


def _trimmed(blocks: Iterable[str], url: str) -> list[str]:
    """Without the page's own URL, which an error page may repeat."""
    said, target = "\0".join(blocks)[:_MOST_CHARACTERS], urls.target(url)
    for echo in (url, target, unquote(target), target.partition("?")[0]):
        if echo in said:
            said = re.sub(rf"{re.escape(echo)}(?!\w)", "", said)
    return [block for block in said.split("\0") if block.strip()]


def of(document: Document) -> Outline:
    if document.is_html:
        return _of_page(document)
    if document.encoding is None and document.body:
        return of_digest(compression.digest(document.body))
    return _of_text(document.source, document.url)


def _of_page(document: Document) -> Outline:
    anchors = (anchor for anchor in document.tree.iter("a") if anchor.get("href") is not None)
    texts = ("".join(anchor.itertext()) if len(anchor) else anchor.text or "" for anchor in anchors)
    labels = [" ".join(said.split()) for said in texts]
    prose, link_count, url = document.visible.blocks(with_links=False), len(document.links.targets), document.url
    shows_something = bool(prose or link_count or any(labels)) or heuristics.has_media(document.tree)
    heading = "".join(_trimmed([document.title or ""], url))
    needs_scripts = heuristics.needs_scripts(document, link_count)
    return Outline(heading, _trimmed(prose, url), _trimmed(labels, url), shows_something, needs_scripts)


def _of_text(source: str, url: str) -> Outline:
    return Outline("", _trimmed(source[:_MOST_CHARACTERS].splitlines(), url), [], bool(source.strip()))


def of_digest(digest: bytes) -> Outline:
    """Of a file that is not read. The digest's bytes stand for its words, so only equal files share any."""
    words = " ".join(chr(ord("a") + byte % 16) + chr(ord("a") + byte // 16) for byte in digest)
    return Outline("", [words], [], shows_something=True)


def word_hashes(title: str) -> list[int]:
    return [_hash([word]) for word in _WORD.findall(title.casefold())]


def kept_numbers(old: str, new: str) -> int:
    """A hash of the numbers that two texts share."""
    return traps.text_hash(" ".join(sorted(filter(_has_digit, set(_WORD.findall(old)) & set(_WORD.findall(new))))))


def alone(page: Outline, *, has_copy: bool) -> Overlap:
    """For a page with no earlier body to hold it against."""
    if not (page.shows_something or page.title):
        return BLANK
    overlap = Overlap(page.similarity_hash)
    if has_copy:
        _note_gains(overlap, page, page.lines(), [])
    return overlap


def between(old: Outline, new: Outline) -> Overlap:
    if _has_turned_blank(old, new):
        return BLANK
    dropped, added = old.lines(without=new), new.lines(without=old)
    # A block that was edited, split or joined is found again by the pairs of its words.
    pairs = {pair for line in added for pair in line.pairs}
    lost = {_hash(line.words) for line in dropped if 2 * sum(map(pairs.__contains__, line.pairs)) < len(line.words)}
    if not lost and Line(old.title_words, 1).shape == Line(new.title_words, 1).shape:
        return EDIT
    blocks = [Block(key := _hash(line.words), line.shape, line.size, key not in lost) for line in old.lines()]
    overlap = Overlap(new.similarity_hash, traps.text_hash(old.said), old_title=word_hashes(old.title))
    overlap.blocks = heapq.nlargest(_MOST_BLOCKS, blocks, key=lambda block: block.size)
    _note_gains(overlap, new, added, dropped)
    return overlap


def _note_gains(overlap: Overlap, page: Outline, added: Sequence[Line], dropped: Sequence[Line]) -> None:
    known = {phrase for line in dropped for phrase in line.phrases}
    gained: set[int] = set()
    for line in added:
        phrases = set(line.phrases) - known - gained
        overlap.gained_size += line.size * len(phrases) / len(line.words)
        gained |= phrases
    overlap.gained = heapq.nsmallest(_MOST_PHRASES, gained)  # by their hashes, so all pages sample the same ones
    overlap.new_title = word_hashes(page.title)


def _has_turned_blank(old: Outline, new: Outline) -> bool:
    if new.needs_scripts:
        return bool(old.prose) and not old.needs_scripts
    if new.shows_something:
        return False
    if not new.title:
        return old.shows_something or bool(old.title)
    return new.title == old.title and sum(line.size for line in old.lines()) >= _SOME_TEXT
