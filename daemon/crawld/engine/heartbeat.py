"""Renews a node's lease and listens for news, in a thread and on a connection of its own."""

import contextlib
import threading
import time
from collections.abc import Callable

from crawld.errors import StoreError
from crawld.model.records import Member, NodeFacts
from crawld.store import roster
from crawld.store.roster import Roster

LAPSED = "this node's lease has lapsed, so its hosts have passed to the others"

_LONGEST_BEAT = 1.0
_NEWS_EVERY = 0.1
_MARGIN = 0.9  # sending ends a little before the lease does


def _uptime() -> float:
    """Unlike the monotonic clock, it runs on while the machine is suspended."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Heartbeat:
    def __init__(self, own: Roster, node: int, lease: float, facts: NodeFacts, wake: Callable[[], None]) -> None:
        """It closes the roster's connection when it ends."""
        self.facts = facts
        self.members: list[Member] = []
        self.has_news = False
        self.fault: str | None = None
        self._roster = own
        self._node = node
        self._lease = lease
        self._wake = wake
        self._safe_until = 0.0
        self._is_stopped = False
        try:
            own.attend(node)
            self._beat()
        except StoreError:
            own.db.close()
            raise
        threading.Thread(target=self._run, name="heartbeat", daemon=True).start()

    @property
    def is_safe(self) -> bool:
        """Whether the lease surely still holds."""
        return self.fault is None and _uptime() < self._safe_until

    def stop(self) -> None:
        self._is_stopped = True

    def _beat(self) -> None:
        asked = _uptime()
        if self._roster.renew(self._node, self._lease, self.facts):
            self._safe_until = asked + _MARGIN * self._lease
            self.members = roster.members(self._roster.db)
        else:
            self.fault = LAPSED

    def _run(self) -> None:
        with contextlib.closing(self._roster.db):
            try:
                while not (self._is_stopped or self.fault):
                    self._listen(_uptime() + min(_LONGEST_BEAT, self._lease / 5))
                    self._beat()
                    self._wake()
            except StoreError as error:
                self.fault = str(error)
                self._wake()

    def _listen(self, until: float) -> None:
        while (left := until - _uptime()) > 0:
            if senders := set(self._roster.db.notices(left)):
                if senders != {str(self._node)}:
                    self.has_news = True
                    self._wake()
                time.sleep(_NEWS_EVERY)
