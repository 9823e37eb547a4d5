"""The browser's process. It ends with its parent, with Chromium, or when it has been idle for a while."""

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import msgspec
from playwright.async_api import Browser, Playwright, async_playwright
from playwright.async_api import Error as BrowserError

from crawld.exceptions import CrawldError
from crawld.features.render.browser import launches, scratch
from crawld.features.render.browser.tabs import Tab, Tabs
from crawld.features.render.browser.visit import Visit
from crawld.model import limits
from crawld.model.browser_messages import BrowserCommand, BrowserEvent, Cancel, Render, Rendered
from crawld.model.reasons import Reason
from crawld.model.tasks import FetchError
from crawld.sandbox import wire
from crawld.workers import chromium

_IDLE_LIFETIME = 60.0
_PATIENCE = 20.0  # with the browser itself, whatever its pages do
_PATIENCE_AT_THE_START = 120.0  # a slow machine is still loading it when the first tab is asked for
_LOOK_EVERY = 0.5
_NO_SANDBOX = "Chromium cannot make its sandbox without user namespaces. Under systemd, run `crawld service install`"


def main(channel: socket.socket) -> None:
    with contextlib.suppress(Exception):  # the parent learns of it by the closed socket
        folder = scratch.create()
        os.environ["TMPDIR"] = str(folder)
        try:
            asyncio.run(_Host(folder).serve(channel))
        finally:
            shutil.rmtree(folder)
    os._exit(0)


