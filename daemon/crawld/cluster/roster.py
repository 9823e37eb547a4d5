"""The nodes of a cluster, and the hosts that each has leased. All its times are the database's."""

from collections.abc import Collection
from functools import partial

import msgspec

from crawld.model.records import NodeFacts
from crawld.store.postgres import NODE_LOCKS, Postgres

_WANTED_FOR = 3.0


class Roster:
    """A connection, and what a node does to the cluster's tables through it."""

    def __init__(self, database: Postgres) -> None:
        self.db = database

    # Nodes. They join and leave within a writing transaction, which is what fences their commits.

    def join(self, node: int, name: str, lease: float, facts: NodeFacts) -> bool:
        """False if the name is taken."""
        return bool(
            self.db.change("join", node=node, name=name, lease=lease, facts=msgspec.json.encode(facts).decode())
        )

    def remove(self, node: int | None, name: str | None, now: float) -> list[str]:
        """Removes the node, one of that name which is no longer connected, and all that have lapsed.

        Each of their hosts waits its delay, since a request may have gone out just now.
        """
        names = [removed for (removed,) in self.db.rows("remove_nodes", node=node, name=name, locks=NODE_LOCKS)]
        self.db.change("free_orphaned_hosts", now=now)
        return names

    def is_alive(self, node: int) -> bool:
        return bool(self.db.value("is_alive", node=node))

    # On a connection of their own

    def attend(self, node: int) -> None:
        # A renewal that a crash of the server loses does no harm: then every node joins anew.
        self.db.execute(f"SELECT pg_advisory_lock({NODE_LOCKS}, {node}); LISTEN crawld; SET synchronous_commit = 0")

    def renew(self, node: int, lease: float, facts: NodeFacts) -> bool:
        """A lease that has lapsed cannot be renewed."""
        return bool(self.db.change("renew", node=node, lease=lease, facts=msgspec.json.encode(facts).decode()))

    # Hosts

    def take(self, node: int, job: int, names: Collection[str], due_by: float, *, insist: bool) -> list[str]:
        """Leases those that are free. To `insist` is to take one in backoff, or that another node has asked for."""
        wanted = sorted(names)  # so that two nodes' inserts cannot wait for each other
        second = self.db.second_connection  # a lease holds whatever becomes of a transaction that is open
        add = partial(second.rows, "add_hosts", names=wanted)
        lease = partial(second.rows, "lease_hosts", names=wanted, insist=insist, due_by=due_by, node=node, job=job)
        _, rows = second.together([add, lease])
        return [name for (name,) in rows]

    def ask_for(self, node: int, names: Collection[str], holders: list[int] | None) -> None:
        """Asks those holders, or any, to let go. For a moment the hosts are then kept for this node."""
        of_whom = {"of_any": holders is None, "holders": holders or []}
        self.db.second_connection.send("ask_for_hosts", node=node, seconds=_WANTED_FOR, names=list(names), **of_whom)

    def offer(self, node: int, names: Collection[str], recipient: int) -> None:
        """When they are given back, they are kept for that node for a moment."""
        self.db.send("offer_hosts", node=node, names=list(names), recipient=recipient, seconds=_WANTED_FOR)

    def give_back(self, node: int, names: Collection[str]) -> None:
        """Within the transaction that writes their timers."""
        self.db.send("give_back_hosts", names=list(names), node=node)

    def wanted(self, node: int) -> list[str]:
        return [name for (name,) in self.db.rows("wanted_hosts", node=node)]

    def counts(self) -> dict[tuple[int, int], int]:
        """How many hosts each node has leased for each job."""
        return {(node, job): count for node, job, count in self.db.rows("lease_counts")}
