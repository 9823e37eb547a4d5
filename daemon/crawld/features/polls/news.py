"""Holds what a poll has found against the store. Only news starts a run, or joins the one that is going."""

from collections.abc import Sequence

from crawld.engine.commands import Entry, NotePoll, PollNow, Reply, TakePoll
from crawld.engine.events import PollWanted
from crawld.engine.handlers.steps import Steps
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.record import urgent
from crawld.engine.record.admission import Admission
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.engine.runs.runs import Runs
from crawld.model.reasons import Reason
from crawld.model.records import Poll, Url
from crawld.model.tasks import Fault, Page
from crawld.parse import compression
from crawld.rules import polls, revisit, urls
from crawld.store.lock_modes import exclusive_on

_STEP = 1000
_DEPTH = 1  # of a source's entries, since the user has named it as they do a seed
_FEWEST_LINKS = 3
_UNLIKE_ITSELF = "it has lost most of what its copy has, so the next full run decides what became of it"


def note(_: Runs, work: UnitOfWork, command: NotePoll) -> Reply:
    poll = Poll(work.jobs.named(command.job).id, polls.key_of(command.url), work.clock.wall(), command.problem)
    work.tx.save_poll(poll, "at", "problem")
    return {}


def hasten(_: Runs, work: UnitOfWork, command: PollNow) -> Reply:
    work.emit(PollWanted(work.jobs.named(command.job).id, command.url))
    return {}


def take(_: Runs, work: UnitOfWork, command: TakePoll) -> Steps[Reply]:
    writer, queued = work.living(command.job), 0
    is_amid_a_run = writer.job.run is not None and not writer.job.run.by_poll
    source = writer.find([command.source]).get(command.source)
    if source and command.page and _is_unlike_its_copy(writer, source, command.page):
        return {"problem": _UNLIKE_ITSELF}
    for start in range(0, max(len(command.entries), 1), _STEP):
        if start:
            work = yield exclusive_on([writer.job.id])
            writer = work.writer(command.job)
        if not _has_room(writer.job):
            return {"queued": queued}
        new, known = _news_among(writer, command.entries[start : start + _STEP])
        wants_source = not start and (command.needs_a_session or _has_watched_changed(writer, command))
        if new or known or wants_source:
            rows = _queue(writer, command, new, known, with_source=not queued)
            urgent.put_first(writer, rows, is_amid_a_run=is_amid_a_run)
            queued += len(rows)
    return {"taken": True, "queued": queued}


def _has_room(job: ActiveJob) -> bool:
    """A run that is at a limit would drop what is queued, and a scope that is being worked out would turn it away."""
    return not ((job.run and job.run.ending) or job.pages_left <= 0 or job.is_out_of_time or job.record.rescope)


def _is_unlike_its_copy(writer: JobWriter, row: Url, page: Page) -> bool:
    """As on a bad night. One page alone cannot show that, so it is left to a run that sees them all."""
    if (copy := writer.response(row.version)) is None or copy.rendering:
        return False
    wanted = writer.job.settings.watch_bits | writer.job.settings.each_bits
    wanted = wanted or (1 << len(writer.job.settings.selectors)) - 1
    if row.variant == writer.job.record.variant and (row.matched or 0) & wanted and not (page.matched or 0) & wanted:
        return True
    try:
        before = compression.unpack_links(copy.links)
    except ValueError:
        return False
    return (
        len(before) >= _FEWEST_LINKS
        and 2 * len(page.links) < len(before)
        and 4 * len({*before} & {*page.links}) < len(before)
    )


def _has_watched_changed(writer: JobWriter, command: TakePoll) -> bool:
    if command.page is None or command.page.watched is None:
        return False
    job, key = writer.job, polls.key_of(command.source)
    if (stored := writer.tx.polls(job.id).get(key)) and stored.watched == command.page.watched:
        return False
    writer.tx.save_poll(Poll(job.id, key, watched=command.page.watched), "watched")
    row = writer.find([command.source]).get(command.source)
    return _is_let_in(writer, command.source, row) and not (row and row.digest == command.page.fingerprint)


def _is_let_in(writer: JobWriter, url: str, row: Url | None) -> bool:
    if row and row.outcome == "skipped" and row.reason == Reason.ROBOTS:
        return False
    trial = Url(
        0, 0, url, row.depth if row else _DEPTH, 0, seed=row.seed if row else 0, traits=row.traits if row else 0
    )
    return writer.url_filter.refusal(trial, writer.now) is None


def _news_among(writer: JobWriter, entries: Sequence[Entry]) -> tuple[list[str], list[Url]]:
    """The URLs that the job has never met, and the known ones that are to be asked for again."""
    dropped = writer.job.settings.drop_params
    by_url = {urls.drop_params(each.url, dropped): each for each in entries if writer.url_filter.covers_host(each.url)}
    rows = writer.find(by_url)
    wanted = [url for url, entry in by_url.items() if url not in rows or _is_news(entry, rows[url], writer.now)]
    writer.job.filters.prefetch(wanted)
    wanted = [url for url in wanted if _is_let_in(writer, url, rows.get(url))]
    return [url for url in wanted if url not in rows], [rows[url] for url in wanted if url in rows]


def _is_news(entry: Entry, row: Url, now: float) -> bool:
    if row.asset or row.sitemap:
        return False
    if row.fetched_at is None or not row.is_page:  # it may have been listed before it was there, or be back
        return entry.novelty in ("added", "redated") and row.outcome in ("queued", "failed", "gone")
    if entry.novelty == "restless":  # some sites give every entry the time of the request
        return (row.changed_at or 0) >= row.fetched_at
    edited_at = revisit.edited_by(entry.date, now) if entry.date else None
    return entry.novelty == "redated" or (edited_at is not None and row.fetched_at < edited_at)


def _queue(writer: JobWriter, command: TakePoll, new: list[str], known: list[Url], *, with_source: bool) -> list[Url]:
    if writer.job.run is None:
        writer.run().by_poll = True
    is_a_page = command.page is not None or command.needs_a_session
    if (source := writer.find([command.source]).get(command.source)) is None:
        source = writer.create(command.source, _DEPTH)
        if is_a_page:
            Admission(writer).decide(source)
        else:
            source.sitemap = True
            writer.skip(source, Fault(Reason.SITEMAP, "a poll reads it"))
    again = [source, *known] if is_a_page and with_source and _is_let_in(writer, source.url, source) else known
    for row in again:
        urgent.ask_again(writer, row)
    admission = Admission(writer)
    admission.leads(source, new, _DEPTH)
    admission.finish()
    found = writer.find(new)
    return [*again, *(found[url] for url in new if url in found)]
