"""A queued URL's place in line, as one number: first its class, and then how long it has waited. The usual is 0."""

from crawld.model.records import Url

MOST_PATTERNS = 1000
MOST_URGENT_URLS = 1000  # of one `add`

_CLASS = 1 << 43
_LATEST = _CLASS - 1  # milliseconds since the epoch
URGENT = -(MOST_PATTERNS + 2) * _CLASS
_OF_ASSETS = URGENT + _CLASS


def of(row: Url, priority: int, *, by_waiting: bool) -> int:
    """`priority` is 0 for a URL that matches no pattern, and rises towards the first pattern."""
    if row.priority == URGENT and row.outcome == "queued":
        return URGENT
    if row.asset:
        return _OF_ASSETS
    waited = min(round(1000 * max(row.tried_at or 0, 0)), _LATEST - 1) - _LATEST if by_waiting else 0
    return -priority * _CLASS + waited


def order(row: Url) -> int:
    """Near enough to the order of a site's queue to tell whether a new URL may belong at its head."""
    return row.priority + row.depth
