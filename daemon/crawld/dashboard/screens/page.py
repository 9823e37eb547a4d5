"""One URL: why it is as it is, its timeline, any two of its versions compared, and a field's values as a chart."""

import itertools
from contextlib import suppress
from datetime import datetime
from typing import Any

from flask import Blueprint, Response, redirect, request
from werkzeug.wrappers import Response as AnyResponse

from crawld.dashboard.context import Context, number, times, typed
from crawld.dashboard.screens import links
from crawld.dashboard.screens.changes import SEARCH_SECONDS
from crawld.exceptions import CrawldError, NotFoundError, UnreadablePageError
from crawld.extract import documents
from crawld.extract.numbers import number_of
from crawld.model.records import Job, Url
from crawld.outputs import lookup
from crawld.outputs.exports import pages
from crawld.outputs.exports.derived_fields import text_of
from crawld.outputs.exports.items import Item
from crawld.outputs.exports.links import Graph
from crawld.outputs.history import page_history
from crawld.outputs.reports import why
from crawld.store.reader import Reader

# These are shown at first. The address asks for more as a multiple of them.
_CHARACTERS = 50_000
_DIFF_LINES = 500
_WIDTH, _HEIGHT = 600, 120


def blueprint(context: Context) -> Blueprint:
    screen = Blueprint("page", __name__, url_prefix="/ui")

    @screen.get("/page")
    def show() -> str:
        url = typed("url")
        with context.reading() as (store, job):
            values: dict[str, Any] = {"known": why.why(store, [job], url, SEARCH_SECONDS)[0]}
            if row := lookup.row_as_typed(store, job, url):
                with suppress(NotFoundError):
                    values["timeline"] = list(page_history.history(store, job.name, row.url, None, None))[::-1]
                with suppress(NotFoundError):
                    values |= _content(store, job, row, number("run"))
                values |= _compared(store, job) if number("from") and number("to") else {}
            if "in" in request.args:
                values["incoming"] = links.finding(context, store, job, "in", values["known"]["url"])
        limits = {"limit": links.LINKS * times(), "diff_lines": _DIFF_LINES * times(), "more": times()}
        names = list(lookup.settings_of(job).extract)
        return context.show("page.html", job=job.name, run=number("run"), fields=names, **limits, **values)

    @screen.get("/page/field")
    def chart() -> str:
        with context.reading() as (store, job):
            try:
                return context.show("field.html", job=job.name, url=typed("url"), **_values(store, job, typed("field")))
            except CrawldError as error:
                return context.show("field.html", problem=str(error))

    @screen.get("/page/history.csv")
    def download() -> Response:
        with context.reading() as (store, job):
            rows = list(page_history.history(store, job.name, typed("url"), typed("field") or None, None))
        return context.table("history", rows, list(rows[0]) if rows else [])

    @screen.get("/browse")
    def browse() -> AnyResponse:
        with context.reading() as (store, job):
            row, version = _version(store, job, number("seq"))
        return redirect(context.copies.link(job, row.url, version.fetched_at))

    return screen


def _version(store: Reader, job: Job, seq: int | None) -> pages.Version:
    row = lookup.known_url(store, job.name, typed("url"))[1]
    for each in (row, lookup.end_of_redirects(store, row)):
        for version in pages.versions_of(store, each):
            if version.seq == seq:
                return each, version
    raise NotFoundError("that version is no longer kept")


def _compared(store: Reader, job: Job) -> dict[str, Any]:
    old, new = sorted((_version(store, job, number(side)) for side in ("from", "to")), key=lambda each: each[1].seq)
    return {"diff": list(pages.lines_between(store, job, old, new)), "old": old[1], "new": new[1]}


def _content(store: Reader, job: Job, asked: Url, run: int | None) -> dict[str, Any]:
    """All as that run left it."""
    row, response = pages.stored_page(store, asked, run)
    body = pages.body_of(store, row, response)
    words = None if documents.lacks_reader(response.content_type, body or b"") else text_of(store, job, row, response)
    most_links, most_characters = links.LINKS * times(), _CHARACTERS * times()
    outgoing = list(itertools.islice(Graph(store, job).outgoing(row, response), most_links + 1))
    content: dict[str, Any] = {
        "response": response,
        "text": words and words[:most_characters],
        "is_cut": len(words or "") > most_characters,
    }
    with suppress(NotFoundError, UnreadablePageError):
        old, new = pages.last_change(store, asked, run)
        content |= {"diff": list(pages.lines_of_its_run(store, job, old, new)), "old": old[1], "new": new[1]}
    return content | {"outgoing": outgoing[:most_links], "has_more_links": len(outgoing) > most_links}


def _values(store: Reader, job: Job, name: str) -> dict[str, Any]:
    """A value holds until the next, so the line has steps. It ends at the page's last confirmation."""
    row, response = pages.stored_page(store, lookup.known_url(store, job.name, typed("url"))[1], None)
    rows, tree = list(page_history.history(store, job.name, row.url, name, None)), Item(store, job, row, response).tree
    numbers = ((each, number_of(each[name], None if tree is None else tree.get("lang"))) for each in rows)
    points = [
        (datetime.fromisoformat(each["at"]).timestamp(), float(value)) for each, value in numbers if value is not None
    ]
    values: dict[str, Any] = {"name": name, "rows": rows[::-1]}
    if points:
        (first, _), last = points[0], max(row.fetched_at or 0, points[-1][0])
        low, high = min(value for _, value in points), max(value for _, value in points)
        places = [
            (
                _WIDTH * (at - first) / (last - first or 1),
                _HEIGHT * (high - value) / (high - low) if high > low else _HEIGHT / 2,
            )
            for at, value in points
        ]
        path = f"M0,{places[0][1]:.1f}" + "".join(f"H{x:.1f}V{y:.1f}" for x, y in places[1:]) + f"H{_WIDTH}"
        values["chart"] = {"path": path, "places": places, "low": low, "high": high, "first": first, "last": last}
    return values
