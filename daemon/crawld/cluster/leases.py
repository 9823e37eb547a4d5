"""The hosts that this node may send requests to."""

import math
from collections.abc import Collection, Container, Mapping
from functools import partial

from crawld.cluster.roster import Roster
from crawld.engine.clock import Clock
from crawld.engine.coordinator import COOL_OFF

_LEAST_TENURE = 3.0  # or two nodes that both ask for a host would do nothing but pass it on
_FACTS_LAG = 2.5  # a node that has just begun a job is not known to run it for a beat or two


class Leases:
    """Owns the hosts that this node holds, and those that it is giving up."""

    def __init__(self, roster: Roster, node: int, clock: Clock) -> None:
        self._roster = roster
        self._clock = clock
        self.node = node
        self.held: dict[str, float] = {}  # since when
        self.shunned: set[int] = set()  # jobs whose hosts are better off with other nodes
        self._strangers: dict[tuple[int, int], float] = {}  # a job and a node that does not run it, and since when
        self._leaving: dict[str, int | None] = {}  # with the node that each is for
        self._newly_taken: set[str] = set()  # the open transaction's snapshot may not show that they are held
        self._unused: set[str] = set()  # that go back with the open transaction
        self._cooling: dict[str, float] = {}

    def take(self, job: int, names: Collection[str], due_by: float = math.inf, *, insist: bool = False) -> set[str]:
        """Those of the hosts that are this node's, or now become so. To `insist` is to ask any holder to let go."""
        now = self._clock.now()
        missing = {name for name in names if name not in self.held and (insist or self._cooling.get(name, 0) < now)}
        if missing and (insist or job not in self.shunned):
            taken = self._roster.take(self.node, job, missing, due_by, insist=insist)
            self.held |= dict.fromkeys(taken, now)
            self._newly_taken.update(taken)
            holders = None if insist else self._strangers_to(job)
            if (refused := missing - self.held.keys()) and (insist or holders):
                self._roster.ask_for(self.node, refused, holders)
        return {name for name in names if name in self.held and name not in self._leaving and name not in self._unused}

    def note_strangers(self, pairs: set[tuple[int, int]]) -> None:
        """Of a job and a node that does not run it. Such a node shares no hosts out for it, and must be asked."""
        self._strangers = {pair: self._strangers.get(pair, self._clock.now()) for pair in pairs}

    def _strangers_to(self, job: int) -> list[int]:
        latest = self._clock.now() - _FACTS_LAG
        return [node for (its_job, node), since in self._strangers.items() if its_job == job and since <= latest]

    def stats(self) -> tuple[list[str], dict[tuple[int, int], int]]:
        """The hosts that it should let go of for another node, and how many each node has for each job."""
        roster, latest = self._roster, self._clock.now() - _LEAST_TENURE
        wanted, counts = roster.db.together([partial(roster.wanted, self.node), roster.counts])
        return [name for name in wanted if name not in self._leaving and self.held.get(name, math.inf) < latest], counts

    def leave(self, recipients: Mapping[str, int | None]) -> None:
        """Each host goes back once its requests have ended: for that node, or for any."""
        self._leaving |= recipients

    def offer(self) -> None:
        """Again and again, since a request may outlast an offer."""
        for recipient in set(filter(None, self._leaving.values())):
            self._roster.offer(self.node, [name for name, to in self._leaving.items() if to == recipient], recipient)

    def begin(self) -> None:
        """Before each transaction."""
        self._newly_taken, self._unused = set(), set()

    def choose_unused(self, in_use: Container[str]) -> None:
        """When a transaction has their timers. They cannot be taken up again while it lasts."""
        self._unused = {name for name in self.held if name not in in_use} - self._newly_taken

    def give_back(self) -> bool:
        """Within that transaction. False if there is none. Call `gave_back` when it has committed."""
        if self._unused:
            self._roster.give_back(self.node, self._unused)
        return bool(self._unused)

    def gave_back(self) -> None:
        now = self._clock.now()
        self._cooling = {name: until for name, until in self._cooling.items() if until > now}
        self._cooling |= dict.fromkeys(self._unused & self._leaving.keys(), now + COOL_OFF)
        for name in self._unused:
            del self.held[name]
            self._leaving.pop(name, None)
        self._unused = set()
