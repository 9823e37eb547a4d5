"""Judges a job's doubts when a run has nothing left to fetch: each is believed, or held back."""

from collections import defaultdict
from functools import partial

import structlog
from msgspec.structs import astuple, replace

from crawld.content import missing, outline
from crawld.engine.recording import versions
from crawld.engine.recording.admission import Admission
from crawld.engine.recording.ledger import Ledger
from crawld.engine.runs.chores import ALONE, Steps
from crawld.features.holdback import measuring, placeholders
from crawld.model.lifecycles import UrlStep
from crawld.model.reasons import CONSEQUENCES, Reason
from crawld.model.records import SEED_REDIRECT, UNLINKED, Doubt, Url
from crawld.model.tasks import Fault
from crawld.rules import answers, holding, own_text, sessions, traps
from crawld.rules.holding import Crowd, Size

log = structlog.get_logger()

_STEP = 500
_SITES_A_STEP = 100
_NOWHERE = 2  # the likeness of redirects that end in no page
_REMOVED_AS = {each.doubted_as: each.removed_as for each in CONSEQUENCES.values() if each.doubted_as}
_REMOVED_AS["unlisted"] = _REMOVED_AS["unscoped"]
_CANCELLED = Fault(Reason.CANCELLED, "the run was cancelled before it could tell whether this answer is the page")
# A bad night may begin with these, and the next run believes or drops them as it does any that were held back.
_HELD_IF_TOO_EARLY = ("missing", "forbidden", "noindex", "unwanted")


def _doubts_after(ledger: Ledger, url: int) -> list[Doubt]:
    return ledger.tx.doubts_after(ledger.job.id, url, _STEP)


def _with_rows(ledger: Ledger, found: list[Doubt]) -> list[tuple[Url, Doubt]]:
    """As the ledger's own objects."""
    rows = ledger.load([doubt.url for doubt in found]).values()
    seqs = [*(doubt.answer for doubt in found), *(row.version for row in rows)]
    ledger.tx.db.together([partial(ledger.load_doubts, rows), partial(ledger.load_answers, seqs)])
    return [(row, doubt) for row in rows if (doubt := ledger.doubt_of(row))]


def _fresh_redirects(found: list[Doubt]) -> list[Doubt]:
    return [doubt for doubt in found if doubt.kind == "redirected" and doubt.is_fresh]


def judge_fresh_doubts(ledger: Ledger) -> Steps[Ledger | None]:
    """A closing step. What it believes can bring more to fetch."""
    if not ledger.tx.has_fresh_doubts(ledger.job.id):
        return ledger
    yield from _judge(ledger)
    return None


def _judge(ledger: Ledger) -> Steps[None]:
    """All holds are marked before anything is believed, so a restart comes to the same result."""
    ledger, moving = yield from _find_moving_seeds(ledger)
    after = 0
    while found := _doubts_after(ledger, after):
        for row, doubt in _with_rows(ledger, _fresh_redirects(found)):
            _follow_to_its_end(ledger, row, doubt, may_move=bool(moving))
        after = found[-1].url
        ledger = yield ALONE
    ledger = yield from measuring.measure(ledger)
    ledger = yield from placeholders.find_in_new_template(ledger)
    ledger = yield from _mark_mass_losses(ledger)
    if moving and (yield from _look_at_new_places(ledger, moving)):
        return
    ledger = yield ALONE
    is_too_early = ledger.run().ending in ("cancelled", "max_duration") and _answered(ledger) < holding.FEWEST
    for newcomers in (False, True):  # they share the fate of the others
        after = 0
        while found := _doubts_after(ledger, after):
            court = _Court(ledger)
            its_turn = [doubt for doubt in found if (doubt.kind == "newcomer") == newcomers]
            for row, doubt in _with_rows(ledger, its_turn):
                court.judge(row, doubt, is_too_early=is_too_early)
            court.finish()
            after = found[-1].url
            ledger = yield ALONE


def accept(ledger: Ledger) -> Steps[int]:
    """A chore: believes all that is held back. Its value is how many pages that was."""
    after = accepted = 0
    while found := _doubts_after(ledger, after):
        court = _Court(ledger)
        held = _with_rows(ledger, [doubt for doubt in found if doubt.is_held])
        accepted += sum(doubt.kind != "newcomer" for _, doubt in held)
        for row, doubt in held:
            if row.outcome == "queued":  # it is about to be asked for, and is believed if it says the same
                doubt.since = 0.0
            else:
                court.believe(row, doubt)
        court.finish()
        after = found[-1].url
        ledger = yield ALONE
    return accepted


def _find_moving_seeds(ledger: Ledger) -> Steps[tuple[Ledger, list[int]]]:
    """Those that have begun to redirect for good to a place that the scope keeps the run from looking at."""
    after, moving = 0, []
    while not ledger.run().ending and (found := _doubts_after(ledger, after)):
        for row, _ in _with_rows(ledger, _fresh_redirects(found)):
            if row.seed and row.status in answers.PERMANENT_REDIRECTS:
                *_, end = Admission(ledger).chain(row)
                moving += [row.id] if end.reason == Reason.OUT_OF_SCOPE and not end.seed else []
        after = found[-1].url
        ledger = yield ALONE
    return ledger, moving


