"""Opens, creates and checks the SQLite file, and turns the driver's errors into crawld's."""

import errno
import functools
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from crawld.exceptions import BusyError, StoreError
from crawld.store import folder, formats, scripts
from crawld.store.database import Columns, Database, Row, Rows, on_conflict
from crawld.store.errors import DamageError, DiskError
from crawld.store.lock_modes import EVERYTHING, LockMode, Meanwhile

_APPLICATION_ID = 0x43524C44
_ROWS_A_STATEMENT = 50
_PATIENCE = 30
_FILES_OF_A_STORE = 3
_CHECK_AT_START_BELOW = 64 << 20
_WRITER_SETTINGS = (
    "synchronous = FULL",
    "secure_delete = ON",  # or what is purged, and secrets that were stored once, would stay in the file
    "cache_size = -32768",
    "wal_autocheckpoint = 4000",
    f"journal_size_limit = {32 << 20}",
)


@functools.cache
def _into(table: str, columns: Columns, rows: int) -> str:
    values = ", ".join([f"({', '.join('?' * len(columns))})"] * rows)
    return f"INTO {table} ({', '.join(columns)}) VALUES {values}"


@functools.cache
def _update(table: str, key: Columns, columns: Columns) -> str:
    pairs = [f"{name} = ?{number}" for number, name in enumerate(key + columns, 1)]
    return f"UPDATE {table} SET {', '.join(pairs[len(key) :])} WHERE {' AND '.join(pairs[: len(key)])}"


def _as_json(items: list[Any]) -> str:
    return json.dumps([item.hex() for item in items] if items and isinstance(items[0], bytes) else items)


class _DeniedError(StoreError):
    pass


