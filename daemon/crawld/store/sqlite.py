"""Opens, creates and checks the SQLite file, and turns the driver's errors into crawld's."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from crawld.errors import StoreError
from crawld.store import folder

FORMAT = 1
# MIGRATIONS[n] is the script that turns format n into format n + 1.
MIGRATIONS: dict[int, str] = {}

_APPLICATION_ID = 0x43524C44
_ROWS_A_STATEMENT = 50
_CHECK_AT_START_BELOW = 64 << 20

Row = tuple[Any, ...]


class Database:
    """One connection. In a query, `IN ANY?` takes a list as one parameter."""

    def __init__(self, path: Path, *, writable: bool) -> None:
        self.path = path
        try:
            self._connection = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode={'rw' if writable else 'ro'}",
                uri=True,
                isolation_level=None,
                timeout=30,
                check_same_thread=False,
                cached_statements=256,
            )
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def rows(self, sql: str, *params: Any) -> list[Row]:
        if "ANY?" in sql:
            sql = sql.replace("ANY?", "(SELECT value FROM json_each(?))")
            params = tuple(json.dumps(item) if isinstance(item, list) else item for item in params)
        try:
            return self._connection.execute(sql, params).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def value(self, sql: str, *params: Any) -> Any:
        rows = self.rows(sql, *params)
        return rows[0][0] if rows else None

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        """Runs a statement once for each row, and returns how many rows it changed."""
        try:
            return self._connection.executemany(sql, rows).rowcount
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def insert(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        """As `many`, for a statement that ends in its VALUES, of which it sends many at a time."""
        head, _, one = sql.partition("VALUES ")
        whole = len(rows) - len(rows) % _ROWS_A_STATEMENT
        groups = (rows[start : start + _ROWS_A_STATEMENT] for start in range(0, whole, _ROWS_A_STATEMENT))
        if whole:
            values = ", ".join([one] * _ROWS_A_STATEMENT)
            # With OR FAIL, SQLite keeps no journal for undoing the one statement.
            self.many(f"{head.replace('INSERT', 'INSERT OR FAIL')}VALUES {values}", (list(chain(*g)) for g in groups))
        self.many(sql, rows[whole:])

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator[None]:
        self.rows("BEGIN IMMEDIATE" if writing else "BEGIN")
        try:
            yield
            self.rows("COMMIT")
        finally:
            if self._connection.in_transaction:  # a full disk rolls back by itself
                self.rows("ROLLBACK")

    def damage(self, *, thorough: bool) -> list[str]:
        found = self.rows("PRAGMA integrity_check(20)" if thorough else "PRAGMA quick_check(1)")
        return [" ".join(text.split()) for (text,) in found if text != "ok"]

    def close(self) -> None:
        self._connection.close()

    def _explained(self, error: sqlite3.Error) -> StoreError:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return _damaged(self.path, str(error))
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return DiskError(f"cannot use the store {self.path}: {error}")
        if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
            return StoreError(f"no permission to use the store {self.path}; run this as the user who owns it")
        return StoreError(f"cannot use the store {self.path}: {error}")


class DiskError(StoreError):
    """A write failed, as on a full disk. Nothing of its transaction was kept."""


def _damaged(path: Path, detail: str) -> StoreError:
    return StoreError(f"the store {path} is damaged ({detail}); restore it from a backup, or move it away")


def exists(state: Path) -> bool:
    try:
        return (state / folder.DATABASE).exists()
    except PermissionError:
        raise StoreError(f"no permission to read the state {state}") from None


def open_for_reading(state: Path, *, oldest: int = FORMAT) -> Database:
    if not exists(state):
        raise StoreError(f"there is no crawl in {state}; start one with `crawld crawl URL`, or name another --state")
    database = Database(state / folder.DATABASE, writable=False)
    try:
        if database.value("PRAGMA application_id") != _APPLICATION_ID:
            raise _damaged(database.path, "it is empty, or not crawld's")
        found = database.value("PRAGMA user_version")
        if found > FORMAT:
            raise StoreError(
                f"the store {database.path} has format {found}, from a newer crawld; this one reads up to {FORMAT}"
            )
        if found < oldest:
            raise StoreError(f"the store {database.path} has an older format; `crawld prune` upgrades it")
        database.rows("SELECT 1 FROM meta LIMIT 1")
    except StoreError:
        database.close()
        raise
    return database


def open_for_writing(state: Path) -> Database:
    """The caller holds the lock. A store that is refused stays untouched."""
    path = state / folder.DATABASE
    if not exists(state):
        _create(path)
    look = open_for_reading(state, oldest=1)
    try:
        if path.stat().st_size < _CHECK_AT_START_BELOW and (damage := look.damage(thorough=False)):
            raise _damaged(path, damage[0])
    finally:
        look.close()

    database = Database(path, writable=True)
    for pragma in ("synchronous = FULL", "cache_size = -32768", "wal_autocheckpoint = 4000"):
        database.rows(f"PRAGMA {pragma}")
    database.rows(f"PRAGMA journal_size_limit = {32 << 20}")
    for version in range(database.value("PRAGMA user_version"), FORMAT):
        _apply(database, MIGRATIONS[version], version + 1)
    return database


def _apply(database: Database, script: str, version: int) -> None:
    with database.transaction(writing=True):
        for statement in script.split(";\n"):
            database.rows(statement)
        database.rows(f"PRAGMA user_version = {version}")


def _create(path: Path) -> None:
    """Under another name first, so that a store is never there in part."""
    draft = path.with_suffix(".new")
    try:
        for leftover in (*path.parent.glob(f"{draft.name}*"), *path.parent.glob(f"{path.name}-*")):
            leftover.unlink()
        draft.touch(0o640)
        folder.hand_over(draft)
        database = Database(draft, writable=True)
        database.rows(f"PRAGMA application_id = {_APPLICATION_ID}")
        _apply(database, Path(__file__).with_name("schema.sql").read_text(), FORMAT)
        database.rows("PRAGMA journal_mode = WAL")
        database.close()
        folder.sync(draft)
        draft.rename(path)
        folder.sync(path.parent)
    except OSError as error:
        raise StoreError(f"cannot create the store {path}: {error.strerror}") from None
