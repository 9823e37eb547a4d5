"""What a full run has made of the pages that sitemaps date, origin by origin."""

import math
import random
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from crawld.engine.jobs.job import ActiveJob
from crawld.model.findings import EXAMPLES
from crawld.model.records import DATE_HOLDS, DATED, Run, Url
from crawld.store.reader import Reader

STEP = 2000
_MOST_LEFT = 10_000
RANDOM_AUDITS = 20  # which catch a lie about a fifth of the pages 99 times in 100
EARLY = 0.1  # of the time between two runs, since they do not start to the second


def is_waiting(row: Url) -> bool:
    """Whether the run has confirmed it without a request."""
    return row.outcome == "ok" and row.handling == "not_due"


def is_vouched_for(row: Url) -> bool:
    """Whether a sitemap says that it has not changed."""
    return bool(row.traits & DATED and row.traits & DATE_HOLDS)


def oldest_to_audit(pages: int, gap: float, bound: float) -> int:
    """So many in each run, of runs that are `gap` seconds apart, ask for each page within the bound."""
    return math.ceil(pages / max(math.floor(bound / max(gap, 1) + EARLY), 1))


@dataclass
class Origin:
    vouched: int = 0
    ages: "array[float]" = field(default_factory=lambda: array("d"))  # when each that waits was last confirmed
    sample: list[int] = field(default_factory=list)  # the ids of some of those, at random
    lies: int = 0  # they have changed all the same
    examples: list[Url] = field(default_factory=list)
    doubts: int = 0  # the end of the run has yet to decide whether they have
    told: int = 0  # changes that came with a new date
    unvouched: int = 0  # they wait, or still have a date, though no sitemap has dated them

    @property
    def suspects(self) -> int:
        return self.lies + self.doubts

    def add(self, row: Url, run: Run) -> None:
        has_changed = (row.changed_at or 0) >= run.started_at and row.outcome in ("ok", "gone", "redirect")
        if not is_vouched_for(row):
            self.told += has_changed and bool(row.traits & DATED)
            self.unvouched += is_waiting(row) or not row.traits & DATED
            return
        self.vouched += 1
        if is_waiting(row):
            self._add_waiting(row)
        elif has_changed:
            self.lies += 1
            self.examples += [row] * (len(self.examples) < EXAMPLES)
        else:
            self.doubts += row.pending is not None

    def _add_waiting(self, row: Url) -> None:
        self.ages.append(row.fetched_at or 0)
        if len(self.sample) < RANDOM_AUDITS:
            self.sample.append(row.id)
        elif (place := random.randrange(len(self.ages))) < RANDOM_AUDITS:
            self.sample[place] = row.id


class Survey:
    def __init__(self, store: Reader, job: ActiveJob, run: Run) -> None:
        self._store, self._job, self._run = store, job, run
        self.origins: defaultdict[int, Origin] = defaultdict(Origin)  # by site
        self.left: set[str] = set()  # the first of the pages that a sitemap has dated before, and none does now

    def take(self) -> Iterator[None]:
        """It only reads, and yields between steps."""
        for rows in self._store.batches(self._job.record, "dated", STEP):
            for row in rows:
                if not row.sitemap:
                    self.origins[row.site].add(row, self._run)
                if row.lastmod is not None and not row.traits & DATED and len(self.left) < _MOST_LEFT:
                    self.left.add(row.url)
            yield
