"""A connection to PostgreSQL. It sends rows in batches, and turns the driver's errors into crawld's."""

import contextlib
import functools
import os
import re
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.types.numeric import Int8BinaryDumper

from crawld.exceptions import StoreError, UsageError
from crawld.store import pipeline, scripts
from crawld.store.database import Columns, Database, Row, Rows, on_conflict, storable
from crawld.store.errors import AwayError, ConflictError
from crawld.store.ids import NUMBERING_LOCKS
from crawld.store.lock_modes import EVERYTHING, LockMode, Meanwhile
from crawld.store.pipeline import Pipeline, Statement

T = TypeVar("T")

NODE_LOCKS = 0x43524C45  # each node holds the advisory lock of its id for as long as it is connected

_WRITER_LOCKS = 0x43524C44  # after the next two keys comes one for each job
_TURN, _ALL_JOBS = 0, 1
_ROWS_A_STATEMENT = 5000
_ROWS_WORTH_A_COPY = 1000  # which takes two round trips of its own
_BYTES_WORTH_A_COPY = 2 << 20
_IN_PARTS = ("counters", "run_counts")  # each node adds to rows of its own
# Less than the server's deadlock_timeout, so that it gives way first, and not a writer that cannot try again.
_SHARED = (b"BEGIN ISOLATION LEVEL REPEATABLE READ", b"SET LOCAL lock_timeout = 300")
_EXCLUSIVE = (b"BEGIN ISOLATION LEVEL READ COMMITTED",)
_CONFLICTS = (errors.SerializationFailure, errors.UniqueViolation, errors.LockNotAvailable, errors.DeadlockDetected)
_PASSING = (psycopg.OperationalError, errors.IdleInTransactionSessionTimeout, errors.ReadOnlySqlTransaction)
# A plan that is made while a table is small is kept when it is large, so it must go by the indexes.
_SETTINGS = "SET search_path = crawld; SET jit = off; SET enable_seqscan = off; SET enable_bitmapscan = off"
# A server's own limits would end a reader between two pages, or a daemon between two nights.
_NO_TIMEOUTS = """SELECT set_config(name, '0', false) FROM pg_settings
    WHERE name IN ('idle_in_transaction_session_timeout', 'idle_session_timeout', 'transaction_timeout',
        'statement_timeout')"""
_WRITER_SETTINGS = """SET enable_hashjoin = off; SET enable_mergejoin = off; SET plan_cache_mode = force_generic_plan;
    SET idle_in_transaction_session_timeout = {0}; SET lock_timeout = {0};
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"""
_PARAMETER = re.compile(r"(?<!:):([a-z_]+)")


@functools.cache
def numbered(query: str) -> tuple[bytes, list[str]]:
    """The query with $1, $2 and so on, as the server wants them, and the names that those stand for."""
    sql = scripts.queries("postgres")[query]
    names = list(dict.fromkeys(_PARAMETER.findall(sql)))
    return _PARAMETER.sub(lambda match: f"${names.index(match[1]) + 1}", sql).encode(), names


def _parameter(value: Any) -> Any:
    if not isinstance(value, list):
        return storable(value)
    if value and isinstance(value[0], int):  # many times quicker than the driver
        return "{" + ",".join(map(str, value)) + "}"
    return list(map(storable, value))


def _bound(query: str, params: dict[str, Any]) -> tuple[bytes, list[Any]]:
    sql, names = numbered(query)
    return sql, [_parameter(params[name]) for name in names]


def _parts_of(url: str) -> dict[str, Any]:
    """No error may repeat the URL. In a wrong one, the password can end up in any part."""
    with contextlib.suppress(psycopg.Error, UnicodeError):
        parts: dict[str, Any] = conninfo_to_dict(url)
        if re.fullmatch(r"[\d,]*", parts.get("port", "")) and "@" not in f"{parts.get('host')}{parts.get('dbname')}":
            return parts
    raise UsageError("store: this is not a valid PostgreSQL URL; in a password, write / as %2F, @ as %40 and % as %25")


def name_of(url: str) -> str:
    parts = _parts_of(url)
    port = f":{parts['port']}" if "port" in parts else ""
    return f"postgresql://{parts.get('host', '')}{port}/{parts.get('dbname', '')}"


