"""Reviews a job's pending changes when a run has nothing left to fetch: each is accepted, or held back."""

from collections import defaultdict
from functools import partial

import structlog
from msgspec.structs import astuple, replace

from crawld.compare import outline
from crawld.engine.record import confirmation
from crawld.engine.record.admission import Admission
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.background import EXCLUSIVE, Steps
from crawld.features.holdback import known_placeholders, text_loss
from crawld.model.lifecycles import UrlStep
from crawld.model.reasons import CONSEQUENCES, Reason
from crawld.model.records import SEED_REDIRECT, UNLINKED, Change, PendingChange, Url
from crawld.model.tasks import Fault
from crawld.parse import not_found
from crawld.rules import holds, own_text, results, sessions, traps
from crawld.rules.holds import LossGroup, Size

log = structlog.get_logger()

_STEP = 500
_SITES_A_STEP = 100
_NOWHERE = 2  # the similarity hash of redirects that end in no page
_REMOVED_AS = {each.pending_as: each.removed_as for each in CONSEQUENCES.values() if each.pending_as}
_REMOVED_AS["unlisted"] = _REMOVED_AS["unscoped"]
_CANCELLED = Fault(Reason.CANCELLED, "the run was cancelled before it could tell whether this response is the page")
# A bad night may begin with these, and the next run accepts or drops them as it does any that were held back.
_HELD_IF_TOO_EARLY = ("missing", "forbidden", "noindex", "unwanted")


def _pending_changes_after(writer: JobWriter, url: int) -> list[PendingChange]:
    return writer.tx.pending_changes_after(writer.job.id, url, _STEP)


def _with_rows(writer: JobWriter, found: list[PendingChange]) -> list[tuple[Url, PendingChange]]:
    """As the job writer's own objects."""
    rows = writer.load([pending.url for pending in found]).values()
    seqs = [*(pending.response for pending in found), *(row.version for row in rows)]
    writer.tx.together([partial(writer.load_pending_changes, rows), partial(writer.load_responses, seqs)])
    return [(row, pending) for row in rows if (pending := writer.pending_of(row))]


def _fresh_redirects(found: list[PendingChange]) -> list[PendingChange]:
    return [pending for pending in found if pending.kind == "redirected" and pending.is_fresh]


def review_pending_changes(writer: JobWriter) -> Steps[JobWriter | None]:
    """A closing step. What it accepts can bring more to fetch."""
    if not writer.tx.has_fresh_pending_changes(writer.job.id):
        return writer
    yield from _review(writer)
    return None


def _review(writer: JobWriter) -> Steps[None]:
    """All holds are marked before anything is accepted, so a restart comes to the same result."""
    writer, moving = yield from _find_moving_seeds(writer)
    after = 0
    while found := _pending_changes_after(writer, after):
        for row, pending in _with_rows(writer, _fresh_redirects(found)):
            _follow_to_its_end(writer, row, pending, may_move=bool(moving))
        after = found[-1].url
        writer = yield EXCLUSIVE
    writer = yield from text_loss.measure(writer)
    writer = yield from known_placeholders.find_in_new_template(writer)
    writer = yield from _mark_mass_losses(writer)
    if moving and (yield from _look_at_new_places(writer, moving)):
        return
    writer = yield EXCLUSIVE
    is_too_early = writer.run().ending in ("cancelled", "max_duration") and _answered(writer) < holds.FEWEST
    for newcomers in (False, True):  # they share the fate of the others
        after = 0
        while found := _pending_changes_after(writer, after):
            reviewer = _Reviewer(writer)
            its_turn = [pending for pending in found if (pending.kind == "newcomer") == newcomers]
            for row, pending in _with_rows(writer, its_turn):
                reviewer.decide(row, pending, is_too_early=is_too_early)
            reviewer.finish()
            after = found[-1].url
            writer = yield EXCLUSIVE


