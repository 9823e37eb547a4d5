"""Gives out the numbers of new rows."""

from collections import Counter, deque

from crawld.store.database import Database

_FIRST_BLOCKS = {"urls": 1000, "sites": 500, "pending_changes": 500, "pending_links": 100}  # the others are rare
_FEWEST_SEQS = 8
NUMBERING_LOCKS = 0x43524C46  # a transaction holds the advisory lock of its id from when it takes seqs


class Series:
    """Owns the numbers that one transaction gives out, where there is no other writer. None is left unused."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._given: dict[str, int] = {}
        self._stored: dict[str, int] = {}

    def next_id(self, series: str, above: int = 0) -> int:
        self._given[series] = number = (self._given.get(series) or self._last_stored(series)) + 1
        return number

    def next_seq(self) -> int:
        return self.next_id("log")

    def reserve_seqs(self, count: int) -> None:
        """So many are about to be needed."""

    def _last_stored(self, series: str) -> int:
        if series not in self._stored:
            self._stored |= {series: 0} | dict(self._db.rows("common_series", name=series))
        return self._stored[series]

    def save(self) -> None:
        self._db.merge("series", ("name", "value"), list(self._given.items()), key=("name",), replacing=("value",))


class SharedSeries(Series):
    """The same, beside other writers. Numbers are taken outside the transaction, so nobody waits for them.

    Ids come in `blocks`, which outlast it. Seqs must grow from one commit of a URL to the next, whichever node
    makes them, so those that are left over are dropped.
    """

    def __init__(self, database: Database, blocks: dict[str, range]) -> None:
        super().__init__(database)
        self._blocks = blocks
        self._used: Counter[str] = Counter()
        self._seqs: deque[int] = deque()

    def next_id(self, series: str, above: int = 0) -> int:
        block = self._blocks.get(series)
        if not block or block[0] <= above:
            size = max(_FIRST_BLOCKS.get(series.partition(".")[0], 1), self._used[series])
            last = self._db.second_connection.value("take_ids", name=series, count=size)
            block = range(last - size + 1, last + 1)
        self._blocks[series] = block[1:]
        self._used[series] += 1
        return block[0]

    def next_seq(self) -> int:
        if not self._seqs:
            self.reserve_seqs(max(_FEWEST_SEQS, 4 * self._used["log"]))
        self._used["log"] += 1
        return self._seqs.popleft()

    def reserve_seqs(self, count: int) -> None:
        if (lacking := count - len(self._seqs)) > 0:
            self._seqs += (seq for (seq,) in self._db.rows("take_seqs", locks=NUMBERING_LOCKS, count=lacking))
