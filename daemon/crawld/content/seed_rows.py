"""Splits a seed file's lines into rows, and finds the URL in a cell."""

import csv
import re
from collections.abc import Iterator

from crawld.content import charset
from crawld.model.records import InputRow
from crawld.rules import urls

SPACES = " "
PADDING = " \t\r\n\u00a0\u3000\u200b\ufeff\x1a"
QUOTES = "\"'<>“”‘’"

_LONGEST_RECORD = 100  # lines; beyond it, a quote was left open
_UNREADABLE = "\ufffd"


def typed_row(line: int, text: str, cells: list[str] | None = None) -> InputRow:
    """The row for a cell or a line that should be a URL."""
    cell = text.strip(PADDING)
    if cell[:1] in QUOTES and cell[-1:] in QUOTES:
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


def _mended(line: str) -> str:
    """A line whose legacy bytes lie beyond the sample, in a file that began as ASCII."""
    try:
        line.encode()
    except UnicodeEncodeError:
        raw = line.encode(errors="surrogateescape")
        return charset.decode_as(raw, charset.guess(raw))
    return line


def records(lines: Iterator[tuple[int, str]], separator: str | None) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number and cells."""
    returned: list[tuple[int, str]] = []

    def take() -> tuple[int, str] | None:
        return returned.pop() if returned else next(lines, None)

    while item := take():
        number, line = item
        line = (line if line.isascii() else _mended(line)).replace("\0", _UNREADABLE)
        bare = line.strip(PADDING)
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
        if any(cell.strip(PADDING) for cell in cells):
            yield number, cells


def _cells(text: str, separator: str) -> list[str] | None:
    """None if the text ends inside a quoted cell."""
    text = text.removesuffix("\n")
    if separator == SPACES:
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
