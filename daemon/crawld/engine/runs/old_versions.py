"""Deletes the versions that a job no longer keeps, and turns the others into deltas."""

import itertools
from collections.abc import Iterable, Iterator

from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.background import EXCLUSIVE, Steps
from crawld.model.records import Response, Url
from crawld.settings.values import Retention
from crawld.store import bodies

_ENTRIES_A_STEP = 500
_URLS_A_STEP = 50
_BYTES_A_STEP = 4 << 20  # of the bodies that are turned into deltas, with their bases


def trim(writer: JobWriter, followed: int) -> Steps[tuple[JobWriter, int]]:
    """Its value has how many it has deleted. Outputs have `followed` the log up to that seq."""
    job, kept, deleted = writer.job.id, writer.job.settings.keep_versions, 0
    if kept is None:
        return writer, 0
    horizon = writer.now - (kept.seconds or 0)
    # A version is old enough when the one that replaced it is.
    last_seq = 1 << 62 if kept.versions else writer.tx.last_seq_before(horizon)
    after: int | None = 0
    while after is not None and last_seq:
        urls, after = writer.tx.urls_with_more_responses(job, after, kept.versions or 1, last_seq)
        for start in range(0, max(len(urls), 1), _URLS_A_STEP):
            some = urls[start : start + _URLS_A_STEP]
            histories = writer.tx.histories(some)
            surplus = (seq for row in writer.tx.urls(some) for seq in _surplus(row, histories[row.id], kept, horizon))
            if old := [seq for seq in surplus if seq <= followed]:
                writer.tx.delete_responses(old)
                deleted += len(old)
            writer = yield EXCLUSIVE
    return writer, deleted


def _surplus(row: Url, history: list[Response], retention: Retention, horizon: float) -> list[int]:
    stored = [response for response in history if response.outcome != "undecided"]
    versions = [response for response in stored if response.outcome == "ok"]
    pinned = [response.seq for response in stored if response.is_pinned]
    kept = {*(response.seq for response in versions[-1:]), *pinned[-1:], row.version, row.response}
    if retention.versions:
        # A page may be restated every night, which must not push out its last changes.
        kept.update([response.seq for response in versions if not response.is_restatement][-retention.versions :])
    else:
        for series in (versions, [response for response in stored if response.outcome in ("ok", "redirect")]):
            kept.update(old.seq for old, new in itertools.pairwise(series) if new.fetched_at >= horizon)
    return [response.seq for response in stored if response.seq not in kept]


def compact(writer: JobWriter, followed: int) -> Steps[JobWriter]:
    """Follows the log, and looks at each page that has got a response since the last time."""
    if writer.job.record.last_run <= 1:
        writer.job.record.compacted_seq = writer.tx.last_seq()
    while entries := writer.tx.log(writer.job.record.compacted_seq, _ENTRIES_A_STEP, writer.job.id):
        urls = writer.tx.urls_of_responses([entry.seq for entry in entries])
        if writer.job.settings.keep_versions and (suspects := writer.tx.old_suspects(urls, followed)):
            writer.tx.delete_responses(suspects)
        for pairs in list(_in_steps(_replaced_bodies(writer, urls))):
            writer.tx.make_deltas(pairs)
            writer = yield EXCLUSIVE
        writer.job.record.compacted_seq = entries[-1].seq
        writer = yield EXCLUSIVE
    return writer


def _replaced_bodies(writer: JobWriter, urls: list[int]) -> Iterator[tuple[int, int, int]]:
    """Those that are whole, each with the body that replaced it and the size of both."""
    for old, new in itertools.pairwise(writer.tx.bodies_of_versions(urls)):
        (url, body, size, is_whole, height), (next_url, base, base_size, is_base_whole, _) = old, new
        is_pair = url == next_url and body != base and is_whole and is_base_whole
        if (
            is_pair
            and height < bodies.MOST_DELTAS
            and 0 < min(size, base_size) <= max(size, base_size) <= bodies.LARGEST_DELTA
        ):
            yield body, base, size + base_size


def _in_steps(bodies_and_bases: Iterable[tuple[int, int, int]]) -> Iterator[list[tuple[int, int]]]:
    """Many at a time, since each step costs a database server several round trips."""
    pairs, total = [], 0
    for body, base, size in bodies_and_bases:
        pairs.append((body, base))
        if (total := total + size) >= _BYTES_A_STEP:
            yield pairs
            pairs, total = [], 0
    if pairs:
        yield pairs
