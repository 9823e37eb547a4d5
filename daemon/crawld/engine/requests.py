"""Builds the task for a claim."""

from crawld.engine.crawl import Crawl
from crawld.engine.identity import Identity, comparison
from crawld.engine.job import ActiveJob
from crawld.engine.lanes import Claim
from crawld.engine.versions import reads_alike
from crawld.model.records import SEED_GIVEN, Site
from crawld.model.tasks import Access, Body, Compare, Fetch, Result
from crawld.rules import addresses, traps, urls


def fetch_task(crawl: Crawl, claim: Claim, identity: Identity, number: int) -> Fetch:
    job, lane, row = claim.job, claim.lane, claim.row
    if lane and claim.url.startswith(f"{lane.site.origin}/"):
        site = lane.site
        access = lane.access = lane.access or _site_and_access(crawl, job, claim.url)[1]
    else:
        site, access = _site_and_access(crawl, job, claim.url)

    headers = identity.headers(site.origin, is_seeded=site.seeded)
    if cookie := crawl.jars.header(job, site, claim.url, crawl.clock.wall()):
        headers["Cookie"] = f"{headers['Cookie']}; {cookie}" if "Cookie" in headers else cookie
    task = Fetch(number, claim.purpose, claim.url, headers, identity.profile, access)
    if row is None:
        return task
    task.is_seed = bool(row.seed) and job.settings.sitemaps and job.settings.max_depth != 0 and row.version is None
    task.is_given = bool(row.seed & SEED_GIVEN)
    task.wants_software = bool(row.seed)
    claim.variant = job.record.variant
    task.wants_likeness = job.is_recrawling and (row.version is None or not job.settings.keep_bodies)
    if row.version is None:
        task.trap_kind = traps.kind(row.url, row.depth) if job.settings.trap_budget else None
    elif row.variant == job.record.variant:
        task.known_digest = row.digest
        if row.etag:
            headers["If-None-Match"] = row.etag
        if row.last_modified:
            headers["If-Modified-Since"] = row.last_modified
    return task


def _site_and_access(crawl: Crawl, job: ActiveJob, url: str) -> tuple[Site, Access]:
    origin, name = urls.origin(url), urls.hostname(url)
    sites = crawl.store.sites_named(job.id, [name])
    access = addresses.access_for(job.settings.private_addresses, name, is_seed_host=any(s.seeded for s in sites))
    return next((site for site in sites if site.origin == origin), Site(0, job.id, name, origin, name)), access


def compare_task(crawl: Crawl, claim: Claim, result: Result, number: int) -> Compare | None:
    """The second task, for a page or a text that differs from its stored copy."""
    page = result.page
    if not (page and page.packed and page.encoding and claim.row and claim.row.version) or result.suspicion:
        return None
    old = crawl.store.answer(claim.row.version)
    if not old or reads_alike(old, page):
        return None
    packed = crawl.store.packed_body(old)
    before = None if packed is None else Body(packed, old.content_type or "", old.encoding)
    after = Body(page.packed, page.content_type, page.encoding)
    return Compare(number, claim.url, before, after, comparison(claim.job.settings))
