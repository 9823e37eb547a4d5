"""The control API with the dashboard's pages, behind the guard."""

import time

from flask import Flask, Response, send_from_directory

from crawld.control import api
from crawld.control.controls import Controls
from crawld.control.listener import LARGEST_REQUEST
from crawld.dashboard import guard, jobs, overview, page_views
from crawld.dashboard.background import LinkFindings
from crawld.dashboard.form_results import FormResults
from crawld.dashboard.templating import STATIC, render
from crawld.errors import CrawldError

_PULSE_TIMEOUT = 4.0


def application(daemon: Controls, findings: LinkFindings, token: str, configured: str, bound: tuple[str, int]) -> Flask:
    app = api.application(daemon)
    app.config["MAX_FORM_MEMORY_SIZE"] = LARGEST_REQUEST
    guard.protect(app, token, configured, bound)
    results = FormResults()
    for pages in (
        overview.blueprint(daemon, results),
        jobs.blueprint(daemon, results),
        page_views.blueprint(daemon.location, findings),
    ):
        pages.register_error_handler(
            CrawldError, lambda error: (render("problem.html", error=str(error)), api.http_status(error))
        )
        app.register_blueprint(pages)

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
