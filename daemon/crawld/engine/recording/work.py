"""The unit of work: one transaction, with a ledger for each job that it touches and the events that it will cause."""

from collections.abc import Callable

from crawld.engine.clock import Clock
from crawld.engine.coordination import Coordinator
from crawld.engine.events import Event, FamiliesCounted, JobChanged, QueuesChanged, SeedsAdded
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.jobs.registry import Jobs
from crawld.engine.recording.embeds import Embeds
from crawld.engine.recording.gate import Gate, Memo
from crawld.engine.recording.ledger import Allowance, Ledger
from crawld.errors import CrawldError
from crawld.model.records import Job, Url
from crawld.model.tasks import Fault
from crawld.store.database import NotAloneError
from crawld.store.reader import Reader
from crawld.store.writer import Transaction


class Recording:
    """Owns what is remembered of each job between transactions, so that the store is asked less."""

    def __init__(
        self,
        store: Reader,
        jobs: Jobs,
        clock: Clock,
        coordinator: Coordinator,
        politeness: str,
        embeds: Callable[[Ledger], Embeds],
    ) -> None:
        self._store = store
        self.embeds = embeds
        self.jobs = jobs
        self.clock = clock
        self.coordinator = coordinator
        self.politeness = politeness
        self._memos: dict[int, Memo] = {}
        self._sharers = 1

    def memo(self, job: int) -> Memo:
        if job not in self._memos:
            self._memos[job] = Memo()
            # The shares change only when the number of memos has doubled or halved.
            sharers = 1 << len(self._memos).bit_length() - 1
            for memo in self._memos.values() if sharers != self._sharers else [self._memos[job]]:
                memo.share_with(sharers)
            self._sharers = sharers
        return self._memos[job]

    def forget(self, job: int) -> None:
        self._memos.pop(job, None)

    def screen(self, job: ActiveJob, row: Url) -> Fault | None:
        """Why a queued URL is left out after all. While a review lasts, any rule may have changed."""
        gate = Gate(self._store, job, self.memo(job.id))
        return (gate.refusal if job.record.review else gate.late_refusal)(row, self.clock.wall())

    def apply(self, event: Event) -> None:
        match event:
            case QueuesChanged(job):
                self.forget(job)
            case SeedsAdded(job):
                self.memo(job).forget_scope()
            case JobChanged(record, run=None):
                self.forget(record.id)
            case FamiliesCounted(job, families, is_foreign=True) if job in self._memos:
                for family in families:
                    self._memos[job].families.pop(family, None)


class Work:
    """Owns the drafts and the events of one open transaction. No memory but a Memo changes until it has committed."""

    def __init__(self, tx: Transaction, recording: Recording) -> None:
        self.tx = tx
        self.jobs = recording.jobs  # as they are committed
        self.clock = recording.clock
        self.coordinator = recording.coordinator
        self.politeness = recording.politeness
        self._recording = recording
        self._ledgers: dict[str, Ledger] = {}
        self._events: list[Event] = []
        self._allowance = Allowance()

    def ledger(self, name: str, *, may_create: bool = False) -> Ledger:
        """Raises CrawldError if the job is not known, as after it was renamed."""
        if name not in self._ledgers:
            committed = self.jobs.get(name)
            if not (committed or may_create):
                raise CrawldError(f"the job {name} has been renamed")
            if not self.tx.reach.covers(committed.id if committed else None):
                raise NotAloneError
            draft = committed.draft() if committed else ActiveJob(Job(self.tx.ids.next_id("jobs"), name))
            memo = self._recording.memo(draft.id)
            memo.begin()
            self._ledgers[name] = Ledger(
                self.tx,
                draft,
                committed,
                memo,
                self.clock,
                self.coordinator,
                self.politeness,
                self._allowance,
                self._recording.embeds,
            )
        return self._ledgers[name]

    def living(self, name: str) -> Ledger:
        """Raises UsageError if there is no such job."""
        return self.ledger(self.jobs.named(name).name)

    def emit(self, *events: Event) -> None:
        self._events += events

    def finish(self) -> list[Event]:
        """Writes the ledgers. The jobs' own changes come first, since the other events refer to them."""
        events = self._events + [event for ledger in self._ledgers.values() for event in ledger.write()]
        return sorted(events, key=lambda event: not isinstance(event, JobChanged))

    def abandon(self) -> None:
        for ledger in self._ledgers.values():
            ledger.memo.undo()
            ledger.job.filters.forget()
