"""Takes seeds in: from a job's settings, from commands, and from files of any size."""

import itertools
import os
from array import array
from collections import Counter
from collections.abc import Sequence
from copy import copy
from pathlib import Path

import structlog

from crawld.content.seed_rows import placed
from crawld.content.seeds import SeedFile, fingerprint
from crawld.engine.events import SeedFileOpened, SeedFileRead
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.recording.admission import Admission
from crawld.engine.recording.ledger import Ledger
from crawld.engine.runs.chores import ALONE, ALONGSIDE, Steps
from crawld.errors import UsageError
from crawld.model.records import SEED_FILED, SEED_GIVEN, SEED_LISTED, SEED_REDIRECT, InputRow, Source
from crawld.rules import holding, precedence, urls
from crawld.store.database import ConflictError
from crawld.store.reader import Reader

log = structlog.get_logger()

_STEP = 400
_SKIPPED_A_STEP = 20_000  # rows that were taken before a restart
_IN_MEMORY = 10_000
_BAD_LINES_LOGGED = 20
_MOST_NAMED = 20


def add(
    ledger: Ledger, seeds: Sequence[str], bit: int, *, are_urgent: bool = False, list_start: str | None = None
) -> tuple[Sequence[int], Counter[str]]:
    """Returns each seed's id, and how many were added, known or skipped."""
    ids = array("q", bytes(8 * len(seeds)))
    counts: Counter[str] = Counter(added=0, known=0, skipped=0)
    order: Sequence[int] = range(len(seeds))
    if len(seeds) > _IN_MEMORY:  # site by site, each page of the indexes is visited once
        order = array("q", sorted(order, key=lambda index: hash(urls.origin(seeds[index])) >> 36))
    for start in range(0, len(seeds), _IN_MEMORY):
        if start:
            ledger.spill()
        part, earlier = order[start : start + _IN_MEMORY], len(ledger.created)
        admission = Admission(ledger)
        rows = admission.seeds([seeds[index] for index in part], bit, list_start)
        admission.finish()
        for index, row in zip(part, rows, strict=True):
            ids[index] = row.id
            if are_urgent and row.outcome == "queued":
                row.precedence = precedence.URGENT
        created = {row.id for row in ledger.created[earlier:]}
        new = {row.id: row.outcome for row in rows if row.id in created}
        skipped = list(new.values()).count("skipped")
        counts.update(added=len(new) - skipped, skipped=skipped, known=len(rows) - len(new))
    return ids, counts


def start_of(seeds: Sequence[str]) -> str | None:
    """The first host of URLs that are given at once, if they are so many that they are a list."""
    return urls.hostname(seeds[0]) if len(seeds) > _MOST_NAMED else None


def take_from_settings(ledger: Ledger) -> None:
    """Queues what is new among the seeds that the job's settings name."""
    _sync_listed(ledger, ledger.job.listed_seeds)
    _sync_file(ledger)
    ledger.reread_queues()


def _sync_listed(ledger: Ledger, seeds: list[str]) -> None:
    listed, wanted = set(ledger.job.record.listed), set(seeds)
    if dropped := listed - wanted:
        known = ledger.find(dropped)
        for url in dropped & known.keys():
            known[url].seed &= ~SEED_LISTED
        ledger.job.record.rescope = True
    if new := [url for url in seeds if url not in listed]:
        add(ledger, new, SEED_LISTED)
    ledger.job.record.listed = seeds


def _sync_file(ledger: Ledger) -> None:
    """Notices that the job's `seed_file` is another, or has changed."""
    path, options = ledger.job.settings.seed_file, ledger.job.settings.seed_options
    ledger.job.record.seed_file_problem = None
    try:
        wanted = Source.of(str(path), SEED_FILED, fingerprint(path), options) if path else None
    except UsageError as error:
        log.warning("seed_file_unreadable", job=ledger.job.name, error=str(error))
        ledger.job.record.seed_file_problem = str(error)
        return
    for source in ledger.tx.sources(ledger.job.id):
        if source.seed == SEED_FILED and source.path != str(path):
            _replace(ledger, source)
            if path is None and ledger.tx.unseed_absent(ledger.job.id, SEED_FILED):
                ledger.job.record.rescope = True
    if wanted:
        open_source(ledger, wanted)


