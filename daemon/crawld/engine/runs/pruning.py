"""Frees old versions and records, so that a job that runs for years reaches a steady size."""

import math
from collections import Counter
from collections.abc import Iterable

from crawld.engine.events import CookiesChanged
from crawld.engine.recording.ledger import Ledger
from crawld.engine.runs.chores import ALONE, Steps
from crawld.model.records import SEED_ADDED, Answer, Url
from crawld.rules import traps, urls

_RUNS_WITH_ATTEMPTS = 5
_STEP = 2000
_HOSTS_MEMORY = 40 * 86400  # so that a monthly job still knows which hosts have pushed back
_LISTS_KEPT = 20  # of those that were added, however old they are
_SIEVE_BITS = 1 << 25


class _Sieve:
    """A set of hashes in fixed memory. It may hold one that was never added, whose row then merely stays."""

    def __init__(self) -> None:
        self._bits = bytearray(_SIEVE_BITS // 8)

    def add(self, hashes: Iterable[int]) -> None:
        for number in hashes:
            byte, bit = divmod(number % _SIEVE_BITS, 8)
            self._bits[byte] |= 1 << bit

    def __contains__(self, number: int) -> bool:
        byte, bit = divmod(number % _SIEVE_BITS, 8)
        return bool(self._bits[byte] >> bit & 1)


def prune(ledger: Ledger) -> Steps[Counter[str]]:
    """A chore, whose value is what it has freed. It never passes an output's cursor."""
    job, settings = ledger.job.id, ledger.job.settings
    freed: Counter[str] = Counter()
    followed = min((cursor.seq for cursor in ledger.tx.cursors(job).values()), default=ledger.tx.last_seq())

    after: int | None = 0
    while after is not None and settings.keep_versions is not None:
        crowded, after = ledger.tx.crowded_urls(job, after, settings.keep_versions)
        freed["versions"] += _trim_versions(ledger, crowded, settings.keep_versions, followed)
        ledger = yield ALONE
    first_run = ledger.job.record.last_run - _RUNS_WITH_ATTEMPTS + 1
    freed["attempts"] += ledger.tx.delete_old_attempts(job, before_run=first_run)

    while _sweep_exchanges(ledger, followed):
        ledger = yield ALONE

    horizon = -math.inf if settings.keep_history is None else ledger.now - settings.keep_history
    while count := _trim_log(ledger, horizon, followed):
        freed["changes"] += count
        ledger = yield ALONE
    runs, full_run = ledger.tx.runs(job), ledger.job.record.full_run
    kept = [run.number for run in runs if (run.finished_at or math.inf) >= horizon or run.number >= full_run]
    if kept and kept[0] > runs[0].number:
        in_use = _Sieve()
        for rows in ledger.tx.batches(ledger.job.record, "all", _STEP):
            old = [row for row in rows if row.run < kept[0] and not (row.version or row.seed)]
            forgotten = [row for row in old if (row.answer or 0) <= followed]
            ledger.delete(forgotten)
            in_use.add(row.family for row in rows if row.family)
            freed["urls"] += len(forgotten)
            ledger = yield ALONE
        ledger = yield from _trim_sites(ledger, in_use)
        ledger = yield from _trim_traps(ledger, in_use, kept[0])
        _trim_added_lists(ledger, kept[0])
        freed["runs"] += ledger.tx.delete_runs(job, before=kept[0])
    while ledger.tx.delete_idle_hosts(ledger.steady_now - _HOSTS_MEMORY, _STEP):
        ledger = yield ALONE
    ledger.job.record.pruned_run = ledger.job.record.last_run
    return freed


def _trim_sites(ledger: Ledger, in_use: _Sieve) -> Steps[Ledger]:
    """Deletes the origins that have no URL left, and then the cookies of domains that have no origin."""
    job, after = ledger.job.id, ""
    while sites := ledger.tx.sites_after(job, after, _STEP):
        ledger.tx.delete_sites([site for site, _, has_urls in sites if not has_urls])
        in_use.add(traps.subhost_counter(urls.domain(name)) for _, name, has_urls in sites if has_urls)
        after = sites[-1][1]
        ledger = yield ALONE
    after = ""
    while domains := ledger.tx.jars_after(job, after, _STEP):
        # A run may have begun meanwhile, with origins that were not seen above.
        unused = [name for name in domains if traps.subhost_counter(name) not in in_use and not ledger.job.run]
        if unused:
            ledger.tx.delete_jars(job, unused)
            ledger.emit(CookiesChanged())
        after = domains[-1]
        ledger = yield ALONE
    return ledger


def _trim_traps(ledger: Ledger, in_use: _Sieve, first_run: int) -> Steps[Ledger]:
    """Deletes the budgets that no URL draws on, and what no page has said since that run."""
    job, after = ledger.job.id, -(1 << 62)
    while families := ledger.tx.families_after(job, after, _STEP):
        ledger.tx.delete_families(job, [family for family in families if family not in in_use])
        after = families[-1]
        ledger = yield ALONE
    after = -1
    while marks := ledger.tx.marks_after(job, after, 5 * _STEP):
        ledger.tx.delete_old_marks(job, marks[0], marks[-1], before_run=first_run)
        after = marks[-1]
        ledger = yield ALONE
    return ledger


def _trim_added_lists(ledger: Ledger, first_run: int) -> None:
    """Their URLs stay seeds. Only the rows that `export --per-input` gives back go."""
    added = [source for source in ledger.tx.sources(ledger.job.id) if source.seed == SEED_ADDED]
    for source in added[:-_LISTS_KEPT]:
        if source.run < first_run and (source.done or source.remote):
            ledger.tx.drop_source(source.id)


def _trim_versions(ledger: Ledger, url_ids: list[int], keep: int, followed: int) -> int:
    histories = ledger.tx.histories(url_ids)
    old = [seq for row in ledger.tx.urls(url_ids) for seq in _surplus(row, histories[row.id], keep) if seq <= followed]
    ledger.tx.delete_answers(old)
    return len(old)


def _sweep_exchanges(ledger: Ledger, followed: int) -> bool:
    """Deletes some that the archive has. False when there are no more."""
    record = ledger.job.record
    if not ledger.job.settings.keeps_exchanges:
        return False
    entries = [entry for entry in ledger.tx.log(record.swept_seq, _STEP // 10, record.id) if entry.seq <= followed]
    ledger.tx.delete_log([entry.seq for entry in entries if entry.exchange])
    record.swept_seq = entries[-1].seq if entries else record.swept_seq
    return bool(entries)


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
    versions = [answer for answer in history if answer.outcome == "ok"]
    # A page may be restated every night, which must not push out its last changes.
    changes = [answer.seq for answer in versions if not answer.is_restatement]
    pinned = [answer.seq for answer in history if answer.is_pinned]
    kept = {*changes[-keep:], *(answer.seq for answer in versions[-1:]), *pinned[-1:], row.version, row.answer}
    return [answer.seq for answer in history if answer.seq not in kept and answer.outcome != "undecided"]
