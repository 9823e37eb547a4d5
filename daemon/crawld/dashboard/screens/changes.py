"""A run's report."""

from flask import Blueprint, Response

from crawld.dashboard import report
from crawld.dashboard.context import Context, number, typed

SEARCH_SECONDS = 0.15

_NAMES_A_PAGE, _DIFFS_A_PAGE = 50, 15


def blueprint(context: Context) -> Blueprint:
    screen = Blueprint("changes", __name__, url_prefix="/ui")

    @screen.get("/report")
    def show() -> str:
        with context.reading() as (store, job):
            kind, edit = typed("kind") or None, number("edit")
            limit = _NAMES_A_PAGE if edit or kind in ("new", "gone", "removed") else _DIFFS_A_PAGE
            extent = report.Extent(limit, SEARCH_SECONDS, kind, edit, number("after") or 0)
            reports = report.of_job(store, job, number("run"), extent) if job.full_run else []
            runs = store.run_times(job.id)[::-1]
            return context.show("report.html", job=job.name, reports=reports, run=number("run"), runs=runs)

    @screen.get("/report.html")
    def download() -> Response:
        with context.reading() as (store, job):
            html = report.as_file(store, [job], number("run"))
        return Response(html, headers={"Content-Disposition": "attachment; filename=crawld-report.html"})

    return screen
