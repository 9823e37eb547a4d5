"""Builds the tasks for a claim."""

import itertools
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from lru import LRU
from msgspec.structs import replace

from crawld.compare import placeholders
from crawld.engine.dispatch.jars import Jars
from crawld.engine.frontier.claims import Claim
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.record.confirmation import reads_alike
from crawld.model import limits
from crawld.model.records import DAMAGED, SEED_GIVEN, UNSCREENED, WIKI_TOPIC, Cookie, Url
from crawld.model.tasks import Access, Body, Compare, Fetch, Result, UrlPatterns
from crawld.rules import addresses, cookies, referrers, revisit, scope, subresource_rules, traps, urls
from crawld.settings.schema import DaemonSettings
from crawld.store.reader import Reader

_CACHED_ORIGINS = 20_000
_CACHED_REFERRERS = 2000
_PREFETCHED_REFERRERS = 20_000
_RUNS_OF_A_STREAK = 2  # so one quiet visit does not end it
# No number comes twice in a process, so a result from before a failed write is taken for no later task's.
_numbers = itertools.count(1)


class _Rights(NamedTuple):
    is_trusted: bool  # it gets the job's credentials or, in a job without any, is a seed's
    access: Access


class SideOptions(NamedTuple):
    """What a request has of its own, if it is for no URL of the frontier."""

    page: str | None  # whose scripts make it
    headers: Mapping[str, str] = {}
    posted: bytes | None = None
    own_jar: list[Cookie] | None = None  # of a login, in the place of the job's
    is_relay: bool = False  # it posts a sign-on's ticket and no password, so it may go to the job's own sites too


