"""This daemon as one of a cluster: it joins, keeps up with the others, keeps jobs, and leaves."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from typing import cast

import structlog

from crawld.cluster import balance
from crawld.cluster.heartbeat import LAPSED, Heartbeat, Pulse
from crawld.cluster.leases import Leases
from crawld.cluster.peers import Peers
from crawld.cluster.roster import Roster
from crawld.engine.clock import Clock
from crawld.engine.commands import Command, Commit, SettleLeaders
from crawld.engine.coordinator import Situation
from crawld.engine.events import Event, HostsWanted
from crawld.engine.jobs.job import ActiveJob
from crawld.exceptions import BusyError
from crawld.model.records import Job, Member, NodeFacts
from crawld.settings.schema import DaemonSettings
from crawld.store import connection
from crawld.store.errors import AwayError
from crawld.store.postgres import Postgres
from crawld.store.writer import Store, Transaction
from crawld.version import VERSION

log = structlog.get_logger()

_SHARE_EVERY = 0.5
_FACTS_EVERY = 0.25
_NEWS_EVERY = 0.25
_CLOCK_EVERY = 60.0
_CLOCK_JUMP = 1.0


class Node(Peers):
    """Owns this daemon's membership, with its heartbeat and its leases."""

    node_name: str

    def __init__(self, store: Store, clock: Clock, location: DaemonSettings) -> None:
        super().__init__(store, clock)
        self.node_name = location.node_name
        self._location = location
        self._roster = Roster(cast(Postgres, store.db))
        self._leases = Leases(self._roster, 0, clock)
        self._is_sending = False
        self._tended_at: float | None = None
        self._heartbeat: Heartbeat | None = None
        self._wake: Callable[[], None] = lambda: None
        self._may_keep = True
        self._share_at = self._clock_at = self._facts_at = 0.0

    # Joining and leaving

    def join(self) -> None:
        """Waits for the lease of a node of the same name, whose machine may have lost power."""
        patience = time.monotonic() + self._location.lease + 1
        while not self._try_to_join():
            if time.monotonic() > patience:
                raise BusyError(f"another running node is named {self.node_name}; give each its own `node`")
            time.sleep(0.2)

    def _try_to_join(self) -> bool:
        facts, lease = NodeFacts(VERSION, os.getpid(), self._location.threads), self._location.lease
        with self._store.write() as tx:
            self._remove(tx, self.node_id, self.node_name)
            number = tx.ids.next_id("nodes")
            has_joined = self._roster.join(number, self.node_name, lease, facts)
            self._read_members()
        if has_joined:
            self.node_id = self._roster.db.part = number
            own = Roster(cast(Postgres, connection.connect(self._location, writable=True)))
            engine = Pulse(lambda: self._wake(), self._silent_for, self._roster.db.sever)
            self._heartbeat = Heartbeat(own, number, lease, facts, engine)
            self._leases = Leases(self._roster, number, self._clock)
            self._share_at = self._clock_at = 0.0
            log.info("joined", node=self.node_name, nodes=len(self._heartbeat.members))
        return has_joined

    def _silent_for(self) -> float:
        """For any thread: since the engine last took a turn or waited for the database."""
        tended_at = self._tended_at
        return 0.0 if tended_at is None else min(time.monotonic() - tended_at, self._roster.db.idle_for)

    def drop_out(self) -> str | None:
        """Stops renewing the lease."""
        heartbeat, self._heartbeat = self._heartbeat, None
        if heartbeat is None:
            return None
        fault = heartbeat.fault
        heartbeat.stop()
        return fault

    def rejoin(self) -> None:
        """As a new node that knows only what the store holds."""
        self.drop_out()
        self._roster.db.reconnect()
        self._store.forget_ids()
        self._start_following()
        if not self._try_to_join():
            raise AwayError(f"another node is named {self.node_name}")
        with self._store.write() as tx:
            tx.clamp_timers(self._clock.now())

    def leave(self) -> None:
        """Passes its hosts on at once. If it cannot, they pass on when the lease lapses."""
        was_member = self._heartbeat is not None
        self.drop_out()
        if was_member:
            with contextlib.suppress(AwayError), self._store.write() as tx:
                self._remove(tx, self.node_id, None)

    def _remove(self, tx: Transaction, node: int | None, name: str | None) -> None:
        """This node learns of it like the others, when it next catches up."""
        for removed in self._roster.remove(node, name, self._clock.now()):
            if removed != self.node_name:
                log.warning("node_lost", node=removed)
        self._tell(tx, ["members"])

    # Hosts and jobs

    @property
    def may_send(self) -> bool:
        return self._heartbeat is not None and self._heartbeat.is_safe

    @property
    def _peers(self) -> list[Member]:
        known = self._heartbeat.members if self._heartbeat else []
        return [member for member in known if member.id != self.node_id and member.id in self._member_ids]

    def has_able_peers(self, job: ActiveJob) -> bool:
        return bool(balance.able(self._peers, job))

    def own(self, name: str) -> str:
        return f"{name}.{self.node_name}"

    def lease(self, job: int, hosts: Collection[str], due_by: float = math.inf, *, insist: bool = False) -> list[str]:
        held = self._leases.take(job, hosts, due_by, insist=insist)
        return [name for name in hosts if name in held]

    def is_leader_of(self, job: Job) -> bool:
        return job.leader == self.node_id

    def writes_files(self, job: Job) -> bool:
        return job.output_node == self.node_name

    def _leader_of(self, job: ActiveJob) -> int | None:
        if self.has_other_leader(job.record):
            return job.record.leader
        return self.node_id if job.is_fetching and self._may_keep else None

    def settle_leader(self, draft: ActiveJob, *, insist: bool = False) -> bool:
        before = draft.record.leader
        draft.record.leader = self.node_id if insist else self._leader_of(draft)
        return draft.record.leader not in (before, None)

    def settle_output_node(self, draft: ActiveJob, *, is_serving: bool) -> None:
        """A daemon waits for the node that has the files. A foreground crawl is asked to write them now."""
        settings, last = draft.settings, draft.record.output_node
        if not is_serving and not any(m.name == last and m.lease_left > 0 for m in self._store.members()):
            last = None
        draft.record.output_node = (settings.output_node or last or self.node_name) if settings.folders else None

    # Around each transaction

    def fence(self, tx: Transaction) -> list[Event]:
        self._leases.begin()
        return super().fence(tx)

    def _require_alive(self) -> None:
        """A node is removed only while no other transaction is open, so it is alive throughout one, or not at all."""
        if self._heartbeat and self.node_id and not self._roster.is_alive(self.node_id):
            raise AwayError(LAPSED)

    def give_back(self, hosts_in_use: Container[str]) -> None:
        self._leases.choose_unused(hosts_in_use)

    def publish(self, tx: Transaction, events: Sequence[Event]) -> None:
        super().publish(tx, events)
        if self._leases.give_back():
            self._tell(tx, ["leases"], self._sender)

    def committed(self) -> None:
        self._leases.gave_back()

    # Around each turn

    def wake_by(self, wake: Callable[[], None]) -> None:
        self._wake = wake

    def announce(self, facts: Callable[[], NodeFacts], *, is_idle: bool) -> None:
        if self._heartbeat and (is_idle or self._clock.monotonic() >= self._facts_at):
            self._facts_at = self._clock.monotonic() + _FACTS_EVERY
            self._heartbeat.facts = facts()

    def next_time(self) -> float:
        return self._caught_up_at + _NEWS_EVERY if self._is_sending and self.has_peers else math.inf

    def tend(self, situation: Callable[[], Situation]) -> Iterator[Event | Command]:
        heartbeat = self._heartbeat
        assert heartbeat
        self._tended_at = time.monotonic()
        if heartbeat.fault:
            raise AwayError(heartbeat.fault)
        if any(member.lease_left <= 0 and member.id in self._member_ids for member in heartbeat.members):
            with self._store.write() as tx:
                self._require_alive()
                self._remove(tx, None, None)
            heartbeat.members = [member for member in heartbeat.members if member.lease_left > 0]
            heartbeat.has_news = True
        present, now = situation(), self._clock.now()
        may_have_news = self.has_peers and any(job.run for job in present.jobs)
        if heartbeat.has_news or now >= self._caught_up_at + (_NEWS_EVERY if may_have_news else _CLOCK_EVERY):
            heartbeat.has_news = False
            yield from self._catch_up()
            present = situation()
        self._may_keep, self._is_sending = present.can_write, bool(present.sending)
        if any(self._leader_of(job) != job.record.leader for job in present.jobs):
            yield SettleLeaders()
        if now >= self._share_at:
            self._share_at = now + _SHARE_EVERY
            yield from self._share(situation())
        if now >= self._clock_at:
            self._clock_at = now + _CLOCK_EVERY
            self._trim_news()
            if abs(self._set_clock()) > _CLOCK_JUMP:
                raise AwayError("the database's clock has jumped")

    def _share(self, situation: Situation) -> Iterator[Event | Command]:
        leases, peers, sending = self._leases, self._peers, situation.sending
        leases.note_strangers({(job.id, p.id) for job in sending for p in peers if job.name not in p.facts.rates})
        leases.shunned = {job.id for job in sending if situation.is_cut_off and balance.able(peers, job)}
        if peers and leases.held and (surplus := balance.surplus(leases, peers, situation)):
            leases.leave(surplus)
            yield HostsWanted(surplus)
        leases.offer()
        if any(name not in situation.hosts_in_use for name in leases.held):
            yield Commit()  # each one gives them back
