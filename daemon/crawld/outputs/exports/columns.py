"""The fields that an export can have, and each one's value for an item."""

import hashlib
from collections.abc import Callable, Collection
from typing import Any

from crawld.exceptions import UnreadablePageError, UsageError
from crawld.extract import fields
from crawld.model.records import Job
from crawld.model.tasks import ExtractionRules
from crawld.model.times import rfc3339
from crawld.outputs import lookup
from crawld.outputs.exports import pages
from crawld.outputs.exports.items import Item
from crawld.settings.schema import BODY_FIELDS

USUAL = (
    *("job", "url", "outcome", "status", "title", "description", "content_type", "encoding"),
    *("depth", "fetched_at", "stale", "seq"),
)
DUPLICATE_OF = "duplicate_of"  # it takes all pages to tell


def page_id(job: Job, url: str) -> str:
    """It outlasts a new name of the job, and any search engine takes it."""
    return hashlib.sha256(f"{job.key} {url}".encode()).hexdigest()[:32]


def _reason(item: Item) -> tuple[str | None, str | None]:
    if item.row.outcome != "ok" or (item.response and item.response.problem):
        return lookup.reason_of(item.row, item.response)
    return item.derived.get(fields.PROBLEM) or (None, item.row.detail)


_STORED: dict[str, Callable[[Item], Any]] = {
    "id": lambda item: page_id(item.job, item.row.url),
    "job": lambda item: item.job.name,
    "url": lambda item: item.row.url,
    "outcome": lambda item: item.outcome,
    "status": lambda item: item.response.status if item.response else item.row.status,
    "title": lambda item: item.response and (item.response.title or item.derived.get(fields.TITLE)),
    "description": lambda item: item.response and item.response.description,
    "content_type": lambda item: item.response and item.response.content_type,
    "encoding": lambda item: item.response and item.response.encoding,
    "depth": lambda item: item.row.depth,
    "fetched_at": lambda item: rfc3339(item.row.fetched_at if item.response else item.row.tried_at),
    "stale": lambda item: lookup.is_stale(item.job, item.row),
    "seq": lambda item: item.row.version,
    "html": lambda item: item.html,
    "links": lambda item: pages.links_of(item.store, item.row, item.response) if item.response else None,
    "size": lambda item: item.response and item.response.size,
    "rendered": lambda item: item.response and item.response.rendering is not None,
    "canonical": lambda item: item.canonical,
    "reason": lambda item: _reason(item)[0],
    "detail": lambda item: _reason(item)[1],
    "final_url": lambda item: lookup.end_of_redirects(item.store, item.row).url,
}
ALL = (*_STORED, *BODY_FIELDS, DUPLICATE_OF)


def to_derive(names: Collection[str], extractions: Collection[ExtractionRules]) -> list[str]:
    """What a Deriver must work out for these fields."""
    own = {name for extraction in extractions for name in extraction.extract}
    derived = [
        name for name in names if name in BODY_FIELDS or name in own or name.startswith((fields.ITEMS, fields.CHUNKS))
    ]
    return [*derived, fields.TITLE] if "title" in names else derived


def value(item: Item, name: str, extraction: ExtractionRules) -> Any:
    """Of an item that a Deriver has had. Raises UnreadablePageError."""
    if item.failure:
        raise item.failure
    return _STORED[name](item) if name in _STORED and name not in extraction.extract else item.derived.get(name)


def require_available(jobs: Collection[Job], names: Collection[str]) -> None:
    """Raises UsageError for a field that cannot be read. For `html` and `links`, one job that has them is enough."""
    bodiless = [(job, settings) for job in jobs if not (settings := lookup.settings_of(job)).keep_bodies]
    for name in names:
        for job, settings in bodiless:
            problem = f"{job.name} has no {name}, because of keep_bodies = false"
            if name in BODY_FIELDS and name not in (*settings.keep_fields, *settings.extract):
                raise UsageError(f"{problem}. Add it to keep_fields, and recrawl")
            if len(bodiless) == len(jobs) and (name == "html" or (name == "links" and _none_has_links(jobs))):
                raise UsageError(f"{problem}. Set it to true, and recrawl")


def _none_has_links(bodiless: Collection[Job]) -> bool:
    return all(lookup.settings_of(job).max_depth == 0 for job in bodiless)


def require_kept(item: Item, names: Collection[str]) -> None:
    """Raises UnreadablePageError for a page from before its job kept what these fields need."""
    if item.response is None or item.response.body is not None or item.response.problem:
        return
    for name in names:
        if (fields.OPENING if name == "summary" else name) not in item.derived and name not in item.derived:
            raise UnreadablePageError(f"{item.row.url} was stored without its body or its {name}; a recrawl brings it")