def accept(kind: str | None, writer: JobWriter) -> Steps[int]:
    """A background task: accepts what is held back, of one kind or of all. Its value is how many pages that was."""
    after = accepted = 0
    while found := _pending_changes_after(writer, after):
        reviewer = _Reviewer(writer)
        held = _with_rows(writer, [pending for pending in found if pending.is_held and kind in (None, pending.kind)])
        accepted += sum(pending.kind != "newcomer" or kind is not None for _, pending in held)
        for row, pending in held:
            if row.outcome == "queued":  # it is about to be asked for, and is accepted if it says the same
                pending.since = 0.0
            else:
                reviewer.accept(row, pending)
        reviewer.finish()
        after = found[-1].url
        writer = yield EXCLUSIVE
    return accepted


def _find_moving_seeds(writer: JobWriter) -> Steps[tuple[JobWriter, list[int]]]:
    """Those that have begun to redirect for good to a place that the scope keeps the run from looking at."""
    after, moving = 0, []
    while not writer.run().ending and (found := _pending_changes_after(writer, after)):
        for row, _ in _with_rows(writer, _fresh_redirects(found)):
            if row.seed and row.status in results.PERMANENT_REDIRECTS:
                *_, end = Admission(writer).chain(row)
                moving += [row.id] if end.reason == Reason.OUT_OF_SCOPE and not end.seed else []
        after = found[-1].url
        writer = yield EXCLUSIVE
    return writer, moving


def _look_at_new_places(writer: JobWriter, moving: list[int]) -> Steps[bool]:
    """A move is accepted only when the pages are there, so the scope opens on trial. True if it has."""
    has_opened = False
    for start in range(0, len(moving), _STEP):
        admission = Admission(writer)
        for row in writer.load(moving[start : start + _STEP]).values():
            if (pending := writer.pending_of(row)) and not pending.is_held:
                admission.make_seeds(list(admission.chain(row))[1:])
                has_opened = True
        admission.finish()
        writer = yield EXCLUSIVE
    return has_opened


def _follow_to_its_end(writer: JobWriter, row: Url, pending: PendingChange, *, may_move: bool) -> None:
    """Redirects are alike by where their chains end, which is known only now."""
    *_, end = Admission(writer).chain(row)
    # A site that moves for good takes its seeds along, and they bring the new place into the scope.
    may_come_in = may_move and end.reason == Reason.OUT_OF_SCOPE and row.status in results.PERMANENT_REDIRECTS
    if end.outcome in ("failed", "gone", "suspect", "redirect", "skipped") and not may_come_in:
        pending.similarity_hash = _NOWHERE
        return
    pending.similarity_hash = traps.text_hash(sessions.destination(end.url, row.url))
    if (arrival := writer.pending_of(end)) and arrival.kind == "newcomer" and arrival.response:
        old, new = (writer.response(seq) for seq in (row.version, arrival.response))
        if old and new and old.title != new.title:  # many URLs may lead to as many copies of one placeholder
            pending.similarity_hash, pending.own = (
                arrival.similarity_hash,
                outline.kept_numbers(old.title or "", new.title or ""),
            )


def _answered(writer: JobWriter) -> int:
    """How many of the job's pages the run has heard of."""
    job = writer.job
    confirmed = job.totals.ok - job.totals.reasons.get("ok", {}).get(Reason.NOT_DUE, 0)
    return confirmed + writer.tx.count_pending_pages(job.id, job.record.full_run)


def _mark_mass_losses(writer: JobWriter) -> Steps[JobWriter]:
    job, since = writer.job, writer.job.record.full_run
    _mark(writer, None, holds.to_hold_across_origins(_loss_groups(writer, None), _answered(writer)))
    # In a list, one URL of an origin is a page and not a whole site.
    is_a_list = job.settings.max_depth == 0 and job.totals.pages > 1
    sites = writer.tx.sites_with_pending(job.id, since, 2 if is_a_list else 1)
    for start in range(0, len(sites), _SITES_A_STEP):
        some = sites[start : start + _SITES_A_STEP]
        loss_groups = writer.tx.together(partial(_to_hold, writer, site) for site in some)
        for site, to_hold in zip(some, loss_groups, strict=True):
            _mark(writer, site, to_hold)
        writer = yield EXCLUSIVE
    return (yield EXCLUSIVE)


