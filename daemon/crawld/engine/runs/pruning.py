"""Frees old versions and records, so that a job that runs for years reaches a steady size."""

import math
from collections import Counter
from collections.abc import Iterable

from crawld.engine.events import CookiesChanged
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs import old_versions
from crawld.engine.runs.background import EXCLUSIVE, Steps
from crawld.model.records import SEED_ADDED
from crawld.rules import traps, urls

_RUNS_WITH_ATTEMPTS = 5
_STEP = 2000
_HOSTS_MEMORY = 40 * 86400  # so that a monthly job still knows which hosts have throttled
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


def prune(writer: JobWriter) -> Steps[Counter[str]]:
    """A background task, whose value is what it has freed. It never passes an output's cursor."""
    job, settings = writer.job.id, writer.job.settings
    freed: Counter[str] = Counter()
    followed = min((cursor.seq for cursor in writer.tx.cursors(job).values()), default=writer.tx.last_seq())

    writer, freed["versions"] = yield from old_versions.trim(writer, followed)
    writer = yield from old_versions.compact(writer, followed)
    first_run = writer.job.record.last_run - _RUNS_WITH_ATTEMPTS + 1
    freed["attempts"] += writer.tx.delete_old_attempts(job, before_run=first_run)

    while _sweep_exchanges(writer, followed):
        writer = yield EXCLUSIVE

    horizon = writer.now - settings.run_memory
    while count := _trim_log(writer, horizon, followed):
        freed["changes"] += count
        writer = yield EXCLUSIVE
    runs, full_run = writer.tx.run_times(job), writer.job.record.full_run
    first_kept, first_met = (_first_run_since(runs, at, full_run) for at in (horizon, writer.now - settings.url_memory))
    if settings.keep_history == "auto":  # the job as it was at the horizon is the one that an earlier run has left
        first_kept = max((number for number, is_full, *_ in runs if is_full and number < first_kept), default=0)
    if runs and first_met > runs[0][0]:
        in_use = _Sieve()
        for rows in writer.tx.batches(writer.job.record, "all", _STEP):
            old = [row for row in rows if row.run < first_met and not (row.version or row.seed)]
            # One that has been a page or a redirect is part of the job's past.
            old = [row for row in old if row.run < first_kept or not row.response]
            forgotten = [row for row in old if (row.response or 0) <= followed]
            writer.delete(forgotten)
            in_use.add(row.family for row in rows if row.family)
            freed["urls"] += len(forgotten)
            writer = yield EXCLUSIVE
        writer = yield from _trim_sites(writer, in_use)
        writer = yield from _trim_traps(writer, in_use, first_met)
        _trim_added_lists(writer, first_met)
        freed["runs"] += writer.tx.delete_runs(job, before=first_kept)
    while writer.tx.delete_idle_hosts(writer.steady_now - _HOSTS_MEMORY, _STEP):
        writer = yield EXCLUSIVE
    writer.job.record.pruned_run = writer.job.record.last_run
    return freed


def _first_run_since(runs: list[tuple[int, bool, float, float | None]], horizon: float, full_run: int) -> int:
    """The last full run counts as recent, however old it is."""
    recent = (
        number for number, _, _, finished_at in runs if (finished_at or math.inf) >= horizon or number >= full_run
    )
    return next(recent, 0)


def _trim_sites(writer: JobWriter, in_use: _Sieve) -> Steps[JobWriter]:
    """Deletes the origins that have no URL left, and then the cookies of domains that have no origin."""
    job, after = writer.job.id, ""
    while sites := writer.tx.sites_after(job, after, _STEP):
        writer.tx.delete_sites([site for site, _, has_urls in sites if not has_urls])
        in_use.add(traps.subhost_counter(urls.domain(name)) for _, name, has_urls in sites if has_urls)
        after = sites[-1][1]
        writer = yield EXCLUSIVE
    after = ""
    while domains := writer.tx.jars_after(job, after, _STEP):
        # A run may have begun meanwhile, with origins that were not seen above.
        unused = [name for name in domains if traps.subhost_counter(name) not in in_use and not writer.job.run]
        if unused:
            writer.tx.delete_jars(job, unused)
            writer.emit(CookiesChanged())
        after = domains[-1]
        writer = yield EXCLUSIVE
    return writer


def _trim_traps(writer: JobWriter, in_use: _Sieve, first_run: int) -> Steps[JobWriter]:
    """Deletes the budgets that no URL draws on, and what no page has said since that run."""
    job, after = writer.job.id, -(1 << 62)
    while families := writer.tx.families_after(job, after, _STEP):
        writer.tx.delete_families(job, [family for family in families if family not in in_use])
        after = families[-1]
        writer = yield EXCLUSIVE
    after = -1
    while text_hashes := writer.tx.text_hashes_after(job, after, 5 * _STEP):
        writer.tx.delete_old_text_hashes(job, text_hashes[0], text_hashes[-1], before_run=first_run)
        after = text_hashes[-1]
        writer = yield EXCLUSIVE
    return writer


def _trim_added_lists(writer: JobWriter, first_run: int) -> None:
    """Their URLs stay seeds. Only the rows that `export --per-input` gives back go."""
    added = [source for source in writer.tx.sources(writer.job.id) if source.seed == SEED_ADDED]
    for source in added[:-_LISTS_KEPT]:
        if source.run < first_run and (source.done or source.remote):
            writer.tx.drop_source(source.id)


def _sweep_exchanges(writer: JobWriter, followed: int) -> bool:
    """Deletes some that the archive has. False when there are no more."""
    record = writer.job.record
    if not writer.job.settings.keeps_exchanges:
        return False
    entries = [entry for entry in writer.tx.log(record.swept_seq, _STEP // 10, record.id) if entry.seq <= followed]
    writer.tx.delete_log([entry.seq for entry in entries if entry.exchange])
    record.swept_seq = entries[-1].seq if entries else record.swept_seq
    return bool(entries)


def _trim_log(writer: JobWriter, before: float, followed: int) -> int:
    """Deletes some of the oldest entries, and notes in the job how far changes are missing."""
    record, old = writer.job.record, []
    for entry in writer.tx.log(0, _STEP, record.id):
        if entry.at >= before or entry.seq > followed or (entry.run >= record.last_run and not record.deleted):
            break
        old.append(entry.seq)
        record.pruned_seq = entry.seq if entry.change else record.pruned_seq
    writer.tx.delete_log(old)
    return len(old)
