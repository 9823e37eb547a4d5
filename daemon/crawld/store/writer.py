"""Changes the store. Each transaction is a checkpoint."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec.structs import astuple

from crawld.model.records import (
    Attempt,
    Cookie,
    Cursor,
    Delivery,
    FeedGap,
    Firing,
    Host,
    InputRow,
    Job,
    LogEntry,
    Move,
    Notice,
    PendingChange,
    PendingLinks,
    Poll,
    Response,
    RuleState,
    Run,
    Site,
    Source,
    Trust,
    Url,
)
from crawld.model.tasks import Sitemap
from crawld.parse import compression
from crawld.store import manifests, tables
from crawld.store.bodies import delete_unused, make_deltas
from crawld.store.database import Database, Row
from crawld.store.errors import NeedsExclusiveError
from crawld.store.ids import Series, SharedSeries
from crawld.store.lock_modes import EVERYTHING, LockMode, Meanwhile
from crawld.store.queries.pending_changes import site_range
from crawld.store.reader import Reader
from crawld.store.tables import Record, Table
from crawld.store.url_counters import Counters, counter_of

_URL_FIELDS = Url.__struct_fields__
# Binding is most of an insert's cost, so a new row leaves what it can to the columns' defaults.
_REFERRER = _URL_FIELDS.index("referrer")
_DEFAULTS = astuple(Url(0, 0, "", 0, 0))[_REFERRER + 1 :]
_FIXED = _URL_FIELDS.index("depth")  # the fields before it never change
_TIMERS = tuple(field for field in Host.__struct_fields__ if field not in ("name", "paused"))
_HEALTH = ("run", "health", "failures", "bad_streaks", "due", "wait", "given_up", "detail")
_COUNTER_KEY = ("job", "run", "outcome", "reason", "has_copy")


class Store(Reader):
    """The one connection through which a process writes. Its caller holds the state's lock."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._id_blocks: dict[str, range] = {}

    def forget_ids(self) -> None:
        """After the database was away. A replica that has taken over may not know that they are given out."""
        self._id_blocks.clear()

    @contextmanager
    def write(self, lock_mode: LockMode = EVERYTHING, meanwhile: Meanwhile | None = None) -> Iterator["Transaction"]:
        """Durable when it ends; or, if it raises, as if it had not been."""
        ids = SharedSeries(self.db, self._id_blocks) if self.db.is_shared else Series(self.db)
        with self.db.transaction(writing=True, lock_mode=lock_mode, meanwhile=meanwhile):
            yield Transaction(self.db, ids, lock_mode if self.db.is_shared else EVERYTHING)
            ids.save()