def open_source(ledger: Ledger, wanted: Source) -> Source:
    """The record of a seed file. If the file has changed, it starts over; rows that stayed cost no fetch."""
    for source in ledger.tx.sources(ledger.job.id):
        if source.path == wanted.path:
            is_same = (source.fingerprint, source.options) == (wanted.fingerprint, wanted.options)
            if is_same and source.seed in (wanted.seed, SEED_FILED):
                wanted = source
                break
            log.warning("seed_file_changed", job=ledger.job.name, path=source.path)
            _replace(ledger, source)
            wanted.seed = SEED_FILED if source.seed == SEED_FILED else wanted.seed
    if not wanted.id:
        wanted.id, wanted.job = ledger.tx.ids.next_id("sources"), ledger.job.id
        ledger.tx.save_source(wanted)
    ledger.emit(SeedFileOpened(ledger.job.id))
    return wanted


def _replace(ledger: Ledger, source: Source) -> None:
    """The rows of a job's `seed_file` stay until it is known that none of their pages is held back."""
    if source.seed == SEED_FILED:
        source.replaced_at = ledger.now
        ledger.tx.save_source(source)
    else:
        ledger.tx.drop_source(source.id)


def forget_replaced(ledger: Ledger) -> None:
    """At the end of a run."""
    if replaced := ledger.tx.replaced_sources(ledger.job.id):
        earliest = ledger.tx.earliest_doubt(ledger.job.id, "unlisted")
        # Pages are put in doubt after their file is replaced, and before it is replaced again.
        for source, following in itertools.zip_longest(replaced, replaced[1:]):
            if earliest is None or (following and (following.replaced_at or 0) < earliest):
                ledger.tx.drop_source(source.id)


def _drop_absent_seeds(ledger: Ledger) -> None:
    if dropped := ledger.tx.unseed_absent(ledger.job.id, SEED_FILED):
        ledger.job.record.rescope = True
        if holding.list_has_collapsed(dropped, ledger.tx.count_seeds(ledger.job.id, SEED_FILED)):
            ledger.job.record.scope_doubt = "unlisted"


def take_rows(
    ledger: Ledger, source: Source, rows: Sequence[InputRow], *, done: bool, are_urgent: bool = False
) -> Counter[str]:
    """The rows and the position after them commit together."""
    rows = [row for row in rows if row.line > source.line]
    seeds = [row.url for row in rows if row.url]
    start = urls.hostname(ledger.tx.first_seed_of(source.id) or seeds[0]) if seeds else None
    ids, counts = add(ledger, seeds, source.seed, are_urgent=are_urgent, list_start=start)
    ledger.tx.add_inputs(source.id, rows, iter(ids))
    source.width = max([source.width, *(len(row.cells) for row in rows if row.cells and row.url)])
    for row in rows:
        if row.problem:
            source.bad += 1
            ledger.counts["bad_lines"] += 1
            if source.bad <= _BAD_LINES_LOGGED and not source.remote:
                place, problem = placed(row.line, row.problem)
                log.warning("bad_seed", path=source.path, line=int(place.split()[1]), problem=problem)
    source.run = ledger.job.record.last_run
    source.line, source.done = rows[-1].line if rows else source.line, done
    ledger.tx.save_source(source)
    return counts


def next_to_read(store: Reader, job: ActiveJob) -> Source | None:
    """In a cluster, a file that is not here may be on another node's machine."""
    unread = (source for source in store.sources(job.id) if not source.done and not source.remote)
    return next((source for source in unread if not store.db.is_shared or os.path.exists(source.path)), None)


def _step(taken: int, reached: int) -> int:
    """The first is short, so that fetching starts at once."""
    return min(max(taken - reached, _STEP), _SKIPPED_A_STEP) if taken else _STEP // 2


