"""Which list a URL is a further page of, by the usual ways to spell that."""

import re
from typing import NamedTuple

_PARAMETER = re.compile(
    r"(?<=[?&])(?:p|pg|pn|paged?|page[_-]?(?:no|num|number|index)|offset|start|skip|(?P<cursor>cursor|after|page_?token))"
    r"=(?P<number>[^&#]*)&?",
    re.IGNORECASE,
)
_IN_THE_PATH = re.compile(r"(?<=/)(?:page[/_-]|index[_-])(?P<number>\d+)(?:\.s?html?|/)?(?=$|\?)", re.IGNORECASE)
_PAGE_SIZE = re.compile(r"(?<=[?&])(?:limit|per_?page|page_?size)=\d+&?", re.IGNORECASE)
_INDEX_FILE = re.compile(r"(?<=/)index\.s?html?$")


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


def _plain(url: str) -> str:
    return _INDEX_FILE.sub("", _PAGE_SIZE.sub("", url).rstrip("?&")).rstrip("/")
