"""A URL with its good copy, and what can be worked out from that."""

from collections.abc import Iterator
from typing import Any

from crawld.exceptions import UnreadablePageError
from crawld.model.lazy import lazy
from crawld.model.records import Job, Outcome, Response, Url
from crawld.outputs.exports import pages
from crawld.parse import media
from crawld.parse.document import Document
from crawld.parse.html import Element
from crawld.store.reader import Reader


class Item:
    """A URL with its good copy. The body is read and parsed only if a field needs it."""

    def __init__(self, store: Reader, job: Job, row: Url, response: Response | None) -> None:
        self.store, self.job, self.row, self.response = store, job, row, response
        self.derived: dict[str, Any] = {}  # by field, once a Deriver has had it
        self.failure: UnreadablePageError | None = None  # why that could not be done

    @property
    def outcome(self) -> Outcome:
        """A page stays ok for as long as it has a good copy, whatever its last attempt gave."""
        return "ok" if self.response else self.row.outcome

    def require_intact(self) -> None:
        """Like all that reads the body, it raises UnreadablePageError."""
        if self.response:
            pages.require_intact(self.store, self.row, self.response)
        elif self.row.version is not None:
            raise UnreadablePageError(self.store.why_missing(self.row))

    def without_its_body(self) -> "Item":
        """So that a batch of them takes little memory."""
        light = Item(self.store, self.job, self.row, self.response)
        light.derived, light.failure = self.derived, self.failure
        return light

    def read_body(self) -> bytes | None:
        return pages.body_of(self.store, self.row, self.response) if self.response else None

    @lazy
    def body(self) -> bytes | None:
        return self.read_body()

    @lazy
    def source(self) -> str | None:
        if self.body is None or not (self.response and self.response.encoding):
            return None
        return self.document.source

    @lazy
    def html(self) -> str | None:
        return self.source if self.response and self.response.content_type in media.HTML_TYPES else None

    @lazy
    def document(self) -> Document:
        assert self.response
        return Document(self.row.url, self.body or b"", self.response.content_type, self.response.encoding)

    @property
    def tree(self) -> Element | None:
        return None if self.html is None else self.document.tree

    @property
    def canonical(self) -> str | None:
        if self.response is None or self.response.canonical is not None:
            return self.response.canonical or None if self.response else None
        return None if self.html is None else self.document.links.canonical


def with_copies(store: Reader, job: Job, rows: list[Url]) -> Iterator[Item]:
    responses = store.responses([row.version for row in rows if row.version])
    return (Item(store, job, row, responses.get(row.version or 0)) for row in rows)
