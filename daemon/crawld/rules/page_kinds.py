"""Kinds of page on a site, by which `render = "auto"` goes. A kind is the shape of a URL and that of its markup."""

import re
import zlib
from collections.abc import Mapping

from crawld.rules import urls

_DIGITS = re.compile(r"\d+")
_RUNS_REMEMBERED = 3
_MOST_REMEMBERED = 1000


def _mark(said: str) -> str:
    return f"{zlib.crc32(_DIGITS.sub('', said).encode()):x}"


def shape_of(url: str) -> str:
    """Its origin, its depth and its first folder."""
    folders = urls.target(url).partition("?")[0].strip("/").split("/")[:-1]
    return f"{zlib.crc32(urls.origin(url).encode()):x}.{len(folders)}.{_mark(''.join(folders[:1]))}"


def kind_of(url: str, markup: str) -> str:
    return f"{shape_of(url)} {_mark(markup)}"


def noted(known: dict[str, int], kind: str, run: int) -> dict[str, int]:
    """With a kind that has gained in this run. Its shape is noted too, since that is known before a request."""
    if known.get(kind) == run:
        return known
    recent = {each: last for each, last in known.items() if gains(known, each, run)}
    return recent | {kind: run, kind.partition(" ")[0]: run} if len(recent) < _MOST_REMEMBERED else known


def gains(known: Mapping[str, int], kind_or_shape: str, run: int) -> bool:
    return kind_or_shape in known and known[kind_or_shape] > run - _RUNS_REMEMBERED
