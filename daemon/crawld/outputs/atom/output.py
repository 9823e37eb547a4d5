"""A job's `atom`: a file with its latest entries."""

import itertools
import math
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from crawld.exceptions import cannot_write
from crawld.model.records import Job
from crawld.outputs import lookup
from crawld.outputs.atom import feed
from crawld.outputs.conditions import firings
from crawld.outputs.exports import formats
from crawld.outputs.sinks.output import Borrow, Output, OutputContext, Setup
from crawld.store import folder
from crawld.store.reader import Reader

_ENTRIES = 200
_DURING_A_RUN = 10.0  # seconds between two writes


class AtomFile(Output):
    """It is made from the store alone, so it needs no cursor."""

    name = "atom"

    def __init__(self, job: str, path: Path) -> None:
        self._job, self._path = job, path
        self._of_changes: dict[int, feed.Entry] = {}  # by seq, since a diff is costly
        self._next_write = 0.0

    def step(self, borrow: Borrow) -> bool:
        with borrow() as store, store.snapshot():
            [job] = lookup.jobs(store, self._job, deleted_too=True)
            is_early = store.unfinished_run(job) is not None and time.monotonic() < self._next_write
            self.retry_at = self._next_write if is_early else math.inf
            if is_early:
                return False
            entries = self._latest(store, job)
            data = b"".join(feed.document(store, [job], entries, max((entry.at for entry in entries), default=1)))
        try:
            if not (self._path.is_file() and self._path.read_bytes() == data):
                folder.make_folder(self._path.parent)
                with formats.replacing(self._path, is_private=lookup.is_private(job)) as draft:
                    draft.write_bytes(data)
                    folder.sync(draft)
        except OSError as error:
            raise cannot_write(self._path, error) from None
        self._next_write = time.monotonic() + _DURING_A_RUN
        return False

    def _latest(self, store: Reader, job: Job) -> list[feed.Entry]:
        if lookup.settings_of(job).alerts:
            runs = reversed(store.runs_with_firings(job.id))
            fired = (each for run in runs for each in reversed(firings.of_run(store, job, run)))
            return list(feed.of_firings(store, itertools.islice(fired, _ENTRIES)))
        latest = store.latest_changes(job.id, _ENTRIES)
        missing = [entry for entry in latest if entry.seq not in self._of_changes]
        known = self._of_changes | dict(
            zip((each.seq for each in missing), feed.of_changes(store, job, missing), strict=True)
        )
        self._of_changes = {entry.seq: known[entry.seq] for entry in latest}
        return list(self._of_changes.values())


def wanted(context: OutputContext) -> Iterator[Setup]:
    if path := context.job.settings.atom:
        yield Setup(AtomFile.name, path, partial(AtomFile, context.job.name, path))
