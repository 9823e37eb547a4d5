"""What the store needs of a database."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from crawld.store.lock_modes import EVERYTHING, LockMode, Meanwhile
from crawld.store.scripts import Dialect

T = TypeVar("T")

Row = tuple[Any, ...]
Rows = Sequence[Sequence[Any]]
Columns = tuple[str, ...]


def storable(value: Any) -> Any:
    """PostgreSQL's text cannot hold a NUL."""
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value


def on_conflict(table: str, key: Columns, replacing: Columns, adding: Columns) -> str:
    """The clause of `Database.merge`, which both databases spell alike."""
    changes = [f"{name} = excluded.{name}" for name in replacing]
    changes += [f"{name} = {table}.{name} + excluded.{name}" for name in adding]
    return f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {', '.join(changes)}" if changes else "ON CONFLICT DO NOTHING"


class Database(ABC):
    """One connection. It runs the named queries of `scripts`, and writes rows in batches."""

    dialect: Dialect
    is_shared = False  # whether other processes may write too

    @abstractmethod
    def rows(self, query: str, /, **params: Any) -> list[Row]: ...

    @abstractmethod
    def change(self, query: str, /, **params: Any) -> int:
        """Returns how many rows it changed."""

    def send(self, query: str, /, **params: Any) -> None:
        """A change whose result nobody waits for."""
        self.change(query, **params)

    def together(self, reads: Iterable[Callable[[], Any]]) -> list[Any]:
        """Their values. They share round trips, for which each may be cut off at a query and begun again."""
        return [read() for read in reads]

    @abstractmethod
    def execute(self, sql: str) -> list[Row]:
        """Runs a statement as it is written, for schemas and settings."""

    @abstractmethod
    def stream(self, table: str, columns: Columns, size: int) -> Iterator[list[Row]]:
        """Within a transaction: all rows, that many at a time."""

    @abstractmethod
    def insert(self, table: str, columns: Columns, rows: Rows) -> None: ...

    @abstractmethod
    def merge(
        self,
        table: str,
        columns: Columns,
        rows: Rows,
        *,
        key: Columns = (),
        replacing: Columns = (),
        adding: Columns = (),
    ) -> None:
        """Inserts rows whose keys differ from each other's.

        In a row that is there already, some columns are replaced and some are added to.
        """

    @abstractmethod
    def insert_new(self, table: str, columns: Columns, rows: Rows) -> int:
        """Leaves out those that are there already. Returns how many were not."""

    def add_up(self, table: str, key: Columns, rows: Rows) -> None:
        """Each row has the key's values, and then what to add to its counter `n`."""
        self.merge(table, (*key, "n"), rows, key=key, adding=("n",))

    @abstractmethod
    def update(self, table: str, key: Columns, columns: Columns, rows: Rows) -> None:
        """Each row has the key's values, and then the columns'."""

    @abstractmethod
    def transaction(
        self, *, writing: bool, lock_mode: LockMode = EVERYTHING, meanwhile: Meanwhile | None = None
    ) -> AbstractContextManager[None]:
        """Only a shared database heeds the last two."""

    @abstractmethod
    def stored_format(self) -> int | None:
        """None if the database holds no store."""

    @abstractmethod
    def set_format(self, number: int) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @property
    def second_connection(self) -> "Database":
        """For what cannot wait for this connection's transaction, or be part of it."""
        return self

    def in_background(self, read: Callable[["Database"], T]) -> Future[T]:
        """With a server, the function runs in another thread. It is given a connection that nothing else may use."""
        done: Future[T] = Future()
        done.set_result(read(self))
        return done

    def await_log(self) -> int | None:
        """Waits until no other writer will commit a seq up to the one that it returns, if there are others."""
        return None

    def value(self, query: str, /, **params: Any) -> Any:
        rows = self.rows(query, **params)
        return rows[0][0] if rows else None

    def damage(self, *, thorough: bool) -> list[str]:
        """Faults below the level of rows. A server looks after those itself."""
        return []

    def drop_cache(self) -> None:
        """Frees the pages of the store that this process holds in memory. A server holds its own."""
        return

    def shrink_log(self) -> int:
        """Gives the disk back what the write-ahead log has taken. Returns the bytes that readers still hold."""
        return 0

    def now(self) -> float:
        """The wall clock that all who use the database have in common."""
        return time.time()
