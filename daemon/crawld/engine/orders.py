"""What users can ask of the crawl. Each order is a generator, of which each step is one transaction.

An order checks what it was given before it changes anything. Its value is its answer, as JSON.
"""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from copy import copy
from typing import Any

from crawld.engine import configure, judging, plans, pruner, runs, seeding
from crawld.engine.crawl import Crawl
from crawld.engine.job import ActiveJob
from crawld.errors import CrawldError, UsageError
from crawld.model.records import SEED_ADDED, InputRow, Source, Url
from crawld.rules import urls
from crawld.settings import values
from crawld.settings.config import job_name
from crawld.store import pruning

Answer = dict[str, Any]
Steps = Generator[None, None, Answer]
Order = Callable[[Crawl], Steps]


def carry_out(crawl: Crawl, order: Order) -> Answer:
    """Runs an order to its end, where no engine is running."""
    steps = order(crawl)
    while (answer := advance(crawl, steps)) is None:
        pass
    return answer


def advance(crawl: Crawl, steps: Steps) -> Answer | None:
    """The answer, once its last step is durable."""
    with crawl.transaction():
        try:
            next(steps)
        except StopIteration as end:
            return dict(end.value)
    return None


def chosen_name(names: Sequence[str], name: str | None) -> str:
    """The job that URLs go to."""
    if name is None and len(names) > 1:
        raise UsageError(f"there are several jobs; name one with --job: {', '.join(names)}")
    return job_name(name or (names[0] if names else "default"))


def _jobs(crawl: Crawl, name: str | None) -> list[ActiveJob]:
    return [_job(crawl, name)] if name else crawl.living_jobs


def _job(crawl: Crawl, name: str, *, create: bool = False) -> ActiveJob:
    known = crawl.jobs.get(name)
    if (known is None or known.record.deleted) and (create or name in crawl.config.jobs):
        plan = plans.plan(crawl.config, name, None, overrides=crawl.config.job_overrides, fetching=crawl.is_serving)
        return configure.apply(crawl, plan)
    return crawl.job(name)


def _job_for_urls(crawl: Crawl, name: str | None) -> ActiveJob:
    config = crawl.config
    running = [job.name for job in crawl.fetching_jobs]
    stored = [job.name for job in crawl.living_jobs if not (job.record.declared and config.path)]
    job = _job(crawl, chosen_name(running or list(dict.fromkeys([*config.jobs, *stored])), name), create=True)
    _require_not_cancelling(job)
    if not job.record.full_run:
        configure.take_seeds(crawl, job)
    return job


def _require_not_cancelling(job: ActiveJob) -> None:
    if job.run and job.run.ending == "cancelled":
        raise CrawldError(
            f"a run of {job.name} is being cancelled, and would drop these URLs; try again when it has ended"
        )


def set_paused(crawl: Crawl, *, paused: bool, job: str | None, host: str | None) -> Steps:
    if job and host:
        raise UsageError("a host is paused for all jobs at once, so name a job or a host, not both")
    if host:
        try:
            host = urls.host_from_user(host, crawl.politeness)
        except ValueError as error:
            raise UsageError(str(error)) from None
        [state] = crawl.hosts.acquire([host])
        was, state.record.paused = state.record.paused, paused
        crawl.hosts.touch(state)
        crawl.hosts.release(state)
        for each in crawl.living_jobs:
            crawl.reread_queues(each)
    elif job:
        record = _job(crawl, job).record
        was, record.paused = record.paused, paused
    else:
        was, crawl.is_paused = crawl.is_paused, paused
        crawl.store.set_meta("paused", paused)
    crawl.tell("pause")
    yield from ()
    still = [] if paused else [f"the job {each.name}" for each in crawl.living_jobs if each.record.paused and not job]
    still += ["everything"] if crawl.is_paused and not paused else []
    return {"paused": paused, "job": job, "host": host, "changed": was != paused, "still_paused": still}


def start_run(crawl: Crawl, *, job: str) -> Steps:
    active = crawl.job(job)
    if active.identity is None:
        raise CrawldError(f"the running crawld does not run the job {job}; is it in its config?")
    if active.run:
        active.record.run_waiting = True
        return {"job": job, "run": active.run.number + 1, "started": False}
    active.chore = None
    yield from runs.start_full(crawl, active)
    return {"job": job, "run": active.record.last_run, "started": True}


def cancel(crawl: Crawl, *, job: str) -> Steps:
    active = crawl.job(job)
    active.record.run_waiting = False
    if active.run is None:
        return {"job": job, "run": None}
    run = crawl.ledger(active).run()
    run.ending, active.chore = "cancelled", None
    yield
    while active.run is run and not crawl.is_kept_elsewhere(active) and runs.advance(crawl, active):
        yield
    return {"job": job, "run": run.number}


