"""The control API with the dashboard's pages, behind the guard."""

from typing import TYPE_CHECKING

from flask import Flask, Response, send_from_directory

from crawld.service import api
from crawld.service.dashboard import browsing, guard, overview
from crawld.service.dashboard.background import LinkFindings
from crawld.service.dashboard.rendering import STATIC
from crawld.service.listener import LARGEST_REQUEST

if TYPE_CHECKING:
    from crawld.service.daemon import Daemon


def application(daemon: "Daemon", findings: LinkFindings, token: str, configured: str, bound: tuple[str, int]) -> Flask:
    app = api.application(daemon)
    app.config["MAX_FORM_MEMORY_SIZE"] = LARGEST_REQUEST
    guard.protect(app, token, configured, bound)
    app.register_blueprint(overview.blueprint(daemon))
    app.register_blueprint(browsing.blueprint(daemon.place, findings))

    @app.get("/ui/static/<name>")
    def static(name: str) -> Response:
        return send_from_directory(STATIC, name)

    return app
