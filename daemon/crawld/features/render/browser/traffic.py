"""A page's requests. Each is handed to the engine or refused."""

import asyncio
import base64
import itertools
import time
from collections.abc import Callable
from typing import Any

from playwright.async_api import Error as BrowserError
from playwright.async_api import Page, Request, Route

from crawld.model import limits
from crawld.model.browser_messages import Kind, Render, SubresourceRequest, SubresourceResponse
from crawld.model.reasons import Reason
from crawld.model.tasks import FetchError
from crawld.parse import compression
from crawld.rules import urls

# Images, fonts and media do not change the text. With `assets` they are fetched as any page's are.
_PIXEL = base64.b64decode("R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==")  # for scripts that await an image
_KINDS: dict[str, Kind] = {"script": "script", "stylesheet": "stylesheet", "xhr": "data", "fetch": "data"}
# They speak of the wire, or would make the browser send or store something by itself.
_UNTOLD_HEADERS = frozenset(
    {"content-encoding", "content-length", "transfer-encoding", "connection", "refresh", "link", "clear-site-data"}
    | {"alt-svc", "report-to", "nel", "reporting-endpoints", "content-disposition", "cross-origin-opener-policy"}
    | {"strict-transport-security"}
)


class Traffic:
    """Owns the requests of one visit that await their responses."""

    def __init__(
        self, command: Render, ask: Callable[[SubresourceRequest], None], end: Callable[[Exception], None]
    ) -> None:
        self._order = command
        self._ask = ask
        self._end = end
        self._numbers = itertools.count(1)
        self._awaited: dict[int, asyncio.Future[SubresourceResponse]] = {}
        self._documents = {urls.without_route(command.url): command.shell}  # that are at hand
        self._places: set[str] = set()
        self.page: Page | None = None
        self.moved_modules: dict[str, dict[str, Any]] = {}  # the tab's
        self.has_clicked = False  # so it is not the page's own doing if it leaves
        self.open = 0
        self.count = 0
        self.answered_at = 0.0
        self.news_at = time.monotonic()  # when it last got something that it had not asked for before

    def take_response(self, subresponse: SubresourceResponse) -> None:
        if (awaited := self._awaited.pop(subresponse.number, None)) and not awaited.done():
            awaited.set_result(subresponse)

    async def handle(self, route: Route) -> None:
        request = route.request
        if self._is_the_page(request):
            await self._navigate(route)
        elif (kind := _KINDS.get(request.resource_type)) and request.method in ("GET", "POST"):
            await self._fetch(route, kind)
        elif request.resource_type == "image":
            await route.fulfill(content_type="image/gif", body=_PIXEL)
        else:
            await route.abort("aborted")

    def _is_the_page(self, request: Request) -> bool:
        try:
            return self.page is not None and request.is_navigation_request() and request.frame == self.page.main_frame
        except BrowserError:  # a popup's
            return False

    async def _navigate(self, route: Route) -> None:
        request = route.request
        url = urls.without_route(request.url)
        if request.method == "GET" and (document := self._documents.pop(url, None)):
            await _fulfil(route, document)
        elif self._order.filling or (request.method == "GET" and url == urls.without_route(self._order.url)):
            await self._fetch(route, "document")
        else:
            await route.abort("aborted")  # which leaves the page as it is
            if request.method == "GET" and not self.has_clicked:
                self._end(Departure(request.url))

    async def _fetch(self, route: Route, kind: Kind) -> None:
        request, number = route.request, next(self._numbers)
        if number > limits.REQUESTS_PER_RENDERING:
            self._end(FetchError(Reason.UNSETTLED, f"it makes more than {limits.REQUESTS_PER_RENDERING:,} requests"))
            return
        posted = request.post_data_buffer or b"" if request.method == "POST" else None
        self.open, self.count = self.open + 1, number
        try:
            awaited = self._awaited[number] = asyncio.get_running_loop().create_future()
            self._ask(
                SubresourceRequest(self._order.id, number, request.url, kind, await request.all_headers(), posted)
            )
            subresponse = await awaited
            if subresponse.status is None:
                await route.abort("aborted" if kind == "document" else "failed")
            elif kind == "document" and subresponse.url != urls.without_route(request.url):
                await self._redirect(route, subresponse)
            elif kind == "script" and subresponse.url != request.url and b"import" in _body_of(subresponse):
                await self._redirect_module(route, subresponse)
            else:
                await _fulfil(route, subresponse)
        finally:
            self.open, self.answered_at = self.open - 1, time.monotonic()
            if (place := request.url.partition("?")[0]) not in self._places:
                self._places.add(place)
                self.news_at = time.monotonic()

    async def _redirect(self, route: Route, subresponse: SubresourceResponse) -> None:
        """Playwright does not route what follows a redirect, so a page leads there."""
        self._documents[subresponse.url] = subresponse
        await route.fulfill(content_type="text/html", headers={"refresh": f"0; url={subresponse.url}"}, body="")

    async def _redirect_module(self, route: Route, subresponse: SubresourceResponse) -> None:
        """What it imports is relative to where it has ended up."""
        headers = [
            {"name": name, "value": value} for name, value in _headers_of(subresponse).items() if name != "set-cookie"
        ]
        body = base64.b64encode(_body_of(subresponse)).decode()
        self.moved_modules[subresponse.url] = {
            "responseCode": subresponse.status,
            "responseHeaders": headers,
            "body": body,
        }
        await route.fulfill(status=302, headers={"location": subresponse.url, "access-control-allow-origin": "*"})


class Departure(Exception):
    """The page has left for the URL that is its argument."""


def _headers_of(subresponse: SubresourceResponse) -> dict[str, str]:
    headers: dict[str, str] = {}
    for name, value in subresponse.headers:
        if (name := name.lower()) not in _UNTOLD_HEADERS:
            between = "\n" if name == "set-cookie" else ", "
            headers[name] = f"{headers[name]}{between}{value}" if name in headers else value
    # Without this header, Playwright would let every origin read the response.
    headers.setdefault("access-control-allow-origin", "https://nobody.invalid")
    return headers


def _body_of(subresponse: SubresourceResponse) -> bytes:
    return compression.decompress(subresponse.compressed) if subresponse.compressed else b""


async def _fulfil(route: Route, subresponse: SubresourceResponse) -> None:
    try:
        await route.fulfill(status=subresponse.status, headers=_headers_of(subresponse), body=_body_of(subresponse))
    except BrowserError:  # a header that Chromium does not take
        await route.abort()
