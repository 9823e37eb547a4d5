"""Takes seeds in: from a job's settings, from commands, and from files of any size."""

import itertools
import os
from array import array
from collections import Counter
from collections.abc import Sequence
from copy import copy
from pathlib import Path

import structlog

from crawld.engine.events import SeedFileOpened, SeedFileRead
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.record.admission import Admission
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.background import EXCLUSIVE, SHARED, Steps
from crawld.exceptions import UsageError
from crawld.model.records import SEED_FILED, SEED_GIVEN, SEED_LISTED, SEED_REDIRECT, InputRow, Source
from crawld.rules import holds, priorities, urls
from crawld.seeds.seed_file import SeedFile, fingerprint
from crawld.store.errors import ConflictError
from crawld.store.reader import Reader

log = structlog.get_logger()

_STEP = 400
_SKIPPED_A_STEP = 20_000  # rows that were taken before a restart
_IN_MEMORY = 10_000
_BAD_LINES_LOGGED = 20
_MOST_NAMED = 20


def add(
    writer: JobWriter, seeds: Sequence[str], bit: int, *, are_urgent: bool = False, list_start: str | None = None
) -> tuple[Sequence[int], Counter[str]]:
    """Returns each seed's id, and how many were added, known or skipped."""
    ids = array("q", bytes(8 * len(seeds)))
    counts: Counter[str] = Counter(added=0, known=0, skipped=0)
    order: Sequence[int] = range(len(seeds))
    if len(seeds) > _IN_MEMORY:  # site by site, each page of the indexes is visited once
        order = array("q", sorted(order, key=lambda index: hash(urls.origin(seeds[index])) >> 36))
    for start in range(0, len(seeds), _IN_MEMORY):
        if start:
            writer.spill()
        part, earlier = order[start : start + _IN_MEMORY], len(writer.created)
        admission = Admission(writer)
        rows = admission.seeds([seeds[index] for index in part], bit, list_start)
        admission.finish()
        for index, row in zip(part, rows, strict=True):
            ids[index] = row.id
            if are_urgent and row.outcome == "queued":
                row.priority = priorities.URGENT
        created = {row.id for row in writer.created[earlier:]}
        new = {row.id: row.outcome for row in rows if row.id in created}
        skipped = list(new.values()).count("skipped")
        counts.update(added=len(new) - skipped, skipped=skipped, known=len(rows) - len(new))
    return ids, counts


def start_of(seeds: Sequence[str]) -> str | None:
    """The first host of URLs that are given at once, if they are so many that they are a list."""
    return urls.hostname(seeds[0]) if len(seeds) > _MOST_NAMED else None


def take_from_settings(writer: JobWriter) -> None:
    """Queues what is new among the seeds that the job's settings name."""
    _sync_listed(writer, writer.job.listed_seeds)
    _sync_file(writer)
    writer.reread_queues()


def _sync_listed(writer: JobWriter, seeds: list[str]) -> None:
    listed, wanted = set(writer.job.record.listed), set(seeds)
    if dropped := listed - wanted:
        known = writer.find(dropped)
        for url in dropped & known.keys():
            known[url].seed &= ~SEED_LISTED
        writer.job.record.rescope = True
    if new := [url for url in seeds if url not in listed]:
        add(writer, new, SEED_LISTED)
    writer.job.record.listed = seeds


def _sync_file(writer: JobWriter) -> None:
    """Notices that the job's `seed_file` is another, or has changed."""
    path, options = writer.job.settings.seed_file, writer.job.settings.seed_options
    writer.job.record.seed_file_problem = None
    try:
        wanted = Source.of(str(path), SEED_FILED, fingerprint(path), options) if path else None
    except UsageError as error:
        log.warning("seed_file_unreadable", job=writer.job.name, error=str(error))
        writer.job.record.seed_file_problem = str(error)
        return
    for source in writer.tx.sources(writer.job.id):
        if source.seed == SEED_FILED and source.path != str(path):
            _replace(writer, source)
            if path is None and writer.tx.unseed_absent(writer.job.id, SEED_FILED):
                writer.job.record.rescope = True
    if wanted:
        open_source(writer, wanted)


