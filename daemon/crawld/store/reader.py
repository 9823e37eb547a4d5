"""Looks things up in the store. Any number of readers may work beside the writer."""

import json
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import msgspec

from crawld.model.records import (
    SEED_GIVEN,
    Attempt,
    Cookie,
    Cursor,
    Delivery,
    FeedGap,
    Firing,
    Host,
    Job,
    LogEntry,
    Member,
    Move,
    NodeFacts,
    Notice,
    PendingChange,
    PendingKind,
    PendingLinks,
    Poll,
    Response,
    RuleState,
    Run,
    Site,
    Source,
    Totals,
    Trust,
    TrustSubject,
    Url,
)
from crawld.model.tasks import RobotsFile, Sitemap
from crawld.parse import compression
from crawld.settings.schema import DaemonSettings
from crawld.store import connection, tables
from crawld.store.bodies import Bodies
from crawld.store.database import Database, Row
from crawld.store.errors import RESCUE
from crawld.store.tables import (
    ATTEMPTS,
    CURSORS,
    HOSTS,
    JOBS,
    LOG,
    NOTICES,
    PENDING_CHANGES,
    PENDING_LINKS,
    POLLS,
    RESPONSES,
    RUNS,
    SITES,
    SOURCES,
    TRUSTS,
    URLS,
    Record,
    Table,
)
from crawld.store.url_counters import Counters, totals_of

# Each has a query, such as `scan_pages`.
Selection = Literal[
    "all",
    "pages",
    "seeds",
    "unvisited_seeds",
    "orphans",
    "waiting",
    "queued",
    "unsuccessful",
    "redirects",
    "broken",
    "leading_on",
    "notable",
    "copies",
    "unconfirmed",
    "unmet_assets",
    "stale",
    "forbidden",
    "dated",
]

T = TypeVar("T")

_SCAN_SPAN = 100_000
_LISTED_SPAN = 5000
_GROUPED_SPAN = 2000


def site_range(site: int | None) -> dict[str, int]:
    """One site or all, as the parameters of a query."""
    return {"first_site": site or 0, "last_site": site or 1 << 62}


