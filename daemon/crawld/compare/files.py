"""What counts when two versions of a file that is no HTML page are compared: JSON, XML, text or a document."""

import hashlib
import re
from collections.abc import Iterator

from crawld.compare import values
from crawld.compare.views import View
from crawld.extract import documents
from crawld.model.tasks import Comparison, ExtractionRules
from crawld.parse import data_tree, normalize
from crawld.parse.document import Document
from crawld.parse.html import Element
from crawld.sandbox.pools import seconds_for
from crawld.sandbox.process import time_limit
from crawld.settings.selectors import css_xpath, evaluate

_PLAIN_DIGEST = 24  # bytes


def view(document: Document, comparison: Comparison, rules: ExtractionRules) -> View | None:
    """None if it has no text, and so compares by its bytes."""
    if document.encoding:
        lines = _lines(document.source, document.content_type, comparison)
        # Without `watch`, all of the data counts already.
        extracted = values.of(document, rules, comparison.ignore_text, lines) if comparison.watch else {}
        return View(None, lines, [], extracted)
    form = documents.format_of(document.content_type, document.body)
    said = documents.read(form, document.body).text if form and documents.can_read(form) else None
    return View(None, _lines(said, "text/plain", comparison), [], {}) if said else None


def _lines(source: str, content_type: str, comparison: Comparison) -> list[str]:
    if not comparison.has_rules:  # one text takes a fraction of its lines' memory, and compares the same
        return list(filter(None, [normalize.plain(source, content_type)]))
    lines = _selected_lines(source, content_type, comparison)
    if lines is None:
        lines = normalize.plain(source, content_type).splitlines()
    for pattern in map(re.compile, comparison.ignore_text):
        with time_limit(seconds_for(len(source)), "ignore_text"):
            lines = list(_without(pattern, lines))
    return lines


def _without(pattern: re.Pattern[str], lines: list[str]) -> Iterator[str]:
    """A line with nothing else in it goes too."""
    return (rest for line in lines if (rest := pattern.sub("", line)).strip())


def _selected_lines(source: str, content_type: str, comparison: Comparison) -> list[str] | None:
    """None if selectors cannot be used on it. Where `watch` finds nothing, all of it counts."""
    root = _tree(source, content_type, comparison) if comparison.watch or comparison.ignore else None
    if root is None:
        return None
    watched = _select(root, "watch", comparison.watch, len(source))
    ignored = _select(root, "ignore", comparison.ignore, len(source))
    with time_limit(2 * seconds_for(len(source)), "watch" if watched else "ignore"):
        return [line for part in watched or [root] for line in data_tree.lines(part, without=set(ignored))]


def _tree(source: str, content_type: str, comparison: Comparison) -> Element | None:
    with time_limit(2 * seconds_for(len(source)), "watch" if comparison.watch else "ignore"):
        return data_tree.of(source, content_type)


def _select(root: Element, setting: str, selectors: tuple[str, ...], size: int) -> list[Element]:
    if root.tag == data_tree.JSON_ROOT:
        selectors = tuple(map(data_tree.path_as_css, selectors))
    with time_limit(seconds_for(size), setting):
        return evaluate(root, css_xpath(selectors)) if selectors else []


def matched(document: Document, comparison: Comparison) -> int | None:
    """A bit for each selector of `watch` and then of `ignore` that finds something. None if it has no structure."""
    if (root := _tree(document.source, document.content_type, comparison)) is None:
        return None
    selectors = [(setting, css) for setting in ("watch", "ignore") for css in getattr(comparison, setting)]
    found = (bool(_select(root, setting, (css,), document.size)) for setting, css in selectors)
    return sum(is_found << index for index, is_found in enumerate(found))


def view_digest(source: str, content_type: str, comparison: Comparison) -> bytes:
    """Stands in for a body. The first part is of the whole text, and any second of what the job's rules let count."""
    plain = bytes(8) + hashlib.sha256(normalize.plain(source, content_type).encode()).digest()[:16]
    if not comparison.has_rules:
        return plain
    counted = repr(comparison) + "\n".join(_lines(source, content_type, comparison))
    return plain + hashlib.sha256(counted.encode()).digest()[:16]


def digests_agree(old: bytes | None, new: bytes | None) -> bool:
    if not (old and new):
        return False
    return old[:_PLAIN_DIGEST] == new[:_PLAIN_DIGEST] or b"" != old[_PLAIN_DIGEST:] == new[_PLAIN_DIGEST:]
