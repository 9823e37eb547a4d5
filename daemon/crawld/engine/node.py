"""This daemon as one of a cluster: it joins, takes its share of hosts and jobs, and leaves."""

import contextlib
import math
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

import structlog

from crawld.engine.heartbeat import LAPSED, Heartbeat
from crawld.engine.job import ActiveJob
from crawld.engine.leases import Leases
from crawld.errors import BusyError
from crawld.model.records import NodeFacts
from crawld.store import opening, roster
from crawld.store.database import AwayError
from crawld.store.roster import Roster
from crawld.version import VERSION

if TYPE_CHECKING:
    from crawld.engine.crawl import Crawl
    from crawld.store.postgres import Postgres

log = structlog.get_logger()

_SHARE_EVERY = 0.5
_SLACK = 1.05  # counts waver, and each handover costs a connection and a robots.txt
_CLOCK_EVERY = 60.0
_CLOCK_JUMP = 1.0


class Node:
    def __init__(self, crawl: "Crawl") -> None:
        self.name = crawl.config.daemon.node_name
        self.id: int | None = None
        self.wake: Callable[[], None] = lambda: None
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
            self._heartbeat = Heartbeat(own, number, self._lease, facts, lambda: self.wake())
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
        crawl.next_retry = 0.0
        for job in crawl.fetching_jobs:
            crawl.frontier.look_again(job, crawl.clock.now())

    # Being one

    @property
    def may_send(self) -> bool:
        return self._heartbeat is not None and self._heartbeat.is_safe

    def fence(self) -> None:
        """At the start of a transaction. Leases pass on only within one, so the answer holds until its end."""
        if self._heartbeat and self.id and not self._roster.is_alive(self.id):
            raise AwayError(LAPSED)

    def publish(self, facts: NodeFacts) -> None:
        if self._heartbeat:
            self._heartbeat.facts = facts

    def tend(self, sending: list[ActiveJob]) -> None:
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
                    self.settle_keeper(job)
        if (now := crawl.clock.now()) >= self._share_at:
            self._share_at = now + _SHARE_EVERY
            self._share(heartbeat, sending, now)
        if now >= self._clock_at:
            self._clock_at = now + _CLOCK_EVERY
            if abs(crawl.set_clock()) > _CLOCK_JUMP:
                raise AwayError("the database's clock has jumped")

    def _keeper_of(self, job: ActiveJob) -> int | None:
        if self._crawl.is_kept_elsewhere(job):
            return job.record.keeper
        return self.id if job.identity else None

    def settle_keeper(self, job: ActiveJob, *, insist: bool = False) -> None:
        """Within a transaction: keeps a job that it runs and no other node keeps, or lets go of one."""
        if (keeper := self.id if insist else self._keeper_of(job)) != job.record.keeper:
            job.record.keeper, job.chore, job.has_intake = keeper, None, True

    def _share(self, heartbeat: Heartbeat, sending: list[ActiveJob], now: float) -> None:
        """Lets go of the hosts that it does not use, that others ask for, and that exceed its share."""
        crawl = self._crawl
        assert self.id and crawl.news
        others = [m for m in heartbeat.members if m.id != self.id and m.id in crawl.news.members]
        if others and crawl.hosts.leases and crawl.hosts.leases.held:
            shares, threads = self._roster.shares(), crawl.config.daemon.threads
            surplus = [host for name in self._roster.wanted(self.id) if (host := crawl.hosts.active(name))]
            in_use = {lane.host for job in sending for lane in crawl.frontier.lanes(job)}
            for job in crawl.jobs.values():
                mine = list(dict.fromkeys(lane.host for lane in crawl.frontier.lanes(job) if not lane.host.is_leaving))
                if job not in sending:
                    surplus += [host for host in mine if host not in in_use]
                    continue
                able = [m for m in others if job.name in m.facts.rates and not m.facts.trouble]
                total = sum(shares.get((node, job.id), 0) for node in (self.id, *(m.id for m in able)))
                share = math.ceil(total * threads / (threads + sum(m.facts.threads for m in able)))
                if able and min(len(mine), shares.get((self.id, job.id), 0)) > _SLACK * share:
                    surplus += mine[share:]
            for host in surplus:
                crawl.frontier.give_up(host, now)
        if crawl.hosts.has_spare_leases:
            with crawl.transaction():
                pass  # each one gives them back
