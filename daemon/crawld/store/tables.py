"""Maps records to rows, and lays out the ids of URLs."""

import json
import zlib
from collections.abc import Iterable
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import astuple

from crawld.model.records import Answer, Attempt, Cursor, Doubt, Host, Job, LogEntry, Notice, Run, Site, Source, Url
from crawld.store.database import Database, Row

Record = TypeVar("Record", bound=msgspec.Struct)

_JOB_SHIFT = 40


def id_range(job: int) -> tuple[int, int]:
    """A job's URL ids lie between these two, so that its rows are together, in order of discovery."""
    return (job - 1) << _JOB_SHIFT, job << _JOB_SHIFT


def fingerprint(site: int, url: str) -> int:
    return site << 32 | zlib.crc32(url.encode())


def fingerprint_range(site: int) -> tuple[int, int]:
    return site << 32, (site + 1 << 32) - 1


class Table(Generic[Record]):
    """`as_json` names the fields that are kept as JSON text."""

    def __init__(self, name: str, kind: type[Record], key: str = "", as_json: tuple[str, ...] = ()) -> None:
        fields = kind.__struct_fields__
        self.name = name
        self.kind = kind
        self.columns = ", ".join(f"{name}.{field}" for field in fields)
        self._json = [fields.index(field) for field in as_json]
        self._flags = [index for index, field in enumerate(fields) if kind.__annotations__[field] is bool]
        self._fields = fields
        updates = ", ".join(f"{field} = excluded.{field}" for field in fields if field not in key.split(", "))
        self._on_conflict = f"({key}) DO UPDATE SET {updates}" if key else None

    def select(self, database: Database, condition: str, *params: Any) -> list[Record]:
        rows = database.rows(f"SELECT {self.columns} FROM {self.name} {condition}", *params)
        return [self.record(row) for row in rows]

    def first(self, database: Database, condition: str, *params: Any) -> Record | None:
        return next(iter(self.select(database, f"{condition} LIMIT 1", *params)), None)

    def record(self, row: Row) -> Record:
        values = list(row)
        for index in self._json:
            values[index] = json.loads(values[index])
        for index in self._flags:
            values[index] = bool(values[index])
        return self.kind(*values)

    def save(self, database: Database, records: Iterable[Record]) -> None:
        rows: list[Any] = list(map(self._row if self._json else astuple, records))
        if self._on_conflict:
            database.merge(self.name, self._fields, rows, self._on_conflict)
        else:
            database.insert(self.name, self._fields, rows)

    def _row(self, record: Record) -> list[Any]:
        values = list(astuple(record))
        for index in self._json:
            values[index] = json.dumps(values[index])
        return values


JOBS = Table("jobs", Job, "id", ("settings", "overrides", "listed", "witnesses", "review", "software"))
RUNS = Table("runs", Run, "job, number", ("warnings", "hints"))
HOSTS = Table("hosts", Host, "name")
SITES = Table("sites", Site)
URLS = Table("urls", Url)
DOUBTS = Table("doubts", Doubt, "url")
ATTEMPTS = Table("attempts", Attempt)
LOG = Table("log", LogEntry)
ANSWERS = Table("answers", Answer)
SOURCES = Table("sources", Source, "id", ("header",))
NOTICES = Table("notices", Notice, "id")
CURSORS = Table("cursors", Cursor, "job, name", ("state",))
