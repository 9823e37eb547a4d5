"""How an origin loses a job's trust, and earns it."""

from collections.abc import Iterable
from itertools import islice

from crawld.model.findings import EXAMPLES
from crawld.model.records import Trust

NIGHTS = 3  # full runs without a lie, in which it must also have told of a change


def lose(trust: Trust, run: int, pages: int, examples: Iterable[str]) -> None:
    trust.is_lost, trust.caught_run, trust.judged_run, trust.nights, trust.changes = True, run, run, 0, 0
    trust.pages, trust.examples = pages, list(islice(examples, EXAMPLES))


def count_a_true_night(trust: Trust, run: int, changes: int) -> None:
    """A run may be closed more than once."""
    if trust.judged_run < run:
        trust.judged_run, trust.nights, trust.changes = run, trust.nights + 1, trust.changes + changes
        trust.is_lost = trust.is_lost and not is_earned(trust)


def is_earned(trust: Trust) -> bool:
    return trust.nights >= NIGHTS and trust.changes > 0
