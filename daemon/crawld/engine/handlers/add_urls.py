"""Adding URLs and the rows of seed files."""

from collections import Counter
from copy import copy

from crawld.engine.commands import Add, AddRows, Reply
from crawld.engine.handlers.steps import Steps, living_or_new, require_not_cancelling
from crawld.engine.jobs import plans
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.engine.runs import seeding
from crawld.model.records import SEED_ADDED
from crawld.rules import priorities
from crawld.store.lock_modes import exclusive_on

_STEP = 2000


def _writer_for_urls(work: UnitOfWork, name: str | None) -> JobWriter:
    config = work.jobs.config
    running = [job.name for job in work.jobs.fetching]
    stored = [job.name for job in work.jobs.living if not (job.record.declared and config.path)]
    name = plans.chosen_name(running or list(dict.fromkeys([*config.jobs, *stored])), name)
    writer = living_or_new(work, name, may_invent=True)
    require_not_cancelling(writer)
    if not writer.job.record.full_run:
        seeding.take_from_settings(writer)
    return writer


def _go_first(writer: JobWriter, count: int) -> bool:
    """A few URLs go before a queue that was there already. Else they would only upset the order of `priority`."""
    return count <= priorities.MOST_URGENT_URLS and bool(writer.job.totals.queued or writer.job.record.last_run > 1)


def add(work: UnitOfWork, command: Add) -> Steps[Reply]:
    seeds = [row.url for row in command.rows if row.url]
    if len(seeds) > _STEP:  # only a command's first step can be tried again
        work.tx.require_exclusive()
    job = _writer_for_urls(work, command.job).job
    name = job.name
    total: Counter[str] = Counter()
    for start in range(0, len(seeds), _STEP):
        if start:
            work = yield exclusive_on([job.id])
        writer = work.writer(name)
        part, are_urgent = seeds[start : start + _STEP], _go_first(writer, len(seeds))
        total.update(
            seeding.add(writer, part, SEED_ADDED, are_urgent=are_urgent, list_start=seeding.start_of(seeds))[1]
        )
    bad = [
        {"line": row.line, "text": (row.cells or [""])[0], "problem": row.problem}
        for row in command.rows
        if row.problem
    ]
    return {"job": name} | {key: total[key] for key in ("added", "skipped", "known")} | {"bad": bad}


def add_rows(work: UnitOfWork, command: AddRows) -> Reply:
    writer = _writer_for_urls(work, command.job)
    source = seeding.open_source(writer, copy(command.source))
    source.header, source.width = command.source.header, max(source.width, command.source.width)
    source.remark = command.source.remark
    are_urgent = _go_first(writer, command.rows[-1].line if command.rows else 0)
    counts = seeding.take_rows(writer, source, command.rows, done=command.done or source.done, are_urgent=are_urgent)
    return {"job": writer.job.name, **counts, "line": source.line, "done": source.done}
