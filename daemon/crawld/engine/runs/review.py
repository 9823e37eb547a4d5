"""Holds a job's known URLs against settings that have changed."""

from crawld.content import media
from crawld.content.derived import extract
from crawld.engine.recording.admission import Admission
from crawld.engine.recording.ledger import Ledger
from crawld.engine.recording.versions import withheld
from crawld.engine.runs.chores import ALONGSIDE, Steps
from crawld.model.reasons import CONSEQUENCES, Is, Reason, consequences, has
from crawld.model.records import DENIED_A_PART, ITEM_TRAITS, NEEDS_SCRIPTS, WATCHED, Answer, Url
from crawld.model.tasks import Fault
from crawld.rules import urls

# Those whose change calls for a review.
SETTINGS = sorted(
    {key for each in CONSEQUENCES.values() for key in each.reviewed_by}
    | {"drop_params", "keep_bodies", "fetches_assets", "json_links", "watch", "item_places"}
)
_NEED_ANSWERS = {"robots", "robots_meta", "content_types", "skip_types", "keep_bodies", "json_links"}
_NEED_LINKS = {"scope", "max_depth", "robots", "robots_meta", "drop_params"}
_GUARD_SCRIPTS = {"robots", "private_addresses", "exclude"}
_DROPPED_PARAM = Fault(Reason.DROPPED_PARAM, "it has a parameter that drop_params cuts from links")


def review(ledger: Ledger) -> Steps[None]:
    """A chore. What it lets in or takes out opens a partial run if none is going."""
    while (record := ledger.job.record).review:
        rows, cursor = ledger.tx.scan(record, "all", record.reviewed, 500)
        _review(ledger, ledger.adopt(rows), set(record.review))
        record.reviewed = cursor or 0
        if cursor is None:
            record.review, record.scope_doubt = [], None
            # While the review lasts, each claim is judged anew. After it, the lanes must hold nothing stale.
            ledger.reread_queues()
        ledger = yield ALONGSIDE


def _review(ledger: Ledger, rows: list[Url], changed: set[str]) -> None:
    admission = Admission(ledger)
    ledger.job.filters.foresee(row.url for row in rows)
    answers = ledger.tx.answers([row.version for row in rows if row.version]) if changed & _NEED_ANSWERS else {}
    if "drop_params" in changed:
        _drop_spellings(ledger, rows)
    for row in rows:
        if "watch" in changed:
            row.traits &= ~WATCHED
        if "item_places" in changed:
            row.traits &= ~ITEM_TRAITS
        if row.version or row.outcome == "queued":
            _reconsider_kept(ledger, row, answers.get(row.version or 0))
        elif row.doubt == "newcomer" and (row.outcome == "undecided" or row.reason == Reason.HELD_BACK):
            _reconsider_newcomer(ledger, row)
        if not ledger.is_visited(row):
            continue
        if "fetches_assets" in changed and ledger.job.settings.fetches_assets and row.is_page and row.outcome == "ok":
            ledger.queue(row)  # what it embeds was not looked for
        if "render" in changed and ledger.job.settings.renders and row.traits & NEEDS_SCRIPTS and row.outcome == "ok":
            ledger.queue(row)
        if changed & _GUARD_SCRIPTS and row.traits & DENIED_A_PART and row.outcome == "ok":
            ledger.queue(row)
        if "json_links" in changed and _may_have_json_links(ledger, row, answers.get(row.version or 0)):
            ledger.queue(row)
        if has(row.reason, Is.LEADING_ON) and (fault := ledger.gate.refusal(row, ledger.now)):
            ledger.skip(row, fault)
        has_chance = row.outcome in ("skipped", "failed", "suspect") and changed & {
            *consequences(row.reason).reviewed_by
        }
        if has_chance and _may_pass_now(ledger, row):
            ledger.queue(row)
            if "max_pages" in changed:
                ledger.run().budget_base = 0
        elif changed & _NEED_LINKS and (row.outcome == "ok" or has(row.reason, Is.LEADING_ON)):
            admission.stored_links(row)
    admission.finish()


def _may_have_json_links(ledger: Ledger, row: Url, copy: Answer | None) -> bool:
    """A seed that gave HTML may give JSON when it is asked for that."""
    settings = ledger.job.settings
    if not (settings.json_links and settings.max_depth != 0 and copy and row.is_page and row.outcome == "ok"):
        return False
    return bool(row.seed) or extract.may_be_data(copy.content_type or "")


def _drop_spellings(ledger: Ledger, rows: list[Url]) -> None:
    """No link leads to these any more. Seeds and the targets of redirects keep their parameters."""
    patterns = ledger.job.settings.drop_params
    spellings = [
        row
        for row in rows
        if not (row.seed or row.sitemap or row.asset) and urls.drop_params(row.url, patterns) != row.url
    ]
    targets = {row.target for row in ledger.tx.redirecting_to([row.id for row in spellings])}
    for row in spellings:
        if row.id not in targets and (row.version or row.misses or ledger.is_visited(row)):
            ledger.leave_out(row, _DROPPED_PARAM)
            row.misses = 0


def _reconsider_kept(ledger: Ledger, row: Url, answer: Answer | None) -> None:
    job = ledger.job
    if fault := ledger.gate.refusal(row, ledger.now):
        ledger.skip(row, fault)
    elif fault := withheld(job, answer) if answer and not row.asset else None:
        ledger.leave_out(row, fault)
    elif answer and answer.body is None and job.settings.keep_bodies:
        row.clear_validators()  # so that the next recrawl brings the body


def _reconsider_newcomer(ledger: Ledger, row: Url) -> None:
    """Its answer waits to be believed, and nothing asks the rules again then."""
    if fault := ledger.gate.refusal(row, ledger.now):
        ledger.end_doubt(row)
        ledger.leave_out(row, fault)


def _may_pass_now(ledger: Ledger, row: Url) -> bool:
    job, settings = ledger.job, ledger.job.settings
    if row.reason == Reason.MAX_PAGES and settings.max_pages is not None and job.totals.ok >= settings.max_pages:
        return False
    is_of_a_wanted_type = media.is_wanted(row.subject or "", settings.content_types, settings.skip_types)
    if row.reason == Reason.CONTENT_TYPE and not is_of_a_wanted_type:
        return False
    if (row.reason == Reason.ROBOTS and settings.robots) or (row.reason == Reason.NOINDEX and settings.obeys_meta):
        return False
    return ledger.gate.refusal(row, ledger.now) is None
