"""What tells that two pages are one."""

import hashlib
from typing import NamedTuple

from crawld.parse import text
from crawld.parse.html import Element

_ENOUGH_TEXT = 200  # characters. Where a page says less, its links are part of what it says
_MOST_ADDED = 200  # as by "Redirected from"
_MOST_LOST = 0.1


class Content(NamedTuple):
    title: str
    blocks: list[str]
    references: list[str]

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(repr(self).encode()).digest()

    def is_nearly(self, original: "Content") -> bool:
        """A canonical link alone is not accepted: sites put the home page's on all pages, and a list's on its pages."""
        own, theirs = set(self.blocks), set(original.blocks)
        added, lost, whole = (sum(map(len, blocks)) for blocks in (own - theirs, theirs - own, theirs))
        return (
            self.title == original.title
            and added <= min(_MOST_ADDED, 2 * whole)
            and lost <= min(_MOST_ADDED, _MOST_LOST * whole)
        )


def content_of(root: Element, title: str | None) -> Content:
    blocks = text.blocks(root)
    tags = ["img", "video", "audio", "source", "embed", "iframe", "frame"]
    tags += ["a", "script"] if sum(map(len, blocks)) < _ENOUGH_TEXT else []
    references = [element.get("src") or element.get("href") or element.text or "" for element in root.iter(*tags)]
    return Content(title or "", blocks, references)
