"""The control API with the dashboard's pages, behind the guard."""

import importlib
import time

from flask import Flask, Response, send_from_directory

from crawld.control import api
from crawld.control.controls import Controls
from crawld.control.listener import LARGEST_REQUEST
from crawld.dashboard import guard
from crawld.dashboard.background import LinkFindings
from crawld.dashboard.context import Context
from crawld.dashboard.copies import CopyServer
from crawld.dashboard.templating import STATIC
from crawld.exceptions import CrawldError

_PULSE_TIMEOUT = 4.0
_SCREENS = (
    *("triage", "activity", "new_job", "job", "steering", "held", "changes", "pages", "page", "links"),
    *("alerts", "settings", "picker", "removal"),
)


def application(
    daemon: Controls, findings: LinkFindings, copies: CopyServer, token: str, configured: str, bound: tuple[str, int]
) -> Flask:
    app, context = api.application(daemon), Context(daemon, findings, copies)
    app.config["MAX_FORM_MEMORY_SIZE"] = LARGEST_REQUEST
    guard.protect(app, token, configured, bound)

    def show_problem(error: CrawldError) -> tuple[str, int]:
        return context.show("problem.html", error=str(error)), api.http_status(error)

    for name in _SCREENS:
        screen = importlib.import_module(f"crawld.dashboard.screens.{name}").blueprint(context)
        screen.register_error_handler(CrawldError, show_problem)
        app.register_blueprint(screen)

    @app.get("/ui/pulse")
    def pulse() -> dict[str, bool]:
        """Each open page asks this, so that it can tell when it is no longer live."""
        daemon.watched_at = time.monotonic()
        jobs_now = daemon.report(_PULSE_TIMEOUT).status.jobs
        return {"is_over": daemon.only_job is not None and not any(job.run for job in jobs_now.values())}

    @app.get("/ui/static/<name>")
    def static(name: str) -> Response:
        return send_from_directory(STATIC, name)

    return app
