"""Keeps a writer's memory in step with what other writers commit to a shared store.

Each transaction counts up a series for each kind of thing that it changed. Whoever finds a series
ahead of what it has seen reads those things again.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct

from crawld.engine.job import ActiveJob
from crawld.model.records import Job
from crawld.store import roster

if TYPE_CHECKING:
    from crawld.engine.crawl import Crawl

Record = TypeVar("Record", bound=Struct)

_PREFIX = "news."


def _take_over(mine: Record, before: Record, stored: Record) -> set[str]:
    """Copies the fields that another writer has changed, and names them."""
    changed = {name for name in stored.__struct_fields__ if getattr(stored, name) != getattr(before, name)}
    for name in changed:
        setattr(mine, name, getattr(stored, name))
    return changed


class News:
    """The topics are `pause`, `members`, `leases`, `jars`, and with a job's id `job`, `queues` and `seeds`."""

    def __init__(self, crawl: "Crawl") -> None:
        """Call it before the rest of the store is read."""
        self._crawl = crawl
        self._seen = self._counters()
        self.members = roster.member_ids(crawl.store.db)

    def _counters(self) -> dict[str, int]:
        series = self._crawl.store.series()
        return {name.removeprefix(_PREFIX): n for name, n in series.items() if name.startswith(_PREFIX)}

    def tell(self, topics: Iterable[str], sender: int | None) -> dict[str, int]:
        """Within a transaction. Pass the result to `told` when that has committed."""
        counters = {topic: self._crawl.store.next_id(_PREFIX + topic) for topic in topics}
        if counters:
            roster.announce(self._crawl.store.db, sender)
        return counters

    def told(self, counters: dict[str, int]) -> None:
        self._seen |= counters

    def catch_up(self) -> bool:
        """Within a transaction or a snapshot. Returns whether there was any."""
        crawl, counters = self._crawl, self._counters()
        topics = {topic for topic, number in counters.items() if number != self._seen.get(topic)}
        if not topics:
            return False
        if "pause" in topics:
            crawl.is_paused = crawl.store.meta("paused", False)
            crawl.hosts.reread_pauses()
        if "members" in topics:
            self.members = roster.member_ids(crawl.store.db)
        if "jars" in topics:
            crawl.jars.reread()
        if numbers := [int(topic[4:]) for topic in topics if topic.startswith("job.")]:
            for stored in crawl.store.jobs_numbered(numbers):
                self._reread_job(stored, topics)
        for job in crawl.fetching_jobs:
            crawl.frontier.look_again(job, crawl.clock.now())
        self._seen = counters
        return True

    def _reread_job(self, stored: Job, topics: set[str]) -> None:
        crawl, store = self._crawl, self._crawl.store
        if (job := crawl.jobs.get(stored.name)) is None:
            crawl.read_job(stored)
            return
        changed = _take_over(job.record, crawl.saved[job.id], stored) - {"witnesses"}
        crawl.saved[job.id] = stored
        run = store.unfinished_run(stored)
        if run and job.run and run.number == job.run.number:
            changed |= _take_over(job.run, job.run, run) - {"progress_at"}
        elif run or job.run or "last_run" in changed:
            job.run, job.finished = run, store.last_finished_run(job.id)
            job.sound_sites.clear()
            job.login_forms.clear()
            changed.add("run")
        job.totals = store.totals(job.id, stored.full_run)
        crawl.next_retry = min(crawl.next_retry, crawl.clock.now() + 1)  # its writer may be unable to see to it
        if changed:
            job.chore = None
        if changed & {"settings", "deleted"}:
            crawl.follow_plan(job)
        if {f"queues.{job.id}", f"seeds.{job.id}"} & topics:
            self._reread_sites(job)
        if f"queues.{job.id}" in topics:
            job.chore, job.has_intake = None, True
            crawl.frontier.reset(job, crawl.clock.now())

    def _reread_sites(self, job: ActiveJob) -> None:
        job.forget()
        crawl = self._crawl
        lanes = {lane.site.id: lane for lane in crawl.frontier.lanes(job)}
        for site in crawl.store.sites(
            [n for n, lane in lanes.items() if lane.site.is_troubled or not lane.site.seeded]
        ):
            lanes[site.id].site.seeded = site.seeded
            if not site.is_troubled and site.id not in crawl.troubled:
                lanes[site.id].site.forgive()
        for lane in lanes.values():
            lane.access = None
