"""Writes rows as Parquet. A file's types stand at its start, so the rows wait in a spool until all have been seen."""

import itertools
import struct
import tempfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import msgspec

from crawld.exceptions import missing_extra
from crawld.parse import compression

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError:
    raise missing_extra("Parquet", "parquet") from None

_GROUP_ROWS, _GROUP_BYTES = 20_000, 8 << 20
_LENGTH = struct.Struct("<Q")
_TIME, _TEXTS = pa.timestamp("ms", "UTC"), pa.list_(pa.string())
# Of the columns that may be empty throughout, so that each night's file has the same schema.
_KNOWN = {
    **dict.fromkeys(("status", "depth", "seq", "size", "position"), pa.int64()),
    **dict.fromkeys(("stale", "rendered"), pa.bool_()),
    **dict.fromkeys(("links", "headings"), _TEXTS),
    "fetched_at": _TIME,
}


def _kind(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return "texts"
    return "large" if isinstance(value, int) and abs(value) >= 2**63 else type(value).__name__


def _type_of(column: str, kinds: set[str]) -> Any:
    """None for values of mixed or nested types, which are written as JSON."""
    if column == "jsonld":
        return None
    if not kinds or (column, kinds) == ("fetched_at", {"str"}):
        return _KNOWN.get(column, pa.string())
    if kinds == {"int", "float"}:
        return pa.float64()
    plain = {"str": pa.string(), "int": pa.int64(), "float": pa.float64(), "bool": pa.bool_(), "texts": _TEXTS}
    return plain.get(*kinds) if len(kinds) == 1 else None


def _array(values: Iterable[Any], kind: Any) -> Any:
    if kind is None:
        values = (
            each if each is None or isinstance(each, str) else msgspec.json.encode(each).decode() for each in values
        )
    elif kind == _TIME:
        values = (each and datetime.fromisoformat(each) for each in values)
    elif kind == pa.float64():
        values = (None if each is None else float(each) for each in values)
    return pa.array(values, kind or pa.string())


def _spool(rows: Iterable[dict[str, Any]], columns: list[str], spool: IO[bytes]) -> list[set[str]]:
    """Returns the kinds of value that each column has."""
    kinds: list[set[str]] = [set() for _ in columns]
    lines = (msgspec.json.encode([row[name] for name in columns]) for row in rows)
    while group := list(_first_group(lines)):
        data = b"[" + b",".join(group) + b"]"
        for seen, values in zip(kinds, zip(*msgspec.json.decode(data), strict=True), strict=True):
            seen.update(_kind(value) for value in values if value is not None)
        packed = compression.compress(data)
        spool.write(_LENGTH.pack(len(packed)) + packed)
    return kinds


def _first_group(lines: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for line in itertools.islice(lines, _GROUP_ROWS):
        yield line
        if (size := size + len(line)) >= _GROUP_BYTES:
            return


def write(rows: Iterable[dict[str, Any]], columns: list[str], path: Path) -> None:
    with tempfile.TemporaryFile(dir=path.parent if path.is_file() else None) as spool:
        types = list(map(_type_of, columns, _spool(rows, columns, spool)))
        schema = pa.schema([(name, kind or pa.string()) for name, kind in zip(columns, types, strict=True)])
        spool.seek(0)
        with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
            while length := spool.read(_LENGTH.size):
                group = msgspec.json.decode(compression.decompress(spool.read(*_LENGTH.unpack(length))))
                writer.write_batch(pa.record_batch(list(map(_array, zip(*group, strict=True), types)), schema=schema))
