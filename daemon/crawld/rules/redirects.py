"""Walks chains of redirects, which may go round in a circle."""

from collections.abc import Callable, Iterator

from crawld.model import limits
from crawld.model.records import Url


def walk(start: Url, step: Callable[[Url], Url | None]) -> Iterator[Url]:
    """The row and those that the steps lead to, as far as a request would follow."""
    hop: Url | None = start
    for _ in range(limits.REDIRECTS + 1):
        if hop is None:
            return
        yield hop
        hop = step(hop)


def chain(start: Url, load: Callable[[int | None], Url | None]) -> Iterator[Url]:
    """The row and those that it redirects through. `load` finds a row by its id."""
    return walk(start, lambda hop: load(hop.target) if hop.outcome == "redirect" else None)