def add(crawl: Crawl, *, job: str | None, seeds: list[str]) -> Steps:
    """`seeds` are in their stored form."""
    active = _job_for_urls(crawl, job)
    total: Counter[str] = Counter()
    for start in range(0, len(seeds), 2000):
        if start:
            yield
        total.update(seeding.add(crawl, active, seeds[start : start + 2000], SEED_ADDED)[1])
    return {"job": active.name} | {key: total[key] for key in ("added", "skipped", "known")}


def add_rows(crawl: Crawl, *, job: str | None, source: Source, rows: list[InputRow], done: bool) -> Steps:
    """A part of a seed file. The answer's `line` says how far the file is durable."""
    active = _job_for_urls(crawl, job)
    stored = seeding.open_source(crawl, active, copy(source))
    stored.header, stored.width = source.header, source.width
    counts = seeding.take_rows(crawl, active, stored, rows, done=done or stored.done)
    yield from ()
    return {"job": active.name, **counts, "line": stored.line, "done": stored.done}


def retry(crawl: Crawl, *, job: str | None) -> Steps:
    queued = {}
    for active in _jobs(crawl, job):
        _require_not_cancelling(active)
        configure.forgive(crawl, active)
        active.login_forms.clear()
        queued[active.name] = 0
        for rows in crawl.store.batches(active.record, "unsuccessful", 2000):
            ledger = crawl.ledger(active)
            for row in ledger.adopt(rows):
                ledger.queue(row)
                row.hops = 0
            queued[active.name] += len(rows)
            yield
        crawl.reread_queues(active)
    return {"queued": queued}


def accept(crawl: Crawl, *, job: str) -> Steps:
    """Believes what is held back. With no run going, that is a partial run of its own."""
    active = crawl.job(job)
    was_idle, accepted = active.run is None, 0
    for count in judging.accept(crawl, active):
        accepted += count
        yield
    run, active.chore = active.run, None
    while was_idle and run and active.run is run and not crawl.is_kept_elsewhere(active):
        if active.totals.queued or not runs.advance(crawl, active):
            break
        yield
    return {"job": job, "accepted": accepted, "run": run.number if run else None, "queued": active.totals.queued}


def purge(crawl: Crawl, *, job: str, match: str | None, dry_run: bool) -> Steps:
    """Deletes the URLs that match or, with no pattern, the whole job."""
    active = crawl.job(job)
    matches = values.searcher(match, "--match")
    is_whole = match is None and not dry_run
    identity = active.identity
    if is_whole:  # nothing may add to it meanwhile
        active.identity, active.chore = None, None
    count: Counter[str] = Counter()
    while True:
        for rows in crawl.store.batches(active.record, "all", 1000):
            doomed = [row for row in rows if matches(row.url)]
            count.update(urls=len(doomed), pages=sum(row.version is not None for row in doomed))
            if doomed and not dry_run:
                _delete(crawl, active, doomed)
            yield
        if not is_whole or not crawl.store.has_urls(active.id):  # another order may have added some
            break
    if is_whole:
        _erase(crawl, active)
        active.identity = identity if job in crawl.config.jobs else None
    return {"job": job, "urls": count["urls"], "pages": count["pages"], "purged": not dry_run}


def _delete(crawl: Crawl, job: ActiveJob, rows: list[Url]) -> None:
    ledger = crawl.ledger(job)
    for row in rows:
        if row.version is not None:
            ledger.log(row, "removed", reason="purged")
    crawl.store.delete_urls(job.id, rows)
    deleted = {row.url for row in rows}
    job.record.listed = [url for url in job.record.listed if url not in deleted]
    job.forget()
    crawl.reread_queues(job)


def _erase(crawl: Crawl, job: ActiveJob) -> None:
    crawl.jars.clear(job)
    pruning.delete_job_data(crawl.store, job.id)
    record, job.run = job.record, None
    record.full_run, record.listed, record.witnesses, record.review = 0, [], [], []
    record.run_waiting = record.rescope = record.widened = record.narrowed = False
    record.software, record.scope_doubt, record.seed_file_problem, job.finished = [], None, None, None
    if job.name not in crawl.config.jobs and not (record.declared and crawl.is_kept_elsewhere(job)):
        record.deleted, record.declared, record.paused = True, False, False
        record.overrides, record.schedule, record.next_run_at = {}, None, None
        record.settings = {}
    crawl.reread_queues(job)


def prune(crawl: Crawl, *, job: str | None) -> Steps:
    freed: Counter[str] = Counter()
    for active in [crawl.job(job)] if job else list(crawl.jobs.values()):
        freed += yield from pruner.prune(crawl, active)
    return {key: freed[key] for key in ("versions", "changes", "attempts", "urls", "runs")}
