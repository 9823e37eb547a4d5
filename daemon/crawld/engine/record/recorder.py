"""Turns what fetching has finished into outcomes, versions, changes and new URLs, within one transaction."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import structlog

from crawld.compare import outline
from crawld.engine.deferred_writes import DeferredWrite
from crawld.engine.events import LoginWallsMet, UrlsFirst
from crawld.engine.record import confirmation, deferred, exchanges, shared_commits
from crawld.engine.record.admission import Admission
from crawld.engine.record.confirmation import Validators
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.record.login_walls import ONLY_A_WALL, Walls
from crawld.model import limits
from crawld.model.lifecycles import UrlStep
from crawld.model.reasons import Is, Reason, has
from crawld.model.records import (
    ASKS_FIRST,
    CUT_SHORT,
    DAMAGED,
    LOGIN_FORM,
    LOGS_OUT,
    NO_EDITS,
    SEED_GIVEN,
    VOUCHED_FOR,
    Change,
    PendingKind,
    Response,
    Url,
)
from crawld.model.tasks import CRASHED, Fault, Overlap, Page, Refusal, Result, Sitemap
from crawld.model.times import counted
from crawld.parse import charset, compression, media, not_found
from crawld.parse.embeds import references
from crawld.rules import own_text, politeness, results, robots, sessions, software, traps, urls
from crawld.workers import page_reader

log = structlog.get_logger()

_SHARED_LINKS_A_PAGE = 200  # only the leader takes up deferred links, so other nodes defer few
_UNDECIDED = Fault(Reason.UNDECIDED, "the end of the run decides whether this response is the page")
_PAGE_FOR_AN_ASSET = Fault(Reason.SOFT_404, "the response is a page, and not the embedded file")


@dataclass(slots=True)
class Finished:
    """What became of a URL: the result of its request, or else why it needed none."""

    url: int
    result: Result | None = None
    refusal: Refusal | None = None
    variant: int = 0  # the job's, when the request was sent
    is_alike: bool | None = None  # as its stored copy, if the two bodies were compared
    is_counted: bool = False  # its attempt was committed before the request
    was_alone: bool = False  # so if a process died, it died of this URL
    was_asset: bool = False  # when it was claimed


class Recorder:
    """Records one job's part of a batch. It owns what it has looked up for all those URLs together."""

    def __init__(self, writer: JobWriter) -> None:
        self._writer = writer
        self._job = writer.job
        self._admission = Admission(writer)
        self._walls = Walls(writer, self._admission)
        self._known_hashes: dict[int, int] = {}  # with the last run that saw each
        self._placeholder_hashes: set[int] = set()  # the similarity hashes that pages with a copy have turned into
        self._first: list[Url] = []

    def record(self, batch: Sequence[Finished], others: Sequence[DeferredWrite]) -> None:
        writer, job = self._writer, self._job
        if not shared_commits.is_far_from_max_pages(job, len(batch), writer.peer_count):
            writer.tx.require_exclusive()
        writer.allowance.left += _SHARED_LINKS_A_PAGE * len(batch) if writer.peer_count else 0
        rows = self._load(batch)
        # Other nodes have not waited for these URLs, as this one's own background tasks and budget do.
        room = 0 if job.record.rescope and not writer.is_leader else job.pages_left
        for finished in batch:
            row = rows.get(finished.url)
            if row is None or not _is_queued(row):  # purged or excluded meanwhile
                continue
            if room <= 0 and not row.asset:
                writer.wake(row)
                continue
            if finished.result and finished.was_asset != row.asset:  # it was read by the other rules
                writer.wake(row)
            elif finished.result:
                response_before = row.response
                self._record_result(finished, row, finished.result)
                exchanges.keep(writer, row, finished.result, response_before)
            elif finished.refusal:
                self._record_refusal(row, finished.refusal)
            self._admission.assets.keep_if_embedded(row)
            if row.outcome in ("ok", "undecided") and not row.asset:
                room -= 1
            writer.note_progress()
        self._admission.finish()
        if self._first:
            writer.emit(UrlsFirst(job.id, self._first))
        if self._walls.charged:
            writer.emit(LoginWallsMet(job.id, self._walls.charged))
        deferred.run(writer, others)

    def _load(self, batch: Sequence[Finished]) -> dict[int, Url]:
        """Asks the store once for each kind of thing that the batch will need."""
        writer, tx = self._writer, self._writer.tx
        results = [finished.result for finished in batch if finished.result]
        pages = [result.page for result in results if result.page and not result.unchanged]
        locations = [result.location for result in results if result.location]
        entries = len(pages) + len(locations) + len(results) * self._job.settings.keeps_exchanges
        rows, *_ = tx.together(
            [
                partial(self._load_rows, [finished.url for finished in batch], results),
                partial(
                    self._load_text_hashes,
                    {text_hash for result in results if result.page for text_hash in result.page.text_hashes},
                ),
                partial(writer.find, locations),
                partial(writer.url_filter.prefetch_hosts, locations),
                partial(writer.url_filter.prefetch, locations),
                partial(tx.ids.reserve_seqs, entries),
                lambda: tx.prefetch([partial(tx.find_bodies, [page.digest for page in pages if page.compressed])]),
            ]
        )
        tx.prefetch(partial(self._load_chain, location) for location in locations)
        return dict(rows)

    def _load_rows(self, ids: list[int], results: list[Result]) -> dict[int, Url]:
        writer = self._writer
        rows = writer.load(ids).values()
        newcomers = [row for row in rows if row.version is None]
        known_sites = self._job.run.known_sites if self._job.run and self._job.is_recrawling else math.inf
        referrers = [row.referrer for row in newcomers if row.site > known_sites]
        writer.tx.together(
            [
                partial(writer.load, list(filter(None, [*(row.target for row in rows), *referrers]))),
                partial(writer.load_pending_changes, rows),
                partial(writer.load_responses, [seq for row in rows for seq in (row.version, row.response)]),
                partial(writer.url_filter.load_families, [row.family for row in newcomers]),
                partial(self._load_placeholder_hashes, results if newcomers else []),
            ]
        )
        return {row.id: row for row in rows}

    def _load_text_hashes(self, text_hashes: set[int]) -> None:
        if text_hashes:
            self._known_hashes = self._writer.tx.known_text_hashes(self._job.id, text_hashes)

    def _load_placeholder_hashes(self, results: list[Result]) -> None:
        if results and self._job.is_recrawling:
            similarity_hashes = {
                confirmation.overlap_of(None, result, result.page).similarity_hash for result in results if result.page
            }
            self._placeholder_hashes = self._writer.tx.shared_similarity_hashes(self._job.id, similarity_hashes)

    def _load_chain(self, location: str) -> None:
        if target := self._writer.find([location]).get(location):
            self._writer.load_pending_changes(list(self._admission.chain(target)))

    def _record_refusal(self, row: Url, refusal: Refusal) -> None:
        writer, fault = self._writer, refusal.fault
        if fault and self._walls.charge_unseen(row, fault):
            writer.skip(row, ONLY_A_WALL)
        elif fault and refusal.outcome == "skipped":
            writer.skip(row, fault)
        elif fault:
            writer.settle(row, UrlStep.FAIL, fault)
        elif row.handling == "not_due":
            writer.settle(row, UrlStep.CONFIRM)
            row.handling, row.reason = "not_due", Reason.NOT_DUE
            self._admission.stored_links(row)
        else:  # a sitemap has brought it forward since it was claimed
            writer.wake(row)

    def _record_result(self, finished: Finished, row: Url, result: Result) -> None:
        writer = self._writer
        writer.counts["requests"] += 1 + result.side_requests
        writer.counts["bytes"] += result.wire_bytes
        if result.fault and result.fault.reason == Reason.CRASHED and not finished.was_alone:
            writer.settle(row, UrlStep.RETRY, CRASHED)
            row.handling = "quarantined"  # perhaps it was a bystander
            writer.wake(row)  # the second time, nothing in its row has changed
            return
        row.attempts += not finished.is_counted
        had_no_page = row.status is not None and row.attempts == 1
        row.status, row.tried_at = result.status, writer.now
        copy = writer.response(row.version)
        if result.page and not result.unchanged:
            confirmation.note_traits(row, result.page)
        if result.page and result.page.repeats_its_path and self._is_served_at_any_depth(row, result.page):
            result.fault, result.page = not_found.AT_ANY_DEPTH, None
        if result.lack and not confirmation.is_unchanged(copy, result, finished.is_alike):
            result.fault, result.page, result.location = result.lack, None, None
        if result.fault:
            self._record_failure(row, result)
        elif self._is_only_a_wall(row, result):
            writer.drop_pending(row)
            writer.skip(row, ONLY_A_WALL)
        elif result.suspicion:
            self._record_suspect(row, result)
        elif result.status == 304 and copy:
            self._record_not_modified(row, result, copy)
        elif result.unchanged and copy:
            validators = confirmation.validators_of(result)._replace(content_hash=row.content_hash)
            self._confirm(row, validators, finished.variant)
            self._admission.stored_links(row)
        elif result.may_test_cookies and row.attempts == 1:  # with its cookie, the URL may give the page itself
            writer.settle(row, UrlStep.RETRY)
        elif result.location:
            self._record_redirect(row, result, result.location)
        elif result.page and not result.unchanged and row.asset:
            self._record_asset(row, result, result.page, finished.variant)
        elif result.page and not result.unchanged:
            self._record_page(finished, row, result, result.page, had_no_page=had_no_page)
        elif result.sitemap:
            self._record_sitemap(row, result.sitemap)
        elif result.unchanged:  # its copy was withdrawn while the request was out
            writer.queue(row)
        else:
            self._record_failure(row, result)

    def _is_served_at_any_depth(self, row: Url, page: Page) -> bool:
        """Whether the two pages that led to it were the same bytes. One alone may differ by a trailing slash."""
        hop: Url | None = row
        for _ in range(2):
            hop = self._writer.row(hop.referrer) if hop else None
            copy = self._writer.response(hop.version) if hop else None
            if copy is None or copy.digest != page.digest:
                return False
        return self._job.settings.soft_404 and not row.seed

    def _is_only_a_wall(self, row: Url, result: Result) -> bool:
        """Charges a login form to the URLs that redirect to it. True if it is no page in its own right."""
        if not (row.traits & LOGIN_FORM and (result.page or result.status == 304)):
            return False
        is_wall = self._walls.charge_all_that_lead_to(row)
        return is_wall and row.hops > 0 and row.version is None and not row.seed & SEED_GIVEN

    def _record_sitemap(self, row: Url, sitemap: Sitemap) -> None:
        row.sitemap, row.traits = True, row.traits & VOUCHED_FOR | (CUT_SHORT if sitemap.cut_short else 0)
        listed = counted(len(sitemap.pages) + len(sitemap.sitemaps), "URL")
        cut = f"; the rest is left out: {sitemap.cut_short}" if sitemap.cut_short else ""
        self._writer.skip(row, Fault(Reason.SITEMAP, f"read as a sitemap of {listed}{cut}"))
        self._admission.sitemap_entries(row, sitemap)

    # Failures

    def _retry(self, row: Url, result: Result, fault: Fault, retries: int) -> bool:
        """Queues the URL again, if the same request may succeed and it has attempts left."""
        if not results.is_transient(result) or row.attempts > retries:
            return False
        self._writer.settle(row, UrlStep.RETRY, fault)
        row.handling = "quarantined" if fault.reason == Reason.CRASHED else None
        if results.is_challenge(result):  # which may be for this URL alone
            self._writer.retry_after(row, self._job.settings.backoff)
        elif not results.throttles(result):  # else the whole host waits
            wait = politeness.retry_wait(self._job.settings.retry_wait, row.attempts, random.random())
            self._writer.retry_after(row, wait)
        return True

    def _record_failure(self, row: Url, result: Result) -> None:
        writer, fault = self._writer, results.fault_of(result)
        writer.note_attempt(row, result.status, fault)
        retries = self._job.settings.retries
        if self._retry(row, result, fault, min(retries, 1) if has(fault.reason, Is.RETRIED_ONCE) else retries):
            return
        if has(fault.reason, Is.A_SKIP):
            writer.skip(row, fault)
            return
        is_missing = results.is_missing(result) and not row.asset  # which keeps its copy for as long as it is used
        if (is_missing and (row.version or row.misses)) or fault.reason == Reason.DATA_MISSING:
            row.misses += 1
        if is_missing and row.version:
            writer.note_pending(row, "missing")
        elif row.pending == "newcomer":
            writer.drop_pending(row)
        is_still_gone = is_missing and row.misses and not row.version
        writer.settle(row, UrlStep.VANISH if is_still_gone else UrlStep.FAIL, fault)
        log.info("fetch_failed", job=self._job.name, url=row.url, reason=fault.reason, detail=fault.detail)

    def _record_suspect(self, row: Url, result: Result) -> None:
        writer, fault = self._writer, results.fault_of(result)
        writer.note_attempt(row, result.status, fault)
        if self._retry(row, result, fault, min(self._job.settings.retries, 1)):
            return
        writer.settle(row, UrlStep.SUSPECT, fault)
        if result.page:
            self._keep_unless_same(row, result, result.page, with_body=True)
        if fault.reason == Reason.LOGIN_WALL and not result.is_session_alive:
            self._walls.charged.append(row)
        log.info("page_suspect", job=self._job.name, url=row.url, reason=fault.reason, detail=fault.detail)

    def _keep_unless_same(self, row: Url, result: Result, page: Page, *, with_body: bool) -> None:
        last = self._writer.response(row.response)
        if not last or (last.outcome, last.digest) != (row.outcome, page.digest):
            if row.outcome == "suspect":
                page.compressed_links = None
            self._writer.keep(row, self._writer.log(row, None), result, with_body=with_body)

    # Redirects

    def _record_redirect(self, row: Url, result: Result, location: str) -> None:
        writer = self._writer
        if fault := _bad_redirect(row, location):
            result.fault = fault
            self._record_failure(row, result)
            return
        writer.settle(row, UrlStep.REDIRECT)
        row.misses = 0
        if self._walls.is_known_form(row, location) and self._walls.charge(row, location):
            return
        last, last_target = writer.response(row.response), writer.row(row.target)
        is_same_target = last_target is not None and last_target.url == location
        is_stored = last is not None and last.status == result.status and is_same_target
        if self._redirect_needs_review(row, location, is_same_target=is_same_target):
            is_first_sighting = row.pending != "redirected"
            pending = writer.note_pending(row, "redirected", traps.text_hash(sessions.place(location, row.url)))
            pending.former_target = row.target if is_first_sighting else pending.former_target
            if not is_stored:
                writer.keep_pending(row, pending, result)
        else:
            if row.pending == "newcomer" and row.hops:  # a hop of a redirect that is pending
                writer.note_pending(row, "newcomer")
            else:
                writer.drop_pending(row)
            if not is_same_target:
                confirmation.leave_target(writer, row)
            if not is_stored:
                writer.keep(row, writer.log(row, None, final_url=location), result)
        target = self._admission.redirect(row, location)
        self._walls.check_redirect(row)
        if self._job.has_credentials:
            self._first.append(target)  # so that an ended session is noticed before all its URLs are spent

    def _redirect_needs_review(self, row: Url, location: str, *, is_same_target: bool) -> bool:
        """Whether it leads away from a good copy: the URL's own, or the one that a seed led to."""
        if row.is_page:
            return location != row.url
        if is_same_target:
            return row.pending == "redirected"
        if not row.seed:
            return False
        _, *hops = self._admission.accepted_chain(row)
        if not hops or hops[0].url == location or hops[-1].version is None:
            return False
        is_back_home = hops[-1].site != row.site and urls.origin(location) == urls.origin(row.url)
        return not is_back_home

    # Pages

    def _record_not_modified(self, row: Url, result: Result, copy: Response) -> None:
        """The body is the same, and the headers are today's."""
        directives = page_reader.header_directives(result, robots.agent_token(self._job.settings.user_agent))
        is_stricter = ("noindex" in directives and not copy.noindex) or ("nofollow" in directives and not copy.nofollow)
        if is_stricter and self._job.settings.obeys_meta and not row.asset:
            self._obey(row, copy, directives)
        elif (row.etag or row.last_modified) and _names_another_type(result, copy):
            row.clear_validators()
            self._writer.queue(row)
        else:
            _, etag, last_modified, _ = confirmation.validators_of(result)
            validators = Validators(row.digest, etag or row.etag, last_modified or row.last_modified, row.content_hash)
            self._confirm(row, validators, row.variant)
            self._admission.stored_links(row)

    def _obey(self, row: Url, copy: Response, directives: set[str]) -> None:
        copy.nofollow = copy.nofollow or "nofollow" in directives
        self._writer.revise(copy)
        self._admission.stored_links(row)
        row.clear_validators()  # the next 304 need not say whether this still holds
        if "noindex" in directives:
            self._writer.skip(row, confirmation.NOINDEX)
        else:
            self._confirm(row, Validators(), row.variant)

    def _record_page(self, finished: Finished, row: Url, result: Result, page: Page, *, had_no_page: bool) -> None:
        writer, copy = self._writer, self._writer.response(row.version)
        if row.sitemap:  # it is none, so it must pass the rules for pages
            row.sitemap = False
            if fault := writer.url_filter.refusal(row, writer.now):
                writer.skip(row, fault)
                return
        change, is_stored = confirmation.classify_change(copy, page, finished.is_alike)
        overlap = confirmation.overlap_of(copy, result, page) if change and self._job.is_recrawling else outline.EDIT
        if change and page.placeholder and (copy is None or own_text.is_lost_to(overlap, page.placeholder)):
            result.fault = not_found.PLACEHOLDER
            self._record_failure(row, result)
            return
        is_placeholder = change == "new" and overlap.similarity_hash in self._placeholder_hashes
        if not is_placeholder:
            self._learn_from(row, page)
        if fault := confirmation.withheld(self._job, page):
            row.clear_validators()  # a 304 would not say whether this still holds
            writer.skip(row, fault)
            if row.version is None and row.traits & DAMAGED:
                writer.replace_damaged(row, writer.response(row.response), page)
                row.response, row.traits = None, row.traits & ~DAMAGED
            self._keep_unless_same(row, result, page, with_body=False)
        elif row.traits & DAMAGED:
            self._store_anew(row, result, page, finished.variant)
        elif change and (kind := "newcomer" if is_placeholder else self._review_kind(row, overlap, had_no_page)):
            self._await_review(row, result, kind, overlap)
            row.variant = finished.variant
        else:
            self._confirm(row, confirmation.validators_of(result), finished.variant, changed=change is not None)
            if is_stored:
                page.edits = page.edits if change else NO_EDITS
                row.version = writer.log(row, change)
                writer.keep(row, row.version, result)
            elif copy and (copy.links, copy.nofollow, copy.canonical) != (leads := _where_it_leads(page)):
                copy.links, copy.nofollow, copy.canonical = leads
                writer.revise(copy)
            row.detail = page.remark
            log.debug("page_fetched", job=self._job.name, url=row.url, change=change)

    def _record_asset(self, row: Url, result: Result, page: Page, variant: int) -> None:
        writer, copy = self._writer, self._writer.response(row.version)
        if references.is_page_in_its_place(row.url, page.content_type, copy.content_type if copy else None):
            result.fault = _PAGE_FOR_AN_ASSET
            self._record_failure(row, result)
            return
        self._admission.assets.collect(row, page.assets)
        if row.traits & DAMAGED:
            self._store_anew(row, result, page, variant)
            return
        is_same = (
            copy is not None and confirmation.reads_alike(copy, page) and (copy.body is None) == (not page.compressed)
        )
        self._confirm(row, confirmation.validators_of(result), variant, changed=not is_same)
        if not is_same:
            row.version = writer.log(row, None)
            writer.keep(row, row.version, result)

    def _store_anew(self, row: Url, result: Result, page: Page, variant: int) -> None:
        """In the place of a damaged copy, which nothing can be compared with."""
        writer, copy = self._writer, self._writer.response(row.version)
        change: Change | None = (
            "new" if row.version is None else None if copy and copy.digest == page.digest else "changed"
        )
        writer.replace_damaged(row, copy, page)
        self._confirm(row, confirmation.validators_of(result), variant, changed=change is not None)
        row.version, row.traits = writer.log(row, change), row.traits & ~DAMAGED
        writer.keep(row, row.version, result)

    def _learn_from(self, row: Url, page: Page) -> None:
        """Follows its links, and counts it in its trap's budget if that has not been done before."""
        job = self._job
        if page.text_hashes:
            new_hashes = set(page.text_hashes) - self._known_hashes.keys()
            self._writer.add_text_hashes(
                text_hash for text_hash in page.text_hashes if self._known_hashes.get(text_hash) != job.record.last_run
            )
            self._known_hashes |= dict.fromkeys(page.text_hashes, job.record.last_run)
            if row.family is not None and row.fetched_at is None and row.response is None and row.pending is None:
                self._writer.count_in_family(row.family, is_novel=bool(new_hashes))
        for links, trait in ((page.logout_links, LOGS_OUT), (page.asking_links, ASKS_FIRST)):
            if links:
                self._admission.harmful_links(row, links, trait)
        if not (page.nofollow and job.settings.obeys_meta):
            self._admission.links(row, page.links)
        if not confirmation.withheld(job, page):
            self._admission.assets.collect(row, page.assets)
        if (name := software.named_by(page.software)) and name not in job.record.software:
            job.record.software = [*job.record.software, name]

    def _review_kind(self, row: Url, overlap: Overlap, had_no_page: bool) -> PendingKind | None:
        """Why a page that is new or changed must wait for the end of the run, if it must."""
        job, run = self._job, self._writer.run()
        if not (job.settings.hold_back and job.is_recrawling):
            return None
        if row.version is not None:
            return "blank" if overlap.is_blank else None if overlap.is_edit else "replaced"
        # Until a site has confirmed one copy, it may be answering every URL with a placeholder.
        if row.site <= run.known_sites:
            is_unproven = row.site not in self._writer.seen_cache.sound_sites
        else:  # a new site is as doubtful as the page that led to it
            is_unproven = (referrer := self._writer.row(row.referrer)) is not None and referrer.pending == "newcomer"
        return "newcomer" if row.pending or (run.is_full and (is_unproven or had_no_page)) else None

    def _await_review(self, row: Url, result: Result, kind: PendingKind, overlap: Overlap) -> None:
        writer = self._writer
        writer.settle(row, UrlStep.AWAIT_REVIEW, _UNDECIDED)
        if kind == "newcomer":
            confirmation.leave_target(writer, row)
            row.target = None
        else:
            self._placeholder_hashes.add(overlap.similarity_hash)
        pending = writer.note_pending(row, kind, overlap.similarity_hash)
        if kind == "replaced":
            pending.former, pending.overlap = overlap.former, compression.pack_overlap(overlap)
        pending.digest, pending.etag, pending.last_modified, pending.content_hash = confirmation.validators_of(result)
        writer.keep_pending(row, pending, result)
        row.clear_validators()  # so that the next response is read whole

    def _confirm(self, row: Url, validators: Validators, variant: int, *, changed: bool = False) -> None:
        if row.is_page:
            self._writer.seen_cache.sound_sites[row.site] = True
        confirmation.confirm(self._writer, row, validators, UrlStep.CONFIRM, changed=changed)
        row.variant = variant


def _is_queued(row: Url) -> bool:
    return row.outcome == "queued"


def _where_it_leads(page: Page) -> tuple[bytes | None, bool, str]:
    return page.compressed_links, page.nofollow, page.canonical


def _bad_redirect(row: Url, location: str) -> Fault | None:
    if row.hops >= limits.REDIRECTS:
        return Fault(Reason.TOO_MANY_REDIRECTS, f"more than {limits.REDIRECTS} redirects in a row")
    if len(location) > limits.URL_LENGTH:
        return Fault(Reason.BAD_REDIRECT, f"redirects to a URL of more than {limits.URL_LENGTH} characters")
    return None


def _names_another_type(result: Result, copy: Response) -> bool:
    """Of a 304. Many servers put a bare text/html on every response that has no body."""
    kind, label = media.declared_type(result)
    if not kind or (kind, label) == ("text/html", None):
        return False
    encoding = charset.encoding_named(label)
    return kind != copy.content_type or (None not in (encoding, copy.encoding) and encoding != copy.encoding)