def _loss_groups(writer: JobWriter, site: int | None) -> list[LossGroup]:
    """On one site, or those that span many."""
    job = writer.job
    return [
        LossGroup(*row) for row in writer.tx.loss_groups(job.id, site, job.record.full_run, 1 if site else holds.FEWEST)
    ]


def _to_hold(writer: JobWriter, site: int) -> list[LossGroup]:
    size = Size(*writer.tx.count_pages_of_site(site, writer.job.record.full_run))
    return holds.to_hold(_loss_groups(writer, site), size)


def _mark(writer: JobWriter, site: int | None, to_hold: list[LossGroup]) -> None:
    job = writer.job
    for loss_group in to_hold:
        newly_held = writer.tx.hold_back(job.id, site, loss_group.kind, loss_group.key)
        if newly_held and site and loss_group.kind == "missing" and job.settings.hold_back:
            log.warning("gone_held_back", job=job.name, origin=writer.tx.sites([site])[0].origin, pages=newly_held)


class _Reviewer:
    """Decides the pending changes of one transaction, and carries that out."""

    def __init__(self, writer: JobWriter) -> None:
        self._writer = writer
        self._job = writer.job
        self._admission = Admission(writer)
        # To be accepted, by loss group.
        self._placeholders: defaultdict[int, list[tuple[Url, PendingChange]]] = defaultdict(list)

    def finish(self) -> None:
        for pages in self._placeholders.values():
            is_known = known_placeholders.learn(self._writer, pages)
            for row, pending in pages:
                if is_known:
                    row.reason, row.detail, row.subject, row.misses = *astuple(not_found.PLACEHOLDER), 1
                self._carry_out(row, replace(pending, kind="missing") if is_known else pending)
        self._admission.finish()

    def decide(self, row: Url, pending: PendingChange, *, is_too_early: bool) -> None:
        if pending.kind == "newcomer" and pending.run < self._job.record.full_run:  # it left with the bad night
            self._writer.drop_pending(row)
        elif row.outcome == "queued":  # it was asked for again meanwhile, and its response will be reviewed
            pending.is_fresh = False
        elif not pending.is_fresh:
            pass
        elif self._must_hold(row, pending, is_too_early=is_too_early):
            self._hold(row, pending)
        elif is_too_early and self._is_dropped_by_a_cancel(row, pending):
            self._writer.drop_pending(row)
            self._writer.settle(row, UrlStep.SKIP, _CANCELLED)
        else:
            self.accept(row, pending)

    def _is_dropped_by_a_cancel(self, row: Url, pending: PendingChange) -> bool:
        """Not by `max_duration`, which may end every run as early, so that no change would ever be accepted."""
        return self._writer.run().ending == "cancelled" and not pending.is_held and row.outcome == "undecided"

    def _must_hold(self, row: Url, pending: PendingChange, *, is_too_early: bool) -> bool:
        if not self._job.settings.hold_back:
            return False
        if pending.kind == "newcomer":
            return self._came_with_a_held_page(row, pending)
        pending.is_held = pending.is_held or (is_too_early and pending.kind in _HELD_IF_TOO_EARLY)
        pending.is_held = pending.is_held or pending.kind in holds.ALWAYS_HELD or self._is_seed_led_astray(row, pending)
        return pending.is_held and not holds.has_lasted(pending, self._writer.now)

    def _came_with_a_held_page(self, row: Url, pending: PendingChange) -> bool:
        writer = self._writer
        if pending.similarity_hash and writer.tx.shared_similarity_hashes(
            self._job.id, [pending.similarity_hash], only_held=True
        ):
            return True
        referrer = writer.row(row.referrer)
        its_pending = writer.pending_of(referrer) if referrer else None
        if its_pending is None or not its_pending.is_held:
            return False
        return its_pending.kind in ("replaced", "blank", "redirected", "newcomer")

    def _is_seed_led_astray(self, row: Url, pending: PendingChange) -> bool:
        """A temporary redirect must not bring a whole other site into a crawl that had one already."""
        if pending.kind != "redirected" or not row.seed or row.status in results.PERMANENT_REDIRECTS:
            return False
        *_, end = self._admission.chain(row)
        if end.pending == "unscoped":  # it leads back to where it did before
            return False
        return self._job.settings.max_depth != 0 and not self._writer.url_filter.covers(end.url)

    def _hold(self, row: Url, pending: PendingChange) -> None:
        pending.is_held, pending.is_fresh = True, False
        fault = Fault(Reason.HELD_BACK, holds.explanation(pending))
        if pending.kind == "newcomer":
            if row.outcome == "undecided":
                self._writer.settle(row, UrlStep.SKIP, fault)
            return
        self._writer.counts["held_back"] += 1
        if pending.kind == "redirected" and row.seed and (target := self._writer.row(row.target)):
            self._job.record.narrowed |= target.seed == SEED_REDIRECT  # what was opened on trial is closed again
        if row.outcome in ("undecided", "failed"):
            self._writer.settle(row, UrlStep.HOLD_BACK, fault)

    def accept(self, row: Url, pending: PendingChange) -> None:
        if (
            pending.is_held
            and pending.kind == "replaced"
            and pending.loss_group
            and pending.loss_group >= own_text.BARE
        ):
            self._placeholders[pending.loss_group].append((row, pending))
        else:
            self._carry_out(row, pending)

    def _carry_out(self, row: Url, pending: PendingChange) -> None:
        writer = self._writer
        writer.run()
        if pending.is_held and (copy := writer.response(row.version)):
            copy.is_pinned = True
            writer.revise(copy)
        if pending.kind == "missing":
            status = row.status if row.status in results.MISSING else 404
            is_soft = row.reason == Reason.SOFT_404
            fault = (
                Fault(Reason.SOFT_404, row.detail or "", row.subject) if is_soft else results.fault_of_status(status)
            )
            writer.settle(row, UrlStep.ACCEPT_MISSING, fault)
            writer.withdraw(row, "gone")
        elif pending.kind == "redirected":
            self._accept_redirect(row, pending)
        elif pending.kind in _REMOVED_AS:
            writer.withdraw(row, "removed", reason=_REMOVED_AS[pending.kind])
        elif pending.response:
            self._accept_page(row, pending)
        writer.drop_pending(row)
        self._admission.pass_on(row)

    def _accept_page(self, row: Url, pending: PendingChange) -> None:
        writer = self._writer
        response = writer.response(pending.response)
        assert response
        validators = confirmation.Validators(pending.digest, pending.etag, pending.last_modified, pending.content_hash)
        change: Change | None = "new" if row.version is None else None if response.is_restatement else "changed"
        confirmation.confirm(writer, row, validators, UrlStep.ACCEPT_PAGE, changed=change is not None)
        row.version = writer.log(row, change)
        row.fetched_at, row.status = response.fetched_at, response.status
        writer.keep_accepted(row, row.version, response)
        self._admission.stored_links(row)

    def _accept_redirect(self, row: Url, pending: PendingChange) -> None:
        writer = self._writer
        response, target = writer.response(pending.response), writer.row(row.target)
        if target is None:  # it was purged
            return
        writer.settle(row, UrlStep.ACCEPT_REDIRECT)
        # A temporary redirect leaves the copy alone, unless it has lasted or is back in force.
        is_for_good = pending.is_held or row.status in results.PERMANENT_REDIRECTS or target.pending == "unscoped"
        is_for_good |= bool(row.traits & UNLINKED)  # the site itself no longer links to it
        if pending.former_target and row.stale_since:
            is_for_good |= holds.is_long_enough("redirected", writer.now - row.stale_since)
        has_moved = row.version is not None and is_for_good
        if has_moved or response:
            seq = writer.log(row, "moved" if has_moved else None, final_url=target.url)
            if response:
                writer.keep_accepted(row, seq, response)
        if has_moved:
            writer.drop_copy(row)
        if row.seed and pending.former_target not in (None, target.id):
            self._job.record.narrowed = True
