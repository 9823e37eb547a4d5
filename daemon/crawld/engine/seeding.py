"""Takes seeds in: from a job's settings, from commands, and from files of any size."""

import itertools
import os
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import structlog

from crawld.content.seeds import SeedFile, fingerprint
from crawld.engine import scoping
from crawld.engine.admission import Admission
from crawld.engine.crawl import Crawl
from crawld.engine.job import ActiveJob
from crawld.errors import UsageError
from crawld.model.records import SEED_FILED, SEED_GIVEN, SEED_LISTED, SEED_REDIRECT, InputRow, Source
from crawld.rules import holding, urls
from crawld.store.folder import SPOOL

log = structlog.get_logger()

_STEP = 400
_IN_MEMORY = 10_000
_BAD_LINES_LOGGED = 20


def add(crawl: Crawl, job: ActiveJob, seeds: Sequence[str], bit: int) -> tuple[Sequence[int], Counter[str]]:
    """Returns each seed's id, and how many were added, known or skipped."""
    ids = array("q", bytes(8 * len(seeds)))
    counts: Counter[str] = Counter(added=0, known=0, skipped=0)
    order: Sequence[int] = range(len(seeds))
    if len(seeds) > _IN_MEMORY:  # site by site, each page of the indexes is visited once
        order = array("q", sorted(order, key=lambda index: hash(urls.origin(seeds[index])) >> 36))
    for start in range(0, len(seeds), _IN_MEMORY):
        if start:
            crawl.ledger(job).spill()
        part, last_id = order[start : start + _IN_MEMORY], crawl.store.last_url_id(job.id)
        admission = Admission(crawl.ledger(job))
        rows = admission.seeds([seeds[index] for index in part], bit)
        admission.finish()
        for index, row in zip(part, rows, strict=True):
            ids[index] = row.id
        new = {row.id: row.outcome for row in rows if row.id > last_id}
        skipped = list(new.values()).count("skipped")
        counts.update(added=len(new) - skipped, skipped=skipped, known=len(rows) - len(new))
    return ids, counts


def sync_listed(crawl: Crawl, job: ActiveJob, seeds: list[str]) -> None:
    """Makes these the seeds of the job's `seeds` setting."""
    listed, wanted = set(job.record.listed), set(seeds)
    if dropped := listed - wanted:
        known = crawl.ledger(job).find(dropped)
        for url in dropped & known.keys():
            known[url].seed &= ~SEED_LISTED
        job.record.rescope = True
    if new := [url for url in seeds if url not in listed]:
        add(crawl, job, new, SEED_LISTED)
    job.record.listed = seeds


def sync_file(crawl: Crawl, job: ActiveJob) -> None:
    """Notices that the job's `seed_file` is another, or has changed."""
    path, column = job.settings.seed_file, job.settings.seed_column
    job.record.seed_file_problem = None
    try:
        wanted = Source(0, job.id, str(path), SEED_FILED, fingerprint(path), column) if path else None
    except UsageError as error:
        log.warning("seed_file_unreadable", job=job.name, error=str(error))
        job.record.seed_file_problem = str(error)
        return
    for source in crawl.store.sources(job.id):
        if source.seed == SEED_FILED and source.path != str(path):
            _replace(crawl, source)
            if path is None and crawl.store.unseed_absent(job.id, SEED_FILED):
                job.record.rescope = True
    if wanted:
        open_source(crawl, job, wanted)


def open_source(crawl: Crawl, job: ActiveJob, wanted: Source) -> Source:
    """The record of a seed file. If the file has changed, it starts over; rows that stayed cost no fetch."""
    for source in crawl.store.sources(job.id):
        if source.path == wanted.path:
            is_same = (source.fingerprint, source.seed_column) == (wanted.fingerprint, wanted.seed_column)
            if is_same and source.seed in (wanted.seed, SEED_FILED):
                wanted = source
                break
            log.warning("seed_file_changed", job=job.name, path=source.path)
            _replace(crawl, source)
            wanted.seed = SEED_FILED if source.seed == SEED_FILED else wanted.seed
    if not wanted.id:
        wanted.id, wanted.job = crawl.store.next_id("sources"), job.id
        crawl.store.save_source(wanted)
    job.has_intake = True
    return wanted


def _replace(crawl: Crawl, source: Source) -> None:
    """The rows of a job's `seed_file` stay until it is known that none of their pages is held back."""
    if source.seed == SEED_FILED:
        source.replaced_at = crawl.clock.wall()
        crawl.store.save_source(source)
    else:
        crawl.store.drop_source(source.id)