def _commit_rows(ledger: Ledger, source: Source, file: SeedFile, rows: list[InputRow]) -> Steps[tuple[Ledger, Source]]:
    """Tries until they are in, since a chore that starts anew must read the file from its top."""
    while True:
        advanced = copy(source)
        try:
            if rows:
                file.describe(advanced)
                take_rows(ledger, advanced, rows, done=False)
        except ConflictError as error:
            ledger.conflict = error
        ledger = yield ALONGSIDE
        if not rows or source not in ledger.tx.sources(ledger.job.id):
            return ledger, advanced


def _trust_its_only_origin(ledger: Ledger, source: Source, file: SeedFile) -> Steps[Ledger]:
    """A job that has only a `seed_file` gives its credentials to that file's origin, if it has but one."""
    job = ledger.job
    if source.seed != SEED_FILED or source.line or job.settings.seeds or not job.has_credentials:
        return ledger
    origins: set[str] = set()
    rows = file.rows()
    while len(origins) < 2 and (batch := list(itertools.islice(rows, 5 * _STEP))):
        origins.update(urls.origin(row.url) for row in batch if row.url)
        ledger = yield ALONE
    # A list that has grown by another site's URL takes nothing from the origin that it had.
    known = ledger.job.record.credential_origins or []
    ledger.job.record.credential_origins = sorted(origins) if len(origins) == 1 else known
    return ledger


def intake(ledger: Ledger) -> Steps[None]:
    """A chore: reads the job's seed files from where their last commit left them."""
    while source := next_to_read(ledger.tx, ledger.job):
        path = Path(source.path)
        try:
            if (found := fingerprint(path)) != source.fingerprint:
                open_source(ledger, Source.of(source.path, source.seed, found, source.options))
                continue
            file = SeedFile(path, source.options, has_credentials=ledger.job.has_credentials)
            ledger = yield from _trust_its_only_origin(ledger, source, file)
            entries, reached = file.entries(), 0
            while batch := list(itertools.islice(entries, _step(source.line, reached))):
                reached = batch[-1][0]
                rows = list(file.rows(entry for entry in batch if entry[0] > source.line))
                ledger, source = yield from _commit_rows(ledger, source, file, rows)
                if source not in ledger.tx.sources(ledger.job.id):  # `add` has sent rows of the same file
                    break
            ledger = yield ALONE  # the end may change the scope
            if batch or source not in ledger.tx.sources(ledger.job.id) or fingerprint(path) != source.fingerprint:
                continue
        except UsageError as error:
            ledger = yield ALONE
            log.error("seed_file_unreadable", job=ledger.job.name, error=str(error))
            source.fingerprint = ""  # so that it is read again when it is next named
            take_rows(ledger, source, [InputRow(source.line + 1, None, [""], str(error))], done=True)
        else:
            take_rows(ledger, source, [], done=True)
            if source.remark:
                log.warning("seed_file_guessed", path=source.path, remark=source.remark)
            if source.seed == SEED_FILED:
                _drop_absent_seeds(ledger)
            ledger.emit(SeedFileRead(source.path))
        ledger = yield ALONE


def rescope(ledger: Ledger) -> Steps[None]:
    """A chore: works the scope out anew, after seeds were dropped or `scope` changed. The job waits meanwhile."""
    ledger.tx.clear_scope(ledger.job.id)
    for rows in ledger.tx.batches(ledger.job.record, "seeds", 2000):
        for row in ledger.adopt(rows):
            row.seed &= SEED_GIVEN
            row.depth = 0 if row.seed else max(row.depth, 1)
        ledger = yield ALONE
    for rows in ledger.tx.batches(ledger.job.record, "seeds", 2000):
        ledger.load_sites({urls.origin(row.url) for row in rows})
        hops = [
            hop for row in ledger.adopt(rows) if row.seed & SEED_GIVEN for hop in Admission(ledger).believed_chain(row)
        ]
        for hop in hops:
            hop.seed, hop.depth = hop.seed or SEED_REDIRECT, 0
        Admission(ledger).widen(hops)
        ledger = yield ALONE
    ledger.job.record.rescope = ledger.job.record.widened = False
    ledger.job.record.review, ledger.job.record.reviewed = sorted({*ledger.job.record.review, "scope"}), 0
    ledger.reread_queues()
