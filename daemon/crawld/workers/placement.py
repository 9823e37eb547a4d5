"""Decides where a body is parsed: in the worker's thread, or in a worker process if that could take long or much
memory.
"""

import os
from collections.abc import Callable, Hashable
from typing import IO, Any

import msgspec
from msgspec.structs import replace

from crawld.http.memory_budget import LARGE, MemoryBudget
from crawld.model.reasons import Reason
from crawld.model.tasks import Compare, ExtractionRules, Fetch, FetchError, FetchSettings, Result
from crawld.parse import compression, decompression, media
from crawld.sandbox.pools import FOR_CONTENT, FOR_PAGES, WorkerPool
from crawld.workers import kept_fields, page_reader

# Of a sitemap or a style sheet. Python code reads those, which would keep the engine's thread waiting.
_LONG_TO_READ = 1 << 16


def _call(
    budget: MemoryBudget, kind: Hashable, function: Callable[..., Result], *args: Any, pool: WorkerPool = FOR_PAGES
) -> Result:
    """With no `kind` of work for a worker process, it is done here."""
    if kind is None:
        return function(*args)
    with budget.queueing():
        return pool.run(kind, function, *args)


def read(task: Fetch, result: Result, body: IO[bytes], budget: MemoryBudget) -> Result:
    """The result, with what the body holds."""
    size = body.seek(0, os.SEEK_END)
    body.seek(0)
    with budget.taken(size):
        data = body.read()
        result = _read(task, result, data, budget)
        page = None if task.is_asset or result.unchanged or result.location or result.suspicion else result.page
        if page and page.content_type not in media.HTML_TYPES:
            with budget.queueing():
                kept_fields.add_to_file(page, task, data)
        return result


def _read(task: Fetch, result: Result, body: bytes, budget: MemoryBudget) -> Result:
    kind, pool = _kind_of_reading(task, result, body), FOR_CONTENT if task.fetch_settings.kept_fields else FOR_PAGES
    try:
        return _call(budget, kind, page_reader.read, task, result, body, pool=pool)
    except FetchError as error:
        # Values that only a later night needs must not cost a page its first copy.
        if task.has_copy or not task.fetch_settings.extracts or error.fault.reason != Reason.TOO_SLOW:
            raise
    task = replace(task, fetch_settings=replace(task.fetch_settings, extracts=False))
    return _call(budget, kind, page_reader.read, task, result, body, pool=pool)


def _kind_of_reading(task: Fetch, result: Result, body: bytes) -> Hashable:
    if page_reader.is_read_as_sitemap(task, body):
        is_small = len(body) < _LONG_TO_READ and not body.startswith(decompression.GZIP_MAGIC)
        return None if is_small else "large"
    if (kind := page_reader.type_of(task, result, body)) not in media.HTML_TYPES:
        if kind == "text/css" and task.fetch_settings.finds_assets and len(body) >= _LONG_TO_READ:
            return "large"
        settings = task.fetch_settings
        if (settings.json_links or settings.has_items or settings.comparison.has_rules) and media.is_text(kind):
            return settings
        is_parsed = media.is_text(kind) and not task.fetch_settings.keep_bodies
        return "large" if is_parsed and len(body) >= LARGE else None
    if may_need_a_worker(task.fetch_settings):
        return task.fetch_settings
    return "large" if len(body) >= LARGE else None


def may_need_a_worker(fetch_settings: FetchSettings) -> bool:
    """For a small page: whether the job has rules of its own, which only a worker process can put a time limit on."""
    has_selectors = (
        fetch_settings.selectors
        or fetch_settings.has_items
        or (fetch_settings.login and fetch_settings.login.signed_in)
    )
    return bool(
        fetch_settings.suspect_patterns
        or has_selectors
        or fetch_settings.comparison.has_rules
        or not kept_fields.is_quick(fetch_settings)
    )


def compared(task: Compare, budget: MemoryBudget) -> Result:
    from crawld.compare import versions  # which most first crawls never need

    size = max(compression.decompressed_size(body.compressed) for body in (task.old, task.new) if body)
    has_extraction = msgspec.json.decode(task.extraction, type=ExtractionRules) != ExtractionRules()
    rules = (task.comparison, task.extraction) if has_extraction or task.comparison.has_rules else None
    with budget.taken(size):
        return _call(budget, rules or ("large" if size >= LARGE else None), versions.compared, task)
