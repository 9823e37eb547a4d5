"""The comparison of two versions of a page.

The new version is parsed when it is fetched. Its Summary goes to the comparison, which then parses only the old one.
"""

import hashlib

import msgspec

from crawld.compare import edits, files, outline, values, views
from crawld.model.tasks import Compare, Comparison, ExtractionRules, Result
from crawld.parse import compression
from crawld.parse.document import Document


class Summary(msgspec.Struct, array_like=True):
    """All that a comparison needs of an HTML page."""

    view: views.View
    outline: outline.Outline
    selectors: dict[str, str]  # for each short block of text, one that would silence it


def summary(document: Document, comparison: Comparison, rules: ExtractionRules) -> bytes:
    view, root = views.view(document, comparison, rules)
    found = Summary(view, outline.of(document), edits.selectors_of_blocks(root))
    return compression.compress(msgspec.msgpack.encode(found))


def content_hash(document: Document, rules: ExtractionRules) -> bytes:
    """Equal for versions that differ only in noise. A job's `extract` or `items` may read some of that."""
    if not (extracted := values.extracted(document, rules) if document.is_html else {}):
        return document.without_noise.value
    return hashlib.sha256(document.without_noise.value + msgspec.json.encode(extracted, order="sorted")).digest()[:16]


def compared(task: Compare) -> Result:
    result, rules = Result(task.id), msgspec.json.decode(task.extraction, type=ExtractionRules)
    old = Document.stored(task.url, task.old) if task.old else None
    if old and task.content_hash and task.content_hash.startswith(content_hash(old, rules)):
        result.unchanged = result.is_noise = True
        return result
    if task.summary is None:
        document = Document.stored(task.url, task.new)
        result.unchanged = old is not None and _are_files_alike(old, document, task.comparison, rules)
        new_outline = outline.of(document) if document.encoding else None
    else:
        new = msgspec.msgpack.decode(compression.decompress(task.summary), type=Summary)
        if old and old.is_html:
            _compare_pages(task, views.view(old, task.comparison, rules)[0], new, result)
        new_outline = new.outline
    # A page may lose all its text outside of what is watched. That is no change, and must not cost it its copy.
    if result.unchanged and not task.comparison.has_rules:
        result.overlap = outline.EDIT
    elif new_outline:
        result.overlap = (
            outline.between(outline.of(old), new_outline) if old else outline.alone(new_outline, has_copy=True)
        )
    return result


def _are_files_alike(old: Document, new: Document, comparison: Comparison, rules: ExtractionRules) -> bool:
    if old.is_html or new.is_html:
        return False
    if old.body == new.body and not (old.encoding and new.encoding):  # only its type was corrected
        return True
    if old.encoding and new.encoding:
        old.content_type = new.content_type
    before, after = (files.view(each, comparison, rules) for each in (old, new))
    return before is not None and after is not None and before.says_the_same(after)


def _compare_pages(task: Compare, old: views.View, new: Summary, result: Result) -> None:
    result.unchanged = old.says_the_same(new.view)
    if not result.unchanged and (
        found := edits.between(old, new.view, new.selectors, edits.unpack(task.earlier_edits))
    ):
        result.edits = edits.pack(found)