class Tasks:
    """Owns what it has looked up: the pages that led to URLs, and each origin's right to credentials and addresses."""

    def __init__(self, store: Reader, jars: Jars) -> None:
        self._store = store
        self._jars = jars
        self._seeded: LRU[tuple[int, str], _Rights] = LRU(_CACHED_ORIGINS)
        self._strangers: LRU[tuple[int, str], _Rights] = LRU(_CACHED_ORIGINS)
        self._referrers: LRU[int, Url] = LRU(_PREFETCHED_REFERRERS if store.is_shared else _CACHED_REFERRERS)

    def forget(self) -> None:
        """Seeds or settings have changed."""
        self._seeded.clear()
        self._strangers.clear()

    def forget_strangers(self) -> None:
        """Seeds were added."""
        self._strangers.clear()

    def prefetch(self, upcoming: list[tuple[ActiveJob, list[Url]]]) -> None:
        """Looks up at once what the heads of some queues are going to need."""
        heads = [row for _, rows in upcoming for row in rows]
        reads: list[Callable[[], object]] = [partial(self._load_referrers, heads)]
        for job, [first, *_] in upcoming:
            reads += [
                partial(self._rights_of, job, urls.origin(first.url)),
                partial(self._jars.prefetch, job, first.url),
            ]
        self._store.prefetch(reads)

    def fetch(self, claim: Claim, wall_now: float) -> Fetch:
        job, origin = claim.job, urls.origin(claim.url)
        is_trusted, access = self._rights_of(job, origin)
        headers = job.credentials.headers(origin, with_credentials=is_trusted)
        if cookie := self._jars.header(job, claim.url, wall_now, is_trusted=is_trusted):
            headers["Cookie"] = f"{headers['Cookie']}; {cookie}" if "Cookie" in headers else cookie
        fetch_settings = job.credentials.fetch_settings_for(claim.url, claim.host_name)
        task = Fetch(next(_numbers), claim.purpose, claim.url, headers, fetch_settings, access)
        task.upgraded = self._jars.upgraded(job, claim.url, wall_now)
        if claim.row:
            _ask_about(task, job, claim.row)
            if "Referer" not in headers and (referer := self._referer(claim.row)):
                headers["Referer"] = referer
        return task

    def fit(self, task: Fetch, daemon: DaemonSettings) -> None:
        task.max_rate, task.by_curl = daemon.max_rate, daemon.transport == "curl" and not task.upgraded

    def is_trusted(self, job: ActiveJob, url: str) -> bool:
        return self._rights_of(job, urls.origin(url)).is_trusted

    def may_act_as_the_job(self, job: ActiveJob, url: str, side: SideOptions) -> bool:
        """A stranger's page must not read a site with the job's credentials, cookies or place in the network."""
        return side.page is None or self.is_trusted(job, side.page) or urls.origin(side.page) == urls.origin(url)

    def side(self, claim: Claim, side: SideOptions, wall_now: float) -> Fetch:
        job, url, origin = claim.job, claim.url, urls.origin(claim.url)
        credentials, acts_as_the_job = job.credentials, self.may_act_as_the_job(job, url, side)
        is_trusted, access = self._rights_of(job, origin)
        is_of_the_login = credentials.login is not None and origin in credentials.login.origins
        if not acts_as_the_job or is_of_the_login:
            is_trusted = is_trusted and acts_as_the_job
            access = addresses.access_for(
                job.settings.private_addresses, urls.hostname(url), is_seed_host=acts_as_the_job
            )
        own = credentials.headers(origin, with_credentials=is_trusted)
        headers = {**side.headers, **own, "Accept": side.headers.get("Accept", own["Accept"])}
        if side.own_jar is not None:
            imported = credentials.file_cookies.get(urls.domain(urls.hostname(url)), []) if is_trusted else []
            stored = cookies.header(cookies.merged(imported, side.own_jar, wall_now), url, wall_now)
        else:
            is_at_home = side.page is not None and subresource_rules.is_same_site(side.page, url)
            stored = ""
            if acts_as_the_job or is_at_home:
                stored = self._jars.header(
                    job, url, wall_now, is_trusted=is_trusted, for_a_stranger=not acts_as_the_job
                )
        if cookie := cookies.joined(own.get("Cookie"), stored, side.headers.get("Cookie")):
            headers["Cookie"] = cookie
        fetch_settings = credentials.fetch_settings_for(url, claim.host_name)
        task = Fetch(next(_numbers), claim.purpose, url, headers, fetch_settings, access, posted=side.posted)
        task.upgraded = self._jars.upgraded(job, url, wall_now, side.own_jar or ())
        if claim.purpose == "part" and job.settings.exclude and side.own_jar is None:
            task.patterns = UrlPatterns((), job.settings.exclude)
        return task

    def _referer(self, row: Url) -> str | None:
        """It names the page with the link, also after redirects. A seed is typed in, and has none."""
        hop = row
        for _ in range(limits.REDIRECTS + 1):
            if hop.seed or hop.sitemap or (page := self._referrer_of(hop)) is None:
                break
            if page.sitemap:  # as if the home page had the link
                return referrers.header(f"{urls.origin(row.url)}/", 0, row.url)
            if page.target != hop.id:
                return referrers.header(page.url, page.traits, row.url)
            hop = page
        return None

    def _referrer_of(self, row: Url) -> Url | None:
        if row.referrer is None:
            return None
        if self._lacks_referrer(row) and (page := self._store.url(row.referrer)):
            self._referrers[page.id] = replace(page, run=row.run)  # good for this run
        return self._referrers.get(row.referrer)

    def _lacks_referrer(self, row: Url) -> bool:
        page = self._referrers.get(row.referrer or 0)
        return page is None or page.run < row.run

    def _load_referrers(self, rows: list[Url]) -> None:
        runs = {row.referrer: row.run for row in rows if row.referrer and not row.seed and self._lacks_referrer(row)}
        for page in self._store.urls(runs) if runs else ():
            self._referrers[page.id] = replace(page, run=runs[page.id])

    def _rights_of(self, job: ActiveJob, origin: str) -> _Rights:
        key = job.id, origin
        if (rights := self._seeded.get(key) or self._strangers.get(key)) is None:
            name = urls.split_origin(origin)[1]
            seeded = {site.origin: site.list_start for site in self._store.sites_named(job.id, [name]) if site.seeded}
            start = None if None in seeded.values() else next(iter(seeded.values()), None)
            policy = job.settings.private_addresses
            access = addresses.access_for(policy, name, is_seed_host=bool(seeded), list_start=start)
            rights = _Rights(origin in (job.credential_origins if job.has_credentials else seeded), access)
            (self._seeded if origin in seeded else self._strangers)[key] = rights
        return rights


