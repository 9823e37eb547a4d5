"""Bodies, each stored once: whole, or as a delta from the version that replaced it, which is its *base*.

A current copy is whole. A body's *height* is the longest chain of deltas that rests on it. One that has reached the
limit stays whole, so that a read takes few steps and one damaged byte costs few versions.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

from crawld.parse import compression
from crawld.store.database import Database

MOST_DELTAS = 31  # in a chain
LARGEST_DELTA = 32 << 20  # of the bodies that are turned into one

_COLUMNS = ("id", "digest", "compressed", "base", "height")


class Bodies:
    """Reads them. It remembers the last, so a page's versions cost one step each if the newest is read first."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._last: tuple[int, bytes] | None = None

    def read(self, body_id: int, digest: bytes | None) -> bytes:
        """Raises ValueError unless it is the body of that digest."""
        body = self.unpacked(body_id)
        if compression.digest(body) != digest:
            raise ValueError("its body does not match its hash")
        self._last = body_id, body
        return body

    def unpacked(self, body_id: int) -> bytes:
        """Unchecked. Raises ValueError if it cannot be."""
        body, chain = None, list[bytes]()
        while body_id and len(chain) <= MOST_DELTAS:
            if self._last and self._last[0] == body_id:
                body, body_id = self._last[1], 0
                break
            compressed, body_id = next(iter(self._db.rows("body", id=body_id)), (None, 0))
            if not isinstance(compressed, bytes):
                raise ValueError(
                    "the version that it is a difference from is missing" if chain else "its body is missing"
                )
            chain.append(compressed)
        try:
            for compressed in reversed(chain):
                body = compression.decompress(compressed) if body is None else compression.patched(body, compressed)
        except ValueError:
            raise ValueError("its body cannot be unpacked") from None
        return body or b""


def make_deltas(database: Database, pairs: Sequence[tuple[int, int]]) -> None:
    """Of each body from its base, within an exclusive transaction. Both must be whole, and the first no page's copy."""
    found, *are_current = database.together(
        [
            partial(database.rows, "whole_bodies", ids=sorted({number for pair in pairs for number in pair})),
            *(partial(database.rows, "is_a_current_body", body=body_id) for body_id, _ in pairs),
        ]
    )
    whole = {number: (digest, compressed) for number, digest, compressed, _ in found}
    heights = {number: height for number, *_, height in found}
    heights_before, deltas = dict(heights), []
    for (body_id, base_id), is_current in zip(pairs, are_current, strict=True):
        if is_current or body_id not in whole or base_id not in whole or heights[body_id] >= MOST_DELTAS:
            continue
        with suppress(ValueError):  # a damaged one must not spoil the other
            delta = compression.delta(_checked(*whole[body_id]), _checked(*whole[base_id]))
            if len(delta) < 0.9 * len(whole[body_id][1]):
                deltas.append((body_id, whole.pop(body_id)[0], delta, base_id, heights[body_id]))
                heights[base_id] = max(heights[base_id], heights[body_id] + 1)
            else:  # as with most images. It is not tried again
                heights[body_id] = MOST_DELTAS
    # SQLite gives the room back only for a row that is deleted, and not for one that shrinks.
    for body_id, *_ in deltas:
        database.send("delete_body", id=body_id)
    if deltas:
        database.insert("bodies", _COLUMNS, deltas)
    if raised := [(number, heights[number]) for number in whole if heights[number] != heights_before[number]]:
        database.update("bodies", ("id",), ("height",), raised)


def _checked(digest: bytes, compressed: bytes) -> bytes:
    if compression.digest(body := compression.decompress(compressed)) != digest:
        raise ValueError("its body does not match its hash")
    return body


def delete_unused(database: Database, ids: Collection[int]) -> None:
    """Those that no response has. A delta that stays, and rests on one of them, is first made whole."""
    if not ids:
        return
    for (body_id,) in database.rows("deltas_of_unused_bodies", ids=list(ids)):
        with suppress(ValueError):  # it is lost already, and `verify` says so
            whole = compression.compress(Bodies(database).unpacked(body_id))
            database.update("bodies", ("id",), ("compressed", "base"), [(body_id, whole, 0)])
    database.send("delete_unused_bodies", ids=list(ids))
