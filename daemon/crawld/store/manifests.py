"""A run's manifest: what it left each URL as. A full run's has all of the job's, and a partial run's those it touched.

It is stored in parts, each for a range of ids. Within a part the values lie column by column, and numbers that rise
are stored as steps, so that a URL takes a few bytes.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from crawld.model.records import Outcome, PendingKind
from crawld.parse import compression
from crawld.store.database import Row

URLS_A_PART = 2000


class UrlState(NamedTuple):
    """The fields of a Url that exports show, and that change."""

    id: int
    run: int
    outcome: Outcome
    reason: str | None
    detail: str | None
    status: int | None
    target: int | None
    version: int | None
    response: int | None
    depth: int
    asset: bool
    pending: PendingKind | None
    traits: int
    at: float | None  # when its copy was confirmed or, if it has none, when it was tried


def pack(states: Sequence[Row]) -> bytes:
    """Each has the fields of a UrlState."""
    columns = dict[str, Any](zip(UrlState._fields, zip(*states, strict=True), strict=False)) if states else {}
    if columns:
        pairs = zip(columns["response"], columns["version"], strict=True)
        columns["response"] = [0 if response == version else response for response, version in pairs]
        columns["at"] = [None if at is None else round(at * 1e6) // 1000 for at in columns["at"]]
        columns |= {name: _as_steps(columns[name]) for name in ("id", "version", "at")}
    return compression.compress_with_checksum(msgspec.msgpack.encode(columns))


def unpack(compressed: bytes) -> list[UrlState]:
    """Raises ValueError if it is damaged."""
    if not (columns := msgspec.msgpack.decode(compression.decompress(compressed))):
        return []
    columns |= {name: _of_steps(columns[name]) for name in ("id", "version", "at")}
    pairs = zip(columns["response"], columns["version"], strict=True)
    columns["response"] = [version if response == 0 else response for response, version in pairs]
    # Times are shown cut to the millisecond, so the middle of one is safe from rounding.
    columns["at"] = [None if at is None else (at + 0.5) / 1000 for at in columns["at"]]
    return list(map(UrlState, *(columns[name] for name in UrlState._fields)))


def _as_steps(numbers: Iterable[int | None]) -> list[int | None]:
    steps, last = list[int | None](), 0
    for number in numbers:
        steps.append(None if number is None else number - last)
        last = last if number is None else number
    return steps


def _of_steps(steps: list[int | None]) -> list[int | None]:
    sums = accumulate(step or 0 for step in steps)
    return [None if step is None else total for step, total in zip(steps, sums, strict=True)]
