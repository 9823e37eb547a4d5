"""Turns finished claims into outcomes, versions, changes and new URLs, within one transaction."""

import random

import structlog

from crawld.content import charset
from crawld.engine import versions
from crawld.engine.admission import NOT_DUE, Admission, refusal
from crawld.engine.crawl import Crawl
from crawld.engine.job import ActiveJob
from crawld.engine.lanes import Claim
from crawld.engine.versions import Validators
from crawld.engine.walls import ONLY_A_WALL, Walls
from crawld.fetch import reader
from crawld.model import limits
from crawld.model.records import CUT_SHORT, LOGIN_FORM, LOGS_OUT, SEED_GIVEN, Answer, DoubtKind, Url
from crawld.model.tasks import Fault, Likeness, Page, Result, Sitemap
from crawld.model.times import counted
from crawld.rules import answers, politeness, robots, sessions, software, traps, urls

log = structlog.get_logger()

_UNDECIDED = Fault("undecided", "the end of the run decides whether this answer is the page")


class Recorder:
    def __init__(self, crawl: Crawl, job: ActiveJob) -> None:
        self._crawl = crawl
        self._job = job
        self._ledger = crawl.ledger(job)
        self._admission = Admission(self._ledger)
        self._walls = Walls(self._ledger, self._admission)
        self._copies: dict[int, Answer] = {}

    @property
    def walled(self) -> list[Url]:
        """The URLs that have met a login wall."""
        return self._walls.charged

    def record(self, claims: list[Claim]) -> None:
        ledger = self._ledger
        rows = ledger.load([claim.row.id for claim in claims if claim.row])
        ledger.find(claim.result.location for claim in claims if claim.result and claim.result.location)
        ledger.load_doubts(rows.values())
        if copies := [row.version for row in rows.values() if row.version]:
            self._copies = ledger.store.answers(copies)
        # Other nodes have not waited for these claims, as this one's own chores and budget do.
        room = 0 if self._job.record.rescope and not self._crawl.keeps(self._job) else self._job.pages_left
        for claim in claims:
            row = rows.get(claim.row.id) if claim.row else None
            if row is None or not _is_queued(row):  # purged or excluded meanwhile
                continue
            if room <= 0:
                ledger.woken[row.site] = 0
                continue
            if claim.result:
                self._record_result(claim, row, claim.result)
            elif claim.verdict:
                self._record_verdict(claim, row)
            if row.outcome in ("ok", "undecided"):
                room -= 1
            ledger.run().progress_at = ledger.now
        self._admission.finish()

    def _record_verdict(self, claim: Claim, row: Url) -> None:
        assert claim.verdict
        outcome, fault = claim.verdict
        if fault and self._walls.charge_unseen(row, fault):
            self._ledger.skip(row, ONLY_A_WALL)
        elif fault and outcome == "skipped":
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
        had_no_page = row.status is not None and row.attempts == 1
        row.status, row.tried_at = result.status, ledger.now
        copy = self._copies.get(row.version or 0)
        if result.page and not result.unchanged:
            row.traits, row.matched = result.page.traits | row.traits & LOGS_OUT, result.page.matched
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
            self._confirm(row, versions.validators_of(result), claim.variant)
            self._admission.stored_links(row)
        elif result.page and not result.unchanged:
            self._record_page(claim, row, result, result.page, had_no_page=had_no_page)
        elif result.location:
            self._record_redirect(claim, row, result, result.location)
        elif result.sitemap:
            self._record_sitemap(row, result.sitemap)
        elif result.unchanged:  # its copy was withdrawn while the request was out
            ledger.queue(row)
        else:
            self._record_failure(row, result)

    def _is_only_a_wall(self, row: Url, result: Result) -> bool:
        """Charges a login form to the URLs that redirect to it. True if it is no page in its own right."""
        if not (row.traits & LOGIN_FORM and (result.page or result.status == 304)):
            return False
        is_wall = self._walls.charge_all_that_lead_to(row)
        return is_wall and row.hops > 0 and row.version is None and not row.seed & SEED_GIVEN

    def _record_sitemap(self, row: Url, sitemap: Sitemap) -> None:
        row.sitemap, row.traits = True, CUT_SHORT if sitemap.cut_short else 0
        listed = counted(len(sitemap.pages) + len(sitemap.sitemaps), "URL")
        cut = f"; the rest is left out: {sitemap.cut_short}" if sitemap.cut_short else ""
        self._ledger.skip(row, Fault("sitemap", f"read as a sitemap of {listed}{cut}"))
        self._admission.sitemap_entries(row, sitemap)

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
        if is_missing and row.version:
            ledger.doubt(row, "missing")
        elif row.doubt == "newcomer":
            ledger.end_doubt(row)
        ledger.settle(row, "gone" if is_missing and row.misses and not row.version else "failed", fault)
        log.info("fetch_failed", job=self._job.name, url=row.url, reason=fault.reason, detail=fault.detail)

    def _record_suspect(self, row: Url, result: Result) -> None:
        ledger, fault = self._ledger, answers.fault_of(result)
        ledger.note_attempt(row, result.status, fault)
        if self._retry(row, result, fault, min(self._job.settings.retries, 1)):
            return
        ledger.settle(row, "suspect", fault)
        if result.page:
            self._keep_unless_same(row, result, result.page, with_body=True)
        if fault.reason == "login_wall":
            self._walls.charged.append(row)
        log.info("page_suspect", job=self._job.name, url=row.url, reason=fault.reason, detail=fault.detail)

    def _keep_unless_same(self, row: Url, result: Result, page: Page, *, with_body: bool) -> None:
        last = self._ledger.store.answer(row.answer)
        if not last or (last.outcome, last.digest) != (row.outcome, page.digest):
            if row.outcome == "suspect":
                page.packed_links = None
            self._ledger.keep(row, self._ledger.log(row, None), result, with_body=with_body)

    # Redirects

    def _record_redirect(self, claim: Claim, row: Url, result: Result, location: str) -> None:
        ledger = self._ledger
        if fault := _bad_redirect(row, location):
            result.fault = fault
            self._record_failure(row, result)
            return
        ledger.settle(row, "redirect")
        row.misses = 0
        if self._walls.is_known_form(row, location) and self._walls.charge(row, location):
            return
        last, last_target = ledger.store.answer(row.answer), ledger.target_of(row)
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
        if claim.lane and target.site == row.site and self._job.has_credentials:
            claim.lane.first.append(target.id)  # so that an ended session is noticed before all its URLs are spent

    def _is_doubtful_redirect(self, row: Url, location: str, *, is_same_target: bool) -> bool:
        """Whether it leads away from a good copy: the URL's own, or the one that a seed led to."""
        if row.version is not None:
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
        if is_stricter and self._job.settings.obeys_meta:
            self._obey(row, copy, directives)
        elif (row.etag or row.last_modified) and _names_another_type(result, copy):
            row.etag = row.last_modified = row.digest = None
            self._ledger.queue(row)
            self._ledger.woken[row.site] = row.depth
        else:
            _, etag, last_modified = versions.validators_of(result)
            validators = Validators(row.digest, etag or row.etag, last_modified or row.last_modified)
            self._confirm(row, validators, row.variant)
            self._admission.stored_links(row)

    def _obey(self, row: Url, copy: Answer, directives: set[str]) -> None:
        copy.nofollow = copy.nofollow or "nofollow" in directives
        self._ledger.revise(copy)
        self._admission.stored_links(row)
        row.etag = row.last_modified = row.digest = None  # the next 304 need not say whether this still holds
        if "noindex" in directives:
            self._ledger.skip(row, versions.NOINDEX)
        else:
            self._confirm(row, Validators(None, None, None), row.variant)

    def _record_page(self, claim: Claim, row: Url, result: Result, page: Page, *, had_no_page: bool) -> None:
        ledger, copy = self._ledger, self._copies.get(row.version or 0)
        if row.sitemap:  # it is none, so it must pass the rules for pages
            row.sitemap = False
            if fault := refusal(ledger.store, self._job, row, ledger.now):
                ledger.skip(row, fault)
                return
        change, is_stored = versions.judge_change(copy, page, claim.is_alike)
        likeness = versions.likeness_of(copy, result, page)
        is_stand_in = change == "new" and self._is_known_stand_in(likeness)
        if not is_stand_in:
            self._learn_from(row, page)
        if fault := versions.withheld(self._job, page):
            row.etag = row.last_modified = row.digest = None  # a 304 would not say whether this still holds
            ledger.skip(row, fault)
            self._keep_unless_same(row, result, page, with_body=False)
        elif change and (kind := "newcomer" if is_stand_in else self._doubt_about(row, likeness, had_no_page)):
            self._put_in_doubt(row, result, kind, likeness)
            row.variant = claim.variant
        else:
            self._confirm(row, versions.validators_of(result), claim.variant, changed=change is not None)
            if is_stored:
                row.version = ledger.log(row, change)
                ledger.keep(row, row.version, result)
            elif copy and (copy.links, copy.nofollow) != (page.packed_links, page.nofollow):
                copy.links, copy.nofollow = page.packed_links, page.nofollow
                ledger.revise(copy)
            log.debug("page_fetched", job=self._job.name, url=row.url, change=change)

    def _learn_from(self, row: Url, page: Page) -> None:
        """Follows its links, and counts it in its trap's budget if that has not been done before."""
        store, job = self._ledger.store, self._job
        if page.marks:
            is_novel = store.add_marks(job.id, page.marks)
            if row.family is not None and row.fetched_at is None and row.answer is None and row.doubt is None:
                store.count_in_family(job.id, row.family, novel=is_novel)
        if page.logout_links:
            self._admission.logout_links(row, page.logout_links)
        if not (page.nofollow and job.settings.obeys_meta):
            self._admission.links(row, page.links)
        if (name := software.named_by(page.software)) and name not in job.record.software:
            job.record.software = [*job.record.software, name]

    def _is_known_stand_in(self, likeness: Likeness) -> bool:
        return self._job.is_recrawling and bool(self._ledger.shared_likenesses([likeness.likeness]))

    def _doubt_about(self, row: Url, likeness: Likeness, had_no_page: bool) -> DoubtKind | None:
        """Why a page that is new or changed must wait for the end of the run, if it must."""
        job, run = self._job, self._ledger.run()
        if not (job.settings.hold_back and job.is_recrawling):
            return None
        if row.version is not None:
            return "blank" if likeness.is_blank else None if likeness.is_edit else "replaced"
        # Until a site has confirmed one copy, it may be answering every URL with a stand-in.
        is_unproven = row.site <= run.known_sites and row.site not in job.sound_sites
        return "newcomer" if row.doubt or (run.is_full and (is_unproven or had_no_page)) else None

    def _put_in_doubt(self, row: Url, result: Result, kind: DoubtKind, likeness: Likeness) -> None:
        ledger = self._ledger
        ledger.settle(row, "undecided", _UNDECIDED)
        if kind == "newcomer":
            versions.leave_target(ledger, row)
            row.target = None
        doubt = ledger.doubt(row, kind, likeness.likeness)
        doubt.former, doubt.own = likeness.former, likeness.own
        doubt.digest, doubt.etag, doubt.last_modified = versions.validators_of(result)
        ledger.keep_in_doubt(row, doubt, result)
        row.etag = row.last_modified = row.digest = None  # so that the next answer is read whole

    def _confirm(self, row: Url, validators: Validators, variant: int, *, changed: bool = False) -> None:
        if row.version is not None:
            self._job.sound_sites.add(row.site)
        versions.confirm(self._ledger, row, validators, changed=changed)
        row.variant = variant


def _is_queued(row: Url) -> bool:
    return row.outcome == "queued"


def _bad_redirect(row: Url, location: str) -> Fault | None:
    if row.hops >= limits.REDIRECTS:
        return Fault("too_many_redirects", f"more than {limits.REDIRECTS} redirects in a row")
    if len(location) > limits.URL_LENGTH:
        return Fault("bad_redirect", f"redirects to a URL of more than {limits.URL_LENGTH} characters")
    return None


def _names_another_type(result: Result, copy: Answer) -> bool:
    """Of a 304. Many servers put a bare text/html on every answer that has no body."""
    kind, label = reader.content_type(result)
    if not kind or (kind, label) == ("text/html", None):
        return False
    encoding = charset.encoding_named(label)
    return kind != copy.content_type or (None not in (encoding, copy.encoding) and encoding != copy.encoding)