class _Host:
    """Owns Chromium, and the visits that are going on."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._risk: str | None = None
        self._visits: dict[int, tuple[Visit, asyncio.Task[None]]] = {}
        self._ended = asyncio.Event()
        self._used_at = time.monotonic()
        self._has_had_a_tab = False

    async def serve(self, channel: socket.socket) -> None:
        commands, self._events = await asyncio.open_connection(sock=channel)
        async with contextlib.AsyncExitStack() as stack:
            self._started = asyncio.create_task(self._start(stack))
            background_tasks = [
                asyncio.create_task(background_task) for background_task in (self._listen(commands), self._watch())
            ]
            for background_task in background_tasks:
                background_task.add_done_callback(lambda _: self._ended.set())
            await self._ended.wait()
            self._events.close()
            signal.alarm(4)
            await self._close()

    def _say(self, event: BrowserEvent | None) -> None:
        if not self._ended.is_set():
            self._events.write(wire.frame(event))

    async def _listen(self, commands: asyncio.StreamReader) -> None:
        decoder = msgspec.msgpack.Decoder(BrowserCommand)
        with contextlib.suppress(asyncio.IncompleteReadError, OSError):
            while True:
                command = decoder.decode(await commands.readexactly(int.from_bytes(await commands.readexactly(8))))
                if isinstance(command, Render):
                    visit = Visit(command, self._say)
                    self._visits[command.id] = visit, asyncio.create_task(self._carry_out(visit))
                elif command.render not in self._visits:
                    pass
                elif isinstance(command, Cancel):
                    self._visits.pop(command.render)[1].cancel()
                else:
                    self._visits[command.render][0].take_response(command)

    async def _start(self, stack: contextlib.AsyncExitStack) -> Tabs:
        """Raises FetchError."""
        try:
            playwright = await stack.enter_async_context(async_playwright())
        except Exception:
            _check_the_driver()
            raise
        try:
            found = chromium.find(os.environ["CRAWLD_BROWSER"])
            browser = await (_connected if chromium.runs_apart(found) else self._launched)(playwright, found)
        except CrawldError as error:
            raise FetchError(Reason.NO_BROWSER, str(error)) from None
        except BrowserError as error:
            raise FetchError(Reason.NO_BROWSER, f"Chromium does not start: {error.message.splitlines()[0]}") from None
        browser.on("disconnected", lambda _: self._ended.set())
        return Tabs(browser)

    async def _launched(self, playwright: Playwright, program: str) -> Browser:
        for way in launches.ways(program, self._folder):
            try:
                return await self._launch(playwright, way)
            except BrowserError:
                if (obstacle := await _obstacle(way)) is None:  # it was bad luck, so the pages wait for a new start
                    self._ended.set()
                    raise
        if way.has_sandbox and await _obstacle(way._replace(has_sandbox=False)) is None:
            raise FetchError(Reason.NO_BROWSER, _NO_SANDBOX)
        raise FetchError(Reason.NO_BROWSER, f"Chromium does not start: {obstacle}")

    async def _launch(self, playwright: Playwright, way: launches.Launch) -> Browser:
        self._risk = way.risk
        return await playwright.chromium.launch(
            executable_path=way.program,
            args=[*chromium.SEALING_FLAGS, *chromium.OTHER_FLAGS],
            chromium_sandbox=way.has_sandbox,
            timeout=1000 * _PATIENCE_AT_THE_START,
        )

    async def _carry_out(self, visit: Visit) -> None:
        command, tab = visit.command, None
        try:
            tabs = await asyncio.shield(self._started)
            async with asyncio.timeout(_PATIENCE if self._has_had_a_tab else _PATIENCE_AT_THE_START):
                tab = await tabs.take(command)
            self._has_had_a_tab = True
            rendered = await visit.make(tab)
        except FetchError as error:
            rendered = Rendered(command.id, error.fault)
            self._used_at = 0.0  # so that the next page tries a new start
        except asyncio.CancelledError:
            if tab:
                await self._discard(tab)
            return
        except Exception:
            self._ended.set()
            return
        else:
            self._used_at, rendered.risk = time.monotonic(), self._risk
            if rendered.fault or command.filling:
                await self._discard(tab)
            else:
                tabs.give_back(tab)
        self._visits.pop(command.id, None)
        self._say(rendered)

    async def _discard(self, tab: Tab) -> None:
        try:
            await asyncio.wait_for(tab.close(), _PATIENCE)
        except (BrowserError, TimeoutError):
            self._ended.set()

    async def _watch(self) -> None:
        while self._visits or time.monotonic() < self._used_at + _IDLE_LIFETIME:
            await asyncio.sleep(_LOOK_EVERY)
            self._say(None)
            if self._visits:
                for renderer in _descendants("--type=renderer"):
                    _end_if_greedy(renderer)

    async def _close(self) -> None:
        """A browser that hangs would not notice that its driver is gone."""
        leaders = _descendants("--remote-debugging-pipe")
        with contextlib.suppress(Exception):
            await asyncio.wait_for((await self._started).browser.close(), 2)
        for leader in leaders:
            with contextlib.suppress(OSError):
                os.killpg(leader, signal.SIGKILL)


async def _connected(playwright: Playwright, browser: str) -> Browser:
    remote = await playwright.chromium.connect_over_cdp(browser)
    facts = await (await remote.new_browser_cdp_session()).send("SystemInfo.getInfo")
    if missing := [flag for flag in chromium.SEALING_FLAGS if flag not in facts["commandLine"]]:
        raise FetchError(
            Reason.NO_BROWSER, f"the browser has a network of its own; start it with {shlex.join(missing)}"
        )
    return remote


def _check_the_driver() -> None:
    """Tells one that cannot run on this machine from one that was killed."""
    trial = subprocess.run([sys.executable, "-P", "-m", "playwright", "--version"], capture_output=True, check=False)
    if trial.returncode > 0:
        said = trial.stderr.decode(errors="replace").strip()[-300:]
        raise FetchError(Reason.NO_BROWSER, f"Playwright's driver does not start: {said}")


async def _obstacle(way: launches.Launch) -> str | None:
    return await asyncio.to_thread(launches.obstacle, way, _PATIENCE_AT_THE_START)


def _descendants(flag: str, parent: int | str = "self") -> list[int]:
    found = []
    with contextlib.suppress(OSError):
        for children in Path(f"/proc/{parent}/task").glob("*/children"):
            for child in map(int, children.read_text().split()):
                has_flag = flag.encode() in Path(f"/proc/{child}/cmdline").read_bytes()
                found += [child] if has_flag else _descendants(flag, child)
    return found


def _end_if_greedy(renderer: int) -> None:
    """V8 limits its heap, but not buffers or the tree. The page then fails as one that has crashed its tab."""
    with contextlib.suppress(OSError, ValueError):
        _, resident, shared, *_ = map(int, Path(f"/proc/{renderer}/statm").read_text().split())
        if (resident - shared) * os.sysconf("SC_PAGESIZE") > limits.TAB_MEMORY:
            os.kill(renderer, signal.SIGKILL)
