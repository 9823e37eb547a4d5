"""A job's URLs, by outcome and by words of their address, title or text."""

import math
import re
from collections.abc import Generator
from contextlib import suppress
from typing import Any

from flask import Blueprint, Response

from crawld.dashboard.context import Context, number, times, typed
from crawld.dashboard.screens.changes import SEARCH_SECONDS
from crawld.dashboard.templating import render
from crawld.exceptions import CrawldError
from crawld.model.records import Job
from crawld.outputs import lookup
from crawld.outputs.exports import formats
from crawld.outputs.reports import listing
from crawld.outputs.reports.listing import Listing
from crawld.outputs.search import searching
from crawld.parse import words
from crawld.store.reader import Reader

_PAGE = 50
_INDEXING_SECONDS = 2.0
_AN_ADDRESS = re.compile(r"\S+://\S+|[^\s/]+[.:][^\s/]+(/\S*)?")
_SHOWS = {
    "all": "Any outcome",
    "pages": "With a good copy",
    "ok": "Fetched",
    "unsuccessful": "Failed or suspect",
    "redirect": "Redirected",
    "undecided": "Under review",
}


def _filters() -> dict[str, str]:
    return {"q": typed("q"), "outcome": typed("outcome") or "all", "reason": typed("reason")}


def _searches_text(filters: dict[str, str]) -> bool:
    return bool(filters["q"]) and filters["outcome"] in ("all", "pages") and not filters["reason"]


def blueprint(context: Context) -> Blueprint:
    screen = Blueprint("pages", __name__, url_prefix="/ui")

    @screen.get("/pages")
    def show() -> str:
        """A search of a large store comes in parts, which the page's script asks for in turn."""
        filters, start = _filters(), number("after") or 0
        with context.reading() as (store, job):
            found, after = Listing(store, job, *filters.values()).page(start, _PAGE, SEARCH_SECONDS)
        return context.show(
            "pages.html",
            job=job.name,
            filters=filters,
            shows={show: _SHOWS.get(show) or show.replace("_", " ").capitalize() for show in listing.SHOWS},
            found=found,
            after=after,
            is_full=len(found) == _PAGE,
            is_later=start > 0,
            is_an_address=_AN_ADDRESS.fullmatch(filters["q"]) is not None,
            searches_text=_searches_text(filters),
            terms=words.terms(filters["q"]),
        )

    @screen.get("/pages/count")
    def count() -> str:
        with context.reading() as (store, job):
            return render("count.html", count=Listing(store, job, *_filters().values()).count())

    @screen.get("/pages/matches")
    def matches() -> str:
        with context.reading() as (store, job):
            try:
                found, is_whole = _in_the_text(store, job, typed("q"), _INDEXING_SECONDS)
            except CrawldError as error:
                return render("matches.html", search_error=str(error))
        shown = {"matches": found, "is_index_whole": is_whole, "terms": words.terms(typed("q"))}
        return render("matches.html", job=job.name, q=typed("q"), most=_PAGE * times(), more=times(), **shown)

    @screen.get("/pages.<any(csv, jsonl):kind>")
    def download(kind: str) -> Response:
        return context.download("pages", kind, _lines(context, context.job().name, _filters(), kind))

    return screen


def _in_the_text(store: Reader, job: Job, query: str, seconds: float) -> tuple[list[dict[str, Any]], bool]:
    """With whether the index has all pages by now."""
    index = searching.opened(store)
    is_whole = index.catch_up([job], seconds=seconds)
    return index.find([job], query, None, searching.MOST_RESULTS), is_whole


def _lines(context: Context, name: str, filters: dict[str, str], kind: str) -> Generator[bytes, None, None]:
    with context.reading(name) as (store, job):
        chosen, hits = Listing(store, job, *filters.values()), list[dict[str, Any]]()
        with suppress(CrawldError):  # as without the extra, of which the screen tells
            hits = _in_the_text(store, job, filters["q"], math.inf)[0] if _searches_text(filters) else []
        yield b""
        rows = chosen.rows(filter(None, (lookup.row_of(store, job, hit["url"]) for hit in hits)))
        yield from formats.lines(rows, listing.COLUMNS, kind, raw=False, bom=True)