def may_differ(claim: Claim, result: Result | None) -> bool:
    """Whether it is a page or a text that has a stored copy to be compared with."""
    page, row = result.page if result else None, claim.row
    if not (result and page and page.compressed and row and row.version):
        return False
    # The digest of a document's text will do, unless a pattern may have been added since the copy was stored.
    if not (page.encoding or (page.view_digest and claim.job.settings.ignore_text)):
        return False
    return not (page.is_noise or result.suspicion or result.location or row.traits & DAMAGED or row.asset)


def compare(store: Reader, claim: Claim, result: Result | None) -> Compare | None:
    """The second task, for one that differs from its copy."""
    if not may_differ(claim, result):
        return None
    page, row = result.page if result else None, claim.row
    assert page and page.compressed and row and row.version
    old, compressed = store.together(
        [partial(store.response, row.version), partial(store.compressed_body_of, row.version)]
    )
    if not old or reads_alike(old, page):
        return None
    before = None if compressed is None else Body(compressed, old.content_type or "", old.encoding)
    after = Body(page.compressed, page.content_type, page.encoding)
    earlier = old.edits if old.run >= row.run - _RUNS_OF_A_STREAK else None
    fetch_settings = claim.job.credentials.fetch_settings
    task = Compare(
        next(_numbers), claim.url, before, after, fetch_settings.comparison, earlier, fetch_settings.extraction
    )
    task.summary, task.content_hash = page.summary, page.content_hash
    return task


def _ask_about(task: Fetch, job: ActiveJob, row: Url) -> None:
    settings, has_copy = job.settings, row.version is not None
    task.is_seed = bool(row.seed) and settings.sitemaps and settings.max_depth != 0 and not has_copy
    task.has_copy = has_copy
    task.is_given = bool(row.seed & SEED_GIVEN)
    if row.asset:
        task.is_asset, task.headers["Accept"] = True, "*/*"
    elif settings.json_links and "Accept" not in settings.headers:  # many APIs give a browser a page about themselves
        task.headers["Accept"] = "application/json,text/html;q=0.9,*/*;q=0.8"
    task.is_start, task.is_polled = bool(row.seed), row.url in job.polled
    task.may_lack_a_topic = task.is_start and not row.traits & WIKI_TOPIC
    task.wants_overlap = job.is_recrawling and not (has_copy and settings.keep_bodies)
    if job.record.placeholders and settings.soft_404:
        task.placeholders = placeholders.for_url(job.record.placeholders, row)
    if row.traits & UNSCREENED:
        task.patterns = UrlPatterns(
            () if scope.is_start(row) else settings.include, settings.exclude, settings.priority, settings.follow_only
        )
    if not has_copy:
        task.trap_kind = traps.kind_of(row) if settings.trap_budget and not row.asset else None
        if row.sitemap and settings.revisit == "sitemap":
            make_conditional(task, row.etag, row.last_modified)
    elif row.variant == job.record.variant and not row.traits & DAMAGED:
        task.known_digest, task.known_content = row.digest, row.content_hash
        if not revisit.is_asked_for_whole(row, job.record.last_run):
            make_conditional(task, row.etag, row.last_modified)


def make_conditional(task: Fetch, etag: str | None, last_modified: str | None) -> None:
    if etag:
        task.headers["If-None-Match"] = etag
    if last_modified:
        task.headers["If-Modified-Since"] = last_modified
