"""What one transaction does to one job: rows are loaded once, changed in memory, and written together."""

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from copy import copy

import msgspec
from msgspec.structs import astuple, replace

from crawld.engine.clock import Clock
from crawld.engine.coordinator import Coordinator
from crawld.engine.events import Event, FamiliesCounted, JobChanged, QueuesChanged, RetryPlanned, RunStarted, UrlsQueued
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.record import shared_commits
from crawld.engine.record.embeds import Embeds
from crawld.engine.record.url_filter import SeenCache, UrlFilter
from crawld.model import lifecycles
from crawld.model.lifecycles import RunStep, UrlStep
from crawld.model.reasons import Is, Reason, consequences, has
from crawld.model.records import (
    DAMAGED,
    UNLINKED,
    Attempt,
    Change,
    Exchange,
    LinkKind,
    LogEntry,
    Outcome,
    PendingChange,
    PendingKind,
    PendingLinks,
    Response,
    Run,
    Site,
    Url,
)
from crawld.model.tasks import Fault, Page, Result
from crawld.parse import compression
from crawld.rules import priorities, software, traps, urls
from crawld.store import damage
from crawld.store.errors import ConflictError
from crawld.store.writer import Transaction

_LINKS_A_TRANSACTION = 2000
_LINKS_A_ROW = 1000
_HARMFUL = (Reason.LOGOUT, Reason.ASKS_FIRST, Reason.EDIT_FORM)  # no setting leaves these out


class Allowance:
    """How many more links a transaction may look at, so that the engine's turn stays short."""

    def __init__(self) -> None:
        self.left: float = _LINKS_A_TRANSACTION


