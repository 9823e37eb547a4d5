"""Goes through a job's URLs at the end of a run, and collects what its verdict is drawn from."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

from crawld.engine.jobs.job import ActiveJob
from crawld.features.verdict.item_stats import ItemStats
from crawld.model.findings import EXAMPLES
from crawld.model.reasons import Is, Reason, has
from crawld.model.records import (
    COMPARED_WHOLE,
    CUT_SHORT,
    IN_SITEMAP,
    IS_DATA,
    MAY_NEED_SCRIPTS,
    NEEDS_SCRIPTS,
    NO_JSON_LINKS,
    NOFOLLOW,
    SCROLLS_ON,
    SEED_GIVEN,
    STILL_LOADING,
    SUBRESOURCE_DENIED,
    SUBRESOURCE_MISSING,
    UNREADABLE,
    WATCHED,
    Url,
)
from crawld.parse import media
from crawld.rules import excludes, redirects, urls
from crawld.store.reader import Reader

MANY = 5
SHARE = 10  # so many make one in ten, which is too many to be chance

_STEP = 2000
_SAMPLE = 5000
_FEWEST_WASTED = 20
_MOST_ORIGINS = 10_000
# The site's own response to a link that it has: there is no such page, or none for us.
_DEAD_LINKS = {f"http_{status}" for status in (400, 401, 403, 404, 405, 410, 451)} | {Reason.SOFT_404}
_OF_RENDERINGS = {
    SUBRESOURCE_DENIED: "subresource_denied",
    SUBRESOURCE_MISSING: "subresource_missing",
    SCROLLS_ON: "scrolls_on",
    STILL_LOADING: "still_loading",
    MAY_NEED_SCRIPTS: "may_need_scripts",
}
_WARNED_OF_BY_REASON = {Reason.LOGIN_WALL, Reason.LOGIN_FAILED, Reason.TOO_SLOW, Reason.TRAP}  # and not as failures
_NOT_THERE = {"http_404", "http_410", Reason.SOFT_404}


@dataclass
class Group:
    """URLs that have something in common."""

    count: int = 0
    sample: list[Url] = field(default_factory=list)
    reasons: Counter[str] = field(default_factory=Counter)
    pages: int = 0  # those that have a copy
    seeds: int = 0

    def add(self, row: Url, sample_size: int = EXAMPLES) -> None:
        self.count += 1
        self.reasons[row.reason or row.outcome] += 1
        self.pages += row.version is not None
        self.seeds += bool(row.seed)
        if len(self.sample) < sample_size:
            self.sample.append(row)

    @property
    def urls(self) -> list[str]:
        return [row.url for row in self.sample]


class RunStats:
    """Of the URLs that have been met since the last full run began."""

    def __init__(self, store: Reader, job: ActiveJob) -> None:
        self.store = store
        self.job = job
        self.groups: defaultdict[str, Group] = defaultdict(Group)
        self.by_reason: defaultdict[str | None, Group] = defaultdict(Group)  # of the URLs that gave no page
        self.matched = 0  # the selectors that find something in any page
        self.items = ItemStats(store, job.settings.each_bits)
        self._watched: dict[str, bool] = {}  # by origin: whether `watch` finds something in any of its pages
        self._views = excludes.Views()
        self.saving_patterns: list[str] = []
        self.saved_urls: list[str] = []

    def take(self) -> Iterator[None]:
        """It only reads, and yields between steps."""
        for rows in self.store.batches(self.job.record, "notable", _STEP):
            for row in rows:
                self._sort(row)
                if self.job.settings.items and not row.asset:
                    self.items.add(row, is_dead_link=row.reason in _DEAD_LINKS and not row.version)
            yield
        wasted = self.groups["wasted"]
        is_wasteful = wasted.count >= _FEWEST_WASTED and 3 * wasted.count >= self.job.totals.ok
        yield from self._sort_stale_copies()
        if self.job.totals.reasons.get("skipped", {}).get(Reason.ROBOTS, 0) > max(self.job.totals.ok, MANY - 1):
            for rows in self.store.batches(self.job.record, "forbidden", _STEP):
                for row in rows:
                    self.groups["forbidden"].add(row, _SAMPLE)
                yield
        if is_wasteful or self.groups["noindex"].count or self.groups["forbidden"].count:
            yield from self._hold_against_pages(excludes.Savings(wasted.urls if is_wasteful else []))

    @property
    def unwatched_origins(self) -> list[str]:
        return [origin for origin, is_watched in self._watched.items() if not is_watched]

    def without_views(self, name: str) -> tuple[int, list[str]]:
        """How many of a group's URLs are no mere views of pages, and some of them."""
        group = self.groups[name]
        pages = self.job.totals.ok
        if pages < MANY and group.count >= SHARE * pages:  # too few to show what a page's URL is like, as /?p=7 is
            return group.count, group.urls
        others = [url for url in group.urls if url not in self._views]
        return len(others) * group.count // max(len(group.sample), 1), others

    @property
    def wanted_noindex_pages(self) -> tuple[int, list[str]]:
        """Sites mark their utility pages so. It matters for most of a site, a sitemap's pages, or one with a copy."""
        count, examples = self.without_views("noindex")
        if count >= MANY and count > self.job.totals.ok:
            return count, examples
        listed, lost = self.groups["noindex_in_sitemaps"], self.groups["turned_noindex"]
        group = listed if self.is_notable(listed.count) and listed.count >= lost.count else lost
        return group.count, group.urls

    def is_notable(self, count: int) -> bool:
        return count >= MANY or SHARE * count > self.job.totals.ok + count

    def asked_for(self, row: Url) -> str:
        """The seed whose redirects end at the row."""
        *_, start = redirects.walk(row, self._redirecting_seed)
        return start.url

    def _redirecting_seed(self, row: Url) -> Url | None:
        sources = [] if row.seed & SEED_GIVEN else self.store.redirecting_to([row.id])
        return next((source for source in sources if source.seed), None)

    def _sort_stale_copies(self) -> Iterator[None]:
        """Those that no other group has, so that the verdict accounts for every copy."""
        totals = self.job.totals
        for rows in self.store.batches(self.job.record, "stale", _STEP) if totals.pages > totals.ok else ():
            held = {
                pending.url
                for pending in self.store.pending_changes([row.id for row in rows if row.pending])
                if pending.is_held
            }
            for row in rows:
                is_visited = row.run >= self.job.record.full_run
                if row.id in held or (is_visited and row.pending is None and self._was_not_fetched(row)):
                    continue
                if is_visited and row.outcome == "redirect":
                    self.groups["redirected"].add(row)
                elif is_visited and not has(row.reason, Is.UNDONE_BY_ADDING):
                    self.groups["stale"].add(row)
                else:
                    self.groups["unreached"].add(row)
            yield

    def _sort(self, row: Url) -> None:
        if row.asset:
            self._sort_asset(row)
        elif row.outcome == "ok":
            self._sort_page(row)
        elif row.traits & CUT_SHORT or (row.sitemap and row.reason == Reason.TOO_COMPLEX):
            self.groups["cut_short"].add(row)
        elif row.outcome in ("failed", "gone", "suspect", "skipped") and row.pending is None:
            self._sort_miss(row)

    def _sort_asset(self, row: Url) -> None:
        """One that was never there is the site's own dead link."""
        is_as_on_the_site = row.version is None and (row.reason in _NOT_THERE or row.outcome == "redirect")
        if row.outcome != "ok" and not is_as_on_the_site and row.reason != Reason.CONTENT_TYPE:
            self.groups["assets"].add(row)

    def _sort_page(self, row: Url) -> None:
        settings = self.job.settings
        if row.traits & NEEDS_SCRIPTS:
            self.groups["needs_scripts"].add(row)
        for trait, name in _OF_RENDERINGS.items():
            if row.traits & trait:
                self.groups[name].add(row)
        if row.traits & UNREADABLE:
            self.groups["unreadable"].add(row)
        if row.traits & NOFOLLOW and row.seed and settings.obeys_meta and settings.max_depth != 0:
            self.groups["nofollow"].add(row)
        if row.traits & NO_JSON_LINKS and row.seed and settings.json_links and settings.max_depth != 0:
            self.groups["no_json_links"].add(row)
        if row.traits & COMPARED_WHOLE and row.variant == self.job.record.variant:
            self.groups["compared_whole"].add(row)
            if self._has_changed(row):
                self.groups["changed_as_a_whole"].add(row)
        if row.matched is not None and row.variant == self.job.record.variant:
            self._sort_by_matches(row, row.matched)

    def _has_changed(self, row: Url) -> bool:
        run = self.job.run
        if run is None or run.number == 1 or (row.changed_at or 0) < run.started_at:
            return False
        return any(entry.change == "changed" for entry in self.store.log_entries([row.version or 0]))

    def _sort_by_matches(self, row: Url, matched: int) -> None:
        self.matched |= matched
        self.groups["searched_for_items"].add(row)
        if row.traits & IS_DATA:
            return
        self.groups["selected"].add(row)
        origin, watch_bits = urls.origin(row.url), self.job.settings.watch_bits
        if row.traits & WATCHED and not matched & watch_bits:
            self.groups["no_longer_watched"].add(row)
        if watch_bits and (origin in self._watched or len(self._watched) < _MOST_ORIGINS):
            self._watched[origin] = self._watched.get(origin, False) or bool(matched & watch_bits)

    def _sort_miss(self, row: Url) -> None:
        is_excused = has(row.reason, Is.EXCUSED) and (row.reason != Reason.EXCLUDED or self.job.totals.pages)
        if row.seed and row.reason == Reason.PRIVATE_ADDRESS:
            self.groups["private"].add(row)
        if row.seed and not is_excused and not self._only_leads_on(row):
            self.groups["seeds"].add(row)
        if row.sitemap and not row.seed and row.reason in _DEAD_LINKS:
            self.groups["dead_sitemaps"].add(row)
        self.by_reason[row.reason].add(row)
        if row.reason in (Reason.RENDER_FAILED, Reason.DATA_MISSING, Reason.UNSETTLED, Reason.NO_BROWSER):
            self.groups["unrendered"].add(row)
        elif row.reason in _WARNED_OF_BY_REASON:
            pass
        elif row.reason == Reason.NOINDEX:
            self._sort_noindex(row)
        elif self._was_not_fetched(row):
            self.groups["failed"].add(row)
        elif row.reason in ("http_401", "http_403"):
            self.groups["refused"].add(row)
        if row.reason == Reason.SOFT_404 and row.subject is None:  # else known software says so, which is no guess
            self.groups["soft_404"].add(row)
        if self._is_wasted(row):
            self.groups["wasted"].add(row, _SAMPLE)

    def _sort_noindex(self, row: Url) -> None:
        self.groups["noindex"].add(row, _SAMPLE)
        if row.traits & IN_SITEMAP:
            self.groups["noindex_in_sitemaps"].add(row)
        run = self.job.run
        if run and row.fetched_at and (row.changed_at or 0) >= run.started_at:
            self.groups["turned_noindex"].add(row)

    def _was_not_fetched(self, row: Url) -> bool:
        """A dead link counts only if it had a copy, and so does an address that the job may not reach."""
        if row.outcome in ("failed", "suspect"):
            return bool(row.version) or row.reason not in _DEAD_LINKS
        return bool(row.version) and row.reason == Reason.PRIVATE_ADDRESS

    def _only_leads_on(self, row: Url) -> bool:
        """A job that keeps only documents still reads the pages that link to them."""
        is_html = row.reason == Reason.CONTENT_TYPE and row.subject in media.HTML_TYPES
        return row.reason == Reason.FOLLOW_ONLY or (is_html and self.job.settings.max_depth != 0)

    def _is_wasted(self, row: Url) -> bool:
        """Whether it costs a request in every run, and is not expected to give a page."""
        if row.seed or row.version or row.sitemap or row.asset or self._only_leads_on(row):
            return False
        return row.outcome != "gone" and (row.reason in _DEAD_LINKS or has(row.reason, Is.LEADING_ON))

    def _hold_against_pages(self, savings: excludes.Savings) -> Generator[None, None, None]:
        for rows in self.store.batches(self.job.record, "all", 200 if savings.has_candidates else _STEP):
            pages = [row for row in rows if row.is_page or row.seed]
            self._views.note_pages(row.url for row in pages)
            if savings.has_candidates:
                wanted = [row for row in rows if not self._is_wasted(row) and not has(row.reason, Is.NEVER_ASKED)]
                savings.protect(row.url for row in wanted if row.outcome != "redirect")
                savings.protect(self._ways_to(pages))
            yield
        # A page that is noindex may be wanted, unless a folder of its own and no warning say that it is not.
        is_warned_of = self.wanted_noindex_pages[0] > 0
        savings.protect(url for url in self.without_views("noindex")[1] if is_warned_of or "?" in url)
        self.saving_patterns, self.saved_urls = savings.best()

    def _ways_to(self, pages: list[Url]) -> Iterator[str]:
        """The URLs without a copy through which these pages were found."""
        seen: set[int] = set()
        while referrers := {row.referrer for row in pages if row.referrer} - seen:
            seen |= referrers
            pages = [row for row in self.store.urls(referrers) if row.version is None]
            yield from (row.url for row in pages)
