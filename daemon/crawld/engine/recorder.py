"""Turns finished claims into outcomes, versions, changes and new URLs, within one transaction."""

import random

import structlog

from crawld.content import compare, media
from crawld.engine.admission import NOT_DUE, Admission, refusal
from crawld.engine.crawl import Crawl
from crawld.engine.job import ActiveJob
from crawld.engine.lanes import Claim
from crawld.model import limits
from crawld.model.records import Answer, Change, Url
from crawld.model.tasks import Fault, Page, Result
from crawld.model.times import counted
from crawld.rules import answers, politeness, revisit

log = structlog.get_logger()

NOINDEX = Fault("noindex", "the page asks not to be indexed")


def withheld(job: ActiveJob, page: Page | Answer) -> Fault | None:
    """Why a page that was read for its links is not kept."""
    settings = job.settings
    if page.noindex and settings.robots:
        return NOINDEX
    if not media.is_wanted(page.content_type or "", settings.content_types, settings.skip_types):
        return Fault("content_type", f"{page.content_type} is left out by content_types or skip_types")
    return None


class Recorder:
    def __init__(self, crawl: Crawl, job: ActiveJob) -> None:
        self._crawl = crawl
        self._job = job
        self._ledger = crawl.ledger(job)
        self._admission = Admission(self._ledger)

    def record(self, claims: list[Claim]) -> None:
        ledger = self._ledger
        rows = ledger.load([claim.row.id for claim in claims if claim.row])
        ledger.find(claim.result.location for claim in claims if claim.result and claim.result.location)
        # Other nodes have not waited for these claims, as this one's own chores and budget do.
        room = 0 if self._job.record.rescope and not self._crawl.keeps(self._job) else self._job.pages_left
        for claim in claims:
            row = rows.get(claim.row.id) if claim.row else None
            if row is None or row.outcome != "queued":  # purged or excluded meanwhile
                continue
            if room <= 0:
                ledger.woken[row.site] = 0
                continue
            if claim.result:
                self._record_result(claim, row, claim.result)
            elif claim.verdict:
                self._record_verdict(claim, row)
            room -= str(row.outcome) == "ok"
            ledger.run().progress_at = ledger.now
        self._admission.finish()

    def _record_verdict(self, claim: Claim, row: Url) -> None:
        assert claim.verdict
        outcome, fault = claim.verdict
        if fault and outcome == "skipped":
            self._ledger.skip(row, fault)
        elif fault:
            self._ledger.settle(row, outcome, fault)
        elif row.reason == NOT_DUE:
            row.outcome = "ok"
            self._admission.stored_links(row)
        else:  # a sitemap has brought it forward since it was claimed
            self._ledger.woken[row.site] = row.depth

    def _record_result(self, claim: Claim, row: Url, result: Result) -> None:
        ledger = self._ledger
        ledger.counts.update(requests=1, bytes=result.wire_bytes)
        if result.fault and result.fault.reason == "crashed" and not (claim.is_alone or claim.is_counted):
            ledger.settle(row, "queued", result.fault)  # perhaps a bystander: next it runs alone
            return
        row.attempts += not claim.is_counted
        row.status, row.tried_at = result.status, ledger.now
        if result.fault:
            self._record_failure(row, result)
        elif result.suspicion:
            self._record_suspect(row, result)
        elif result.unchanged or (result.status == 304 and row.version):
            self._confirm(row, result, changed=False)
            self._admission.stored_links(row)
        elif result.page:
            self._record_page(claim, row, result, result.page)
        elif result.location:
            self._record_redirect(row, result, result.location)
        elif sitemap := result.sitemap:
            row.sitemap = True
            listed = counted(len(sitemap.pages) + len(sitemap.sitemaps), "URL")
            cut = f"; the rest is left out: {sitemap.cut_short}" if sitemap.cut_short else ""
            ledger.skip(row, Fault("sitemap", f"read as a sitemap of {listed}{cut}"))
            self._admission.sitemap_entries(row, sitemap)
        else:
            self._record_failure(row, result)

    def _retry(self, row: Url, result: Result, fault: Fault, retries: int) -> bool:
        if not answers.may_pass(result) or row.attempts > retries:
            return False
        self._ledger.settle(row, "queued", fault)
        if not answers.pushes_back(result):  # else the whole host waits
            row.wait = politeness.retry_wait(self._job.settings.retry_wait, row.attempts, random.random())
            row.due = self._crawl.clock.now() + row.wait
            self._crawl.next_retry = min(self._crawl.next_retry, row.due)
        return True

    def _record_failure(self, row: Url, result: Result) -> None:
        ledger, fault = self._ledger, answers.fault_of(result)
        ledger.note_attempt(row, result.status, fault)
        if self._retry(row, result, fault, self._job.settings.retries):
            return
        if fault.reason in answers.SKIPPING:
            ledger.skip(row, fault)
            return
        is_missing = result.status in answers.MISSING and not result.fault
        if is_missing and (row.version or row.misses):
            row.misses += 1
        # A page that still has its copy is judged when the run ends, with the rest of its site.
        ledger.settle(row, "gone" if is_missing and row.misses and not row.version else "failed", fault)
        self._count_in_family(row, novel=False)
        log.info("fetch_failed", job=self._job.name, url=row.url, reason=fault.reason, detail=fault.detail)

    def _record_suspect(self, row: Url, result: Result) -> None:
        ledger, fault = self._ledger, answers.fault_of(result)
        ledger.note_attempt(row, result.status, fault)
        if self._retry(row, result, fault, min(self._job.settings.retries, 1)):
            return
        ledger.settle(row, "suspect", fault)
        if result.page:
            self._keep_unless_same(row, result, result.page, with_body=True)
        log.info("page_suspect", job=self._job.name, url=row.url, reason=fault.reason, detail=fault.detail)

    def _keep_unless_same(self, row: Url, result: Result, page: Page, *, with_body: bool) -> None:
        last = self._ledger.store.answer(row.answer)
        if not last or (last.outcome, last.digest) != (row.outcome, page.digest):
            if row.outcome == "suspect":
                page.packed_links = None
            self._ledger.keep(row, self._ledger.log(row, None), result, with_body=with_body)

    def _record_redirect(self, row: Url, result: Result, location: str) -> None:
        ledger = self._ledger
        if row.hops >= limits.REDIRECTS or len(location) > limits.URL_LENGTH:
            result.fault = (
                Fault("too_many_redirects", f"more than {limits.REDIRECTS} redirects in a row")
                if row.hops >= limits.REDIRECTS
                else Fault("bad_redirect", f"redirects to a URL of more than {limits.URL_LENGTH} characters")
            )
            self._record_failure(row, result)
            return
        ledger.settle(row, "redirect")
        row.misses = 0
        has_moved = row.version is not None and result.status in answers.PERMANENT_REDIRECTS and location != row.url
        last, last_target = ledger.store.answer(row.answer), ledger.target_of(row)
        if has_moved or not (last and last.status == result.status and last_target and last_target.url == location):
            ledger.keep(row, ledger.log(row, "moved" if has_moved else None, final_url=location), result)
        if has_moved:
            ledger.drop_copy(row)
        self._admission.redirect(row, location)

    def _record_page(self, claim: Claim, row: Url, result: Result, page: Page) -> None:
        ledger = self._ledger
        if row.sitemap:  # it is none, so it must pass the rules for pages
            row.sitemap = False
            if fault := refusal(ledger.store, self._job, row, ledger.now):
                ledger.skip(row, fault)
                return
        if page.marks:
            self._count_in_family(row, novel=ledger.store.add_marks(self._job.id, page.marks))
        if not (page.nofollow and self._job.settings.robots):
            self._admission.links(row, page.links)
        if fault := withheld(self._job, page):
            ledger.skip(row, fault)
            self._keep_unless_same(row, result, page, with_body=False)
            return
        change, is_stored = _judge_change(ledger.store.answer(row.version), page, claim.is_alike)
        self._confirm(row, result, changed=change is not None)
        if is_stored:
            row.version = ledger.log(row, change)
            ledger.keep(row, row.version, result)
        log.debug("page_fetched", job=self._job.name, url=row.url, change=change)

    def _confirm(self, row: Url, result: Result, *, changed: bool) -> None:
        ledger, settings = self._ledger, self._job.settings
        ledger.settle(row, "ok")
        row.fetched_at, row.misses, row.target, row.hinted_at = ledger.now, 0, None, None
        if changed:
            row.changed_at = ledger.now
        else:
            ledger.counts["unchanged"] += 1
        if settings.revisit == "adaptive":
            row.revisit_after = revisit.next_interval(row.revisit_after, changed, settings.revisit_bounds)
        etag, last_modified = (_validator(result.header(name)) for name in ("etag", "last-modified"))
        if result.page:
            row.digest, row.etag, row.last_modified = result.page.digest, etag, last_modified
        else:  # a 304
            row.etag, row.last_modified = etag or row.etag, last_modified or row.last_modified

    def _count_in_family(self, row: Url, *, novel: bool) -> None:
        if row.family is not None and row.fetched_at is None:
            self._ledger.store.count_in_family(self._job.id, row.family, novel=novel)


def _validator(value: str | None) -> str | None:
    return value if value and len(value) <= 1024 else None


def _judge_change(old: Answer | None, page: Page, is_alike: bool | None) -> tuple[Change | None, bool]:
    """The change, and whether the page is stored. A new way of keeping it is stored, but is no change."""
    if old is None:
        return "new", True
    if old.digest == page.digest:
        is_alike = True
    elif old.gist and page.gist and compare.gists_differ(old.gist, page.gist):
        is_alike = False
    elif is_alike is None:  # no two bodies to compare, so the fields must tell
        are_html = old.content_type in media.HTML_TYPES and page.content_type in media.HTML_TYPES
        is_alike = are_html and ((old.gist and old.gist == page.gist) or old.title == page.title)
    if not is_alike:
        return "changed", True
    is_kept_alike = (old.body is None, old.gist, old.nofollow) == (page.packed is None, page.gist, page.nofollow)
    return None, not is_kept_alike or old.noindex != page.noindex or (old.links is None and bool(page.links))
