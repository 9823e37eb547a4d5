"""Reports on links, for which every page is read. Another process works them out, so no page waits."""

import contextlib
import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from lru import LRU

from crawld.exceptions import CrawldError, StoppingError
from crawld.model.tasks import FetchError
from crawld.outputs.exports import link_lists
from crawld.sandbox.process import WorkerProcess
from crawld.settings.schema import DaemonSettings

_KEPT = 32
_AT_ONCE = 2


@dataclass
class Finding:
    stamp: object  # how the job stood
    at: float = field(default_factory=time.time)
    rows: list[dict[str, Any]] | None = None
    error: str | None = None
    unchecked: Counter[str] = field(default_factory=Counter)  # the links that have no verdict, by reason
    done: threading.Event = field(default_factory=threading.Event)


class LinkFindings:
    """Owns the latest findings, and the processes that are working some out."""

    def __init__(self, location: DaemonSettings) -> None:
        self._location = location
        self._lock = threading.Lock()
        self._turns = threading.Semaphore(_AT_ONCE)
        self._findings: LRU[tuple[str, ...], Finding] = LRU(_KEPT)
        self._workers: set[WorkerProcess] = set()
        self._is_closed = False

    def get(self, job: str, words: list[str], limit: int, stamp: object, *, may_renew: bool) -> Finding:
        """What `crawld links WORDS` would list. With `may_renew`, one with another stamp is worked out again."""
        key = (job, str(limit), *words)
        with self._lock:
            finding = self._findings.get(key)
            if finding is None or (finding.done.is_set() and may_renew and finding.stamp != stamp):
                finding = self._findings[key] = Finding(stamp)
                threading.Thread(
                    target=self._work, args=(finding, job, words, limit), name="links", daemon=True
                ).start()
        return finding

    def _work(self, finding: Finding, job: str, words: list[str], limit: int) -> None:
        try:
            with self._turns, self._worker() as worker:
                finding.rows, finding.unchecked = worker.call(_list_links, self._location, job, limit, *words)
        except (CrawldError, FetchError, OSError) as error:
            finding.error = str(error)
        finally:
            finding.done.set()

    @contextlib.contextmanager
    def _worker(self) -> Iterator[WorkerProcess]:
        with self._lock:
            if self._is_closed:
                raise StoppingError
            self._workers.add(worker := WorkerProcess())
        try:
            yield worker
        finally:
            with self._lock:
                self._workers.discard(worker)
            worker.close()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for worker in self._workers:
                worker.kill()


def _list_links(
    location: DaemonSettings, job: str, limit: int, what: str, url: str | None = None
) -> tuple[list[dict[str, Any]], Counter[str]]:
    """For a worker process. It gives way to the crawl."""
    with contextlib.suppress(OSError):
        os.nice(5)
    unchecked: Counter[str] = Counter()
    rows = list(link_lists.listed(location, job, what, url, limit, None, unchecked))
    return rows, unchecked
