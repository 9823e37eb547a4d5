"""What is worked out from a body while it is at hand: a document's title and text, and a job's `keep_fields`."""

from functools import lru_cache
from typing import Any

import msgspec

from crawld.compare import files
from crawld.extract import documents, fields
from crawld.extract.content.template import Template
from crawld.http.memory_budget import LARGE
from crawld.model.reasons import Reason
from crawld.model.records import UNREADABLE
from crawld.model.tasks import ExtractionRules, Fetch, FetchError, FetchSettings, Page
from crawld.parse import media
from crawld.parse.document import Document
from crawld.sandbox.pools import FOR_CONTENT

_QUICK = frozenset({"text", "published", "author", "jsonld", fields.OPENING})  # these need no worker process
_OF_A_DOCUMENT = ("text", fields.TITLE, fields.PROBLEM)


def is_quick(fetch_settings: FetchSettings) -> bool:
    """Whether the job's `keep_fields` need no worker process. Only that can put a time limit on selectors."""
    return _QUICK.issuperset(fetch_settings.kept_fields) and not _has_selectors(fetch_settings.extraction)


@lru_cache(maxsize=256)
def _has_selectors(extraction: bytes) -> bool:
    rules = msgspec.json.decode(extraction, type=ExtractionRules)
    return bool(rules.content or rules.extract)


def add_to_page(page: Page, fetch_settings: FetchSettings, document: Document) -> None:
    """Of HTML, in the process that has parsed it."""
    extraction = fetch_settings.extraction_rules
    page.fields = _as_kept(
        fields.work_out(document, fetch_settings.kept_fields, extraction, Template()), fetch_settings
    )


def _as_kept(found: dict[str, Any], fetch_settings: FetchSettings) -> str:
    return msgspec.json.encode({name: found.get(name) for name in fetch_settings.kept_fields}).decode()


def add_to_file(page: Page, task: Fetch, body: bytes) -> None:
    kept = task.fetch_settings.kept_fields
    form = documents.format_of(page.content_type, body)
    if documents.lacks_reader(page.content_type, body):
        if kept:
            _note_problem(page, Reason.CONTENT_TYPE, "its text needs the extra `documents`")
        return
    if not (form or kept):
        return
    document = Document(task.url, body, page.content_type, page.encoding)
    names = {*kept, *(_OF_A_DOCUMENT if form else ())}
    arguments = (document, names, task.fetch_settings.extraction_rules, Template())
    is_done_here = not form and is_quick(task.fetch_settings) and len(body) < LARGE and media.is_text(page.content_type)
    try:
        found = (
            fields.work_out(*arguments)
            if is_done_here
            else FOR_CONTENT.run(task.fetch_settings, fields.work_out, *arguments)
        )
    except FetchError as error:
        if not form:
            raise
        found = {fields.PROBLEM: fields.problem_after(error)}
    if problem := found.get(fields.PROBLEM):
        _note_problem(page, *problem)
    elif form:
        page.title = found[fields.TITLE]
        # A scan has no text, so it compares by its bytes.
        page.view_digest = _digest_of_text(found["text"], task.fetch_settings) if found["text"] else None
    if kept:
        page.fields = _as_kept(found, task.fetch_settings)


def _digest_of_text(text: str, fetch_settings: FetchSettings) -> bytes:
    arguments = (text, "text/plain", fetch_settings.comparison)
    if fetch_settings.comparison.ignore_text:  # which needs a time limit
        return FOR_CONTENT.run(fetch_settings, files.view_digest, *arguments)
    return files.view_digest(*arguments)


def _note_problem(page: Page, reason: str, detail: str) -> None:
    page.problem = f"{reason}: {detail}"
    page.traits |= UNREADABLE
