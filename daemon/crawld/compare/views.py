"""What counts when two versions of a page are compared: its title, its visible text and its links."""

import hashlib
import re
from contextlib import nullcontext
from typing import NamedTuple

from crawld.model.tasks import Comparison
from crawld.parse import charset, html, normalize, text
from crawld.parse.document import Document
from crawld.parse.html import Element
from crawld.rules import urls
from crawld.sandbox.pools import seconds_for
from crawld.sandbox.process import time_limit

_TOKEN_PARAM = re.compile(
    r"(?<=[?&;])([\w.-]{0,30}(?:token|nonce|csrf|xsrf|sess(?:ion)?_?(?:id|key)?|formhash|signature|expires)"
    r"|sectok|sid|sig|_|ts|timestamp|rand|rnd|cb)=[^&;]*",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+")
_SETTINGS_MARK = 8


class View(NamedTuple):
    """What counts of a page when two are compared."""

    title: str
    lines: list[str]
    links: list[str]

    @property
    def as_lines(self) -> list[str]:
        rows = (line.replace(text.CELL, " | ") for line in self.lines)
        return [f"title: {self.title}", *rows, *(f"link: {link}" for link in self.links)]

    def digest(self) -> bytes:
        # Without any whitespace, so that reindenting or minifying a page changes nothing.
        squeezed = ("".join(part.split()) for part in (self.title, "".join(self.lines).replace(text.CELL, "")))
        return hashlib.sha256("\n".join([*squeezed, *self.links]).encode()).digest()[:16] + self._digest_of_numbers()

    def _digest_of_numbers(self) -> bytes:
        """Cells or lines of 1 and 25 differ from those of 12 and 5, though their digits run together alike."""
        numbers = _NUMBER.findall("\n".join(self.lines).replace(" ", ""))
        return hashlib.sha256(" ".join(numbers).encode()).digest()[:8]


def _counted_tree(document: Document, comparison: Comparison) -> tuple[Element, list[Element], str]:
    """The page's tree without what is ignored, the parts of it that are watched, and its title if that counts."""
    root = document.copy_of_tree() if comparison.ignore else document.tree
    title, seconds = document.title or "", seconds_for(document.size)
    with time_limit(seconds, "watch"):
        watched = text.select(root, comparison.watch)
    with time_limit(seconds, "ignore"):
        ignored = text.select(root, comparison.ignore)
    for element in ignored:
        title = "" if element.tag == "title" else title
        element.clear(keep_tail=True)
    if not comparison.watch:
        return root, [root], title
    return root, watched, title if any(element.tag == "title" for element in watched) else ""


def view(document: Document, comparison: Comparison) -> tuple[View, Element]:
    """The parts of a page that count, and its tree without what is ignored."""
    root, parts, title = _counted_tree(document, comparison)
    seconds = seconds_for(document.size)
    # Parts that lie within each other are gone through once for each.
    with time_limit(2 * seconds, "watch") if comparison.watch else nullcontext():
        lines = [line for part in parts for line in text.blocks(part, by_rows=True)]
        references = [
            reference
            for part in parts
            for element in part.iter("a", "area", "frame", "iframe")
            if (reference := element.get("href") or element.get("src"))
        ]
    for pattern in map(re.compile, comparison.ignore_text):
        with time_limit(seconds, "ignore_text"):
            title, *lines = (_without(pattern, line) for line in (title, *lines))
    base = html.base_of(document.tree, document.url)
    links = urls.resolve_all(base, references, charset.of_queries(document.encoding or "utf-8"))
    plain = {_TOKEN_PARAM.sub(r"\1=", urls.drop_params(link, comparison.drop_params)) for link in links}
    return View(title, [line for line in lines if line], sorted(plain)), root


def _without(pattern: re.Pattern[str], line: str) -> str:
    cells = (" ".join(pattern.sub("", cell).split()) for cell in line.split(text.CELL))
    return text.CELL.join(filter(None, cells))


def are_files_alike(old: Document, new: Document) -> bool:
    """For bodies that differ in their bytes, their type or their charset, and are not both HTML."""
    if old.is_html or new.is_html:
        return False
    if old.encoding and new.encoding:
        return normalize.plain(old.source, new.content_type) == normalize.plain(new.source, new.content_type)
    return old.body == new.body


def data_digest(source: str, content_type: str) -> bytes:
    """What `view_digest` is to a page, for any other text. No setting bears on it."""
    return bytes(_SETTINGS_MARK) + hashlib.sha256(normalize.plain(source, content_type).encode()).digest()[:16]


def view_digest(document: Document, comparison: Comparison) -> bytes:
    """A digest of the view, behind a mark of the settings that it was taken with."""
    settings = hashlib.sha256(repr(comparison).encode()).digest()[:_SETTINGS_MARK]
    return settings + view(document, comparison)[0].digest()


def views_agree(old: bytes | None, new: bytes | None) -> bool:
    """The digests that format 1 stored lack the last part."""
    return bool(old and new and new.startswith(old))


def views_differ(old: bytes, new: bytes) -> bool:
    """Digests that were taken with different settings tell nothing, so they raise no change."""
    return old[:_SETTINGS_MARK] == new[:_SETTINGS_MARK] and not views_agree(old, new)
