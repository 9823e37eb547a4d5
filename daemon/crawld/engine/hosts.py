"""The hosts that are in use, whose timers all jobs share. The others are on disk."""

import math
from collections.abc import Collection, Mapping
from copy import copy

from crawld.engine.leases import Leases
from crawld.model.records import Host
from crawld.rules import politeness
from crawld.settings.schema import HostSettings
from crawld.store.writer import Writer


class HostState:
    def __init__(self, record: Host, own: HostSettings | None) -> None:
        self.record = record
        self.saved = copy(record)
        self.own = own
        self.users = 0
        self.in_flight = 0
        self.held = 0  # of those, the ones that could not connect and are not settled yet
        self.last_start = record.due - record.wait
        self.least_gap = 0.0  # of the strictest job at the last request
        self.backed_off_at = 0.0
        self.is_leaving = False  # for another node

    @property
    def is_shut(self) -> bool:
        return self.record.paused or self.is_leaving


class Hosts:
    def __init__(self, store: Writer) -> None:
        self._store = store
        self._own: Mapping[str, HostSettings] = {}
        self._active: dict[str, HostState] = {}
        self._touched: dict[str, HostState] = {}
        self.unclean_start: float | None = None
        self.leases: Leases | None = None  # only in a cluster
        self._given_back: set[str] = set()

    def set_own_paces(self, own: Mapping[str, HostSettings]) -> None:
        self._own = own
        for name, host in self._active.items():
            host.own = own.get(name)

    def permitted(
        self, job: int, names: Collection[str], due_by: float = math.inf, *, insist: bool = False
    ) -> Collection[str]:
        """Those that this process may send requests to. Ask before `acquire`, which reads their timers."""
        return self.leases.take(job, names, due_by, insist=insist) if self.leases else names

    def active(self, name: str) -> HostState | None:
        return self._active.get(name)

    @property
    def has_spare_leases(self) -> bool:
        return self.leases is not None and not self.leases.held.keys() <= self._active.keys()

    def reread_pauses(self) -> None:
        hosts = self._active | self._touched
        for name, stored in self._store.hosts(hosts.keys()).items():
            hosts[name].record.paused = hosts[name].saved.paused = stored.paused

    def acquire(self, names: Collection[str], least_delay: float = 0.0) -> list[HostState]:
        """One for each name. Each must be given back with `release`."""
        missing = {name for name in names if name not in self._active and name not in self._touched}
        stored = self._store.hosts(missing) if missing else {}
        hosts = []
        for name in names:
            host = self._active.get(name) or self._touched.get(name)
            if host is None:
                host = HostState(stored.get(name) or Host(name), self._own.get(name))
                if self.unclean_start is not None:  # a request may have gone out just before the crash
                    delay = host.own.delay[0] if host.own and host.own.delay else least_delay
                    politeness.hold(host.record, self.unclean_start, max(delay, host.record.gap))
                    host.last_start = max(host.last_start, self.unclean_start)
                    host.saved = copy(host.record)
            self._active[name] = host
            host.users += 1
            hosts.append(host)
        return hosts

    def release(self, host: HostState) -> None:
        host.users -= 1
        if not host.users:
            del self._active[host.record.name]
            if self.leases and host.record.gap and host.last_start > host.record.due - host.record.wait + 1e-4:
                politeness.hold(host.record, host.last_start, host.record.gap)  # the next node knows only this
                self.touch(host)

    def touch(self, host: HostState) -> None:
        self._touched[host.record.name] = host

    def write(self) -> bool:
        """Returns whether it gave leases back."""
        if changed := [host for host in self._touched.values() if host.record != host.saved]:
            self._store.save_hosts(host.record for host in changed)
        self._given_back = self.leases.give_back(self._active) if self.leases else set()
        return bool(self._given_back)

    def committed(self) -> None:
        for host in self._touched.values():
            if host.record != host.saved:
                host.saved = copy(host.record)
        self._touched.clear()
        if self.leases and self._given_back:
            self.leases.gave_back(self._given_back)

    def release_all(self) -> None:
        """Keeps only the timers that are still to be written. In a cluster, they may be another node's by now."""
        if self.leases:
            self._touched.clear()
            self.leases = None
        for host in (*self._active.values(), *self._touched.values()):
            host.users = host.in_flight = host.held = 0
        self._active.clear()