class Sqlite(Database):
    """A connection to the SQLite file."""

    dialect = "sqlite"

    def __init__(self, path: Path, *, writable: bool, options: str = "", is_temporary: bool = False) -> None:
        """One that `is_temporary` is an empty, nameless file that only goes by `path` in messages."""
        self.path = path
        self._queries = scripts.queries("sqlite")
        try:
            self._connection = sqlite3.connect(
                "" if is_temporary else f"{path.absolute().as_uri()}?mode={'rw' if writable else 'ro'}{options}",
                uri=True,
                isolation_level=None,
                timeout=_PATIENCE,
                check_same_thread=False,
                cached_statements=256,
            )
            self._connection.create_function("unhex", 1, bytes.fromhex, deterministic=True)
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def __str__(self) -> str:
        return str(self.path.absolute())

    def _run(self, sql: str, params: dict[str, Any]) -> tuple[list[Row], int]:
        bound = {name: _as_json(value) if type(value) is list else value for name, value in params.items()}
        try:
            cursor = self._connection.execute(sql, bound)
            return cursor.fetchall(), cursor.rowcount
        except sqlite3.Error as error:
            if not _is_about_damaged_text(error) or self._connection.text_factory is not str:
                raise self._explained(error, sql, bound) from None
        except UnicodeDecodeError:  # SQLite's own message quotes what it could not read
            raise DamageError(self.path, "its schema cannot be read") from None
        # One damaged text must not keep the other rows from being read. Slower, so only now.
        self._connection.text_factory = lambda data: data.decode(errors="replace")
        return self._run(sql, params)

    def rows(self, query: str, /, **params: Any) -> list[Row]:
        return self._run(self._queries[query], params)[0]

    def change(self, query: str, /, **params: Any) -> int:
        return self._run(self._queries[query], params)[1]

    def execute(self, sql: str) -> list[Row]:
        return self._run(sql, {})[0]

    def pragma(self, name: str) -> Any:
        return self.execute(f"PRAGMA {name}")[0][0]

    def stored_format(self) -> int | None:
        return int(self.pragma("user_version")) or None

    def set_format(self, number: int) -> None:
        self.execute(f"PRAGMA user_version = {number}")

    def stream(self, table: str, columns: Columns, size: int) -> Iterator[list[Row]]:
        sql = f"SELECT {', '.join(columns)} FROM {table}"
        try:
            cursor = self._connection.execute(sql)
            while rows := cursor.fetchmany(size):
                yield rows
        except sqlite3.Error as error:
            raise self._explained(error, sql) from None

    def copy_to(self, target: "Sqlite") -> None:
        """Page by page, from one snapshot."""
        try:
            self._connection.backup(target._connection)
        except sqlite3.Error as error:
            raise target._explained(error) from None

    def insert(self, table: str, columns: Columns, rows: Rows) -> None:
        whole = len(rows) - len(rows) % _ROWS_A_STATEMENT
        if whole:
            groups = (rows[start : start + _ROWS_A_STATEMENT] for start in range(0, whole, _ROWS_A_STATEMENT))
            # With OR FAIL, SQLite keeps no journal for undoing the one statement.
            self._many(f"INSERT OR FAIL {_into(table, columns, _ROWS_A_STATEMENT)}", (list(chain(*g)) for g in groups))
        if whole < len(rows):
            self._many(f"INSERT {_into(table, columns, 1)}", rows[whole:])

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
        if rows:
            self._many(f"INSERT {_into(table, columns, 1)} {on_conflict(table, key, replacing, adding)}", rows)

    def insert_new(self, table: str, columns: Columns, rows: Rows) -> int:
        return self._many(f"INSERT {_into(table, columns, 1)} ON CONFLICT DO NOTHING", rows)

    def update(self, table: str, key: Columns, columns: Columns, rows: Rows) -> None:
        self._many(_update(table, key, columns), rows)

    def _many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        try:
            return self._connection.executemany(sql, rows).rowcount
        except sqlite3.Error as error:
            raise self._explained(error) from None

    @contextmanager
    def transaction(
        self, *, writing: bool, lock_mode: LockMode = EVERYTHING, meanwhile: Meanwhile | None = None
    ) -> Iterator[None]:
        self.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        try:
            yield
            self.execute("COMMIT")
        finally:
            if self._connection.in_transaction:  # a full disk rolls back by itself
                self.execute("ROLLBACK")

    def damage(self, *, thorough: bool) -> list[str]:
        found = self.execute("PRAGMA integrity_check(20)" if thorough else "PRAGMA quick_check(1)")
        return [" ".join(text.split()) for (text,) in found if text != "ok"]

    def shrink_log(self) -> int:
        self.execute("PRAGMA busy_timeout = 0")
        try:
            [(is_held, _, _)] = self.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except DiskError:
            return 0
        finally:
            self.execute(f"PRAGMA busy_timeout = {_PATIENCE * 1000}")
        return Path(f"{self.path}-wal").stat().st_size if is_held else 0

    def drop_cache(self) -> None:
        self.execute("PRAGMA shrink_memory")

    def close(self) -> None:
        self._connection.close()

    def _compiles(self, sql: str, params: Any) -> bool:
        """One of crawld's statements does not if the schema is damaged."""
        try:
            self._connection.execute(f"EXPLAIN {sql}", params)
        except sqlite3.Error:
            return False
        return True

    def _explained(self, error: sqlite3.Error, sql: str = "", params: Any = ()) -> StoreError:
        name = getattr(error, "sqlite_errorname", "")
        has_wrong_schema = name == "SQLITE_ERROR" and bool(sql) and not self._compiles(sql, params)
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or has_wrong_schema or _is_about_damaged_text(error):
            return DamageError(self.path, str(error))
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return DiskError(f"cannot use the store {self.path}: {error}")
        if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
            if _lacks_files():
                return DiskError(f"cannot use the store {self.path}: crawld has too many open files")
            return _DeniedError(f"no permission to use the store {self.path}; run this as the user who owns it")
        return StoreError(f"cannot use the store {self.path}: {error}")


