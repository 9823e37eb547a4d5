"""The findings that account for what a run has removed, has left stale, or was kept from."""

from collections.abc import Iterator

from crawld.engine.jobs.job import ActiveJob
from crawld.engine.runs.survey import MANY, SHARE, Survey
from crawld.model.findings import EXAMPLES, finding
from crawld.model.records import Finding
from crawld.model.times import counted, spoken_duration
from crawld.rules import holding
from crawld.store.reader import Reader

_REMOVALS_SEARCHED = 2000


class Accounting:
    """Each method yields its finding if that is as `serious` as is asked for: a warning, or else a hint."""

    def __init__(self, store: Reader, job: ActiveJob, seen: Survey) -> None:
        self._store = store
        self._job = job
        self._seen = seen
        self._groups = seen.groups

    def findings(self, *, serious: bool) -> Iterator[Finding]:
        if serious:
            yield from self._removed()
            yield from self._private_addresses()
        else:
            yield from self._dead_sitemaps()
        yield from self._redirected(serious)
        yield from self._stale(serious)
        yield from self._forbidden(serious)

    def _removed(self) -> Iterator[Finding]:
        job = self._job
        counts = self._store.run_counts(job.id, job.record.last_run)
        count = counts.get("excluded_pages", 0)
        if count and (holding.is_much(count, job.totals.pages + count) or not job.totals.pages):
            advice = (
                f"The job's settings now leave out {counted(count, 'page')} that it had, and {job.totals.pages:,} "
                "remain. If that is not meant, look at include, exclude, scope, max_depth and the seeds."
            )
            yield finding("excluded", count, self._removed_as("excluded"), advice)
        if count := counts.get("expired_pages", 0):
            advice = (
                f"{counted(count, 'page')} could not be fetched for {spoken_duration(job.settings.keep_stale or 0)}, "
                "and left the exports. Each comes back when it answers again. keep_stale sets that time."
            )
            yield finding("expired", count, self._removed_as("expired"), advice)

    def _removed_as(self, reason: str) -> list[str]:
        job = self._job
        entries = self._store.changes_of_kind(job.id, job.record.last_run, "removed", 0, _REMOVALS_SEARCHED)
        return [entry.url for entry in entries if entry.reason == reason][:EXAMPLES]

    def _private_addresses(self) -> Iterator[Finding]:
        """`seed_failed` tells of them if they are its main cause."""
        group = self._groups["private"]
        if group.count and 2 * group.count <= self._groups["seeds"].count:
            advice = (
                f"{counted(group.count, 'seed')} led to a private address, which a list of public sites must not "
                "reach. Dead domains often do. If they are yours, allow them with private_addresses."
            )
            yield finding("private_address", group.count, group.urls, advice)

    def _dead_sitemaps(self) -> Iterator[Finding]:
        if (group := self._groups["dead_sitemaps"]).count:
            advice = (
                f"{counted(group.count, 'sitemap')} that the site names could not be read ({group.sample[0].detail}), "
                "so pages that nothing links to may be missing."
            )
            yield finding("sitemap_missing", group.count, group.urls, advice)

    def _redirected(self, serious: bool) -> Iterator[Finding]:
        group = self._groups["redirected"]
        if group.count and serious == (group.count >= min(MANY, self._job.totals.ok)):
            advice = (
                f"The site answered {counted(group.count, 'page')} with a temporary redirect. The good copies stay, "
                "stale. A page that still redirects after seven days has moved."
            )
            yield finding("redirected", group.count, group.urls, advice)

    def _stale(self, serious: bool) -> Iterator[Finding]:
        if serious and (group := self._groups["stale"]).count:
            advice = (
                f"The run did not confirm {counted(group.count, 'page')}, whose good copies stay, stale. "
                "`crawld why URL` tells why."
            )
            yield finding("stale", group.count, group.urls, advice)
        if not serious and (group := self._groups["unreached"]).count and not self._is_cut_short():
            advice = (
                f"The last full run ended before it came to {counted(group.count, 'page')}, whose good copies stay, "
                "stale. If max_pages has ended it, raise that, or exclude the pages that you do not want."
            )
            yield finding("stale", group.count, group.urls, advice)

    def _is_cut_short(self) -> bool:
        """Whether the warning `cancelled` or `max_duration` counts the pages that were not reached."""
        run = self._job.run
        return run is not None and run.ending in ("cancelled", "max_duration")

    def _forbidden(self, serious: bool) -> Iterator[Finding]:
        """Most sites forbid some URLs, such as those of their search."""
        (count, examples), ok = self._seen.without_views("forbidden"), self._job.totals.ok
        if count >= MANY and count > ok and serious == (count >= (SHARE - 1) * ok):
            advice = (
                f"robots.txt forbids {counted(count, 'URL')}, beside {counted(ok, 'page')} that it allows. "
                "If the site is yours, set robots = false."
            )
            yield finding("robots", count, examples, advice, {"robots": False})
