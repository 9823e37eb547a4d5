"""The queues on disk."""

from crawld.model.records import PendingLinks, Url
from crawld.store import tables
from crawld.store.queries.base import Queries
from crawld.store.tables import PENDING_LINKS, URLS


class FrontierQueries(Queries):
    def ready_sites(self, job: int, after: int, limit: int) -> list[int]:
        """Sites that have a URL to fetch."""
        return self._column("ready_sites", job=job, after=after, limit=limit)

    def wanted_urls(self, job: int, after: tuple[int, int], limit: int) -> list[tuple[int, int, int]]:
        """The priority, id and site of the queued URLs that go before others, from those two values on."""
        return self.db.rows("wanted_urls", job=job, priority=after[0], after=after[1], limit=limit)

    def some_pages(self, site: int, limit: int) -> list[Url]:
        return self._all(URLS, "some_pages", **tables.fingerprint_range(site), limit=limit)

    def ready_urls(self, job: int, site: int, limit: int) -> list[Url]:
        """The head of a site's queue. URLs that have not been tried come first."""
        return self._all(URLS, "ready_urls", job=job, site=site, limit=limit)

    def last_untried_urls(self, job: int, site: int, limit: int) -> list[Url]:
        return self._all(URLS, "last_untried_urls", job=job, site=site, limit=limit)

    def ready_retries(self, job: int, site: int, limit: int) -> list[Url]:
        return self._all(URLS, "ready_retries", job=job, site=site, limit=limit)

    def all_retries(self, site: int) -> list[Url]:
        """Also those whose wait is not over."""
        return self._all(URLS, "all_retries", **tables.fingerprint_range(site))

    def pending_links(self, job: int, limit: int) -> list[PendingLinks]:
        return self._all(PENDING_LINKS, "pending_links", job=job, limit=limit)

    def next_retry(self, job: int | None = None) -> Url | None:
        return self._one(URLS, "next_retry" if job is None else "next_retry_of_job", job=job)
