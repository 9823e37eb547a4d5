"""The difference between two versions of a page, in the lines of a unified diff."""

from typing import NamedTuple

from crawld.content import charset, compare, forms, marking, media
from crawld.content.derived import documents
from crawld.content.document import Document
from crawld.model.records import Answer
from crawld.model.tasks import Comparison


class Version(NamedTuple):
    answer: Answer
    body: bytes | None  # None if it was not kept


def between(old: Version, new: Version, url: str, comparison: Comparison) -> list[marking.Line]:
    return marking.marked(_lines(old, url, comparison), _lines(new, url, comparison))


def _lines(version: Version, url: str, comparison: Comparison) -> list[str]:
    answer, body = version
    form = documents.format_of(answer.content_type, body) if body and not answer.problem else None
    if body and form and documents.can_read(form) and (said := documents.read(form, body).text):
        return said.splitlines()
    if body is None or not answer.encoding:
        facts = [f"title: {answer.title}"] if answer.title else []
        return [*facts, f"{answer.content_type}, {answer.size:,} bytes, SHA-256 {(answer.digest or b'').hex()}"]
    if answer.content_type not in media.HTML_TYPES:
        return forms.plain(charset.decode_as(body, answer.encoding), answer.content_type or "").splitlines()
    return compare.view(Document(url, body, answer.content_type, answer.encoding), comparison)[0].as_lines
