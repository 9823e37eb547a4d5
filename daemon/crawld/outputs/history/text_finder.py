"""Looks for a text in one version of a page after another."""

import re
import unicodedata

from crawld.errors import UnreadablePageError, UsageError
from crawld.model.tasks import FetchError
from crawld.outputs.exports.items import Item
from crawld.parse import html, streaming
from crawld.parse.words import UNSPACED

_SPACE_BESIDE_UNSPACED = re.compile(rf"(?<=[{UNSPACED}]) | (?=[{UNSPACED}])")
_END_OF_A_PARAGRAPH = "</p>"
# Markup that can hide or show text which stands far from it.
_HIDING = re.compile(
    r"hidden|display\s*:|<!--|-->|</?(?:script|style|template|noscript|iframe|textarea)", re.IGNORECASE
)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class TextFinder:
    """Versions are much alike, so it parses one only if the paragraphs in which it differs from the last could matter.

    Case, spacing and full-width forms do not count.
    """

    def __init__(self, text: str) -> None:
        if not text.strip() or "\n" in text.strip():
            raise UsageError("--grep takes some words of one paragraph")
        self._wanted = _SPACE_BESIDE_UNSPACED.sub("", _folded(text))
        self._last: tuple[set[str], bool] | None = None  # its paragraphs, and whether it had the text

    def is_in(self, item: Item) -> bool:
        """Raises UnreadablePageError."""
        assert item.response
        try:
            return self._is_in_page(item) if item.html else self._has(_text_of_file(item).splitlines())
        except FetchError as error:
            raise UnreadablePageError(f"run {item.response.run} of {item.row.url} cannot be read: {error}") from None

    def _has(self, lines: list[str]) -> bool:
        return any(self._wanted in _SPACE_BESIDE_UNSPACED.sub("", _folded(line)) for line in lines)

    def _is_in_page(self, item: Item) -> bool:
        paragraphs = set(item.document.source.split(_END_OF_A_PARAGRAPH))
        if self._last and not self._could_matter(paragraphs - self._last[0], self._last[0] - paragraphs):
            is_found = self._last[1]
        else:
            is_found = self._has([item.document.title or "", *item.document.blocks])
        self._last = paragraphs, is_found
        return is_found

    def _could_matter(self, added: set[str], removed: set[str]) -> bool:
        before, after = (_END_OF_A_PARAGRAPH.join(each) for each in (removed, added))
        if sorted(_HIDING.findall(before)) != sorted(_HIDING.findall(after)):
            return True
        markups = [each.encode() for each in (*removed, *added)]
        if any(mark in markup for markup in markups for mark in streaming.MARKS):
            return True
        texts = (_folded("".join(html.parse(markup).itertext())).replace(" ", "") for markup in markups)
        return any(self._wanted.replace(" ", "") in text for text in texts)


def _text_of_file(item: Item) -> str:
    from crawld.outputs.exports.derived_fields import text_of

    assert item.response
    if item.source is not None:
        return item.source
    text = text_of(item.store, item.job, item.row, item.response)
    if text is None and item.body is None:
        raise UnreadablePageError(f"the text of {item.row.url} was not kept in run {item.response.run}")
    return " ".join((text or "").split())
