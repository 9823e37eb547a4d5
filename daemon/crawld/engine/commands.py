"""All that can be asked of the engine, as data. `handlers` has one function for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from crawld.model.records import Cursor, Delivery, Firing, InputRow, Notice, RuleState, Source, Url
from crawld.model.tasks import Page
from crawld.settings.config import Config, Raw

Reply = dict[str, Any]  # as JSON


class Entry(NamedTuple):
    """A link of a list, or an entry of a feed or a sitemap, that the poll before did not have with this date."""

    url: str
    date: float | None
    # None in the first poll since the daemon started. A restless one was redated in the poll before too.
    novelty: Literal["added", "redated", "restless"] | None


class Command:
    pass


# Steering


@dataclass(frozen=True)
class SetPaused(Command):
    """Of a job, of a host, or with neither of everything."""

    paused: bool
    job: str | None = None
    host: str | None = None


@dataclass(frozen=True)
class StartRun(Command):
    job: str
    after: int | None = None  # the last run that the asker knows. If another has begun since, that is the one


@dataclass(frozen=True)
class Cancel(Command):
    job: str


@dataclass(frozen=True)
class Retry(Command):
    job: str | None
    is_asked_for: bool = True  # only then is a password that was refused sent again


@dataclass(frozen=True)
class Refresh(Command):
    """Of one job, or of each that knows a URL."""

    job: str | None
    urls: Sequence[str]  # as they were typed


@dataclass(frozen=True)
class Accept(Command):
    job: str
    kind: str | None = None  # only what is held back as this


@dataclass(frozen=True)
class Purge(Command):
    """Deletes the URLs that match or, with no pattern, the whole job."""

    job: str
    match: str | None
    dry_run: bool = False


@dataclass(frozen=True)
class Prune(Command):
    job: str | None


@dataclass(frozen=True)
class Rename(Command):
    job: str
    name: str


@dataclass(frozen=True)
class MarkDamaged(Command):
    """So that the next run stores these URLs' pages anew."""

    urls: Sequence[int]


# Adding URLs


@dataclass(frozen=True)
class Add(Command):
    job: str | None
    rows: Sequence[InputRow]


@dataclass(frozen=True)
class AddRows(Command):
    """A part of a seed file. The reply's `line` says how far the file is durable."""

    job: str | None
    source: Source
    rows: Sequence[InputRow]
    done: bool


# Settings


@dataclass(frozen=True)
class BeginCrawl(Command):
    """Makes one job the one that fetches, with all that `crawld crawl` asks for."""

    job: str
    overrides: Raw = field(default_factory=dict)
    seeds: Sequence[str] = ()  # in their stored form
    source: Source | None = None
    recrawl: bool = False
    origin_of_the_source: str | None = None  # if it has but one, and the job has credentials
    has_logins: bool = False  # a seed was typed with a user and a password


@dataclass(frozen=True)
class BeginServing(Command):
    """Makes the config's jobs, and those that were made without one, the ones that fetch."""


@dataclass(frozen=True)
class Reload(Command):
    config: Config | None = None  # if it has been read already


@dataclass(frozen=True)
class ChangeSettings(Command):
    """Of a job that no config has. A key such as `extract.price` stands for one entry of a table."""

    job: str
    settings: Raw
    unset: Sequence[str] = ()
    is_new: bool = False  # the job is to be made
    is_by_the_owner: bool = False  # by root or the daemon's own user, who may say where credentials go


@dataclass(frozen=True)
class SetThreads(Command):
    """Until the next start or reload."""

    threads: int


@dataclass(frozen=True)
class FireSchedules(Command):
    pass


# For polls


@dataclass(frozen=True)
class NotePoll(Command):
    """It has ended."""

    job: str
    url: str
    problem: str | None = None


@dataclass(frozen=True)
class PollNow(Command):
    job: str
    url: str


@dataclass(frozen=True)
class TakePoll(Command):
    """Queues what is news in a poll. The reply has `taken` or its `problem`, and how many it has `queued`."""

    job: str
    url: str  # as the job names it
    source: str  # what was read: that, a part of it, or where it redirects
    entries: Sequence[Entry]
    page: Page | None  # unless it is a feed or a sitemap
    needs_a_session: bool = False  # so `source` is queued, for its run to log in


# For a coordinator


@dataclass(frozen=True)
class SettleLeaders(Command):
    """Keeps the jobs that no other node keeps, and lets go of those that this one cannot."""


@dataclass(frozen=True)
class Commit(Command):
    """Just saves what is unsaved."""


# For outputs


@dataclass(frozen=True)
class MoveCursor(Command):
    """`links` are what a processor has returned for each page, and commit with its cursor."""

    job: str
    cursor: Cursor
    links: Sequence[tuple[Url, Sequence[str]]] = ()
    delivered: Sequence[int] = ()  # the ids of pages that it need not get again
    failed: Mapping[int, Delivery] = field(default_factory=dict)  # and of those that it is to
    forgotten_rules: Sequence[int] = ()  # these three are of `alerts`
    rule_states: Sequence[RuleState] = ()
    firings: Sequence[Firing] = ()


@dataclass(frozen=True)
class SettleNotice(Command):
    notice: Notice
    is_over: bool
    problem: str | None = None  # why it was given up
    warned: Mapping[str, int] | None = None  # what its recipient has had now, if that is new


@dataclass(frozen=True)
class SplitNotice(Command):
    """Makes one for each recipient of its channel, so that each is delivered by itself."""

    notice: Notice
    channels: Sequence[str]


@dataclass(frozen=True)
class NoteOutputErrors(Command):
    """So that they are known while no crawld runs. An output with None is well."""

    job: str
    errors: Mapping[str, str | None]


@dataclass(frozen=True)
class AmendVerdict(Command):
    """Adds how these outputs have fared to the verdict on a run that has finished."""

    job: str
    run: int
    outputs: Sequence[str]
    errors: Mapping[str, str]
