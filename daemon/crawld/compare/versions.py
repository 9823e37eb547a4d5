"""A version of a page as a job sees it, and the comparison of two.

The new version is parsed when it is fetched. Its Summary goes to the comparison, which then parses only the old one.
"""

import hashlib
from contextlib import suppress

import msgspec
from lxml import etree

from crawld.compare import edits, outline, views
from crawld.extract import fields
from crawld.extract.metadata import Facts
from crawld.extract.template import Template
from crawld.model.lazy import lazy
from crawld.model.tasks import Compare, Comparison, ExtractionRules, Result
from crawld.parse import compression, noise, text
from crawld.parse.document import Document
from crawld.sandbox.pools import seconds_for
from crawld.sandbox.process import time_limit


class Summary(msgspec.Struct, array_like=True):
    """All that a comparison needs of a page."""

    view: views.View
    metadata_hash: bytes
    outline: outline.Outline
    selectors: dict[str, str]  # for each short block of text, one that would silence it


class Version:
    """An HTML page under a job's rules."""

    def __init__(self, document: Document, comparison: Comparison, extraction: bytes, *, has_styles: bool) -> None:
        self._document = document
        self._extraction = msgspec.json.decode(extraction, type=ExtractionRules)
        self._has_styles = has_styles
        self.view, self._root = views.view(document, comparison)

    @lazy
    def metadata_hash(self) -> bytes:
        """Of what the job gets from the page beside its visible text. If that differs, the copy is out of date."""
        document, extraction = self._document, self._extraction
        found: list[object] = [Facts(self._root, document.url, None).declarations]
        if self._has_styles:  # today's style sheets are written for today's classes
            classes = self._root.xpath("//@class", smart_strings=False)
            found.append(sorted({name for names in classes for name in names.split()}))
        if extraction.content:
            with time_limit(seconds_for(document.size), "content"):
                found.append(bool(text.select(self._root, [extraction.content])))
        return _hash(msgspec.json.encode(found, order="sorted") + _values(document, extraction))

    def summary(self) -> bytes:
        found = Summary(
            self.view, self.metadata_hash, outline.of(self._document), edits.selectors_of_blocks(self._root)
        )
        return compression.compress(msgspec.msgpack.encode(found))


def _hash(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def content_hash(document: Document, extraction: bytes) -> bytes:
    """Equal for versions that differ only in noise. A job's `extract` or `items` may read some of that."""
    rules = msgspec.json.decode(extraction, type=ExtractionRules)
    return _hash(noise.digest(document) + _values(document, rules))


def _values(document: Document, rules: ExtractionRules) -> bytes:
    if names := [*rules.extract, *(fields.ITEMS + kind for kind in rules.items)]:
        with suppress(etree.XPathError):  # an export tells of that
            return msgspec.json.encode(fields.work_out(document, names, rules, Template()), order="sorted")
    return b""


def compared(task: Compare) -> Result:
    result = Result(task.id)
    old = Document.stored(task.url, task.old) if task.old else None
    if old and task.content_hash == _hash(noise.digest(old)):  # so the job extracts nothing, and no parse is needed
        result.unchanged = True
        return result
    if task.summary is None:
        document = Document.stored(task.url, task.new)
        result.unchanged = old is not None and views.are_files_alike(old, document)
        shown = None if result.unchanged else outline.of(document)
    else:
        summary = msgspec.msgpack.decode(compression.decompress(task.summary), type=Summary)
        if old and old.is_html:
            _compare_pages(
                task, Version(old, task.comparison, task.extraction, has_styles=task.has_styles), summary, result
            )
        shown = None if result.unchanged else summary.outline
    if shown:
        result.overlap = outline.between(outline.of(old), shown) if old else outline.alone(shown, has_copy=True)
    return result


def _compare_pages(task: Compare, old: Version, new: Summary, result: Result) -> None:
    result.unchanged = old.view.digest() == new.view.digest()
    if result.unchanged:
        result.outdates_copy = old.metadata_hash != new.metadata_hash
    elif found := edits.between(old.view, new.view, new.selectors, edits.unpack(task.earlier_edits)):
        result.edits = edits.pack(found)
