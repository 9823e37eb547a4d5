"""The command that accepts what is held back."""

from crawld.engine.commands import Accept, Reply
from crawld.engine.handlers.steering import is_ours_to_end
from crawld.engine.handlers.steps import Steps, doing
from crawld.engine.recording.work import Work
from crawld.engine.runs.runs import Runs
from crawld.features.holdback import judging
from crawld.store.reach import EVERYTHING


def accept(runs: Runs, work: Work, command: Accept) -> Steps[Reply]:
    """Believes what is held back. With no run going, that is a partial run of its own."""
    name = command.job
    was_idle = work.living(name).job.run is None
    work, accepted = yield from doing(work, name, judging.accept)
    run = work.ledger(name).job.run
    work.ledger(name).reread_queues()
    work = yield EVERYTHING
    while was_idle and run and is_ours_to_end(work, name, run.number):
        if work.ledger(name).job.totals.queued or not runs.advance(work.ledger(name)):
            break
        work = yield EVERYTHING
    queued = work.ledger(name).job.totals.queued
    return {"job": name, "accepted": accepted, "run": run.number if run else None, "queued": queued}
