"""One page in a tab: loading it, waiting until it has settled, scrolling, and taking its copy."""

import asyncio
import json
import math
import time
from collections.abc import Callable
from typing import Any

from playwright.async_api import Error as BrowserError

from crawld.features.render.browser import form_filler
from crawld.features.render.browser.tabs import Tab
from crawld.features.render.browser.traffic import Departure, Traffic
from crawld.model import limits
from crawld.model.browser_messages import Render, Rendered, SubresourceRequest, SubresourceResponse
from crawld.model.reasons import Reason
from crawld.model.tasks import Fault, FetchError
from crawld.parse import compression
from crawld.rules import urls

_TICK = 0.1
# Seconds after the last new response:
_FOR_TIMERS = 2.5  # in which a timer may still bring content
_FOR_A_BLANK = 5.0  # in which a page that shows nothing may still fill
_AFTER_THE_SELECTOR = 1.0
_FOR_A_STEP = 0.5  # that a click or a scroll may take, beside the page's own limit


class Visit:
    """Owns one page's time in a tab."""

    _tab: Tab

    def __init__(self, command: Render, ask: Callable[[SubresourceRequest], None]) -> None:
        self.command = command
        self._cut_short: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        self._traffic = Traffic(command, ask, self._end)
        self._rendered = Rendered(command.id)
        self._doing = "load"
        self._own_time = 0.0  # without an open request

    def take_response(self, subresponse: SubresourceResponse) -> None:
        self._traffic.take_response(subresponse)

    def _end(self, why: Exception) -> None:
        if not self._cut_short.done():
            self._cut_short.set_result(why)

    def _note_crash(self, _: object) -> None:
        self._end(FetchError(Reason.UNSETTLED, "it crashed its tab, perhaps for want of memory"))

    def _note_error(self, error: BrowserError) -> None:
        self._rendered.error = self._rendered.error or ascii(error.message)[:200]

    async def make(self, tab: Tab) -> Rendered:
        """After a fault, the tab is of no more use."""
        self._tab, self._traffic.page, tab.on_request = tab, tab.page, self._traffic.handle
        self._traffic.moved_modules = tab.moved_modules
        tab.page.on("crash", self._note_crash)
        tab.page.on("pageerror", self._note_error)
        work, timing = asyncio.create_task(self._work()), asyncio.create_task(self._keep_time())
        try:
            endings: list[asyncio.Future[Any]] = [work, self._cut_short]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            if self._cut_short.done():
                raise self._cut_short.result()
            work.result()
        except Departure as departure:
            self._rendered.url, self._rendered.compressed = departure.args[0], None
        except FetchError as error:
            self._rendered.fault = error.fault
        except BrowserError as error:
            # Its message may quote what was typed into a form.
            said = "it could not be worked" if self.command.filling else ascii(error.message.partition("\n")[0])[:200]
            self._rendered.fault = Fault(Reason.UNSETTLED, f"the browser gave up on it: {said}")
        finally:
            work.cancel()
            timing.cancel()
            await asyncio.gather(work, return_exceptions=True)
            tab.page.remove_listener("crash", self._note_crash)
            tab.page.remove_listener("pageerror", self._note_error)
        return self._rendered

    async def _keep_time(self) -> None:
        """In ticks, so that a machine that stands still costs the page nothing."""
        spent = 0.0
        while spent < (self.command.deadline or math.inf) and self._own_time < limits.SETTLING_SECONDS:
            before = time.monotonic()
            await asyncio.sleep(_TICK)
            tick = min(time.monotonic() - before, 10 * _TICK)
            spent += tick
            self._own_time += tick * (not self._traffic.open)
        self._end(FetchError(Reason.UNSETTLED, f"it did not {self._doing} within {spent:.0f} s"))

    async def _work(self) -> None:
        command, page, rendered = self.command, self._tab.page, self._rendered
        await self._tab.show_cookies(command.cookies)
        await page.goto(command.url, wait_until="commit")
        if command.filling:
            self._doing = "log in"
            await form_filler.log_in(self._tab, command.filling, rendered, self._settle)
            return
        if command.wait_for:
            self._doing = f"show render_wait ({command.wait_for})"
            await page.wait_for_selector(f"css={command.wait_for}", state="attached")
        self._doing = "settle"
        await self._settle()
        place = await self._tab.ask("location.href") if command.clicks else None  # a click may add its page number
        await self._unfold()
        copy = await self._tab.ask("[location.href, __crawld.snapshot(), __crawld.isBlank(), __crawld.saysLoading()]")
        body = str(copy[1]).encode()
        if command.max_bytes is not None and len(body) > command.max_bytes:
            raise FetchError(
                Reason.TOO_LARGE, f"{len(body):,} bytes as rendered, over the limit of {command.max_bytes:,}"
            )
        rendered.url, rendered.compressed, rendered.is_blank = (
            str(place or copy[0]),
            compression.compress(body),
            bool(copy[2]),
        )
        rendered.says_loading, rendered.refused_stream = bool(copy[3]), self._tab.loads.stream
        await self._tab.empty(urls.origin(command.url))

    async def _settle(self) -> None:
        """Until no request is open, nothing changes, and no timer is about to fire."""
        traffic, loads = self._traffic, self._tab.loads
        began = traffic.news_at = time.monotonic()
        while True:
            before = traffic.count, loads.events
            seen = await self._tab.ask("__crawld.look()")
            now = time.monotonic()
            is_loading = traffic.open or loads.is_busy(traffic.answered_at) or before != (traffic.count, loads.events)
            is_still = seen["isQuiet"] and not is_loading
            if self.command.wait_for:
                if is_still or now > began + _AFTER_THE_SELECTOR:
                    return
            elif is_still and not _may_go_on(seen, now - traffic.news_at):
                return

    async def _unfold(self) -> None:
        """Clicks and scrolls in turn, since a banner may lock the scrolling and a button may come only at the end."""
        clicks, screens = limits.CLICKS, limits.SCREENS_SCROLLED
        while clicks and screens:
            self._traffic.has_clicked = bool(self.command.clicks)
            if self.command.clicks and await self._tab.ask(f"__crawld.click({json.dumps(self.command.clicks)})"):
                clicks -= 1
            elif scrolled := await self._tab.ask(f"__crawld.scroll({screens})"):
                screens -= scrolled
            else:
                return
            self._own_time = max(self._own_time - _FOR_A_STEP, 0)
            await self._settle()
        if not clicks or await self._tab.ask("__crawld.dropsRows()"):
            self._rendered.scrolls_on = True
        else:  # a page that is merely long does not grow at its end
            height = await self._tab.ask("__crawld.height()")
            await self._tab.ask("__crawld.scrollToEnd()")
            await self._settle()
            self._rendered.scrolls_on = await self._tab.ask("__crawld.height()") > height


def _may_go_on(seen: dict[str, Any], since_news: float) -> bool:
    if seen["isBlank"]:
        return since_news < _FOR_A_BLANK
    return bool(since_news + (0 if seen["saysLoading"] else seen["nextTimer"]) < _FOR_TIMERS)
