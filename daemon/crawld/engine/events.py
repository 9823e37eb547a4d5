"""What a commit has changed. Components bring their memory up to date by these, whoever made the commit."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from crawld.model.records import Job, Run, Totals, Url
from crawld.settings.config import Config
from crawld.store.url_counters import Counters


class Event:
    pass


@dataclass(frozen=True)
class ConfigChanged(Event):
    config: Config


@dataclass(frozen=True)
class PausesChanged(Event):
    """That of everything, or of some host."""

    is_everything_paused: bool


@dataclass(frozen=True)
class JobChanged(Event):
    record: Job
    run: Run | None  # the unfinished one
    finished: Run | None  # the last that has
    totals: Totals
    is_foreign: bool = False  # another process has committed it
    is_only_counted: bool = False  # nothing but its totals has changed


@dataclass(frozen=True)
class UrlsCounted(Event):
    """Other processes have changed the job's URLs."""

    job: int
    counters: Counters


@dataclass(frozen=True)
class FamiliesCounted(Event):
    """These trap families have got more pages."""

    job: int
    families: Collection[int]
    is_foreign: bool = False


@dataclass(frozen=True)
class JobSuspended(Event):
    """This process must not fetch for it, or may again."""

    job: int
    is_suspended: bool


@dataclass(frozen=True)
class UrlsQueued(Event):
    job: int
    sites: Mapping[int, int]  # each with the least `priorities.order` among its new URLs


@dataclass(frozen=True)
class UrlsFirst(Event):
    """They should be asked for before the rest of their sites' queues."""

    job: int
    rows: Collection[Url]


@dataclass(frozen=True)
class RetryPlanned(Event):
    due: float


@dataclass(frozen=True)
class QueuesChanged(Event):
    """URLs have left the job's queues or were changed in them, or its settings or its origins' health have."""

    job: int


@dataclass(frozen=True)
class RetriesDropped(Event):
    job: int
    site: int


@dataclass(frozen=True)
class SeedsAdded(Event):
    """The scope has grown, or more origins get the job's credentials."""

    job: int


@dataclass(frozen=True)
class SeedFileOpened(Event):
    job: int


@dataclass(frozen=True)
class SeedFileRead(Event):
    """To its end."""

    path: str


@dataclass(frozen=True)
class LoginWallsMet(Event):
    job: int
    rows: Collection[Url]


@dataclass(frozen=True)
class CookiesSaved(Event):
    """By this process, which has them in memory already."""

    jars: Collection[tuple[int, str]]  # each one's job and domain


@dataclass(frozen=True)
class CookiesChanged(Event):
    jars: Collection[tuple[int, str]] | None = None  # None stands for all


@dataclass(frozen=True)
class PeersCommitted(Event):
    """Other processes may have queued URLs, planned retries or let go of hosts."""


@dataclass(frozen=True)
class HostsWanted(Event):
    """Other nodes should have these, once the requests to them have ended."""

    hosts: Collection[str]


@dataclass(frozen=True)
class PollWanted(Event):
    job: int
    url: str


@dataclass(frozen=True)
class RunStarted(Event):
    job: str
    run: Run


@dataclass(frozen=True)
class RunFinished(Event):
    job: str
    run: Run
    counts: Mapping[str, int]
