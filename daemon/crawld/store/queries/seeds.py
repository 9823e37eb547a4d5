"""Seed files and their rows."""

from crawld.model.records import Source
from crawld.store import tables
from crawld.store.queries.base import Queries
from crawld.store.tables import SOURCES


class SeedQueries(Queries):
    def sources(self, job: int) -> list[Source]:
        return self._all(SOURCES, "sources", job=job)

    def replaced_sources(self, job: int) -> list[Source]:
        return self._all(SOURCES, "replaced_sources", job=job)

    def first_seed_of(self, source: int) -> str | None:
        url: str | None = self.db.value("first_seed_of", source=source)
        return url

    def has_seeds_in(self, source: int) -> bool:
        return bool(self.db.rows("has_seeds_in", source=source))

    def count_seeds(self, job: int, bit: int) -> int:
        first, end = tables.id_range(job)
        return int(self.db.value("count_seeds", first=first, end=end, bit=bit))

    def bad_lines(self, source: int, limit: int) -> list[str]:
        """Each is a place and its problem."""
        return self._column("bad_lines", source=source, limit=limit)

    def inputs(self, source: int, after: int, limit: int) -> list[tuple[int, int | None, str | None, str | None, int]]:
        """Rows of a seed file: the line, the URL's id, the cells as JSON, any problem after its place, and a seq."""
        return self.db.rows("inputs", source=source, after=after, limit=limit)