def _look_at_new_places(ledger: Ledger, moving: list[int]) -> Steps[bool]:
    """A move is believed only when the pages are there, so the scope opens on trial. True if it has."""
    has_opened = False
    for start in range(0, len(moving), _STEP):
        admission = Admission(ledger)
        for row in ledger.load(moving[start : start + _STEP]).values():
            if (doubt := ledger.doubt_of(row)) and not doubt.is_held:
                admission.make_seeds(list(admission.chain(row))[1:])
                has_opened = True
        admission.finish()
        ledger = yield ALONE
    return has_opened


def _follow_to_its_end(ledger: Ledger, row: Url, doubt: Doubt, *, may_move: bool) -> None:
    """Redirects are alike by where their chains end, which is known only now."""
    *_, end = Admission(ledger).chain(row)
    # A site that moves for good takes its seeds along, and they bring the new place into the scope.
    may_come_in = may_move and end.reason == Reason.OUT_OF_SCOPE and row.status in answers.PERMANENT_REDIRECTS
    if end.outcome in ("failed", "gone", "suspect", "redirect", "skipped") and not may_come_in:
        doubt.likeness = _NOWHERE
        return
    doubt.likeness = traps.mark(sessions.place(end.url, row.url))
    if (arrival := ledger.doubt_of(end)) and arrival.kind == "newcomer" and arrival.answer:
        old, new = (ledger.answer(seq) for seq in (row.version, arrival.answer))
        if old and new and old.title != new.title:  # many URLs may lead to as many copies of one stand-in
            doubt.likeness, doubt.own = arrival.likeness, outline.kept_numbers(old.title or "", new.title or "")


def _answered(ledger: Ledger) -> int:
    """How many of the job's pages the run has heard of."""
    job = ledger.job
    confirmed = job.totals.ok - job.totals.reasons.get("ok", {}).get(Reason.NOT_DUE, 0)
    return confirmed + ledger.tx.count_doubted_pages(job.id, job.record.full_run)


def _mark_mass_losses(ledger: Ledger) -> Steps[Ledger]:
    job, since = ledger.job, ledger.job.record.full_run
    _mark(ledger, None, holding.to_hold_across_origins(_crowds(ledger, None), _answered(ledger)))
    # In a list, one URL of an origin is a page and not a whole site.
    is_a_list = job.settings.max_depth == 0 and job.totals.pages > 1
    sites = ledger.tx.doubted_sites(job.id, since, 2 if is_a_list else 1)
    for start in range(0, len(sites), _SITES_A_STEP):
        some = sites[start : start + _SITES_A_STEP]
        crowds = ledger.tx.db.together(partial(_to_hold, ledger, site) for site in some)
        for site, to_hold in zip(some, crowds, strict=True):
            _mark(ledger, site, to_hold)
        ledger = yield ALONE
    return (yield ALONE)


def _crowds(ledger: Ledger, site: int | None) -> list[Crowd]:
    """On one site, or those that span many."""
    job = ledger.job
    return [Crowd(*row) for row in ledger.tx.crowds(job.id, site, job.record.full_run, 1 if site else holding.FEWEST)]


def _to_hold(ledger: Ledger, site: int) -> list[Crowd]:
    size = Size(*ledger.tx.count_pages_of_site(site, ledger.job.record.full_run))
    return holding.to_hold(_crowds(ledger, site), size)


def _mark(ledger: Ledger, site: int | None, to_hold: list[Crowd]) -> None:
    job = ledger.job
    for crowd in to_hold:
        newly_held = ledger.tx.hold_back(job.id, site, crowd.kind, crowd.key)
        if newly_held and site and crowd.kind == "missing" and job.settings.hold_back:
            log.warning("gone_held_back", job=job.name, origin=ledger.tx.sites([site])[0].origin, pages=newly_held)


