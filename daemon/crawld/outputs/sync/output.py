"""A job's `sync`, as an output."""

from collections.abc import Iterator
from functools import partial

from crawld.engine.commands import MoveCursor
from crawld.model.records import Cursor
from crawld.model.tasks import CaFile
from crawld.outputs import lookup
from crawld.outputs.sinks.output import Borrow, Commit, Output, OutputContext, Setup
from crawld.outputs.sync.syncer import Syncer, engine_for
from crawld.settings.sync import SyncTarget, output_name


class Sync(Output):
    longest_step, has_a_timeout = 300.0, True

    def __init__(self, job: str, name: str, commit: Commit, target: SyncTarget, ca_file: CaFile | None) -> None:
        self.name, self._job, self._commit = name, job, commit
        self._syncer = Syncer(job, engine_for(target, ca_file))

    def step(self, borrow: Borrow) -> bool:
        with borrow() as store, store.snapshot():
            [job] = lookup.jobs(store, self._job, deleted_too=True)
            cursor = store.cursors(job.id).get(self.name) or Cursor(job.id, self.name)
        if progress := self._syncer.step(borrow, cursor):
            self._commit(MoveCursor(self._job, progress.cursor, delivered=progress.delivered, failed=progress.failed))
        return progress is not None


def wanted(context: OutputContext) -> Iterator[Setup]:
    job, ca_file = context.job, context.job.recipients.ca_file
    for place, target in enumerate(job.settings.sync if job.is_leader else ()):
        name = output_name(place)
        yield Setup(name, (target, ca_file), partial(Sync, job.name, name, context.commit, target, ca_file))
