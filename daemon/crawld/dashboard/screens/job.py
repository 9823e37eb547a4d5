"""A job's own page: how it stands, what it needs, and its downloads."""

import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, send_file

from crawld.dashboard import health
from crawld.dashboard.context import Context, number, typed
from crawld.dashboard.forms import schedules
from crawld.dashboard.screens.steering import to_retry
from crawld.model.records import Job
from crawld.outputs import lookup
from crawld.outputs.exports import formats
from crawld.outputs.exports.rows import Choice, Rows
from crawld.outputs.reports import status
from crawld.settings.sync import output_name
from crawld.store.reader import Reader

_NIGHTS = 30
_MOST_COUNTED = 10_000
_OF_A_LIST = ("outcome", "reason", "status", "final_url", "title", "description")


def blueprint(context: Context) -> Blueprint:
    screen = Blueprint("job", __name__, url_prefix="/ui")

    @screen.get("/job")
    def show() -> str:
        live = context.daemon.live()
        with context.reading() as (store, job):
            [facts] = status.status(store, [job], live)["jobs"].values()
            values = {
                "health": health.of(facts, context.daemon.only_job, job.name),
                "nights": health.nights(store, job.id, _NIGHTS),
                "syncs": _syncs(store, job, facts),
                "lists": [{"id": each.id, "name": Path(each.path).name} for each in store.sources(job.id)],
                "to_retry": to_retry(store, job),
                "schedule": schedules.in_words(job.settings.get("schedule"), job.settings.get("timezone")),
            }
        return context.show("job.html", job=job.name, facts=facts, settings=lookup.settings_of(job), **values)

    @screen.get("/list.csv")
    def download_a_list() -> Response:
        def lines(name: str, source: int | None) -> Generator[bytes, None, None]:
            with context.reading(name) as (store, job):
                fields = [*_OF_A_LIST, *lookup.settings_of(job).extract]
                rows = Rows(store, Choice(name, fields, per_input=True, source=source))
                yield b""
                yield from formats.lines(rows, rows.columns, "csv", raw=False, bom=True, own=rows.columns_as_given)

        return context.download("list", "csv", lines(context.job().name, number("source")))

    @screen.get("/archive.wacz")
    def download_an_archive() -> Response:
        from crawld.outputs.exports import archive, wacz

        with tempfile.TemporaryDirectory() as scratch, context.reading() as (store, job):
            rows, path = Rows(store, Choice(job.name, everything=True, with_assets=True)), Path(scratch, "archive")
            wacz.write(archive.records(rows, wacz.WARC), path, job.name)
            return send_file(path.open("rb"), "application/wacz", True, f"{typed('job') or 'archive'}.wacz")

    return screen


def _syncs(store: Reader, job: Job, facts: dict[str, Any]) -> list[dict[str, Any]]:
    cursors, found = store.cursors(job.id), []
    for place, target in enumerate(lookup.settings_of(job).sync):
        cursor = cursors.get(name := output_name(place))
        waiting = store.log(cursor.seq, _MOST_COUNTED, job.id) if cursor else []
        found.append(
            {
                "target": target,
                "error": facts["output_errors"].get(name),
                "is_filling": cursor is None or "basis" not in cursor.state or "sweep" in cursor.state,
                "behind": len({entry.url for entry in waiting}),
                "since": waiting[0].at if waiting else None,
            }
        )
    return found
