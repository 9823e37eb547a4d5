"""Frees old versions and records, so that a job that runs for years reaches a steady size."""

import math
from collections import Counter

from crawld.engine.recording.ledger import Ledger
from crawld.engine.runs.chores import Steps
from crawld.model.records import Answer, Url

_RUNS_WITH_ATTEMPTS = 5
_STEP = 2000


def prune(ledger: Ledger) -> Steps[Counter[str]]:
    """A chore, whose value is what it has freed. It never passes an output's cursor."""
    job, settings = ledger.job.id, ledger.job.settings
    freed: Counter[str] = Counter()
    followed = min((cursor.seq for cursor in ledger.tx.cursors(job).values()), default=ledger.tx.last_id("log"))

    after: int | None = 0
    while after is not None and settings.keep_versions is not None:
        crowded, after = ledger.tx.crowded_urls(job, after, settings.keep_versions)
        freed["versions"] += _trim_versions(ledger, crowded, settings.keep_versions, followed)
        ledger = yield
    first_run = ledger.job.record.last_run - _RUNS_WITH_ATTEMPTS + 1
    freed["attempts"] += ledger.tx.delete_old_attempts(job, before_run=first_run)

    horizon = -math.inf if settings.keep_history is None else ledger.now - settings.keep_history
    while count := _trim_log(ledger, horizon, followed):
        freed["changes"] += count
        ledger = yield
    runs, full_run = ledger.tx.runs(job), ledger.job.record.full_run
    kept = [run.number for run in runs if (run.finished_at or math.inf) >= horizon or run.number >= full_run]
    if kept and kept[0] > runs[0].number:
        for rows in ledger.tx.batches(ledger.job.record, "all", _STEP):
            old = [row for row in rows if row.run < kept[0] and not (row.version or row.seed)]
            forgotten = [row for row in old if (row.answer or 0) <= followed]
            ledger.delete(forgotten)
            freed["urls"] += len(forgotten)
            ledger = yield
        freed["runs"] += ledger.tx.delete_runs(job, before=kept[0])
    ledger.job.record.pruned_run = ledger.job.record.last_run
    return freed


def _trim_versions(ledger: Ledger, urls: list[int], keep: int, followed: int) -> int:
    histories = ledger.tx.histories(urls)
    old = [seq for row in ledger.tx.urls(urls) for seq in _surplus(row, histories[row.id], keep) if seq <= followed]
    ledger.tx.delete_answers(old)
    return len(old)


def _trim_log(ledger: Ledger, before: float, followed: int) -> int:
    """Deletes some of the oldest entries, and notes in the job how far changes are missing."""
    record, old = ledger.job.record, []
    for entry in ledger.tx.log(0, _STEP, record.id):
        if entry.at >= before or entry.seq > followed or (entry.run >= record.last_run and not record.deleted):
            break
        old.append(entry.seq)
        record.pruned_seq = entry.seq if entry.change else record.pruned_seq
    ledger.tx.delete_log(old)
    return len(old)


def _surplus(row: Url, history: list[Answer], keep: int) -> list[int]:
    versions = [answer.seq for answer in history if answer.outcome == "ok"]
    pinned = [answer.seq for answer in history if answer.is_pinned]
    kept = {*versions[-keep:], *pinned[-1:], row.version, row.answer}
    return [answer.seq for answer in history if answer.seq not in kept and answer.outcome != "undecided"]
