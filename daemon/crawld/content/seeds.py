"""Reads seed files as people save them: lists, CSV and TSV, in any usual charset, perhaps gzipped."""

import codecs
import gzip
import hashlib
import io
import itertools
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from crawld.content import charset
from crawld.content.compression import GZIP_MAGIC
from crawld.content.seed_layout import layout_of
from crawld.content.seed_rows import records, typed_row
from crawld.errors import UsageError
from crawld.model.records import InputRow

_SAMPLE_BYTES = 256 * 1024
_SAMPLE_LINES = 200


def fingerprint(path: Path) -> str:
    """Changes when the file does. Of a huge file only the ends are read, beside its size and date."""
    with _reading(path), path.open("rb") as file:
        status = path.stat()
        digest = hashlib.sha256(file.read(16 * _SAMPLE_BYTES))
        if status.st_size > file.tell():
            file.seek(-_SAMPLE_BYTES, io.SEEK_END)
            digest.update(file.read() + f"{status.st_size} {status.st_mtime_ns}".encode())
    return digest.hexdigest()


def is_pipe(path: Path) -> bool:
    """Whether it can be read only once."""
    return str(path) == "-" or (path.exists() and not path.is_file() and not path.is_dir())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"cannot read the seed file {path}: {getattr(error, 'strerror', None) or error}") from None


class SeedFile:
    """Raises UsageError if the file cannot be read or has no such column."""

    def __init__(self, path: Path, column: str | None = None) -> None:
        self._path = path
        with _reading(path):
            with self._open() as file:
                start = file.read(_SAMPLE_BYTES)
            self._codec = _codec(start, path)
            with self._open_text() as lines:
                sample = list(itertools.islice(lines, _SAMPLE_LINES))
        self.layout = layout_of(sample, column, path)

    def _open(self) -> IO[bytes]:
        with self._path.open("rb") as file:
            is_gzip = file.read(2) == GZIP_MAGIC
        return gzip.open(self._path) if is_gzip else self._path.open("rb")  # type: ignore[return-value]

    def _open_text(self) -> IO[str]:
        errors = "surrogateescape" if self._codec == "utf-8-sig" else charset.REPLACE
        return io.TextIOWrapper(self._open(), self._codec, errors)

    def require_urls(self, name: str) -> None:
        if not any(row.url for row in self.rows()):
            first = next(self.rows(), None)
            raise UsageError(f"{name} holds no URL" + (f" (line {first.line}: {first.problem})" if first else ""))

    def rows(self, after: int = 0) -> Iterator[InputRow]:
        """The rows that start after line `after`. Blank lines and comments are no rows."""
        separator, column = self.layout.separator, self.layout.column
        with _reading(self._path), self._open_text() as file:
            # Only a list can be skipped through unparsed: a table's row may span lines.
            skip = max(self.layout.preamble, 0 if separator else after)
            lines = enumerate(itertools.islice(file, skip, None), skip + 1)
            for number, cells in records(lines, separator):
                if number > after:
                    cell = cells[column] if column < len(cells) else ""
                    yield typed_row(number, cell, cells if separator else None)


def _codec(start: bytes, path: Path) -> str:
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{path} is a spreadsheet or an archive; save it as CSV or as a plain list")
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start.count(0) > len(start) / 4:
        return "utf-16le" if start[1::2].count(0) > start[::2].count(0) else "utf-16be"
    whole_lines = start if len(start) < _SAMPLE_BYTES else start[: start.rfind(b"\n") + 1]
    encoding = charset.decode(whole_lines, is_markup=False)[1]
    return "utf-8-sig" if encoding == "utf-8" else charset.codec(encoding)
