"""Frees old versions and records, so that a job that runs for years reaches a steady size."""

import math
from collections import Counter
from collections.abc import Generator

from crawld.engine.crawl import Crawl
from crawld.engine.job import ActiveJob
from crawld.model.records import Answer, Url
from crawld.store import pruning

_RUNS_WITH_ATTEMPTS = 5


def prune(crawl: Crawl, job: ActiveJob) -> Generator[None, None, Counter[str]]:
    """A chore. It never passes an output's cursor."""
    store, record, settings = crawl.store, job.record, job.settings
    freed: Counter[str] = Counter()
    followed = min((cursor.seq for cursor in store.cursors(job.id).values()), default=store.last_id("log"))

    after: int | None = 0
    while after is not None and settings.keep_versions is not None:
        crowded, after = pruning.crowded_urls(store, job.id, after, settings.keep_versions)
        old = [
            seq
            for row in store.urls(crowded)
            for seq in _surplus(row, store.history(row.id), settings.keep_versions)
            if seq <= followed
        ]
        store.delete_answers(old)
        freed["versions"] += len(old)
        yield
    freed["attempts"] += pruning.trim_attempts(store, job.id, record.last_run - _RUNS_WITH_ATTEMPTS + 1)

    horizon = -math.inf if settings.keep_history is None else crawl.clock.wall() - settings.keep_history
    while count := pruning.trim_log(store, record, horizon, followed):
        freed["changes"] += count
        yield
    runs = store.runs(job.id)
    kept = [run.number for run in runs if (run.finished_at or math.inf) >= horizon or run.number >= record.full_run]
    if kept and kept[0] > runs[0].number:
        for rows in store.batches(record, "all", 2000):
            forgotten = [
                row
                for row in rows
                if row.run < kept[0] and not (row.version or row.seed) and (row.answer or 0) <= followed
            ]
            store.delete_urls(job.id, forgotten)
            freed["urls"] += len(forgotten)
            yield
        freed["runs"] += pruning.trim_runs(store, job.id, kept[0])
    record.pruned_run = record.last_run
    return freed


def _surplus(row: Url, history: list[Answer], keep: int) -> list[int]:
    versions = [answer.seq for answer in history if answer.outcome == "ok"]
    pinned = [answer.seq for answer in history if answer.is_pinned]
    kept = {*versions[-keep:], *pinned[-1:], row.version, row.answer}
    return [answer.seq for answer in history if answer.seq not in kept and answer.outcome != "undecided"]
