"""The hosts that this node may send requests to."""

import math
from collections.abc import Collection, Container

from crawld.engine.clock import Clock
from crawld.store.roster import Roster

# A host that was given up is left to the others for this long. They look each second.
COOL_OFF = 2.0


class Leases:
    def __init__(self, roster: Roster, node: int, clock: Clock) -> None:
        self._roster = roster
        self._node = node
        self._clock = clock
        self.held: set[str] = set()
        self._leaving: set[str] = set()
        self._cooling: dict[str, float] = {}

    def take(self, job: int, names: Collection[str], due_by: float = math.inf, *, insist: bool = False) -> set[str]:
        """Those of the hosts that are this node's, or now become so."""
        now = self._clock.now()
        missing = {name for name in names if name not in self.held and (insist or self._cooling.get(name, 0) < now)}
        if missing:
            self.held.update(self._roster.take(self._node, job, missing, due_by, insist=insist))
        return {name for name in names if name in self.held and name not in self._leaving}

    def leave(self, name: str) -> None:
        """It goes back once its requests have ended."""
        self._leaving.add(name)

    def give_back(self, in_use: Container[str]) -> set[str]:
        """Within a transaction. Call `gave_back` with the result when that has committed."""
        if unused := {name for name in self.held if name not in in_use}:
            self._roster.give_back(self._node, unused)
        return unused

    def gave_back(self, names: set[str]) -> None:
        now = self._clock.now()
        self._cooling = {name: until for name, until in self._cooling.items() if until > now}
        self._cooling |= dict.fromkeys(names & self._leaving, now + COOL_OFF)
        self._leaving -= names
        self.held -= names
