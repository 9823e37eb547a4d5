"""The rows of a page's chunks."""

from collections.abc import Collection, Mapping
from typing import Any

from crawld.exceptions import UsageError
from crawld.extract import fields
from crawld.model.records import Job
from crawld.outputs import lookup
from crawld.outputs.exports import columns
from crawld.outputs.exports.items import Item
from crawld.settings.schema import CHUNK_SIZE

USUAL = ("id", "url", "anchor", "title", "headings", "position", "text")
OWN = ("id", "anchor", "headings", "position", "text")  # any other field is the page's


def field_for(settings: Mapping[str, Any]) -> str:
    """What a Deriver is asked for."""
    return f"{fields.CHUNKS}{settings.get('chunk_size', CHUNK_SIZE)}"


def require_possible(jobs: Collection[Job]) -> None:
    fields.require_libraries(["markdown"])
    for job in jobs:
        if not lookup.settings_of(job).keep_bodies:
            raise UsageError(f"{job.name} has no chunks, because of keep_bodies = false. Set it to true, and recrawl")


def of(item: Item, field: str) -> list[dict[str, Any]]:
    """Of an item that a Deriver has had."""
    page = columns.page_id(item.job, item.row.url)
    return [chunk | {"id": f"{page}-{chunk['key']}"} for chunk in item.derived.get(field) or ()]