def open_source(writer: JobWriter, wanted: Source) -> Source:
    """The record of a seed file. If the file has changed, it starts over; rows that stayed cost no fetch."""
    for source in writer.tx.sources(writer.job.id):
        if source.path == wanted.path:
            is_same = (source.fingerprint, source.options) == (wanted.fingerprint, wanted.options)
            if is_same and source.seed in (wanted.seed, SEED_FILED):
                wanted = source
                break
            log.warning("seed_file_changed", job=writer.job.name, path=source.path)
            _replace(writer, source)
            wanted.seed = SEED_FILED if source.seed == SEED_FILED else wanted.seed
    if not wanted.id:
        wanted.id, wanted.job = writer.tx.ids.next_id("sources"), writer.job.id
        writer.tx.save_source(wanted)
    writer.emit(SeedFileOpened(writer.job.id))
    return wanted


def _replace(writer: JobWriter, source: Source) -> None:
    """The rows of a job's `seed_file` stay until it is known that none of their pages is held back."""
    if source.seed == SEED_FILED:
        source.replaced_at = writer.now
        writer.tx.save_source(source)
    else:
        writer.tx.drop_source(source.id)


def forget_replaced(writer: JobWriter) -> None:
    """At the end of a run."""
    if replaced := writer.tx.replaced_sources(writer.job.id):
        earliest = writer.tx.earliest_pending(writer.job.id, "unlisted")
        # Pages are put up for review after their file is replaced, and before it is replaced again.
        for source, following in itertools.zip_longest(replaced, replaced[1:]):
            if earliest is None or (following and (following.replaced_at or 0) < earliest):
                writer.tx.drop_source(source.id)


def _drop_absent_seeds(writer: JobWriter) -> None:
    if dropped := writer.tx.unseed_absent(writer.job.id, SEED_FILED):
        writer.job.record.rescope = True
        if holds.list_has_collapsed(dropped, writer.tx.count_seeds(writer.job.id, SEED_FILED)):
            writer.job.record.scope_loss = "unlisted"


def take_rows(
    writer: JobWriter, source: Source, rows: Sequence[InputRow], *, done: bool, are_urgent: bool = False
) -> Counter[str]:
    """The rows and the position after them commit together."""
    rows = [row for row in rows if row.line > source.line]
    seeds = [row.url for row in rows if row.url]
    start = urls.hostname(writer.tx.first_seed_of(source.id) or seeds[0]) if seeds else None
    ids, counts = add(writer, seeds, source.seed, are_urgent=are_urgent, list_start=start)
    writer.tx.add_inputs(source.id, rows, iter(ids), writer.mark_job() if rows else None)
    source.width = max([source.width, *(len(row.cells) for row in rows if row.cells and row.url)])
    for row in rows:
        if row.problem:
            source.bad += 1
            writer.counts["bad_lines"] += 1
            if source.bad <= _BAD_LINES_LOGGED and not source.remote:
                line = row.true_place[1] if row.true_place else row.line
                log.warning("bad_seed", path=source.path, line=line, problem=row.problem)
    source.run = writer.job.record.last_run
    source.line, source.done = rows[-1].line if rows else source.line, done
    writer.tx.save_source(source)
    return counts


def next_to_read(store: Reader, job: ActiveJob) -> Source | None:
    """In a cluster, a file that is not here may be on another node's machine."""
    unread = (source for source in store.sources(job.id) if not source.done and not source.remote)
    return next((source for source in unread if not store.is_shared or os.path.exists(source.path)), None)


def _step(taken: int, reached: int) -> int:
    """The first is short, so that fetching starts at once."""
    return min(max(taken - reached, _STEP), _SKIPPED_A_STEP) if taken else _STEP // 2


