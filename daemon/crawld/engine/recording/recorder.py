"""Turns what fetching has finished into outcomes, versions, changes and new URLs, within one transaction."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import structlog

from crawld.content import charset, media, missing, outline, packing
from crawld.content.embeds import finding
from crawld.engine.errands import Errand
from crawld.engine.events import LoginWallsMet, UrlsFirst
from crawld.engine.recording import errands, exchanges, sharing, versions
from crawld.engine.recording.admission import Admission
from crawld.engine.recording.ledger import Ledger
from crawld.engine.recording.versions import Validators
from crawld.engine.recording.walls import ONLY_A_WALL, Walls
from crawld.fetch import reader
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
    Answer,
    Change,
    DoubtKind,
    Url,
)
from crawld.model.tasks import CRASHED, Fault, Overlap, Page, Refusal, Result, Sitemap
from crawld.model.times import counted
from crawld.rules import answers, own_text, politeness, robots, sessions, software, traps, urls

log = structlog.get_logger()

_SHARED_LINKS_A_PAGE = 200  # only the keeper takes up deferred links, so other nodes defer few
_UNDECIDED = Fault(Reason.UNDECIDED, "the end of the run decides whether this answer is the page")
_PAGE_FOR_AN_ASSET = Fault(Reason.SOFT_404, "the answer is a page, and not the embedded file")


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

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._job = ledger.job
        self._admission = Admission(ledger)
        self._walls = Walls(ledger, self._admission)
        self._known_marks: dict[int, int] = {}  # with the last run that saw each
        self._stand_ins: set[int] = set()  # the likenesses that pages with a copy have turned into
        self._first: list[Url] = []

    def record(self, batch: Sequence[Finished], others: Sequence[Errand]) -> None:
        ledger, job = self._ledger, self._job
        if not sharing.is_far_from_max_pages(job, len(batch), ledger.peer_count):
            ledger.tx.require_alone()
        ledger.allowance.left += _SHARED_LINKS_A_PAGE * len(batch) if ledger.peer_count else 0
        rows = self._load(batch)
        # Other nodes have not waited for these URLs, as this one's own chores and budget do.
        room = 0 if job.record.rescope and not ledger.is_kept_here else job.pages_left
        for finished in batch:
            row = rows.get(finished.url)
            if row is None or not _is_queued(row):  # purged or excluded meanwhile
                continue
            if room <= 0 and not row.asset:
                ledger.wake(row)
                continue
            if finished.result and finished.was_asset != row.asset:  # it was read by the other rules
                ledger.wake(row)
            elif finished.result:
                answer_before = row.answer
                self._record_result(finished, row, finished.result)
                exchanges.keep(ledger, row, finished.result, answer_before)
            elif finished.refusal:
                self._record_refusal(row, finished.refusal)
            self._admission.embedding.keep_if_embedded(row)
            if row.outcome in ("ok", "undecided") and not row.asset:
                room -= 1
            ledger.note_progress()
        self._admission.finish()
        if self._first:
            ledger.emit(UrlsFirst(job.id, self._first))
        if self._walls.charged:
            ledger.emit(LoginWallsMet(job.id, self._walls.charged))
        errands.run(ledger, others)

    def _load(self, batch: Sequence[Finished]) -> dict[int, Url]:
        """Asks the store once for each kind of thing that the batch will need."""
        ledger, tx = self._ledger, self._ledger.tx
        results = [finished.result for finished in batch if finished.result]
        pages = [result.page for result in results if result.page and not result.unchanged]
        locations = [result.location for result in results if result.location]
        entries = len(pages) + len(locations) + len(results) * self._job.settings.keeps_exchanges
        rows, *_ = tx.db.together(
            [
                partial(self._load_rows, [finished.url for finished in batch], results),
                partial(self._load_marks, {mark for result in results if result.page for mark in result.page.marks}),
                partial(ledger.find, locations),
                partial(ledger.gate.foresee_hosts, locations),
                partial(ledger.gate.foresee, locations),
                partial(tx.ids.reserve_seqs, entries),
                lambda: tx.foresee([partial(tx.find_bodies, [page.digest for page in pages if page.packed])]),
            ]
        )
        tx.foresee(partial(self._load_chain, location) for location in locations)
        return dict(rows)

    def _load_rows(self, ids: list[int], results: list[Result]) -> dict[int, Url]:
        ledger = self._ledger
        rows = ledger.load(ids).values()
        newcomers = [row for row in rows if row.version is None]
        known_sites = self._job.run.known_sites if self._job.run and self._job.is_recrawling else math.inf
        referrers = [row.referrer for row in newcomers if row.site > known_sites]
        ledger.tx.db.together(
            [
                partial(ledger.load, list(filter(None, [*(row.target for row in rows), *referrers]))),
                partial(ledger.load_doubts, rows),
                partial(ledger.load_answers, [seq for row in rows for seq in (row.version, row.answer)]),
                partial(ledger.gate.load_families, [row.family for row in newcomers]),
                partial(self._load_stand_ins, results if newcomers else []),
            ]
        )
        return {row.id: row for row in rows}

    def _load_marks(self, marks: set[int]) -> None:
        if marks:
            self._known_marks = self._ledger.tx.known_marks(self._job.id, marks)

    def _load_stand_ins(self, results: list[Result]) -> None:
        if results and self._job.is_recrawling:
            likenesses = {versions.overlap_of(None, result, result.page).likeness for result in results if result.page}
            self._stand_ins = self._ledger.tx.shared_likenesses(self._job.id, likenesses)

    def _load_chain(self, location: str) -> None:
        if target := self._ledger.find([location]).get(location):
            self._ledger.load_doubts(list(self._admission.chain(target)))

    def _record_refusal(self, row: Url, refusal: Refusal) -> None:
        ledger, fault = self._ledger, refusal.fault
        if fault and self._walls.charge_unseen(row, fault):
            ledger.skip(row, ONLY_A_WALL)
        elif fault and refusal.outcome == "skipped":
            ledger.skip(row, fault)
        elif fault:
            ledger.settle(row, UrlStep.FAIL, fault)
        elif row.handling == "not_due":
            ledger.settle(row, UrlStep.CONFIRM)
            row.handling, row.reason = "not_due", Reason.NOT_DUE
            self._admission.stored_links(row)
        else:  # a sitemap has brought it forward since it was claimed
            ledger.wake(row)

    def _record_result(self, finished: Finished, row: Url, result: Result) -> None:
        ledger = self._ledger
        ledger.counts["requests"] += 1 + result.side_requests
        ledger.counts["bytes"] += result.wire_bytes
        if result.fault and result.fault.reason == Reason.CRASHED and not finished.was_alone:
            ledger.settle(row, UrlStep.RETRY, CRASHED)
            row.handling = "quarantined"  # perhaps it was a bystander
            return
        row.attempts += not finished.is_counted
        had_no_page = row.status is not None and row.attempts == 1
        row.status, row.tried_at = result.status, ledger.now
        copy = ledger.answer(row.version)
        if result.page and not result.unchanged:
            versions.note_signs(row, result.page)
        if result.page and result.page.repeats_its_path and self._is_served_at_any_depth(row, result.page):
            result.fault, result.page = missing.AT_ANY_DEPTH, None
        if result.lack and not versions.is_unchanged(copy, result, finished.is_alike):
            result.fault, result.page, result.location = result.lack, None, None
        if result.fault:
            self._record_failure(row, result)
        elif self._is_only_a_wall(row, result):
            ledger.end_doubt(row)
            ledger.skip(row, ONLY_A_WALL)
        elif result.suspicion:
            self._record_suspect(row, result)
        elif result.status == 304 and copy:
            self._record_not_modified(row, result, copy)
        elif result.unchanged and copy:
            validators = versions.validators_of(result)._replace(content_hash=row.content_hash)
            self._confirm(row, validators, finished.variant)
            self._admission.stored_links(row)
        elif result.may_test_cookies and row.attempts == 1:  # with its cookie, the URL may give the page itself
            ledger.settle(row, UrlStep.RETRY)
        elif result.location:
            self._record_redirect(row, result, result.location)
        elif result.page and not result.unchanged and row.asset:
            self._record_asset(row, result, result.page, finished.variant)
        elif result.page and not result.unchanged:
            self._record_page(finished, row, result, result.page, had_no_page=had_no_page)
        elif result.sitemap:
            self._record_sitemap(row, result.sitemap)
        elif result.unchanged:  # its copy was withdrawn while the request was out
            ledger.queue(row)
        else:
            self._record_failure(row, result)

    def _is_served_at_any_depth(self, row: Url, page: Page) -> bool:
        """Whether the two pages that led to it were the same bytes. One alone may be a folder's twin."""
        hop: Url | None = row
        for _ in range(2):
            hop = self._ledger.row(hop.referrer) if hop else None
            copy = self._ledger.answer(hop.version) if hop else None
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
        self._ledger.skip(row, Fault(Reason.SITEMAP, f"read as a sitemap of {listed}{cut}"))
        self._admission.sitemap_entries(row, sitemap)

    # Failures

    def _retry(self, row: Url, result: Result, fault: Fault, retries: int) -> bool:
        """Queues the URL again, if the same request may succeed and it has attempts left."""
        if not answers.may_pass(result) or row.attempts > retries:
            return False
        self._ledger.settle(row, UrlStep.RETRY, fault)
        row.handling = "quarantined" if fault.reason == Reason.CRASHED else None
        if answers.is_challenge(result):  # which may be for this URL alone
            self._ledger.retry_after(row, self._job.settings.backoff)
        elif not answers.pushes_back(result):  # else the whole host waits
            wait = politeness.retry_wait(self._job.settings.retry_wait, row.attempts, random.random())
            self._ledger.retry_after(row, wait)
        return True

    def _record_failure(self, row: Url, result: Result) -> None:
        ledger, fault = self._ledger, answers.fault_of(result)
        ledger.note_attempt(row, result.status, fault)
        retries = self._job.settings.retries
        if self._retry(row, result, fault, min(retries, 1) if has(fault.reason, Is.RETRIED_ONCE) else retries):
            return
        if has(fault.reason, Is.A_SKIP):
            ledger.skip(row, fault)
            return
        is_missing = answers.is_missing(result) and not row.asset  # which keeps its copy for as long as it is used
        if (is_missing and (row.version or row.misses)) or fault.reason == Reason.DATA_MISSING:
            row.misses += 1
        if is_missing and row.version:
            ledger.doubt(row, "missing")
        elif row.doubt == "newcomer":
            ledger.end_doubt(row)
        is_still_gone = is_missing and row.misses and not row.version
        ledger.settle(row, UrlStep.VANISH if is_still_gone else UrlStep.FAIL, fault)
        log.info("fetch_failed", job=self._job.name, url=row.url, reason=fault.reason, detail=fault.detail)

    def _record_suspect(self, row: Url, result: Result) -> None:
        ledger, fault = self._ledger, answers.fault_of(result)
        ledger.note_attempt(row, result.status, fault)
        if self._retry(row, result, fault, min(self._job.settings.retries, 1)):
            return
        ledger.settle(row, UrlStep.SUSPECT, fault)
        if result.page:
            self._keep_unless_same(row, result, result.page, with_body=True)
        if fault.reason == Reason.LOGIN_WALL and not result.is_session_alive:
            self._walls.charged.append(row)
        log.info("page_suspect", job=self._job.name, url=row.url, reason=fault.reason, detail=fault.detail)

    def _keep_unless_same(self, row: Url, result: Result, page: Page, *, with_body: bool) -> None:
        last = self._ledger.answer(row.answer)
        if not last or (last.outcome, last.digest) != (row.outcome, page.digest):
            if row.outcome == "suspect":
                page.packed_links = None
            self._ledger.keep(row, self._ledger.log(row, None), result, with_body=with_body)

    # Redirects

    def _record_redirect(self, row: Url, result: Result, location: str) -> None:
        ledger = self._ledger
        if fault := _bad_redirect(row, location):
            result.fault = fault
            self._record_failure(row, result)
            return
        ledger.settle(row, UrlStep.REDIRECT)
        row.misses = 0
        if self._walls.is_known_form(row, location) and self._walls.charge(row, location):
            return
        last, last_target = ledger.answer(row.answer), ledger.row(row.target)
        is_same_target = last_target is not None and last_target.url == location
        is_stored = last is not None and last.status == result.status and is_same_target
        if self._is_doubtful_redirect(row, location, is_same_target=is_same_target):
            is_first_sighting = row.doubt != "redirected"
            doubt = ledger.doubt(row, "redirected", traps.mark(sessions.place(location, row.url)))
            doubt.former_target = row.target if is_first_sighting else doubt.former_target
            if not is_stored:
                ledger.keep_in_doubt(row, doubt, result)
        else:
            if row.doubt == "newcomer" and row.hops:  # a hop of a redirect that is in doubt
                ledger.doubt(row, "newcomer")
            else:
                ledger.end_doubt(row)
            if not is_same_target:
                versions.leave_target(ledger, row)
            if not is_stored:
                ledger.keep(row, ledger.log(row, None, final_url=location), result)
        target = self._admission.redirect(row, location)
        self._walls.check_redirect(row)
        if self._job.has_credentials:
            self._first.append(target)  # so that an ended session is noticed before all its URLs are spent

    def _is_doubtful_redirect(self, row: Url, location: str, *, is_same_target: bool) -> bool:
        """Whether it leads away from a good copy: the URL's own, or the one that a seed led to."""
        if row.is_page:
            return location != row.url
        if is_same_target:
            return row.doubt == "redirected"
        if not row.seed:
            return False
        _, *hops = self._admission.believed_chain(row)
        if not hops or hops[0].url == location or hops[-1].version is None:
            return False
        is_back_home = hops[-1].site != row.site and urls.origin(location) == urls.origin(row.url)
        return not is_back_home

    # Pages

    def _record_not_modified(self, row: Url, result: Result, copy: Answer) -> None:
        """The body is the same, and the headers are today's."""
        directives = reader.header_directives(result, robots.agent_token(self._job.settings.user_agent))
        is_stricter = ("noindex" in directives and not copy.noindex) or ("nofollow" in directives and not copy.nofollow)
        if is_stricter and self._job.settings.obeys_meta and not row.asset:
            self._obey(row, copy, directives)
        elif (row.etag or row.last_modified) and _names_another_type(result, copy):
            row.clear_validators()
            self._ledger.queue(row)
        else:
            _, etag, last_modified, _ = versions.validators_of(result)
            validators = Validators(row.digest, etag or row.etag, last_modified or row.last_modified, row.content_hash)
            self._confirm(row, validators, row.variant)
            self._admission.stored_links(row)

    def _obey(self, row: Url, copy: Answer, directives: set[str]) -> None:
        copy.nofollow = copy.nofollow or "nofollow" in directives
        self._ledger.revise(copy)
        self._admission.stored_links(row)
        row.clear_validators()  # the next 304 need not say whether this still holds
        if "noindex" in directives:
            self._ledger.skip(row, versions.NOINDEX)
        else:
            self._confirm(row, Validators(), row.variant)

    def _record_page(self, finished: Finished, row: Url, result: Result, page: Page, *, had_no_page: bool) -> None:
        ledger, copy = self._ledger, self._ledger.answer(row.version)
        if row.sitemap:  # it is none, so it must pass the rules for pages
            row.sitemap = False
            if fault := ledger.gate.refusal(row, ledger.now):
                ledger.skip(row, fault)
                return
        change, is_stored = versions.judge_change(copy, page, finished.is_alike)
        overlap = versions.overlap_of(copy, result, page) if change and self._job.is_recrawling else outline.EDIT
        if change and page.placeholder and (copy is None or own_text.is_lost_to(overlap, page.placeholder)):
            result.fault = missing.PLACEHOLDER
            self._record_failure(row, result)
            return
        is_stand_in = change == "new" and overlap.likeness in self._stand_ins
        if not is_stand_in:
            self._learn_from(row, page)
        if fault := versions.withheld(self._job, page):
            row.clear_validators()  # a 304 would not say whether this still holds
            ledger.skip(row, fault)
            if row.version is None and row.traits & DAMAGED:
                ledger.replace_damaged(row, ledger.answer(row.answer), page)
                row.answer, row.traits = None, row.traits & ~DAMAGED
            self._keep_unless_same(row, result, page, with_body=False)
        elif row.traits & DAMAGED:
            self._store_anew(row, result, page, finished.variant)
        elif change and (kind := "newcomer" if is_stand_in else self._doubt_about(row, overlap, had_no_page)):
            self._put_in_doubt(row, result, kind, overlap)
            row.variant = finished.variant
        else:
            self._confirm(row, versions.validators_of(result), finished.variant, changed=change is not None)
            if is_stored:
                page.edits = page.edits if change else NO_EDITS
                row.version = ledger.log(row, change)
                ledger.keep(row, row.version, result)
            elif copy and (copy.links, copy.nofollow, copy.canonical) != (leads := _where_it_leads(page)):
                copy.links, copy.nofollow, copy.canonical = leads
                ledger.revise(copy)
            row.detail = page.remark
            log.debug("page_fetched", job=self._job.name, url=row.url, change=change)

    def _record_asset(self, row: Url, result: Result, page: Page, variant: int) -> None:
        ledger, copy = self._ledger, self._ledger.answer(row.version)
        if finding.is_page_in_its_place(row.url, page.content_type, copy.content_type if copy else None):
            result.fault = _PAGE_FOR_AN_ASSET
            self._record_failure(row, result)
            return
        self._admission.embedding.offer(row, page.assets)
        if row.traits & DAMAGED:
            self._store_anew(row, result, page, variant)
            return
        is_same = copy is not None and versions.reads_alike(copy, page) and (copy.body is None) == (not page.packed)
        self._confirm(row, versions.validators_of(result), variant, changed=not is_same)
        if not is_same:
            row.version = ledger.log(row, None)
            ledger.keep(row, row.version, result)

    def _store_anew(self, row: Url, result: Result, page: Page, variant: int) -> None:
        """In the place of a damaged copy, which nothing can be compared with."""
        ledger, copy = self._ledger, self._ledger.answer(row.version)
        change: Change | None = (
            "new" if row.version is None else None if copy and copy.digest == page.digest else "changed"
        )
        ledger.replace_damaged(row, copy, page)
        self._confirm(row, versions.validators_of(result), variant, changed=change is not None)
        row.version, row.traits = ledger.log(row, change), row.traits & ~DAMAGED
        ledger.keep(row, row.version, result)

    def _learn_from(self, row: Url, page: Page) -> None:
        """Follows its links, and counts it in its trap's budget if that has not been done before."""
        job = self._job
        if page.marks:
            new_marks = set(page.marks) - self._known_marks.keys()
            self._ledger.add_marks(mark for mark in page.marks if self._known_marks.get(mark) != job.record.last_run)
            self._known_marks |= dict.fromkeys(page.marks, job.record.last_run)
            if row.family is not None and row.fetched_at is None and row.answer is None and row.doubt is None:
                self._ledger.count_in_family(row.family, is_novel=bool(new_marks))
        for links, trait in ((page.logout_links, LOGS_OUT), (page.asking_links, ASKS_FIRST)):
            if links:
                self._admission.harmful_links(row, links, trait)
        if not (page.nofollow and job.settings.obeys_meta):
            self._admission.links(row, page.links)
        if not versions.withheld(job, page):
            self._admission.embedding.offer(row, page.assets)
        if (name := software.named_by(page.software)) and name not in job.record.software:
            job.record.software = [*job.record.software, name]

    def _doubt_about(self, row: Url, overlap: Overlap, had_no_page: bool) -> DoubtKind | None:
        """Why a page that is new or changed must wait for the end of the run, if it must."""
        job, run = self._job, self._ledger.run()
        if not (job.settings.hold_back and job.is_recrawling):
            return None
        if row.version is not None:
            return "blank" if overlap.is_blank else None if overlap.is_edit else "replaced"
        # Until a site has confirmed one copy, it may be answering every URL with a stand-in.
        if row.site <= run.known_sites:
            is_unproven = row.site not in self._ledger.memo.sound_sites
        else:  # a new site is as doubtful as the page that led to it
            is_unproven = (referrer := self._ledger.row(row.referrer)) is not None and referrer.doubt == "newcomer"
        return "newcomer" if row.doubt or (run.is_full and (is_unproven or had_no_page)) else None

    def _put_in_doubt(self, row: Url, result: Result, kind: DoubtKind, overlap: Overlap) -> None:
        ledger = self._ledger
        ledger.settle(row, UrlStep.DOUBT, _UNDECIDED)
        if kind == "newcomer":
            versions.leave_target(ledger, row)
            row.target = None
        else:
            self._stand_ins.add(overlap.likeness)
        doubt = ledger.doubt(row, kind, overlap.likeness)
        if kind == "replaced":
            doubt.former, doubt.overlap = overlap.former, packing.pack_overlap(overlap)
        doubt.digest, doubt.etag, doubt.last_modified, doubt.content_hash = versions.validators_of(result)
        ledger.keep_in_doubt(row, doubt, result)
        row.clear_validators()  # so that the next answer is read whole

    def _confirm(self, row: Url, validators: Validators, variant: int, *, changed: bool = False) -> None:
        if row.is_page:
            self._ledger.memo.sound_sites[row.site] = True
        versions.confirm(self._ledger, row, validators, UrlStep.CONFIRM, changed=changed)
        row.variant = variant


def _is_queued(row: Url) -> bool:
    return row.outcome == "queued"


def _where_it_leads(page: Page) -> tuple[bytes | None, bool, str]:
    return page.packed_links, page.nofollow, page.canonical


def _bad_redirect(row: Url, location: str) -> Fault | None:
    if row.hops >= limits.REDIRECTS:
        return Fault(Reason.TOO_MANY_REDIRECTS, f"more than {limits.REDIRECTS} redirects in a row")
    if len(location) > limits.URL_LENGTH:
        return Fault(Reason.BAD_REDIRECT, f"redirects to a URL of more than {limits.URL_LENGTH} characters")
    return None


def _names_another_type(result: Result, copy: Answer) -> bool:
    """Of a 304. Many servers put a bare text/html on every answer that has no body."""
    kind, label = media.declared_type(result)
    if not kind or (kind, label) == ("text/html", None):
        return False
    encoding = charset.encoding_named(label)
    return kind != copy.content_type or (None not in (encoding, copy.encoding) and encoding != copy.encoding)
