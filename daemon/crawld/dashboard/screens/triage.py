"""The first screen: which jobs need attention."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from flask import Blueprint, Response

from crawld.dashboard import health
from crawld.dashboard.context import Context, times, typed
from crawld.outputs.reports.lists import CHANGES
from crawld.store.reader import Reader

_ROWS = 100
_NIGHTS = 14
_COLUMNS = ["job", "health", "problem", "pages", "last_run", "next_run", "changes"]
_ORDERS: dict[str, Callable[[dict[str, Any]], Any]] = {
    "health": lambda row: health.ORDER.index(row["health"]),
    "job": lambda row: row["job"].casefold(),
    "pages": lambda row: -row["pages"],
    "last_run": lambda row: row["last_run"] or "",
    "next_run": lambda row: row["next_run"] or "~",
    "changes": lambda row: -(row["changes"] or 0),
}


def blueprint(context: Context) -> Blueprint:
    screen = Blueprint("triage", __name__)

    @screen.get("/")
    def show() -> str:
        status = context.daemon.status()
        every = _rows(status, context.daemon.only_job)
        chosen = _chosen(every)
        shown = chosen[: _ROWS * times()]
        with Reader.open(context.daemon.location) as store, store.snapshot():
            ids = {job.name: job.id for job in store.jobs()}
            for row in shown:
                row["nights"] = health.nights(store, ids.get(row["job"], 0), _NIGHTS)
        counts = Counter(row["health"] for row in every)
        view = {key: typed(key) for key in ("q", "show", "sort", "reverse", "more")}
        return context.show("triage.html", status=status, rows=shown, matching=len(chosen), counts=counts, view=view)

    @screen.get("/ui/jobs.csv")
    def download() -> Response:
        return context.table("jobs", _chosen(_rows(context.daemon.status(), context.daemon.only_job)), _COLUMNS)

    return screen


def _rows(status: dict[str, Any], only_job: str | None) -> list[dict[str, Any]]:
    rows = []
    for name, job in status["jobs"].items():
        last = job["last_finished"]
        values = [name, *health.of(job, only_job, name), job["pages"], last and last["finished_at"]]
        values += [None if only_job else job["next_run"], last and sum(last[kind] for kind in CHANGES)]
        rows.append(dict(zip(_COLUMNS, values, strict=True)))
    return rows


def _chosen(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    words, show = typed("q").casefold().split(), typed("show")
    wanted = health.NEEDS_ATTENTION if show == "attention" else [show] if show else health.ORDER
    rows = [
        row
        for row in rows
        if row["health"] in wanted and all(each in f"{row['job']} {row['problem']}".casefold() for each in words)
    ]
    rows.sort(key=_ORDERS["job"])
    return sorted(rows, key=_ORDERS.get(typed("sort"), _ORDERS["health"]), reverse=bool(typed("reverse")))
