"""Bodies, each stored once: whole, or as a delta from the version that replaced it, which is its *base*.

A current copy is whole. A body's *height* is the longest chain of deltas that rests on it. One that has reached the
limit stays whole, so that a read takes few steps and one damaged byte costs few versions.
"""

from collections.abc import Collection
from contextlib import suppress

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


def make_delta(database: Database, body_id: int, base_id: int) -> None:
    """Within an exclusive transaction. Nothing happens unless both are whole, and no page has the first as its copy."""
    whole = {number: rest for number, *rest in database.rows("whole_bodies", ids=[body_id, base_id])}
    if len(whole) < 2 or whole[body_id][2] >= MOST_DELTAS or database.rows("is_a_current_body", body=body_id):
        return
    (digest, compressed, height), (base_digest, compressed_base, base_height) = whole[body_id], whole[base_id]
    with suppress(ValueError):  # a damaged one must not spoil the other
        body, base = compression.decompress(compressed), compression.decompress(compressed_base)
        if (compression.digest(body), compression.digest(base)) != (digest, base_digest):
            return
        delta = compression.delta(body, base)
        if len(delta) < 0.9 * len(compressed):
            # SQLite gives the room back only for a row that is deleted, and not for one that shrinks.
            database.send("delete_body", id=body_id)
            database.insert("bodies", _COLUMNS, [(body_id, digest, delta, base_id, height)])
            database.update("bodies", ("id",), ("height",), [(base_id, max(base_height, height + 1))])
        else:  # as with most images. It is not tried again
            database.update("bodies", ("id",), ("height",), [(body_id, MOST_DELTAS)])


def delete_unused(database: Database, ids: Collection[int]) -> None:
    """Those that no response has. A delta that stays, and rests on one of them, is first made whole."""
    if not ids:
        return
    for (body_id,) in database.rows("deltas_of_unused_bodies", ids=list(ids)):
        with suppress(ValueError):  # it is lost already, and `verify` says so
            whole = compression.compress(Bodies(database).unpacked(body_id))
            database.update("bodies", ("id",), ("compressed", "base"), [(body_id, whole, 0)])
    database.send("delete_unused_bodies", ids=list(ids))
