"""The control API with the dashboard's pages, behind the guard."""

from flask import Flask, Response, send_from_directory

from crawld.control import api
from crawld.control.controls import Controls
from crawld.control.listener import LARGEST_REQUEST
from crawld.dashboard import browsing, guard, overview
from crawld.dashboard.background import LinkFindings
from crawld.dashboard.rendering import STATIC


def application(daemon: Controls, findings: LinkFindings, token: str, configured: str, bound: tuple[str, int]) -> Flask:
    app = api.application(daemon)
    app.config["MAX_FORM_MEMORY_SIZE"] = LARGEST_REQUEST
    guard.protect(app, token, configured, bound)
    app.register_blueprint(overview.blueprint(daemon))
    app.register_blueprint(browsing.blueprint(daemon.place, findings))

    @app.get("/ui/static/<name>")
    def static(name: str) -> Response:
        return send_from_directory(STATIC, name)

    return app
