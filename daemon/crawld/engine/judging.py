"""Judges a job's doubts when a run has nothing left to fetch: each is believed, or held back."""

from collections.abc import Iterator

import structlog

from crawld.content import likeness
from crawld.engine import scoping, versions
from crawld.engine.admission import NOT_DUE, Admission
from crawld.engine.crawl import Crawl
from crawld.engine.job import ActiveJob
from crawld.engine.ledger import Ledger
from crawld.model.records import Doubt, DoubtKind, Url
from crawld.model.tasks import Fault
from crawld.rules import answers, holding, sessions, traps
from crawld.rules.holding import Crowd

log = structlog.get_logger()

_STEP = 500
_SITES_A_STEP = 100
_NOWHERE = 2  # the likeness of redirects that end in no page
_REMOVED_AS: dict[DoubtKind, str] = {
    "forbidden": "forbidden",
    "noindex": "noindex",
    "unwanted": "excluded",
    "unlisted": "excluded",
    "unscoped": "excluded",
}
_CANCELLED = Fault("cancelled", "the run was cancelled before it could tell whether this answer is the page")


def _batches(crawl: Crawl, job: ActiveJob) -> Iterator[list[tuple[Url, Doubt]]]:
    """The job's doubts with their rows, each batch in the ledger of the transaction that is open then."""
    after = 0
    while found := crawl.store.doubts_after(job.id, after, _STEP):
        after, ledger = found[-1].url, crawl.ledger(job)
        rows = ledger.load([doubt.url for doubt in found]).values()
        ledger.load_doubts(rows)
        yield [(row, doubt) for row in rows if (doubt := ledger.doubt_of(row))]


def judge(crawl: Crawl, job: ActiveJob) -> Iterator[None]:
    """A chore. All holds are marked before anything is believed, so a restart comes to the same result."""
    for batch in _batches(crawl, job):
        for row, doubt in batch:
            if doubt.kind == "redirected" and doubt.is_fresh:
                _follow_to_its_end(crawl.ledger(job), row, doubt)
        yield
    yield from _mark_mass_losses(crawl, job)
    is_too_early = job.run is not None and job.run.ending == "cancelled" and _answered(crawl, job) < holding.FEWEST
    for newcomers in (False, True):  # they share the fate of the others
        for batch in _batches(crawl, job):
            court = _Court(crawl.ledger(job))
            for row, doubt in batch:
                if (doubt.kind == "newcomer") == newcomers:
                    court.judge(row, doubt, is_too_early=is_too_early)
            court.finish()
            yield


def accept(crawl: Crawl, job: ActiveJob) -> Iterator[int]:
    """Believes all that is held back. Each step yields how many pages that was."""
    for batch in _batches(crawl, job):
        court = _Court(crawl.ledger(job))
        held = [(row, doubt) for row, doubt in batch if doubt.is_held]
        count = sum(doubt.kind != "newcomer" for _, doubt in held)
        for row, doubt in held:
            if row.outcome == "queued":  # it is about to be asked for, and is believed if it says the same
                doubt.since = 0.0
            else:
                court.believe(row, doubt)
        court.finish()
        yield count


def _follow_to_its_end(ledger: Ledger, row: Url, doubt: Doubt) -> None:
    """Redirects are alike by where their chains end, which is known only now."""
    *_, end = Admission(ledger).chain(row)
    # A site that moves for good takes its seeds along, and they bring the new place into the scope.
    may_come_in = end.reason == "out_of_scope" and row.status in answers.PERMANENT_REDIRECTS
    if end.outcome in ("failed", "gone", "suspect", "redirect", "skipped") and not may_come_in:
        doubt.likeness = _NOWHERE
        return
    doubt.likeness = traps.mark(sessions.place(end.url, row.url))
    if (arrival := ledger.doubt_of(end)) and arrival.kind == "newcomer" and arrival.answer:
        old, new = (ledger.store.answer(seq) for seq in (row.version, arrival.answer))
        if old and new and old.title != new.title:  # many URLs may lead to as many copies of one stand-in
            doubt.likeness, doubt.own = arrival.likeness, likeness.kept_numbers(old.title or "", new.title or "")


def _answered(crawl: Crawl, job: ActiveJob) -> int:
    """How many of the job's pages the run has heard of."""
    confirmed = job.totals.ok - job.totals.reasons.get("ok", {}).get(NOT_DUE, 0)
    return confirmed + crawl.store.count_doubted_pages(job.id, job.record.full_run)


def _mark_mass_losses(crawl: Crawl, job: ActiveJob) -> Iterator[None]:
    store, since = crawl.store, job.record.full_run

    def mark(site: int | None, crowds: list[Crowd], answered: int) -> None:
        for crowd in holding.to_hold(crowds, answered):
            newly_held = store.hold_back(job.id, site, crowd.kind, crowd.likeness)
            if newly_held and site and crowd.kind == "missing" and job.settings.hold_back:
                log.warning("gone_held_back", job=job.name, origin=store.sites([site])[0].origin, pages=newly_held)

    # A proxy or a captive portal can do to a list of many small sites what a bad deploy does to one.
    mark(None, [Crowd(*row) for row in store.crowds(job.id, None, since, holding.FEWEST)], _answered(crawl, job))
    for index, site in enumerate(store.doubted_sites(job.id, since, holding.FEWEST_ON_A_SMALL_SITE), 1):
        mark(site, [Crowd(*row) for row in store.crowds(job.id, site, since)], store.count_answered_pages(site, since))
        if index % _SITES_A_STEP == 0:
            yield
    yield


