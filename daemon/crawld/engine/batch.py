"""The claims that are finished and wait for their commit."""

import math
from collections import defaultdict

from crawld.engine.activity import Activity
from crawld.engine.admission import Admission
from crawld.engine.crawl import Crawl
from crawld.engine.job import ActiveJob
from crawld.engine.lanes import Claim
from crawld.engine.origins import Origins
from crawld.engine.recorder import Recorder
from crawld.engine.session import Session
from crawld.model.records import Outcome, Url
from crawld.model.tasks import Fault

_COMMIT_WITHIN = 0.05
_MOST_VERDICTS = 1000


class Batch:
    def __init__(self, crawl: Crawl, origins: Origins, session: Session, activity: Activity) -> None:
        self._crawl = crawl
        self._origins = origins
        self._session = session
        self._activity = activity
        self.results: list[Claim] = []
        self.verdicts: list[Claim] = []  # reached without a request
        self._commit_at = math.inf

    @property
    def has_room(self) -> bool:
        return len(self.verdicts) < _MOST_VERDICTS

    def add(self, claim: Claim) -> None:
        (self.verdicts if claim.verdict else self.results).append(claim)
        self.commit_soon()

    def commit_soon(self) -> None:
        self._commit_at = min(self._commit_at, self._crawl.clock.now() + _COMMIT_WITHIN)

    def due_at(self, *, is_more_coming: bool) -> float:
        is_full = len(self.results) >= self._crawl.config.daemon.threads or not self.has_room
        is_complete = not is_more_coming and bool(self.results or self.verdicts)
        return 0.0 if self._origins.is_urgent or is_full or is_complete else self._commit_at

    def commit(self) -> None:
        crawl, origins = self._crawl, self._origins
        by_job: dict[ActiveJob, list[Claim]] = defaultdict(list)
        for claim in (*self.results, *self.verdicts):
            by_job[claim.job].append(claim)
        with crawl.transaction():
            for job, sitemaps in origins.sitemaps:
                if job.run and job.identity:
                    Admission(crawl.ledger(job)).sitemaps(sitemaps, None)
            for job, claims in by_job.items():
                recorder = Recorder(crawl, job)
                recorder.record(claims)
                self._heed_walls(job, recorder.walled)
            self._retry_forbidden()
            self._fail_retries()
            self._session.note_progress(len(self.results))
        self.results, self.verdicts, self._commit_at = [], [], math.inf
        origins.is_urgent, origins.sitemaps = False, []
        now = crawl.clock.now()
        for job, claims in by_job.items():
            self._activity.note_done(job.name, len(claims), now)
            for claim in claims:
                assert claim.lane and claim.row
                crawl.frontier.unclaim(claim.lane, claim.row, now)

    def _retry_forbidden(self) -> None:
        """The 403s that led to a rest may have been a block, so each gets a second attempt."""
        while self._origins.forbidden_strings:
            lane, length = self._origins.forbidden_strings.pop()
            if run := lane.job.run:
                ledger = self._crawl.ledger(lane.job)
                ledger.spill()  # the last of them are in this very batch
                for row in ledger.adopt(ledger.store.forbidden_urls(lane.site.id, run.number, length)):
                    row.outcome = "queued"

    def _heed_walls(self, job: ActiveJob, walled: list[Url]) -> None:
        for row in walled:
            if lane := self._crawl.frontier.lane(job, row.site):
                self._origins.heed_wall(lane, row, self._crawl.clock.now())

    def _fail_retries(self) -> None:
        while self._origins.beyond_retrying:
            lane = self._origins.beyond_retrying.pop()
            if lane.job.run:
                ledger = self._crawl.ledger(lane.job)
                ledger.spill()
                for row in ledger.adopt(ledger.store.all_retries(lane.site.id)):
                    outcome: Outcome = "suspect" if row.reason == "challenge" else "failed"
                    ledger.settle(row, outcome, Fault(row.reason or "", row.detail or ""))
                lane.window.clear()
                lane.is_drained = False
