"""Maps records to rows, and lays out the ids of URLs."""

import json
import zlib
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import asdict, astuple

from crawld.model.records import (
    Attempt,
    Cursor,
    Firing,
    Host,
    Job,
    LogEntry,
    Notice,
    PendingChange,
    PendingLinks,
    Poll,
    Response,
    RuleState,
    Run,
    Site,
    Source,
    Trust,
    Url,
)

Record = TypeVar("Record", bound=msgspec.Struct)

_JOB_SHIFT = 40


def id_range(job: int) -> tuple[int, int]:
    """A job's URL ids lie between these two, so that its rows are together, in order of discovery."""
    return (job - 1) << _JOB_SHIFT, job << _JOB_SHIFT


def job_of(url_id: int) -> int:
    return (url_id >> _JOB_SHIFT) + 1


def fingerprint(site: int, url: str) -> int:
    return site << 32 | zlib.crc32(url.encode())


def fingerprint_range(site: int) -> dict[str, int]:
    """As the parameters of a query."""
    return {"low": site << 32, "high": (site + 1 << 32) - 1}


class Table(Generic[Record]):
    """How one kind of record is stored. With a `key` a row is replaced when it is saved, and else it is added."""

    def __init__(self, name: str, kind: type[Record], key: tuple[str, ...] = (), as_json: tuple[str, ...] = ()) -> None:
        self.name = name
        self.key = key
        self.fields = kind.__struct_fields__
        self.kind = kind
        self.as_json = as_json
        self._json = [self.fields.index(field) for field in as_json]
        self._flags = [index for index, field in enumerate(self.fields) if kind.__annotations__[field] is bool]

    def record(self, row: tuple[Any, ...]) -> Record:
        values = list(row)
        for index in self._json:
            values[index] = json.loads(values[index])
        for index in self._flags:
            values[index] = bool(values[index])
        return self.kind(*values)

    def is_valid(self, row: tuple[Any, ...]) -> bool:
        """Whether each value is of its field's type."""
        try:
            msgspec.convert(asdict(self.record(row)), self.kind, builtin_types=(bytes,))
        except (ValueError, TypeError, RecursionError, msgspec.ValidationError):
            return False
        return True

    def row(self, record: Record) -> tuple[Any, ...]:
        if not self._json:
            return astuple(record)
        return tuple(json.dumps(value) if index in self._json else value for index, value in enumerate(astuple(record)))


JOBS = Table(
    "jobs",
    Job,
    ("id",),
    as_json=(
        *("settings", "overrides", "listed", "probe_origins", "review", "software"),
        *("placeholders", "credential_origins", "output_errors", "rendered_kinds", "feeds", "former_rules", "warned"),
    ),
)
RUNS = Table(
    "runs", Run, ("job", "number"), as_json=("warnings", "hints", "digest", "rules", "awaited", "untold", "told")
)
HOSTS = Table("hosts", Host, ("name",))
SITES = Table("sites", Site)
URLS = Table("urls", Url)
PENDING_CHANGES = Table("pending_changes", PendingChange, ("url",))
PENDING_LINKS = Table("pending_links", PendingLinks)
ATTEMPTS = Table("attempts", Attempt)
LOG = Table("log", LogEntry)
RESPONSES = Table("answers", Response)
SOURCES = Table("sources", Source, ("id",), as_json=("header",))
NOTICES = Table("notices", Notice, ("id",), as_json=("seqs",))
CURSORS = Table("cursors", Cursor, ("job", "name"), as_json=("state",))
TRUSTS = Table("trusts", Trust, ("job", "subject", "site"), as_json=("examples",))
RULE_STATES = Table("rule_states", RuleState, ("job", "rule", "subject"), as_json=("facts",))
FIRINGS = Table("firings", Firing, ("job", "run", "seq", "key"), as_json=("item",))
POLLS = Table("polls", Poll, ("job", "key"))

ALL: list[Table[Any]] = [
    JOBS,
    RUNS,
    HOSTS,
    SITES,
    URLS,
    PENDING_CHANGES,
    PENDING_LINKS,
    ATTEMPTS,
    LOG,
    RESPONSES,
    SOURCES,
    NOTICES,
    CURSORS,
    TRUSTS,
    POLLS,
    RULE_STATES,
    FIRINGS,
]
