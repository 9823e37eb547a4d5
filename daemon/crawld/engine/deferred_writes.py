"""What fetching has found out that changes a job's URLs, beside the results. It is recorded with the next commit."""

from collections.abc import Sequence
from dataclasses import dataclass

from crawld.model.records import Exchange, Url


@dataclass(frozen=True)
class DeferredWrite:
    job: int


@dataclass(frozen=True)
class QueueSitemaps(DeferredWrite):
    """That a robots.txt names."""

    urls: Sequence[str]
    origin: str


@dataclass(frozen=True)
class RetryForbidden(DeferredWrite):
    """The 403s that led to a backoff may have been a block, so each gets a second attempt."""

    site: int
    count: int


@dataclass(frozen=True)
class DropRetries(DeferredWrite):
    """The site's URLs that have failed before fail for good."""

    site: int


@dataclass(frozen=True)
class CountAttempt(DeferredWrite):
    """Before its request, which may kill the process."""

    url: int


@dataclass(frozen=True)
class UncountAttempt(DeferredWrite):
    """It was counted, and then the request was taken back."""

    before: Url


@dataclass(frozen=True)
class RememberProbeOrigins(DeferredWrite):
    origins: Sequence[str]


@dataclass(frozen=True)
class RememberRobots(DeferredWrite):
    """So that `why` can tell of a URL that the job has never met."""

    site: int
    rules: list[tuple[bool, str]]


@dataclass(frozen=True)
class ArchiveRobots(DeferredWrite):
    site: int
    url: str
    exchange: Exchange


@dataclass(frozen=True)
class NoteLogin(DeferredWrite):
    """A try is counted before the password goes out, so that no crash can make it go out without end."""

    tries: int
    problem: str | None = None
    is_refused: bool = False
