"""The hosts that this node may send requests to."""

import math
from collections.abc import Collection, Container

from crawld.cluster.roster import Roster
from crawld.engine.clock import Clock
from crawld.engine.coordination import COOL_OFF

_LEAST_TENURE = 3.0  # or two nodes that both ask for a host would do nothing but pass it on


class Leases:
    """Owns the hosts that this node holds, and those that it is giving up."""

    def __init__(self, roster: Roster, node: int, clock: Clock) -> None:
        self._roster = roster
        self._clock = clock
        self.node = node
        self.held: dict[str, float] = {}  # since when
        self.strangers: dict[int, list[int]] = {}  # by job, the nodes that do not run it, and must be asked for hosts
        self.shunned: set[int] = set()  # jobs whose hosts are better off with other nodes
        self._leaving: set[str] = set()
        self._cooling: dict[str, float] = {}

    def take(self, job: int, names: Collection[str], due_by: float = math.inf, *, insist: bool = False) -> set[str]:
        """Those of the hosts that are this node's, or now become so. To `insist` is to ask any holder to let go."""
        now = self._clock.now()
        missing = {name for name in names if name not in self.held and (insist or self._cooling.get(name, 0) < now)}
        if missing and (insist or job not in self.shunned):
            self.held |= dict.fromkeys(self._roster.take(self.node, job, missing, due_by, insist=insist), now)
            if (refused := missing - self.held.keys()) and (insist or self.strangers.get(job)):
                self._roster.ask_for(self.node, refused, None if insist else self.strangers[job])
        return {name for name in names if name in self.held and name not in self._leaving}

    def wanted(self) -> list[str]:
        """Those that it should let go of for another node."""
        latest = self._clock.now() - _LEAST_TENURE
        return [name for name in self._roster.wanted(self.node) if self.held.get(name, math.inf) < latest]

    def counts(self) -> dict[tuple[int, int], int]:
        return self._roster.counts()

    def leave(self, name: str) -> None:
        """It goes back once its requests have ended."""
        self._leaving.add(name)

    def give_back(self, in_use: Container[str]) -> set[str]:
        """Within a transaction. Call `gave_back` with the result when that has committed."""
        if unused := {name for name in self.held if name not in in_use}:
            self._roster.give_back(self.node, unused)
        return unused

    def gave_back(self, names: set[str]) -> None:
        now = self._clock.now()
        self._cooling = {name: until for name, until in self._cooling.items() if until > now}
        self._cooling |= dict.fromkeys(names & self._leaving, now + COOL_OFF)
        self._leaving -= names
        for name in names:
            del self.held[name]
