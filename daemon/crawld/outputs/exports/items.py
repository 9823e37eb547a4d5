"""A URL with its good copy, and what can be worked out from that."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from crawld.content import media
from crawld.content.document import Document
from crawld.content.html import Element
from crawld.errors import UnreadablePageError
from crawld.model.records import Answer, Job, Outcome, Url
from crawld.outputs.exports import pages
from crawld.store.database import RESCUE
from crawld.store.reader import Reader


class Item:
    """A URL with its good copy. The body is read and parsed only if a field needs it."""

    def __init__(self, store: Reader, job: Job, row: Url, answer: Answer | None) -> None:
        self.store, self.job, self.row, self.answer = store, job, row, answer
        self.derived: dict[str, Any] = {}  # by field, once a Deriver has had it
        self.failure: UnreadablePageError | None = None  # why that could not be done

    @property
    def outcome(self) -> Outcome:
        """A page stays ok for as long as it has a good copy, whatever its last attempt gave."""
        return "ok" if self.answer else self.row.outcome

    def require_intact(self) -> None:
        """Like all that reads the body, it raises UnreadablePageError."""
        if self.answer:
            pages.require_intact(self.store, self.row, self.answer)
        elif self.row.version is not None:
            raise UnreadablePageError(f"the stored copy of {self.row.url} is missing; {RESCUE}")

    def read_body(self) -> bytes | None:
        return pages.body_of(self.store, self.row, self.answer) if self.answer else None

    @cached_property
    def body(self) -> bytes | None:
        return self.read_body()

    @cached_property
    def source(self) -> str | None:
        if self.body is None or not (self.answer and self.answer.encoding):
            return None
        return self.document.source

    @cached_property
    def html(self) -> str | None:
        return self.source if self.answer and self.answer.content_type in media.HTML_TYPES else None

    @cached_property
    def document(self) -> Document:
        assert self.answer
        return Document(self.row.url, self.body or b"", self.answer.content_type, self.answer.encoding)

    @property
    def tree(self) -> Element | None:
        return None if self.html is None else self.document.tree

    @property
    def canonical(self) -> str | None:
        if self.answer is None or self.answer.canonical is not None:
            return self.answer.canonical or None if self.answer else None
        return None if self.html is None else self.document.links.canonical


def with_copies(store: Reader, job: Job, rows: list[Url]) -> Iterator[Item]:
    answers = store.answers([row.version for row in rows if row.version])
    return (Item(store, job, row, answers.get(row.version or 0)) for row in rows)
