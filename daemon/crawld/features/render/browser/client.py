"""The engine's side of the browser's process, which is started when it is needed and replaced when it dies."""

import mmap
import os
import subprocess
import threading
from collections.abc import Callable
from functools import cache

import msgspec

from crawld.model.browser_messages import BrowserCommand, BrowserEvent, Cancel, Render, Rendered
from crawld.model.reasons import Reason
from crawld.model.tasks import Fault
from crawld.sandbox import wire
from crawld.sandbox.child import Child
from crawld.settings.schema import DaemonSettings

_HOST = "crawld.features.render.browser.host"
_GRACE = 5.0  # to close the browser, and to delete its folder
# A job's secrets may be in any other variable.
_ENVIRONMENT = ("PATH", "LANG", "LC_", "TZ", "TMPDIR", "PYTHON", "PLAYWRIGHT_", "LD_LIBRARY_PATH", "FONTCONFIG_")
_SILENCE = 30.0  # it speaks every few seconds, unless it hangs
_CONFINED = Fault(Reason.NO_BROWSER, "the unit is too hard for a browser; run `sudo crawld service install --render`")
_DIED = Fault(Reason.RENDER_FAILED, "the browser died or hung")


@cache
def _may_write_code() -> bool:
    """Where it may not, Playwright's driver dies without a word."""
    try:
        mmap.mmap(-1, 1, prot=mmap.PROT_WRITE | mmap.PROT_EXEC).close()
    except PermissionError:
        return False
    return True


class _Process:
    """Owns the process, and the ids of the pages that are in it."""

    def __init__(self, daemon: DaemonSettings, deliver: Callable[[BrowserEvent], None]) -> None:
        home = daemon.state / "browser"  # for its font cache
        home.mkdir(0o700, exist_ok=True)
        environment = {name: value for name, value in os.environ.items() if name.startswith(_ENVIRONMENT)}
        environment |= {"CRAWLD_BROWSER": daemon.browser or "", "HOME": str(home)}
        self._child = Child(_HOST, cleans_up=True, stdout=subprocess.DEVNULL, env=environment)
        self._child.channel.settimeout(_SILENCE)
        self._deliver = deliver
        self._lock = threading.Lock()
        self._open: set[int] = set()
        self.is_dead = False
        self._outbox = wire.Outbox(self._child, "browser-commands")
        threading.Thread(target=self._receive, name="browser-events", daemon=True).start()

    def send(self, command: BrowserCommand) -> None:
        with self._lock:
            if isinstance(command, Render) and self.is_dead:
                self._deliver(Rendered(command.id, _DIED, is_lost=True))
            elif isinstance(command, Render):
                self._open.add(command.id)
            elif isinstance(command, Cancel):
                self._open.discard(command.render)
        self._outbox.put(wire.frame(command))

    def close(self) -> None:
        """At the end of its input it closes the browser. Killed, it would leave that to Playwright's driver."""
        self._deliver = lambda _: None
        self._child.end(_GRACE)

    def _receive(self) -> None:
        for event in filter(None, wire.messages(self._child.channel, msgspec.msgpack.Decoder(BrowserEvent | None))):
            with self._lock:
                if isinstance(event, Rendered):
                    self._open.discard(event.render)
                self._deliver(event)
        self._child.end(_GRACE)
        self._outbox.close()
        with self._lock:
            self.is_dead = True
            while self._open:
                self._deliver(Rendered(self._open.pop(), _DIED, is_lost=True))


class Browser:
    """Every Render that is not cancelled gets one Rendered through `deliver`, from any thread."""

    def __init__(self, settings: Callable[[], DaemonSettings], deliver: Callable[[BrowserEvent], None]) -> None:
        self._settings = settings
        self._deliver = deliver
        self._process: _Process | None = None

    def send(self, command: BrowserCommand) -> None:
        if isinstance(command, Render) and not _may_write_code():
            self._deliver(Rendered(command.id, _CONFINED))
            return
        if isinstance(command, Render) and (self._process is None or self._process.is_dead):
            try:
                self._process = _Process(self._settings(), self._deliver)
            except OSError as error:
                self._deliver(Rendered(command.id, Fault(Reason.RENDER_FAILED, f"no browser can start: {error}")))
                return
        if self._process:
            self._process.send(command)

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process = None
