"""Work on a job that may be long, and so is done one transaction at a time.

A chore is a generator. It starts with a ledger, and each `ledger = yield` commits and gets the next one.
It may be dropped between any two steps, so what it has done must be evident from the store.
"""

from collections.abc import Callable, Generator, Iterator
from typing import TypeVar

from crawld.engine.recording.ledger import Ledger

T = TypeVar("T")

Steps = Generator[None, Ledger, T]
Chore = Callable[[Ledger], Steps[object] | None]  # one that needs a single transaction is a plain function


def reading(ledger: Ledger, steps: Iterator[None]) -> Steps[Ledger]:
    """Spreads steps that only read over as many transactions. Its value is the ledger to go on with."""
    for _ in steps:
        ledger = yield
    return ledger
