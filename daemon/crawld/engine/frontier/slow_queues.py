"""The host queues of origins that are slow or silent. Together they get only a share of the threads."""

import itertools

from lru import LRU

from crawld.engine.frontier.host_queues import HostQueue

_REMEMBERED = 100_000


class SlowHostQueues:
    """Owns which sites are slow, the count of their requests, and the line of those that wait for the share."""

    def __init__(self) -> None:
        self._sites: LRU[int, bool] = LRU(_REMEMBERED)
        self._line: dict[HostQueue, None] = {}
        self.host_queues: set[HostQueue] = set()
        self.in_flight = 0

    def open(self, host_queue: HostQueue) -> None:
        if host_queue.site.id in self._sites or host_queue.site.health != "healthy":
            self.note(host_queue, is_slow=True)

    def close(self, host_queue: HostQueue) -> None:
        self.host_queues.discard(host_queue)
        self._line.pop(host_queue, None)

    def note(self, host_queue: HostQueue, *, is_slow: bool) -> None:
        host_queue.is_slow = is_slow
        if is_slow:
            self._sites[host_queue.site.id] = True
            self.host_queues.add(host_queue)
        else:
            self._sites.pop(host_queue.site.id, None)
            self.close(host_queue)

    def hold(self, host_queue: HostQueue) -> None:
        self._line[host_queue] = None

    def is_held(self, host_queue: HostQueue) -> bool:
        return host_queue in self._line

    def let_through(self, share: int) -> list[HostQueue]:
        """Those that have waited longest, as far as there is room."""
        host_queues = list(itertools.islice(self._line, max(share - self.in_flight, 0)))
        for host_queue in host_queues:
            del self._line[host_queue]
        return host_queues
