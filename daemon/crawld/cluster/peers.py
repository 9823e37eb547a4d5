"""Keeps a writer's memory in step with what other writers commit to a shared store.

Each transaction counts up a series for each topic that its events touch. Whoever finds a series
ahead of what it has seen reads those things again, and makes the same events of them.
"""

from collections.abc import Container, Iterable, Iterator, Sequence

from crawld.engine.clock import Clock
from crawld.engine.coordination import Coordinator
from crawld.engine.events import (
    CookiesChanged,
    CookiesSaved,
    Event,
    JobChanged,
    PausesChanged,
    PeersCommitted,
    QueuesChanged,
    SeedsAdded,
    UrlsQueued,
)
from crawld.model.records import Job
from crawld.store.writer import Store, Transaction

_PREFIX = "news."


def _topic(event: Event) -> str | None:
    match event:
        case JobChanged(record):
            return f"job.{record.id}"
        case QueuesChanged(job):
            return f"queues.{job}"
        case SeedsAdded(job):
            return f"seeds.{job}"
        case UrlsQueued():
            return "urls"
        case PausesChanged():
            return "pause"
        case CookiesSaved() | CookiesChanged():
            return "jars"
    return None


def _jobs_in(topics: Iterable[str], kind: str) -> list[int]:
    return [int(topic.partition(".")[2]) for topic in topics if topic.startswith(f"{kind}.")]


class Peers(Coordinator):
    """Owns how far this process has followed the others, and which nodes there are.

    By itself it serves a command that writes where no node runs. Make it before the jobs are read.
    """

    node_id: int | None = None

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._told: dict[str, int] = {}
        self._start_following()

    def _start_following(self) -> None:
        self._set_clock()
        with self._store.snapshot():
            self._seen = self._counters()
            self._read_members()

    def _set_clock(self) -> float:
        """Timers in a shared store run on the database's clock. Returns how far off this one was."""
        skew: float = self._store.meta("clock_skew", 0.0)
        return self._clock.set_by(lambda: self._store.db.now() - skew)

    def _counters(self) -> dict[str, int]:
        series = self._store.series()
        return {name.removeprefix(_PREFIX): n for name, n in series.items() if name.startswith(_PREFIX)}

    def _read_members(self) -> None:
        self._member_ids = {number for (number,) in self._store.db.rows("member_ids")}

    @property
    def has_peers(self) -> bool:
        return bool(self._member_ids - {self.node_id})

    def is_kept_elsewhere(self, job: Job) -> bool:
        return job.keeper in self._member_ids and job.keeper != self.node_id

    def fence(self, tx: Transaction) -> list[Event]:
        return self._catch_up()

    def _catch_up(self) -> list[Event]:
        """Within a transaction or a snapshot."""
        counters = self._counters()
        topics = {topic for topic, number in counters.items() if number != self._seen.get(topic)}
        events = list(self._events_of(topics)) if topics else []
        self._seen = counters
        return events

    def _events_of(self, topics: set[str]) -> Iterator[Event]:
        store = self._store
        if "members" in topics:
            self._read_members()
        numbers = _jobs_in(topics, "job")
        for record in store.jobs_numbered(numbers) if numbers else ():
            run, finished = store.unfinished_run(record), store.last_finished_run(record.id)
            yield JobChanged(record, run, finished, store.totals(record.id, record.full_run), is_foreign=True)
        if "pause" in topics:
            yield PausesChanged(store.meta("paused", False))
        if "jars" in topics:
            yield CookiesChanged()
        yield from map(SeedsAdded, _jobs_in(topics, "seeds"))
        yield from map(QueuesChanged, _jobs_in(topics, "queues"))
        yield PeersCommitted()

    def publish(self, tx: Transaction, events: Sequence[Event], hosts_in_use: Container[str]) -> None:
        self._told = self._tell(tx, set(filter(None, map(_topic, events))))

    def _tell(self, tx: Transaction, topics: Iterable[str]) -> dict[str, int]:
        """The other nodes hear of it when the transaction commits."""
        counters = {topic: tx.next_id(_PREFIX + topic) for topic in topics}
        if counters:
            tx.db.rows("announce", sender=str(self.node_id))
        return counters

    def committed(self) -> None:
        self._seen |= self._told
