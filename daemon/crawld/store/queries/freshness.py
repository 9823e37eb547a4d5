"""Sitemaps and polls, and how far a site is trusted."""

from contextlib import suppress

import msgspec

from crawld.model.records import Poll, Trust, TrustSubject
from crawld.model.tasks import Sitemap
from crawld.parse import compression
from crawld.store.queries.base import Queries
from crawld.store.tables import POLLS, TRUSTS


class FreshnessQueries(Queries):
    def sitemap(self, url: int) -> tuple[float, Sitemap] | None:
        """With when it was last read whole. None also if it is damaged."""
        with suppress(ValueError, msgspec.DecodeError):
            for at, compressed in self.db.rows("sitemap", url=url):
                return at, msgspec.msgpack.decode(compression.decompress(compressed), type=Sitemap)
        return None

    def trusts(self, job: int, subject: TrustSubject) -> dict[int, Trust]:
        """By site."""
        return {trust.site: trust for trust in self._all(TRUSTS, "trusts", job=job, subject=subject)}

    def polls(self, job: int) -> dict[int, Poll]:
        return {poll.key: poll for poll in self._all(POLLS, "polls", job=job)}