def _commit_rows(
    writer: JobWriter, source: Source, file: SeedFile, rows: list[InputRow]
) -> Steps[tuple[JobWriter, Source]]:
    """Tries until they are in, since a background task that starts anew must read the file from its top."""
    while True:
        advanced = copy(source)
        try:
            if rows:
                file.describe(advanced)
                take_rows(writer, advanced, rows, done=False)
        except ConflictError as error:
            writer.conflict = error
        writer = yield SHARED
        if not rows or source not in writer.tx.sources(writer.job.id):
            return writer, advanced


def _trust_its_only_origin(writer: JobWriter, source: Source, file: SeedFile) -> Steps[JobWriter]:
    """A job that has only a `seed_file` gives its credentials to that file's origin, if it has but one."""
    job = writer.job
    if source.seed != SEED_FILED or source.line or job.settings.seeds or not job.has_credentials:
        return writer
    origins: set[str] = set()
    rows = file.rows()
    while len(origins) < 2 and (batch := list(itertools.islice(rows, 5 * _STEP))):
        origins.update(urls.origin(row.url) for row in batch if row.url)
        writer = yield EXCLUSIVE
    # A list that has grown by another site's URL takes nothing from the origin that it had.
    known = writer.job.record.credential_origins or []
    writer.job.record.credential_origins = sorted(origins) if len(origins) == 1 else known
    return writer


def intake(writer: JobWriter) -> Steps[None]:
    """A background task: reads the job's seed files from where their last commit left them."""
    while source := next_to_read(writer.tx, writer.job):
        path = Path(source.path)
        try:
            if (found := fingerprint(path)) != source.fingerprint:
                open_source(writer, Source.of(source.path, source.seed, found, source.options))
                continue
            file = SeedFile(path, source.options, has_credentials=writer.job.has_credentials)
            writer = yield from _trust_its_only_origin(writer, source, file)
            entries, reached = file.entries(), 0
            while batch := list(itertools.islice(entries, _step(source.line, reached))):
                reached = batch[-1][0]
                rows = list(file.rows(entry for entry in batch if entry[0] > source.line))
                writer, source = yield from _commit_rows(writer, source, file, rows)
                if source not in writer.tx.sources(writer.job.id):  # `add` has sent rows of the same file
                    break
            writer = yield EXCLUSIVE  # the end may change the scope
            if batch or source not in writer.tx.sources(writer.job.id) or fingerprint(path) != source.fingerprint:
                continue
        except UsageError as error:
            writer = yield EXCLUSIVE
            log.error("seed_file_unreadable", job=writer.job.name, error=str(error))
            source.fingerprint = ""  # so that it is read again when it is next named
            take_rows(writer, source, [InputRow(source.line + 1, None, [""], str(error))], done=True)
        else:
            take_rows(writer, source, [], done=True)
            if source.remark:
                log.warning("seed_file_guessed", path=source.path, remark=source.remark)
            if source.seed == SEED_FILED:
                _drop_absent_seeds(writer)
            writer.emit(SeedFileRead(source.path))
        writer = yield EXCLUSIVE


def rescope(writer: JobWriter) -> Steps[None]:
    """A background task: works the scope out anew, after seeds were dropped or `scope` changed.

    The job waits meanwhile.
    """
    writer.tx.clear_scope(writer.job.id)
    for rows in writer.tx.batches(writer.job.record, "seeds", 2000):
        for row in writer.adopt(rows):
            row.seed &= SEED_GIVEN
            row.depth = 0 if row.seed else max(row.depth, 1)
        writer = yield EXCLUSIVE
    for rows in writer.tx.batches(writer.job.record, "seeds", 2000):
        writer.load_sites({urls.origin(row.url) for row in rows})
        hops = [
            hop for row in writer.adopt(rows) if row.seed & SEED_GIVEN for hop in Admission(writer).accepted_chain(row)
        ]
        for hop in hops:
            hop.seed, hop.depth = hop.seed or SEED_REDIRECT, 0
        Admission(writer).widen(hops)
        writer = yield EXCLUSIVE
    writer.job.record.rescope = writer.job.record.widened = False
    writer.job.record.review, writer.job.record.reviewed = sorted({*writer.job.record.review, "scope"}), 0
    writer.reread_queues()
