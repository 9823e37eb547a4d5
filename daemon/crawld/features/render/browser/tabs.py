"""Tabs, each in a context of its own. One is used again for the same visitor, which is much quicker than a new one."""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable
from importlib import resources
from typing import Any

from playwright.async_api import Browser, BrowserContext, CDPSession, Page, Route
from playwright.async_api import Error as BrowserError

from crawld.features.render.browser.loads import Loads
from crawld.model.browser_messages import Render
from crawld.model.records import Cookie

_PAGES_A_TAB = 200  # Playwright remembers every request for as long as its context lives
_BETWEEN_DOCUMENTS = 0.005
_IN_THE_PAGE, _ROWS = (resources.files(__package__).joinpath(name).read_text() for name in ("in_page.js", "rows.js"))
_STORED = "local_storage,indexeddb,cache_storage,file_systems"


class Tab:
    """Owns a context and its page. While it has no `on_request`, every request is refused."""

    def __init__(self, context: BrowserContext, page: Page, session: CDPSession, visitor: str) -> None:
        self.context = context
        self.page = page
        self.visitor = visitor
        self.loads = Loads(session)
        self._session = session
        self.moved_modules: dict[str, dict[str, Any]] = {}  # the responses at the ends of redirects, as CDP takes them
        session.on("Fetch.requestPaused", self._serve_moved_module)
        self.uses = 0
        self.on_request: Callable[[Route], Awaitable[None]] | None = None
        self._cookies: list[Cookie] = []
        self._shown: list[Any] = []  # the same, as the browser took them

    @classmethod
    async def open(cls, browser: Browser, command: Render) -> "Tab":
        context = await browser.new_context(
            user_agent=command.user_agent,
            viewport={"width": 1280, "height": 1000},
            service_workers="block",
            accept_downloads=False,
            reduced_motion="reduce",
        )
        context.set_default_timeout(0)  # a visit has one limit for all its steps
        options = {"storage": command.storage, "maySubmit": command.filling is not None}
        await context.add_init_script(f"({_IN_THE_PAGE})({json.dumps(options)}, {_ROWS})")
        page = await context.new_page()
        session = await context.new_cdp_session(page)
        await session.send("Network.enable", {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0})
        tab = cls(context, page, session, command.visitor)
        await session.send("Fetch.enable", {"patterns": [{"resourceType": "Script"}]})
        await context.route("**/*", tab._route)
        return tab

    async def _route(self, route: Route) -> None:
        with contextlib.suppress(BrowserError):  # the page is gone
            await (self.on_request(route) if self.on_request else route.abort())

    async def _serve_moved_module(self, event: dict[str, Any]) -> None:
        """Playwright does not route what follows a redirect."""
        request, response = {"requestId": event["requestId"]}, self.moved_modules.get(event["request"]["url"])
        with contextlib.suppress(BrowserError):
            if response and event.get("redirectedRequestId"):
                await self._session.send("Fetch.fulfillRequest", request | response)
            else:
                await self._session.send("Fetch.continueRequest", request)

    async def ask(self, expression: str) -> Any:
        """Again in the next document, if the page goes to another meanwhile."""
        question = {"expression": expression, "awaitPromise": True, "returnByValue": True}
        while True:
            try:
                reply = await self._session.send("Runtime.evaluate", question)
            except BrowserError:
                if self.page.is_closed():
                    raise
                await asyncio.sleep(_BETWEEN_DOCUMENTS)  # a crash or the visit's time limit ends the waiting
                continue
            if "exceptionDetails" in reply:
                raise BrowserError(reply["result"].get("description", "its scripts are in the way"))
            return reply["result"].get("value")

    async def show_cookies(self, cookies: list[Cookie]) -> None:
        """Only those: what an earlier page's scripts have set would make a page depend on the order of visits."""
        if cookies != self._cookies or await self.context.cookies() != self._shown:
            await self.context.clear_cookies()
            for cookie in cookies:
                with contextlib.suppress(BrowserError):  # one that Chromium would not have taken
                    await self.context.add_cookies([_for_the_browser(cookie)])
            self._cookies, self._shown = cookies, await self.context.cookies()

    async def empty(self, origin: str) -> None:
        """So that nothing of one page is taken for the next one's."""
        self.on_request = None
        self.uses += 1
        for popup in self.context.pages[1:]:
            await popup.close()
        await self.page.goto("about:blank", wait_until="commit")
        await self._session.send("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": _STORED})
        self.loads.forget()
        self.moved_modules.clear()

    async def close(self) -> None:
        self.on_request = None
        await self.context.close()


def _for_the_browser(cookie: Cookie) -> Any:
    domain = cookie.domain if cookie.host_only else f".{cookie.domain}"
    return {"name": cookie.name, "value": cookie.value, "domain": domain, "path": cookie.path, "secure": cookie.secure}


class Tabs:
    """Owns the idle tabs. There are never more tabs than have been in use at once."""

    def __init__(self, browser: Browser) -> None:
        self.browser = browser
        self._idle: list[Tab] = []

    async def take(self, command: Render) -> Tab:
        fit = [tab for tab in self._idle if tab.visitor == command.visitor and tab.uses < _PAGES_A_TAB]
        if fit:
            self._idle.remove(fit[-1])
            return fit[-1]
        if self._idle:
            await self._idle.pop(0).close()
        return await asyncio.shield(Tab.open(self.browser, command))

    def give_back(self, tab: Tab) -> None:
        self._idle.append(tab)
