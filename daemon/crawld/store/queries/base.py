"""What the queries of all topics build on."""

import json
from typing import Any

from crawld.store import tables
from crawld.store.database import Database
from crawld.store.tables import Record, Table


class Queries:
    db: Database
    _settled_seq: int | None = None

    def _all(self, table: Table[Record], query: str, /, **params: Any) -> list[Record]:
        return [table.record(row) for row in self.db.rows(query, **params)]

    def _one(self, table: Table[Record], query: str, /, **params: Any) -> Record | None:
        return next(iter(self._all(table, query, **params)), None)

    def _column(self, query: str, /, **params: Any) -> list[Any]:
        return [value for (value,) in self.db.rows(query, **params)]

    def meta(self, name: str, default: Any = None) -> Any:
        text = self.db.value("meta", name=name)
        return default if text is None else json.loads(text)

    def last_id(self, series: str) -> int:
        return int(self.db.value("last_id", name=series) or 0)

    def last_seq(self) -> int:
        """That the log has given out."""
        return int(self.db.value("last_seq") or 0)

    @property
    def settled_seq(self) -> int:
        """Nodes commit their seqs in any order. Up to this one, the snapshot has all that there will ever be."""
        assert self._settled_seq is not None
        return self._settled_seq

    def _unless_past_the_end(self, job: int, url_id: int) -> int | None:
        return url_id if url_id < tables.id_range(job)[0] + self.last_id(f"urls.{job}") else None
