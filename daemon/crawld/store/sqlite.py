"""Opens, creates and checks the SQLite file, and turns the driver's errors into crawld's."""

import functools
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from crawld.errors import StoreError
from crawld.store import database as common
from crawld.store import folder
from crawld.store.database import Columns, Database, DiskError, Row, Rows

# MIGRATIONS[n] is the script that turns format n into format n + 1.
MIGRATIONS: dict[int, str] = {
    1: common.script("format_1_to_2.sql")
    + "CREATE INDEX urls_ready ON urls (job, site, attempts, depth) WHERE outcome = 'queued' AND due IS NULL"
}

_APPLICATION_ID = 0x43524C44
_ROWS_A_STATEMENT = 50
_CHECK_AT_START_BELOW = 64 << 20


@functools.cache
def _into(table: str, columns: Columns, rows: int) -> str:
    values = ", ".join([f"({', '.join('?' * len(columns))})"] * rows)
    return f"INTO {table} ({', '.join(columns)}) VALUES {values}"


@functools.cache
def _update(table: str, key: Columns, columns: Columns) -> str:
    pairs = [f"{name} = ?{number}" for number, name in enumerate(key + columns, 1)]
    return f"UPDATE {table} SET {', '.join(pairs[len(key) :])} WHERE {' AND '.join(pairs[: len(key)])}"


def _with_lists(sql: str, params: Row) -> tuple[str, Row]:
    first = params[0]
    if isinstance(first, list) and first and isinstance(first[0], bytes):  # JSON has no bytes
        padded = first + first[:1] * (-len(first) % 16)  # so that few statements need preparing
        return sql.replace("ANY?", f"({', '.join('?' * len(padded))})"), (*padded, *params[1:])
    as_json = tuple(json.dumps(item) if isinstance(item, list) else item for item in params)
    return sql.replace("ANY?", "(SELECT value FROM json_each(?))"), as_json


class Sqlite(Database):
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

    def __str__(self) -> str:
        return str(self.path.absolute())

    def rows(self, sql: str, *params: Any) -> list[Row]:
        if "ANY?" in sql:
            sql, params = _with_lists(sql, params)
        try:
            return self._connection.execute(sql, params).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def stream(self, sql: str, size: int) -> Iterator[list[Row]]:
        try:
            cursor = self._connection.execute(sql)
            while rows := cursor.fetchmany(size):
                yield rows
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def copy_to(self, target: "Sqlite") -> None:
        """Page by page, from one snapshot."""
        try:
            self._connection.backup(target._connection)
        except sqlite3.Error as error:
            raise target._explained(error) from None

    def change(self, sql: str, *params: Any) -> int:
        return self._many(sql, [params])

    def insert(self, table: str, columns: Columns, rows: Rows) -> None:
        whole = len(rows) - len(rows) % _ROWS_A_STATEMENT
        if whole:
            groups = (rows[start : start + _ROWS_A_STATEMENT] for start in range(0, whole, _ROWS_A_STATEMENT))
            # With OR FAIL, SQLite keeps no journal for undoing the one statement.
            self._many(f"INSERT OR FAIL {_into(table, columns, _ROWS_A_STATEMENT)}", (list(chain(*g)) for g in groups))
        if whole < len(rows):
            self._many(f"INSERT {_into(table, columns, 1)}", rows[whole:])

    def merge(self, table: str, columns: Columns, rows: Rows, on_conflict: str) -> int:
        return self._many(f"INSERT {_into(table, columns, 1)} ON CONFLICT {on_conflict}", rows) if rows else 0

    def update(self, table: str, key: Columns, columns: Columns, rows: Rows) -> None:
        self._many(_update(table, key, columns), rows)

    def _many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        try:
            return self._connection.executemany(sql, rows).rowcount
        except sqlite3.Error as error:
            raise self._explained(error) from None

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


def _damaged(path: Path, detail: str) -> StoreError:
    return StoreError(f"the store {path} is damaged ({detail}); restore it from a backup, or move it away")


def exists(state: Path) -> bool:
    try:
        return (state / folder.DATABASE).exists()
    except PermissionError:
        raise StoreError(f"no permission to read the state {state}") from None


def show_as_current(database: Sqlite) -> None:
    """For a connection that reads. A store of an older format stays as it is."""
    found = database.value("PRAGMA user_version")
    views = common.views_of(found, "main")
    common.require_format(database.path, found, found if views else common.FORMAT)
    if views:
        database.rows("PRAGMA temp_store = MEMORY")
        for statement in views.split(";\n"):
            database.rows(statement)


def open_for_reading(state: Path, *, as_it_is: bool = False) -> Sqlite:
    if not exists(state):
        raise StoreError(f"there is no crawl in {state}; start one with `crawld crawl URL`, or name another --state")
    database = Sqlite(state / folder.DATABASE, writable=False)
    try:
        if database.value("PRAGMA application_id") != _APPLICATION_ID:
            raise _damaged(database.path, "it is empty, or not crawld's")
        common.require_format(database.path, database.value("PRAGMA user_version"), 1)
        if not as_it_is:
            show_as_current(database)
        database.rows("SELECT 1 FROM meta LIMIT 1")
    except StoreError:
        database.close()
        raise
    return database


def open_for_writing(state: Path) -> Sqlite:
    """The caller holds the lock. A store that is refused stays untouched."""
    path = state / folder.DATABASE
    if not exists(state):
        _create(path)
    look = open_for_reading(state, as_it_is=True)
    try:
        if path.stat().st_size < _CHECK_AT_START_BELOW and (damage := look.damage(thorough=False)):
            raise _damaged(path, damage[0])
    finally:
        look.close()

    database = Sqlite(path, writable=True)
    for pragma in ("synchronous = FULL", "cache_size = -32768", "wal_autocheckpoint = 4000"):
        database.rows(f"PRAGMA {pragma}")
    database.rows(f"PRAGMA journal_size_limit = {32 << 20}")
    for version in range(database.value("PRAGMA user_version"), common.FORMAT):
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
        database = Sqlite(draft, writable=True)
        database.rows(f"PRAGMA application_id = {_APPLICATION_ID}")
        _apply(database, common.script("schema.sql"), common.FORMAT)
        database.rows("PRAGMA journal_mode = WAL")
        database.close()
        folder.sync(draft)
        draft.rename(path)
        folder.sync(path.parent)
    except OSError as error:
        raise StoreError(f"cannot create the store {path}: {error.strerror}") from None
