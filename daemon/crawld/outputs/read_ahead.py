"""Frees a snapshot whose consumer has stalled, by reading the rest into a file.

While a snapshot is open, the database must keep all that is written after it, and the disk fills.
"""

import os
import pickle
import shutil
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import IO, Generic, TypeVar

from crawld.exceptions import CrawldError
from crawld.parse import compression
from crawld.settings.schema import DaemonSettings
from crawld.store import folder

T = TypeVar("T")

_PATIENCE = 2.0
_SECONDS_A_BLOCK = 0.01


def read_ahead(items: Generator[T, None, None], location: DaemonSettings | None) -> Generator[T, None, None]:
    """The same items, and the same error at the end. With a `location`, it reads ahead only while a writer is there."""
    reader = _Reader(
        items, lambda: location is None or bool(location.store) or folder.holder(location.state) is not None
    )
    threading.Thread(target=reader.watch, name="read-ahead", daemon=True).start()
    try:
        yield from reader
    finally:
        reader.close()


class _Reader(Generic[T]):
    """Owns the items. The consumer's thread takes them itself, for as long as it keeps coming."""

    def __init__(self, items: Generator[T, None, None], is_in_the_way: Callable[[], bool]) -> None:
        self._items = items
        self._is_in_the_way = is_in_the_way
        self._turn = threading.Lock()
        self._closed = threading.Event()
        self._spool: IO[bytes] | None = None
        self._blocks: deque[tuple[int, int]] = deque()  # where in the spool, and how long
        self._spooled = 0
        self._error: Exception | None = None
        self._began = time.monotonic()
        self._busy = 0.0  # making items, as against waiting for the consumer
        self._is_busy = False

    def __iter__(self) -> Iterator[T]:
        while True:
            while self._blocks and self._spool:
                start, length = self._blocks.popleft()
                yield from pickle.loads(compression.decompress(os.pread(self._spool.fileno(), length, start)))
            with self._turn:
                if self._blocks:
                    continue
                if self._error:
                    raise self._error
                asked, self._is_busy = time.monotonic(), True
                try:
                    item = next(self._items)
                except StopIteration:
                    return
                self._busy, self._is_busy = self._busy + time.monotonic() - asked, False
            yield item

    def close(self) -> None:
        self._closed.set()
        with self._turn:
            self._items.close()
            if self._spool:
                self._spool.close()

    def watch(self) -> None:
        while not self._closed.wait(_PATIENCE / 4):
            waited = time.monotonic() - self._began - self._busy
            if not self._is_busy and waited > max(_PATIENCE, self._busy) and self._is_in_the_way():
                while self._spool_a_block():
                    time.sleep(0)  # the consumer may want its turn
                return

    def _spool_a_block(self) -> bool:
        with self._turn:
            if self._closed.is_set():
                return False
            block: list[T] = []
            until, has_more = time.monotonic() + _SECONDS_A_BLOCK, False
            try:
                for item in self._items:
                    block.append(item)
                    if has_more := time.monotonic() > until:
                        break
            except Exception as error:
                self._error, has_more = error, False
            try:
                self._write(compression.compress(pickle.dumps(block, pickle.HIGHEST_PROTOCOL)))
            except OSError as error:
                self._items.close()
                self._error = CrawldError(
                    f"what reads this has stalled, and the rest cannot be kept for it in {_scratch()}: "
                    f"{error.strerror}. Write to a file, or set TMPDIR"
                )
                return False
            return has_more

    def _write(self, compressed: bytes) -> None:
        self._spool = self._spool or tempfile.TemporaryFile(dir=_scratch())  # noqa: SIM115 (`close` closes it)
        if self._spooled > shutil.disk_usage(_scratch()).free:
            raise OSError(0, "it would take over half the free room")
        self._spool.write(compressed)
        self._spool.flush()
        self._blocks.append((self._spooled, len(compressed)))
        self._spooled += len(compressed)


def _scratch() -> str:
    """/tmp is often in memory."""
    return "/var/tmp" if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK) else tempfile.gettempdir()
