"""Reads seed files as people save them: lists, tables, JSON and workbooks, in any usual charset, perhaps gzipped."""

import gzip
import hashlib
import io
import itertools
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

from crawld.exceptions import UsageError
from crawld.model.records import InputRow, SeedOptions, Source
from crawld.parse import charset
from crawld.parse.decompression import GZIP_MAGIC
from crawld.rules import urls
from crawld.seeds import dialect, json_rows, table_layout, workbook
from crawld.seeds.lines import Record, annotated_row, is_row, records, typed_row, url_score, urls_in

Entry = tuple[int, int, str, list[str] | None]  # a row's number and its line, its URL as written, and its cells

_SAMPLE_BYTES = 256 * 1024
_CHARSET_SAMPLE = 1 << 20
_SAMPLE_ROWS = 200
_SEARCHED_ROWS = 100_000  # for the first URL, where the sample has none
_LONGEST_LINE = 16 << 20
_EXCELS_HINT = re.compile(r'"?sep=(.)"?\s*')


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
def _reading(path: Path | str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise UsageError(f"cannot read the seed file {path}: {getattr(error, 'strerror', None) or error}") from None
    except dialect.AmbiguousError as error:
        raise UsageError(f"{path}, {error}") from None
    except UsageError as error:
        raise UsageError(f"{path} {error}") from None


def _sample(rows: Iterator[tuple[int, Any]]) -> list[tuple[int, Any]]:
    """The first rows. If none has a full URL, as under a column that is mostly empty, some later ones that have."""
    first = list(itertools.islice(rows, _SAMPLE_ROWS))
    if any("://" in str(row) for _, row in first):
        return first
    later = (item for item in itertools.islice(rows, _SEARCHED_ROWS) if "://" in str(item[1]))
    return [*first, *itertools.islice(later, 10)]


def _with_urls(samples: dict[str, list[Record]]) -> list[str]:
    return [name for name, rows in samples.items() if any(table_layout.has_url(cells) for _, cells in rows)]


class SeedFile:
    """Raises UsageError if the file cannot be read, is ambiguous, or has no such column. That calls it by `name`."""

    def __init__(
        self, path: Path, options: SeedOptions | None = None, name: str | None = None, *, has_credentials: bool = False
    ) -> None:
        """In a job that `has_credentials`, a URL without a scheme gets https."""
        self._has_credentials = has_credentials
        self._path = path
        self._options = options or SeedOptions()
        self.name = name or str(path)
        self.remark: str | None = None  # what was guessed, and may be wrong
        self._separator: str | None = None
        self._sheet: str | None = None
        self._unit = "line"
        self._is_json_lines = False
        with _reading(self.name):
            self._records = self._look()
        self.remark = self.remark or self.layout.remark

    def _look(self) -> Callable[[], Iterator[Record]]:
        """Finds the layout, and returns what reads the rows."""
        with self._open() as file:
            start = file.read(_CHARSET_SAMPLE)
        if self._options.format == "xlsx" or start.startswith(workbook.MAGIC):
            self._encoding, self._has_cells = "utf-8", True
            return self._look_at_workbook()
        self._encoding = self._options.encoding or charset.of_a_table(start)
        kind = self._options.format or json_rows.format_of(charset.decode_as(start, self._encoding))
        return self._look_at_json(kind) if kind in ("json", "jsonl") else self._look_at_text()

    def _open(self) -> IO[bytes]:
        with self._path.open("rb") as file:
            is_gzip = file.read(2) == GZIP_MAGIC
        return gzip.open(self._path) if is_gzip else self._path.open("rb")  # type: ignore[return-value]

    def _open_text(self) -> IO[str]:
        return io.TextIOWrapper(self._open(), charset.codec(self._encoding), "replace")

    def _lines(self) -> Iterator[tuple[int, str]]:
        with self._open_text() as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
                if len(line) == _LONGEST_LINE:
                    raise UsageError(f"has more than {_LONGEST_LINE:,} characters in line {number}")
                yield number, line.lstrip("\ufeff")

    def _look_at_text(self) -> Callable[[], Iterator[Record]]:
        column, kind = self._options.column, self._options.format
        sample = _sample(item for item in self._lines() if is_row(item[1]))
        if sample and (hint := _EXCELS_HINT.fullmatch(sample[0][1])):
            self._separator, sample = hint[1], sample[1:]
        elif kind != "list":
            is_named = not {".csv", ".tsv"}.isdisjoint(map(str.lower, Path(self.name).suffixes))
            self._separator, self.remark = dialect.of(sample, is_table=bool(kind or column), is_named_as_table=is_named)
        self._has_cells = self._separator is not None
        rows = list(records(iter(sample), self._separator))
        if not self._has_cells:
            rows = [(number, [_without_note(text) for text in urls_in(line)[-1:]]) for number, (line,) in rows]
        self.layout = table_layout.of_rows(rows, column, has_columns=self._has_cells)
        return lambda: records(itertools.islice(self._lines(), self.layout.preamble, None), self._separator)

    def _look_at_workbook(self) -> Callable[[], Iterator[Record]]:
        wanted, _, column = (self._options.column or "").rpartition("!")
        with workbook.opened(self._path) as sheets:
            if wanted and wanted not in sheets:
                raise UsageError(f"has no sheet {wanted!r}: its sheets are {', '.join(sheets)}")
            samples = {name: _sample(rows) for name, rows in sheets.items() if name == wanted or not wanted}
        self._links_of = cache(partial(workbook.links, self._path))
        if not (with_urls := _with_urls(samples)):
            samples = {name: [self._linked(name, row) for row in rows] for name, rows in samples.items()}
            with_urls = _with_urls(samples)
        name, *others = with_urls or [*samples][:1] or [""]
        self._sheet = name
        if others:
            choice = f'Choose as in seed_column = "{others[0]}!"'
            self.remark = f"only the sheet {name} is read, and {others[0]} has URLs too. {choice}"
        self.layout = table_layout.of_rows(samples.get(name, []), column, has_columns=True)

        def read() -> Iterator[Record]:
            with workbook.opened(self._path) as sheets:
                yield from (row for row in sheets.get(name, ()) if row[0] > self.layout.preamble)

        return read

    def _linked(self, sheet: str, row: Record) -> Record:
        """With its hyperlink in place of each cell that shows no URL."""
        (number, cells), links = row, self._links_of(sheet)
        return number, [cell if url_score(cell) else links.get((number, at), cell) for at, cell in enumerate(cells)]

    def _look_at_json(self, kind: str) -> Callable[[], Iterator[Record]]:
        def entries() -> Iterator[tuple[int, Any]]:
            if kind == "jsonl":
                yield from json_rows.of_lines(item for item in self._lines() if is_row(item[1]))
                return
            with self._open_text() as file:
                pieces = iter(lambda: file.read(1 << 16), "")
                yield from json_rows.of_document(itertools.chain([next(pieces, "").lstrip("\ufeff")], pieces))

        sample = [(number, json_rows.fields(entry)) for number, entry in _sample(entries())]
        header = list(dict.fromkeys(name for _, fields in sample for name in fields if name))
        rows = [(number, [fields.get(name, "") for name in header]) for number, fields in sample]
        self.layout = table_layout.under(header or None, rows, self._options.column)
        self._has_cells, self._is_json_lines = True, kind == "jsonl"
        self._unit = "line" if self._is_json_lines else "entry"

        def read() -> Iterator[Record]:
            for number, entry in entries():
                fields = json_rows.fields(entry)
                cells = [fields.get(name, "") for name in header] or [""]
                cells[self.layout.column] = fields.get("", cells[self.layout.column])
                yield number, cells

        return read

    def describe(self, source: Source) -> None:
        """Tells the file's record what has been found out so far."""
        source.header, source.remark = self.layout.header, self.remark
        source.width = max(source.width, self.layout.width)

    def only_origin(self) -> str | None:
        origins = (urls.origin(row.url) for row in self.rows() if row.url)
        first = next(origins, None)
        return first if all(origin == first for origin in origins) else None

    def require_urls(self) -> None:
        if not any(row.url for row in self.rows()):
            first = next(self.rows(), None)
            cause = f" ({first.place}: {first.problem})" if first else ""
            raise UsageError(f"{self.name} holds no URL{cause}")

    def entries(self) -> Iterator[Entry]:
        """The rows before their URLs are parsed, which is most of the work. Blank lines and comments are none."""
        column, number = self.layout.column, 0
        with _reading(self.name):
            for line, cells in self._records():
                if self._has_cells:
                    text = cells[column] if column < len(cells) else ""
                    if self._sheet and text and "://" not in text and not url_score(text):
                        text = self._links_of(self._sheet).get((line, column), text)
                    yield line, line, text, cells
                    continue
                for text in urls_in(cells[0]):
                    number = max(number + 1, line)
                    yield number, line, text, None

    def rows(self, entries: Iterable[Entry] | None = None) -> Iterator[InputRow]:
        read = typed_row if self._options.format == "list" else annotated_row
        is_guessed = not (self._options.encoding or self._encoding.startswith("utf"))
        for number, line, text, cells in self.entries() if entries is None else entries:
            row = read(number, text, cells)
            if self._has_credentials and row.url and "://" not in text.partition("?")[0]:
                row.url = urls.from_user(row.url.partition("://")[2], keeps_route=True, has_credentials=True)
            if row.problem and self._is_json_lines and json_rows.is_damaged(text):
                row.problem = "not valid JSON"
            if row.problem and (number != line or self._unit != "line"):
                row.true_place = self._unit, line
            if is_guessed and row.url and (shown := self._in_doubt(text, cells)):
                guess = (
                    f"{self._unit} {line} is read as {shown[:200]!r}, by a guess that the charset is {self._encoding}"
                )
                self.remark, is_guessed = f"{guess}. If that is wrong, set seed_encoding", False
            yield row

    def _in_doubt(self, url: str, cells: list[str] | None) -> str | None:
        """A row's first text that depends on the charset. Those of one byte a letter are easily mistaken."""
        others = cells if cells and self._encoding not in charset.MULTI_BYTE else []
        return next((text for text in (url, *others) if not text.isascii()), None)


def _without_note(text: str) -> str:
    """So that a first URL with a note behind it is not taken for a title."""
    return annotated_row(0, text).url or text