def _is_about_damaged_text(error: sqlite3.Error) -> bool:
    """That is the one operational error which Python raises itself, and so without a code of SQLite's."""
    return isinstance(error, sqlite3.OperationalError) and not hasattr(error, "sqlite_errorcode")


def _lacks_files() -> bool:
    with ExitStack() as files:
        try:
            for _ in range(_FILES_OF_A_STORE):
                files.enter_context(open(os.devnull))
        except OSError as error:
            return error.errno in (errno.EMFILE, errno.ENFILE)
    return False


def exists(state: Path) -> bool:
    try:
        return (state / folder.DATABASE).exists()
    except PermissionError:
        raise StoreError(f"no permission to read the state {state}") from None


def _open_as_it_is(state: Path, options: str = "") -> Sqlite:
    if not exists(state):
        raise StoreError(f"there is no crawl in {state}; start one with `crawld crawl URL`, or name another --state")
    database = Sqlite(state / folder.DATABASE, writable=False, options=options)
    try:
        if options:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")  # so that it needs no shared memory
        if database.pragma("application_id") != _APPLICATION_ID:
            raise DamageError(database.path, "it is empty, or not crawld's")
        formats.require_known(database)
        database.rows("meta", name="id")
    except StoreError:
        database.close()
        raise
    return database


def _open_read_only(state: Path) -> Sqlite:
    try:
        return _open_as_it_is(state)
    except _DeniedError:
        if folder.holder(state) is not None:
            raise
        # No one writes to it, as to a read-only backup, so it can do without the files that SQLite would add.
        has_log = (state / f"{folder.DATABASE}-wal").exists()
        return _open_as_it_is(state, "&vfs=unix-none" if has_log else "&immutable=1")


def open_for_reading(state: Path) -> Sqlite:
    """An older format is upgraded first. A backup, or a state that is read-only, is read through a copy."""
    while (database := _open_read_only(state)).stored_format() != formats.FORMAT:
        with closing(database):
            folder.require_no_other_version(state)
            is_a_backup = not database.rows("meta", name="id")
            if is_a_backup or not (os.access(state, os.W_OK) and os.access(database.path, os.W_OK)):
                return _upgraded_copy(database)
        with suppress(BusyError), closing(folder.Lock(state)):  # else another command is upgrading it
            open_for_writing(state, formats.tell_on_stderr).close()
    return database


def _upgraded_copy(original: Sqlite) -> Sqlite:
    copy = Sqlite(original.path, writable=True, is_temporary=True)
    original.copy_to(copy)
    with copy.transaction(writing=True):
        formats.upgrade(copy, formats.tell_on_stderr)
    return copy


def open_for_writing(state: Path, progress: formats.Progress) -> Sqlite:
    """The caller holds the lock. A store that is refused stays untouched."""
    path = state / folder.DATABASE
    if not exists(state):
        _create(path)
    with closing(_open_as_it_is(state)) as look:
        if path.stat().st_size < _CHECK_AT_START_BELOW and (damage := look.damage(thorough=False)):
            raise DamageError(path, damage[0])

    database = Sqlite(path, writable=True)
    for setting in _WRITER_SETTINGS:
        database.execute(f"PRAGMA {setting}")
    if database.stored_format() != formats.FORMAT:
        with database.transaction(writing=True):
            formats.upgrade(database, progress)
    return database


def _create(path: Path) -> None:
    """Under another name first, so that a store is never there in part."""
    draft = path.with_suffix(".new")
    try:
        for leftover in (*path.parent.glob(f"{draft.name}*"), *path.parent.glob(f"{path.name}-*")):
            leftover.unlink()
        draft.touch(0o640)
        folder.hand_over(draft)
        with closing(Sqlite(draft, writable=True)) as database:
            database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            with database.transaction(writing=True):
                formats.create(database)
            database.execute("PRAGMA journal_mode = WAL")
        folder.sync(draft)
        draft.rename(path)
        folder.sync(path.parent)
    except OSError as error:
        raise StoreError(f"cannot create the store {path}: {error.strerror}") from None
