"""Splits a seed file's lines into rows, and finds the URLs in a line or a cell."""

import csv
import re
from collections.abc import Iterator

from crawld.model.records import InputRow
from crawld.rules import urls

SPACES = " "
PADDING = " \t\r\n\u00a0\u3000\u200b\ufeff\x1a"
QUOTES = "\"'<>“”‘’"

Record = tuple[int, list[str]]  # the number of its first line, and its cells

_LONGEST_RECORD = 100  # lines; beyond it, a quote was left open
_UNREADABLE = "\ufffd"
_FILE_ENDINGS = (
    "pdf|docx?|xls[xm]?|pptx?|od[tsp]|rtf|txt|csv|tsv|json|xml|[sx]?html?|php|aspx?|jsp|css|js"
    "|jpe?g|png|gif|svg|webp|bmp|tiff?|ico|mp[34]|avi|wav|exe|rar|gz|tar|log|dat|bak|tmp"
)
_FILE_NAME = re.compile(rf"[^/:?#]*\.(?:{_FILE_ENDINGS})(?:[?#].*)?", re.IGNORECASE)
_ENDS_AS_A_FILE = re.compile(rf"\.(?:{_FILE_ENDINGS}|zip)$", re.IGNORECASE)
_BETWEEN_URLS = re.compile(r"[\s,;|，；、]+")
_BEFORE_A_URL = re.compile(r"""([\s,;|，；、]++)(?=["'<]?(?:https?://|www\.))""", re.IGNORECASE)
_MAY_HOLD_MORE = re.compile(r"[\s,;|，；、（]")
_NOTE = re.compile(r"\s+|(?=（[^（]*）$)")
_STARTS_A_NOTE = ("(", "（", "[", "【", "-", "–", "—", "#", "//", "<", "=>")
_SPREADSHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!")
# As a spreadsheet saves the cell "#1042": no space follows the sign, and a later cell is the first to hold a URL.
_ROW_WITH_A_HASH_SIGN = re.compile(r'#[^\s#{\[](?:(?!://).)*?[\t,;|]"?https?://')


def typed_row(line: int, text: str, cells: list[str] | None = None) -> InputRow:
    """The row for a cell or a line that should be a URL."""
    cell = text.strip(PADDING)
    if cell[:1] in QUOTES and cell[-1:] in QUOTES:
        cell = cell[1:-1]
    try:
        if not cell:
            raise ValueError("no URL")
        if _UNREADABLE in cell:
            raise ValueError("bytes that are not in the file's charset; see seed_encoding")
        if "@" in cell and urls.userinfo(cell):
            cells = [urls.without_password(item) for item in cells or [text]]
            raise ValueError("the URL holds a password; use the auth setting")
        if not cell.startswith("http") and _FILE_NAME.fullmatch(cell):
            raise ValueError("the name of a file, not a URL")
        url = urls.from_user(cell, keeps_route=True)
    except ValueError as error:
        return InputRow(line, None, cells or [text], str(error))
    return InputRow(line, url, cells if cells or url == text else [text])


def annotated_row(line: int, text: str, cells: list[str] | None = None) -> InputRow:
    """The same, where a note may follow the URL. A space may also be part of one."""
    if cells and _has_several_urls(text):
        problem = "the cell has several URLs; give each a row of its own"
        return InputRow(line, None, [urls.without_password(cell) for cell in cells], problem)
    may_have_a_note = " " in text or not text.isascii() or "\t" in text or "\n" in text
    parts = _NOTE.split(text.strip(PADDING), 1) if may_have_a_note else ()
    if len(parts) < 2 or not url_score(parts[0]):
        return typed_row(line, text, cells)
    head, rest = parts
    is_note = rest.startswith(_STARTS_A_NOTE) and not _ENDS_AS_A_FILE.search(rest)
    if not _BEFORE_A_URL.search(text):
        if is_complete(head) and not _ENDS_AS_A_FILE.search(rest):
            return typed_row(line, head, cells or [text])
        if not is_note and (cells or "?" in head or "/" in rest or _ENDS_AS_A_FILE.search(rest)):
            return typed_row(line, text, cells)
    problem = 'more text follows the URL. Delete it or, if it is part of the URL, set seed_format = "list"'
    problem = "more text follows the URL. Delete it, or write a space in a URL as %20" if cells else problem
    return InputRow(line, None, [urls.without_password(cell) for cell in cells or [text]], problem)


def _has_several_urls(cell: str) -> bool:
    """After a comma or the like, a URL may be part of the query of the first."""
    first, *rest = urls_in(cell.strip(PADDING))
    return bool(rest) and url_score(first) > 0 and ("?" not in first or len(cell.split()) > 1)


def is_complete(url: str) -> bool:
    """Whether it ends as URLs do, so that what follows is no part of it."""
    return "/" not in url.split("://", 1)[-1] or url.endswith("/") or _ENDS_AS_A_FILE.search(url) is not None


def url_score(cell: str) -> int:
    """How plainly it is a URL, from 0 to 3."""
    if typed_row(0, cell).url is None and not urls.userinfo(cell):
        return 0
    return 3 if cell.strip(PADDING + QUOTES).lower().startswith("http") else 2 if "/" in cell else 1


def urls_in(line: str) -> list[str]:
    """The parts of a list's line that should each be one URL."""
    if not _MAY_HOLD_MORE.search(line):
        return [line]
    words = [word for word in _BETWEEN_URLS.split(line) if word]
    if words and all(map(url_score, words)) and all(map(is_complete, words[:-1])):
        return words
    first, *rest = _BEFORE_A_URL.split(line.rstrip(",;，；"))
    parts = [first]
    for gap, part in zip(rest[::2], rest[1::2], strict=True):
        is_in_a_query = parts[-1].count("://") > 1 and len(gap) == 1 and not gap.isspace()
        parts[-1:] = [parts[-1] + gap + part] if is_in_a_query else [parts[-1], part]
    return parts


def is_row(line: str) -> bool:
    bare = line.lstrip(PADDING)
    if bare.startswith("#"):
        return bare.startswith(_SPREADSHEET_ERRORS) or _ROW_WITH_A_HASH_SIGN.match(bare) is not None
    return bool(bare)


def records(lines: Iterator[tuple[int, str]], separator: str | None) -> Iterator[Record]:
    returned: list[tuple[int, str]] = []

    def take() -> tuple[int, str] | None:
        return returned.pop() if returned else next(lines, None)

    while item := take():
        number, line = item
        line = line.replace("\0", _UNREADABLE)
        bare = line.strip(PADDING)
        if not is_row(bare):
            continue
        if separator is None:
            yield number, [re.split(r"\s#(?:\s|$)", bare)[0].rstrip() if "#" in bare else bare]
            continue
        cells = _cells(line, separator)
        borrowed: list[tuple[int, str]] = []
        while cells is None and len(borrowed) < _LONGEST_RECORD and (item := take()):
            borrowed.append(item)
            cells = _cells(line + "".join(text for _, text in borrowed), separator)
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
