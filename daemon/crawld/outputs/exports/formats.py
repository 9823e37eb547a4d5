"""Writes rows as JSON Lines, CSV, TSV or a SQLite file."""

import contextlib
import csv
import os
import re
import sqlite3
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from crawld.store import folder as disk

Row = dict[str, Any]

# Valid in JSON, but a terminal would act on them, and some readers take them for line ends.
_UNSAFE_IN_JSON = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]")
_FORMULA = re.compile(r"[\t\r]|[\s\ufeff]*[=+\-@＝＋－＠]")
_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
LONGEST_CELL = 32_767  # that a spreadsheet takes
_SQL_TYPES = {"status": "INTEGER", "depth": "INTEGER", "seq": "INTEGER", "stale": "INTEGER", "position": "INTEGER"}


def json_line(value: Any) -> bytes:
    data = msgspec.json.encode(value)
    return _UNSAFE_IN_JSON.sub(lambda match: b"\\u%04x" % ord(match[0].decode()), data) + b"\n"


def _cell(value: Any, *, guard: bool) -> str:
    if not isinstance(value, str):
        return "" if value is None else msgspec.json.encode(value).decode()
    value = value.replace("\0", "\ufffd")
    return f"'{value}" if guard and _FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value) else value


class _Echo:
    """A file that returns what is written to it."""

    def write(self, line: str) -> bytes:
        return line.encode()


def lines(
    rows: Iterable[Row], columns: list[str], kind: str, *, raw: bool, bom: bool = False, own: Container[str] = ()
) -> Iterator[bytes]:
    """`raw` leaves out the guard against formulas. With `bom`, a spreadsheet knows that it is UTF-8.

    The columns that are the user's `own` have no guard either.
    """
    if kind == "jsonl":
        yield from map(json_line, rows)
        return
    writer = csv.writer(_Echo(), dialect="excel" if kind == "csv" else "excel-tab")
    yield (b"\xef\xbb\xbf" if bom and not raw else b"") + writer.writerow(columns)
    for row in rows:
        yield writer.writerow([_cell(row[column], guard=not raw and column not in own) for column in columns])


def _sql_value(value: Any) -> Any:
    is_too_large = isinstance(value, int) and not -(2**63) <= value < 2**63
    return msgspec.json.encode(value).decode() if isinstance(value, list | dict) or is_too_large else value


def write_sqlite(rows: Iterable[Row], columns: list[str], path: Path) -> None:
    taken: set[str] = set()
    definitions = []
    for column in columns:
        name = column
        while name.lower() in taken:  # SQL ignores the case of names
            name += "_"
        taken.add(name.lower())
        definitions.append('"{}" {}'.format(name.replace('"', '""'), _SQL_TYPES.get(column, "")))
    values = ([_sql_value(row[column]) for column in columns] for row in rows)
    try:
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA journal_mode = OFF")
            database.execute(f"CREATE TABLE pages ({', '.join(definitions)})")
            database.executemany(f"INSERT INTO pages VALUES ({', '.join('?' * len(columns))})", values)
    except sqlite3.Error as error:
        raise OSError(0, str(error)) from None


@contextlib.contextmanager
def replacing(path: Path, *, is_private: bool = False) -> Iterator[Path]:
    """A draft that takes the file's place only when it is whole. It has the mode of the file that it replaces."""
    if path.exists() and not path.is_file():  # such as /dev/stdout
        yield path
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name[:100]}.{os.getpid()}.part")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(disk.PRIVATE_FILE if is_private or path.exists() else 0o666, exist_ok=False)
        yield draft
        disk.inherit_mode(draft, path, is_private=is_private)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
