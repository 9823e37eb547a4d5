"""The control API as a web application: JSON in, and JSON or JSON Lines out."""

import dataclasses
from collections.abc import Generator, Iterable, Iterator
from typing import Any, Literal

import msgspec
import structlog
from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException

from crawld.control import metrics, queries, rights, routes, sockets, waiting
from crawld.control.controls import Controls
from crawld.engine.commands import ChangeSettings
from crawld.engine.waits import STALLED
from crawld.exceptions import CrawldError, NotFoundError, PrunedError, StoppingError, StoreError, UsageError
from crawld.outputs.exports import formats
from crawld.outputs.exports.formats import json_line
from crawld.outputs.exports.rows import Choice, Rows
from crawld.outputs.read_ahead import read_ahead
from crawld.settings.schema import DaemonSettings
from crawld.store.reader import Reader

log = structlog.get_logger()

EXPORT_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv", "tsv": "text/tab-separated-values"}
_HEALTH_TIMEOUT = 10.0
_STATUSES = ((UsageError, 400), (NotFoundError, 404), (PrunedError, 410), (StoreError, 503), (CrawldError, 409))


def http_status(error: CrawldError) -> int:
    return next(status for kind, status in _STATUSES if isinstance(error, kind))


def _json(value: Any, status: int = 200) -> Response:
    return Response(json_line(value), status, mimetype="application/json")


def in_blocks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    block = bytearray()
    try:
        for piece in pieces:
            block += piece
            if len(block) > 1 << 16:
                yield bytes(block)
                block.clear()
    except CrawldError:
        yield bytes(block)
        raise
    yield bytes(block)


def _body() -> Any:
    try:
        body = msgspec.json.decode(request.get_data() or b"{}", type=dict)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise UsageError(f"the body must be a JSON object: {error}") from None
    return request.args.to_dict() | body


class _Export(queries.OfJob):
    format: Literal["jsonl", "csv", "tsv"] = "jsonl"
    fields: str = ""
    all: bool = False
    outcome: str | None = None
    host: str | None = None
    match: str | None = None
    since: queries.Count | None = None
    unique: bool = False
    items: str | None = None
    chunks: bool = False
    per_input: bool = False
    at: str | None = None
    run: queries.Count | None = None


def _exported(location: DaemonSettings, params: _Export) -> Generator[bytes, None, None]:
    """The snapshot's seq, and then the lines."""
    fields = queries.field_names(params.fields)
    choice = Choice(
        params.job,
        fields,
        params.all,
        params.outcome,
        params.host,
        params.match,
        params.since,
        unique=params.unique,
        items=params.items,
        chunks=params.chunks,
        per_input=params.per_input,
        at=params.at,
        run=params.run,
    )
    with Reader.open(location) as store, store.snapshot(settled=True):
        rows = Rows(store, choice)
        yield str(rows.seq).encode()
        yield from formats.lines(rows, rows.columns, params.format, raw=False, bom=True, own=rows.columns_as_given)
    if rows.omissions.count:
        log.error("export_incomplete", pages=rows.omissions.count, reasons=rows.omissions.reasons)
    rows.omissions.raise_if_any()  # the response then lacks its proper end


def _is_healthy(daemon: Controls) -> bool:
    try:
        report = daemon.report(_HEALTH_TIMEOUT)
    except CrawldError:
        return False
    if stalled := [name for name, wait in report.waits.items() if wait is STALLED]:
        log.error("stalled", jobs=stalled, detail=STALLED.detail)
    return not (report.status.trouble or stalled)


def application(daemon: Controls) -> Flask:
    app = Flask("crawld", static_folder=None)

    def query(route: str) -> Response:
        live = daemon.live() if route == "status" else None
        reply = queries.query(daemon.location, route, request.args.to_dict(), live)
        if isinstance(reply, dict):
            return _json(reply)
        return Response(in_blocks(map(json_line, reply)), mimetype="application/jsonl")

    def command(route: str) -> Response:
        asked = routes.command_for(route, _body())
        if isinstance(asked, ChangeSettings) and not rights.is_owner(request.environ):
            rights.require_harmless(asked)
            asked = dataclasses.replace(asked, is_by_the_owner=False)
        return _json(daemon.execute(asked))

    for method, view, names in (("GET", query, queries.ROUTES), ("POST", command, routes.ROUTES)):
        for route in names:
            app.add_url_rule(f"/{route}", route, view, methods=[method], defaults={"route": route})

    @app.get("/summary")
    def summary() -> Response:
        return _json(waiting.summary_if_over(daemon, queries.checked(request.args.to_dict(), waiting.OfRun)))

    @app.post("/reload")
    def reload() -> Response:
        return _json(daemon.reload())

    @app.post("/threads")
    def threads() -> Response:
        return _json(daemon.execute(routes.set_threads(_body().get("threads"))))

    @app.get("/export")
    def export() -> Response:
        params = queries.checked(request.args.to_dict(), _Export)
        lines = read_ahead(_exported(daemon.location, params), daemon.location)
        headers = {
            "Crawld-Seq": next(lines).decode(),
            "Content-Disposition": f"attachment; filename=pages.{params.format}",
        }
        return Response(in_blocks(lines), headers=headers, mimetype=EXPORT_TYPES[params.format])

    @app.post("/stop")
    def stop() -> Response:
        response = _json({"stopping": True, "stop_grace": daemon.stop_grace})
        response.call_on_close(daemon.stop)
        return response

    @app.get("/healthz")
    def health() -> Response:
        is_healthy = _is_healthy(daemon)
        return _json({"ok": is_healthy}, 200 if is_healthy else 503)

    @app.get("/metrics")
    def prometheus() -> Response:
        report = daemon.report()
        text = metrics.render(daemon.status(), report, has_failed_reload=daemon.has_failed_reload)
        return Response(text, content_type="text/plain; version=0.0.4")

    @app.errorhandler(Exception)
    def failed(error: Exception) -> Response:
        if isinstance(error, CrawldError):
            failure = _json(
                {"error": str(error).encode(errors="replace").decode(), "code": error.code}, http_status(error)
            )
            if isinstance(error, StoppingError):
                failure.headers[sockets.STOPPING] = "1"
            return failure
        if isinstance(error, HTTPException):
            said = f"{request.method} {request.path}: {error.name.lower()}"
            return _json({"error": said, "code": UsageError.code}, error.code or 500)
        log.error("api_failed", path=request.path, exc_info=error)
        return _json({"error": "internal error; see the log", "code": "internal"}, 500)

    return app
