"""A job's URLs: one at a time, and in bounded steps through all of them."""

from collections.abc import Collection, Iterator
from typing import Literal

from crawld.model.records import SEED_GIVEN, Attempt, Job, Run, Url
from crawld.store import tables
from crawld.store.database import Row
from crawld.store.queries.sites import SiteQueries
from crawld.store.tables import ATTEMPTS, URLS

# Each has a query, such as `scan_pages`.
Selection = Literal[
    "all",
    "pages",
    "seeds",
    "unvisited_seeds",
    "orphans",
    "waiting",
    "queued",
    "unsuccessful",
    "redirects",
    "broken",
    "leading_on",
    "notable",
    "copies",
    "unconfirmed",
    "unmet_assets",
    "stale",
    "forbidden",
    "dated",
]

_SCAN_SPAN = 100_000
_LISTED_SPAN = 5000


class UrlQueries(SiteQueries):
    def urls(self, ids: Collection[int]) -> list[Url]:
        return self._all(URLS, "urls", ids=list(ids))

    def url(self, url_id: int | None) -> Url | None:
        return self._one(URLS, "url", id=url_id) if url_id else None

    def find(self, sites: dict[str, int]) -> list[Url]:
        """The known ones among these URLs, each given with the id of its site."""
        fingerprints = [tables.fingerprint(site, url) for url, site in sites.items()]
        return [row for row in self._all(URLS, "urls_by_fingerprint", fingerprints=fingerprints) if row.url in sites]

    def find_one(self, job: int, url: str, hostname: str) -> Url | None:
        sites = [site for site in self.sites_named(job, [hostname]) if url.startswith(f"{site.origin}/")]
        return next(iter(self.find({url: sites[0].id})), None) if sites else None

    def scan(self, job: Job, selection: Selection, after: int, limit: int) -> tuple[list[Url], int | None]:
        """One bounded step through a job's URLs: some rows, and where to go on, or None at the end."""
        after = max(after, tables.id_range(job.id)[0])
        until = after + _SCAN_SPAN
        rows = self._all(
            URLS, f"scan_{selection}", after=after, until=until, run=job.full_run, given=SEED_GIVEN, limit=limit
        )
        return rows, rows[-1].id if len(rows) == limit else self._unless_past_the_end(job.id, until)

    def url_states(self, job: int, run: Run, after: int, limit: int) -> tuple[list[Row], int | None]:
        """As `scan`, for a run's manifest."""
        until = after + _SCAN_SPAN
        touched = {"run": 0 if run.is_full else run.number, "since": run.started_at}
        rows = self.db.rows("url_states", after=after, until=until, **touched, limit=limit)
        return rows, rows[-1][0] if len(rows) == limit else self._unless_past_the_end(job, until)

    def batches(self, job: Job, selection: Selection, size: int = 500) -> Iterator[list[Url]]:
        after: int | None = 0
        while after is not None:
            rows, after = self.scan(job, selection, after, size)
            yield rows

    def listed(
        self, job: Job, show: str, reason: str, started_at: float, after: int
    ) -> tuple[list[tuple[int, str, str | None]], int | None]:
        """As `scan`, with the id, the URL and the title of each. `started_at` is that of the last full run."""
        after = max(after, tables.id_range(job.id)[0])
        until = after + _LISTED_SPAN
        chosen = {"show": show, "reason": reason, "run": job.full_run, "started_at": started_at}
        return self.db.rows("listed", after=after, until=until, **chosen), self._unless_past_the_end(job.id, until)

    def redirecting_to(self, targets: Collection[int]) -> list[Url]:
        return self._all(URLS, "redirecting_to", targets=list(targets))

    def forbidden_urls(self, site: int, run: int, limit: int) -> list[Url]:
        """The site's latest URLs that got a 403 at their only attempt."""
        return self._all(URLS, "forbidden_urls", **tables.fingerprint_range(site), run=run, limit=limit)

    def attempts(self, url: int) -> list[Attempt]:
        return self._all(ATTEMPTS, "attempts", url=url)

    def families(self, job: int, families: Collection[int]) -> dict[int, tuple[int, int]]:
        """For each trap family that has any: how many of its pages were repetitive, and how many novel."""
        rows = self.db.rows("families", job=job, families=list(families))
        return {family: (repetitive, novel) for family, repetitive, novel in rows}

    def families_after(self, job: int, family: int, limit: int) -> list[int]:
        return self._column("families_after", job=job, after=family, limit=limit)

    def text_hashes_after(self, job: int, text_hash: int, limit: int) -> list[int]:
        return self._column("text_hashes_after", job=job, after=text_hash, limit=limit)

    def known_text_hashes(self, job: int, text_hashes: Collection[int]) -> dict[int, int]:
        """Each with the last run that saw it."""
        return dict(self.db.rows("known_text_hashes", job=job, text_hashes=list(text_hashes)))

    def oldest_confirmations(self, job: int) -> Iterator[float | None]:
        """For each bounded step through the job's pages, the earliest."""
        after: int | None = tables.id_range(job)[0]
        while after is not None:
            yield self.db.value("oldest_confirmation", after=after, until=after + _SCAN_SPAN)
            after = self._unless_past_the_end(job, after + _SCAN_SPAN)
