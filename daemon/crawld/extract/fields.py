"""The fields that are worked out from a body. It is the same work at an export and, for `keep_fields`, at a fetch."""

import importlib.util
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from crawld.exceptions import missing_extra
from crawld.extract import documents, prose, selectors
from crawld.extract.content.template import Template
from crawld.model.lazy import lazy
from crawld.model.reasons import Reason
from crawld.model.tasks import ExtractionRules, FetchError
from crawld.parse.document import Document
from crawld.sandbox.pools import seconds_for
from crawld.sandbox.process import time_limit

if TYPE_CHECKING:
    from crawld.extract.content.page import Content

ITEMS = "items."  # before the name of a kind of item, it makes the name of a field
CHUNKS = ".chunks."  # and so does this, before their size
# Beside those that users can ask for, there are these.
OPENING = ".opening"  # stands in for `summary` until it is known whether the description is the whole site's
SEARCHED = ".searched"
TITLE = ".title"
PROBLEM = ".problem"

_EXTRAS = (  # each field, a module that it needs, and the extra that has it
    ("main_text", "trafilatura", "markdown"),
    ("markdown", "trafilatura", "markdown"),
    ("markdown", "html_to_markdown", "markdown"),
    ("language", "py3langid", "language"),
)


def require_libraries(names: Collection[str]) -> None:
    for name, module, extra in _EXTRAS:
        if name in names and importlib.util.find_spec(module) is None:
            raise missing_extra(f"the {name} field", extra)


def problem_after(error: FetchError) -> tuple[str, str]:
    """Of a document over which its worker process has ended."""
    if error.fault.reason == Reason.TOO_SLOW:
        return error.fault.reason, error.fault.detail
    return Reason.DAMAGED_DOCUMENT, "its reader crashed, or ran out of memory"


def work_out(
    document: Document, names: Collection[str], extraction: ExtractionRules, template: Template
) -> dict[str, Any]:
    """Raises CrawldError for a file whose reader is not installed."""
    reading = _Page(document, extraction, template) if document.is_html else _File(document, extraction)
    # Markdown uses the content's tree up, and the text for a search the page's own.
    return {
        name: reading.field(name) for name in sorted(names, key=lambda name: (name == SEARCHED, name == "markdown"))
    }


class _Page:
    """Of HTML."""

    def __init__(self, source: Document, extraction: ExtractionRules, template: Template) -> None:
        self._source, self._extraction, self._template = source, extraction, template
        self._root = source.tree
        self._seconds = seconds_for(source.size)

    @lazy
    def _content(self) -> "Content":
        from crawld.extract.content.page import Content  # which a crawl seldom needs

        return Content(self._source, self._extraction.content, self._template)

    def field(self, name: str) -> Any:
        if name in self._extraction.extract:
            with time_limit(self._seconds, f"extract.{name}"):
                return selectors.field(self._root, self._extraction.extract[name])
        if name.startswith(ITEMS):
            table = self._extraction.items[name.removeprefix(ITEMS)]
            with time_limit(self._seconds * len(table["fields"]), name):
                return selectors.items_of_page(self._root, table)
        if name.startswith(CHUNKS):
            from crawld.extract.chunks import cutting, sections

            return cutting.chunks(sections.of_markdown(*self._content.anchored_markdown()), int(name[len(CHUNKS) :]))
        if name == "text":
            return "\n".join(self._source.blocks)
        if name == OPENING:
            return self._content.opening()
        return self._content.searchable() if name == SEARCHED else self._content.field(name)


class _File:
    """Of anything else."""

    def __init__(self, source: Document, extraction: ExtractionRules) -> None:
        self._source, self._extraction = source, extraction

    @lazy
    def _document(self) -> documents.Document:
        url, kind, body = self._source.url, self._source.content_type, self._source.body
        if self._source.encoding:
            said = self._source.source
            title = documents.title_of_text(said, is_markdown=documents.is_markdown(kind, url))
            return documents.Document(title if documents.is_prose(kind) else None, said)
        if (form := documents.format_of(kind, body)) is None:
            return documents.Document()
        if not documents.can_read(form):
            raise missing_extra(f"the text of {form.upper()} files", "documents")
        return documents.read(form, body)

    def field(self, name: str) -> Any:
        document, kind = self._document, self._source.content_type or ""
        if name in self._extraction.extract or name.startswith(ITEMS):
            return self._of_data(name) if selectors.may_be_data(kind) else None
        own: dict[str, Any] = {"text": document.text, SEARCHED: document.text, "author": document.author}
        own |= {TITLE: document.title, PROBLEM: document.problem and (document.problem.reason, document.problem.detail)}
        if name in own or document.text is None or (self._source.encoding and not documents.is_prose(kind)):
            return own.get(name)
        if name == OPENING:
            paragraphs = document.text[:5000].split("\n\n" if self._source.encoding else "\0")
            return prose.opening(" ".join(each.split()) for each in paragraphs if not each.startswith(("#", "---")))
        if name == "language":
            return prose.language(document.text, None)
        if name.startswith(CHUNKS):
            return self._chunks(document.text, int(name[len(CHUNKS) :]))
        return document.text if name in ("main_text", "markdown") else None

    def _chunks(self, text: str, size: int) -> list[dict[str, Any]]:
        from crawld.extract.chunks import cutting, sections

        if documents.is_markdown(self._source.content_type, self._source.url):
            return cutting.chunks(sections.of_markdown(documents.FRONT_MATTER.sub("", text)), size)
        lines = text.split("\n")
        titles = self._document.headings
        headings = [
            sections.Heading(number, titles[line], line) for number, line in enumerate(lines) if line and line in titles
        ]
        return cutting.chunks(sections.of_text(text, headings), size)

    def _of_data(self, name: str) -> Any:
        if not name.startswith(ITEMS):
            return None
        with time_limit(5 * seconds_for(len(self._source.body)), name):
            data = selectors.data_of(self._document.text or "", self._source.content_type or "")
            return selectors.items_of_data(data, self._extraction.items[name.removeprefix(ITEMS)])
