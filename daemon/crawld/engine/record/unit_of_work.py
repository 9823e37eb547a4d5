"""One transaction, with a writer for each job that it touches and the events that it will cause."""

from collections.abc import Callable

from crawld.engine.clock import Clock
from crawld.engine.coordinator import Coordinator
from crawld.engine.events import Event, FamiliesCounted, JobChanged, QueuesChanged, SeedsAdded
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.jobs.registry import Jobs
from crawld.engine.record.embeds import Embeds
from crawld.engine.record.job_writer import Allowance, JobWriter
from crawld.engine.record.url_filter import SeenCache, UrlFilter
from crawld.exceptions import CrawldError
from crawld.model.records import Job, Url
from crawld.model.tasks import Fault
from crawld.store.errors import NeedsExclusiveError
from crawld.store.reader import Reader
from crawld.store.writer import Transaction


class RecordContext:
    """Owns what is remembered of each job between transactions, so that the store is asked less."""

    def __init__(
        self,
        store: Reader,
        jobs: Jobs,
        clock: Clock,
        coordinator: Coordinator,
        politeness: str,
        embeds: Callable[[JobWriter], Embeds],
    ) -> None:
        self._store = store
        self.embeds = embeds
        self.jobs = jobs
        self.clock = clock
        self.coordinator = coordinator
        self.politeness = politeness
        self._seen_caches: dict[int, SeenCache] = {}
        self._sharers = 1

    def seen_cache(self, job: int) -> SeenCache:
        if job not in self._seen_caches:
            self._seen_caches[job] = SeenCache()
            # The shares change only when the number of memos has doubled or halved.
            sharers = 1 << len(self._seen_caches).bit_length() - 1
            for seen_cache in self._seen_caches.values() if sharers != self._sharers else [self._seen_caches[job]]:
                seen_cache.share_with(sharers)
            self._sharers = sharers
        return self._seen_caches[job]

    def forget(self, job: int) -> None:
        self._seen_caches.pop(job, None)

    def screen(self, job: ActiveJob, row: Url) -> Fault | None:
        """Why a queued URL is left out after all. While a review lasts, any rule may have changed."""
        url_filter = UrlFilter(self._store, job, self.seen_cache(job.id))
        return (url_filter.refusal if job.record.review else url_filter.late_refusal)(row, self.clock.wall())

    def apply(self, event: Event) -> None:
        match event:
            case QueuesChanged(job):
                self.forget(job)
            case SeedsAdded(job):
                self.seen_cache(job).forget_scope()
            case JobChanged(record, run=None):
                self.forget(record.id)
            case FamiliesCounted(job, families, is_foreign=True) if job in self._seen_caches:
                for family in families:
                    self._seen_caches[job].families.pop(family, None)


class UnitOfWork:
    """Owns the drafts and the events of one open transaction.

    No memory but a SeenCache changes until it has committed.
    """

    def __init__(self, tx: Transaction, recording: RecordContext) -> None:
        self.tx = tx
        self.jobs = recording.jobs  # as they are committed
        self.clock = recording.clock
        self.coordinator = recording.coordinator
        self.politeness = recording.politeness
        self._recording = recording
        self._writers: dict[str, JobWriter] = {}
        self._events: list[Event] = []
        self._allowance = Allowance()

    def writer(self, name: str, *, may_create: bool = False) -> JobWriter:
        """Raises CrawldError if the job is not known, as after it was renamed."""
        if name not in self._writers:
            committed = self.jobs.get(name)
            if not (committed or may_create):
                raise CrawldError(f"the job {name} has been renamed")
            if not self.tx.lock_mode.covers(committed.id if committed else None):
                raise NeedsExclusiveError
            draft = committed.draft() if committed else ActiveJob(Job(self.tx.ids.next_id("jobs"), name))
            seen_cache = self._recording.seen_cache(draft.id)
            seen_cache.begin()
            self._writers[name] = JobWriter(
                self.tx,
                draft,
                committed,
                seen_cache,
                self.clock,
                self.coordinator,
                self.politeness,
                self._allowance,
                self._recording.embeds,
            )
        return self._writers[name]

    def living(self, name: str) -> JobWriter:
        """Raises UsageError if there is no such job."""
        return self.writer(self.jobs.named(name).name)

    def emit(self, *events: Event) -> None:
        self._events += events

    def finish(self) -> list[Event]:
        """Flushes each job's writer. The jobs' own changes come first, since the other events refer to them."""
        events = self._events + [event for writer in self._writers.values() for event in writer.write()]
        return sorted(events, key=lambda event: not isinstance(event, JobChanged))

    def abandon(self) -> None:
        for writer in self._writers.values():
            writer.seen_cache.undo()
            writer.job.filters.forget()
