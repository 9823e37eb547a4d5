"""Searches, and the output that keeps the index fresh."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from crawld.exceptions import UsageError
from crawld.outputs import lookup
from crawld.outputs.sinks.output import Borrow, Output, OutputContext, Setup
from crawld.rules import urls
from crawld.store.reader import Reader

if TYPE_CHECKING:
    from crawld.outputs.search.index import Index

MOST_RESULTS = 10_000


def opened(store: Reader) -> "Index":
    """Raises CrawldError without the extra."""
    from crawld.outputs.search.index import Index

    return Index(store)


def search(
    index: "Index", store: Reader, job: str | None, query: str, host: str | None, limit: int
) -> list[dict[str, Any]]:
    """Brings the index up to date first."""
    try:
        host = host and urls.host_from_user(host, "host")
    except ValueError as error:
        raise UsageError(str(error)) from None
    jobs = lookup.jobs(store, job)
    index.catch_up(jobs)
    return index.find(jobs, query, host, min(limit, MOST_RESULTS))


class Indexer(Output):
    name = "search"

    def __init__(self, job: str) -> None:
        self._job = job

    def step(self, borrow: Borrow) -> bool:
        with borrow() as store, store.snapshot(settled=True):
            return not opened(store).catch_up(lookup.jobs(store, self._job, deleted_too=True), seconds=0)


def wanted(context: OutputContext) -> Iterator[Setup]:
    if context.job.settings.search:  # each node has an index of its own
        yield Setup(Indexer.name, None, partial(Indexer, context.job.name))
