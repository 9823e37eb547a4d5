"""Work on a job that may be long, and so is done one transaction at a time.

A background task is a generator. It starts with a job writer, and each `writer = yield EXCLUSIVE` commits and gets the
next one. It may be dropped between any two steps, so what it has done must be evident from the store.

Such a step has its job to itself. In one that began with `yield SHARED`, other nodes commit meanwhile, and the step
may fail by that. The task goes on all the same, so it must look in the store for what the step has done.
"""

from collections.abc import Callable, Generator, Iterator
from typing import TypeVar

from crawld.engine.record.job_writer import JobWriter

T = TypeVar("T")

EXCLUSIVE, SHARED = False, True

Steps = Generator[bool, JobWriter, T]
BackgroundTask = Callable[[JobWriter], Steps[object] | None]  # one that needs a single transaction is a plain function


def reading(steps: Iterator[None]) -> Steps[JobWriter]:
    """Spreads steps that only read over as many transactions. Its value is the job writer to go on with."""
    for _ in steps:
        yield SHARED
    return (yield EXCLUSIVE)
