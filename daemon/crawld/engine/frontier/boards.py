"""Which lane may send next. A job has a bounded number in memory, which wait by time and are picked by precedence."""

import heapq
import itertools
import math
import random
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from crawld.engine.clock import Clock
from crawld.engine.coordination import COOL_OFF, Coordinator
from crawld.engine.frontier.hosts import Hosts, HostState
from crawld.engine.frontier.lanes import Lane, Pace, UrlQueue
from crawld.engine.frontier.servers import MOST_LANES, Server, Servers
from crawld.engine.frontier.slow_lanes import SlowLanes
from crawld.engine.jobs.job import ActiveJob
from crawld.model.records import Site
from crawld.rules import health, politeness
from crawld.store.reader import Reader

_FEWEST_LANES = 1000
_LANES_PER_THREAD = 8
_MOST_LANES = 32_768
_LOAD_STEP = 128
_WANTED_A_STEP = 1000
_FIRST = (-(1 << 62), 0)
_LANES_PER_HOST = 8
_UNPARKED_AT_ONCE = 8  # or each request's end would wake the lanes of all jobs on its host
# When other sites wait on disk, a lane makes room if it rests this long or has served this many.
_LONG_REST = 2.0
_TURN = 512
_MOST_IN_ROTATION = 256  # with more lanes than this taking turns, their connections would not be kept


class _Ready(NamedTuple):
    """A lane whose time has come. The least goes first."""

    precedence: int
    needs_handshake: bool
    due: float
    tick: int
    lane: Lane


class _Board:
    """One job's lanes, and its round through the sites that wait on disk."""

    def __init__(self) -> None:
        self.lanes: dict[int, Lane] = {}
        self.heap: list[tuple[float, int, Lane]] = []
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


