"""Responses that would cost a page its copy, and wait for a review."""

from collections.abc import Collection

from crawld.model.records import PendingChange, PendingKind, Url
from crawld.store import tables
from crawld.store.database import Row
from crawld.store.queries.urls import UrlQueries
from crawld.store.tables import PENDING_CHANGES


def site_range(site: int | None) -> dict[str, int]:
    """One site or all, as the parameters of a query."""
    return {"first_site": site or 0, "last_site": site or 1 << 62}


class PendingChangeQueries(UrlQueries):
    def pending_changes(self, urls: Collection[int]) -> list[PendingChange]:
        return self._all(PENDING_CHANGES, "pending_changes", urls=list(urls))

    def pending_changes_after(self, job: int, after: int, limit: int) -> list[PendingChange]:
        first, end = tables.id_range(job)
        return self._all(PENDING_CHANGES, "pending_changes_after", after=max(after, first), end=end, limit=limit)

    def has_fresh_pending_changes(self, job: int) -> bool:
        return bool(self.db.rows("has_fresh_pending_changes", job=job))

    def shared_similarity_hashes(
        self, job: int, similarity_hashes: Collection[int], *, only_held: bool = False
    ) -> set[int]:
        """Those among them that a page with a copy has turned into."""
        return set(
            self._column(
                "shared_similarity_hashes", job=job, similarity_hashes=list(similarity_hashes), only_held=only_held
            )
        )

    def sites_with_pending(self, job: int, since_run: int, fewest: int) -> list[int]:
        return self._column("sites_with_pending", job=job, run=since_run, fewest=fewest)

    def replaced_pages(self, job: int) -> list[tuple[int, int, int | None]]:
        """Each one's site, id and loss group, site by site."""
        return self.db.rows("replaced_pages", job=job)

    def loss_groups(self, job: int, site: int | None, since_run: int, fewest_sites: int) -> list[Row]:
        """Pending changes that are alike: their kind, key and number, and how many differ in `former` and in `own`."""
        return self.db.rows("loss_groups", job=job, **site_range(site), run=since_run, fewest_sites=fewest_sites)

    def count_pending_pages(self, job: int, since_run: int) -> int:
        return int(self.db.value("count_pending_pages", job=job, run=since_run))

    def count_pages_of_site(self, site: int, since_run: int) -> Row:
        """Its copies, those of them that were confirmed or put up for review, and those that were not due."""
        return self.db.rows("count_pages_of_site", **tables.fingerprint_range(site), run=since_run)[0]

    def held_by_kind(self, job: int) -> list[tuple[PendingKind, int, float]]:
        """The pages that are held back: each kind, with their number and when the latest was first seen."""
        return self.db.rows("held_by_kind", job=job)

    def held_urls(self, job: int, kind: PendingKind, limit: int) -> list[Url]:
        return self.urls(self._column("held_urls", job=job, kind=kind, limit=limit))

    def earliest_pending(self, job: int, kind: PendingKind) -> float | None:
        since: float | None = self.db.value("earliest_pending", job=job, kind=kind)
        return since
