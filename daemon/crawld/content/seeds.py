"""Reads seed files as people save them: lists, CSV and TSV, in any usual charset, perhaps gzipped."""

import codecs
import csv
import gzip
import hashlib
import io
import itertools
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from crawld.content import charset
from crawld.content.compression import GZIP_MAGIC
from crawld.errors import UsageError, did_you_mean
from crawld.model.records import InputRow
from crawld.rules import urls

_SAMPLE_BYTES = 256 * 1024
_SAMPLE_LINES = 200
_LONGEST_RECORD = 100  # lines; beyond it, a quote was left open
_SEPARATORS = "\t,;|，"
_SPACES = " "
_PADDING = " \t\r\n\u00a0\u3000\u200b\ufeff\x1a"
_QUOTES = "\"'<>“”‘’"
_URL_HEADING = re.compile(r"(^|[\W_])(url|uri|link|href|website|address)s?($|[\W_])|网址|链接|網址", re.IGNORECASE)
_UNREADABLE = "\ufffd"


class Layout(NamedTuple):
    separator: str | None = None  # None: the whole line is the URL
    column: int = 0
    header: list[str] | None = None
    width: int = 1
    preamble: int = 0  # lines before the first row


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


def typed_row(line: int, text: str, cells: list[str] | None = None) -> InputRow:
    """The row for a cell or a line that should be a URL."""
    cell = text.strip(_PADDING)
    if cell[:1] in _QUOTES and cell[-1:] in _QUOTES:
        cell = cell[1:-1]
    try:
        if not cell:
            raise ValueError("no URL")
        if _UNREADABLE in cell:
            raise ValueError("bytes that are not in the file's charset")
        if "@" in cell and urls.userinfo(cell):
            cells = [urls.without_password(item) for item in cells or [text]]
            raise ValueError("the URL holds a password; use the auth setting")
        url = urls.from_user(cell)
    except ValueError as error:
        return InputRow(line, None, cells or [text], str(error))
    return InputRow(line, url, cells if cells or url == text else [text])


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
        self.layout = _layout(sample, column, path)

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
            for number, cells in _records(lines, separator):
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


def _mended(line: str) -> str:
    """A line whose legacy bytes lie beyond the sample, in a file that began as ASCII."""
    try:
        line.encode()
    except UnicodeEncodeError:
        raw = line.encode(errors="surrogateescape")
        return charset.decode_as(raw, charset.guess(raw))
    return line


