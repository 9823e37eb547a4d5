"""The nodes of a cluster, and the hosts that each has leased. All its times are the database's."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import msgspec

from crawld.model.records import Member, NodeFacts
from crawld.store.database import Database

if TYPE_CHECKING:
    from crawld.store.postgres import Postgres

_ALIVE = "expires > clock_timestamp()"
_IN = "clock_timestamp() + make_interval(secs => ?)"
_NAME_LOCKS = 0x43524C45  # each node holds the one of its id for as long as it is connected
_WANTED_FOR = 3.0


def members(database: Database) -> list[Member]:
    """Also those whose leases have lapsed, until a node takes their hosts back."""
    if not database.is_shared:
        return []
    query = """SELECT id, name, extract(epoch FROM joined)::float8,
        extract(epoch FROM expires - clock_timestamp())::float8, (SELECT count(*) FROM hosts WHERE node = nodes.id),
        facts FROM nodes ORDER BY name"""
    return [
        Member(number, name, joined_at, left, hosts, msgspec.json.decode(facts, type=NodeFacts))
        for number, name, joined_at, left, hosts, facts in database.rows(query)
    ]


def holders(database: Database, hosts: list[str]) -> dict[str, str]:
    """The name of each one's node, for those that are leased."""
    query = "SELECT hosts.name, nodes.name FROM hosts JOIN nodes ON nodes.id = node WHERE hosts.name IN ANY?"
    return dict(database.rows(query, hosts)) if database.is_shared else {}


def announce(database: Database, sender: int | None) -> None:
    """The other nodes hear of it when the transaction commits."""
    database.rows("SELECT 1 FROM pg_notify('crawld', ?)", str(sender))


def member_ids(database: Database) -> set[int]:
    return {number for (number,) in database.rows("SELECT id FROM nodes")}


class Roster:
    def __init__(self, database: "Postgres") -> None:
        self.db = database

    # Nodes. They join and leave within a writing transaction, which is what fences their commits.

    def join(self, node: int, name: str, lease: float, facts: NodeFacts) -> bool:
        """False if the name is taken."""
        query = f"INSERT INTO nodes VALUES (?, ?, clock_timestamp(), {_IN}, ?) ON CONFLICT DO NOTHING"
        return bool(self.db.change(query, node, name, lease, msgspec.json.encode(facts).decode()))

    def remove(self, node: int | None, name: str | None, now: float) -> list[str]:
        """Removes the node, one of that name which is no longer connected, and all that have lapsed.

        Each of their hosts waits its delay, since a request may have gone out just now.
        """
        query = f"""DELETE FROM nodes WHERE id = ? OR NOT {_ALIVE}
            OR CASE WHEN name = ? THEN pg_try_advisory_xact_lock({_NAME_LOCKS}, id::int) END RETURNING name"""
        names = [removed for (removed,) in self.db.rows(query, node, name)]
        query = """UPDATE hosts SET node = NULL, due = greatest(due, ? + gap), wait = greatest(due - ?, gap)
            WHERE node IS NOT NULL AND node NOT IN (SELECT id FROM nodes)"""
        self.db.rows(query, now, now)
        return names

    def is_alive(self, node: int) -> bool:
        return bool(self.db.value(f"SELECT 1 FROM nodes WHERE id = ? AND {_ALIVE}", node))

    # On a connection of their own

    def attend(self, node: int) -> None:
        # A renewal that a crash of the server loses does no harm: then every node joins anew.
        self.db.run_script(f"SELECT pg_advisory_lock({_NAME_LOCKS}, {node}); LISTEN crawld; SET synchronous_commit = 0")

    def renew(self, node: int, lease: float, facts: NodeFacts) -> bool:
        """A lease that has lapsed cannot be renewed."""
        query = f"UPDATE nodes SET expires = {_IN}, facts = ? WHERE id = ? AND {_ALIVE}"
        return bool(self.db.change(query, lease, msgspec.json.encode(facts).decode(), node))

    # Hosts

    def take(self, node: int, job: int, names: Collection[str], due_by: float, *, insist: bool) -> list[str]:
        """Leases those that are free. To `insist` is to take one that rests, or that another node has asked for."""
        wanted = sorted(names)  # so that two nodes' inserts cannot wait for each other
        query = """INSERT INTO hosts SELECT new, 0, 0, 0, 0, 0, 0, 0, 0, NULL, FALSE FROM unnest(?::text[]) AS new
            WHERE NOT EXISTS (SELECT 1 FROM hosts WHERE name = new) ON CONFLICT DO NOTHING"""
        self.db.rows(query, wanted)
        query = f"""WITH free AS MATERIALIZED (
                SELECT name FROM hosts WHERE name IN ANY? AND node IS NULL AND (? OR (due + 0 <= ? AND NOT paused
                    AND (wanted_by IS NULL OR wanted_by = ? OR wanted_until < clock_timestamp())))
                FOR UPDATE SKIP LOCKED)
            UPDATE hosts SET node = ?, leased_for = ?, wanted_by = NULL, wanted_until = NULL
            FROM free WHERE hosts.name = free.name
            AND EXISTS (SELECT 1 FROM nodes WHERE id = ? AND {_ALIVE} FOR KEY SHARE) RETURNING hosts.name"""
        return [name for (name,) in self.db.rows(query, wanted, insist, due_by, node, node, job, node)]

    def ask_for(self, node: int, names: Collection[str], holders: list[int] | None) -> None:
        """Asks those holders, or any, to let go. For a moment the hosts are then kept for this node."""
        query = f"""UPDATE hosts SET wanted_by = ?, wanted_until = {_IN} WHERE name IN (
            SELECT name FROM hosts WHERE name IN ANY? AND node != ? AND (? OR node + 0 IN ANY?)
            FOR UPDATE SKIP LOCKED)"""
        self.db.rows(query, node, _WANTED_FOR, list(names), node, holders is None, holders or [])

    def give_back(self, node: int, names: Collection[str]) -> None:
        """Within the transaction that writes their timers."""
        self.db.rows("UPDATE hosts SET node = NULL WHERE name IN ANY? AND node + 0 = ?", list(names), node)

    def wanted(self, node: int) -> list[str]:
        query = "SELECT name FROM hosts WHERE node = ? AND wanted_until > clock_timestamp()"
        return [name for (name,) in self.db.rows(query, node)]

    def counts(self) -> dict[tuple[int, int], int]:
        """How many hosts each node has leased for each job."""
        query = "SELECT node, leased_for, count(*) FROM hosts WHERE node IS NOT NULL GROUP BY 1, 2"
        return {(node, job): count for node, job, count in self.db.rows(query)}