class _Court:
    """Decides the doubts of one transaction, and carries that out."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._job = ledger.job
        self._admission = Admission(ledger)

    def finish(self) -> None:
        self._admission.finish()

    def judge(self, row: Url, doubt: Doubt, *, is_too_early: bool) -> None:
        if doubt.kind == "newcomer" and doubt.run < self._job.record.full_run:  # it left with the bad night
            self._ledger.end_doubt(row)
        elif not doubt.is_fresh:
            pass
        elif self._must_hold(row, doubt):
            self._hold(row, doubt)
        elif is_too_early and not doubt.is_held and row.outcome == "undecided":
            self._ledger.end_doubt(row)
            self._ledger.settle(row, "skipped", _CANCELLED)
        else:
            self.believe(row, doubt)

    def _must_hold(self, row: Url, doubt: Doubt) -> bool:
        if not self._job.settings.hold_back:
            return False
        if doubt.kind == "newcomer":
            return self._came_with_a_held_page(row, doubt)
        doubt.is_held = doubt.is_held or doubt.kind in holding.ALWAYS_HELD or self._is_seed_led_astray(row, doubt)
        return doubt.is_held and not holding.has_lasted(doubt, self._ledger.now)

    def _came_with_a_held_page(self, row: Url, doubt: Doubt) -> bool:
        ledger = self._ledger
        if doubt.likeness and ledger.store.shared_likenesses(self._job.id, [doubt.likeness], held=True):
            return True
        referrer = ledger.load([row.referrer]).get(row.referrer) if row.referrer else None
        its_doubt = ledger.doubt_of(referrer) if referrer else None
        if its_doubt is None or not its_doubt.is_held:
            return False
        return its_doubt.kind in ("replaced", "blank", "redirected", "newcomer")

    def _is_seed_led_astray(self, row: Url, doubt: Doubt) -> bool:
        """A temporary redirect must not bring a whole other site into a crawl that had one already."""
        if doubt.kind != "redirected" or not row.seed or row.status in answers.PERMANENT_REDIRECTS:
            return False
        *_, end = self._admission.chain(row)
        if end.doubt == "unscoped":  # it leads back to where it did before
            return False
        return self._job.settings.max_depth != 0 and not scoping.covers(self._ledger.store, self._job, end.url)

    def _hold(self, row: Url, doubt: Doubt) -> None:
        doubt.is_held, doubt.is_fresh = True, False
        fault = Fault("held_back", holding.explanation(doubt))
        if doubt.kind == "newcomer":
            if row.outcome == "undecided":
                self._ledger.settle(row, "skipped", fault)
            return
        self._ledger.counts["held_back"] += 1
        if row.outcome in ("undecided", "failed"):
            self._ledger.settle(row, "failed", fault)

    def believe(self, row: Url, doubt: Doubt) -> None:
        ledger = self._ledger
        ledger.run()
        if doubt.is_held and (copy := ledger.store.answer(row.version)):
            copy.is_pinned = True
            ledger.revise(copy)
        if doubt.kind == "missing":
            status = row.status if row.status in answers.MISSING else 404
            ledger.settle(row, "gone", answers.fault_of_status(status))
            ledger.withdraw(row, "gone")
        elif doubt.kind == "redirected":
            self._believe_redirect(row, doubt)
        elif doubt.kind in _REMOVED_AS:
            ledger.withdraw(row, "removed", reason=_REMOVED_AS[doubt.kind])
        elif doubt.answer:
            self._believe_page(row, doubt)
        ledger.end_doubt(row)
        self._admission.pass_on(row)

    def _believe_page(self, row: Url, doubt: Doubt) -> None:
        ledger = self._ledger
        answer = ledger.store.answer(doubt.answer)
        assert answer
        versions.confirm(ledger, row, versions.Validators(doubt.digest, doubt.etag, doubt.last_modified), changed=True)
        row.version = ledger.log(row, "new" if row.version is None else "changed")
        row.fetched_at, row.status = answer.fetched_at, answer.status
        ledger.keep_believed(row, row.version, answer)
        self._admission.stored_links(row)

    def _believe_redirect(self, row: Url, doubt: Doubt) -> None:
        ledger = self._ledger
        answer, target = ledger.store.answer(doubt.answer), ledger.target_of(row)
        if target is None:  # it was purged
            return
        ledger.settle(row, "redirect")
        # A temporary redirect leaves the copy alone, unless it has outlasted being held back or is back in force.
        is_for_good = doubt.is_held or row.status in answers.PERMANENT_REDIRECTS or target.doubt == "unscoped"
        has_moved = row.version is not None and is_for_good
        if has_moved or answer:
            seq = ledger.log(row, "moved" if has_moved else None, final_url=target.url)
            if answer:
                ledger.keep_believed(row, seq, answer)
        if has_moved:
            ledger.drop_copy(row)
        if row.seed and doubt.former_target not in (None, target.id):
            self._job.record.narrowed = True