class Reader:
    """A connection, and all that can be asked through it."""

    def __init__(self, database: Database, state: Path | None = None) -> None:
        """Damage that is found is noted in `state`."""
        self.db = database
        self.state = state
        self._settled_seq: int | None = None

    @classmethod
    def open(cls, location: DaemonSettings) -> Self:
        return cls(connection.for_reading(location), location.state)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def snapshot(self, *, settled: bool = False) -> Iterator[None]:
        """All that is read within shows one moment. Whoever keeps a place in the log needs one that is `settled`."""
        given = self.db.await_log() if settled else None
        with self.db.transaction(writing=False):
            if settled:
                self._settled_seq = self.last_seq() if given is None else self.db.value("settled_seq", given=given)
            try:
                yield
            finally:
                self._settled_seq = None

    @property
    def is_shared(self) -> bool:
        """Whether other processes may write too. Each read then costs a round trip."""
        return self.db.is_shared

    def committed(self) -> "Reader":
        """One that can read while this one has a transaction open."""
        return Reader(self.db.second_connection)

    def together(self, reads: Iterable[Callable[[], Any]]) -> list[Any]:
        """Their values. A read may be begun more than once, so it must change nothing before its last query."""
        return self.db.together(reads)

    def in_background(self, read: Callable[["Reader"], T]) -> Future[T]:
        """The function gets a reader of its own, and may run in another thread."""
        return self.db.in_background(lambda database: read(Reader(database)))

    def drop_cache(self) -> None:
        self.db.drop_cache()

    def shrink_log(self) -> int:
        """Gives the disk back what the write-ahead log has taken. Returns the bytes that readers still hold."""
        return self.db.shrink_log()

    def prefetch(self, reads: Iterable[Callable[[], object]]) -> None:
        """For reads that fill a cache. Where each would cost a round trip, they are made now and `together`."""
        if self.db.is_shared:
            self.db.together(reads)

    def _all(self, table: Table[Record], query: str, /, **params: Any) -> list[Record]:
        return [table.record(row) for row in self.db.rows(query, **params)]

    def _one(self, table: Table[Record], query: str, /, **params: Any) -> Record | None:
        return next(iter(self._all(table, query, **params)), None)

    def _column(self, query: str, /, **params: Any) -> list[Any]:
        return [value for (value,) in self.db.rows(query, **params)]

    def meta(self, name: str, default: Any = None) -> Any:
        text = self.db.value("meta", name=name)
        return default if text is None else json.loads(text)

    def last_id(self, series: str) -> int:
        return int(self.db.value("last_id", name=series) or 0)

    def last_seq(self) -> int:
        """That the log has given out."""
        return int(self.db.value("last_seq") or 0)

    @property
    def settled_seq(self) -> int:
        """Nodes commit their seqs in any order. Up to this one, the snapshot has all that there will ever be."""
        assert self._settled_seq is not None
        return self._settled_seq

    # Jobs and runs

    def jobs(self, *, deleted_too: bool = False) -> list[Job]:
        return [job for job in self._all(JOBS, "jobs") if deleted_too or not job.deleted]

    def job_named(self, name: str) -> Job | None:
        """Also one that was purged."""
        return self._one(JOBS, "job_named", name=name)

    def renamed_jobs(self) -> dict[str, str]:
        """Their names, by their keys."""
        return dict(self.db.rows("renamed_jobs"))

    def jobs_numbered(self, ids: list[int]) -> list[Job]:
        return self._all(JOBS, "jobs_numbered", ids=ids)

    def unfinished_run(self, job: Job) -> Run | None:
        run = self.run(job.id, job.last_run)
        return run if run and run.finished_at is None else None

    def run(self, job: int, number: int) -> Run | None:
        return self._one(RUNS, "run", job=job, number=number)

    def last_finished_run(self, job: int) -> Run | None:
        return self._one(RUNS, "last_finished_run", job=job)

    def latest_runs(self, job: int) -> list[Run]:
        """The last two, of which the first may be unfinished."""
        return self._all(RUNS, "latest_runs", job=job)

    def recent_full_runs(self, job: int, limit: int) -> list[Run]:
        """That have finished, the oldest first."""
        return self._all(RUNS, "recent_full_runs", job=job, limit=limit)[::-1]

    def runs(self, job: int) -> list[Run]:
        return self._all(RUNS, "runs", job=job)

    def run_times(self, job: int) -> list[tuple[int, bool, float, float | None]]:
        """Each run's number, whether it is full, and when it started and finished."""
        return self.db.rows("run_times", job=job)

    def run_counts(self, job: int, run: int) -> dict[str, int]:
        return dict(self.db.rows("run_counts", job=job, run=run))

    def counters(self, job: int) -> Counters:
        return Counter({row[:-1]: row[-1] for row in self.db.rows("counters", job=job)})

    def totals(self, job: int, since_run: int) -> Totals:
        return totals_of(self.counters(job), since_run)

    def has_urls(self, job: int) -> bool:
        return bool(self.db.rows("counters", job=job))

    def notices(self, job: int) -> list[Notice]:
        return self._all(NOTICES, "notices", job=job)

    def notice(self, notice_id: str) -> Notice | None:
        return self._one(NOTICES, "notice", id=notice_id)

    def undelivered(self, job: int, output: str, after: int, limit: int) -> list[tuple[int, Delivery]]:
        """The ids of the pages that the output has failed on, each with the change that it was to hear of."""
        return self.db.rows("undelivered", job=job, output=output, after=after, limit=limit)

    def count_undelivered(self, job: int, output: str) -> int:
        return int(self.db.value("count_undelivered", job=job, output=output))

    def cursors(self, job: int) -> dict[str, Cursor]:
        return {cursor.name: cursor for cursor in self._all(CURSORS, "cursors", job=job)}

    # Hosts, sites and scope

    def hosts(self, names: Collection[str]) -> dict[str, Host]:
        return {host.name: host for host in self._all(HOSTS, "hosts", names=list(names))}

    def paused_hosts(self, limit: int) -> list[Host]:
        return self._all(HOSTS, "paused_hosts", limit=limit)

    def resting_hosts(self, now: float, limit: int) -> list[Host]:
        return self._all(HOSTS, "resting_hosts", now=now, limit=limit)

    def host_names(self, jobs: list[int], limit: int) -> list[str]:
        return self._column("host_names", jobs=jobs, limit=limit)

    def sites(self, ids: Collection[int]) -> list[Site]:
        return self._all(SITES, "sites", ids=list(ids))

    def sites_named(self, job: int, hostnames: Collection[str]) -> list[Site]:
        return self._all(SITES, "sites_named", job=job, hostnames=list(hostnames))

    def seeded_origins(self, job: int, limit: int) -> list[str]:
        return self._column("seeded_origins", job=job, limit=limit)

    def sites_of_hosts(self, jobs: list[int], hosts: list[str]) -> list[Site]:
        return self._all(SITES, "sites_of_hosts", jobs=jobs, hosts=hosts)

    def unhealthy_sites(self, job: int, since_run: int, limit: int) -> list[Site]:
        return self._all(SITES, "unhealthy_sites", job=job, run=since_run, limit=limit)

    def given_up_sites(self, job: int, since_run: int, limit: int) -> list[Site]:
        return self._all(SITES, "given_up_sites", job=job, run=since_run, limit=limit)

    def count_given_up(self, job: int, since_run: int) -> int:
        return int(self.db.value("count_given_up_sites", job=job, run=since_run))

    def outcomes_on_site(self, site: int) -> dict[str, int]:
        return dict(self.db.rows("outcomes_on_site", **tables.fingerprint_range(site)))

    def sites_after(self, job: int, hostname: str, limit: int) -> list[tuple[int, str, bool]]:
        """In the order of their names: each one's id and name, and whether it has a URL."""
        return self.db.rows("sites_after", job=job, after=hostname, limit=limit)

    def robots_of(self, site: int) -> RobotsFile:
        """The rules that its robots.txt had when it was last read. There are none if they are damaged."""
        with suppress(ValueError, msgspec.DecodeError):
            for compressed in filter(None, self._column("robots_of", site=site)):
                return RobotsFile(msgspec.json.decode(compression.decompress(compressed), type=list[tuple[bool, str]]))
        return RobotsFile()

    def jars_after(self, job: int, domain: str, limit: int) -> list[str]:
        return self._column("jars_after", job=job, after=domain, limit=limit)

    def has_root(self, job: int, name: str, prefixes: list[str] | None = None) -> bool:
        return bool(
            self.db.rows("has_root" if prefixes is None else "has_prefix", job=job, name=name, prefixes=prefixes)
        )

    def jar(self, job: int, domain: str) -> list[Cookie]:
        text = self.db.value("jar", job=job, domain=domain)
        return msgspec.json.decode(text, type=list[Cookie]) if text else []

    def has_jars(self, job: int) -> bool:
        return bool(self.db.rows("has_jars", job=job))

    # The cluster

    def members(self) -> list[Member]:
        """Also those whose leases have lapsed, until a node takes their hosts back."""
        rows = self.db.rows("members") if self.db.is_shared else []
        return [
            Member(number, name, joined_at, lease_left, hosts, msgspec.json.decode(facts, type=NodeFacts))
            for number, name, joined_at, lease_left, hosts, facts in rows
        ]

    def holders(self, hosts: list[str]) -> dict[str, str]:
        """The name of each one's node, for those that are leased."""
        return dict(self.db.rows("holders", names=hosts)) if self.db.is_shared else {}

    # URLs

    def urls(self, ids: Collection[int]) -> list[Url]:
        return self._all(URLS, "urls", ids=list(ids))

    def url(self, url_id: int | None) -> Url | None:
        return self._one(URLS, "url", id=url_id) if url_id else None

    def find(self, sites: dict[str, int]) -> list[Url]:
        """The known ones among these URLs, each given with the id of its site."""
        fingerprints = [tables.fingerprint(site, url) for url, site in sites.items()]
        return [row for row in self._all(URLS, "urls_by_fingerprint", fingerprints=fingerprints) if row.url in sites]

    def find_one(self, job: int, url: str, hostname: str) -> Url | None:
        sites = [site for site in self.sites_named(job, [hostname]) if url.startswith(f"{site.origin}/")]
        return next(iter(self.find({url: sites[0].id})), None) if sites else None

    def scan(self, job: Job, selection: Selection, after: int, limit: int) -> tuple[list[Url], int | None]:
        """One bounded step through a job's URLs: some rows, and where to go on, or None at the end."""
        after = max(after, tables.id_range(job.id)[0])
        until = after + _SCAN_SPAN
        rows = self._all(
            URLS, f"scan_{selection}", after=after, until=until, run=job.full_run, given=SEED_GIVEN, limit=limit
        )
        return rows, rows[-1].id if len(rows) == limit else self._unless_past_the_end(job.id, until)

    def _unless_past_the_end(self, job: int, url_id: int) -> int | None:
        return url_id if url_id < tables.id_range(job)[0] + self.last_id(f"urls.{job}") else None

    def url_states(self, job: int, run: Run, after: int, limit: int) -> tuple[list[Row], int | None]:
        """As `scan`, for a run's manifest."""
        until = after + _SCAN_SPAN
        touched = {"run": 0 if run.is_full else run.number, "since": run.started_at}
        rows = self.db.rows("url_states", after=after, until=until, **touched, limit=limit)
        return rows, rows[-1][0] if len(rows) == limit else self._unless_past_the_end(job, until)

    def batches(self, job: Job, selection: Selection, size: int = 500) -> Iterator[list[Url]]:
        after: int | None = 0
        while after is not None:
            rows, after = self.scan(job, selection, after, size)
            yield rows

    def listed(
        self, job: Job, show: str, reason: str, started_at: float, after: int
    ) -> tuple[list[tuple[int, str, str | None]], int | None]:
        """As `scan`, with the id, the URL and the title of each. `started_at` is that of the last full run."""
        after = max(after, tables.id_range(job.id)[0])
        until = after + _LISTED_SPAN
        chosen = {"show": show, "reason": reason, "run": job.full_run, "started_at": started_at}
        return self.db.rows("listed", after=after, until=until, **chosen), self._unless_past_the_end(job.id, until)

    def redirecting_to(self, targets: Collection[int]) -> list[Url]:
        return self._all(URLS, "redirecting_to", targets=list(targets))

    def forbidden_urls(self, site: int, run: int, limit: int) -> list[Url]:
        """The site's latest URLs that got a 403 at their only attempt."""
        return self._all(URLS, "forbidden_urls", **tables.fingerprint_range(site), run=run, limit=limit)

    def attempts(self, url: int) -> list[Attempt]:
        return self._all(ATTEMPTS, "attempts", url=url)

    def families(self, job: int, families: Collection[int]) -> dict[int, tuple[int, int]]:
        """For each trap family that has any: how many of its pages were repetitive, and how many novel."""
        rows = self.db.rows("families", job=job, families=list(families))
        return {family: (repetitive, novel) for family, repetitive, novel in rows}

    def families_after(self, job: int, family: int, limit: int) -> list[int]:
        return self._column("families_after", job=job, after=family, limit=limit)

    def text_hashes_after(self, job: int, text_hash: int, limit: int) -> list[int]:
        return self._column("text_hashes_after", job=job, after=text_hash, limit=limit)

    def known_text_hashes(self, job: int, text_hashes: Collection[int]) -> dict[int, int]:
        """Each with the last run that saw it."""
        return dict(self.db.rows("known_text_hashes", job=job, text_hashes=list(text_hashes)))

    # Freshness

    def oldest_confirmations(self, job: int) -> Iterator[float | None]:
        """For each bounded step through the job's pages, the earliest."""
        after: int | None = tables.id_range(job)[0]
        while after is not None:
            yield self.db.value("oldest_confirmation", after=after, until=after + _SCAN_SPAN)
            after = self._unless_past_the_end(job, after + _SCAN_SPAN)

    def sitemap(self, url: int) -> tuple[float, Sitemap] | None:
        """With when it was last read whole. None also if it is damaged."""
        with suppress(ValueError, msgspec.DecodeError):
            for at, compressed in self.db.rows("sitemap", url=url):
                return at, msgspec.msgpack.decode(compression.decompress(compressed), type=Sitemap)
        return None

    def trusts(self, job: int, subject: TrustSubject) -> dict[int, Trust]:
        """By site."""
        return {trust.site: trust for trust in self._all(TRUSTS, "trusts", job=job, subject=subject)}

    def polls(self, job: int) -> dict[int, Poll]:
        return {poll.key: poll for poll in self._all(POLLS, "polls", job=job)}

    # Alerts

    def rule_states(self, job: int, rule: int, subjects: Collection[int]) -> list[RuleState]:
        return self._all(tables.RULE_STATES, "rule_states", job=job, rule=rule, ids=list(subjects))

    def flagged_rule_states(self, job: int, flag: str, limit: int) -> list[RuleState]:
        return self._all(tables.RULE_STATES, "flagged_rule_states", job=job, flag=flag, limit=limit)

    def firings(self, job: int, run: int) -> list[Firing]:
        return self._all(tables.FIRINGS, "firings_of_run", job=job, run=run)

    def runs_with_firings(self, job: int) -> list[int]:
        return self._column("runs_with_firings", job=job)

    def latest_changes(self, job: int, limit: int) -> list[LogEntry]:
        return self._all(LOG, "latest_changes", job=job, limit=limit)

    # The queues

    def ready_sites(self, job: int, after: int, limit: int) -> list[int]:
        """Sites that have a URL to fetch."""
        return self._column("ready_sites", job=job, after=after, limit=limit)

    def wanted_urls(self, job: int, after: tuple[int, int], limit: int) -> list[tuple[int, int, int]]:
        """The priority, id and site of the queued URLs that go before others, from those two values on."""
        return self.db.rows("wanted_urls", job=job, priority=after[0], after=after[1], limit=limit)

    def some_pages(self, site: int, limit: int) -> list[Url]:
        return self._all(URLS, "some_pages", **tables.fingerprint_range(site), limit=limit)

    def ready_urls(self, job: int, site: int, limit: int) -> list[Url]:
        """The head of a site's queue. URLs that have not been tried come first."""
        return self._all(URLS, "ready_urls", job=job, site=site, limit=limit)

    def last_untried_urls(self, job: int, site: int, limit: int) -> list[Url]:
        return self._all(URLS, "last_untried_urls", job=job, site=site, limit=limit)

    def ready_retries(self, job: int, site: int, limit: int) -> list[Url]:
        return self._all(URLS, "ready_retries", job=job, site=site, limit=limit)

    def all_retries(self, site: int) -> list[Url]:
        """Also those whose wait is not over."""
        return self._all(URLS, "all_retries", **tables.fingerprint_range(site))

    def pending_links(self, job: int, limit: int) -> list[PendingLinks]:
        return self._all(PENDING_LINKS, "pending_links", job=job, limit=limit)

    def next_retry(self, job: int | None = None) -> Url | None:
        return self._one(URLS, "next_retry" if job is None else "next_retry_of_job", job=job)

    # Pending changes

    def pending_changes(self, urls: Collection[int]) -> list[PendingChange]:
        return self._all(PENDING_CHANGES, "pending_changes", urls=list(urls))

    def pending_changes_after(self, job: int, after: int, limit: int) -> list[PendingChange]:
        first, end = tables.id_range(job)
        return self._all(PENDING_CHANGES, "pending_changes_after", after=max(after, first), end=end, limit=limit)

    def has_fresh_pending_changes(self, job: int) -> bool:
        return bool(self.db.rows("has_fresh_pending_changes", job=job))

    def shared_similarity_hashes(
        self, job: int, similarity_hashes: Collection[int], *, only_held: bool = False
    ) -> set[int]:
        """Those among them that a page with a copy has turned into."""
        return set(
            self._column(
                "shared_similarity_hashes", job=job, similarity_hashes=list(similarity_hashes), only_held=only_held
            )
        )

    def sites_with_pending(self, job: int, since_run: int, fewest: int) -> list[int]:
        return self._column("sites_with_pending", job=job, run=since_run, fewest=fewest)

    def replaced_pages(self, job: int) -> list[tuple[int, int, int | None]]:
        """Each one's site, id and loss group, site by site."""
        return self.db.rows("replaced_pages", job=job)

    def loss_groups(self, job: int, site: int | None, since_run: int, fewest_sites: int) -> list[Row]:
        """Pending changes that are alike: their kind, key and number, and how many differ in `former` and in `own`."""
        return self.db.rows("loss_groups", job=job, **site_range(site), run=since_run, fewest_sites=fewest_sites)

    def count_pending_pages(self, job: int, since_run: int) -> int:
        return int(self.db.value("count_pending_pages", job=job, run=since_run))

    def count_pages_of_site(self, site: int, since_run: int) -> Row:
        """Its copies, those of them that were confirmed or put up for review, and those that were not due."""
        return self.db.rows("count_pages_of_site", **tables.fingerprint_range(site), run=since_run)[0]

    def held_by_kind(self, job: int) -> list[tuple[PendingKind, int, float]]:
        """The pages that are held back: each kind, with their number and when the latest was first seen."""
        return self.db.rows("held_by_kind", job=job)

    def held_urls(self, job: int, kind: PendingKind, limit: int) -> list[Url]:
        return self.urls(self._column("held_urls", job=job, kind=kind, limit=limit))

    def earliest_pending(self, job: int, kind: PendingKind) -> float | None:
        since: float | None = self.db.value("earliest_pending", job=job, kind=kind)
        return since

    # Responses and the log

    def responses(self, seqs: Collection[int]) -> dict[int, Response]:
        return {response.seq: response for response in self._all(RESPONSES, "answers", seqs=list(seqs))}

    def response(self, seq: int | None) -> Response | None:
        return self._one(RESPONSES, "response", seq=seq) if seq else None

    def histories(self, urls: Collection[int]) -> dict[int, list[Response]]:
        found = defaultdict(list)
        for response in self._all(RESPONSES, "histories", urls=list(urls)):
            found[response.url].append(response)
        return found

    def last_versions(self, urls: list[int]) -> list[tuple[int, int]]:
        """The id of each URL that has had a copy, and the seq of its last."""
        return self.db.rows("last_versions", urls=urls)

    def history(self, url: int) -> list[Response]:
        return self.histories([url])[url]

    def urls_with_more_responses(self, job: int, after: int, most: int, last_seq: int) -> tuple[list[int], int | None]:
        """As `scan`, for the ids of URLs with more than `most` responses up to that seq."""
        after = max(after, tables.id_range(job)[0])
        until = after + _GROUPED_SPAN
        found = self._column("urls_with_more_responses", after=after, until=until, most=most, last_seq=last_seq)
        return found, self._unless_past_the_end(job, until)

    def last_seq_before(self, at: float) -> int:
        """Of any job's responses. It is a little high where a pending one has been stored late."""

        def is_later(seq: int) -> bool:
            return all(fetched_at >= at for _, fetched_at in self.db.rows("first_response_from", seq=seq))

        return bisect_left(range(1, self.last_seq() + 1), True, key=is_later)

    def why_missing(self, row: Url) -> str:
        """Of a copy whose response is not there."""
        return f"the stored copy of {row.url} is missing; {RESCUE}"

    def had_a_predecessor(self, version: Response) -> bool:
        """Whether it took the place of another version, which may be pruned."""
        return version.edits is not None or any(entry.change == "changed" for entry in self.log_entries([version.seq]))

    def links_to_follow(self, seqs: Collection[int]) -> dict[int, tuple[bytes | None, bool]]:
        """Each response's compressed links, and whether it says nofollow."""
        return {seq: (links, bool(nofollow)) for seq, links, nofollow in self.db.rows("links", seqs=list(seqs))}

    def compressed_body_of(self, seq: int) -> bytes | None:
        """Whole and unchecked. It is empty if it is a delta that cannot be read."""
        for compressed, base in self.db.rows("body_of_response", seq=seq):
            if not base:
                return bytes(compressed) if isinstance(compressed, bytes) else b""
            with suppress(ValueError):
                return compression.compress(compression.patched(Bodies(self.db).unpacked(base), compressed))
            return b""
        return None

    def log_entries(self, seqs: Collection[int]) -> list[LogEntry]:
        return self._all(LOG, "log_entries", seqs=list(seqs))

    def withdrawals(self, job: int, url: str, first_run: int, last_run: int) -> list[LogEntry]:
        """The entries of these runs that took the page's copy away."""
        return self._all(LOG, "withdrawals_of_url", job=job, url=url, first_run=first_run, last_run=last_run)

    def moves_of_run(self, job: int, run: int) -> list[Move]:
        return [Move(*row) for row in self.db.rows("moves_of_run", job=job, run=run)]

    def moves_of_url(self, url: int) -> list[Move]:
        return [Move(*row) for row in self.db.rows("moves_of_url", url=url)]

    def log(self, after: int, limit: int, job: int | None = None, run: int | None = None) -> list[LogEntry]:
        query = "log" if job is None else "log_of_job" if run is None else "log_of_run"
        return self._all(LOG, query, after=after, limit=limit, job=job, run=run)

    def feed(self, after: int, limit: int, job: int | None = None, run: int | None = None) -> list[LogEntry]:
        """The log as far as it is settled, so that a cursor which follows it skips nothing."""
        settled = self.settled_seq
        return [entry for entry in self.log(after, limit, job, run) if entry.seq <= settled]

    def feed_gaps(self) -> list[FeedGap]:
        return [FeedGap(*gap) for gap in self.meta("feed_gaps", [])]

    def can_follow(self, job: Job, seq: int) -> bool:
        """Whether the log has all that has become of the job since that cursor."""
        return job.pruned_seq <= seq <= self.last_seq() and not any(gap.has(job.id, seq) for gap in self.feed_gaps())

    def feed_with_copies(self, job: Job, after: int, limit: int) -> list[LogEntry]:
        """For an output that starts late: in place of the entries that were pruned, the copies of that time, as new."""
        low, high = tables.id_range(job.id)
        span = {"after": after, "until": job.pruned_seq, "low": low, "high": high, "limit": limit}
        copies = self.db.rows("copies_as_entries", **span) if after < job.pruned_seq else []
        entries = [LogEntry(seq, site, job.id, run, url, at, "new") for seq, site, run, url, at in copies]
        return entries or self.feed(after, limit, job.id)

    def backlog(self, cursor: Cursor, last_run: int, most: int) -> list[LogEntry]:
        """The entries up to that run that an output has yet to follow."""
        return [entry for entry in self.log(cursor.seq, most, cursor.job) if entry.run <= last_run]

    def edits_of_run(self, job: int, run: int, after: int, limit: int) -> list[tuple[int, str, bytes | None]]:
        """The seq, the URL and the edits of each page that it has changed."""
        return self.db.rows("edits_of_run", job=job, run=run, after=after, limit=limit)

    def changes_of_kind(self, job: int, run: int, change: str, after: int, limit: int) -> list[LogEntry]:
        query = "new_pages_of_run" if change == "new" else "other_changes_of_run"
        return self._all(LOG, query, job=job, run=run, change=change, after=after, limit=limit)

    # Seed files

    def sources(self, job: int) -> list[Source]:
        return self._all(SOURCES, "sources", job=job)

    def replaced_sources(self, job: int) -> list[Source]:
        return self._all(SOURCES, "replaced_sources", job=job)

    def first_seed_of(self, source: int) -> str | None:
        url: str | None = self.db.value("first_seed_of", source=source)
        return url

    def has_seeds_in(self, source: int) -> bool:
        return bool(self.db.rows("has_seeds_in", source=source))

    def count_seeds(self, job: int, bit: int) -> int:
        first, end = tables.id_range(job)
        return int(self.db.value("count_seeds", first=first, end=end, bit=bit))

    def bad_lines(self, source: int, limit: int) -> list[str]:
        """Each is a place and its problem."""
        return self._column("bad_lines", source=source, limit=limit)

    def inputs(self, source: int, after: int, limit: int) -> list[tuple[int, int | None, str | None, str | None, int]]:
        """Rows of a seed file: the line, the URL's id, the cells as JSON, any problem after its place, and a seq."""
        return self.db.rows("inputs", source=source, after=after, limit=limit)
