"""Which lane may send next: a heap by time for each job, over a bounded number of lanes in memory."""

import heapq
import itertools
import math
import random
from collections import deque
from collections.abc import Collection, Iterable, Mapping

from crawld.engine.clock import Clock
from crawld.engine.hosts import Hosts, HostState
from crawld.engine.job import ActiveJob
from crawld.engine.lanes import Lane
from crawld.engine.leases import COOL_OFF
from crawld.model.records import Site, Url
from crawld.rules import politeness, urls
from crawld.store.writer import Writer

_WINDOW = 32
_SAMPLE = 128
_LOAD_STEP = 128
_LANES_PER_HOST = 8
# When other sites wait on disk, a lane makes room if it rests this long or has served this many.
_LONG_REST = 2.0
_TURN = 512
_RETRY_AT_STREAK = 3  # a site may fail every first request, and serve the second
FAILURES_TO_SAMPLE = 2


class _Board:
    """One job's lanes, and its round through the sites that wait on disk."""

    def __init__(self) -> None:
        self.lanes: dict[int, Lane] = {}
        self.heap: list[tuple[float, int, Lane]] = []
        self.in_flight = 0
        self.last_turn = 0
        self.cursor: int | None = None  # None between rounds
        self.next_round = 0.0
        self.round_began = -math.inf
        self.thinned_at = 0.0

    def look_again(self, at: float) -> None:
        self.next_round = min(self.next_round, max(at, self.round_began + 1))