def forget_replaced(crawl: Crawl, job: ActiveJob) -> None:
    """At the end of a run."""
    if replaced := crawl.store.replaced_sources(job.id):
        earliest = crawl.store.earliest_doubt(job.id, "unlisted")
        # Pages are put in doubt after their file is replaced, and before it is replaced again.
        for source, following in itertools.zip_longest(replaced, replaced[1:]):
            if earliest is None or (following and (following.replaced_at or 0) < earliest):
                crawl.store.drop_source(source.id)


def _drop_absent_seeds(crawl: Crawl, job: ActiveJob) -> None:
    if dropped := crawl.store.unseed_absent(job.id, SEED_FILED):
        job.record.rescope = True
        if holding.list_has_collapsed(dropped, crawl.store.count_seeds(job.id, SEED_FILED)):
            job.record.scope_doubt = "unlisted"


def take_rows(crawl: Crawl, job: ActiveJob, source: Source, rows: Sequence[InputRow], *, done: bool) -> Counter[str]:
    """The rows and the position after them commit together."""
    rows = [row for row in rows if row.line > source.line]
    ids, counts = add(crawl, job, [row.url for row in rows if row.url], source.seed)
    crawl.store.add_inputs(source.id, rows, iter(ids))
    for row in rows:
        if row.problem:
            source.bad += 1
            crawl.ledger(job).counts["bad_lines"] += 1
            if source.bad <= _BAD_LINES_LOGGED and not source.remote:
                log.warning("bad_seed", path=source.path, line=row.line, problem=row.problem)
    source.line, source.done = rows[-1].line if rows else source.line, done
    crawl.store.save_source(source)
    return counts


def next_to_read(crawl: Crawl, job: ActiveJob) -> Source | None:
    """In a cluster, a file that is not here may be on another node's machine."""
    unread = (source for source in crawl.store.sources(job.id) if not source.done and not source.remote)
    return next((source for source in unread if crawl.news is None or os.path.exists(source.path)), None)


def intake(crawl: Crawl, job: ActiveJob) -> Iterator[None]:
    """A chore: reads the job's seed files from where their last commit left them."""
    while source := next_to_read(crawl, job):
        path = Path(source.path)
        try:
            if (found := fingerprint(path)) != source.fingerprint:
                open_source(crawl, job, Source(0, job.id, source.path, source.seed, found, source.seed_column))
                continue
            file = SeedFile(path, source.seed_column)
            source.header, source.width = file.layout.header, file.layout.width
            rows = file.rows(source.line)
            while batch := list(itertools.islice(rows, _STEP if source.line else 200)):
                take_rows(crawl, job, source, batch, done=False)
                yield
                if source not in crawl.store.sources(job.id):  # `add` has sent rows of the same file
                    break
            if batch or fingerprint(path) != source.fingerprint:
                continue
        except UsageError as error:
            log.error("seed_file_unreadable", job=job.name, error=str(error))
            source.fingerprint = ""  # so that it is read again when it is next named
            take_rows(crawl, job, source, [InputRow(source.line + 1, None, [""], str(error))], done=True)
        else:
            take_rows(crawl, job, source, [], done=True)
            if source.seed == SEED_FILED:
                _drop_absent_seeds(crawl, job)
            if path.parent == crawl.config.daemon.state / SPOOL:
                crawl.after_commit(path.unlink)
        yield
    job.has_intake = False


def rescope(crawl: Crawl, job: ActiveJob) -> Iterator[None]:
    """A chore: works the scope out anew, after seeds were dropped or `scope` changed. The job waits meanwhile."""
    crawl.store.clear_scope(job.id)
    for rows in crawl.store.batches(job.record, "seeds", 2000):
        for row in crawl.ledger(job).adopt(rows):
            row.seed &= SEED_GIVEN
            row.depth = 0 if row.seed else max(row.depth, 1)
        yield
    for rows in crawl.store.batches(job.record, "seeds", 2000):
        ledger = crawl.ledger(job)
        ledger.load_sites({urls.origin(row.url) for row in rows})
        hops = [
            hop for row in ledger.adopt(rows) if row.seed & SEED_GIVEN for hop in Admission(ledger).believed_chain(row)
        ]
        for hop in hops:
            hop.seed, hop.depth = hop.seed or SEED_REDIRECT, 0
        scoping.widen(ledger, hops)
        yield
    job.record.rescope = job.record.widened = False
    job.record.review, job.record.reviewed = sorted({*job.record.review, "scope"}), 0
    job.forget()
    crawl.reread_queues(job)
