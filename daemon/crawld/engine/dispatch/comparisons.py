"""Pages that wait for their stored copies, to be compared with those."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from crawld.engine.dispatch import tasks
from crawld.engine.dispatch.in_flight import InFlightRequest
from crawld.model.tasks import Compare
from crawld.store.reader import Reader


class Comparisons:
    """Owns those pages. A database server is asked in the background, so that the engine goes on sending."""

    def __init__(self, store: Reader, wake: Callable[[], None]) -> None:
        self._store = store
        self._wake = wake
        self._unread: list[InFlightRequest] = []
        self._being_read: list[InFlightRequest] = []
        self._reading: Future[list[Compare | None]] | None = None

    @property
    def inflight_requests(self) -> list[InFlightRequest]:
        return self._unread + self._being_read

    def add(self, inflight: InFlightRequest) -> list[tuple[InFlightRequest, Compare | None]]:
        """Returns it at once if that takes no round trip."""
        if not (self._store.is_shared and tasks.may_differ(inflight.claim, inflight.result)):
            return [(inflight, tasks.compare(self._store, inflight.claim, inflight.result))]
        self._unread.append(inflight)
        return []

    def take_ready(self, *, wait: bool) -> list[tuple[InFlightRequest, Compare | None]]:
        """Each with its task, if it needs one."""
        ready: list[tuple[InFlightRequest, Compare | None]] = []
        while True:
            if self._reading is None and self._unread:
                self._being_read, self._unread = self._unread, []
                self._reading = self._store.in_background(partial(_tasks_for, self._being_read))
                self._reading.add_done_callback(lambda _: self._wake())
            if self._reading is None or not (wait or self._reading.done()):
                return ready
            ready += zip(self._being_read, self._reading.result(), strict=True)
            self._being_read, self._reading = [], None


def _tasks_for(inflight_requests: list[InFlightRequest], store: Reader) -> list[Compare | None]:
    return store.together(
        partial(tasks.compare, store, inflight.claim, inflight.result) for inflight in inflight_requests
    )