class _Court:
    """Decides the doubts of one transaction, and carries that out."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._job = ledger.job
        self._admission = Admission(ledger)
        self._placeholders: defaultdict[int, list[tuple[Url, Doubt]]] = defaultdict(list)  # to be accepted, by crowd

    def finish(self) -> None:
        for pages in self._placeholders.values():
            is_known = placeholders.learn(self._ledger, pages)
            for row, doubt in pages:
                if is_known:
                    row.reason, row.detail, row.subject, row.misses = *astuple(missing.PLACEHOLDER), 1
                self._carry_out(row, replace(doubt, kind="missing") if is_known else doubt)
        self._admission.finish()

    def judge(self, row: Url, doubt: Doubt, *, is_too_early: bool) -> None:
        if doubt.kind == "newcomer" and doubt.run < self._job.record.full_run:  # it left with the bad night
            self._ledger.end_doubt(row)
        elif row.outcome == "queued":  # it was asked for again meanwhile, and its answer will be judged
            doubt.is_fresh = False
        elif not doubt.is_fresh:
            pass
        elif self._must_hold(row, doubt, is_too_early=is_too_early):
            self._hold(row, doubt)
        elif is_too_early and self._is_dropped_by_a_cancel(row, doubt):
            self._ledger.end_doubt(row)
            self._ledger.settle(row, UrlStep.SKIP, _CANCELLED)
        else:
            self.believe(row, doubt)

    def _is_dropped_by_a_cancel(self, row: Url, doubt: Doubt) -> bool:
        """Not by `max_duration`, which may end every run as early, so that no change would ever be believed."""
        return self._ledger.run().ending == "cancelled" and not doubt.is_held and row.outcome == "undecided"

    def _must_hold(self, row: Url, doubt: Doubt, *, is_too_early: bool) -> bool:
        if not self._job.settings.hold_back:
            return False
        if doubt.kind == "newcomer":
            return self._came_with_a_held_page(row, doubt)
        doubt.is_held = doubt.is_held or (is_too_early and doubt.kind in _HELD_IF_TOO_EARLY)
        doubt.is_held = doubt.is_held or doubt.kind in holding.ALWAYS_HELD or self._is_seed_led_astray(row, doubt)
        return doubt.is_held and not holding.has_lasted(doubt, self._ledger.now)

    def _came_with_a_held_page(self, row: Url, doubt: Doubt) -> bool:
        ledger = self._ledger
        if doubt.likeness and ledger.tx.shared_likenesses(self._job.id, [doubt.likeness], only_held=True):
            return True
        referrer = ledger.row(row.referrer)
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
        return self._job.settings.max_depth != 0 and not self._ledger.gate.covers(end.url)

    def _hold(self, row: Url, doubt: Doubt) -> None:
        doubt.is_held, doubt.is_fresh = True, False
        fault = Fault(Reason.HELD_BACK, holding.explanation(doubt))
        if doubt.kind == "newcomer":
            if row.outcome == "undecided":
                self._ledger.settle(row, UrlStep.SKIP, fault)
            return
        self._ledger.counts["held_back"] += 1
        if doubt.kind == "redirected" and row.seed and (target := self._ledger.row(row.target)):
            self._job.record.narrowed |= target.seed == SEED_REDIRECT  # what was opened on trial is closed again
        if row.outcome in ("undecided", "failed"):
            self._ledger.settle(row, UrlStep.HOLD_BACK, fault)

    def believe(self, row: Url, doubt: Doubt) -> None:
        if doubt.is_held and doubt.kind == "replaced" and doubt.crowd and doubt.crowd >= own_text.BARE:
            self._placeholders[doubt.crowd].append((row, doubt))
        else:
            self._carry_out(row, doubt)

    def _carry_out(self, row: Url, doubt: Doubt) -> None:
        ledger = self._ledger
        ledger.run()
        if doubt.is_held and (copy := ledger.answer(row.version)):
            copy.is_pinned = True
            ledger.revise(copy)
        if doubt.kind == "missing":
            status = row.status if row.status in answers.MISSING else 404
            is_soft = row.reason == Reason.SOFT_404
            fault = (
                Fault(Reason.SOFT_404, row.detail or "", row.subject) if is_soft else answers.fault_of_status(status)
            )
            ledger.settle(row, UrlStep.BELIEVE_MISSING, fault)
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
        answer = ledger.answer(doubt.answer)
        assert answer
        validators = versions.Validators(doubt.digest, doubt.etag, doubt.last_modified, doubt.content_hash)
        versions.confirm(ledger, row, validators, UrlStep.BELIEVE_PAGE, changed=True)
        row.version = ledger.log(row, "new" if row.version is None else "changed")
        row.fetched_at, row.status = answer.fetched_at, answer.status
        ledger.keep_believed(row, row.version, answer)
        self._admission.stored_links(row)

    def _believe_redirect(self, row: Url, doubt: Doubt) -> None:
        ledger = self._ledger
        answer, target = ledger.answer(doubt.answer), ledger.row(row.target)
        if target is None:  # it was purged
            return
        ledger.settle(row, UrlStep.BELIEVE_REDIRECT)
        # A temporary redirect leaves the copy alone, unless it has lasted or is back in force.
        is_for_good = doubt.is_held or row.status in answers.PERMANENT_REDIRECTS or target.doubt == "unscoped"
        is_for_good |= bool(row.traits & UNLINKED)  # the site itself no longer links to it
        if doubt.former_target and row.stale_since:
            is_for_good |= holding.is_long_enough("redirected", ledger.now - row.stale_since)
        has_moved = row.version is not None and is_for_good
        if has_moved or answer:
            seq = ledger.log(row, "moved" if has_moved else None, final_url=target.url)
            if answer:
                ledger.keep_believed(row, seq, answer)
        if has_moved:
            ledger.drop_copy(row)
        if row.seed and doubt.former_target not in (None, target.id):
            self._job.record.narrowed = True
