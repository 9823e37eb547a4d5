"""Sends PostgreSQL many statements in one round trip."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psycopg

from crawld.store.database import Row
from crawld.store.lock_modes import Meanwhile


@dataclass(slots=True)
class Statement:
    sql: bytes
    values: list[Any]
    rows: list[Row] | None = None  # None until the server has carried it out
    count: int = 0  # the rows that it changed, or -1
    status: str | None = None


def exchange(connection: psycopg.Connection[Any], statements: list[Statement]) -> None:
    """One round trip. If it raises, the statements before the one that failed have their results."""
    cursors = [psycopg.RawCursor(connection) for _ in statements]
    try:
        if len(statements) == 1:
            cursors[0].execute(statements[0].sql, statements[0].values, binary=True)
        else:
            with connection.pipeline():
                for statement, cursor in zip(statements, cursors, strict=True):
                    cursor.execute(statement.sql, statement.values, binary=True)
    finally:
        for statement, cursor in zip(statements, cursors, strict=True):
            if result := cursor.pgresult:
                statement.rows = cursor.fetchall() if result.ntuples else []
                statement.count, statement.status = cursor.rowcount, cursor.statusmessage


class _UnansweredError(Exception):
    """Ends a read that has asked for something, so that the others can ask too."""


class Pipeline:
    """Owns the statements that have yet to be sent. They wait until the result of one is needed."""

    def __init__(self, send: Callable[[list[Statement]], None]) -> None:
        self.meanwhile: Meanwhile | None = None
        self._send = send
        self._waiting: list[Statement] = []
        self._asked: dict[tuple[bytes, str], Statement] | None = None  # by reads that go together
        self.courier = ThreadPoolExecutor(1, "store")

    def close(self) -> None:
        self.courier.shutdown(wait=False)

    def add(self, sql: bytes, values: Iterable[Any] = ()) -> Statement:
        self._waiting.append(Statement(sql, list(values)))
        return self._waiting[-1]

    def discard(self) -> None:
        self._waiting = []

    def flush(self) -> None:
        statements, self._waiting = self._waiting, []
        if statements and self.meanwhile:
            trip = self.courier.submit(self._send, statements)
            try:
                self.meanwhile(trip)
            finally:
                wait([trip])
            trip.result()
        elif statements:
            self._send(statements)

    def rows(self, sql: bytes, values: list[Any]) -> list[Row]:
        if self._asked is None:
            statement = self.add(sql, values)
            self.flush()
        else:
            key = sql, repr(values)
            statement = self._asked.get(key) or self._asked.setdefault(key, self.add(sql, values))
        if statement.rows is None:
            raise _UnansweredError
        return statement.rows

    def together(self, reads: Iterable[Callable[[], Any]]) -> list[Any]:
        """Each read runs up to a query that has no result yet, and is begun again when all those have one."""
        is_outermost, values = self._asked is None, dict[int, Any]()
        unfinished = dict(enumerate(reads))
        if is_outermost:
            self._asked = {}
        try:
            while True:
                for index, read in list(unfinished.items()):
                    with suppress(_UnansweredError):
                        values[index] = read()
                        del unfinished[index]
                if not unfinished:
                    return [values[index] for index in sorted(values)]
                if not is_outermost:
                    raise _UnansweredError
                self.flush()
        finally:
            if is_outermost:
                self._asked = None
