"""What the store needs of a database. Its SQL is written once, for SQLite and PostgreSQL alike."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from crawld.errors import StoreError

FORMAT = 2

Row = tuple[Any, ...]
Rows = Sequence[Sequence[Any]]
Columns = tuple[str, ...]


class DiskError(StoreError):
    """A write failed, as on a full disk. Nothing of its transaction was kept."""


class AwayError(StoreError):
    """The database server cannot be used just now, or no longer knows this node."""


def storable(value: Any) -> Any:
    """PostgreSQL's text cannot hold a NUL."""
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value


def script(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def views_of(found: int, schema: str) -> str | None:
    """Temporary views through which a reader sees a store of that format as a current one, and leaves it as it is."""
    name = f"format_{found}_as_{FORMAT}.sql"
    return script(name).replace("STORED.", f"{schema}.") if Path(__file__).with_name(name).exists() else None


def require_format(where: object, found: int, oldest: int) -> None:
    if found > FORMAT:
        raise StoreError(f"the store {where} has format {found}, from a newer crawld; this one reads up to {FORMAT}")
    if found < oldest:
        raise StoreError(f"the store {where} has an older format; `crawld prune` upgrades it")


class Database(ABC):
    """One connection. In a query, `?` is a parameter, and `IN ANY?` takes a list as one."""

    is_shared = False  # whether other processes may write too

    @abstractmethod
    def rows(self, sql: str, *params: Any) -> list[Row]: ...

    @abstractmethod
    def stream(self, sql: str, size: int) -> Iterator[list[Row]]:
        """Within a transaction: all rows, that many at a time."""

    @abstractmethod
    def change(self, sql: str, *params: Any) -> int:
        """Returns how many rows it changed."""

    @abstractmethod
    def insert(self, table: str, columns: Columns, rows: Rows) -> None: ...

    @abstractmethod
    def merge(self, table: str, columns: Columns, rows: Rows, on_conflict: str) -> int:
        """Inserts rows whose keys differ from each other's. Returns how many were added or changed."""

    @abstractmethod
    def update(self, table: str, key: Columns, columns: Columns, rows: Rows) -> None:
        """Each row has the key's values, and then the columns'."""

    @abstractmethod
    def transaction(self, *, writing: bool) -> AbstractContextManager[None]:
        """Those that write take turns, so what one has read stays true until it commits."""

    @abstractmethod
    def close(self) -> None: ...

    def value(self, sql: str, *params: Any) -> Any:
        rows = self.rows(sql, *params)
        return rows[0][0] if rows else None

    def damage(self, *, thorough: bool) -> list[str]:
        """Faults below the level of rows. A server looks after those itself."""
        return []

    def now(self) -> float:
        """The wall clock that all who use the database have in common."""
        return time.time()
