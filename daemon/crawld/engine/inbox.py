"""How other threads reach the engine."""

import queue
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from crawld.engine.clock import Clock
from crawld.exceptions import CrawldError, StoppingError, StoreError
from crawld.model.tasks import Result

T = TypeVar("T")

Message = Result | Callable[[], object]


class Inbox:
    """Owns the messages that the engine has yet to read. `post` is safe in a signal handler."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._put_off: deque[Callable[[], object]] = deque()
        self.post = self._messages.put
        self.is_closed = False

    def read(self, timeout: float) -> Iterator[Message]:
        """For the engine's thread: all that is there, after waiting that long for the first."""
        while self._put_off:
            timeout = 0.0
            yield self._put_off.popleft()
        yield from self._new(partial(self._clock.wait_for, self._messages, timeout))

    def read_results(self, timeout: float) -> Iterator[Result]:
        """While a database server answers, which takes real time. The other messages wait for `read`."""
        for message in self._new(partial(self._messages.get, timeout=max(timeout, 0.0))):
            if isinstance(message, Result):
                yield message
            else:
                self._put_off.append(message)

    def _new(self, first: Callable[[], Message]) -> Iterator[Message]:
        try:
            yield first()
            while True:
                yield self._messages.get_nowait()
        except queue.Empty:
            pass

    def ask(self, question: Callable[[], T], timeout: float | None) -> T:
        """Calls a function in the engine's thread, between transactions."""
        future: Future[T] = Future()

        def answer() -> None:
            try:
                future.set_result(question())
            except CrawldError as error:
                future.set_exception(error)
                if isinstance(error, StoreError):
                    raise

        self.post(answer)
        return self.awaited(future, timeout)

    def awaited(self, future: Future[T], timeout: float | None) -> T:
        waited = 0.0
        while True:
            try:
                return future.result(0.25)
            except TimeoutError:
                waited += 0.25
                if self.is_closed and not future.done():
                    raise StoppingError from None
                if timeout is not None and waited >= timeout:
                    raise CrawldError(f"the engine has not answered for {timeout:g} s") from None
