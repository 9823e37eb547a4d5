"""What a writing transaction may change in a shared store, and so whom it waits for."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import NamedTuple

Meanwhile = Callable[[Future[None]], None]  # what a writer does while its transaction waits for the database


class LockMode(NamedTuple):
    """A transaction is exclusive or shared.

    Exclusive ones take turns, and keep every other from their jobs. What they have read stays true.
    Shared ones wait only for such a turn. Each works on a snapshot, and of two that change the same
    row, the later raises ConflictError.
    """

    jobs: frozenset[int] | None = None  # None stands for all, and for what belongs to no job
    is_shared: bool = False

    def covers(self, job: int | None) -> bool:
        return self.jobs is None or job in self.jobs


EVERYTHING = LockMode()


def exclusive_on(jobs: Iterable[int]) -> LockMode:
    return LockMode(frozenset(jobs))


def shared_on(jobs: Iterable[int]) -> LockMode:
    return LockMode(frozenset(jobs), is_shared=True)
