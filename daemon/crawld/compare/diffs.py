"""The difference between two versions of a page, in the lines of a unified diff."""

from typing import NamedTuple

from crawld.compare import files, views, word_diff
from crawld.model.records import Response
from crawld.model.tasks import Comparison, ExtractionRules
from crawld.parse.document import Document


class Version(NamedTuple):
    response: Response
    body: bytes | None  # None if it was not kept


def between(old: Version, new: Version, url: str, comparison: Comparison, rules: ExtractionRules) -> word_diff.Diff:
    return _view(old, url, comparison, rules).diff(_view(new, url, comparison, rules))


def _view(version: Version, url: str, comparison: Comparison, rules: ExtractionRules) -> views.View:
    response, body = version
    if body is not None and not response.problem:
        document = Document(url, body, response.content_type, response.encoding)
        if document.is_html:
            return views.view(document, comparison, rules)[0]
        if view := files.view(document, comparison, rules):
            return view
    facts = [f"title: {response.title}"] if response.title else []
    facts.append(f"{response.content_type}, {response.size:,} bytes, SHA-256 {(response.digest or b'').hex()}")
    return views.View(None, facts, [], {})
