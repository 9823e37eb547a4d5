"""Whether a job's rules let a URL in: its scope, its filters, its session and its trap budgets."""

import math
import operator
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import compress, repeat

from lru import LRU

from crawld.engine.jobs.job import ActiveJob
from crawld.model.reasons import Reason
from crawld.model.records import ASKS_FIRST, LOGS_OUT, SEED_GIVEN, VOUCHED_FOR, Url
from crawld.model.tasks import Fault
from crawld.rules import scope, sessions, traps, urls
from crawld.store.reader import Reader

_SEEN_LINKS = 100_000
_CACHED = 25_000
_FEWEST = 200
_LONGEST_KEY = 300  # so that the caches are bounded in bytes too
_ASKS_FIRST = Fault(
    Reason.ASKS_FIRST, "its link asks before it acts, so it may delete something; give it as a seed if it does not"
)
_EDIT_FORM = Fault(Reason.EDIT_FORM, "it opens a page for editing, which may lock it; give it as a seed to fetch it")
_LOGOUT = Fault(Reason.LOGOUT, "it would end the job's session; give it as a seed to fetch it all the same")


class SeenCache:
    """What has been worked out for one job, and may be forgotten at any time."""

    def __init__(self) -> None:
        self.seen: LRU[str, int] = LRU(_SEEN_LINKS)  # links that need no look unless met at less than this depth
        self.embedded: LRU[str, int] = LRU(_CACHED)  # the same for assets
        self.scope: LRU[str, bool] = LRU(_CACHED)  # by origin, or by folder
        self.families: LRU[int, tuple[int, int]] = LRU(_CACHED)  # their repetitive and their novel pages
        self.proven_sites: LRU[int, bool] = LRU(_CACHED)  # that have confirmed a copy in this run
        self.login_forms: LRU[int, bool] = LRU(_CACHED)  # marks of the places that this run's redirects have led to
        self._newly_seen: list[str] = []

    def share_with(self, seen_caches: int) -> None:
        """So that this many take no more memory than one."""
        self.seen.set_size(max(_SEEN_LINKS // seen_caches, _FEWEST))
        self.embedded.set_size(max(_CACHED // seen_caches, _FEWEST))
        self.scope.set_size(max(_CACHED // seen_caches, _FEWEST))

    def begin(self) -> None:
        """With each transaction."""
        self._newly_seen.clear()

    def undo(self) -> None:
        """Forgets what the transaction, which has failed, may have taught it."""
        for link in self._newly_seen:
            self.seen.pop(link, None)
        for cache in (self.embedded, self.scope, self.families):
            cache.clear()

    def unseen(self, links: Sequence[str], depth: int) -> list[str]:
        """Those that have not been met at that depth or less. Every link comes by here, so the loop is in C."""
        seen_at = map(self.seen.get, links, repeat(math.inf))
        return list(compress(links, map(operator.lt, repeat(depth), seen_at)))

    def see(self, link: str, depth: int) -> None:
        if len(link) <= _LONGEST_KEY:
            self.seen[link] = depth
            self._newly_seen.append(link)

    def see_embedded(self, url: str, depth: int) -> None:
        if len(url) <= _LONGEST_KEY:
            self.embedded[url] = depth

    def forget_scope(self) -> None:
        self.embedded.clear()
        self.seen.clear()
        self.scope.clear()


class UrlFilter:
    """Asks a job's rules, robots.txt aside. The scope is in the store, because there may be millions of seeds."""

    def __init__(self, store: Reader, job: ActiveJob, seen_cache: SeenCache | None = None) -> None:
        self._store = store
        self._job = job
        self._seen_cache = seen_cache or SeenCache()

    def prefetch_hosts(self, wanted: Iterable[str]) -> None:
        """For URLs that `covers_host` is going to be asked of."""
        self._store.prefetch(partial(self.covers_host, url) for url in wanted if self._is_unknown(url))

    def _is_unknown(self, url: str) -> bool:
        return self._job.settings.scope != "any" and urls.origin(url) not in self._seen_cache.scope

    def prefetch(self, wanted: Iterable[str]) -> None:
        """The same for `refusal`."""
        if self._job.settings.scope == "prefix":
            self._store.prefetch(partial(self.covers, url) for url in wanted)

    def covers_host(self, url: str) -> bool:
        mode = self._job.settings.scope
        if mode == "any":
            return True
        origin = urls.origin(url)
        if (is_covered := self._seen_cache.scope.get(origin)) is None:
            name = scope.root_key(mode, urls.split_origin(origin)[1])
            is_covered = self._seen_cache.scope[origin] = self._store.has_root(self._job.id, name)
        return is_covered

    def covers(self, url: str) -> bool:
        if self._job.settings.scope != "prefix":
            return self.covers_host(url)
        # /a/b is covered by a root of its folder /a/, or by the root /a/b/ itself.
        *folders, own = scope.folders(url)
        return self._has_root_among(url, folders) or self._has_root_among(url, [own])

    def _has_root_among(self, url: str, prefixes: list[str]) -> bool:
        key = urls.origin(url) + prefixes[-1] + str(len(prefixes))
        if (is_covered := self._seen_cache.scope.get(key)) is None:
            name = scope.root_key("prefix", urls.hostname(url))
            is_covered = self._store.has_root(self._job.id, name, prefixes)
            if len(key) <= _LONGEST_KEY:
                self._seen_cache.scope[key] = is_covered
        return is_covered

    def refusal(self, row: Url, now: float) -> Fault | None:
        is_let_in = row.seed or row.asset or (row.sitemap and row.traits & VOUCHED_FOR)
        if not is_let_in and not (self.covers_host if row.sitemap else self.covers)(row.url):
            return scope.OUT_OF_SCOPE
        return self._job.filters.refusal(row) or self.late_refusal(row, now)

    def late_refusal(self, row: Url, now: float) -> Fault | None:
        """By the rules whose ruling can change while a URL is queued."""
        if sessions.opens_an_editor(row.url) and not row.seed & SEED_GIVEN:
            return _EDIT_FORM
        if self._job.has_credentials and not row.seed & SEED_GIVEN:
            if row.traits & LOGS_OUT or sessions.logs_out(row.url):
                return _LOGOUT
            if row.traits & ASKS_FIRST:
                return _ASKS_FIRST
        budget = self._job.settings.trap_budget
        if row.family is None or budget is None or row.version is not None:
            return None
        kind = traps.kind_of(row) or "series"
        if traps.is_spent(kind, *self.family(row.family), budget):
            return traps.refusal(kind)
        return traps.plain_refusal(row.url, kind, row.depth, now)

    def family(self, family: int) -> tuple[int, int]:
        """How many of a trap family's pages were repetitive, and how many novel."""
        self.load_families([family])
        return self._seen_cache.families[family]

    def load_families(self, families: Iterable[int | None]) -> None:
        known = self._seen_cache.families
        if missing := {family for family in families if family is not None and family not in known}:
            stored = self._store.families(self._job.id, missing)
            for family in missing:
                known[family] = stored.get(family, (0, 0))
