"""The hosts that are in use, whose timers all jobs share. The others are on disk."""

from collections.abc import Collection, KeysView, Mapping
from copy import copy

from crawld.model.records import Host
from crawld.rules import politeness
from crawld.settings.schema import HostSettings
from crawld.store.reader import Reader
from crawld.store.writer import Transaction


class HostState:
    """A host's timers, and the requests that it has out."""

    def __init__(self, record: Host, own: HostSettings | None) -> None:
        self.record = record
        self.saved = copy(record)
        self.own = own
        self.users = 0
        self.in_flight = 0
        self.suspended = 0  # of those, the ones that could not connect and are not settled yet
        self.last_start = record.due - record.wait
        self.least_gap = 0.0  # of the strictest job at the last request
        self.backed_off_at = 0.0
        self.refusals = 0  # untried URLs in a row that were challenged or unavailable
        self.is_leaving = False  # for another node

    @property
    def is_shut(self) -> bool:
        return self.record.paused or self.is_leaving


class Hosts:
    """Owns every HostState, and knows which of their timers are unsaved."""

    def __init__(self, store: Reader) -> None:
        self._store = store
        self._own: Mapping[str, HostSettings] = {}
        self._active: dict[str, HostState] = {}
        self._touched: dict[str, HostState] = {}
        self._saving: list[tuple[HostState, Host]] = []
        self._unclean_start: float | None = None

    @property
    def in_use(self) -> KeysView[str]:
        return self._active.keys()

    def active(self, name: str) -> HostState | None:
        return self._active.get(name)

    def set_own_paces(self, own: Mapping[str, HostSettings]) -> None:
        self._own = own
        for name, host in self._active.items():
            host.own = own.get(name)

    def start_uncleanly(self, now: float) -> None:
        """A request may have gone out just before, so each host first waits its delay."""
        self._unclean_start = now

    def reread_pauses(self) -> None:
        hosts = self._active | self._touched
        for name, stored in self._store.hosts(hosts.keys()).items():
            hosts[name].record.paused = hosts[name].saved.paused = stored.paused

    def acquire(self, names: Collection[str], least_delay: float = 0.0) -> list[HostState]:
        """One for each name, which must have been leased. Each must be given back with `release`."""
        missing = {name for name in names if name not in self._active and name not in self._touched}
        stored = self._store.hosts(missing) if missing else {}
        hosts = []
        for name in names:
            host = self._active.get(name) or self._touched.get(name)
            host = host or self._new(stored.get(name) or Host(name), least_delay)
            self._active[name] = host
            host.users += 1
            hosts.append(host)
        return hosts

    def _new(self, record: Host, least_delay: float) -> HostState:
        host = HostState(record, self._own.get(record.name))
        if self._unclean_start is not None:
            delay = host.own.delay[0] if host.own and host.own.delay else least_delay
            politeness.hold(record, self._unclean_start, max(delay, record.gap))
            host.last_start = max(host.last_start, self._unclean_start)
            host.saved = copy(record)
        return host

    def release(self, host: HostState) -> None:
        host.users -= 1
        if host.users:
            return
        record = host.record
        del self._active[record.name]
        was_sent_late = host.last_start > record.due - record.wait + 1e-4
        if record.gap and was_sent_late:  # whoever has the host next knows only its record
            politeness.hold(record, host.last_start, record.gap)
            self.touch(host)

    def touch(self, host: HostState) -> None:
        self._touched[host.record.name] = host

    def save(self, tx: Transaction) -> None:
        self._saving = [(host, copy(host.record)) for host in self._touched.values() if host.record != host.saved]
        if self._saving:
            tx.save_hosts(record for _, record in self._saving)

    def committed(self) -> None:
        """Their timers may have moved on since `save`."""
        for host, record in self._saving:
            host.saved = record
        self._touched = {name: host for name, host in self._touched.items() if host.record != host.saved}

    def take_unsaved(self, other: "Hosts") -> None:
        """From before a failed write, which must not lift a backoff."""
        for name, host in other._touched.items():
            host.users = host.in_flight = host.suspended = 0
            self._touched[name] = host
