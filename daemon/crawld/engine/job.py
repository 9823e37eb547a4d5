"""A job as the engine holds it in memory. All of it is a cache of the store."""

import math
from collections.abc import Iterator

from crawld.engine import plans
from crawld.engine.identity import Identity
from crawld.model.records import Job, Run, Totals
from crawld.rules import urls
from crawld.rules.scope import Filters
from crawld.settings.schema import JobSettings, parse_stored

_SEEN_CAPACITY = 100_000


class ActiveJob:
    def __init__(self, record: Job, run: Run | None, totals: Totals, finished: Run | None = None) -> None:
        self.record = record
        self.id = record.id
        self.name = record.name
        self.run = run  # the unfinished one
        self.totals = totals
        self.finished = finished  # the last run that has
        self.identity: Identity | None = None  # only a job that fetches in this process has one
        self.claimed = 0  # URLs handed out and not yet committed
        self.chore: Iterator[None] | None = None  # may be dropped at any time: it resumes from the store
        self.has_intake = True  # a seed file may be unread
        self.seen: dict[str, int] = {}  # links that need no look unless met at less than this depth
        self.scope_cache: dict[str, bool] = {}
        self.sound_sites: set[int] = set()  # that have confirmed a copy in this run
        self.login_forms: set[str] = set()  # places that redirects have led to
        self.active_at = -math.inf  # when it last sent a request, got an answer or changed the store
        self.disputed: list[str] = []  # settings in which this node differs from the store, so that it stands aside
        self.use(parse_stored(record.settings)[0])

    def follow(self, plan: plans.Plan | None) -> None:
        """Fetches by this process's plan, if the settings in force agree with it."""
        plan = plan if plan and plan.identity and not self.record.deleted else None
        self.disputed = plans.differences(plan, self.record.settings) if plan else []
        if plan and not self.disputed:
            self.use(plan.settings)
            self.identity = plan.identity
        else:
            self.use(parse_stored(self.record.settings)[0])
            self.identity = None

    def use(self, settings: JobSettings) -> None:
        self.settings = settings
        self.filters = Filters(settings)
        self.period = settings.schedule.period if settings.schedule else math.inf
        self.forget()

    def forget(self) -> None:
        self.seen.clear()
        self.scope_cache.clear()

    def trim_caches(self) -> None:
        if len(self.seen) > _SEEN_CAPACITY or len(self.scope_cache) > _SEEN_CAPACITY // 4:
            self.forget()
        for known in (self.sound_sites, self.login_forms):
            if len(known) > _SEEN_CAPACITY:
                known.clear()

    @property
    def is_recrawling(self) -> bool:
        return self.record.last_run > 1

    @property
    def has_credentials(self) -> bool:
        if self.identity:
            return self.identity.profile.has_credentials
        return bool(self.settings.auth or self.settings.cookies)

    @property
    def listed_seeds(self) -> list[str]:
        return list(dict.fromkeys(map(urls.from_user, self.settings.seeds)))

    @property
    def pages_left(self) -> float:
        if self.settings.max_pages is None or self.run is None:
            return float("inf")
        return self.settings.max_pages - (self.totals.ok + self.totals.undecided - self.run.budget_base)

    @property
    def may_fetch(self) -> bool:
        if self.identity is None or self.run is None or self.run.ending:
            return False
        return not self.record.paused and not self.record.rescope and self.claimed < self.pages_left
