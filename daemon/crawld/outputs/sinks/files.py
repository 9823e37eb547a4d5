"""A job's `output`: a folder that follows its log."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from crawld.model.records import Job
from crawld.outputs import lookup
from crawld.outputs.exports.items import with_copies
from crawld.outputs.omissions import Omissions
from crawld.outputs.sinks.mirror import Mirror, opened
from crawld.outputs.sinks.output import Borrow, Output, OutputContext, Setup, log_omissions
from crawld.store.reader import Reader

_BATCH = 1000
_BETWEEN_RELINKINGS = 10.0  # seconds at least, while a run goes on


class Files(Output):
    """Its cursor is in the folder, so a folder that is deleted or new is filled again."""

    name = "output"

    def __init__(self, job: str, root: Path) -> None:
        self._job = job
        self._root = root
        self._is_index_stale = True  # a crash may have come between the files and the index
        self._index_at = 0.0
        self._relink_at = time.monotonic() + _BETWEEN_RELINKINGS
        self._relinking_since: float | None = None
        self._checked_run: int | None = None  # the full run after which it last looked for deleted files

    def step(self, borrow: Borrow) -> bool:
        omissions = Omissions()
        with borrow() as store, opened(self._root, store) as mirror:
            [job] = lookup.jobs(store, self._job, deleted_too=True)
            run = store.run(job.id, job.last_run)  # first, or its last entries could be missed
            is_over = run is None or run.finished_at is not None
            has_worked = self._relinking_since is not None and self._relink(store, job, mirror, omissions)
            has_worked = has_worked or _follow(store, job, mirror, omissions)
            if not has_worked and is_over:
                has_worked = self._restore_deleted(store, job, mirror, omissions)
            if (not has_worked and (is_over or job.paused)) or time.monotonic() >= self._relink_at:
                has_worked |= self._relink(store, job, mirror, omissions)
            self._is_index_stale |= has_worked
            if self._is_index_stale and ((is_over and not has_worked) or time.monotonic() >= self._index_at):
                started = time.monotonic()
                mirror.write_index(store)
                # It is written whole, so during a run it gets a twentieth of the time at most.
                self._is_index_stale, self._index_at = False, started + 20 * (time.monotonic() - started)
        log_omissions(self._job, self, omissions)
        return has_worked

    def _restore_deleted(self, store: Reader, job: Job, mirror: Mirror, omissions: Omissions) -> bool:
        """Once for each full run. The log would never bring a page that does not change."""
        if is_lacking := self._checked_run != job.full_run and mirror.lacks_files(job):
            _fill(store, job, mirror, omissions)
        self._checked_run = job.full_run
        return is_lacking

    def _relink(self, store: Reader, job: Job, mirror: Mirror, omissions: Omissions) -> bool:
        """Each new page may outdate many files, so during a run this gets a tenth of the time at most."""
        since = self._relinking_since or time.monotonic()
        with store.snapshot():
            has_worked = mirror.relink(store, job, omissions)
        self._relinking_since = since if has_worked else None
        self._relink_at = time.monotonic() + max(_BETWEEN_RELINKINGS, 10 * (time.monotonic() - since))
        return has_worked


def _follow(store: Reader, job: Job, mirror: Mirror, omissions: Omissions) -> bool:
    with store.snapshot(settled=True):
        [job] = store.jobs_numbered([job.id])
        cursor = mirror.cursor(store, job)
        if entries := [] if cursor is None else store.feed(cursor, _BATCH, job.id):
            mirror.follow(store, job, dict.fromkeys(entry.url for entry in entries if not entry.exchange), omissions)
            mirror.move_cursor(store, job, entries[-1].seq)
    if cursor is None:
        _fill(store, job, mirror, omissions)
    return cursor is None or bool(entries)


def _fill(store: Reader, job: Job, mirror: Mirror, omissions: Omissions) -> None:
    """In many short snapshots. The log then tells what has changed meanwhile."""
    with store.snapshot(settled=True):
        seq = store.settled_seq
    mirror.prepare(store, job)
    after: int | None = 0
    while after is not None:
        with store.snapshot():
            rows, after = store.scan(job, "copies", after, _BATCH)
            mirror.write(with_copies(store, job, rows), omissions)
    mirror.move_cursor(store, job, seq)


def wanted(context: OutputContext) -> Iterator[Setup]:
    if context.job.writes_files and (folder := context.job.settings.output):
        yield Setup(Files.name, folder, partial(Files, context.job.name, folder))
