"""Works out a table's header and its column of URLs from its first rows."""

import itertools
import re
from collections import Counter
from typing import NamedTuple

from crawld.exceptions import UsageError, did_you_mean
from crawld.seeds.lines import PADDING, QUOTES, Record, url_score

_MISTYPED_URL = re.compile(r"h?t+ps?\W*[/\\／:：;]|www\W|[\w-]+[.,][^\W\d_]{2,}\S*/|\S*//", re.IGNORECASE)
_URL_HEADING = re.compile(r"(^|[\W_])(url|uri|link|href|website|address)s?($|[\W_])|网址|链接|網址", re.IGNORECASE)


class Layout(NamedTuple):
    column: int = 0
    header: list[str] | None = None
    width: int = 1
    preamble: int = 0  # lines before the first row
    remark: str | None = None


def has_url(cells: list[str]) -> bool:
    return any(map(url_score, cells))


def _is_meant_as_a_url(cell: str) -> bool:
    """Also one that is mistyped, which no title is."""
    return "://" in cell or _MISTYPED_URL.match(cell.strip(PADDING + QUOTES)) is not None


def names_urls(heading: str) -> bool:
    return _URL_HEADING.search(heading) is not None


def of_rows(sample: list[Record], column: str | None, *, has_columns: bool) -> Layout:
    """Raises UsageError if there is no such column."""
    first = next((index for index, (_, cells) in enumerate(sample) if has_url(cells)), None)
    if first is None:
        return Layout()
    width = Counter(len(cells) for _, cells in sample[first:]).most_common(1)[0][0]

    # Above the first URL stand titles and a header, and perhaps rows whose URL is bad.
    above = list(itertools.takewhile(lambda record: not any(map(_is_meant_as_a_url, record[1])), sample[:first]))
    headings = [r for r in above if sum(map(bool, r[1])) >= min(width, 2) and len(r[1]) >= width - 1]
    named = [r for r in headings if any(names_urls(cell) or cell.strip() == column for cell in r[1])]
    heading = named[-1] if named else headings[0] if headings and has_columns else above[-1] if above else None
    is_header = heading is not None and (has_columns or heading in named) and heading in headings
    header = [cell.strip(PADDING + '"') for cell in heading[1]] if heading and is_header else None
    preamble = next(number for number, _ in sample if not heading or number > heading[0]) - 1
    return under(header, sample[first:], column)._replace(preamble=preamble)


def under(header: list[str] | None, sample: list[Record], column: str | None) -> Layout:
    """For rows whose header is known."""
    width = max(len(header or ()), *(len(cells) for _, cells in sample), 1)
    if column:
        return Layout(_named_column(column, header, width), header, width)
    ranks = [_rank(sample, index, header[index] if header and index < len(header) else "") for index in range(width)]
    best, *others = sorted(range(width), key=ranks.__getitem__, reverse=True)
    layout = Layout(best, header, width)
    if others and ranks[others[0]].points and ranks[others[0]][:3] == ranks[best][:3]:
        line = next(number for number, cells in sample if has_url(cells[others[0] :][:1]))
        remark = f"the URLs are taken from column {best + 1}, and line {line} has one in column {others[0] + 1} too"
        return layout._replace(remark=f"{remark}. Choose with seed_column")
    return layout


class _Rank(NamedTuple):
    is_named_url: bool
    is_full_and_so_named: bool
    has_a_scheme: bool
    points: int


def _rank(sample: list[Record], index: int, name: str) -> _Rank:
    points = [url_score(cells[index]) for _, cells in sample if index < len(cells)]
    name = name if any(points) else ""
    is_full = 2 * sum(map(bool, points)) >= len(sample)
    return _Rank(name.casefold() == "url", is_full and names_urls(name), 3 in points, sum(points))


def _named_column(column: str, header: list[str] | None, width: int) -> int:
    names = [name.casefold() for name in header or ()]
    if column.casefold() in names:
        return names.index(column.casefold())
    if column.isdecimal() and 1 <= int(column) <= width:
        return int(column) - 1
    known = f"its columns are {', '.join(header)}" if header else f"it has {width} and no header"
    raise UsageError(f"has no column {column!r}: {known}{did_you_mean(column, header or ())}")
