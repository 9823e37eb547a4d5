"""Tries selectors and patterns on a stored page, before they are saved."""

import re
from typing import Any

from crawld.compare import views
from crawld.exceptions import NotFoundError, UsageError
from crawld.model.records import Job
from crawld.model.tasks import Comparison, FetchError
from crawld.outputs import lookup
from crawld.outputs.exports import pages
from crawld.parse import media, text
from crawld.parse.document import Document
from crawld.sandbox.pools import FOR_PAGES, seconds_for
from crawld.sandbox.process import time_limit
from crawld.settings.config import Raw
from crawld.settings.schema import JobSettings, parse
from crawld.settings.selectors import css_xpath, evaluate
from crawld.store.reader import Reader

_KEYS = ("watch", "ignore", "ignore_text", "content", "extract")
_SAMPLES = 3
_LINES = 12


def of(store: Reader, job: Job, url: str, raw: Raw) -> dict[str, Any]:
    wanted = {key: raw[key] for key in _KEYS if key in raw}
    parse(JobSettings, wanted)
    document = stored_html(store, job, url)
    try:
        return {"url": document.url} | FOR_PAGES.run("preview", _tried, document, wanted)
    except FetchError as error:
        raise UsageError(str(error)) from None


def stored_html(store: Reader, job: Job, url: str) -> Document:
    """With no `url`, the job's first page."""
    if url:
        row = lookup.known_url(store, job.name, url)[1]
    elif rows := next(filter(None, store.batches(job, "pages", 1)), None):
        [row] = rows
    else:
        raise NotFoundError("this needs a stored page; try it after the first run")
    row, response = pages.stored_page(store, row, None)
    body = pages.body_of(store, row, response)
    if body is None or response.content_type not in media.HTML_TYPES:
        raise UsageError(f"{row.url} is not stored as HTML; name another page")
    return Document(row.url, body, "text/html", response.encoding or "utf-8")


def _tried(document: Document, raw: Raw) -> dict[str, Any]:
    settings, root, rules = parse(JobSettings, raw), document.tree, []
    content = [("content", settings.content, css_xpath([settings.content]))] if settings.content else []
    for key, name, xpath in (*settings.selectors, *content):
        with time_limit(seconds_for(document.size), key):
            found = evaluate(root, xpath)
        rules.append(_rule(key, name, found if isinstance(found, list) else [found]))
    lines = document.blocks
    for pattern in settings.ignore_text:
        with time_limit(seconds_for(document.size), "ignore_text"):
            rules.append(
                _rule("ignore_text", pattern, [each[0] for line in lines for each in re.finditer(pattern, line)])
            )
    view, _ = views.view(document, Comparison(settings.watch, settings.ignore, settings.ignore_text))
    counted = [line.replace(text.CELL, " | ") for line in view.lines]
    return {"rules": rules, "lines": counted[:_LINES], "line_count": len(counted)}


def _rule(key: str, name: str, found: list[Any]) -> dict[str, Any]:
    samples = [" ".join(text.blocks(each)) if hasattr(each, "tag") else str(each) for each in found[:_SAMPLES]]
    return {"setting": key, "name": name, "count": len(found), "samples": samples}
