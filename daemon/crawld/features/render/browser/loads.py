"""What a page is loading, as the page itself sees it.

Word of that never comes later than its response to a question.
"""

import time
from typing import Any

from playwright.async_api import CDPSession

_AWAITED = frozenset({"Script", "Stylesheet", "XHR", "Fetch", "Document", "Image"})
_LONGEST_SILENCE = 1.5  # a load whose body nobody reads never ends
_COMPILING = 0.1  # which goes on in another thread


class Loads:
    """Owns a tab's list of the loads that have begun and not ended."""

    def __init__(self, session: CDPSession) -> None:
        self._open: dict[str, str] = {}
        self._busy_until = self._heard_at = 0.0
        self.events = 0
        self.stream: str | None = None  # the first that the page has tried to open
        session.on("Network.webSocketCreated", lambda event: self._note_stream(event["url"]))
        session.on("Network.requestWillBeSent", self._begin)
        session.on("Network.loadingFinished", self._end)
        session.on("Network.loadingFailed", self._end)

    def is_busy(self, answered_at: float) -> bool:
        now = time.monotonic()
        return now < self._busy_until or (
            bool(self._open) and now < max(self._heard_at, answered_at) + _LONGEST_SILENCE
        )

    def forget(self) -> None:
        self._open.clear()
        self.stream = None

    def _note_stream(self, url: str) -> None:
        self.stream = self.stream or url

    def _begin(self, event: dict[str, Any]) -> None:
        if event.get("type") == "EventSource":
            self._note_stream(event["request"]["url"])
        elif event.get("type") in _AWAITED:
            self._open[event["requestId"]] = event["type"]
            self.events, self._heard_at = self.events + 1, time.monotonic()

    def _end(self, event: dict[str, Any]) -> None:
        if kind := self._open.pop(event["requestId"], None):
            self.events += 1
            if kind == "Script":
                self._busy_until = time.monotonic() + _COMPILING
