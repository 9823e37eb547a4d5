"""What counts when two versions of a page are compared: its title, text and links, and what the job extracts."""

import hashlib
import re
from contextlib import nullcontext, suppress
from copy import copy
from typing import NamedTuple

from lxml import etree

from crawld.compare import values, word_diff
from crawld.compare.values import Value
from crawld.extract import selectors
from crawld.model.tasks import Comparison, ExtractionRules
from crawld.parse import charset, html, text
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
_OF_THE_TEXT = _SETTINGS_MARK + 24  # bytes of a view's digest. What follows is of its values
_NO_RULES = ExtractionRules()


class View(NamedTuple):
    """What counts of a page when two are compared."""

    title: str | None  # only HTML has one
    lines: list[str]
    links: list[str]
    values: dict[str, Value]
    owners: word_diff.Owners | None = None  # of its lines and links

    @property
    def as_lines(self) -> list[str]:
        if self.title is None:
            return self.lines
        rows = (line.replace(text.CELL, " | ") for line in self.lines)
        title = [f"title: {self.title}"] if self.title else []
        return [*title, *rows, *(f"link: {link}" for link in self.links)]

    def says_the_same(self, other: "View") -> bool:
        return self._has_the_same_text(other) and values.as_lines(self.values) == values.as_lines(other.values)

    def _has_the_same_text(self, other: "View") -> bool:
        if None in (self.title, other.title):
            return self.as_lines == other.as_lines
        return self.links == other.links and self._squeezed == other._squeezed and self._numbers == other._numbers

    def diff(self, after: "View") -> word_diff.Diff:
        """A value has lines of its own unless the diff of the text shows it."""
        both = [*self.values.items(), *after.values.items()]
        is_all_in_values = bool(both) and self._has_the_same_text(after)
        names = {name for name, value in both if is_all_in_values or not value.is_shown}
        old, new = (view.as_lines + values.as_lines(view.values, names) for view in (self, after))
        return word_diff.marked(old, new, [view._all_owners for view in (self, after)])

    @property
    def _all_owners(self) -> word_diff.Owners:
        of_values = (zip(value.lines, value.keys, strict=False) for value in self.values.values())
        return {**(self.owners or {}), **{line: {key} for pairs in of_values for line, key in pairs}}

    def digest(self) -> bytes:
        of_the_text = hashlib.sha256("\n".join([*self._squeezed, *self.links]).encode()).digest()[:16]
        return of_the_text + hashlib.sha256(" ".join(self._numbers).encode()).digest()[:8]

    @property
    def _squeezed(self) -> list[str]:
        """Without any whitespace, so that reindenting or minifying a page changes nothing."""
        return ["".join(part.split()) for part in (self.title or "", "".join(self.lines).replace(text.CELL, ""))]

    @property
    def _numbers(self) -> list[str]:
        """Cells or lines of 1 and 25 differ from those of 12 and 5, though their digits run together alike."""
        return _NUMBER.findall("\n".join(self.lines).replace(" ", ""))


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


def view(document: Document, comparison: Comparison, rules: ExtractionRules = _NO_RULES) -> tuple[View, Element]:
    """The parts of a page that count, and its tree without what is ignored."""
    root, parts, title = _counted_tree(document, comparison)
    seconds = seconds_for(document.size)
    # Parts that lie within each other are gone through once for each.
    with time_limit(2 * seconds, "watch") if comparison.watch else nullcontext():
        texts = (document.visible if part is document.tree else text.Visible(part) for part in parts)
        lines = [line for each in texts for line in each.blocks(by_rows=True)]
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
    plain = {_without_tokens(link, comparison) if "=" in link else link for link in links}
    counted = copy(document)
    counted.tree = root
    extracted = values.of(counted, rules, comparison.ignore_text, [title, *lines, *plain])
    return View(
        title, [line for line in lines if line], sorted(plain), extracted, _owners(root, base, rules, seconds)
    ), root


def _owners(root: Element, base: str, rules: ExtractionRules, seconds: float) -> word_diff.Owners:
    """So that a diff pairs no lines of two different items."""
    owners: dict[str, set[str]] = {}
    for kind, table in rules.items.items():
        with time_limit(2 * seconds, f"items.{kind}"), suppress(ValueError, etree.XPathError):
            for element in selectors.item_elements(root, table) if "key" in table else ():
                key = values.spelled(selectors.field(element, table["fields"][table["key"]], is_of_an_item=True))
                lines = [line.replace(text.CELL, " | ") for line in text.Visible(element).blocks(by_rows=True)]
                links = urls.resolve_all(base, [each.get("href", "") for each in element.iter("a")])
                for line in (*lines, *(f"link: {link}" for link in links)):
                    owners.setdefault(line, set()).add(key)
    return owners


def _without_tokens(link: str, comparison: Comparison) -> str:
    return _TOKEN_PARAM.sub(r"\1=", urls.drop_params(link, comparison.drop_params))


def _without(pattern: re.Pattern[str], line: str) -> str:
    cells = (" ".join(pattern.sub("", cell).split()) for cell in line.split(text.CELL))
    return text.CELL.join(filter(None, cells))


def view_digest(document: Document, comparison: Comparison, rules: ExtractionRules) -> bytes:
    """Stands in for a body. Each part has a mark of the settings that it was taken with before it."""
    counted = view(document, comparison, rules)[0]
    digest = _mark(comparison) + counted.digest()
    if rules.extract or rules.items:
        digest += _mark((rules.extract, rules.items)) + _mark(values.as_lines(counted.values))
    return digest


def _mark(value: object) -> bytes:
    return hashlib.sha256(repr(value).encode()).digest()[:_SETTINGS_MARK]


def digests_agree(old: bytes | None, new: bytes | None) -> bool | None:
    """None if they were taken with different settings, and so tell nothing. Those of format 1 are shorter."""
    if not (old and new) or old[:_SETTINGS_MARK] != new[:_SETTINGS_MARK]:
        return None
    old_values, new_values = old[_OF_THE_TEXT:], new[_OF_THE_TEXT:]
    has_other_values = old_values[:_SETTINGS_MARK] == new_values[:_SETTINGS_MARK] and old_values != new_values
    return new.startswith(old[:_OF_THE_TEXT]) and not has_other_values
