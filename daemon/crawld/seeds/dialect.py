"""Tells a list from a table, and finds a table's separator. csv.Sniffer cuts URLs at their own punctuation."""

import re
from typing import NamedTuple

from crawld.exceptions import UsageError
from crawld.seeds.lines import SPACES, Record, is_complete, records, url_score

_SEPARATORS = "\t,;|，"
_GOES_ON_AS_A_URL = re.compile(r"[=/&]|\.\w*[a-z]$|^_")
_DATE = re.compile(r"\d+/\d+/\d+")
_LABEL = re.compile(r"[^\W\d_][\w-]*")


class Dialect(NamedTuple):
    separator: str | None = None  # None for a list
    remark: str | None = None


class AmbiguousError(UsageError):
    """The file can be read in two ways that give different URLs."""


def of(lines: list[tuple[int, str]], *, is_table: bool, is_named_as_table: bool) -> Dialect:
    """`is_table` is the user's word for it, and `is_named_as_table` the file name's."""
    separator, rows, is_titled = _likeliest(lines, is_table=is_table)
    if separator is None or is_table or is_titled:
        return Dialect(separator)
    split = [(number, cells) for number, cells in rows if len(cells) > 1]
    line = split[0][0]
    if all(url_score(cell) for _, cells in split for cell in cells if cell.strip()) and _has_several(split):
        is_grid = len(split) > 1 and len({len(cells) for _, cells in rows}) == 1
        return Dialect(separator if is_grid and (separator == "\t" or is_named_as_table) else None)
    if not all(_could_be_one_url(cells, separator) for _, cells in split) or any('"' in text for _, text in lines):
        return Dialect(separator)
    mark = "a space" if separator == SPACES else repr(separator)
    as_list = Dialect(
        None, f'line {line} is read as one URL with {mark} in it. If it is a row, set seed_format = "table"'
    )
    as_table = Dialect(separator, f'the URL of line {line} is cut at {mark}. If it goes on, set seed_format = "list"')
    tails = [cell for _, cells in split for cell in cells[1:]]
    if all(_goes_on(cells, separator) for _, cells in split):
        return Dialect()
    if separator == SPACES or all(map(_LABEL.fullmatch, tails)) or (is_named_as_table and all(map(str.isdigit, tails))):
        return as_table
    if all("?" in cells[0] for _, cells in split) and not is_named_as_table:
        return as_list
    raise AmbiguousError(
        f"line {line}: {separator.join(split[0][1])[:200]!r} may be one URL, or a row whose URL ends at {mark}. "
        'Set seed_format to "list" for the first, or to "table" for the second'
    )


def _likeliest(lines: list[tuple[int, str]], *, is_table: bool) -> tuple[str | None, list[Record], bool]:
    """The separator that sets URLs apart in most lines, the rows with a URL, and whether a heading stands above."""
    best: tuple[str | None, list[Record], bool] = None, [], False
    best_score = (0.0, 0)
    for separator in _SEPARATORS + SPACES:
        rows = list(records(iter(lines), separator))
        with_url = [row for row in rows if any(map(url_score, row[1]))]
        widths = [len(cells) for _, cells in with_url if len(cells) > 1]
        if not widths or (separator == SPACES and (best[0] or len(with_url) < len(rows) / 2)):
            continue
        above = rows[: rows.index(with_url[0])]
        is_titled = separator != SPACES and any(_is_heading(cells, widths) for _, cells in above)
        share = len(widths) / len(with_url)
        score = (round(share, 1) + is_titled, min(widths))
        if share >= (0 if is_table else 0.5 if is_titled else 0.8) and score > best_score:
            best, best_score = (separator, with_url, is_titled), score
    return best


def _is_heading(cells: list[str], widths: list[int]) -> bool:
    """A title such as "My list, March" has a space after its comma, which a row's cells then lack."""
    is_prose = all(cell.startswith(" ") for cell in cells[1:]) and not any(re.search("(?i)url|link", c) for c in cells)
    return len(cells) > 1 and len(cells) >= min(widths) - 1 and not is_prose


def _has_several(rows: list[Record]) -> bool:
    return any(sum(bool(cell.strip()) for cell in cells) > 1 for _, cells in rows)


def _could_be_one_url(cells: list[str], separator: str) -> bool:
    if separator == "\t" or not url_score(cells[0]) or not all(cells[1:]) or url_score(cells[1]) == 3:
        return False
    if _goes_on(cells, separator):
        return "/" in cells[0].split("://", 1)[-1]
    return not is_complete(cells[0]) and not re.search(r"\s", "".join(cells))


def _goes_on(cells: list[str], separator: str) -> bool:
    """Whether what follows the separator plainly is more of the URL, as in `;jsessionid=1` or `,2.html`."""
    if separator == SPACES:
        return cells[1].startswith("#") or bool(re.search(r"\.\w{2,4}$|/", cells[-1]) and not is_complete(cells[0]))
    rest = separator.join(cells[1:])
    if re.search(r"\s", rest) or _DATE.search(rest) or (is_complete(cells[0]) and "=" not in rest):
        return False
    return _GOES_ON_AS_A_URL.search(rest) is not None