class JobWriter:
    """Owns a job's draft and the rows that it has loaded, until `write`."""

    def __init__(
        self,
        tx: Transaction,
        draft: ActiveJob,
        committed: ActiveJob | None,
        seen_cache: SeenCache,
        clock: Clock,
        coordinator: Coordinator,
        politeness: str,
        allowance: Allowance,
        embeds: Callable[["JobWriter"], Embeds],
    ) -> None:
        self.tx = tx
        self.job = draft
        self.seen_cache = seen_cache
        self.allowance = allowance
        self.url_filter = UrlFilter(tx, draft, seen_cache)
        self.now = clock.wall()
        self.steady_now = clock.now()
        self.is_leader = coordinator.is_leader_of(draft.record)
        self.peer_count = coordinator.peer_count
        self.counts: Counter[str] = Counter()  # to be added to the run's
        # That a background task has caught, so as to outlive the transaction.
        self.conflict: ConflictError | None = None
        self._committed = committed
        self._embeds = embeds
        self._clock = clock
        self._politeness = politeness
        self._events: list[Event] = []
        self._woken: dict[int, int] = {}  # sites that got URLs to fetch, with the least of their `order`
        self._first_retry: float | None = None
        self._has_written_rows = False
        self._mark: int | None = None
        self._forget_rows()

    def _forget_rows(self) -> None:
        self._rows: dict[int, Url] = {}
        self._by_url: dict[str, Url] = {}
        self._sought: set[str] = set()  # in a shared store, where asking again would cost a round trip
        self._before: dict[int, Url] = {}
        self._new: list[Url] = []
        self._sites: dict[str, Site] = {}
        self._hostnames: set[str] = set()
        self._new_sites: list[Site] = []
        self._seeded: list[int] = []
        self._relisted: list[Site] = []
        self._attempts: list[Attempt] = []
        self._entries: list[LogEntry] = []
        self._responses: dict[int, Response] = {}  # loaded or new
        self._new_responses: list[Response] = []
        self._bodies: dict[int, bytes] = {}
        self._revised: dict[int, Response] = {}
        self._pending_changes: dict[int, PendingChange] = {}
        self._pending_changes_before: dict[int, PendingChange] = {}
        self._ended_pending_changes: set[int] = set()
        self._discarded: list[int] = []  # responses that were pending, or damaged
        self._text_hashes: set[int] = set()
        self._pending_links: list[PendingLinks] = []
        self._repaired: dict[bytes, bytes] = {}  # bodies, by their digests
        self._family_pages: dict[int, tuple[int, int]] = {}

    def embeds(self) -> Embeds:
        return self._embeds(self)

    def emit(self, event: Event) -> None:
        if event not in self._events:
            self._events.append(event)

    def reread_queues(self) -> None:
        """To be called when the transaction changes queued URLs that a host queue may hold."""
        self.emit(QueuesChanged(self.job.id))

    def wake(self, row: Url) -> None:
        """The row is queued as it was, and its host queue has let go of it."""
        self._woken[row.site] = 0

    # Rows and sites

    def adopt(self, rows: Iterable[Url]) -> list[Url]:
        """The job writer's own objects for rows that were read from the store."""
        adopted = []
        for row in rows:
            if row.id not in self._rows:
                self._before[row.id] = copy(row)
                self._rows[row.id] = self._by_url[row.url] = row
            adopted.append(self._rows[row.id])
        return adopted

    def load(self, ids: Collection[int]) -> dict[int, Url]:
        if missing := [number for number in ids if number not in self._rows]:
            self.adopt(self.tx.urls(missing))
        return {number: self._rows[number] for number in ids if number in self._rows}

    def row(self, url_id: int | None) -> Url | None:
        return self.load([url_id]).get(url_id) if url_id else None

    def redirecting_to(self, target: Url) -> list[Url]:
        self.adopt(self.tx.redirecting_to([target.id]))
        return [row for row in self._rows.values() if row.target == target.id]

    def find(self, wanted: Iterable[str]) -> dict[str, Url]:
        """Loads those that are known. The result may hold other rows too, and will hold those created later."""
        origins = {url: urls.origin(url) for url in wanted if url not in self._by_url and url not in self._sought}
        self.load_sites(set(origins.values()))
        sites = self._sites
        if findable := {url: sites[origin].id for url, origin in origins.items() if origin in sites}:
            self.adopt(self.tx.find(findable))
            self._sought.update(findable if self.tx.is_shared else ())
        return self._by_url

    def load_sites(self, origins: Iterable[str]) -> None:
        names = {urls.split_origin(origin)[1] for origin in origins if origin not in self._sites} - self._hostnames
        if names:
            self._sites.update((site.origin, site) for site in self.tx.sites_named(self.job.id, names))
            self._hostnames |= names

    def site(self, url: str, *, is_found: bool = False) -> Site:
        """Creates it if need be. One that `is_found` came by a link, and not from the user."""
        origin = urls.origin(url)
        if known := self._sites.get(origin):
            return known
        self.load_sites([origin])
        if origin not in self._sites:
            name = urls.split_origin(origin)[1]
            host = urls.host_of(name, self._politeness)
            number = self.tx.ids.next_id("sites", above=self.job.run.known_sites if self.job.run else 0)
            self._sites[origin] = Site(number, self.job.id, name, origin, host)
            self._sites[origin].subhost = self._count_subhost(name) if is_found else 0
            self._new_sites.append(self._sites[origin])
        return self._sites[origin]

    def subhost_counters(self, wanted: Iterable[str]) -> Iterable[int | None]:
        """The families that count the sites which these links are going to create."""
        new = {urls.origin(url) for url in wanted} - self._sites.keys()
        return [_subhost_counter(urls.split_origin(origin)[1]) for origin in new]

    def _count_subhost(self, name: str) -> int:
        if (counter := _subhost_counter(name)) is None:
            return 0
        if self.url_filter.family(counter)[0] <= traps.FREE_SUBHOSTS:
            self.count_in_family(counter, is_novel=False)
        return self.url_filter.family(counter)[0]

    def note_list_start(self, site: Site, start: str | None) -> None:
        """A host that was named by itself stays so, whatever list has it too."""
        if start != site.list_start and (start is None or not site.seeded):
            site.list_start = start
            if not self._new_sites or site.id < self._new_sites[0].id:
                self._relisted.append(site)
                self.reread_queues()

    def mark_seeded(self, site: Site) -> None:
        site.seeded = True
        self._seeded.append(site.id)

    def create(self, url: str, depth: int, referrer: Url | None = None) -> Url:
        """A queued row for a URL that `find` did not find."""
        site = self.site(url, is_found=depth > 0)
        row = Url(self.tx.next_url_id(self.job.id), site.id, url, depth, self.run().number)
        if referrer:
            row.referrer, row.traits = referrer.id, referrer.traits & UNLINKED
        self._rows[row.id] = self._by_url[url] = row
        self._new.append(row)
        return row

    @property
    def created(self) -> Sequence[Url]:
        """Since the last `spill`."""
        return self._new

    def defer(self, page: Url | None, kind: LinkKind, lines: Sequence[str] | None) -> None:
        """Leaves what the page leads to for later transactions. With no `lines`, that is its stored links."""
        parts = [lines[start : start + _LINKS_A_ROW] for start in range(0, len(lines), _LINKS_A_ROW)] if lines else []
        for compressed in [None] if lines is None else map(compression.pack_links, parts):
            number = self.tx.ids.next_id("pending_links")
            self._pending_links.append(PendingLinks(number, self.job.id, page.id if page else None, kind, compressed))
            self.job.record.has_pending_links = True

    def delete(self, rows: list[Url]) -> None:
        """For rows that it has not adopted."""
        if rows:
            self.tx.delete_urls(self.job.id, rows)
            self._has_written_rows = True

    # Runs

    def run(self) -> Run:
        """The unfinished run. If there is none, one starts: a partial one, unless it is the first."""
        return self.job.run or self.start_run(is_full=not self.job.record.full_run)

    def start_run(self, *, is_full: bool) -> Run:
        self.tx.require_exclusive()
        job, record = self.job, self.job.record
        record.last_run += 1
        if not record.login_refused:
            record.allow_login()
        is_recrawl = is_full and record.full_run > 0
        job.run = Run(job.id, record.last_run, is_full, self.now, "seeds" if is_recrawl else "links")
        job.run.known_sites = self.tx.last_id("sites") if job.totals.pages else 0  # else no copy could prove a site
        if is_full:
            record.full_run = record.last_run
            job.totals.ok = 0
            self.seen_cache.forget_scope()
        job.run.budget_base = job.totals.ok
        self.emit(RunStarted(job.name, job.run))
        return job.run

    def advance_run(self, step: RunStep) -> None:
        run = self.run()
        run.phase, run.swept = lifecycles.after(lifecycles.RUN, run.phase, step), 0

    def note_progress(self) -> None:
        run, is_beside_peers = self.run(), self.tx.lock_mode.is_shared and self.peer_count
        if not is_beside_peers or shared_commits.is_progress_due(run.progress_at, self.now, is_leader=self.is_leader):
            run.progress_at = self.now

    def is_visited(self, row: Url) -> bool:
        return row.run >= self.job.record.full_run

    # Outcomes

    def settle(self, row: Url, step: UrlStep, fault: Fault | None = None) -> None:
        """The one place where a URL's outcome changes."""
        row.outcome = lifecycles.after(lifecycles.URL, row.outcome, step)
        row.run, row.due, row.wait, row.handling = self.run().number, None, None, None
        row.reason, row.detail, row.subject = astuple(fault) if fault else (None, None, None)
        if row.outcome == "ok" or not row.is_page:
            row.stale_since = None
        elif row.stale_since is None and row.outcome != "queued" and not has(row.reason, Is.UNDONE_BY_ADDING):
            row.stale_since = self.now

    def queue(self, row: Url) -> None:
        self.settle(row, UrlStep.QUEUE)
        row.attempts = 0

    def retry_after(self, row: Url, seconds: float) -> None:
        row.due, row.wait = self._clock.now() + seconds, seconds
        self._first_retry = min(self._first_retry or row.due, row.due)

    def skip(self, row: Url, fault: Fault) -> None:
        """If that costs a copy, and is not the user's own doing, the loss is put up for review."""
        kind = consequences(fault.reason).pending_as
        if kind == "unscoped":  # whether the scope shrank by the user's wish is not in the reason
            kind = row.pending if row.pending in ("unlisted", "unscoped") else self.job.record.scope_loss
        if kind and row.is_page:
            self.settle(row, UrlStep.SKIP, fault)
            self.note_pending(row, kind)
        else:
            self.leave_out(row, fault)

    def leave_out(self, row: Url, fault: Fault) -> None:
        """Skips it for certain."""
        self.settle(row, UrlStep.SKIP, fault)
        if removed_as := consequences(fault.reason).removed_as:
            if row.is_page and removed_as == "excluded":
                is_meant = fault.reason in _HARMFUL or software.is_advised_against(self.job.record.software, row.url)
                self.counts["excluded_pages"] += not is_meant
            self.withdraw(row, "removed", reason=removed_as)

    def withdraw(self, row: Url, change: Change, *, reason: str | None = None) -> None:
        """Takes a page's copy, if it has one, out of the exports."""
        if row.version is not None:
            self.log(row, change, reason=reason)
            self.drop_copy(row)

    def drop_copy(self, row: Url) -> None:
        row.version = row.revisit_after = row.stale_since = None
        row.clear_validators()
        row.changed_at, row.traits = self.now, row.traits & ~DAMAGED
        self.drop_pending(row)

    def note_attempt(self, row: Url, status: int | None, fault: Fault) -> None:
        run = self.run().number
        self._attempts.append(Attempt(row.id, row.site, run, self.now, status, fault.reason, fault.detail))

    # Traps

    def add_text_hashes(self, text_hashes: Iterable[int]) -> None:
        self._text_hashes.update(text_hashes)

    def count_in_family(self, family: int, *, is_novel: bool) -> None:
        self.seen_cache.families[family] = _plus_page(self.url_filter.family(family), is_novel)
        self._family_pages[family] = _plus_page(self._family_pages.get(family, (0, 0)), is_novel)

    # Pending changes

    def load_pending_changes(self, rows: Iterable[Url]) -> None:
        if missing := [row.id for row in rows if row.pending and row.id not in self._pending_changes]:
            for pending in self.tx.pending_changes(missing):
                self._pending_changes[pending.url], self._pending_changes_before[pending.url] = pending, copy(pending)

    def pending_of(self, row: Url) -> PendingChange | None:
        if row.pending is None:
            return None
        self.load_pending_changes([row])
        return self._pending_changes[row.id]

    def note_pending(self, row: Url, kind: PendingKind, similarity_hash: int = 0) -> PendingChange:
        """Notes a sighting. What was held back stays so, for as long as the same thing is seen."""
        old = self.pending_of(row)
        pending = PendingChange(
            row.id, self.job.id, row.site, kind, self.now, similarity_hash=similarity_hash, former=row.id
        )
        if old and old.kind == kind:
            pending.since, pending.sightings, pending.former_target = old.since, old.sightings, old.former_target
            is_same = old.similarity_hash == similarity_hash
            # A page that is replaced by something else is measured anew, and is let go if it has its text back.
            pending.is_held = old.is_held and kind != "newcomer" and (is_same or kind == "replaced")
            pending.loss_group = old.loss_group if pending.is_held and is_same else None
        pending.run, pending.sightings = self.run().number, pending.sightings + 1
        self.drop_pending(row)
        self._ended_pending_changes.discard(row.id)
        self._pending_changes[row.id], row.pending = pending, kind
        return pending

    def drop_pending(self, row: Url) -> None:
        if pending := self.pending_of(row):
            if pending.response:
                self._discarded.append(pending.response)
            del self._pending_changes[row.id]
            self._ended_pending_changes.add(row.id)
            row.pending = None

    # Responses and the log

    def log(self, row: Url, change: Change | None, *, final_url: str | None = None, reason: str | None = None) -> int:
        entry = self._new_entry(row.site, row.url)
        entry.change, entry.final_url, entry.reason = None if row.asset else change, final_url, reason
        entry.exchange = b"" if self.job.settings.keeps_exchanges else None
        if entry.change and self.job.run:
            self.counts[entry.change] += 1
        return entry.seq

    def mark(self, site: int, url: str) -> int:
        """A seq for what is no response, and yet news to a reader with a cursor. One entry serves the transaction."""
        self._mark = self._mark or self._new_entry(site, url).seq
        return self._mark

    def mark_job(self) -> int | None:
        """The same for the job as a whole. None if it has no URL."""
        batches = [self._rows.values()] if self._rows else self.tx.batches(self.job.record, "all", 1)
        rows = (row for batch in batches for row in batch)
        return next((self.mark(row.site, row.url) for row in rows), None)

    def changes_of(self, urls: Container[str]) -> list[int]:
        """The seqs of those that it has logged since the last `spill`."""
        return [entry.seq for entry in self._entries if entry.change and entry.url in urls]

    def log_exchange(self, site: int, url: str, exchange: Exchange) -> None:
        self._new_entry(site, url).exchange = msgspec.msgpack.encode(exchange)

    def _new_entry(self, site: int, url: str) -> LogEntry:
        run = self.job.run.number if self.job.run else self.job.record.last_run
        self._entries.append(LogEntry(self.tx.ids.next_seq(), site, self.job.id, run, url, self.now))
        return self._entries[-1]

    def load_responses(self, seqs: Iterable[int | None]) -> None:
        if missing := {seq for seq in seqs if seq and seq not in self._responses}:
            self._responses |= self.tx.responses(missing)

    def response(self, seq: int | None) -> Response | None:
        self.load_responses([seq])
        return self._responses.get(seq or 0)

    def keep(self, row: Url, seq: int, result: Result, *, with_body: bool = True) -> None:
        """Stores a response under the number of its log entry."""
        self._add_response(row, self._response_from(row, seq, row.outcome, result, with_body=with_body))
        row.response = seq

    def keep_unless_same(self, row: Url, result: Result, *, with_body: bool) -> None:
        """For a page that is no version, such as a suspect."""
        last = self.response(row.response)
        if not (last and result.page) or (last.outcome, last.digest) != (row.outcome, result.page.digest):
            self.keep(row, self.log(row, None), result, with_body=with_body)

    def keep_pending(self, row: Url, pending: PendingChange, result: Result) -> None:
        """Stores a response outside the log and the page's history, so that no output meets it. Its seq is below 0."""
        pending.response = -self.tx.ids.next_id("pending_changes")
        self._add_response(row, self._response_from(row, pending.response, "undecided", result, with_body=True))

    def keep_accepted(self, row: Url, seq: int, response: Response) -> None:
        """Stores a formerly pending response again, under the number of its log entry."""
        self._add_response(row, replace(response, seq=seq, run=row.run, outcome=row.outcome))
        row.response = seq

    def revise(self, response: Response) -> None:
        self._revised[response.seq] = response

    def replace_damaged(self, row: Url, copy: Response | None, page: Page) -> None:
        """The page is about to be stored anew. Its copy stays a version if that repairs all of it."""
        if copy and copy.url == row.id and not (copy.digest == page.digest and damage.has_an_intact_record(row, copy)):
            self._discarded.append(copy.seq)
        if page.compressed:
            self._repaired[page.digest] = page.compressed

    def _add_response(self, row: Url, response: Response) -> None:
        response.checksum = damage.checksum(row.url, response)
        self._responses[response.seq] = response
        self._new_responses.append(response)

    def _response_from(self, row: Url, seq: int, outcome: Outcome, result: Result, *, with_body: bool) -> Response:
        headers = msgspec.json.encode(result.headers if self.job.settings.keep_bodies else []).decode()
        response = Response(seq, row.site, row.id, row.run, outcome, self.now, result.status or 0, headers)
        if page := result.page:
            response.content_type, response.encoding, response.size = page.content_type, page.encoding, page.size
            response.title, response.description, response.links = page.title, page.description, page.compressed_links
            response.fields, response.problem, response.assets = page.fields, page.problem, page.compressed_assets
            response.digest, response.view_digest, response.rendering = page.digest, page.view_digest, page.rendering
            response.edits = page.edits
            response.noindex, response.nofollow, response.canonical = page.noindex, page.nofollow, page.canonical
            if with_body and page.compressed is not None:
                self._bodies[seq] = page.compressed
        return response

    # Writing

    def spill(self) -> None:
        """Writes the rows and lets go of them, within a transaction too large for memory."""
        self._write_rows()
        self._forget_rows()
        self.job.filters.forget()
        if not self.job.is_fetching and self._woken:  # it has no host queues here, and other nodes need no list
            self._woken = dict([self._woken.popitem()])

    def _write_rows(self) -> None:
        tx, job = self.tx, self.job.id
        changed = [(old, self._rows[key]) for key, old in self._before.items() if old != self._rows[key]]
        for old, row in (*((None, row) for row in self._new if row.outcome != "queued"), *changed):
            if row.seed and row.version is None and _is_newly_decided(old, row):
                row.decided_seq = self.mark(row.site, row.url)
        for row in (*self._new, *(row for _, row in changed)):
            if (
                row.outcome == "queued"
                and row.due is None
                and priorities.order(row) < self._woken.get(row.site, 1 << 62)
            ):
                self._woken[row.site] = priorities.order(row)
        if self._new_sites:
            tx.add_sites(self._new_sites)
        if self._seeded:
            tx.mark_seeded(self._seeded)
        if self._relisted:
            tx.note_list_starts(self._relisted)
        if self._new or changed:
            tx.write_urls(job, self._new, changed)
            self._has_written_rows = True
        if self._attempts:
            tx.add_attempts(self._attempts)
        if self._entries or self._new_responses:
            tx.append(self._entries, self._new_responses, self._bodies)
        if self._revised:
            tx.revise_responses(self._revised.values())
        if self._ended_pending_changes:
            tx.delete_pending_changes(list(self._ended_pending_changes))
        if pending_changes := [
            pending
            for key, pending in self._pending_changes.items()
            if pending != self._pending_changes_before.get(key)
        ]:
            tx.save_pending_changes(pending_changes)
        if self._discarded:
            tx.delete_responses(self._discarded)
        if self._repaired:
            tx.replace_bodies(self._repaired)
        if self._pending_links:
            tx.add_pending_links(self._pending_links)
        if self._text_hashes:
            tx.save_text_hashes(job, self._text_hashes, self.job.record.last_run)
        if self._family_pages:
            tx.add_to_families(job, self._family_pages)
            self._events.append(FamiliesCounted(job, list(self._family_pages)))

    def write(self) -> list[Event]:
        """Ends the job writer's work, and says what it has changed."""
        if self.conflict:
            raise self.conflict
        if self.tx.lock_mode.is_shared and not shared_commits.may_be_shared(self._committed, self.job):
            self.tx.require_exclusive()
        self._write_rows()
        self.job.filters.forget()
        events, job = self._events, self.job
        is_changed = self._write_job()
        if is_changed or self._has_written_rows:
            events.append(JobChanged(job.record, job.run, job.finished, job.totals, is_only_counted=not is_changed))
        if self._woken:
            events.append(UrlsQueued(self.job.id, self._woken))
        if self._first_retry is not None:
            events.append(RetryPlanned(self._first_retry))
        return events

    def _write_job(self) -> bool:
        tx, job, before = self.tx, self.job, self._committed
        has_new_record = before is None or job.record != before.record
        has_new_run = before is None or job.run != before.run
        has_new_verdict = before is None or job.finished is not before.finished
        if has_new_record:
            tx.save_job(job.record)
        if job.run:
            tx.count(job.id, job.run.number, self.counts)
            if has_new_run:
                tx.save_run(job.run)
        if job.finished and has_new_verdict:
            tx.save_run(job.finished)
        if self._has_written_rows or has_new_record:
            job.totals = tx.totals(job.id, job.record.full_run)
        return has_new_record or has_new_run or has_new_verdict


def _is_newly_decided(old: Url | None, row: Url) -> bool:
    if row.outcome in ("queued", "undecided") or old is None:
        return row.outcome not in ("queued", "undecided")
    if row.outcome == "redirect":
        return (old.target, old.version) != (row.target, None)
    return (old.outcome, old.tried_at, old.version) != (row.outcome, row.tried_at, None)


def _subhost_counter(name: str) -> int | None:
    if urls.bare_host(name).count(".") < 2 or urls.bare_host(name) == (domain := urls.domain(name)):
        return None
    return traps.subhost_counter(domain)


def _plus_page(pages: tuple[int, int], is_novel: bool) -> tuple[int, int]:
    repetitive, novel = pages
    return (repetitive, novel + 1) if is_novel else (repetitive + 1, novel)
