"""Works out a seed file's separator, header and column of URLs from its first lines."""

import itertools
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from crawld.content.seed_rows import PADDING, QUOTES, SPACES, records, typed_row
from crawld.errors import UsageError, did_you_mean
from crawld.rules import urls

_SEPARATORS = "\t,;|，"
_URL_HEADING = re.compile(r"(^|[\W_])(url|uri|link|href|website|address)s?($|[\W_])|网址|链接|網址", re.IGNORECASE)


class Layout(NamedTuple):
    separator: str | None = None  # None: the whole line is the URL
    column: int = 0
    header: list[str] | None = None
    width: int = 1
    preamble: int = 0  # lines before the first row


def _url_score(cell: str) -> int:
    if typed_row(0, cell).url is None and not urls.userinfo(cell):
        return 0
    return 3 if cell.strip(PADDING + QUOTES).lower().startswith("http") else 2 if "/" in cell else 1


def layout_of(sample: list[str], column: str | None, path: Path) -> Layout:
    hint = re.fullmatch(r'"?sep=(.)"?\s*', sample[0]) if sample else None  # Excel's own
    lines = list(enumerate(sample, 1))[bool(hint) :]
    separator = hint[1] if hint else _separator(lines)
    parsed = list(records(iter(lines), separator))
    first = next((index for index, (_, cells) in enumerate(parsed) if any(map(_url_score, cells))), None)
    if first is None:
        return Layout()
    data = [cells for _, cells in parsed[first:]]
    width = Counter(map(len, data)).most_common(1)[0][0]

    # Above the first URL stand titles and a header, and perhaps rows whose URL is bad.
    above = list(itertools.takewhile(lambda record: "://" not in "".join(record[1]), parsed[:first]))
    headings = [r for r in above if sum(map(bool, r[1])) >= min(width, 2) and len(r[1]) >= width - 1]
    named = [r for r in headings if any(_URL_HEADING.search(cell) or cell.strip() == column for cell in r[1])]
    heading = named[-1] if named else headings[0] if headings and separator else above[-1] if above else None
    is_header = heading is not None and (separator is not None or heading in named) and heading in headings
    header = [cell.strip(PADDING + '"') for cell in heading[1]] if heading and is_header else None
    preamble = next(number for number, _ in parsed if not heading or number > heading[0]) - 1

    width = max(len(header or ()), *map(len, data))
    index = _named_column(column, header, width, path) if column else _likeliest_column(data, header, width)
    return Layout(separator, index, header, width, preamble)


def _separator(lines: list[tuple[int, str]]) -> str | None:
    """The separator that sets URLs apart in most lines. A list's URLs may hold commas of their own."""
    whole = [cells[0] for _, cells in records(iter(lines), None)]
    best, best_score = None, (0.0, 0)
    for separator in _SEPARATORS + SPACES:
        rows = [cells for _, cells in records(iter(lines), separator)]
        with_url = [cells for cells in rows if any(map(_url_score, cells))]
        split = [cells for cells in with_url if len(cells) > 1]
        if not split:
            continue
        titled = any(len(cells) > 1 for cells in rows[: rows.index(with_url[0])]) and separator != SPACES
        share = len(split) / len(with_url)
        if not titled and (share < 0.8 or all(_is_one_url(cells, separator) for cells in split)):
            continue
        if separator == SPACES and (best or (len(with_url) < len(whole) / 2)):
            continue
        score = (round(share, 1) + titled, min(map(len, split)))
        if share >= 0.5 and score > best_score:
            best, best_score = separator, score
    return best


def _is_one_url(cells: list[str], separator: str) -> bool:
    """Whether the cells are more likely one URL that holds the separator, as `?ll=1,2` or `;jsessionid=` do."""
    if separator == "\t" or not _url_score(cells[0]):
        return False
    if separator == SPACES:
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