class Transaction(Reader):
    """All that can be written. It owns what it knows of the counters and the bodies, which it need not read twice."""

    def __init__(self, database: Database, ids: Series, lock_mode: LockMode) -> None:
        super().__init__(database)
        self.ids = ids
        self.lock_mode = lock_mode
        self._counters: dict[int, Counters] = {}
        self._bodies: dict[bytes | None, int | None] = {}  # their ids, by their digests
        self._deltas: set[bytes | None] = set()  # those among them that are not whole

    def require_exclusive(self) -> None:
        """For a change that a writer in shared mode would not notice, though it matters to that one."""
        if self.lock_mode.is_shared:
            raise NeedsExclusiveError

    def _save(self, table: Table[Record], records: Iterable[Record]) -> None:
        rows = list(map(table.row, records))
        if table.key:
            others = tuple(field for field in table.fields if field not in table.key)
            self.db.merge(table.name, table.fields, rows, key=table.key, replacing=others)
        else:
            self.db.insert(table.name, table.fields, rows)

    def set_meta(self, name: str, value: Any) -> None:
        self.db.merge("meta", ("name", "value"), [(name, json.dumps(value))], key=("name",), replacing=("value",))

    def drop_meta(self, name: str) -> None:
        self.db.send("delete_meta", name=name)

    def clamp_timers(self, now: float) -> None:
        """No timer has more left than its whole length, whatever the clock did since it was set."""
        for query in ("clamp_host_timers", "clamp_retry_timers", "clamp_site_timers"):
            self.db.send(query, now=now)

    # Jobs and runs

    def save_job(self, job: Job) -> None:
        self._save(tables.JOBS, [job])

    def erase_job(self, job: int) -> None:
        """All but its URLs, which go first, and its log, whose readers must learn of the purge."""
        for source in (*self.sources(job), *self.replaced_sources(job)):
            self.drop_source(source.id)
        self.delete_runs(job, before=1 << 62)
        self.delete_pending_links(job, 1 << 62)
        self.gather_counts(job)
        for table in ("sites", "roots", "jars", "families", "text_hashes", "trusts", "polls", "rule_states"):
            self.db.send(f"delete_{table}", job=job)

    def save_run(self, run: Run) -> None:
        self._save(tables.RUNS, [run])

    def delete_runs(self, job: int, *, before: int) -> int:
        for table in ("run_counts", "notices", "manifests", "moves", "firings", "absent_subjects"):
            self.db.send(f"delete_{table}", job=job, before=before)
        return self.db.change("delete_runs", job=job, before=before)

    def drop_manifest(self, run: Run) -> None:
        self.db.send("delete_manifest", job=run.job, run=run.number)

    def add_to_manifest(self, run: Run, first_id: int, last_id: int, states: list[Row]) -> None:
        row = (run.job, run.number, first_id, last_id, manifests.pack(states))
        self.db.insert("manifests", ("job", "run", "first_id", "last_id", "compressed"), [row])

    def save_moves(self, run: Run, moves: Collection[Move]) -> None:
        self.db.send("delete_moves_of_run", job=run.job, run=run.number)
        self.db.insert("moves", ("job", *Move._fields), [(run.job, *move) for move in moves])

    def count(self, job: int, run: int, counts: Counter[str]) -> None:
        rows = [(job, run, name, number) for name, number in counts.items() if number]
        self.db.add_up("run_counts", ("job", "run", "name"), rows)

    def gather_counts(self, job: int) -> None:
        """Adds the nodes' parts of the job's counters up, or every node that ever was would keep its rows."""
        if self.db.is_shared:
            self.require_exclusive()
            for query in ("gather_run_counts", "gather_counters", "delete_empty_counters"):
                self.db.send(query, job=job)

    def save_notice(self, notice: Notice) -> None:
        self._save(tables.NOTICES, [notice])

    def drop_notice(self, notice: Notice) -> None:
        self.db.send("delete_notice", id=notice.id)

    def save_cursor(self, cursor: Cursor) -> None:
        self._save(tables.CURSORS, [cursor])

    def drop_cursor(self, cursor: Cursor) -> None:
        self.db.send("delete_cursor", job=cursor.job, name=cursor.name)
        self.db.send("delete_all_undelivered", job=cursor.job, output=cursor.name)

    def settle_deliveries(self, cursor: Cursor, delivered: Collection[int], failed: Mapping[int, Delivery]) -> None:
        """Of pages, by their ids. One that fails again stays as new as it was."""
        if delivered:
            self.db.send("delete_undelivered", job=cursor.job, output=cursor.name, urls=list(delivered))
        if rows := [(cursor.job, cursor.name, url, change) for url, change in failed.items()]:
            self.db.merge("undelivered", ("job", "output", "url", "change"), rows, key=("job", "output", "url"))

    # Hosts, sites and scope

    def save_hosts(self, hosts: Iterable[Host]) -> None:
        """Their timers. Whether a known host is paused is left as it is."""
        self.db.merge("hosts", tables.HOSTS.fields, list(map(astuple, hosts)), key=("name",), replacing=_TIMERS)

    def set_host_paused(self, name: str, *, paused: bool) -> None:
        row = astuple(Host(name, paused=paused))
        self.db.merge("hosts", tables.HOSTS.fields, [row], key=("name",), replacing=("paused",))

    def add_sites(self, sites: Iterable[Site]) -> None:
        self._save(tables.SITES, sites)

    def delete_sites(self, ids: list[int]) -> None:
        self.db.send("delete_sites_numbered", ids=ids)
        self.db.send("delete_trusts_of_sites", ids=ids)

    def delete_idle_hosts(self, before: float, limit: int) -> int:
        return self.db.change("delete_idle_hosts", before=before, limit=limit)

    def save_health(self, sites: Iterable[Site]) -> None:
        rows = [(site.id, *(getattr(site, field) for field in _HEALTH)) for site in sites]
        self.db.update("sites", ("id",), _HEALTH, rows)

    def reset_health(self, job: int) -> None:
        self.db.send("reset_health", job=job)

    def mark_seeded(self, sites: Collection[int]) -> None:
        self.db.send("seed_sites", ids=list(sites))

    def note_list_starts(self, sites: Iterable[Site]) -> None:
        self.db.update("sites", ("id",), ("list_start",), [(site.id, site.list_start) for site in sites])

    def add_roots(self, job: int, roots: Iterable[tuple[str, str]]) -> int:
        """Returns how many are new."""
        return self.db.insert_new("roots", ("job", "name", "prefix"), [(job, *root) for root in roots])

    def clear_scope(self, job: int) -> None:
        self.db.send("delete_roots", job=job)
        self.db.send("unseed_sites", job=job)

    def save_robots(self, site: int, rules: list[tuple[bool, str]]) -> None:
        compressed = compression.compress(msgspec.json.encode(rules)) if rules else None
        self.db.update("sites", ("id",), ("robots",), [(site, compressed)])

    def save_jars(self, jars: Mapping[tuple[int, str], list[Cookie]]) -> None:
        """By job and domain."""
        rows = [(*key, msgspec.json.encode(cookies).decode()) for key, cookies in jars.items()]
        self.db.merge("jars", ("job", "domain", "cookies"), rows, key=("job", "domain"), replacing=("cookies",))

    def delete_jars(self, job: int, domains: list[str]) -> None:
        self.db.send("delete_jars_of", job=job, domains=domains)

    def clear_jars(self, job: int) -> None:
        self.db.send("delete_jars", job=job)

    # URLs

    def next_url_id(self, job: int) -> int:
        return tables.id_range(job)[0] + self.ids.next_id(f"urls.{job}")

    def write_urls(self, job: int, new: list[Url], changed: list[tuple[Url, Url]]) -> None:
        """Writes rows and their counters. `changed` pairs each row as it was with what it is now."""
        by_width: dict[int, list[tuple[Any, ...]]] = {_REFERRER: [], _REFERRER + 1: [], len(_URL_FIELDS): []}
        for row in new:
            values = astuple(row)
            width = _REFERRER + bool(row.referrer) if values[_REFERRER + 1 :] == _DEFAULTS else len(_URL_FIELDS)
            by_width[width].append((*values[:width], job, tables.fingerprint(row.site, row.url)))
        for width, rows in by_width.items():
            self.db.insert("urls", (*_URL_FIELDS[:width], "job", "fingerprint"), rows)
        updates = [(row.id, row.site, *astuple(row)[_FIXED:]) for _, row in changed]
        self.db.update("urls", ("id", "site"), _URL_FIELDS[_FIXED:], updates)
        deltas = Counter(map(counter_of, new))
        deltas.update(counter_of(row) for _, row in changed)
        deltas.subtract(counter_of(row) for row, _ in changed)
        self._add_counters(job, deltas)

    def delete_urls(self, job: int, rows: list[Url]) -> None:
        ids = [row.id for row in rows]
        self.delete_responses(self._column("seqs_of_urls", urls=ids))
        self.db.send("delete_attempts", urls=ids)
        self.db.send("delete_moves_of_urls", urls=ids)
        self.db.send("delete_sitemaps", urls=ids)
        self.delete_pending_changes(ids)
        self.db.send("delete_urls", ids=ids)
        deltas: Counters = Counter()
        deltas.subtract(map(counter_of, rows))
        self._add_counters(job, deltas)

    def counters(self, job: int) -> Counters:
        if job not in self._counters:
            self._counters[job] = super().counters(job)
        return self._counters[job]

    def _add_counters(self, job: int, deltas: Counters) -> None:
        if job in self._counters:
            self._counters[job].update(deltas)
        if rows := [(job, *key, delta) for key, delta in deltas.items() if delta]:
            self.db.add_up("counters", _COUNTER_KEY, rows)
            self.db.send("delete_empty_counters", job=job)

    def release_retries(self, now: float, limit: int) -> list[tuple[int, int]]:
        """Returns URLs whose wait is over to their queues, and names each one's job and site."""
        rows = self.db.rows("due_retries", now=now, limit=limit)
        self.db.send("release_retries", ids=[row[0] for row in rows])
        return [(job, site) for _, job, site in rows]

    def add_attempts(self, attempts: Iterable[Attempt]) -> None:
        self._save(tables.ATTEMPTS, attempts)

    def delete_old_attempts(self, job: int, *, before_run: int) -> int:
        first, end = tables.id_range(job)
        return self.db.change("delete_old_attempts", first=first, end=end, before=before_run)

    def add_pending_links(self, pending_links: Iterable[PendingLinks]) -> None:
        self._save(tables.PENDING_LINKS, pending_links)

    def delete_pending_links(self, job: int, last: int) -> None:
        self.db.send("delete_pending_links", job=job, last=last)

    def save_text_hashes(self, job: int, text_hashes: Collection[int], run: int) -> None:
        """As last seen in that run."""
        rows = [(job, text_hash, run) for text_hash in text_hashes]
        self.db.merge("text_hashes", ("job", "text_hash", "run"), rows, key=("job", "text_hash"), replacing=("run",))

    def delete_old_text_hashes(self, job: int, first: int, last: int, *, before_run: int) -> None:
        self.db.send("delete_old_text_hashes", job=job, first=first, last=last, before=before_run)

    def delete_families(self, job: int, families: list[int]) -> None:
        self.db.send("delete_families_numbered", job=job, families=families)

    def add_to_families(self, job: int, pages: Mapping[int, tuple[int, int]]) -> None:
        """By family: its further repetitive and novel pages."""
        rows = [(job, family, *counts) for family, counts in pages.items()]
        columns = ("job", "family", "repetitive", "novel")
        self.db.merge("families", columns, rows, key=columns[:2], adding=columns[2:])

    # Freshness

    def save_sitemap(self, job: int, url: int, at: float, sitemap: Sitemap) -> None:
        columns = ("url", "job", "at", "compressed")
        row = (url, job, at, compression.compress_with_checksum(msgspec.msgpack.encode(sitemap)))
        self.db.merge("sitemaps", columns, [row], key=columns[:1], replacing=columns[2:])

    def save_trusts(self, trusts: Iterable[Trust]) -> None:
        self._save(tables.TRUSTS, trusts)

    def save_poll(self, poll: Poll, *fields: str) -> None:
        """Of one that is stored already, only these fields."""
        self.db.merge("polls", tables.POLLS.fields, [astuple(poll)], key=tables.POLLS.key, replacing=fields)

    # Alerts

    def save_rule_states(self, states: Iterable[RuleState]) -> None:
        self._save(tables.RULE_STATES, states)

    def forget_rules(self, job: int, rules: Iterable[int] | None) -> None:
        """These, or all."""
        if rules is None:
            self.db.send("delete_rule_states", job=job)
        for rule in rules or ():
            self.db.send("delete_states_of_rule", job=job, rule=rule)

    def save_firings(self, firings: Iterable[Firing]) -> None:
        self._save(tables.FIRINGS, firings)

    # Pending changes

    def save_pending_changes(self, pending_changes: Iterable[PendingChange]) -> None:
        self._save(tables.PENDING_CHANGES, pending_changes)

    def delete_pending_changes(self, urls: list[int]) -> None:
        self.db.send("delete_pending_changes", urls=urls)

    def hold_back(self, job: int, site: int | None, kind: str, loss_group: int) -> int:
        """Marks a group of pending changes, on one site or on all. Returns how many were not held before."""
        return self.db.change("hold_back", job=job, **site_range(site), kind=kind, loss_group=loss_group)

    def note_loss_groups(self, loss_groups: Mapping[int, int]) -> None:
        """By the ids of URLs that are pending."""
        self.db.update("pending_changes", ("url",), ("loss_group",), list(loss_groups.items()))

    def release_pending_changes(self, urls: Iterable[int]) -> None:
        self.db.update("pending_changes", ("url",), ("is_held",), [(url, False) for url in urls])

    # Responses and the log

    def find_bodies(self, digests: Iterable[bytes | None]) -> None:
        """No other writer can then delete those that are stored."""
        if missing := [digest for digest in digests if digest not in self._bodies]:
            found = self.db.rows("bodies_by_digest", digests=missing)
            self._bodies |= dict.fromkeys(missing) | {digest: body for digest, body, _ in found}
            self._deltas.update(digest for digest, _, base in found if base)

    def append(self, entries: list[LogEntry], responses: list[Response], bodies: dict[int, bytes]) -> None:
        """`bodies` has the compressed body of each response that keeps one, by its seq."""
        if keeping := [response for response in responses if response.seq in bodies]:
            self.find_bodies(response.digest for response in keeping)
            for response in keeping:
                response.body = self._bodies[response.digest] = self._bodies[response.digest] or response.seq
            new = [
                (response.seq, response.digest, bodies[response.seq])
                for response in keeping
                if response.body == response.seq
            ]
            self.db.insert("bodies", ("id", "digest", "compressed"), new)
            # A page has gone back to an earlier version, and a current copy is whole.
            if again := {each.digest or b"": bodies[each.seq] for each in keeping if each.digest in self._deltas}:
                self.replace_bodies(again)
        self._save(tables.RESPONSES, responses)
        self._save(tables.LOG, entries)

    def replace_bodies(self, bodies: Mapping[bytes, bytes]) -> None:
        """With whole ones, by their digests."""
        self.db.update("bodies", ("digest",), ("compressed", "base"), [(*body, 0) for body in bodies.items()])

    def bodies_of_versions(self, urls: list[int]) -> list[tuple[int, int, int, bool, int]]:
        """Each one's URL, id and size, whether it is whole, and its height. A page's oldest comes first."""
        return self.db.rows("bodies_of_versions", urls=urls)

    def make_deltas(self, pairs: list[tuple[int, int]]) -> None:
        self.require_exclusive()
        self._bodies.clear()
        make_deltas(self.db, pairs)

    def urls_of_responses(self, seqs: list[int]) -> list[int]:
        return self._column("urls_of_responses", seqs=seqs)

    def old_suspects(self, urls: list[int], followed: int) -> list[int]:
        """The seqs, up to that one, of responses that were neither a page nor a redirect, and are not the last."""
        return self._column("old_suspects", urls=urls, followed=followed)

    def revise_responses(self, responses: Iterable[Response]) -> None:
        """Writes the few fields of a stored response that follow the site, or that pruning goes by."""
        rows = [(a.seq, a.site, a.links, a.nofollow, a.is_pinned, a.canonical) for a in responses]
        self.db.update("answers", ("seq", "site"), ("links", "nofollow", "is_pinned", "canonical"), rows)

    def delete_responses(self, seqs: list[int]) -> None:
        self.require_exclusive()  # a snapshot would not show who has begun to share their bodies
        self._bodies.clear()
        bodies = self._column("bodies_of_responses", seqs=seqs)
        self.db.send("delete_responses", seqs=seqs)
        delete_unused(self.db, bodies)

    def add_feed_gap(self, gap: FeedGap) -> None:
        kept = [each for each in self.feed_gaps() if gap.job is None or each.job != gap.job]
        self.set_meta("feed_gaps", [*kept, gap])

    def forget_feed(self, job: int) -> None:
        """A reader that has not had its last changes is refused from then on."""
        if last := self.db.value("last_change_of_job", job=job):
            self.add_feed_gap(FeedGap(0, last, job))
        self.db.send("delete_log_of_job", job=job)

    def delete_log(self, seqs: list[int]) -> None:
        self.db.send("delete_log", seqs=seqs)

    # Seed files

    def save_source(self, source: Source) -> None:
        self._save(tables.SOURCES, [source])

    def add_inputs(self, source: int, rows: list[InputRow], ids: Iterator[int], seq: int | None) -> None:
        """`ids` has the id of each row's URL."""
        for start in range(0, len(rows), 5000):
            part = rows[start : start + 5000]
            if all(row.url and not row.cells for row in part):
                self.db.insert(
                    "inputs", ("source", "line", "seq", "url"), [(source, row.line, seq, next(ids)) for row in part]
                )
                continue
            cells = (_without_its_url(row) if row.cells else None for row in part)
            values = [
                (source, row.line, seq, next(ids) if row.url else None, text, row.problem, row.true_place and row.place)
                for row, text in zip(part, cells, strict=True)
            ]
            self.db.insert("inputs", ("source", "line", "seq", "url", "cells", "problem", "place"), values)

    def drop_source(self, source: int) -> None:
        self.db.send("delete_inputs", source=source)
        self.db.send("delete_source", source=source)

    def unseed_absent(self, job: int, bit: int) -> int:
        """Takes the bit from seeds that no file with that bit has any more. Returns how many."""
        first, end = tables.id_range(job)
        return self.db.change("unseed_absent", job=job, first=first, end=end, bit=bit)


def _without_its_url(row: InputRow) -> str:
    """The row's cells as JSON, where 0 stands for the URL that is stored already."""
    return msgspec.json.encode([0 if cell == row.url else cell for cell in row.cells or ()]).decode()
