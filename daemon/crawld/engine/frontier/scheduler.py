"""Which host queue may send next.

A job has a bounded number in memory, which wait by time and are picked by priority.
"""

import heapq
import itertools
import math
import random
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from crawld.engine.clock import Clock
from crawld.engine.coordinator import COOL_OFF, Coordinator
from crawld.engine.frontier.host_queues import HostQueue, Pace, UrlQueue
from crawld.engine.frontier.hosts import Hosts, HostState
from crawld.engine.frontier.servers import MOST_HOST_QUEUES, Server, Servers
from crawld.engine.frontier.slow_queues import SlowHostQueues
from crawld.engine.jobs.job import ActiveJob
from crawld.model.records import Site
from crawld.rules import health, politeness
from crawld.store.reader import Reader

_FEWEST_HOST_QUEUES = 1000
_HOST_QUEUES_PER_THREAD = 8
_MOST_HOST_QUEUES = 32_768
_LOAD_STEP = 128
_WANTED_A_STEP = 1000
_FIRST = (-(1 << 62), 0)
_HOST_QUEUES_PER_HOST = 8
_UNPARKED_AT_ONCE = 8  # or each request's end would wake the host queues of all jobs on its host
# When other sites wait on disk, a host queue makes room if it must wait this long or has served this many.
_LONG_BACKOFF = 2.0
_TURN = 512
_MOST_IN_ROTATION = 256  # with more host queues than this taking turns, their connections would not be kept


class _Ready(NamedTuple):
    """A host queue whose time has come. The least goes first."""

    priority: int
    needs_handshake: bool
    due: float
    tick: int
    host_queue: HostQueue


class _JobQueues:
    """One job's host queues, and its round through the sites that wait on disk."""

    def __init__(self) -> None:
        self.host_queues: dict[int, HostQueue] = {}
        self.heap: list[tuple[float, int, HostQueue]] = []
        self.ready: list[_Ready] = []
        self.wanted: tuple[int, int] | None = None  # a round starts with the URLs that go before others
        self.in_flight = 0
        self.last_turn = 0
        self.cursor: int | None = None  # None between rounds
        self.next_round = 0.0
        self.round_began = -math.inf
        self.thinned_at = 0.0
        self.elsewhere: set[int] = set()  # sites that other nodes have, as far as this round has found

    def look_again(self, at: float) -> None:
        self.next_round = min(self.next_round, max(at, self.round_began + 1))


