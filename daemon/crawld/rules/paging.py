"""Which list a URL is a further page of, by the usual ways to spell that."""

import re
from typing import NamedTuple

from crawld.model.records import UNLINKED, Url

_PARAMETER = re.compile(
    r"(?<=[?&])(?:p|pg|pn|paged?|page[_-]?(?:no|num|number|index)|offset|start|skip|(?P<cursor>cursor|after|page_?token))"
    r"=(?P<number>[^&#]*)&?",
    re.IGNORECASE,
)
_IN_THE_PATH = re.compile(r"(?<=/)(?:page[/_-]|index[_-])(?P<number>\d+)(?:\.s?html?|/)?(?=$|\?)", re.IGNORECASE)
_PAGE_SIZE = re.compile(r"(?<=[?&])(?:limit|per_?page|page_?size)=\d+&?", re.IGNORECASE)
_INDEX_FILE = re.compile(r"(?<=/)index\.s?html?$")
_OUT_OF_RANGE = (400, 416, 422)


class Place(NamedTuple):
    listing: str  # equal for all pages of one list
    is_further: bool  # than its first page
    number: int  # it rises along the list. It is 0 where the URL has none


def place_of(url: str) -> Place:
    match = _PARAMETER.search(url) or _IN_THE_PATH.search(url)
    is_numbered = bool(match and re.fullmatch(r"[0-9]{1,18}", match["number"]))
    if not match or not (is_numbered or match.groupdict().get("cursor")):
        return Place(_plain(url), False, 0)
    return Place(_plain(url[: match.start()] + url[match.end() :]), True, int(match["number"]) if is_numbered else 0)


def is_a_former_page(row: Url) -> bool:
    """Of a list that has become shorter, or has moved on, as one with cursors does with each new first item."""
    return bool(row.traits & UNLINKED) and place_of(row.url).is_further


def is_past_the_end(row: Url, status: int | None) -> bool:
    """Many APIs call a page number that is too high a bad request, and not a missing page."""
    return status in _OUT_OF_RANGE and is_a_former_page(row)


def _plain(url: str) -> str:
    return _INDEX_FILE.sub("", _PAGE_SIZE.sub("", url).rstrip("?&")).rstrip("/")