class Boards:
    """Owns the lanes: which are in memory, and whose turn it is."""

    def __init__(self, store: Reader, hosts: Hosts, clock: Clock, coordinator: Coordinator) -> None:
        self._store = store
        self._hosts = hosts
        self._clock = clock
        self._coordinator = coordinator
        self._capacity = 0
        self._boards: dict[ActiveJob, _Board] = {}
        self._reopening: dict[ActiveJob, set[str]] = {}  # the hosts of the lanes that a reset has closed
        self._sharers: dict[HostState, dict[ActiveJob, list[Lane]]] = {}
        self._paces: dict[HostState, Counter[Pace]] = {}  # of its lanes whose jobs are running
        self._parked: dict[HostState | Server, dict[Lane, None]] = {}  # in line, until a request to it ends
        self._freed: set[HostState | Server] = set()  # those that may have room for more of their parked lanes
        self.in_line: set[ActiveJob] = set()  # they only wait for a busy host, and so cost a turn nothing
        self._busy: dict[ActiveJob, _Board] = {}  # the boards that have a lane in a heap
        self._servers = Servers()
        self._slow = SlowLanes()
        self._threads = self.lane_count = 0
        self._ticks = itertools.count(1)

    def size_for(self, threads: int) -> None:
        self._threads, self._capacity = threads, max(_FEWEST_LANES, min(_LANES_PER_THREAD * threads, _MOST_LANES))

    def _board(self, job: ActiveJob) -> _Board:
        return self._boards.get(job) or self._boards.setdefault(job, _Board())

    def lanes(self, job: ActiveJob) -> Collection[Lane]:
        return self._board(job).lanes.values()

    def lane(self, job: ActiveJob, site: int) -> Lane | None:
        return self._board(job).lanes.get(site)

    @property
    def reopening_hosts(self) -> set[str]:
        """Those that have lost their lanes only until the next round, and so must not pass to another node."""
        return set().union(*self._reopening.values())

    # Lanes come and go

    def wake(self, job: ActiveJob, sites: Mapping[int, int], now: float) -> None:
        """The sites have new URLs on disk, of that least order."""
        board, absent = self._board(job), []
        self.in_line.discard(job)
        for site, order in sites.items():
            if lane := board.lanes.get(site):
                if order < lane.queue.precedence:  # so its place in line is another
                    lane.is_scheduled = False
                lane.queue.has_grown(order)
                self.schedule(lane, now)
            elif site in board.elsewhere:
                board.look_again(now + COOL_OFF)
            else:
                absent.append(site)
        room = max(self._capacity - len(board.lanes), 0) if job.is_fetching and board.cursor is None else 0
        absent.sort(key=sites.__getitem__)
        if job.is_fetching and len(absent) > room:  # what goes before all lanes does not wait for room
            best = (
                min((lane.queue.precedence for lane in board.lanes.values()), default=0)
                if sites[absent[room]] < 0
                else 0
            )
            room = max(room, min(sum(sites[site] < best for site in absent), 2 * self._capacity - len(board.lanes)))
        self._open(job, absent[:room], now, sites)
        if len(absent) > room:
            board.look_again(now)

    def reset(self, job: ActiveJob, now: float) -> None:
        """The job's queues or settings changed on disk, so what is in memory is read again."""
        board = self._board(job)
        self.in_line.discard(job)
        board.heap.clear()
        board.ready.clear()
        for lane in list(board.lanes.values()):
            lane.queue.forget()
            lane.is_scheduled = False
            if lane.is_idle:
                self._reopening.setdefault(job, set()).add(lane.site.host)
                self._close(lane)
            else:
                self.schedule(lane, now)
        board.cursor, board.next_round = None, 0.0

    def look_again(self, job: ActiveJob, now: float) -> None:
        self.in_line.discard(job)
        self._board(job).look_again(now)

    def _lanes_of(self, host: HostState) -> list[Lane]:
        return [lane for lanes in self._sharers.get(host, {}).values() for lane in lanes]

    def let_go(self, host: HostState, now: float) -> None:
        """Closes the host's lanes as their requests end, so that another node can have it."""
        host.is_leaving = True
        for lane in self._lanes_of(host):
            self._boards[lane.job].look_again(now + COOL_OFF)
            self.schedule(lane, now)

    def load(self, jobs: list[ActiveJob], now: float, *, may_evict: bool) -> None:
        """For all the jobs that may send."""
        for job in jobs:
            self._step_round(job, now, may_evict=may_evict)
        self._reopening = {
            job: hosts for job, hosts in self._reopening.items() if job in jobs and self._is_filling(job)
        }

    def _is_filling(self, job: ActiveJob) -> bool:
        board = self._board(job)
        return board.cursor is not None and len(board.lanes) < self._capacity

    def _step_round(self, job: ActiveJob, now: float, *, may_evict: bool) -> None:
        """Takes a step through the sites on disk, if some may be waiting and there is room."""
        board = self._board(job)
        if board.cursor is None:
            if now < board.next_round:
                return
            board.cursor, board.next_round, board.round_began = 0, math.inf, now
            board.wanted = _FIRST
            board.elsewhere.clear()
        if len(board.lanes) >= self._capacity and now >= board.thinned_at + 1:
            board.thinned_at = now
            if may_evict:
                self._thin(board, now)
        if board.wanted and len(board.lanes) < self._capacity:
            self._load_wanted(job, board, board.wanted, now)
        if not board.wanted and (room := min(self._capacity - len(board.lanes), _LOAD_STEP)) > 0:
            found = self._store.ready_sites(job.id, board.cursor, room)
            board.cursor = found[-1] if len(found) == room else None
            for lane in filter(None, map(board.lanes.get, found)):  # another node may have queued for it
                lane.queue.has_grown()
                self.schedule(lane, now)
            self._open(job, [site for site in found if site not in board.lanes], now)

    def _load_wanted(self, job: ActiveJob, board: _Board, after: tuple[int, int], now: float) -> None:
        limit = min(self._capacity - len(board.lanes), _WANTED_A_STEP)
        rows = self._store.wanted_urls(job.id, after, limit)
        # Where all sites fit in memory, the rest of the round brings them in sooner.
        all_fit = rows and after == _FIRST and len(self._store.ready_sites(job.id, 0, self._capacity)) < self._capacity
        board.wanted = rows[-1][:2] if len(rows) == limit and not all_fit else None
        sites = {site: precedence for precedence, _, site in reversed(rows)}
        self.wake(job, {site: sites[site] for site in sites.keys() & board.lanes.keys()}, now)
        self._open(job, [site for site in sites if site not in board.lanes], now, sites)

    def _open(self, job: ActiveJob, ids: list[int], now: float, orders: Mapping[int, int] | None = None) -> None:
        if not ids:
            return
        board = self._board(job)
        sites = self._leased(job, self._store.sites(ids), now)
        hosts = self._hosts.acquire([site.host for site in sites], job.settings.delay[0])
        for site, host in zip(sites, hosts, strict=True):
            if site.run < job.record.last_run:
                health.forgive(site)
            lane = Lane(
                job, site, host, UrlQueue(self._store, site, min((orders or {}).get(site.id, 0), 0)), self._clock
            )
            server = self._servers.of(site)
            would_only_rest = self._is_crowded(board) and lane.ready_at > now + _LONG_REST
            if host.is_shut:
                self._hosts.release(host)
            elif would_only_rest or self._has_enough_lanes(job, host) or (server and server.lanes >= MOST_LANES):
                board.look_again(lane.ready_at)
                self._hosts.release(host)
            else:
                board.lanes[site.id] = lane
                self.lane_count += 1
                self._slow.open(lane)
                _move(lane, server)
                self._sharers.setdefault(host, {}).setdefault(job, []).append(lane)
                self.schedule(lane, now)

    def _is_crowded(self, board: _Board) -> bool:
        return 2 * len(board.lanes) > self._capacity

    def _leased(self, job: ActiveJob, sites: list[Site], now: float) -> list[Site]:
        board, names = self._board(job), {site.host for site in sites}
        leased = self._coordinator.lease(job.id, names, now + _LONG_REST if self._is_crowded(board) else math.inf)
        if len(leased) < len(names):
            board.look_again(now + COOL_OFF)
            room = max(_MOST_LANES - len(board.elsewhere), 0)
            board.elsewhere.update([site.id for site in sites if site.host not in leased][:room])
        return [site for site in sites if site.host in leased]

    def _has_enough_lanes(self, job: ActiveJob, host: HostState) -> bool:
        """So that a domain of a thousand subdomains does not crowd the others out."""
        mine = [lane for lane in self._sharers.get(host, {}).get(job, ()) if lane.site.health == "sound"]
        return len(mine) >= max(_LANES_PER_HOST, mine[0].per_host if mine else 0)

    def _thin(self, board: _Board, now: float) -> None:
        held = [lane for lane in board.lanes.values() if self._slow.is_held(lane)]
        surplus = set(held[self._capacity // 4 :])
        for lane in list(board.lanes.values()):
            if lane.is_idle and (lane.served >= _TURN or lane.ready_at > now + _LONG_REST or lane in surplus):
                board.look_again(lane.ready_at)
                self._close(lane)
        board.heap = [entry for entry in board.heap if not entry[2].is_closed]
        board.ready = [entry for entry in board.ready if not entry.lane.is_closed]
        heapq.heapify(board.heap)
        heapq.heapify(board.ready)

    def _close(self, lane: Lane) -> None:
        lane.is_closed = True
        self.lane_count -= 1
        self._slow.close(lane)
        _move(lane, None)
        del self._boards[lane.job].lanes[lane.site.id]
        self._count_pace(lane, None)
        sharers = self._sharers[lane.host]
        sharers[lane.job].remove(lane)
        if not sharers[lane.job]:
            del sharers[lane.job]
        if not sharers:
            del self._sharers[lane.host]
            self._paces.pop(lane.host, None)
            self._parked.pop(lane.host, None)
        self._hosts.release(lane.host)

    # Turns

    def schedule(self, lane: Lane, now: float) -> None:
        """Gives the lane its next turn, or closes it if it has nothing left."""
        if lane.is_closed:
            return
        job, lane.is_parked = lane.job, False
        self.in_line.discard(job)
        self._count_pace(lane, lane.pace if job.is_fetching and job.run and not job.record.paused else None)
        if lane.is_checking:
            return
        if lane.host.is_shut or lane.queue.is_empty:
            if lane.is_idle:
                self._close(lane)
        elif not lane.is_scheduled:
            lane.is_scheduled = True
            board = self._busy[job] = self._boards[job]
            heapq.heappush(board.heap, (max(lane.ready_at, now), next(self._ticks), lane))

    def hurry(self, host: HostState, now: float) -> None:
        """Some of its lanes may be ready sooner than they were scheduled for."""
        for lane in self._lanes_of(host):
            if lane.ready_at <= now:
                lane.is_scheduled = False
                self.schedule(lane, now)

    def next_lane(self, may_send: Callable[[ActiveJob], bool], now: float) -> Lane | None:
        """A lane that may send now, of the job with the fewest requests out. Schedule it again afterwards."""
        self._wake_the_slow(now)
        if (lane := self._next_scheduled(may_send, now)) or not self._freed:
            return lane
        freed, self._freed = self._freed, set()
        for each in freed:
            self.unpark(each, now)
        return self._next_scheduled(may_send, now)

    def _next_scheduled(self, may_send: Callable[[ActiveJob], bool], now: float) -> Lane | None:
        self._busy = {job: board for job, board in self._busy.items() if board.heap or board.ready}
        boards = (board for job, board in self._busy.items() if may_send(job))
        for board in sorted(boards, key=lambda board: (board.in_flight, board.last_turn)):
            while lane := _most_wanted(board, now):
                was_scheduled, lane.is_scheduled = lane.is_scheduled, False
                if not was_scheduled or lane.is_closed or lane.is_checking:
                    continue
                if lane.host.is_shut or lane.ready_at > now:
                    self.schedule(lane, now)
                elif lane.host.in_flight >= min(pace.per_host for pace in self._paces_for(lane)):
                    self._park(lane, lane.host)
                elif lane.is_slow and not lane.is_given_up and self._slow.in_flight >= self._share:
                    self._slow.hold(lane)
                elif lane.server and lane.is_server_busy:
                    self._park(lane, lane.server)
                else:
                    board.last_turn = next(self._ticks)
                    return lane
        return None

    @property
    def _share(self) -> int:
        return health.share_of_the_slow(self._threads, self.lane_count - len(self._slow.lanes))

    def _wake_the_slow(self, now: float) -> None:
        for lane in self._slow.let_through(self._share) if self._slow.lanes else ():
            self.schedule(lane, now)

    def note_pace(self, lane: Lane, *, is_slow: bool, now: float) -> None:
        if is_slow != lane.is_slow and not lane.is_closed:
            self._slow.note(lane, is_slow=is_slow)
            self.schedule(lane, now)

    def count_slow(self, change: int) -> None:
        self._slow.in_flight += change

    def is_held(self, lane: Lane) -> bool:
        return self._slow.is_held(lane)

    def _park(self, lane: Lane, busy: HostState | Server) -> None:
        self._parked.setdefault(busy, {})[lane] = None
        self._freed.discard(busy)
        lane.is_parked, board = True, self._boards[lane.job]
        has_no_round = board.cursor is None and board.next_round == math.inf
        may_wait = has_no_round and len(board.lanes) <= _LANES_PER_HOST and not lane.job.settings.max_duration
        if may_wait and all(each.is_parked and each.is_idle for each in board.lanes.values()):
            self.in_line.add(lane.job)

    def unpark(self, freed: HostState | Server, now: float) -> None:
        parked = self._parked.get(freed, {})
        for lane in list(itertools.islice(parked, _UNPARKED_AT_ONCE)):
            del parked[lane]
            self.schedule(lane, now)
        if parked:
            self._freed.add(freed)
        else:
            self._parked.pop(freed, None)

    def locate(self, lane: Lane, address: str) -> None:
        """Its host has answered from there."""
        _move(lane, self._servers.of(lane.site, address))

    def _count_pace(self, lane: Lane, pace: Pace | None) -> None:
        if pace != lane.counted_pace:
            paces = self._paces.setdefault(lane.host, Counter())
            paces.subtract(filter(None, [lane.counted_pace]))
            paces += Counter(filter(None, [pace]))  # which also drops those that no lane has
            lane.counted_pace = pace

    def _paces_for(self, lane: Lane) -> list[Pace]:
        """Those that the host is held to. The strictest wins."""
        return [lane.pace, *self._paces.get(lane.host, ())]

    def next_time(self, jobs: list[ActiveJob], *, can_send: bool) -> float:
        """When `load` or `next_lane` next has something to do."""
        times = [0.0 if can_send and self._freed else math.inf]
        self._wake_the_slow(self._clock.now())
        for board in map(self._board, jobs):
            if board.cursor is None:
                times.append(board.next_round)
            else:
                times.append(0.0 if len(board.lanes) < self._capacity else board.thinned_at + 1)
            if can_send and (board.ready or board.heap):
                times.append(0.0 if board.ready else board.heap[0][0])
        return min(times)

    def time_for_outsider(self, job: ActiveJob, host: HostState, now: float) -> float:
        """When a request may go to a host from outside its lanes: a probe, or a redirected robots.txt."""
        if host.record.paused:
            return max(host.record.due, now + _LONG_REST)
        return max(host.record.due, now + 0.1) if self.is_full(job, host) else host.record.due

    def is_full(self, job: ActiveJob, host: HostState) -> bool:
        own = (host.own and host.own.per_host) or job.settings.per_host
        return host.in_flight - host.suspended >= min(
            (pace.per_host for pace in self._paces.get(host, ())), default=own
        )

    def begin_request(self, job: ActiveJob, host: HostState, lane: Lane | None, now: float) -> None:
        if lane and lane.host is host:
            delays = [pace.delay for pace in self._paces_for(lane)]
        else:  # the host's last gap stands in for its Crawl-delay
            delays = [host.own.delay if host.own and host.own.delay else job.settings.delay, (host.record.gap,) * 2]
        host.least_gap = max(shortest for shortest, _ in delays)
        gap = max(random.uniform(host.least_gap, max(longest for _, longest in delays)), host.record.slow)
        host.record.gap, host.last_start = gap, now
        if gap:
            politeness.hold(host.record, now, gap)
        host.in_flight += 1
        self._board(job).in_flight += 1
        self._hosts.touch(host)

    def end_request(self, job: ActiveJob, host: HostState, now: float) -> None:
        host.in_flight -= 1
        self._board(job).in_flight -= 1
        self._hosts.touch(host)
        self.unpark(host, now)


def _most_wanted(board: _Board, now: float) -> Lane | None:
    """Of the lanes whose time has come. Among equals, a visit goes on, or else the longest wait ends."""
    while board.heap and board.heap[0][0] <= now:
        due, tick, lane = heapq.heappop(board.heap)
        if lane.job.orders_its_urls and not lane.is_closed:
            lane.queue.peek()
        goes_on = len(board.lanes) > _MOST_IN_ROTATION and lane.is_amid_a_visit
        heapq.heappush(board.ready, _Ready(lane.queue.precedence, not goes_on, due, tick, lane))
    return heapq.heappop(board.ready).lane if board.ready else None


def _move(lane: Lane, server: Server | None) -> None:
    if lane.server:
        lane.server.lanes -= 1
    if server:
        server.lanes += 1
    lane.server = server