class Scheduler:
    """Owns the host queues: which are in memory, and whose turn it is."""

    def __init__(self, store: Reader, hosts: Hosts, clock: Clock, coordinator: Coordinator) -> None:
        self._store = store
        self._hosts = hosts
        self._clock = clock
        self._coordinator = coordinator
        self._capacity = 0
        self._scheduler: dict[ActiveJob, _JobQueues] = {}
        self._reopening: dict[ActiveJob, set[str]] = {}  # the hosts of the host queues that a reset has closed
        self._sharers: dict[HostState, dict[ActiveJob, list[HostQueue]]] = {}
        self._paces: dict[HostState, Counter[Pace]] = {}  # of its host queues whose jobs are running
        self._parked: dict[HostState | Server, dict[HostQueue, None]] = {}  # in line, until a request to it ends
        self._freed: set[HostState | Server] = set()  # those that may have room for more of their parked host queues
        self.in_line: set[ActiveJob] = set()  # they only wait for a busy host, and so cost a turn nothing
        self._busy: dict[ActiveJob, _JobQueues] = {}  # the jobs that have a host queue in a heap
        self._servers = Servers()
        self._slow = SlowHostQueues()
        self._threads = self.host_queue_count = 0
        self._ticks = itertools.count(1)

    def size_for(self, threads: int) -> None:
        self._threads, self._capacity = (
            threads,
            max(_FEWEST_HOST_QUEUES, min(_HOST_QUEUES_PER_THREAD * threads, _MOST_HOST_QUEUES)),
        )

    def _job_queues(self, job: ActiveJob) -> _JobQueues:
        return self._scheduler.get(job) or self._scheduler.setdefault(job, _JobQueues())

    def host_queues(self, job: ActiveJob) -> Collection[HostQueue]:
        return self._job_queues(job).host_queues.values()

    def host_queue(self, job: ActiveJob, site: int) -> HostQueue | None:
        return self._job_queues(job).host_queues.get(site)

    @property
    def reopening_hosts(self) -> set[str]:
        """Those that have lost their host queues only until the next round, and so must not pass to another node."""
        return set().union(*self._reopening.values())

    # Host queues come and go

    def wake(self, job: ActiveJob, sites: Mapping[int, int], now: float) -> None:
        """The sites have new URLs on disk, of that least order."""
        job_queues, absent = self._job_queues(job), []
        self.in_line.discard(job)
        for site, order in sites.items():
            if host_queue := job_queues.host_queues.get(site):
                if order < host_queue.queue.priority:  # so its place in line is another
                    host_queue.is_scheduled = False
                host_queue.queue.has_grown(order)
                self.schedule(host_queue, now)
            elif site in job_queues.elsewhere:
                job_queues.look_again(now + COOL_OFF)
            else:
                absent.append(site)
        room = (
            max(self._capacity - len(job_queues.host_queues), 0) if job.is_fetching and job_queues.cursor is None else 0
        )
        absent.sort(key=sites.__getitem__)
        if job.is_fetching and len(absent) > room:  # what goes before all host queues does not wait for room
            best = (
                min((host_queue.queue.priority for host_queue in job_queues.host_queues.values()), default=0)
                if sites[absent[room]] < 0
                else 0
            )
            room = max(
                room, min(sum(sites[site] < best for site in absent), 2 * self._capacity - len(job_queues.host_queues))
            )
        self._open(job, absent[:room], now, sites)
        if len(absent) > room:
            job_queues.look_again(now)

    def reset(self, job: ActiveJob, now: float) -> None:
        """The job's queues or settings changed on disk, so what is in memory is read again."""
        job_queues = self._job_queues(job)
        self.in_line.discard(job)
        job_queues.heap.clear()
        job_queues.ready.clear()
        for host_queue in list(job_queues.host_queues.values()):
            host_queue.queue.forget()
            host_queue.is_scheduled = False
            if host_queue.is_idle:
                self._reopening.setdefault(job, set()).add(host_queue.site.host)
                self._close(host_queue)
            else:
                self.schedule(host_queue, now)
        job_queues.cursor, job_queues.next_round = None, 0.0

    def look_again(self, job: ActiveJob, now: float) -> None:
        self.in_line.discard(job)
        self._job_queues(job).look_again(now)

    def _host_queues_of(self, host: HostState) -> list[HostQueue]:
        return [host_queue for host_queues in self._sharers.get(host, {}).values() for host_queue in host_queues]

    def let_go(self, host: HostState, now: float) -> None:
        """Closes the host's queues as their requests end, so that another node can have it."""
        host.is_leaving = True
        for host_queue in self._host_queues_of(host):
            self._scheduler[host_queue.job].look_again(now + COOL_OFF)
            self.schedule(host_queue, now)

    def load(self, jobs: list[ActiveJob], now: float, *, may_evict: bool) -> None:
        """For all the jobs that may send."""
        for job in jobs:
            self._step_round(job, now, may_evict=may_evict)
        self._reopening = {
            job: hosts for job, hosts in self._reopening.items() if job in jobs and self._is_filling(job)
        }

    def _is_filling(self, job: ActiveJob) -> bool:
        job_queues = self._job_queues(job)
        return job_queues.cursor is not None and len(job_queues.host_queues) < self._capacity

    def _step_round(self, job: ActiveJob, now: float, *, may_evict: bool) -> None:
        """Takes a step through the sites on disk, if some may be waiting and there is room."""
        job_queues = self._job_queues(job)
        if job_queues.cursor is None:
            if now < job_queues.next_round:
                return
            job_queues.cursor, job_queues.next_round, job_queues.round_began = 0, math.inf, now
            job_queues.wanted = _FIRST
            job_queues.elsewhere.clear()
        if len(job_queues.host_queues) >= self._capacity and now >= job_queues.thinned_at + 1:
            job_queues.thinned_at = now
            if may_evict:
                self._thin(job_queues, now)
        if job_queues.wanted and len(job_queues.host_queues) < self._capacity:
            self._load_wanted(job, job_queues, job_queues.wanted, now)
        if not job_queues.wanted and (room := min(self._capacity - len(job_queues.host_queues), _LOAD_STEP)) > 0:
            found = self._store.ready_sites(job.id, job_queues.cursor, room)
            job_queues.cursor = found[-1] if len(found) == room else None
            # Another node may have queued for it.
            for host_queue in filter(None, map(job_queues.host_queues.get, found)):
                host_queue.queue.has_grown()
                self.schedule(host_queue, now)
            self._open(job, [site for site in found if site not in job_queues.host_queues], now)

    def _load_wanted(self, job: ActiveJob, job_queues: _JobQueues, after: tuple[int, int], now: float) -> None:
        limit = min(self._capacity - len(job_queues.host_queues), _WANTED_A_STEP)
        rows = self._store.wanted_urls(job.id, after, limit)
        # Where all sites fit in memory, the rest of the round brings them in sooner.
        all_fit = rows and after == _FIRST and len(self._store.ready_sites(job.id, 0, self._capacity)) < self._capacity
        job_queues.wanted = rows[-1][:2] if len(rows) == limit and not all_fit else None
        sites = {site: priority for priority, _, site in reversed(rows)}
        self.wake(job, {site: sites[site] for site in sites.keys() & job_queues.host_queues.keys()}, now)
        self._open(job, [site for site in sites if site not in job_queues.host_queues], now, sites)

    def _open(self, job: ActiveJob, ids: list[int], now: float, orders: Mapping[int, int] | None = None) -> None:
        if not ids:
            return
        job_queues = self._job_queues(job)
        sites = self._leased(job, self._store.sites(ids), now)
        hosts = self._hosts.acquire([site.host for site in sites], job.settings.delay[0])
        for site, host in zip(sites, hosts, strict=True):
            if site.run < job.record.last_run:
                health.reset(site)
            host_queue = HostQueue(
                job, site, host, UrlQueue(self._store, site, min((orders or {}).get(site.id, 0), 0)), self._clock
            )
            server = self._servers.of(site)
            would_only_back_off = self._is_crowded(job_queues) and host_queue.ready_at > now + _LONG_BACKOFF
            if host.is_shut:
                self._hosts.release(host)
            elif (
                would_only_back_off
                or self._has_enough_host_queues(job, host)
                or (server and server.host_queues >= MOST_HOST_QUEUES)
            ):
                job_queues.look_again(host_queue.ready_at)
                self._hosts.release(host)
            else:
                job_queues.host_queues[site.id] = host_queue
                self.host_queue_count += 1
                self._slow.open(host_queue)
                _move(host_queue, server)
                self._sharers.setdefault(host, {}).setdefault(job, []).append(host_queue)
                self.schedule(host_queue, now)

    def _is_crowded(self, job_queues: _JobQueues) -> bool:
        return 2 * len(job_queues.host_queues) > self._capacity

    def _leased(self, job: ActiveJob, sites: list[Site], now: float) -> list[Site]:
        job_queues, names = self._job_queues(job), {site.host for site in sites}
        leased = self._coordinator.lease(
            job.id, names, now + _LONG_BACKOFF if self._is_crowded(job_queues) else math.inf
        )
        if len(leased) < len(names):
            job_queues.look_again(now + COOL_OFF)
            room = max(_MOST_HOST_QUEUES - len(job_queues.elsewhere), 0)
            job_queues.elsewhere.update([site.id for site in sites if site.host not in leased][:room])
        return [site for site in sites if site.host in leased]

    def _has_enough_host_queues(self, job: ActiveJob, host: HostState) -> bool:
        """So that a domain of a thousand subdomains does not crowd the others out."""
        mine = [
            host_queue for host_queue in self._sharers.get(host, {}).get(job, ()) if host_queue.site.health == "healthy"
        ]
        return len(mine) >= max(_HOST_QUEUES_PER_HOST, mine[0].per_host if mine else 0)

    def _thin(self, job_queues: _JobQueues, now: float) -> None:
        held = [host_queue for host_queue in job_queues.host_queues.values() if self._slow.is_held(host_queue)]
        surplus = set(held[self._capacity // 4 :])
        for host_queue in list(job_queues.host_queues.values()):
            if host_queue.is_idle and (
                host_queue.served >= _TURN or host_queue.ready_at > now + _LONG_BACKOFF or host_queue in surplus
            ):
                job_queues.look_again(host_queue.ready_at)
                self._close(host_queue)
        job_queues.heap = [entry for entry in job_queues.heap if not entry[2].is_closed]
        job_queues.ready = [entry for entry in job_queues.ready if not entry.host_queue.is_closed]
        heapq.heapify(job_queues.heap)
        heapq.heapify(job_queues.ready)

    def _close(self, host_queue: HostQueue) -> None:
        host_queue.is_closed = True
        self.host_queue_count -= 1
        self._slow.close(host_queue)
        _move(host_queue, None)
        del self._scheduler[host_queue.job].host_queues[host_queue.site.id]
        self._count_pace(host_queue, None)
        sharers = self._sharers[host_queue.host]
        sharers[host_queue.job].remove(host_queue)
        if not sharers[host_queue.job]:
            del sharers[host_queue.job]
        if not sharers:
            del self._sharers[host_queue.host]
            self._paces.pop(host_queue.host, None)
            self._parked.pop(host_queue.host, None)
        self._hosts.release(host_queue.host)

    # Turns

    def schedule(self, host_queue: HostQueue, now: float) -> None:
        """Gives the host queue its next turn, or closes it if it has nothing left."""
        if host_queue.is_closed:
            return
        job, host_queue.is_parked = host_queue.job, False
        self.in_line.discard(job)
        self._count_pace(host_queue, host_queue.pace if job.is_fetching and job.run and not job.record.paused else None)
        if host_queue.is_checking:
            return
        if host_queue.host.is_shut or host_queue.queue.is_empty:
            if host_queue.is_idle:
                self._close(host_queue)
        elif not host_queue.is_scheduled:
            host_queue.is_scheduled = True
            job_queues = self._busy[job] = self._scheduler[job]
            heapq.heappush(job_queues.heap, (max(host_queue.ready_at, now), next(self._ticks), host_queue))

    def hurry(self, host: HostState, now: float) -> None:
        """Some of its host queues may be ready sooner than they were scheduled for."""
        for host_queue in self._host_queues_of(host):
            if host_queue.ready_at <= now:
                host_queue.is_scheduled = False
                self.schedule(host_queue, now)

    def next_host_queue(self, may_send: Callable[[ActiveJob], bool], now: float) -> HostQueue | None:
        """A host queue that may send now, of the job with the fewest requests out. Schedule it again afterwards."""
        self._wake_the_slow(now)
        if (host_queue := self._next_scheduled(may_send, now)) or not self._freed:
            return host_queue
        freed, self._freed = self._freed, set()
        for each in freed:
            self.unpark(each, now)
        return self._next_scheduled(may_send, now)

    def _next_scheduled(self, may_send: Callable[[ActiveJob], bool], now: float) -> HostQueue | None:
        self._busy = {job: job_queues for job, job_queues in self._busy.items() if job_queues.heap or job_queues.ready}
        scheduler = (job_queues for job, job_queues in self._busy.items() if may_send(job))
        for job_queues in sorted(scheduler, key=lambda job_queues: (job_queues.in_flight, job_queues.last_turn)):
            while host_queue := _most_wanted(job_queues, now):
                was_scheduled, host_queue.is_scheduled = host_queue.is_scheduled, False
                if not was_scheduled or host_queue.is_closed or host_queue.is_checking:
                    continue
                if host_queue.host.is_shut or host_queue.ready_at > now:
                    self.schedule(host_queue, now)
                elif host_queue.host.in_flight >= min(pace.per_host for pace in self._paces_for(host_queue)):
                    self._park(host_queue, host_queue.host)
                elif host_queue.is_slow and not host_queue.is_given_up and self._slow.in_flight >= self._share:
                    self._slow.hold(host_queue)
                elif host_queue.server and host_queue.is_server_busy:
                    self._park(host_queue, host_queue.server)
                else:
                    job_queues.last_turn = next(self._ticks)
                    return host_queue
        return None

    @property
    def _share(self) -> int:
        return health.share_of_the_slow(self._threads, self.host_queue_count - len(self._slow.host_queues))

    def _wake_the_slow(self, now: float) -> None:
        for host_queue in self._slow.let_through(self._share) if self._slow.host_queues else ():
            self.schedule(host_queue, now)

    def note_pace(self, host_queue: HostQueue, *, is_slow: bool, now: float) -> None:
        if is_slow != host_queue.is_slow and not host_queue.is_closed:
            self._slow.note(host_queue, is_slow=is_slow)
            self.schedule(host_queue, now)

    def count_slow(self, change: int) -> None:
        self._slow.in_flight += change

    def is_held(self, host_queue: HostQueue) -> bool:
        return self._slow.is_held(host_queue)

    def _park(self, host_queue: HostQueue, busy: HostState | Server) -> None:
        self._parked.setdefault(busy, {})[host_queue] = None
        self._freed.discard(busy)
        host_queue.is_parked, job_queues = True, self._scheduler[host_queue.job]
        has_no_round = job_queues.cursor is None and job_queues.next_round == math.inf
        may_wait = (
            has_no_round
            and len(job_queues.host_queues) <= _HOST_QUEUES_PER_HOST
            and not host_queue.job.settings.max_duration
        )
        if may_wait and all(each.is_parked and each.is_idle for each in job_queues.host_queues.values()):
            self.in_line.add(host_queue.job)

    def unpark(self, freed: HostState | Server, now: float) -> None:
        parked = self._parked.get(freed, {})
        for host_queue in list(itertools.islice(parked, _UNPARKED_AT_ONCE)):
            del parked[host_queue]
            self.schedule(host_queue, now)
        if parked:
            self._freed.add(freed)
        else:
            self._parked.pop(freed, None)

    def locate(self, host_queue: HostQueue, address: str) -> None:
        """Its host has answered from there."""
        _move(host_queue, self._servers.of(host_queue.site, address))

    def _count_pace(self, host_queue: HostQueue, pace: Pace | None) -> None:
        if pace != host_queue.counted_pace:
            paces = self._paces.setdefault(host_queue.host, Counter())
            paces.subtract(filter(None, [host_queue.counted_pace]))
            paces += Counter(filter(None, [pace]))  # which also drops those that no host queue has
            host_queue.counted_pace = pace

    def _paces_for(self, host_queue: HostQueue) -> list[Pace]:
        """Those that the host is held to. The strictest wins."""
        return [host_queue.pace, *self._paces.get(host_queue.host, ())]

    def next_time(self, jobs: list[ActiveJob], *, can_send: bool) -> float:
        """When `load` or `next_host_queue` next has something to do."""
        times = [0.0 if can_send and self._freed else math.inf]
        self._wake_the_slow(self._clock.now())
        for job_queues in map(self._job_queues, jobs):
            if job_queues.cursor is None:
                times.append(job_queues.next_round)
            else:
                times.append(0.0 if len(job_queues.host_queues) < self._capacity else job_queues.thinned_at + 1)
            if can_send and (job_queues.ready or job_queues.heap):
                times.append(0.0 if job_queues.ready else job_queues.heap[0][0])
        return min(times)

    def time_for_outsider(self, job: ActiveJob, host: HostState, now: float) -> float:
        """When a request may go to a host from outside its host queues: a probe, or a redirected robots.txt."""
        if host.record.paused:
            return max(host.record.due, now + _LONG_BACKOFF)
        return max(host.record.due, now + 0.1) if self.is_full(job, host) else host.record.due

    def is_full(self, job: ActiveJob, host: HostState) -> bool:
        own = (host.own and host.own.per_host) or job.settings.per_host
        return host.in_flight - host.suspended >= min(
            (pace.per_host for pace in self._paces.get(host, ())), default=own
        )

    def begin_request(self, job: ActiveJob, host: HostState, host_queue: HostQueue | None, now: float) -> None:
        if host_queue and host_queue.host is host:
            delays = [pace.delay for pace in self._paces_for(host_queue)]
        else:  # the host's last gap stands in for its Crawl-delay
            delays = [host.own.delay if host.own and host.own.delay else job.settings.delay, (host.record.gap,) * 2]
        host.least_gap = max(shortest for shortest, _ in delays)
        gap = max(random.uniform(host.least_gap, max(longest for _, longest in delays)), host.record.slow)
        host.record.gap, host.last_start = gap, now
        if gap:
            politeness.hold(host.record, now, gap)
        host.in_flight += 1
        self._job_queues(job).in_flight += 1
        self._hosts.touch(host)

    def end_request(self, job: ActiveJob, host: HostState, now: float) -> None:
        host.in_flight -= 1
        self._job_queues(job).in_flight -= 1
        self._hosts.touch(host)
        self.unpark(host, now)


def _most_wanted(job_queues: _JobQueues, now: float) -> HostQueue | None:
    """Of the host queues whose time has come. Among equals, a visit goes on, or else the longest wait ends."""
    while job_queues.heap and job_queues.heap[0][0] <= now:
        due, tick, host_queue = heapq.heappop(job_queues.heap)
        if host_queue.job.orders_its_urls and not host_queue.is_closed:
            host_queue.queue.peek()
        goes_on = len(job_queues.host_queues) > _MOST_IN_ROTATION and host_queue.is_amid_a_visit
        heapq.heappush(job_queues.ready, _Ready(host_queue.queue.priority, not goes_on, due, tick, host_queue))
    return heapq.heappop(job_queues.ready).host_queue if job_queues.ready else None


def _move(host_queue: HostQueue, server: Server | None) -> None:
    if host_queue.server:
        host_queue.server.host_queues -= 1
    if server:
        server.host_queues += 1
    host_queue.server = server
