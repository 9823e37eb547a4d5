"""Keeps a writer's memory in step with what other writers commit to a shared store.

Each transaction adds a row of news, with a topic for each thing that its events touch. Whoever finds news that it
has not seen reads those things again, and makes the same events of them.
"""

import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial

from crawld.engine.clock import Clock
from crawld.engine.coordinator import Coordinator
from crawld.engine.events import (
    CookiesChanged,
    CookiesSaved,
    Event,
    FamiliesCounted,
    JobChanged,
    PausesChanged,
    PeersCommitted,
    QueuesChanged,
    SeedsAdded,
    UrlsCounted,
    UrlsQueued,
)
from crawld.model.records import Job
from crawld.store.errors import AwayError
from crawld.store.reader import Reader
from crawld.store.url_counters import totals_of
from crawld.store.writer import Store, Transaction

_NEWS_KEPT = 600.0
_TRIMMED = "trimmed"


def _topics(event: Event) -> Iterator[str]:
    match event:
        case JobChanged(record):
            yield f"{'counts' if event.is_only_counted else 'job'} {record.id}"
        case QueuesChanged(job):
            yield f"queues {job}"
        case SeedsAdded(job):
            yield f"seeds {job}"
        case UrlsQueued():
            yield "urls"
        case PausesChanged():
            yield "pause"
        case CookiesSaved(jars):
            yield from (f"jar {job} {domain}" for job, domain in jars)
        case CookiesChanged():
            yield "jars"
        case FamiliesCounted(job, families):
            yield from (f"family {job} {family}" for family in families)


def _about(topics: Iterable[str], kind: str) -> list[tuple[int, str]]:
    """The job of each topic of that kind, and the name of the thing in it, if there is one."""
    parts = (topic.removeprefix(f"{kind} ").partition(" ") for topic in topics if topic.startswith(f"{kind} "))
    return [(int(job), name) for job, _, name in parts]


def _jobs_in(topics: Iterable[str], kind: str) -> list[int]:
    return [job for job, _ in _about(topics, kind)]


class Peers(Coordinator):
    """Owns how far this process has followed the others, and which nodes there are.

    By itself it serves a command that writes where no node runs. Make it before the jobs are read.
    """

    node_id: int | None = None

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._sender = 1 + secrets.randbits(62)
        self._start_following()

    def _start_following(self) -> None:
        self._set_clock()
        self._recounted: set[int] = set()  # jobs whose counters are yet to be read again
        self._caught_up_at = 0.0
        with self._store.snapshot():
            self._seen: str = self._store.db.value("moment")
            self._read_members()

    def _set_clock(self) -> float:
        """Timers in a shared store run on the database's clock. Returns how far off this one was."""
        skew: float = self._store.meta("clock_skew", 0.0)
        return self._clock.set_by(lambda: self._store.db.now() - skew)

    def _read_members(self) -> None:
        self._member_ids = {number for (number,) in self._store.db.rows("member_ids")}

    @property
    def peer_count(self) -> int:
        return len(self._member_ids - {self.node_id})

    def has_other_leader(self, job: Job) -> bool:
        return job.leader in self._member_ids and job.leader != self.node_id

    # Following

    def fence(self, tx: Transaction) -> list[Event]:
        """All that it must know is asked in the round trip that opens the transaction."""
        own_counters = [partial(tx.counters, job) for job in tx.lock_mode.jobs or ()]
        (moment, topics), *_ = tx.db.together([self._news, self._require_alive, *own_counters])
        return self._take_in(tx, moment, topics, jobs=tx.lock_mode.jobs)

    def _require_alive(self) -> None:
        """Raises AwayError if this writer has lost its right to write."""

    def _catch_up(self) -> list[Event]:
        """Between transactions."""
        return self._take_in(self._store, *self._news(), jobs=None)

    def _news(self) -> tuple[str, list[str]]:
        [(moment, topics)] = self._store.db.rows("news", seen=self._seen, reader=self._sender)
        if _TRIMMED in topics:
            raise AwayError("this process has stood still for too long to follow the others")
        return moment, topics

    def _take_in(self, store: Reader, moment: str, topics: list[str], jobs: Collection[int] | None) -> list[Event]:
        """The counters of other `jobs` can wait."""
        changed = _jobs_in(topics, "job")
        recounted = self._recounted.union(_jobs_in(topics, "counts")).difference(changed)
        wanted = recounted if jobs is None else recounted.intersection(jobs)
        reads = [partial(_job_changed, store, job) for job in changed]
        reads += [partial(_urls_counted, store, job) for job in wanted]
        with store.snapshot() if changed and not isinstance(store, Transaction) else nullcontext():
            events: list[Event] = store.db.together(reads)
        events += self._events_of(topics) if topics else ()
        self._seen, self._recounted = moment, recounted - wanted
        if not self._recounted:
            self._caught_up_at = self._clock.now()
        return events

    def _events_of(self, topics: list[str]) -> Iterator[Event]:
        if "members" in topics:
            self._read_members()
        if "pause" in topics:
            yield PausesChanged(self._store.meta("paused", False))
        if "jars" in topics:
            yield CookiesChanged()
        elif jars := _about(topics, "jar"):
            yield CookiesChanged(jars)
        yield from (FamiliesCounted(job, [int(family)], is_foreign=True) for job, family in _about(topics, "family"))
        yield from map(SeedsAdded, _jobs_in(topics, "seeds"))
        yield from map(QueuesChanged, _jobs_in(topics, "queues"))
        yield PeersCommitted()

    # Telling

    def publish(self, tx: Transaction, events: Sequence[Event]) -> None:
        self._tell(tx, {topic for event in events for topic in _topics(event)}, self._sender)

    def _tell(self, tx: Transaction, topics: Collection[str], sender: int = 0) -> None:
        """All but the sender hear of it when the transaction commits.

        Transactions that notify commit one after the other, so a node's pages do not. Nodes look for those themselves.
        """
        if topics:
            tx.db.send("tell", sender=sender, topics=list(topics))
            if not (tx.lock_mode.is_shared and self.node_id):
                tx.db.send("announce", sender=str(self.node_id))

    def _trim_news(self) -> None:
        self._store.db.send("trim_news", seconds=_NEWS_KEPT, topic=_TRIMMED)


def _job_changed(store: Reader, job: int) -> Event:
    [record], runs, counters = store.db.together(
        [partial(store.jobs_numbered, [job]), partial(store.latest_runs, job), partial(store.counters, job)]
    )
    run = next((run for run in runs if run.finished_at is None), None)
    finished = next((run for run in runs if run.finished_at is not None), None)
    return JobChanged(record, run, finished, totals_of(counters, record.full_run), is_foreign=True)


def _urls_counted(store: Reader, job: int) -> Event:
    return UrlsCounted(job, store.counters(job))
