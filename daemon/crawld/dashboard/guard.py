"""What a request over TCP must show: the token, our own origin, and a Host that is ours."""

import hmac
import ipaddress
import socket
from urllib.parse import urlsplit

from flask import Flask, Response, redirect, request
from werkzeug.wrappers import Response as AnyResponse

from crawld.dashboard.sessions import Sessions

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _refusal(status: int, text: str) -> Response:
    return Response(f"{text}\n", status, mimetype="text/plain")


def is_our_host(header: str, configured: str, bound: str) -> bool:
    """Any port will do, for the sake of tunnels. A foreign name could be rebound to us by its owner."""
    try:
        name = urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return False
    address = ipaddress.ip_address(bound)
    if name in (configured.lower(), bound) or (name == "localhost" and (address.is_loopback or address.is_unspecified)):
        return True
    try:
        return address.is_unspecified and (name == socket.gethostname().lower() or bool(ipaddress.ip_address(name)))
    except ValueError:
        return False


def protect(app: Flask, token: str, configured: str, bound: tuple[str, int]) -> None:
    cookie = f"crawld-{bound[1]}"  # cookies ignore ports
    sessions = Sessions(token, bound[1])

    def is_token(text: str | None) -> bool:
        return text is not None and hmac.compare_digest(text.encode(errors="replace"), token.encode())

    @app.before_request
    def check() -> AnyResponse | None:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if not is_our_host(host, configured, bound[0]):
            return _refusal(403, "This Host is not the dashboard's.")
        is_arrival = (
            request.path == "/" and request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
        )
        is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not is_arrival
        if is_foreign or origin not in (None, f"http://{host}", f"https://{host}"):
            return _refusal(403, "Requests from another origin are refused.")
        if request.path == "/healthz" or is_token(request.headers.get("Authorization", "").removeprefix("Bearer ")):
            return None
        peer = request.environ["REMOTE_ADDR"], int(request.environ["REMOTE_PORT"])
        if request.path == "/" and is_token(request.args.get("token")):
            response = redirect("/", 303)  # takes the token out of the address bar
            response.set_cookie(cookie, sessions.begin(host, peer), httponly=True, samesite="Lax")
            return response
        if not sessions.is_valid(request.cookies.get(cookie, ""), host, peer):
            return _refusal(401, "Open the link that `crawld dashboard` prints.")
        if request.method not in ("GET", "HEAD") and origin is None:
            return _refusal(403, "A change by cookie must name its origin; programs send the token as a bearer.")
        return None

    @app.after_request
    def harden(response: Response) -> Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)  # a stored copy has a stricter policy of its own
        return response
