"""Holds a job's known URLs against settings that have changed."""

from crawld.engine.record.admission import Admission
from crawld.engine.record.confirmation import withheld
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.background import SHARED, Steps
from crawld.extract import selectors
from crawld.model.reasons import CONSEQUENCES, Is, Reason, consequences, has
from crawld.model.records import (
    FOLLOW_ONLY,
    ITEM_TRAITS,
    MAY_NEED_SCRIPTS,
    NEEDS_SCRIPTS,
    SUBRESOURCE_DENIED,
    WATCHED,
    Response,
    Url,
)
from crawld.model.tasks import Fault
from crawld.parse import media
from crawld.rules import urls

# Those whose change calls for a review.
SETTINGS = sorted(
    {key for each in CONSEQUENCES.values() for key in each.reviewed_by}
    | {"drop_params", "keep_bodies", "fetches_assets", "json_links", "watch", "item_places"}
)
_NEED_RESPONSES = {"robots", "robots_meta", "content_types", "skip_types", "keep_bodies", "json_links", "follow_only"}
_NEED_LINKS = {"scope", "max_depth", "robots", "robots_meta", "drop_params"}
_GUARD_SCRIPTS = {"robots", "private_addresses", "exclude"}
_DROPPED_PARAM = Fault(Reason.DROPPED_PARAM, "it has a parameter that drop_params cuts from links")


def review(writer: JobWriter) -> Steps[None]:
    """A background task. What it lets in or takes out opens a partial run if none is going."""
    while (record := writer.job.record).review:
        rows, cursor = writer.tx.scan(record, "all", record.reviewed, 500)
        _review(writer, writer.adopt(rows), set(record.review))
        record.reviewed = cursor or 0
        if cursor is None:
            record.review, record.scope_loss = [], None
            # While the review lasts, each claim is checked anew. After it, the host queues must hold nothing stale.
            writer.reread_queues()
        writer = yield SHARED


def _review(writer: JobWriter, rows: list[Url], changed: set[str]) -> None:
    admission = Admission(writer)
    writer.job.filters.prefetch(row.url for row in rows)
    responses = writer.tx.responses([row.version for row in rows if row.version]) if changed & _NEED_RESPONSES else {}
    if "drop_params" in changed:
        _drop_spellings(writer, rows)
    for row in rows:
        if "watch" in changed:
            row.traits &= ~WATCHED
        if "item_places" in changed:
            row.traits &= ~ITEM_TRAITS
        if row.version or row.outcome == "queued":
            _reconsider_led(writer, row, responses.get(row.version or 0))
        elif row.pending == "newcomer" and (row.outcome == "undecided" or row.reason == Reason.HELD_BACK):
            _reconsider_newcomer(writer, row)
        if not writer.is_visited(row):
            continue
        if "fetches_assets" in changed and writer.job.settings.fetches_assets and row.is_page and row.outcome == "ok":
            writer.queue(row)  # what it embeds was not looked for
        is_hollow = row.traits & (NEEDS_SCRIPTS | MAY_NEED_SCRIPTS) and row.outcome == "ok"
        if "render" in changed and writer.job.settings.renders and is_hollow:
            writer.queue(row)
        if changed & _GUARD_SCRIPTS and row.traits & SUBRESOURCE_DENIED and row.outcome == "ok":
            writer.queue(row)
        if "json_links" in changed and _may_have_json_links(writer, row, responses.get(row.version or 0)):
            writer.queue(row)
        if has(row.reason, Is.LEADING_ON) and (fault := writer.url_filter.refusal(row, writer.now)):
            writer.skip(row, fault)
        has_chance = row.outcome in ("skipped", "failed", "suspect") and changed & {
            *consequences(row.reason).reviewed_by
        }
        if has_chance and _may_pass_now(writer, row):
            writer.queue(row)
            if "max_pages" in changed:
                writer.run().budget_base = 0
        elif changed & _NEED_LINKS and (row.outcome == "ok" or has(row.reason, Is.LEADING_ON)):
            admission.stored_links(row)
    admission.finish()


def _may_have_json_links(writer: JobWriter, row: Url, copy: Response | None) -> bool:
    """A seed that gave HTML may give JSON when it is asked for that."""
    settings = writer.job.settings
    if not (settings.json_links and settings.max_depth != 0 and copy and row.is_page and row.outcome == "ok"):
        return False
    return bool(row.seed) or selectors.may_be_data(copy.content_type or "")


def _drop_spellings(writer: JobWriter, rows: list[Url]) -> None:
    """No link leads to these any more. Seeds and the targets of redirects keep their parameters."""
    patterns = writer.job.settings.drop_params
    spellings = [
        row
        for row in rows
        if not (row.seed or row.sitemap or row.asset) and urls.drop_params(row.url, patterns) != row.url
    ]
    targets = {row.target for row in writer.tx.redirecting_to([row.id for row in spellings])}
    for row in spellings:
        if row.id not in targets and (row.version or row.misses or writer.is_visited(row)):
            writer.leave_out(row, _DROPPED_PARAM)
            row.misses = 0


def _reconsider_led(writer: JobWriter, row: Url, response: Response | None) -> None:
    job = writer.job
    if fault := writer.url_filter.refusal(row, writer.now):
        writer.skip(row, fault)
    elif fault := withheld(job, row, response) if response and not row.asset else None:
        writer.leave_out(row, fault)
    elif response and response.body is None and job.settings.keep_bodies:
        row.clear_validators()  # so that the next recrawl brings the body


def _reconsider_newcomer(writer: JobWriter, row: Url) -> None:
    """Its response waits to be accepted, and nothing asks the rules again then."""
    if fault := writer.url_filter.refusal(row, writer.now):
        writer.drop_pending(row)
        writer.leave_out(row, fault)


def _may_pass_now(writer: JobWriter, row: Url) -> bool:
    job, settings = writer.job, writer.job.settings
    if row.reason == Reason.MAX_PAGES and settings.max_pages is not None and job.totals.ok >= settings.max_pages:
        return False
    is_of_a_wanted_type = media.is_wanted(row.subject or "", settings.content_types, settings.skip_types)
    if row.reason == Reason.CONTENT_TYPE and not is_of_a_wanted_type:
        return False
    if (row.reason == Reason.ROBOTS and settings.robots) or (row.reason == Reason.NOINDEX and settings.obeys_meta):
        return False
    is_let_in = writer.url_filter.refusal(row, writer.now) is None
    return is_let_in and not (row.reason == Reason.FOLLOW_ONLY and row.traits & FOLLOW_ONLY)
