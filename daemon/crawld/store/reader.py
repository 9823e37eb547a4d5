"""Looks things up in the store. Any number of readers may work beside the writer."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

from crawld.settings.schema import DaemonSettings
from crawld.store import connection
from crawld.store.database import Database
from crawld.store.queries.alerts import AlertQueries
from crawld.store.queries.freshness import FreshnessQueries
from crawld.store.queries.frontier import FrontierQueries
from crawld.store.queries.jobs import JobQueries
from crawld.store.queries.log import LogQueries
from crawld.store.queries.pending_changes import PendingChangeQueries
from crawld.store.queries.seeds import SeedQueries
from crawld.store.queries.sites import SiteQueries
from crawld.store.queries.urls import UrlQueries

T = TypeVar("T")


class Reader(
    JobQueries,
    PendingChangeQueries,
    UrlQueries,
    SiteQueries,
    FrontierQueries,
    FreshnessQueries,
    AlertQueries,
    LogQueries,
    SeedQueries,
):
    """A connection, and all that can be asked through it."""

    def __init__(self, database: Database, state: Path | None = None) -> None:
        """Damage that is found is noted in `state`."""
        self.db = database
        self.state = state

    @classmethod
    def open(cls, location: DaemonSettings) -> Self:
        return cls(connection.for_reading(location), location.state)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def snapshot(self, *, settled: bool = False) -> Iterator[None]:
        """All that is read within shows one moment. Whoever keeps a place in the log needs one that is `settled`."""
        given = self.db.await_log() if settled else None
        with self.db.transaction(writing=False):
            if settled:
                self._settled_seq = self.last_seq() if given is None else self.db.value("settled_seq", given=given)
            try:
                yield
            finally:
                self._settled_seq = None

    @property
    def is_shared(self) -> bool:
        """Whether other processes may write too. Each read then costs a round trip."""
        return self.db.is_shared

    def committed(self) -> "Reader":
        """One that can read while this one has a transaction open."""
        return Reader(self.db.second_connection)

    def together(self, reads: Iterable[Callable[[], Any]]) -> list[Any]:
        """Their values. A read may be begun more than once, so it must change nothing before its last query."""
        return self.db.together(reads)

    def in_background(self, read: Callable[["Reader"], T]) -> Future[T]:
        """The function gets a reader of its own, and may run in another thread."""
        return self.db.in_background(lambda database: read(Reader(database)))

    def drop_cache(self) -> None:
        self.db.drop_cache()

    def shrink_log(self) -> int:
        """Gives the disk back what the write-ahead log has taken. Returns the bytes that readers still hold."""
        return self.db.shrink_log()

    def prefetch(self, reads: Iterable[Callable[[], object]]) -> None:
        """For reads that fill a cache. Where each would cost a round trip, they are made now and `together`."""
        if self.db.is_shared:
            self.db.together(reads)
