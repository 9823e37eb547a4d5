"""The difference between two versions of a page, in the lines of a unified diff."""

from typing import NamedTuple

from crawld.compare import views, word_diff
from crawld.extract import documents
from crawld.model.records import Response
from crawld.model.tasks import Comparison
from crawld.parse import charset, media, normalize
from crawld.parse.document import Document


class Version(NamedTuple):
    response: Response
    body: bytes | None  # None if it was not kept


def between(old: Version, new: Version, url: str, comparison: Comparison) -> list[word_diff.Line]:
    return word_diff.marked(_lines(old, url, comparison), _lines(new, url, comparison))


def _lines(version: Version, url: str, comparison: Comparison) -> list[str]:
    response, body = version
    form = documents.format_of(response.content_type, body) if body and not response.problem else None
    if body and form and documents.can_read(form) and (said := documents.read(form, body).text):
        return said.splitlines()
    if body is None or not response.encoding:
        facts = [f"title: {response.title}"] if response.title else []
        return [*facts, f"{response.content_type}, {response.size:,} bytes, SHA-256 {(response.digest or b'').hex()}"]
    if response.content_type not in media.HTML_TYPES:
        return normalize.plain(charset.decode_as(body, response.encoding), response.content_type or "").splitlines()
    return views.view(Document(url, body, response.content_type, response.encoding), comparison)[0].as_lines
