"""The pages that read the store: reports, lists of URLs, a URL's account, and links."""

import itertools
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from flask import Blueprint, Response, request

from crawld.control.api import EXPORT_TYPES, in_blocks
from crawld.dashboard import report
from crawld.dashboard.background import Finding, LinkFindings
from crawld.dashboard.templating import render
from crawld.errors import CrawldError, NotFoundError, UnreadablePageError
from crawld.extract import documents
from crawld.model.records import Job, Url
from crawld.outputs import lookup
from crawld.outputs.exports import formats, pages
from crawld.outputs.exports.derived_fields import text_of
from crawld.outputs.exports.links import Graph
from crawld.outputs.read_ahead import read_ahead
from crawld.outputs.reports import listing, why
from crawld.outputs.reports.listing import Listing
from crawld.outputs.search import searching
from crawld.settings.schema import DaemonSettings
from crawld.store.reader import Reader

_PAGE = 50
_CHANGES_A_PAGE = 15
_SEARCH_SECONDS = 0.15
_INDEXING_SECONDS = 2.0
_MATCHES = 20
# These are shown at first. The address asks for more as a multiple of them.
_CHARACTERS = 50_000
_LINKS = 100
_DIFF_LINES = 500


def _number(name: str) -> int | None:
    value = request.args.get(name, "")
    return int(value) if value.isdecimal() and len(value) < 19 else None


def _times() -> int:
    return min(_number("more") or 1, 1_000_000)


def _filters() -> dict[str, str]:
    given = {key: request.args.get(key, "").strip() for key in ("q", "outcome", "reason")}
    return given | {"outcome": given["outcome"] or "all"}


def blueprint(location: DaemonSettings, findings: LinkFindings) -> Blueprint:
    views = Blueprint("browsing", __name__, url_prefix="/ui")

    @contextmanager
    def reading() -> Iterator[tuple[Reader, Job | None, dict[str, Any]]]:
        """The store, the chosen job or else the first, and what every template needs of them."""
        with Reader.open(location) as store, store.snapshot(settled=True):
            job = next(iter(lookup.jobs(store, request.args.get("job") or None)), None)
            yield store, job, {"job": job and job.name, "jobs": [each.name for each in store.jobs()]}

    def finding(store: Reader, job: Job, *words: str) -> Finding:
        run = store.run(job.id, job.last_run)
        may_renew = run is None or run.finished_at is not None or "renew" in request.args
        stamp = (run, store.totals(job.id, job.full_run))
        return findings.get(job.name, list(words), _LINKS * _times(), stamp, may_renew=may_renew)

    @views.get("/report")
    def morning_report() -> str:
        with reading() as (store, job, common):
            if job is None or not job.full_run:
                return render("report.html", **common)
            kind, edit = request.args.get("kind"), _number("edit")
            limit = _PAGE if edit or kind in ("new", "gone", "removed") else _CHANGES_A_PAGE
            extent = report.Extent(limit, _SEARCH_SECONDS, kind, edit, _number("after") or 0)
            reports = report.of_job(store, job, _number("run"), extent)
            return render("report.html", reports=reports, run=_number("run"), runs=store.runs(job.id)[::-1], **common)

    @views.get("/report.html")
    def report_file() -> Response:
        with reading() as (store, job, _):
            html = report.as_file(store, [job] if job else [], _number("run"))
        return Response(html, headers={"Content-Disposition": "attachment; filename=crawld-report.html"})

    @views.get("/pages")
    def list_pages() -> str:
        """A search of a large store comes in parts, which the page's script asks for in turn."""
        filters, start = _filters(), _number("after") or 0
        with reading() as (store, job, common):
            found, after = (
                Listing(store, job, *filters.values()).page(start, _PAGE, _SEARCH_SECONDS) if job else ([], None)
            )
        values = {"found": found, "after": after, "is_full": len(found) == _PAGE, "is_later": start > 0}
        return render("pages.html", filters=filters, shows=listing.SHOWS, **values, **common)

    @views.get("/pages/count")
    def count_pages() -> str:
        with reading() as (store, job, _):
            return render("count.html", count=Listing(store, job, *_filters().values()).count() if job else 0)

    @views.get("/pages/matches")
    def best_matches() -> str:
        with reading() as (store, job, common):
            return render("matches.html", **_best_matches(store, job, _filters()["q"]) if job else {}, **common)

    @views.get("/pages.<any(csv, jsonl):kind>")
    def download(kind: str) -> Response:
        lines = read_ahead(_downloaded(location, request.args.get("job") or None, _filters(), kind), location)
        next(lines)  # so that a wrong request raises here, and not in the middle of a file
        headers = {"Content-Disposition": f"attachment; filename=pages.{kind}"}
        return Response(in_blocks(lines), headers=headers, mimetype=EXPORT_TYPES[kind])

    @views.get("/page")
    def page() -> str:
        url = request.args.get("url", "")
        with reading() as (store, job, common):
            if job is None:
                raise NotFoundError("there is no job yet")
            values: dict[str, Any] = {"known": why.why(store, [job], url, _SEARCH_SECONDS)[0]}
            if row := lookup.row_as_typed(store, job, url):
                with suppress(NotFoundError):
                    values |= _content(store, job, row, _number("run"))
            if "in" in request.args:
                values["incoming"] = finding(store, job, "in", values["known"]["url"])
            limits = {"limit": _LINKS * _times(), "diff_lines": _DIFF_LINES * _times(), "more": _times()}
            return render("page.html", run=_number("run"), **limits, **values, **common)

    @views.get("/links")
    def links() -> str:
        with reading() as (store, job, common):
            kinds = ("broken", "rank", *["unchecked"] * ("unchecked" in request.args))
            found = {what: finding(store, job, what) for what in kinds} if job else {}
            return render("links.html", limit=_LINKS * _times(), more=_times(), **found, **common)

    return views


def _downloaded(
    location: DaemonSettings, job: str | None, filters: dict[str, str], kind: str
) -> Generator[bytes, None, None]:
    with Reader.open(location) as store, store.snapshot():
        rows = Listing(store, lookup.one_job(store, job), *filters.values()).rows()
        yield b""
        yield from formats.lines(rows, listing.COLUMNS, kind, raw=False, bom=True)


def _best_matches(store: Reader, job: Job, words: str) -> dict[str, Any]:
    try:
        index = searching.opened(store)
        is_whole = index.catch_up([job], seconds=_INDEXING_SECONDS)
        return {"matches": index.find([job], words, None, _MATCHES), "is_index_whole": is_whole, "most": _MATCHES}
    except CrawldError as error:
        return {"search_error": str(error)}


def _content(store: Reader, job: Job, asked: Url, run: int | None) -> dict[str, Any]:
    """All as that run left it."""
    row, response = pages.stored_page(store, asked, run)
    body = pages.body_of(store, row, response)
    words = None if documents.lacks_reader(response.content_type, body or b"") else text_of(store, job, row, response)
    most_links, most_characters = _LINKS * _times(), _CHARACTERS * _times()
    outgoing = list(itertools.islice(Graph(store, job).outgoing(row, response), most_links + 1))
    content: dict[str, Any] = {
        "response": response,
        "text": words and words[:most_characters],
        "is_cut": len(words or "") > most_characters,
    }
    with suppress(NotFoundError, UnreadablePageError):
        old, new = pages.last_change(store, asked, run)
        content |= {"diff": list(pages.lines_of_its_run(store, job, old, new)), "diff_run": new[1].run}
    return content | {"outgoing": outgoing[:most_links], "has_more_links": len(outgoing) > most_links}
