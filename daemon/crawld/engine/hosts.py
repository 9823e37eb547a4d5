"""The hosts that are in use, whose timers all jobs share. The others are on disk."""

from collections.abc import Collection, Mapping
from copy import copy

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
        self.last_start = record.due - record.wait
        self.least_gap = 0.0  # of the strictest job at the last request
        self.backed_off_at = 0.0


class Hosts:
    def __init__(self, store: Writer) -> None:
        self._store = store
        self._own: Mapping[str, HostSettings] = {}
        self._active: dict[str, HostState] = {}
        self._touched: dict[str, HostState] = {}
        self.unclean_start: float | None = None

    def set_own_paces(self, own: Mapping[str, HostSettings]) -> None:
        self._own = own
        for name, host in self._active.items():
            host.own = own.get(name)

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

    def touch(self, host: HostState) -> None:
        self._touched[host.record.name] = host

    def write(self) -> None:
        if changed := [host for host in self._touched.values() if host.record != host.saved]:
            self._store.save_hosts(host.record for host in changed)

    def committed(self) -> None:
        for host in self._touched.values():
            if host.record != host.saved:
                host.saved = copy(host.record)
        self._touched.clear()

    def release_all(self) -> None:
        """Keeps only the timers that are still to be written."""
        for host in (*self._active.values(), *self._touched.values()):
            host.users = host.in_flight = 0
        self._active.clear()
