"""Copies every row that can be read into a new store, as it is. `repair` then makes them agree."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from crawld.exceptions import StoreError
from crawld.store import formats, scripts, tables
from crawld.store.database import Database
from crawld.store.rescue.btrees import Cell, File, Node

_TYPES = {"INTEGER": int, "BOOLEAN": int, "REAL": (int, float), "TEXT": str, "BLOB": bytes}
_RECORDS = {table.name: table for table in tables.ALL}


@dataclass(frozen=True)
class Shape:
    """A table as it lies in the file."""

    name: str
    columns: tuple[str, ...]
    kinds: tuple[str, ...]
    has_rowids: bool
    is_keyed_by_rowid: bool
    widths: frozenset[int]  # in each format. Later columns were added at the end

    def row_of(self, cell: Cell) -> list[Any] | None:
        """None if it is no row of this table."""
        values = cell.values
        if len(values) not in self.widths:
            return None
        if sum(not _fits(value, kind) for value, kind in zip(values, self.kinds, strict=False)) > len(values) // 6:
            return None
        return [cell.rowid, *values[1:]] if self.is_keyed_by_rowid else values


def _fits(value: Any, kind: str) -> bool:
    if isinstance(value, float) and not math.isfinite(value):
        return False
    return value is None or (isinstance(value, _TYPES[kind]) and type(value) in (int, float, str, bytes, bool))  # type: ignore[arg-type]


@cache
def _migrations() -> list[str]:
    return [scripts.script("sqlite", f"format_{old}_to_{old + 1}") or "" for old in range(1, formats.FORMAT)]


def _name_today(table: str) -> str:
    """Of a table that a later format has renamed."""
    for old, new in re.findall(r"ALTER TABLE (\w+) RENAME TO (\w+)", "".join(_migrations())):
        table = new if table == old else table
    return table


@cache
def shapes() -> dict[str, Shape]:
    added = [Counter(map(_name_today, re.findall(r"ALTER TABLE (\w+) ADD", migration))) for migration in _migrations()]
    found = {}
    for name, text in scripts.sqlite_tables().items():
        columns, kinds = zip(*scripts.columns(text), strict=True)
        has_rowids = "WITHOUT ROWID" not in text
        widths = frozenset(len(columns) - sum(each[name] for each in added[step:]) for step in range(len(added) + 1))
        found[name] = Shape(name, columns, kinds, has_rowids, "INTEGER PRIMARY KEY" in text, widths)
    return found


class Salvage:
    """Owns the count of what could not be copied."""

    def __init__(self, target: Database) -> None:
        self._target = target
        self.lost: Counter[str] = Counter()  # by table: rows, or whole pages of them
        self.reset: Counter[str] = Counter()  # by table: fields that have their defaults again

    def from_database(self, source: Database) -> None:
        for shape in shapes().values():
            try:
                with source.transaction(writing=False):
                    for rows in source.stream(shape.name, shape.columns, 20 if shape.name == "bodies" else 500):
                        self._add(shape, map(list, rows))
            except StoreError:
                self.lost[shape.name] += 1

    def from_file(self, path: Path) -> None:
        with ExitStack() as files:
            file, reached = File(path, files), set[int]()
            roots = _roots(file)
            for shape in shapes().values():
                self._copy_tree(file, shape, roots, reached)
            # A damaged page of a tree cuts off all below it. Those are told by the shape of their rows.
            for name in roots.keys() - shapes().keys():
                reached.update(number for number, _ in file.tree(roots[name], has_rowids=False))
            for number in sorted({*file.numbers()} - reached - file.free_pages()):
                self._copy_stray_page(file, number, roots)

    def _copy_tree(self, file: File, shape: Shape, roots: dict[str, int], reached: set[int]) -> None:
        for number, page in file.tree(roots[shape.name], has_rowids=shape.has_rowids) if shape.name in roots else ():
            rows = _rows(shape, page)
            if rows or not (page.cells or page.faults):
                reached.add(number)
            self.lost[shape.name] += page.faults + len(page.cells) - len(rows)
            self._add(shape, rows)

    def _copy_stray_page(self, file: File, number: int, roots: dict[str, int]) -> None:
        # Of two tables whose rows look alike, it is the one that is known to have lost some.
        likeliest = sorted(shapes().values(), key=lambda shape: shape.name in roots and not self.lost[shape.name])
        for has_rowids in (True, False):
            page = file.page(number, has_rowids=has_rowids, is_sure=False)
            for shape in likeliest if page.cells else ():
                if shape.has_rowids == has_rowids and 2 * len(rows := _rows(shape, page)) > len(page.cells):
                    self._add(shape, rows)
                    return

    def _add(self, shape: Shape, rows: Iterable[list[Any]]) -> None:
        valid = []
        for row in rows:
            if (cleaned := self._cleaned(shape, row)) is None:
                self.lost[shape.name] += 1
            else:
                valid.append(cleaned)
        self._target.merge(shape.name, shape.columns, valid)

    def _cleaned(self, shape: Shape, row: list[Any]) -> list[Any] | None:
        """With the default for each field that is unreadable or is new since format 1. None if one has none."""
        table, present = _RECORDS.get(shape.name), len(row)
        row = row + [None] * (len(shape.columns) - present)
        if table is None:
            may_be_null = shape.name == "inputs"
            row = [0 if index >= present and not may_be_null else value for index, value in enumerate(row)]
            is_valid = all(
                _fits(v, kind) and (v is not None or may_be_null) for v, kind in zip(row, shape.kinds, strict=True)
            )
            return row if is_valid and row[0] is not None and row[1] is not None else None
        values = dict(zip(shape.columns, row, strict=True))
        fit = all(map(_fits, row, shape.kinds))
        if fit and table.is_valid(tuple(values[field] for field in table.fields)):
            return row
        for index, (column, kind) in enumerate(zip(shape.columns, shape.kinds, strict=True)):
            if not (_fits(row[index], kind) and _is_valid_field(shape.name, column, row[index])):
                if (default := _default(shape.name, column)) is msgspec.NODEFAULT:
                    return None
                row[index] = default
                self.reset[shape.name] += index < present
        return row


def _roots(file: File) -> dict[str, int]:
    """Of the tables and the indexes, by name."""
    rows = (cell.values for _, page in file.tree(1, has_rowids=True) for cell in page.cells)
    return {
        _name_today(row[1]): row[3]
        for row in rows
        if len(row) == 5 and isinstance(row[1], str) and isinstance(row[3], int)
    }


def _rows(shape: Shape, page: Node) -> list[list[Any]]:
    return [row for cell in page.cells if (row := shape.row_of(cell))]


@cache
def _fields(table: str) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.name: field for field in msgspec.structs.fields(_RECORDS[table].kind)}


def _is_valid_field(table: str, column: str, value: Any) -> bool:
    if (field := _fields(table).get(column)) is None:
        return True
    with suppress(ValueError, TypeError, RecursionError, msgspec.ValidationError):
        value = json.loads(value) if column in _RECORDS[table].as_json else value
        msgspec.convert(bool(value) if field.type is bool else value, field.type, builtin_types=(bytes,))
        return True
    return False


def _default(table: str, column: str) -> Any:
    if (field := _fields(table).get(column)) is None:
        return None
    default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    return json.dumps(default) if column in _RECORDS[table].as_json else default
