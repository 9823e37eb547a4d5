"""The command that accepts what is held back."""

from functools import partial

from crawld.engine.commands import Accept, Reply
from crawld.engine.handlers.run_control import is_ours_to_end
from crawld.engine.handlers.steps import Steps, doing
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.engine.runs.runs import Runs
from crawld.features.holdback import review
from crawld.store.lock_modes import EVERYTHING


def accept(runs: Runs, work: UnitOfWork, command: Accept) -> Steps[Reply]:
    """Accepts what is held back. With no run going, that is a partial run of its own."""
    name = command.job
    was_idle = work.living(name).job.run is None
    work, accepted = yield from doing(work, name, partial(review.accept, command.kind))
    run = work.writer(name).job.run
    work.writer(name).reread_queues()
    work = yield EVERYTHING
    while was_idle and run and is_ours_to_end(work, name, run.number):
        if work.writer(name).job.totals.queued or not runs.advance(work.writer(name)):
            break
        work = yield EVERYTHING
    queued = work.writer(name).job.totals.queued
    return {"job": name, "accepted": accepted, "run": run.number if run else None, "queued": queued}
