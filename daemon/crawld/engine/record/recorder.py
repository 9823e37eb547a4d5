"""Turns what fetching has finished into outcomes, versions, changes and new URLs, within one transaction."""

import math
from collections.abc import Sequence
from functools import partial

from crawld.engine.deferred_writes import DeferredWrite
from crawld.engine.events import LoginWallsMet, UrlsFirst
from crawld.engine.record import (
    confirmation,
    deferred,
    exchanges,
    failures,
    redirects,
    shared_commits,
    sitemaps,
    urgent,
)
from crawld.engine.record.admission import Admission
from crawld.engine.record.finished import Finished
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.record.login_walls import ONLY_A_WALL, Walls
from crawld.engine.record.pages import PageRecorder
from crawld.model.lifecycles import UrlStep
from crawld.model.reasons import Reason
from crawld.model.records import (
    LOGIN_FORM,
    SEED_GIVEN,
    UNSCREENED,
    Url,
)
from crawld.model.tasks import CRASHED, Fault, Page, Refusal, Result, Sitemap
from crawld.parse import not_found
from crawld.rules import scope

_SHARED_LINKS_A_PAGE = 200  # only the leader takes up deferred links, so other nodes defer few


class Recorder:
    """Records one job's part of a batch, and hands each result to the module for its kind."""

    def __init__(self, writer: JobWriter) -> None:
        self._writer = writer
        self._job = writer.job
        self._admission = Admission(writer)
        self._walls = Walls(writer, self._admission)
        self._pages = PageRecorder(writer, self._admission)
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
                response_before, is_outdated = row.response, urgent.is_outdated(row, finished.sent_at)
                self._record_result(finished, row, finished.result)
                exchanges.keep(writer, row, finished.result, response_before)
                if is_outdated:
                    urgent.ask_again(writer, row)
            elif finished.refusal:
                self._record_refusal(row, finished.refusal)
            self._admission.assets.keep_if_embedded(row)
            if row.outcome in ("ok", "undecided") and not row.asset:
                room -= 1
            writer.note_progress()
        self._admission.finish()
        urgent.follow(writer, rows.values())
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
                    self._pages.load_text_hashes,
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
                partial(self._pages.load_placeholder_hashes, results if newcomers else []),
            ]
        )
        return {row.id: row for row in rows}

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
        if row.traits & UNSCREENED:
            scope.note_follow_only(row, result.is_follow_only)
        if result.page and not result.unchanged:
            confirmation.note_traits(row, result.page)
        if result.page and result.page.repeats_its_path and self._is_served_at_any_depth(row, result.page):
            result.fault, result.page = not_found.AT_ANY_DEPTH, None
        if result.lack and not confirmation.is_unchanged(copy, result, finished.is_alike):
            result.fault, result.page, result.location = result.lack, None, None
        elif result.lack and result.page:  # it reads the same, and the copy was made with all its parts
            result.page.is_noise = True
        if not result.fault and self._is_only_a_wall(row, result):
            writer.drop_pending(row)
            writer.skip(row, ONLY_A_WALL)
            return
        match result:
            case Result(fault=Fault()):
                failures.record_failure(writer, row, result)
            case Result(suspicion=Fault()):
                failures.record_suspect(writer, self._walls, row, result)
            case Result(status=304) if copy:
                self._pages.record_not_modified(row, result, copy)
            case Result(status=304) if row.sitemap and (row.etag or row.last_modified):
                sitemaps.record_not_modified(writer, self._admission, row)
            case Result(unchanged=True) if copy:
                self._pages.record_same_bytes(row, result, finished.variant)
            case Result(unchanged=True):  # its copy was withdrawn while the request was out
                writer.queue(row)
            case Result(may_test_cookies=True) if row.attempts == 1:  # with its cookie, the URL may give the page
                writer.settle(row, UrlStep.RETRY)
            case Result(location=str()):
                target = redirects.record_redirect(writer, self._admission, self._walls, row, result)
                if target and self._job.has_credentials:
                    self._first.append(target)  # so that an ended session is noticed before all its URLs are spent
            case Result(page=Page() as page) if row.asset:
                self._pages.record_asset(row, result, page, finished.variant)
            case Result(page=Page() as page):
                self._pages.record_page(finished, row, result, page, had_no_page=had_no_page)
            case Result(sitemap=Sitemap() as sitemap):
                sitemaps.record(writer, self._admission, row, result, sitemap)
            case _:  # a status that is no success
                failures.record_failure(writer, row, result)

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


def _is_queued(row: Url) -> bool:
    return row.outcome == "queued"
