"""The web application. A stored page runs no script, and can load nothing but its own job's copies."""

import hmac
import time

import structlog
from flask import Flask, Response, g, request

from crawld.browse import addresses, memento
from crawld.browse.addresses import Addresses
from crawld.browse.job_pages import JobPages, redirect, render
from crawld.exceptions import CrawldError, NotFoundError, UsageError
from crawld.model.records import Job
from crawld.outputs import lookup, moments
from crawld.settings.schema import DaemonSettings
from crawld.store.reader import Reader

log = structlog.get_logger()

_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _policy(root: str) -> str:
    """No policy can keep a script from sending the window elsewhere, so none runs. The sandbox also stops forms."""
    return (
        f"default-src {root} data:; style-src {root} data: 'unsafe-inline'; script-src 'none'; connect-src 'none'; "
        f"frame-src {root}; object-src {root}; form-action 'none'; base-uri {root}; frame-ancestors 'self'; "
        "sandbox allow-same-origin allow-downloads"
    )


def _is_equal(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def application(location: DaemonSettings, job_name: str | None, at: str | None, token: str) -> Flask:
    """`at` is where a visit starts. With none, that is the present."""
    app = Flask("crawld", static_folder=None)

    def start_of(job: Job) -> float:
        return time.time() if at is None else moments.parse_time(at, lookup.settings_of(job).timezone)

    @app.before_request
    def respond() -> Response:
        # A foreign name could be bound to this address by its owner.
        if (host := request.headers.get("Host", "")).rpartition(":")[0] not in ("127.0.0.1", "localhost"):
            return Response("This Host is not ours.\n", 403, mimetype="text/plain")
        if request.method not in ("GET", "HEAD"):
            return Response("Copies can only be read.\n", 405, mimetype="text/plain")
        # As it was sent, since a stored URL keeps its escapes.
        _, key, part, url = [*request.environ["REQUEST_URI"].split("/", 3), "", "", ""][:4]
        with Reader.open(location) as store, store.snapshot():
            jobs = [(job, Addresses.of(f"http://{host}", token, job)) for job in lookup.jobs(store, job_name)]
            if request.path == "/" and _is_equal(request.args.get("token", ""), token):
                starts = [(job.name, own.copy(start_of(job), "")) for job, own in jobs]
                return redirect(starts[0][1]) if len(starts) == 1 else Response(render("jobs.html", jobs=starts))
            for job, own in jobs:
                if _is_equal(key, own.key):
                    g.root = own.root
                    return _of_job(JobPages(store, job, own), part, url, start_of(job))
        return Response("Open the link that `crawld browse` has printed.\n", 401, mimetype="text/plain")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS | {"Content-Security-Policy": _policy(g.get("root", "data:"))})
        return response

    @app.errorhandler(Exception)
    def failed(error: Exception) -> Response:
        if not isinstance(error, CrawldError):
            log.error("browse_failed", exc_info=error)
        status = 404 if isinstance(error, NotFoundError) else 400 if isinstance(error, UsageError) else 500
        problem = str(error) if isinstance(error, CrawldError) else "internal error; see the terminal"
        return Response(render("absent.html", problem=problem, index=g.get("root")), status)

    return app


def _of_job(pages: JobPages, part: str, url: str, start: float) -> Response:
    if part == "timemap":
        return pages.timemap(url)
    if part == "timegate":
        asked = request.headers.get("Accept-Datetime")
        return pages.timegate(url, min(memento.asked_time(asked) if asked else start, time.time()))
    if (at := addresses.time_of(part) if part else start) is None:
        raise NotFoundError("that address names no time")
    at = min(at, time.time())
    if not url:
        return pages.index(at)
    return pages.copy(url, at, request.headers.get("Sec-Fetch-Dest"))
