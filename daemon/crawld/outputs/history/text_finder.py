"""Looks for a text in one version of a page after another."""

import re
import unicodedata

from crawld.exceptions import UnreadablePageError, UsageError
from crawld.model.tasks import FetchError
from crawld.outputs.exports.items import Item
from crawld.parse import html
from crawld.parse.words import UNSPACED

_SPACE_BESIDE_UNSPACED = re.compile(rf"(?<=[{UNSPACED}]) | (?=[{UNSPACED}])")
_END_OF_A_PARAGRAPH = "</p>"
# What decides whether a text that stands far from it is shown.
_STRUCTURE = re.compile(
    r"</?(?!(?:p|b|i|em|strong|code|br)[\s/>])[a-z][\w-]*|<!--|-->|hidden|(?:display|visibility)\s*:\s*\w*|\$R[CRS]\(.*",
    re.IGNORECASE,
)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class TextFinder:
    """Versions are much alike, so it parses one only if it differs from the last in a way that could matter.

    Case, spacing and full-width forms do not count.
    """

    def __init__(self, text: str) -> None:
        if not text.strip() or "\n" in text.strip():
            raise UsageError("--grep takes some words of one paragraph")
        self._wanted = _SPACE_BESIDE_UNSPACED.sub("", _folded(text))
        self._gists: dict[str, str] = {}  # of the last version's pieces
        self._last: tuple[list[str], bool] | None = None  # those in order, and whether it had the text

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
        pieces = item.document.source.split(_END_OF_A_PARAGRAPH)
        known = self._gists
        self._gists = {piece: known[piece] if piece in known else self._gist(piece) for piece in pieces}
        gists = [gist for piece in pieces if (gist := self._gists[piece])]
        if self._last is None or self._last[0] != gists:
            self._last = gists, self._has([item.document.title or "", *item.document.blocks])
        return self._last[1]

    def _gist(self, piece: str) -> str:
        """All of a piece that may have the text, and of any other the structure."""
        text = _folded("".join(html.parse(piece.encode()).itertext())).replace(" ", "")
        return piece if self._wanted.replace(" ", "") in text else " ".join(_STRUCTURE.findall(piece))


def _text_of_file(item: Item) -> str:
    from crawld.outputs.exports.derived_fields import text_of

    assert item.response
    if item.source is not None:
        return item.source
    text = text_of(item.store, item.job, item.row, item.response)
    if text is None and item.body is None:
        raise UnreadablePageError(f"the text of {item.row.url} was not kept in run {item.response.run}")
    return " ".join((text or "").split())
