"""What one transaction does to one job: rows are loaded once, changed in memory, and written together."""

from collections import Counter
from collections.abc import Collection, Iterable
from copy import copy

import msgspec
from msgspec.structs import replace

from crawld.engine.job import ActiveJob
from crawld.model.records import Answer, Attempt, Change, Doubt, DoubtKind, LogEntry, Outcome, Run, Site, Url
from crawld.model.tasks import Fault, Result
from crawld.rules import urls
from crawld.store.writer import Writer

# Reasons for a skip that also take a page's copy out of the exports, and what its change says.
_REMOVALS = {
    "out_of_scope": "excluded",
    "excluded": "excluded",
    "too_deep": "excluded",
    "content_type": "excluded",
    "sitemap": "excluded",
    "robots": "forbidden",
    "noindex": "noindex",
    "dropped_param": "excluded",
    "logout": "excluded",
}
# Of those, the ones that the site brings about.
_DOUBTFUL: dict[str, DoubtKind] = {"robots": "forbidden", "noindex": "noindex", "content_type": "unwanted"}


class Ledger:
    def __init__(self, store: Writer, job: ActiveJob, politeness: str, now: float) -> None:
        self.store = store
        self.job = job
        self.now = now  # by the wall clock
        self.counts: Counter[str] = Counter()
        self.woken: dict[int, int] = {}  # sites that got URLs to fetch, with the least depth
        self.seeded: set[int] = set()
        self.has_new_seeds = False  # that widen the scope, or whose origins get credentials
        self.opened_run: Run | None = None
        self._politeness = politeness
        self._forget()

    def _forget(self) -> None:
        self._rows: dict[int, Url] = {}
        self._by_url: dict[str, Url] = {}
        self._before: dict[int, Url] = {}
        self._new: list[Url] = []
        self._sites: dict[str, Site] = {}
        self._hostnames: set[str] = set()
        self._new_sites: list[Site] = []
        self._attempts: list[Attempt] = []
        self._entries: list[LogEntry] = []
        self._answers: list[Answer] = []
        self._bodies: dict[int, bytes] = {}
        self._revised: dict[int, Answer] = {}
        self._doubts: dict[int, Doubt] = {}
        self._ended_doubts: set[int] = set()
        self._discarded: list[int] = []  # answers that were in doubt

    # Rows

    def adopt(self, rows: Iterable[Url]) -> list[Url]:
        """The ledger's own objects for rows that were read from the store."""
        adopted = []
        for row in rows:
            if row.id not in self._rows:
                self._before[row.id] = copy(row)
                self._rows[row.id] = self._by_url[row.url] = row
            adopted.append(self._rows[row.id])
        return adopted

    def load(self, ids: Collection[int]) -> dict[int, Url]:
        if missing := [number for number in ids if number not in self._rows]:
            self.adopt(self.store.urls(missing))
        return {number: self._rows[number] for number in ids if number in self._rows}

    def target_of(self, row: Url) -> Url | None:
        return self.load([row.target]).get(row.target) if row.target else None

    def redirecting_to(self, target: Url) -> list[Url]:
        self.adopt(self.store.redirecting_to([target.id]))
        return [row for row in self._rows.values() if row.target == target.id]

    def find(self, wanted: Iterable[str]) -> dict[str, Url]:
        """Loads those that are known. The result may hold other rows too, and will hold those created later."""
        origins = {url: urls.origin(url) for url in wanted if url not in self._by_url}
        self.load_sites(set(origins.values()))
        sites = self._sites
        if findable := {url: sites[origin].id for url, origin in origins.items() if origin in sites}:
            self.adopt(self.store.find(findable))
        return self._by_url

    def load_sites(self, origins: Iterable[str]) -> None:
        names = {urls.split_origin(origin)[1] for origin in origins if origin not in self._sites} - self._hostnames
        if names:
            self._hostnames |= names
            self._sites.update((site.origin, site) for site in self.store.sites_named(self.job.id, names))

    def site(self, url: str) -> Site:
        origin = urls.origin(url)
        if known := self._sites.get(origin):
            return known
        self.load_sites([origin])
        if origin not in self._sites:
            name = urls.split_origin(origin)[1]
            host = urls.host_of(name, self._politeness)
            self._sites[origin] = Site(self.store.next_id("sites"), self.job.id, name, origin, host)
            self._new_sites.append(self._sites[origin])
        return self._sites[origin]

    def create(self, url: str, depth: int, referrer: Url | None = None) -> Url:
        """A queued row for a URL that `find` did not find."""
        row = Url(self.store.next_url_id(self.job.id), self.site(url).id, url, depth, self.run().number)
        row.referrer = referrer.id if referrer else None
        self._rows[row.id] = self._by_url[url] = row
        self._new.append(row)
        return row

    # Outcomes

    def run(self) -> Run:
        """The unfinished run. If there is none, one starts: a partial one, unless it is the first."""
        return self.job.run or self.start_run(is_full=not self.job.record.full_run)

    def start_run(self, *, is_full: bool) -> Run:
        job, record = self.job, self.job.record
        record.last_run += 1
        is_recrawl = is_full and record.full_run > 0
        job.run = Run(job.id, record.last_run, is_full, self.now, "seeds" if is_recrawl else "links")
        job.run.known_sites = self.store.last_id("sites")
        job.sound_sites.clear()
        job.login_forms.clear()
        if is_full:
            record.full_run = record.last_run
            job.totals.ok = 0
            job.forget()
        job.run.budget_base = job.totals.ok
        self.opened_run = job.run
        return job.run

    def is_visited(self, row: Url) -> bool:
        return row.run >= self.job.record.full_run

    def settle(self, row: Url, outcome: Outcome, fault: Fault | None = None) -> None:
        row.run, row.outcome, row.due, row.wait = self.run().number, outcome, None, None
        row.reason, row.detail = (fault.reason, fault.detail) if fault else (None, None)

    def queue(self, row: Url) -> None:
        self.settle(row, "queued")
        row.attempts = 0

    def skip(self, row: Url, fault: Fault) -> None:
        """If that costs a copy, and is not the user's own doing, the loss is put in doubt."""
        if row.version is not None and (kind := self._doubt_about(row, fault)):
            self.settle(row, "skipped", fault)
            self.doubt(row, kind)
        else:
            self.leave_out(row, fault)

    def _doubt_about(self, row: Url, fault: Fault) -> DoubtKind | None:
        if fault.reason in ("out_of_scope", "too_deep"):
            return row.doubt if row.doubt in ("unlisted", "unscoped") else self.job.record.scope_doubt
        return _DOUBTFUL.get(fault.reason)

    def leave_out(self, row: Url, fault: Fault) -> None:
        """Skips it for certain."""
        self.settle(row, "skipped", fault)
        if fault.reason in _REMOVALS:
            self.withdraw(row, "removed", reason=_REMOVALS[fault.reason])

    def withdraw(self, row: Url, change: Change, *, reason: str | None = None) -> None:
        """Takes a page's copy, if it has one, out of the exports."""
        if row.version is not None:
            self.log(row, change, reason=reason)
            self.drop_copy(row)

    def drop_copy(self, row: Url) -> None:
        row.version = row.digest = row.etag = row.last_modified = row.revisit_after = None
        row.changed_at = self.now
        self.end_doubt(row)

    # Doubts

    def load_doubts(self, rows: Iterable[Url]) -> None:
        if missing := [row.id for row in rows if row.doubt and row.id not in self._doubts]:
            self._doubts.update((doubt.url, doubt) for doubt in self.store.doubts(missing))

    def doubt_of(self, row: Url) -> Doubt | None:
        self.load_doubts([row])
        return self._doubts[row.id] if row.doubt else None

    def doubt(self, row: Url, kind: DoubtKind, likeness: int = 0) -> Doubt:
        """Notes a sighting. What was held back stays so, for as long as the same thing is seen."""
        old = self.doubt_of(row)
        doubt = Doubt(row.id, self.job.id, row.site, kind, self.now, likeness=likeness, former=row.id)
        if old and old.kind == kind:
            doubt.since, doubt.sightings, doubt.former_target = old.since, old.sightings, old.former_target
            doubt.is_held = old.is_held and old.likeness == likeness and kind != "newcomer"
        doubt.run, doubt.sightings = self.run().number, doubt.sightings + 1
        self.end_doubt(row)
        self._ended_doubts.discard(row.id)
        self._doubts[row.id], row.doubt = doubt, kind
        return doubt

    def end_doubt(self, row: Url) -> None:
        if doubt := self.doubt_of(row):
            self._discarded += [doubt.answer] if doubt.answer else []
            del self._doubts[row.id]
            self._ended_doubts.add(row.id)
            row.doubt = None

    def shared_likenesses(self, likenesses: list[int]) -> set[int]:
        """Those among them that a page with a copy has turned into."""
        unwritten = {doubt.likeness for doubt in self._doubts.values() if doubt.kind in ("replaced", "blank")}
        return unwritten.intersection(likenesses) | self.store.shared_likenesses(self.job.id, likenesses)

    # Attempts, answers and the log

    def note_attempt(self, row: Url, status: int | None, fault: Fault) -> None:
        self._attempts.append(
            Attempt(row.id, row.site, self.run().number, self.now, status, fault.reason, fault.detail)
        )

    def log(self, row: Url, change: Change | None, *, final_url: str | None = None, reason: str | None = None) -> int:
        seq = self.store.next_id("log")
        run = self.job.run.number if self.job.run else self.job.record.last_run
        self._entries.append(LogEntry(seq, row.site, self.job.id, run, row.url, self.now, change, final_url, reason))
        if change and self.job.run:
            self.counts[change] += 1
        return seq

    def keep(self, row: Url, seq: int, result: Result, *, with_body: bool = True) -> None:
        """Stores an answer under the number of its log entry."""
        self._add_answer(row, seq, row.outcome, result, with_body=with_body)
        row.answer = seq

    def keep_in_doubt(self, row: Url, doubt: Doubt, result: Result) -> None:
        """Stores an answer outside the log and the page's history, so that no output meets it. Its seq is below 0."""
        doubt.answer = -self.store.next_id("doubts")
        self._add_answer(row, doubt.answer, "undecided", result, with_body=True)

    def keep_believed(self, row: Url, seq: int, answer: Answer) -> None:
        """Stores an answer that was in doubt anew, under the number of its log entry."""
        self._answers.append(replace(answer, seq=seq, run=row.run, outcome=row.outcome))
        row.answer = seq

    def revise(self, answer: Answer) -> None:
        self._revised[answer.seq] = answer

    def _add_answer(self, row: Url, seq: int, outcome: Outcome, result: Result, *, with_body: bool) -> None:
        headers = msgspec.json.encode(result.headers if self.job.settings.keep_bodies else []).decode()
        answer = Answer(seq, row.site, row.id, row.run, outcome, self.now, result.status or 0, headers)
        if page := result.page:
            answer.content_type, answer.encoding, answer.size = page.content_type, page.encoding, page.size
            answer.title, answer.description, answer.links = page.title, page.description, page.packed_links
            answer.digest, answer.gist = page.digest, page.gist
            answer.noindex, answer.nofollow = page.noindex, page.nofollow
            if with_body and page.packed is not None:
                self._bodies[seq] = page.packed
        self._answers.append(answer)

    def write_answers(self) -> None:
        """Makes what was kept so far readable through the store."""
        if self._entries or self._answers:
            self.store.append(self._entries, self._answers, self._bodies)
            self._entries, self._answers, self._bodies = [], [], {}
        if self._revised:
            self.store.revise_answers(self._revised.values())
            self._revised = {}

    def spill(self) -> None:
        """Writes the rows and lets go of them, within a transaction too large for memory."""
        self._write_rows()
        self._forget()
        if self.job.identity is None:  # it has no lanes to tell
            self.woken, self.seeded = {}, set()

    def _write_rows(self) -> None:
        store, job = self.store, self.job
        changed = [(old, self._rows[key]) for key, old in self._before.items() if old != self._rows[key]]
        for row in (*self._new, *(row for _, row in changed)):
            if row.outcome == "queued" and row.due is None and row.depth < self.woken.get(row.site, 1 << 62):
                self.woken[row.site] = row.depth
        if self._new_sites:
            store.add_sites(self._new_sites)
        if self.seeded:
            store.mark_seeded(self.seeded)
        if self._new or changed:
            store.write_urls(job.id, self._new, changed)
        if self._attempts:
            store.add_attempts(self._attempts)
        self.write_answers()
        if self._ended_doubts:
            store.delete_doubts(list(self._ended_doubts))
        if self._doubts:
            store.save_doubts(self._doubts.values())
        if self._discarded:
            store.delete_answers(self._discarded)

    def write(self) -> None:
        """Ends the ledger's work."""
        store, job = self.store, self.job
        self._write_rows()
        if job.run:
            store.count(job.id, job.run.number, self.counts)
            store.save_run(job.run)
        job.totals = store.totals(job.id, job.record.full_run)
        job.trim_caches()