class Frontier:
    def __init__(self, store: Writer, hosts: Hosts, clock: Clock, threads: int) -> None:
        self._store = store
        self._hosts = hosts
        self._clock = clock
        self.threads = threads
        self._boards: dict[ActiveJob, _Board] = {}
        self._sharers: dict[HostState, list[Lane]] = {}
        self._parked: dict[HostState, list[Lane]] = {}  # until a request to the host ends
        self._ticks = itertools.count(1)

    @property
    def _capacity(self) -> int:
        return max(1000, 8 * self.threads)

    def _board(self, job: ActiveJob) -> _Board:
        return self._boards.get(job) or self._boards.setdefault(job, _Board())

    # Lanes come and go

    def wake(self, job: ActiveJob, sites: Mapping[int, int], seeded: Collection[int], now: float) -> None:
        """The sites have new URLs on disk, of that least depth."""
        board = self._board(job)
        for lane in board.lanes.values() if seeded else ():
            lane.access = None
            lane.site.seeded = lane.site.seeded or lane.site.id in seeded
        absent = []
        for site, depth in sites.items():
            if site not in board.lanes:
                absent.append(site)
                continue
            lane = board.lanes[site]
            if lane.window and (depth < lane.window[-1].depth or lane.window[-1].attempts):
                lane.window.clear()
            lane.is_drained = False
            self.schedule(lane, now)
        room = max(self._capacity - len(board.lanes), 0) if job.identity and board.cursor is None else 0
        self._open(job, absent[:room], now)
        if len(absent) > room:
            board.look_again(now)

    def reset(self, job: ActiveJob, now: float) -> None:
        """The job's queues or settings changed on disk, so what is in memory is read again."""
        board = self._board(job)
        board.heap.clear()
        for lane in list(board.lanes.values()):
            lane.window.clear()
            lane.is_drained, lane.is_scheduled, lane.access = False, False, None
            if lane.is_idle:
                self._close(lane)
            else:
                self.schedule(lane, now)
        board.cursor, board.next_round = None, 0.0

    def lanes(self, job: ActiveJob) -> Iterable[Lane]:
        return self._board(job).lanes.values()

    def lane(self, job: ActiveJob, site: int) -> Lane | None:
        return self._board(job).lanes.get(site)

    def look_again(self, job: ActiveJob, now: float) -> None:
        """Another node may have queued URLs, or let go of hosts."""
        self._board(job).look_again(now)

    def give_up(self, host: HostState, now: float) -> None:
        """Closes the host's lanes as their requests end, so that another node can have it."""
        assert self._hosts.leases
        host.is_leaving = True
        self._hosts.leases.leave(host.record.name)
        for lane in list(self._sharers.get(host, ())):
            self._boards[lane.job].look_again(now + COOL_OFF)
            self.schedule(lane, now)

    def load(self, job: ActiveJob, now: float, *, may_evict: bool) -> None:
        """Takes a step through the sites on disk, if some may be waiting and there is room."""
        board = self._board(job)
        if board.cursor is None:
            if now < board.next_round:
                return
            board.cursor, board.next_round, board.round_began = 0, math.inf, now
        if len(board.lanes) >= self._capacity and now >= board.thinned_at + 1:
            board.thinned_at = now
            if may_evict:
                self._thin(board, now)
        if (room := min(self._capacity - len(board.lanes), _LOAD_STEP)) > 0:
            found = self._store.ready_sites(job.id, board.cursor, room)
            board.cursor = found[-1] if len(found) == room else None
            for lane in map(board.lanes.get, found) if self._hosts.leases else ():
                if lane and lane.is_drained:  # no `wake` tells of what another node has queued
                    lane.is_drained = False
                    self.schedule(lane, now)
            self._open(job, [site for site in found if site not in board.lanes], now)

    def _open(self, job: ActiveJob, ids: list[int], now: float) -> None:
        if not ids:
            return
        board = self._board(job)
        sites = self._permitted(job, self._store.sites(ids), now)
        hosts = self._hosts.acquire([site.host for site in sites], job.settings.delay[0])
        for site, host in zip(sites, hosts, strict=True):
            if site.run < job.record.last_run:
                site.forgive()
            lane = Lane(job, site, host, self._clock)
            is_crowded = 2 * len(board.lanes) > self._capacity
            if host.is_shut:
                self._hosts.release(host)
            elif (is_crowded and lane.ready_at > now + _LONG_REST) or self._has_enough_lanes(job, host):
                board.look_again(lane.ready_at)
                self._hosts.release(host)
            else:
                board.lanes[site.id] = lane
                self._sharers.setdefault(host, []).append(lane)
                self.schedule(lane, now)

    def _permitted(self, job: ActiveJob, sites: list[Site], now: float) -> list[Site]:
        board = self._board(job)
        due_by = now + _LONG_REST if 2 * len(board.lanes) > self._capacity else math.inf
        names = {site.host for site in sites}
        permitted = self._hosts.permitted(job.id, names, due_by)
        if len(permitted) < len(names):
            board.look_again(now + COOL_OFF)
        return [site for site in sites if site.host in permitted]

    def _has_enough_lanes(self, job: ActiveJob, host: HostState) -> bool:
        """So that a domain of a thousand subdomains does not crowd the others out."""
        mine = [lane for lane in self._sharers.get(host, ()) if lane.job is job and not lane.site.failures]
        return len(mine) >= max(_LANES_PER_HOST, mine[0].per_host if mine else 0)

    def _thin(self, board: _Board, now: float) -> None:
        for lane in list(board.lanes.values()):
            if lane.is_idle and (lane.served >= _TURN or lane.ready_at > now + _LONG_REST):
                board.look_again(lane.ready_at)
                self._close(lane)
        board.heap = [entry for entry in board.heap if not entry[2].is_closed]
        heapq.heapify(board.heap)

    def _close(self, lane: Lane) -> None:
        lane.is_closed = True
        del self._boards[lane.job].lanes[lane.site.id]
        self._sharers[lane.host].remove(lane)
        if not self._sharers[lane.host]:
            del self._sharers[lane.host]
            self._parked.pop(lane.host, None)
        self._hosts.release(lane.host)

    # Turns

    def schedule(self, lane: Lane, now: float) -> None:
        """Gives the lane its next turn, or closes it if it has nothing left."""
        if lane.is_closed or lane.is_checking:
            return
        if lane.host.is_shut or (lane.is_drained and not lane.window):
            if lane.is_idle:
                self._close(lane)
        elif not lane.is_scheduled:
            lane.is_scheduled = True
            heapq.heappush(self._boards[lane.job].heap, (max(lane.ready_at, now), next(self._ticks), lane))

    def hurry(self, lane: Lane, now: float) -> None:
        """The lane may be ready sooner than it was scheduled for."""
        lane.is_scheduled = False
        self.schedule(lane, now)

    def hurry_all(self, host: HostState, now: float) -> None:
        for lane in list(self._sharers.get(host, ())):
            if lane.ready_at <= now:
                self.hurry(lane, now)

    def next_lane(self, jobs: list[ActiveJob], now: float) -> Lane | None:
        """A lane that may send now, of the job with the fewest requests out. Schedule it again afterwards."""
        boards = [self._board(job) for job in jobs]
        for board in sorted(boards, key=lambda board: (board.in_flight, board.last_turn)):
            while board.heap and board.heap[0][0] <= now:
                lane = heapq.heappop(board.heap)[2]
                if not lane.is_scheduled or lane.is_closed or lane.is_checking:
                    lane.is_scheduled = False
                    continue
                lane.is_scheduled = False
                if lane.host.is_shut or lane.ready_at > now:
                    self.schedule(lane, now)
                elif lane.host.in_flight >= min(other.per_host for other in self._fetching(lane)):
                    if lane not in (parked := self._parked.setdefault(lane.host, [])):
                        parked.append(lane)
                else:
                    board.last_turn = next(self._ticks)
                    return lane
        return None

    def _fetching(self, lane: Lane) -> list[Lane]:
        """The lanes whose settings the host is held to. The strictest wins."""
        sharers = self._sharers[lane.host]
        return [
            other
            for other in sharers
            if other is lane or (other.job.identity and other.job.run and not other.job.record.paused)
        ]

    def next_time(self, jobs: list[ActiveJob], *, can_send: bool) -> float:
        """When `load` or `next_lane` next has something to do."""
        times = [math.inf]
        for board in map(self._board, jobs):
            if board.cursor is None:
                times.append(board.next_round)
            else:
                times.append(0.0 if len(board.lanes) < self._capacity else board.thinned_at + 1)
            if board.heap and can_send:
                times.append(board.heap[0][0])
        return min(times)

    def peek(self, lane: Lane) -> Url | None:
        """The lane's next URL, which stays in its window."""
        if not lane.window and not lane.is_drained:
            limit = _WINDOW + len(lane.claimed)
            rows = self._store.ready_urls(lane.job.id, lane.site.id, limit)
            lane.window.extend(row for row in rows if row.id not in lane.claimed)
            lane.is_drained = len(rows) < limit
        if row := self._jump_the_queue(lane):
            lane.window = deque([row, *(other for other in lane.window if other.id != row.id)])
        return lane.window[0] if lane.window else None

    def _jump_the_queue(self, lane: Lane) -> Url | None:
        while lane.first:
            row = self._store.url(lane.first[0])
            if row and row.outcome == "queued" and row.due is None and row.id not in lane.claimed:
                return row
            lane.first.popleft()
        if lane.wants_sample:
            lane.wants_sample, lane.from_the_end = False, 0
            return self._sample(lane)
        if lane.from_the_end:
            last = self._store.last_untried_urls(lane.job.id, lane.site.id, 1 + len(lane.claimed))
            return next((row for row in last if row.id not in lane.claimed), None)
        return None

    def _sample(self, lane: Lane) -> Url | None:
        """While an origin fails, the URL that is most likely to show that it still has something to give."""
        if lane.streak >= _RETRY_AT_STREAK and not lane.has_sampled_retry:
            retries = self._store.ready_retries(lane.job.id, lane.site.id, 1 + len(lane.claimed))
            if retry := next((row for row in retries if row.id not in lane.claimed), None):
                lane.has_sampled_retry = True
                return retry
        untried = self.untried(lane)
        candidates = self.unlike_the_failing(lane, untried) or untried
        if not candidates:
            return None
        return candidates[-1] if len(lane.failing) == FAILURES_TO_SAMPLE else random.choice(candidates)

    def untried(self, lane: Lane) -> list[Url]:
        """Some from each end of the lane's queue, in its order."""
        head = self._store.ready_urls(lane.job.id, lane.site.id, _SAMPLE)
        tail = self._store.last_untried_urls(lane.job.id, lane.site.id, _SAMPLE) if len(head) == _SAMPLE else []
        return [row for row in (*head, *reversed(tail)) if not row.attempts and row.id not in lane.claimed]

    def unlike_the_failing(self, lane: Lane, rows: list[Url]) -> list[Url]:
        sections = set(lane.failing.values())
        return [row for row in rows if urls.section(row.url) not in sections]

    def claim(self, lane: Lane) -> Url:
        row = lane.window.popleft()
        lane.claimed.add(row.id)
        lane.served += 1
        lane.from_the_end -= lane.from_the_end > 0
        lane.job.claimed += 1
        return row

    def unclaim(self, lane: Lane, row: Url, now: float) -> None:
        """The URL's outcome is committed, or it never was tried."""
        lane.claimed.remove(row.id)
        lane.job.claimed -= 1
        self.schedule(lane, now)

    def guest_time(self, job: ActiveJob, host: HostState, now: float) -> float:
        """When a request may go to a host from outside its lanes: a probe, or a redirected robots.txt."""
        caps = [lane.per_host for lane in self._sharers.get(host, ())]
        if host.record.paused or host.in_flight - host.held >= min(caps, default=job.settings.per_host):
            return max(host.record.due, now + (_LONG_REST if host.record.paused else 0.1))
        return host.record.due

    def begin_request(self, job: ActiveJob, host: HostState, lane: Lane | None, now: float) -> None:
        if lane and lane.host is host:
            delays = [other.delay for other in self._fetching(lane)]
        else:  # the host's last gap stands in for its Crawl-delay
            delays = [host.own.delay if host.own and host.own.delay else job.settings.delay, (host.record.gap,) * 2]
        host.least_gap = max(d[0] for d in delays)
        gap = max(random.uniform(host.least_gap, max(d[1] for d in delays)), host.record.slow)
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
        for lane in self._parked.pop(host, ()):
            self.schedule(lane, now)
