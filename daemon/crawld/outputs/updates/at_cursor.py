"""Reads a job's copies as they were at a place in the log."""

from collections.abc import Iterator

from msgspec.structs import replace

from crawld.model.records import Job, Response, Url
from crawld.store import tables
from crawld.store.reader import Reader

_STEP = 100


class AtCursor(Reader):
    """A Deriver learns from it the templates of that time."""

    def __init__(self, store: Reader, job: Job, seq: int) -> None:
        super().__init__(store.db)
        self._job, self._seq = job, seq

    def some_pages(self, site: int, limit: int) -> list[Url]:
        pages, span = list[Url](), tables.fingerprint_range(site)
        while len(pages) < limit and (rows := self._all(tables.URLS, "urls_of_site", **span, limit=_STEP)):
            span["low"] = tables.fingerprint(site, rows[-1].url) + 1
            pages += self.as_they_were([row for row in rows if row.response and not row.asset])
        return pages[:limit]

    def as_they_were(self, rows: list[Url]) -> Iterator[Url]:
        histories = self.histories([row.id for row in rows if not 0 < (row.version or 0) <= self._seq])
        for row in rows:
            versions = [each for each in histories.get(row.id, ()) if each.outcome == "ok"]
            earlier = [each for each in versions if each.seq <= self._seq]
            if 0 < (row.version or 0) <= self._seq:
                yield row
            elif earlier and not self._was_withdrawn(row, earlier[-1], versions[len(earlier) :]):
                yield replace(row, version=earlier[-1].seq)

    def _was_withdrawn(self, row: Url, last: Response, later: list[Response]) -> bool:
        if later and self.had_a_predecessor(later[0]):
            return False
        entries = self.withdrawals(self._job.id, row.url, last.run, self._job.last_run)
        return any(last.seq < entry.seq <= self._seq for entry in entries)