def _records(lines: Iterator[tuple[int, str]], separator: str | None) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number and cells."""
    returned: list[tuple[int, str]] = []

    def take() -> tuple[int, str] | None:
        return returned.pop() if returned else next(lines, None)

    while item := take():
        number, line = item
        line = (line if line.isascii() else _mended(line)).replace("\0", _UNREADABLE)
        bare = line.strip(_PADDING)
        if not bare or bare.startswith("#"):
            continue
        if separator is None:
            yield number, [re.split(r"\s+#(?:\s|$)", bare)[0] if "#" in bare else bare]
            continue
        cells = _cells(line, separator)
        borrowed: list[tuple[int, str]] = []
        while cells is None and len(borrowed) < _LONGEST_RECORD and (item := take()):
            borrowed.append(item)
            cells = _cells(line + "".join(_mended(text) for _, text in borrowed), separator)
        if cells is None or (borrowed and not _is_well_quoted(line, borrowed, separator)):
            returned.extend(reversed(borrowed))  # a stray quote must not swallow the rows after it
            cells = line.rstrip("\n").split(separator)
        if any(cell.strip(_PADDING) for cell in cells):
            yield number, cells


def _cells(text: str, separator: str) -> list[str] | None:
    """None if the text ends inside a quoted cell."""
    text = text.removesuffix("\n")
    if separator == _SPACES:
        return text.split()
    if '"' not in text:
        return text.split(separator)
    try:
        records = list(csv.reader([text, "end"], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return text.split(separator)
    return records[0] if len(records) == 2 else None


def _is_well_quoted(line: str, more: list[tuple[int, str]], separator: str) -> bool:
    lines = [line, *(text for _, text in more)]
    try:
        return len(list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))) == 1
    except csv.Error:
        return False


def _url_score(cell: str) -> int:
    if typed_row(0, cell).url is None and not urls.userinfo(cell):
        return 0
    return 3 if cell.strip(_PADDING + _QUOTES).lower().startswith("http") else 2 if "/" in cell else 1


def _layout(sample: list[str], column: str | None, path: Path) -> Layout:
    hint = re.fullmatch(r'"?sep=(.)"?\s*', sample[0]) if sample else None  # Excel's own
    lines = list(enumerate(sample, 1))[bool(hint) :]
    separator = hint[1] if hint else _separator(lines)
    records = list(_records(iter(lines), separator))
    first = next((index for index, (_, cells) in enumerate(records) if any(map(_url_score, cells))), None)
    if first is None:
        return Layout()
    data = [cells for _, cells in records[first:]]
    width = Counter(map(len, data)).most_common(1)[0][0]

    # Above the first URL stand titles and a header, and perhaps rows whose URL is bad.
    above = list(itertools.takewhile(lambda record: "://" not in "".join(record[1]), records[:first]))
    headings = [r for r in above if sum(map(bool, r[1])) >= min(width, 2) and len(r[1]) >= width - 1]
    named = [r for r in headings if any(_URL_HEADING.search(cell) or cell.strip() == column for cell in r[1])]
    heading = named[-1] if named else headings[0] if headings and separator else above[-1] if above else None
    is_header = heading is not None and (separator is not None or heading in named) and heading in headings
    header = [cell.strip(_PADDING + '"') for cell in heading[1]] if heading and is_header else None
    preamble = next(number for number, _ in records if not heading or number > heading[0]) - 1

    width = max(len(header or ()), *map(len, data))
    index = _named_column(column, header, width, path) if column else _likeliest_column(data, header, width)
    return Layout(separator, index, header, width, preamble)


def _separator(lines: list[tuple[int, str]]) -> str | None:
    """The separator that sets URLs apart in most lines. A list's URLs may hold commas of their own."""
    whole = [cells[0] for _, cells in _records(iter(lines), None)]
    best, best_score = None, (0.0, 0)
    for separator in _SEPARATORS + _SPACES:
        rows = [cells for _, cells in _records(iter(lines), separator)]
        with_url = [cells for cells in rows if any(map(_url_score, cells))]
        split = [cells for cells in with_url if len(cells) > 1]
        if not split:
            continue
        titled = any(len(cells) > 1 for cells in rows[: rows.index(with_url[0])]) and separator != _SPACES
        share = len(split) / len(with_url)
        if not titled and (share < 0.8 or all(_is_one_url(cells, separator) for cells in split)):
            continue
        if separator == _SPACES and (best or (len(with_url) < len(whole) / 2)):
            continue
        score = (round(share, 1) + titled, min(map(len, split)))
        if share >= 0.5 and score > best_score:
            best, best_score = separator, score
    return best


def _is_one_url(cells: list[str], separator: str) -> bool:
    """Whether the cells are more likely one URL that holds the separator, as `?ll=1,2` or `;jsessionid=` do."""
    if separator == "\t" or not _url_score(cells[0]):
        return False
    if separator == _SPACES:
        return cells[1].startswith("#") or bool(re.search(r"\.\w{2,4}$|/", cells[-1]) and not _url_score(cells[1]))
    rest = separator.join(cells[1:])
    if not rest.strip(separator) or re.search(r"\s", rest) or _url_score(cells[1]) == 3:
        return False
    if re.search(r"[=/&]|\.\w*[a-z]$", rest) and not re.search(r"\d+/\d+/\d+", rest):
        return True
    return "?" in cells[0]


def _named_column(column: str, header: list[str] | None, width: int, path: Path) -> int:
    names = [name.casefold() for name in header or ()]
    if column.casefold() in names:
        return names.index(column.casefold())
    if column.isdecimal() and 1 <= int(column) <= width:
        return int(column) - 1
    known = f"its columns are {', '.join(header)}" if header else f"it has {width} and no header"
    raise UsageError(f"{path} has no column {column!r}: {known}{did_you_mean(column, header or ())}")


def _likeliest_column(data: list[list[str]], header: list[str] | None, width: int) -> int:
    def score(index: int) -> tuple[bool, bool, int]:
        points = [_url_score(cells[index]) for cells in data if index < len(cells)]
        name = header[index] if header and index < len(header) and any(points) else ""
        is_full = 2 * sum(map(bool, points)) >= len(data)
        return name.casefold() == "url", is_full and _URL_HEADING.search(name) is not None, sum(points)

    return max(range(width), key=score)