def require_sessions(url: str) -> None:
    """Locks and settings last for a session, which a pooler in transaction mode shares out among its clients."""
    options: dict[str, Any] = {"connect_timeout": 5, "application_name": "crawld"} | _parts_of(url)
    try:
        with psycopg.connect(autocommit=True, **options) as one, psycopg.connect(autocommit=True, **options) as other:
            # In an uneven order, since a pooler may hand its servers out in turn.
            links = (one, other, other, one, one, other, one)
            pairs = {(link, link.execute("SELECT pg_backend_pid()").fetchone()) for link in links}
    except psycopg.Error:
        return  # the real connection tells why
    if len(pairs) != 2 or len({server for _, server in pairs}) != 2:
        raise UsageError(
            f"store: {name_of(url)} is a pooler in transaction or statement mode, under which nodes would lose their "
            "locks. Connect to PostgreSQL itself, or set the pool's mode to session"
        )


def _locks_for(lock_mode: LockMode) -> list[int]:
    """In the one order in which all writers take them."""
    jobs = [_ALL_JOBS] if lock_mode.jobs is None else sorted(_ALL_JOBS + job for job in lock_mode.jobs)
    return [_ALL_JOBS if lock_mode.is_shared else _TURN, *jobs]


class Postgres(Database):
    """A connection to a PostgreSQL database."""

    dialect = "postgres"
    is_shared = True

    def __init__(self, url: str, lease: float | None) -> None:
        """Only a writer has a `lease`: the server ends a transaction in which it is silent for that long."""
        given = _parts_of(url)
        patience = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": int(1000 * (lease or 60))}
        self.part = 0  # of the counters
        self._options: dict[str, Any] = patience | {"application_name": "crawld"} | given | {"client_encoding": "UTF8"}
        self._url = url
        self._name = name_of(url)
        self._lease = lease
        self._types: dict[str, dict[str, str]] = {}
        self._lock = threading.RLock()
        self._pipeline = Pipeline(self._exchange)
        self._aside: Postgres | None = None
        self._locking: Statement | None = None  # of the open writing transaction
        self._used_at = 0.0
        self._is_waiting = False
        self._closed = threading.Event()
        self._connect()
        if lease:
            threading.Thread(target=self._keep_alive, args=(lease / 4,), name="keep-alive", daemon=True).start()

    def __str__(self) -> str:
        return self._name

    def _connect(self) -> None:
        with self._using():
            self._connection = psycopg.connect(autocommit=True, prepare_threshold=1, **self._options)
            self._duplicate = socket.socket(fileno=os.dup(self._connection.pgconn.socket))
            self._connection.adapters.register_dumper(int, Int8BinaryDumper)
            self._cursor = psycopg.RawCursor(self._connection)
            self._connection.execute(f"{_SETTINGS}; {_NO_TIMEOUTS}")
            if self._lease:
                self.execute(_WRITER_SETTINGS.format(int(1000 * self._lease)))

    @property
    def second_connection(self) -> "Postgres":
        self._aside = self._aside or Postgres(self._url, self._lease)
        return self._aside

    def in_background(self, read: Callable[[Database], T]) -> Future[T]:
        return self.second_connection._pipeline.courier.submit(read, self.second_connection)

    def reconnect(self) -> None:
        with self._lock:
            self._connection.close()
            self._duplicate.close()
            self._connect()
        if self._aside:
            self._aside.reconnect()

    def sever(self) -> None:
        """From any thread: makes a call that waits for the server raise AwayError."""
        with contextlib.suppress(OSError):
            self._duplicate.shutdown(socket.SHUT_RDWR)
        if self._aside:
            self._aside.sever()

    def close(self) -> None:
        self._closed.set()
        self._pipeline.close()
        with self._lock:
            self._connection.close()
            self._duplicate.close()
        if self._aside:
            self._aside.close()

    @property
    def idle_for(self) -> float:
        """For any thread: how long ago its user last waited for the server."""
        own = 0.0 if self._is_waiting else time.monotonic() - self._used_at
        return min(own, self._aside.idle_for) if self._aside else own

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._lock:
            self._is_waiting = True
            try:
                yield
            except psycopg.Error as error:
                raise self._explained(error) from error
            finally:
                self._used_at, self._is_waiting = time.monotonic(), False

    def _explained(self, error: psycopg.Error) -> StoreError:
        first_line = (error.diag.message_primary or str(error)).partition("\n")[0]
        cause = " ".join(first_line.rpartition("failed: ")[2].split()).removeprefix("FATAL: ")
        cause = cause.replace("fe_sendauth: no password supplied", "it needs a password in the URL or PGPASSWORD")
        text = f"cannot use the store {self}: {cause}"
        if self._locking and isinstance(error, _CONFLICTS):
            return ConflictError(text)
        return AwayError(text) if isinstance(error, _PASSING) else StoreError(text)

    def _keep_alive(self, every: float) -> None:
        """So that the server can tell a writer that is busy from one that is frozen."""
        while not self._closed.wait(every):
            with contextlib.suppress(psycopg.Error), self._lock:
                if self._is_in_transaction and time.monotonic() > self._used_at + every:
                    self._connection.execute("SELECT 1", prepare=False)

    @property
    def _is_in_transaction(self) -> bool:
        return self._connection.pgconn.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR)

    # Statements

    def _exchange(self, statements: list[Statement]) -> None:
        with self._using():
            while not self._try_to_exchange(statements):
                sql, names = numbered("end_frozen_writers")
                params = {"locks": _WRITER_LOCKS, "seconds": self._lease}
                self._roll_back()
                self._cursor.execute(sql, [params[name] for name in names])

    def _try_to_exchange(self, statements: list[Statement]) -> bool:
        """False if a transaction has waited a whole lease to begin."""
        try:
            pipeline.exchange(self._connection, statements)
        except errors.LockNotAvailable:
            if self._locking and self._locking.rows is None:
                return False
            raise
        return True

    def _roll_back(self) -> None:
        """It is also what makes the driver forget the statements that a failed pipeline did not prepare."""
        self._cursor.execute(b"ROLLBACK", prepare=False)
        self._cursor.execute(b"SELECT pg_advisory_unlock_all()", prepare=False)

    def execute(self, sql: str) -> list[Row]:
        self._pipeline.flush()
        with self._using():
            self._cursor.execute(sql.encode(), prepare=False)
            result = self._cursor.pgresult
            return self._cursor.fetchall() if result and result.ntuples else []

    def rows(self, query: str, /, **params: Any) -> list[Row]:
        return self._pipeline.rows(*_bound(query, params))

    def together(self, reads: Iterable[Callable[[], Any]]) -> list[Any]:
        return self._pipeline.together(reads)

    def change(self, query: str, /, **params: Any) -> int:
        statement = self._pipeline.add(*_bound(query, params))
        self._pipeline.flush()
        return statement.count

    def send(self, query: str, /, **params: Any) -> None:
        self._send(*_bound(query, params))

    def _send(self, sql: bytes, values: list[Any]) -> Statement:
        """Within a transaction, it goes with the next query or with the commit."""
        statement = self._pipeline.add(sql, values)
        if not self._locking:
            self._pipeline.flush()
        return statement

    def stream(self, table: str, columns: Columns, size: int) -> Iterator[list[Row]]:
        query = f"SELECT {', '.join(columns)} FROM {table}"
        if table in _IN_PARTS:
            key = ", ".join(columns[:-1])
            query = f"SELECT {key}, sum(n)::bigint FROM {table} GROUP BY {key} HAVING sum(n) != 0"
        self.execute(f"DECLARE streamed NO SCROLL CURSOR FOR {query}")
        fetch = f"FETCH {size} FROM streamed".encode()
        while True:
            with self._using():
                rows = self._cursor.execute(fetch, prepare=False, binary=True).fetchall()
            if not rows:
                break
            yield rows
        self.execute("CLOSE streamed")

    def stored_format(self) -> int | None:
        return int(self.value("format")) if self.value("has_format") else None

    def set_format(self, number: int) -> None:
        self.execute(f"DELETE FROM format; INSERT INTO format VALUES ({number})")

    def now(self) -> float:
        return float(self.value("now"))

    def await_log(self) -> int:
        given, _ = self.together(
            [lambda: self.value("last_seq"), lambda: self.rows("await_numbering", locks=NUMBERING_LOCKS)]
        )
        return int(given)

    def notices(self, timeout: float) -> list[str]:
        """The payloads of the notifications that have come, or else of the first within the timeout."""
        with self._using():
            return [notice.payload for notice in self._connection.notifies(timeout=timeout, stop_after=1)]

    # Transactions

    @contextmanager
    def transaction(
        self, *, writing: bool, lock_mode: LockMode = EVERYTHING, meanwhile: Meanwhile | None = None
    ) -> Iterator[None]:
        try:
            if writing:
                self._begin_writing(lock_mode)
            else:
                self._pipeline.add(b"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            self._pipeline.meanwhile = meanwhile
            yield
            self._commit()
        except BaseException:
            self._pipeline.discard()
            if self._locking or self._is_in_transaction:
                with contextlib.suppress(AwayError), self._using():
                    self._roll_back()
            raise
        finally:
            self._pipeline.meanwhile = self._locking = None

    def _begin_writing(self, lock_mode: LockMode) -> None:
        """The locks are the session's, since a snapshot that is taken while waiting for them would be stale."""
        query = "share_locks" if lock_mode.is_shared else "take_locks"
        self._pipeline.add(b"BEGIN")
        self._locking = self._pipeline.add(*_bound(query, {"locks": _WRITER_LOCKS, "keys": _locks_for(lock_mode)}))
        for sql in (b"COMMIT", *(_SHARED if lock_mode.is_shared else _EXCLUSIVE)):
            self._pipeline.add(sql)

    def _commit(self) -> None:
        commit = self._pipeline.add(b"COMMIT")
        if self._locking:
            self._pipeline.add(b"SELECT pg_advisory_unlock_all()")
        self._pipeline.flush()
        if commit.status != "COMMIT":  # as when a keep-alive was cancelled
            raise AwayError(f"cannot use the store {self}: it rolled a transaction back")

    # Batches

    def types(self, table: str, columns: Columns) -> list[str]:
        if table not in self._types:
            self._types[table] = dict(self.rows("column_types", table=table))
        return [self._types[table][column] for column in columns]

    def _batches(self, table: str, columns: Columns, rows: Rows) -> Iterator[Rows]:
        for start in range(0, len(rows), _ROWS_A_STATEMENT):
            batch = rows[start : start + _ROWS_A_STATEMENT]
            texts = [index for index, kind in enumerate(self.types(table, columns)) if kind == "text"]
            has_nul = any("\0" in "".join([row[index] or "" for row in batch]) for index in texts)
            yield [list(map(storable, row)) for row in batch] if has_nul else batch

    def insert(self, table: str, columns: Columns, rows: Rows) -> None:
        if not rows:
            return
        if len(rows) >= _ROWS_WORTH_A_COPY or self._bytes_in(table, columns, rows) >= _BYTES_WORTH_A_COPY:
            self._copy(table, columns, rows)
        else:
            self._send_rows(self._insertion(table, columns), table, columns, rows)

    def _bytes_in(self, table: str, columns: Columns, rows: Rows) -> int:
        blobs = [index for index, kind in enumerate(self.types(table, columns)) if kind == "bytea"]
        return sum(len(row[index] or b"") for index in blobs for row in rows)

    def _copy(self, table: str, columns: Columns, rows: Rows) -> None:
        statement = f"COPY {table} ({', '.join(columns)}) FROM STDIN (FORMAT binary)".encode()
        for batch in self._batches(table, columns, rows):
            self._pipeline.flush()
            with self._using(), self._cursor.copy(statement) as copy:
                copy.set_types(self.types(table, columns))
                for row in batch:
                    copy.write_row(row)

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
            sql = f"{self._insertion(table, columns)} {on_conflict(table, key, replacing, adding)}"
            self._send_rows(sql, table, columns, rows)

    def insert_new(self, table: str, columns: Columns, rows: Rows) -> int:
        sent = self._send_rows(f"{self._insertion(table, columns)} ON CONFLICT DO NOTHING", table, columns, rows)
        self._pipeline.flush()
        return sum(statement.count for statement in sent)

    def add_up(self, table: str, key: Columns, rows: Rows) -> None:
        super().add_up(table, ("part", *key), [(self.part, *row) for row in rows])

    def update(self, table: str, key: Columns, columns: Columns, rows: Rows) -> None:
        if rows:
            names = key + columns
            pairs = [f"{name} = {cell}" for name, cell in zip(names, self._cells(table, names), strict=True)]
            sql = f"""UPDATE {table} SET {", ".join(pairs[len(key) :])}
                FROM jsonb_array_elements($1) AS given WHERE {" AND ".join(pairs[: len(key)])}"""
            self._send_rows(sql, table, names, rows)

    def _insertion(self, table: str, columns: Columns) -> str:
        values = ", ".join(self._cells(table, columns))
        return f"INSERT INTO {table} ({', '.join(columns)}) SELECT {values} FROM jsonb_array_elements($1) AS given"

    def _cells(self, table: str, columns: Columns) -> list[str]:
        """Rows travel as one JSON array, which is quicker to make than a parameter for each value."""
        return [
            f"decode(given->>{index}, 'base64')" if kind == "bytea" else f"(given->>{index})::{kind}"
            for index, kind in enumerate(self.types(table, columns))
        ]

    def _send_rows(self, sql: str, table: str, columns: Columns, rows: Rows) -> list[Statement]:
        arrays = (msgspec.json.encode(part).decode() for part in self._batches(table, columns, rows))
        return [self._send(sql.encode(), [array]) for array in arrays]
