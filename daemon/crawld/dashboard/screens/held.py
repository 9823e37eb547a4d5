"""The pages that are held back, each beside what came instead."""

from typing import Any

from flask import Blueprint

from crawld.dashboard.context import Context, times, typed
from crawld.exceptions import CrawldError
from crawld.model.records import Job, Response, Url
from crawld.outputs.exports.derived_fields import text_of
from crawld.rules import holds
from crawld.store.reader import Reader

_PAGES = 10
_CHARACTERS = 600


def blueprint(context: Context) -> Blueprint:
    screen = Blueprint("held", __name__, url_prefix="/ui")

    @screen.get("/held")
    def show() -> str:
        with context.reading() as (store, job):
            groups = [
                {
                    "kind": kind,
                    "count": count,
                    "happened": holds.KINDS[kind].happened,
                    "accepted": holds.when_accepted(kind, since),
                    "pages": [_sides(store, job, row) for row in store.held_urls(job.id, kind, _PAGES * times())],
                }
                for kind, count, since in store.held_by_kind(job.id)
                if typed("kind") in ("", kind)
            ]
        return context.show("held.html", job=job.name, groups=groups, more=times())

    return screen


def _sides(store: Reader, job: Job, row: Url) -> dict[str, Any]:
    came = next((store.response(each.response) for each in store.pending_changes([row.id])), None)
    target = store.url(row.target) if row.outcome == "redirect" else None
    instead = f"It redirects to {target.url}" if target else row.detail
    return {
        "url": row.url,
        "kept": _side(store, job, row, store.response(row.version)),
        "came": _side(store, job, row, came),
        "instead": instead,
    }


def _side(store: Reader, job: Job, row: Url, response: Response | None) -> dict[str, Any] | None:
    if response is None:
        return None
    try:
        text = text_of(store, job, row, response) or ""
    except CrawldError as error:
        text = str(error)
    return {
        "title": response.title,
        "at": response.fetched_at,
        "text": text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS),
    }
