"""A job as the engine holds it in memory. All of it is a cache of the store."""

import math
from collections.abc import Iterable
from copy import copy
from enum import Enum, auto
from functools import partial

from crawld.engine.jobs import plans
from crawld.engine.jobs.credentials import Credentials
from crawld.model.records import Job, Run, Totals
from crawld.rules import polls, urls
from crawld.rules.scope import Filters
from crawld.settings.schema import JobSettings, parse_stored


def origins_of(typed: Iterable[str]) -> set[str]:
    """Of URLs that are to get credentials."""
    return {urls.origin(urls.from_user(url, has_credentials=True)) for url in typed}


class Role(Enum):
    """What this process has to do with a job."""

    FETCHING = auto()
    DISPUTED = auto()  # it would fetch, but another node runs the job with other settings
    DORMANT = auto()


class ActiveJob:
    """A job's record, runs and settings. `Jobs` owns the committed one, and a transaction changes a `draft`."""

    def __init__(
        self, record: Job, run: Run | None = None, finished: Run | None = None, totals: Totals | None = None
    ) -> None:
        self.id = record.id
        self.name = record.name
        self.record = record
        self.run = run  # the unfinished one
        self.finished = finished  # the last that has
        self.totals = totals or Totals()
        self.revision = 0  # that of `Jobs`, when it last changed
        self.follow(None)

    def draft(self) -> "ActiveJob":
        draft = copy(self)
        draft.record, draft.run, draft.totals = copy(self.record), copy(self.run), copy(self.totals)
        return draft

    def follow(self, plan: plans.Plan | None) -> None:
        """Fetches by this process's plan, if the settings in force agree with it."""
        self.role = Role.DORMANT
        self.disputed: list[str] = []
        self._credentials: Credentials | None = None
        if plan and plan.credentials and not self.record.deleted:
            self.disputed = plans.differences(plan, self.record.settings)
            self.role = Role.DISPUTED if self.disputed else Role.FETCHING
        if plan and self.is_fetching:
            self._credentials = plan.credentials
            self._use(plan.settings)
        else:
            self._use(parse_stored(self.record.settings)[0])

    def _use(self, settings: JobSettings) -> None:
        self.settings = settings
        login = [settings.login.url] if settings.login else []
        self._named_origins = origins_of(login if settings.credential_origins is None else settings.credential_origins)
        self.polled = polls.urls_of(settings)
        self.filters = Filters(settings)
        self.orders_its_urls = bool(settings.priority or settings.max_duration)
        self.period = settings.schedule.period if settings.schedule else math.inf

    @property
    def is_fetching(self) -> bool:
        return self.role is Role.FETCHING

    @property
    def credentials(self) -> Credentials:
        """Only of a job that is fetching."""
        assert self._credentials
        return self._credentials

    @property
    def has_credentials(self) -> bool:
        return self.settings.has_credentials

    @property
    def credential_origins(self) -> set[str]:
        """Who gets its credentials. No URL that is added to the job changes that."""
        settled = self.record.credential_origins if self.settings.credential_origins is None else None
        return self._named_origins.union(settled or ())

    @property
    def is_recrawling(self) -> bool:
        return self.record.last_run > 1

    @property
    def listed_seeds(self) -> list[str]:
        stored_form = partial(urls.from_user, keeps_route=self.settings.renders, has_credentials=self.has_credentials)
        return list(dict.fromkeys(map(stored_form, self.settings.seeds)))

    @property
    def pages_left(self) -> float:
        if self.settings.max_pages is None or self.run is None:
            return math.inf
        return self.settings.max_pages - (self.totals.ok + self.totals.undecided - self.run.budget_base)

    @property
    def is_out_of_time(self) -> bool:
        return self.run is not None and self.run.spent >= (self.settings.max_duration or math.inf)

    @property
    def has_only_assets_left(self) -> bool:
        """Of a run that has reached `max_pages`, and fetches on until its pages are whole."""
        if self.run is None or self.run.ending != "max_pages" or self.is_out_of_time:
            return False
        return 0 < self.totals.queued == self.totals.assets.get("queued")

    @property
    def may_fetch(self) -> bool:
        if not self.is_fetching or self.run is None or (self.run.ending and not self.has_only_assets_left):
            return False
        if self.record.is_behind and self.run.phase == "seeds":  # what has waited longest may be queued last
            return False
        return not self.record.paused and not self.record.rescope and not self.is_out_of_time
