"""This daemon as one of a cluster: it joins, keeps up with the others, keeps jobs, and leaves."""

import contextlib
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

import structlog

from crawld.engine import sharing
from crawld.engine.heartbeat import LAPSED, Heartbeat
from crawld.engine.job import ActiveJob
from crawld.engine.leases import Leases
from crawld.errors import BusyError
from crawld.model.records import Member, NodeFacts
from crawld.store import opening, roster
from crawld.store.database import AwayError
from crawld.store.roster import Roster
from crawld.version import VERSION

if TYPE_CHECKING:
    from crawld.engine.crawl import Crawl
    from crawld.store.postgres import Postgres

log = structlog.get_logger()

_SHARE_EVERY = 0.5
_CLOCK_EVERY = 60.0
_CLOCK_JUMP = 1.0


class Node:
    def __init__(self, crawl: "Crawl") -> None:
        self.name = crawl.config.daemon.node_name
        self.id: int | None = None
        self.wake: Callable[[], None] = lambda: None
        self.on_keeping: Callable[[ActiveJob], None] = lambda _: None  # within the transaction
        self.may_keep = True
        self._crawl = crawl
        self._lease = crawl.config.daemon.lease
        self._roster = Roster(cast("Postgres", crawl.store.db))
        self._heartbeat: Heartbeat | None = None
        self._share_at = self._clock_at = 0.0

    # Joining and leaving

    def join(self) -> None:
        """Waits for the lease of a node of the same name, whose machine may have lost power."""
        patience = time.monotonic() + self._lease + 1
        while not self._try_to_join():
            if time.monotonic() > patience:
                raise BusyError(f"another running node is named {self.name}; give each its own `node`")
            time.sleep(0.2)

    def _try_to_join(self) -> bool:
        crawl = self._crawl
        facts = NodeFacts(VERSION, os.getpid(), crawl.config.daemon.threads)
        with crawl.transaction():
            self._remove(self.id, self.name)
            number = crawl.store.next_id("nodes")
            has_joined = self._roster.join(number, self.name, self._lease, facts)
            self._note_members()
        if has_joined:
            self.id = number
            own = Roster(opening.connect(crawl.config.daemon, writable=True))
            self._heartbeat = Heartbeat(own, number, self._lease, facts, lambda: self.wake(), self._roster.db.sever)
            crawl.hosts.leases = Leases(self._roster, number, crawl.clock)
            self._share_at = self._clock_at = 0.0
            log.info("joined", node=self.name, nodes=len(self._heartbeat.members))
        return has_joined

    def drop_out(self) -> None:
        """Stops renewing the lease."""
        if self._heartbeat:
            self._heartbeat.stop()
        self._heartbeat = None

    def rejoin(self) -> None:
        """As a new node that knows only what the store holds. Raises AwayError while that is too early."""
        self.drop_out()
        self._roster.db.reconnect()
        self._crawl.set_clock()
        self._crawl.read_store()
        if not self._try_to_join():
            raise AwayError(f"another node is named {self.name}")
        with self._crawl.transaction():
            self._crawl.store.clamp_timers(self._crawl.clock.now())

    def leave(self) -> None:
        """Passes its hosts on at once. If it cannot, they pass on when the lease lapses."""
        was_member = self._heartbeat is not None
        self.drop_out()
        if was_member:
            store = self._crawl.store
            with contextlib.suppress(AwayError), store.transaction():  # nothing of what is in memory
                self._roster.remove(self.id, None, self._crawl.clock.now())
                assert self._crawl.news
                self._crawl.news.tell(["members"], self.id)

    def _remove(self, node: int | None, name: str | None) -> None:
        for removed in self._roster.remove(node, name, self._crawl.clock.now()):
            if removed != self.name:
                log.warning("node_lost", node=removed)

    def _note_members(self) -> None:
        crawl = self._crawl
        assert crawl.news
        crawl.news.members = roster.member_ids(crawl.store.db)
        crawl.tell("members")
        for job in crawl.fetching_jobs:
            crawl.frontier.look_again(job, crawl.clock.now())

    # Being one

    @property
    def may_send(self) -> bool:
        return self._heartbeat is not None and self._heartbeat.is_safe

    @property
    def _peers(self) -> list[Member]:
        known = self._heartbeat.members if self._heartbeat else []
        return [m for m in known if m.id != self.id and self._crawl.news and m.id in self._crawl.news.members]

    @property
    def has_able_peers(self) -> bool:
        return any(sharing.able(self._peers, job) for job in self._crawl.fetching_jobs)

    def is_up(self, name: str | None) -> bool:
        return any(member.name == name and member.lease_left > 0 for member in roster.members(self._roster.db))

    def fence(self) -> None:
        """At the start of a transaction. Leases pass on only within one, so the answer holds until its end."""
        if self._heartbeat and self.id and not self._roster.is_alive(self.id):
            raise AwayError(LAPSED)

    @property
    def fault(self) -> str | None:
        return self._heartbeat.fault if self._heartbeat else None

    def publish(self, facts: NodeFacts) -> None:
        if self._heartbeat:
            self._heartbeat.facts = facts

    def tend(self, sending: list[ActiveJob], *, is_cut_off: bool) -> None:
        """At each turn of the engine."""
        crawl, heartbeat = self._crawl, self._heartbeat
        assert heartbeat and crawl.news
        if heartbeat.fault:
            raise AwayError(heartbeat.fault)
        if heartbeat.has_news:
            heartbeat.has_news = False
            crawl.catch_up()
        if any(member.lease_left <= 0 and member.id in crawl.news.members for member in heartbeat.members):
            with crawl.transaction():
                self._remove(None, None)
                self._note_members()
            heartbeat.members = [member for member in heartbeat.members if member.lease_left > 0]
        if any(self._keeper_of(job) != job.record.keeper for job in crawl.jobs.values()):
            with crawl.transaction():
                for job in crawl.jobs.values():
                    if self.settle_keeper(job):
                        self.on_keeping(job)
        if (now := crawl.clock.now()) >= self._share_at:
            self._share_at = now + _SHARE_EVERY
            sharing.share(crawl, self._peers, sending, is_cut_off=is_cut_off)
        if now >= self._clock_at:
            self._clock_at = now + _CLOCK_EVERY
            if abs(crawl.set_clock()) > _CLOCK_JUMP:
                raise AwayError("the database's clock has jumped")

    def _keeper_of(self, job: ActiveJob) -> int | None:
        if self._crawl.is_kept_elsewhere(job):
            return job.record.keeper
        return self.id if job.identity and self.may_keep else None

    def settle_keeper(self, job: ActiveJob, *, insist: bool = False) -> bool:
        """Within a transaction: keeps a job that no other node keeps, or lets go of one. True if it now begins to."""
        if (keeper := self.id if insist else self._keeper_of(job)) == job.record.keeper:
            return False
        job.record.keeper, job.chore, job.has_intake = keeper, None, True
        return keeper is not None
