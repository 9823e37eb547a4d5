"""What a handler is. It checks what it was given before it changes anything, and its value is the reply.

One that needs several transactions is a generator, in which each `work = yield reach` commits and gets the next.
"""

from collections.abc import Callable, Generator
from typing import TypeVar

from crawld.engine.handlers import apply_plans
from crawld.engine.jobs import plans
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.record.unit_of_work import UnitOfWork
from crawld.engine.runs import background
from crawld.exceptions import CrawldError
from crawld.store.lock_modes import LockMode, exclusive_on

T = TypeVar("T")

Steps = Generator[LockMode, UnitOfWork, T]


def doing(
    work: UnitOfWork, job: str, background_task: Callable[[JobWriter], background.Steps[T]]
) -> Steps[tuple[UnitOfWork, T]]:
    """Takes a background task to its end. Returns the unit of work to go on with, and the task's result."""
    if (known := work.jobs.get(job)) and not work.tx.lock_mode.covers(known.id):
        work = yield exclusive_on([known.id])
    writer = work.writer(job)
    steps = background_task(writer)
    try:
        next(steps)
        while True:
            work = yield exclusive_on([writer.job.id])
            steps.send(work.writer(job))
    except StopIteration as end:
        return work, end.value


def living_or_new(work: UnitOfWork, name: str, *, may_invent: bool = False) -> JobWriter:
    """A job of the config need not be in the store yet. Any other is created only if it `may_invent` one."""
    config, known = work.jobs.config, work.jobs.get(name)
    if (known is None or known.record.deleted) and (may_invent or name in config.jobs):
        plan = plans.plan(config, name, None, overrides=config.job_overrides, fetching=work.jobs.is_serving)
        return apply_plans.apply(work, plan)
    return work.living(name)


def require_not_cancelling(writer: JobWriter) -> None:
    job = writer.job
    if job.run and job.run.ending == "cancelled":
        raise CrawldError(
            f"a run of {job.name} is being cancelled, and would drop these URLs; try again when it has ended"
        )
