"""Records a good response: it confirms the copy, becomes a new version, or waits for the end of the run."""

import structlog

from crawld.compare import outline
from crawld.engine.record import confirmation, failures
from crawld.engine.record.admission import Admission
from crawld.engine.record.confirmation import Validators
from crawld.engine.record.finished import Finished
from crawld.engine.record.job_writer import JobWriter
from crawld.model.findings import EXAMPLES
from crawld.model.lifecycles import UrlStep
from crawld.model.reasons import Reason
from crawld.model.records import (
    ASKS_FIRST,
    DAMAGED,
    LOGS_OUT,
    NO_EDITS,
    SAME_VALIDATORS,
    Change,
    PendingKind,
    Poll,
    Response,
    Url,
)
from crawld.model.tasks import Fault, Overlap, Page, Result
from crawld.parse import charset, compression, media, not_found
from crawld.parse.embeds import references
from crawld.rules import own_text, page_kinds, polls, priorities, robots, software
from crawld.store import damage
from crawld.workers import page_reader

log = structlog.get_logger()

_UNDECIDED = Fault(Reason.UNDECIDED, "the end of the run decides whether this response is the page")
_PAGE_FOR_AN_ASSET = Fault(Reason.SOFT_404, "the response is a page, and not the embedded file")


class PageRecorder:
    """Owns what it has looked up for the pages of one batch."""

    def __init__(self, writer: JobWriter, admission: Admission) -> None:
        self._writer = writer
        self._job = writer.job
        self._admission = admission
        self._known_hashes: dict[int, int] = {}  # with the last run that saw each
        self._placeholder_hashes: set[int] = set()  # the similarity hashes that pages with a copy have turned into

    def load_text_hashes(self, text_hashes: set[int]) -> None:
        if text_hashes:
            self._known_hashes = self._writer.tx.known_text_hashes(self._job.id, text_hashes)

    def load_placeholder_hashes(self, results: list[Result]) -> None:
        if results and self._job.is_recrawling:
            similarity_hashes = {
                confirmation.overlap_of(None, result, result.page).similarity_hash for result in results if result.page
            }
            self._placeholder_hashes = self._writer.tx.shared_similarity_hashes(self._job.id, similarity_hashes)

    def record_same_bytes(self, row: Url, result: Result, variant: int) -> None:
        self._confirm(row, confirmation.validators_of(result)._replace(content_hash=row.content_hash), variant)
        self._admission.stored_links(row)

    def record_not_modified(self, row: Url, result: Result, copy: Response) -> None:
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

    def record_page(self, finished: Finished, row: Url, result: Result, page: Page, *, had_no_page: bool) -> None:
        writer, copy = self._writer, self._writer.response(row.version)
        if row.sitemap:  # it is none, so it must pass the rules for pages
            row.sitemap = False
            if fault := writer.url_filter.refusal(row, writer.now):
                writer.skip(row, fault)
                return
        change, is_stored = confirmation.classify_change(copy, page, finished.is_alike)
        row.traits &= ~SAME_VALIDATORS
        if change == "changed" and confirmation.has_the_same_validators(row, result):
            row.traits |= SAME_VALIDATORS
            writer.counts["same_validators"] += 1
        if page.watched:
            writer.tx.save_poll(Poll(self._job.id, polls.key_of(row.url), watched=page.watched), "watched")
        # What is no change may yet have lost the text that the job does not watch.
        may_be_a_loss = bool(change or (is_stored and finished.is_alike and result.overlap))
        overlap = (
            confirmation.overlap_of(copy, result, page) if may_be_a_loss and self._job.is_recrawling else outline.EDIT
        )
        page.edits = page.edits if change else NO_EDITS
        if may_be_a_loss and page.placeholder and (copy is None or own_text.is_lost_to(overlap, page.placeholder)):
            failures.fail(writer, row, result, not_found.PLACEHOLDER)
            return
        is_placeholder = change == "new" and overlap.similarity_hash in self._placeholder_hashes
        if not is_placeholder:
            self._learn_from(row, page)
        if fault := confirmation.withheld(self._job, row, page):
            row.clear_validators()  # a 304 would not say whether this still holds
            writer.skip(row, fault)
            if row.version is None and row.traits & DAMAGED:
                writer.replace_damaged(row, writer.response(row.response), page)
                row.response, row.traits = None, row.traits & ~DAMAGED
            writer.keep_unless_same(row, result, with_body=False)
        elif row.traits & DAMAGED:
            self._store_anew(row, result, page, finished.variant)
        elif may_be_a_loss and (kind := "newcomer" if is_placeholder else self._review_kind(row, overlap, had_no_page)):
            self._await_review(row, result, kind, overlap)
            row.variant = finished.variant
        else:
            self._confirm(row, confirmation.validators_of(result), finished.variant, changed=change is not None)
            if is_stored:
                row.version = writer.log(row, change)
                writer.keep(row, row.version, result)
            elif copy and (copy.links, copy.nofollow, copy.canonical) != (leads := _where_it_leads(page)):
                copy.links, copy.nofollow, copy.canonical = leads
                writer.revise(copy)
            row.detail = page.remark
            log.debug("page_fetched", job=self._job.name, url=row.url, change=change)

    def record_asset(self, row: Url, result: Result, page: Page, variant: int) -> None:
        writer, copy = self._writer, self._writer.response(row.version)
        if references.is_page_in_its_place(row.url, page.content_type, copy.content_type if copy else None):
            failures.fail(writer, row, result, _PAGE_FOR_AN_ASSET)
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
        page.edits = NO_EDITS if copy and not change and damage.has_an_intact_record(row, copy) else None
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
        if not confirmation.withheld(job, row, page):
            self._admission.assets.collect(row, page.assets)
        if page.rendering and page.kind:
            job.record.rendered_kinds = page_kinds.noted(job.record.rendered_kinds, page.kind, job.record.last_run)
        if (name := software.named_by(page.software)) and name not in job.record.software:
            job.record.software = [*job.record.software, name]
        if page.feeds and len(job.record.feeds) < EXAMPLES:
            job.record.feeds = list(dict.fromkeys([*job.record.feeds, *page.feeds]))[:EXAMPLES]

    def _review_kind(self, row: Url, overlap: Overlap, had_no_page: bool) -> PendingKind | None:
        """Why a page that is new or changed must wait for the end of the run, if it must."""
        job, run = self._job, self._writer.run()
        if not (job.settings.hold_back and job.is_recrawling):
            return None
        if row.version is not None:
            return "blank" if overlap.is_blank else None if overlap.is_edit else "replaced"
        # Until a site has confirmed one copy, it may be answering every URL with a placeholder.
        if row.site <= run.known_sites:
            is_unproven = row.site not in self._writer.seen_cache.proven_sites
        else:  # a new site is as doubtful as the page that led to it
            is_unproven = (referrer := self._writer.row(row.referrer)) is not None and referrer.pending == "newcomer"
        is_in_turn = run.is_full and not (row.priority == priorities.URGENT and row.hinted_at)
        return "newcomer" if row.pending or (is_in_turn and (is_unproven or had_no_page)) else None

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
            self._writer.seen_cache.proven_sites[row.site] = True
        confirmation.confirm(self._writer, row, validators, UrlStep.CONFIRM, changed=changed)
        row.variant = variant


def _where_it_leads(page: Page) -> tuple[bytes | None, bool, str]:
    return page.compressed_links, page.nofollow, page.canonical


def _names_another_type(result: Result, copy: Response) -> bool:
    """Of a 304. Many servers put a bare text/html on every response that has no body."""
    kind, label = media.declared_type(result)
    if not kind or (kind, label) == ("text/html", None):
        return False
    encoding = charset.encoding_named(label)
    return kind != copy.content_type or (None not in (encoding, copy.encoding) and encoding != copy.encoding)
