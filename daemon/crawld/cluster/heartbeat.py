"""Renews a node's lease and listens for news, in a thread and on a connection of its own."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from crawld.cluster.roster import Roster
from crawld.exceptions import StoreError
from crawld.model.records import Member, NodeFacts
from crawld.store.reader import Reader

LAPSED = "this node's lease has lapsed: it stood still, or the database did not answer"

_LONGEST_BEAT = 1.0
_QUICK_BEAT, _QUICK_FOR = 0.2, 4.0  # after a join, when the nodes wait for each other's facts
_NEWS_EVERY = 0.1
_LEAST_HANG = 10.0
_MARGIN = 0.9  # sending ends a little before the lease does


def _uptime() -> float:
    """Unlike the monotonic clock, it runs on while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Pulse(NamedTuple):
    """The engine, as far as other threads may touch it."""

    wake: Callable[[], None]
    silent_for: Callable[[], float]
    sever: Callable[[], None]  # cuts its connections


class Heartbeat:
    """Owns how long the lease surely holds, and the latest list of members."""

    def __init__(self, own: Roster, node: int, lease: float, facts: NodeFacts, engine: Pulse) -> None:
        """It closes the roster's connection when it ends."""
        self.facts = facts
        self.members: list[Member] = []
        self.has_news = False
        self.fault: str | None = None
        self._roster = own
        self._node = node
        self._lease = lease
        self._engine = engine
        self._safe_until = self._quick_until = 0.0
        self._stopped = threading.Event()
        self._lock = threading.Lock()
        try:
            own.attend(node)
            self._beat()
        except StoreError:
            own.db.close()
            raise
        threading.Thread(target=self._run, name="heartbeat", daemon=True).start()
        threading.Thread(target=self._watch, name="lease", daemon=True).start()

    @property
    def is_safe(self) -> bool:
        """Whether the lease surely still holds."""
        return self.fault is None and _uptime() < self._safe_until

    def stop(self) -> None:
        with self._lock:
            self._stopped.set()
        self._roster.db.sever()  # so that its thread ends now

    def _watch(self) -> None:
        """A server that hangs still acknowledges packets, so no timeout would end a call to it."""
        while not self._stopped.wait(self._lease / 5):
            with self._lock:
                if _uptime() > self._safe_until + (1 - _MARGIN) * self._lease and not self._stopped.is_set():
                    self.fault = self.fault or LAPSED
                    self._engine.sever()
                    self._roster.db.sever()
                    return

    def _beat(self) -> None:
        asked = _uptime()
        if (silence := self._engine.silent_for()) > max(self._lease, _LEAST_HANG):
            self.fault = f"this node's engine stood still for {silence:.0f} s, so the node gave its hosts up"
        elif self._roster.renew(self._node, self._lease, self.facts):
            self._safe_until = asked + _MARGIN * self._lease
            known, self.members = {member.id for member in self.members}, Reader(self._roster.db).members()
            if any(member.id not in known for member in self.members):
                self._quick_until = asked + _QUICK_FOR
        else:
            self.fault = LAPSED

    def _run(self) -> None:
        with contextlib.closing(self._roster.db):
            try:
                while not (self._stopped.is_set() or self.fault):
                    beat = _QUICK_BEAT if _uptime() < self._quick_until else _LONGEST_BEAT
                    self._listen(_uptime() + min(beat, self._lease / 5))
                    self._beat()
                    self._engine.wake()
            except StoreError as error:
                self.fault = self.fault or str(error)
                self._engine.wake()

    def _listen(self, until: float) -> None:
        while (left := until - _uptime()) > 0:
            if senders := set(self._roster.db.notices(left)):
                if senders != {str(self._node)}:
                    self.has_news = True
                    self._engine.wake()
                time.sleep(_NEWS_EVERY)
