"""Looks things up in the store. Any number of readers may work beside the writer."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from typing import Any, Literal, Self

import msgspec

from crawld.model.records import (
    Answer,
    Attempt,
    Cookie,
    Cursor,
    Doubt,
    DoubtKind,
    Host,
    Job,
    LogEntry,
    Notice,
    Run,
    Site,
    Source,
    Totals,
    Url,
)
from crawld.settings.schema import DaemonSettings
from crawld.store import opening, tables
from crawld.store.database import Database, Row
from crawld.store.tables import (
    ANSWERS,
    ATTEMPTS,
    CURSORS,
    DOUBTS,
    HOSTS,
    JOBS,
    LOG,
    NOTICES,
    RUNS,
    SITES,
    SOURCES,
    URLS,
)

Selection = Literal[
    "all", "pages", "seeds", "unvisited_seeds", "orphans", "queued", "unsuccessful", "redirects", "broken", "notable"
]

# Each may ask for the number of the job's last full run.
_SELECTIONS: dict[Selection, str] = {
    "all": "1 = 1",
    "pages": "version IS NOT NULL",
    "seeds": "seed > 0 OR depth = 0",
    "unvisited_seeds": "seed > 1 AND run < {run}",
    "orphans": "run < {run} AND (version IS NOT NULL OR misses > 0)",
    "queued": "outcome = 'queued'",
    "redirects": "outcome = 'redirect'",
    "broken": "outcome IN ('failed', 'gone')",
    "unsuccessful": "run >= {run} AND (outcome IN ('failed', 'suspect') OR reason = 'cancelled' OR doubt IS NOT NULL)",
    "notable": """run >= {run} AND (outcome IN ('failed', 'gone', 'suspect') OR traits > 0 OR matched IS NOT NULL
        OR (outcome = 'skipped' AND (seed > 0 OR reason IN ('noindex', 'content_type', 'trap'))))""",
}
_READY = "outcome = 'queued' AND due IS NULL"
# An origin that the job's own rules keep it from is skipped, not given up.
_GIVEN_UP = "job = ? AND run >= ? AND failures + bad_streaks > 0 AND given_up != 'private_address'"
_SCAN_SPAN = 100_000
_SEARCH_SPAN = 10_000


class Reader:
    def __init__(self, database: Database) -> None:
        self.db = database

    @classmethod
    def open(cls, place: DaemonSettings) -> Self:
        return cls(opening.for_reading(place))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close()

    def snapshot(self) -> AbstractContextManager[None]:
        """All that is read within shows one moment."""
        return self.db.transaction(writing=False)

    def meta(self, name: str, default: Any = None) -> Any:
        text = self.db.value("SELECT value FROM meta WHERE name = ?", name)
        return default if text is None else json.loads(text)

    def last_id(self, series: str) -> int:
        return int(self.db.value("SELECT value FROM series WHERE name = ?", series) or 0)

    def series(self) -> dict[str, int]:
        return dict(self.db.rows("SELECT name, value FROM series"))

    # Jobs and runs

    def jobs(self, *, deleted_too: bool = False) -> list[Job]:
        return [job for job in JOBS.select(self.db, "ORDER BY id") if deleted_too or not job.deleted]

    def jobs_numbered(self, ids: list[int]) -> list[Job]:
        return JOBS.select(self.db, "WHERE id IN ANY? ORDER BY id", ids)

    def unfinished_run(self, job: Job) -> Run | None:
        run = self.run(job.id, job.last_run)
        return run if run and run.finished_at is None else None

    def run(self, job: int, number: int) -> Run | None:
        return RUNS.first(self.db, "WHERE job = ? AND number = ?", job, number)

    def last_finished_run(self, job: int) -> Run | None:
        return RUNS.first(self.db, "WHERE job = ? AND finished_at IS NOT NULL ORDER BY number DESC", job)

    def runs(self, job: int) -> list[Run]:
        return RUNS.select(self.db, "WHERE job = ? ORDER BY number", job)

    def run_counts(self, job: int, run: int) -> dict[str, int]:
        return dict(self.db.rows("SELECT name, n FROM run_counts WHERE job = ? AND run = ?", job, run))

    def totals(self, job: int, since_run: int) -> Totals:
        totals = Totals()
        query = "SELECT run, outcome, reason, has_copy, n FROM tallies WHERE job = ?"
        for run, outcome, reason, has_copy, count in self.db.rows(query, job):
            totals.pages += has_copy * count
            if run >= since_run or outcome == "queued":
                setattr(totals, outcome, getattr(totals, outcome) + count)
                if has_copy and outcome in ("skipped", "redirect") and reason not in ("max_pages", "cancelled"):
                    totals.unreached += count
                if reason:
                    reasons = totals.reasons.setdefault(outcome, {})
                    reasons[reason] = reasons.get(reason, 0) + count
        return totals

    def has_urls(self, job: int) -> bool:
        return bool(self.db.value("SELECT 1 FROM tallies WHERE job = ? LIMIT 1", job))

    def notices(self) -> list[Notice]:
        return NOTICES.select(self.db, "ORDER BY job, run")

    def cursors(self, job: int) -> dict[str, Cursor]:
        return {cursor.name: cursor for cursor in CURSORS.select(self.db, "WHERE job = ?", job)}

    # Hosts, sites and scope

    def hosts(self, names: Collection[str]) -> dict[str, Host]:
        return {host.name: host for host in HOSTS.select(self.db, "WHERE name IN ANY?", list(names))}

    def paused_hosts(self, limit: int) -> list[Host]:
        return HOSTS.select(self.db, "WHERE paused ORDER BY name LIMIT ?", limit)

    def resting_hosts(self, now: float, limit: int) -> list[Host]:
        return HOSTS.select(self.db, "WHERE due > ? AND strikes > 0 ORDER BY due LIMIT ?", now, limit)

    def sites(self, ids: Collection[int]) -> list[Site]:
        return SITES.select(self.db, "WHERE id IN ANY?", list(ids))

    def sites_named(self, job: int, hostnames: Collection[str]) -> list[Site]:
        return SITES.select(self.db, "WHERE job = ? AND hostname IN ANY?", job, list(hostnames))

    def troubled_sites(self, job: int, since_run: int, limit: int) -> list[Site]:
        condition = "WHERE job = ? AND run >= ? AND failures + bad_streaks > 0 LIMIT ?"
        return SITES.select(self.db, condition, job, since_run, limit)

    def count_given_up(self, job: int, since_run: int) -> int:
        query = f"SELECT count(*) FROM sites WHERE {_GIVEN_UP}"
        return int(self.db.value(query, job, since_run))

    def given_up_sites(self, job: int, since_run: int, limit: int) -> list[Site]:
        return SITES.select(self.db, f"WHERE {_GIVEN_UP} LIMIT ?", job, since_run, limit)

    def host_names(self, jobs: list[int], limit: int) -> list[str]:
        query = "SELECT DISTINCT host FROM sites WHERE job IN ANY? ORDER BY host LIMIT ?"
        return [name for (name,) in self.db.rows(query, jobs, limit)]

    def sites_of_hosts(self, jobs: list[int], hosts: list[str]) -> list[Site]:
        return SITES.select(self.db, "WHERE job IN ANY? AND host IN ANY?", jobs, hosts)

    def outcomes_on_site(self, site: int) -> dict[str, int]:
        query = "SELECT outcome, count(*) FROM urls WHERE fingerprint BETWEEN ? AND ? GROUP BY outcome"
        return dict(self.db.rows(query, *tables.fingerprint_range(site)))

    def has_root(self, job: int, name: str, prefixes: list[str] | None = None) -> bool:
        query = "SELECT 1 FROM roots WHERE job = ? AND name = ?"
        if prefixes is None:
            return bool(self.db.value(f"{query} LIMIT 1", job, name))
        return bool(self.db.value(f"{query} AND prefix IN ANY? LIMIT 1", job, name, prefixes))

    def jar(self, job: int, domain: str) -> list[Cookie]:
        text = self.db.value("SELECT cookies FROM jars WHERE job = ? AND domain = ?", job, domain)
        return msgspec.json.decode(text, type=list[Cookie]) if text else []

    def has_jars(self, job: int) -> bool:
        return bool(self.db.value("SELECT 1 FROM jars WHERE job = ? LIMIT 1", job))

    def family(self, job: int, family: int) -> tuple[int, int]:
        """How many of a trap family's pages were barren, and how many novel."""
        rows = self.db.rows("SELECT barren, novel FROM families WHERE job = ? AND family = ?", job, family)
        return (rows[0][0], rows[0][1]) if rows else (0, 0)

    # URLs

    def urls(self, ids: Collection[int]) -> list[Url]:
        return URLS.select(self.db, "WHERE id IN ANY?", list(ids))

    def url(self, url_id: int | None) -> Url | None:
        return URLS.first(self.db, "WHERE id = ?", url_id) if url_id else None

    def find(self, sites: dict[str, int]) -> list[Url]:
        """The known ones among these URLs, each given with the id of its site."""
        prints = [tables.fingerprint(site, url) for url, site in sites.items()]
        return [row for row in URLS.select(self.db, "WHERE fingerprint IN ANY?", prints) if row.url in sites]

    def find_one(self, job: int, url: str, hostname: str) -> Url | None:
        sites = [site for site in self.sites_named(job, [hostname]) if url.startswith(f"{site.origin}/")]
        return next(iter(self.find({url: sites[0].id})), None) if sites else None

    def scan(self, job: Job, selection: Selection, after: int, limit: int) -> tuple[list[Url], int | None]:
        """One bounded step through a job's URLs: some rows, and where to go on, or None at the end."""
        first = tables.id_range(job.id)[0]
        after = max(after, first)
        until = after + _SCAN_SPAN
        condition = _SELECTIONS[selection].format(run=job.full_run)
        rows = URLS.select(
            self.db, f"WHERE id > ? AND id <= ? AND ({condition}) ORDER BY id LIMIT ?", after, until, limit
        )
        if len(rows) == limit:
            return rows, rows[-1].id
        return rows, until if until < first + self.last_id(f"urls.{job.id}") else None

    def batches(self, job: Job, selection: Selection, size: int = 500) -> Iterator[list[Url]]:
        after: int | None = 0
        while after is not None:
            rows, after = self.scan(job, selection, after, size)
            yield rows

    def search(
        self, job: Job, words: str, outcome: str | None, after: int, limit: int
    ) -> tuple[list[tuple[Url, str | None]], int | None]:
        """As `scan`, for URLs whose address or title holds the words. Each comes with its title."""
        first = tables.id_range(job.id)[0]
        after = max(after, first)
        until = after + _SEARCH_SPAN
        pattern = "%{}%".format(re.sub(r"([%_!])", r"!\1", words))
        query = f"""SELECT {URLS.columns}, title FROM urls LEFT JOIN answers ON answers.seq = urls.version
            WHERE id > ? AND id <= ? AND urls.outcome = coalesce(?, urls.outcome)
            AND (urls.url LIKE ? ESCAPE '!' OR title LIKE ? ESCAPE '!') ORDER BY id LIMIT ?"""
        found = [
            (URLS.record(r[:-1]), r[-1]) for r in self.db.rows(query, after, until, outcome, pattern, pattern, limit)
        ]
        if len(found) == limit:
            return found, found[-1][0].id
        return found, until if until < first + self.last_id(f"urls.{job.id}") else None

    def ready_sites(self, job: int, after: int, limit: int) -> list[int]:
        """Sites that have a URL to fetch. It hops through the index, however long their queues are."""
        step = f"(SELECT min(site) FROM urls WHERE job = ? AND site > {{}} AND {_READY})"
        query = f"""
            WITH RECURSIVE found(id) AS (
                SELECT {step.format("?")} UNION ALL SELECT {step.format("found.id")} FROM found WHERE id IS NOT NULL
            ) SELECT id FROM found WHERE id IS NOT NULL LIMIT ?"""
        return [site for (site,) in self.db.rows(query, job, after, job, limit)]

    def ready_urls(self, job: int, site: int, limit: int) -> list[Url]:
        condition = f"WHERE job = ? AND site = ? AND {_READY} ORDER BY attempts, depth, id LIMIT ?"
        return URLS.select(self.db, condition, job, site, limit)

    def last_untried_urls(self, job: int, site: int, limit: int) -> list[Url]:
        """From the far end of the site's queue."""
        condition = f"WHERE job = ? AND site = ? AND {_READY} AND attempts = 0 ORDER BY depth DESC, id DESC LIMIT ?"
        return URLS.select(self.db, condition, job, site, limit)

    def ready_retries(self, job: int, site: int, limit: int) -> list[Url]:
        condition = f"WHERE job = ? AND site = ? AND {_READY} AND attempts > 0 ORDER BY attempts, depth, id LIMIT ?"
        return URLS.select(self.db, condition, job, site, limit)

    def all_retries(self, site: int) -> list[Url]:
        """Also those whose wait is not over."""
        condition = "WHERE fingerprint BETWEEN ? AND ? AND outcome = 'queued' AND attempts > 0"
        return URLS.select(self.db, condition, *tables.fingerprint_range(site))

    def redirecting_to(self, targets: Collection[int]) -> list[Url]:
        return URLS.select(self.db, "WHERE target IS NOT NULL AND target IN ANY?", list(targets))

    def next_retry(self, job: int | None = None) -> Url | None:
        if job is None:
            return URLS.first(self.db, "WHERE due IS NOT NULL ORDER BY due")
        return URLS.first(self.db, "WHERE due IS NOT NULL AND job + 0 = ? ORDER BY due", job)

    def forbidden_urls(self, site: int, run: int, limit: int) -> list[Url]:
        """The site's latest URLs that got a 403 at their only attempt."""
        condition = """WHERE fingerprint BETWEEN ? AND ? AND run = ? AND reason = 'http_403' AND attempts = 1
            AND outcome = 'failed' ORDER BY tried_at DESC LIMIT ?"""
        return URLS.select(self.db, condition, *tables.fingerprint_range(site), run, limit)

    def attempts(self, url: int) -> list[Attempt]:
        return ATTEMPTS.select(self.db, "WHERE url = ? ORDER BY at", url)

    # Doubts

    def doubts(self, urls: Collection[int]) -> list[Doubt]:
        return DOUBTS.select(self.db, "WHERE url IN ANY?", list(urls))

    def doubts_after(self, job: int, after: int, limit: int) -> list[Doubt]:
        first, end = tables.id_range(job)
        return DOUBTS.select(self.db, "WHERE url > ? AND url < ? ORDER BY url LIMIT ?", max(after, first), end, limit)

    def has_fresh_doubts(self, job: int) -> bool:
        return bool(self.db.value("SELECT 1 FROM doubts WHERE job = ? AND is_fresh LIMIT 1", job))

    def shared_likenesses(self, job: int, likenesses: list[int], *, held: bool = False) -> set[int]:
        """Those among them that a page with a copy has turned into."""
        query = """SELECT likeness FROM doubts WHERE job = ? AND likeness = ? AND kind IN ('replaced', 'blank')
            AND (is_held OR NOT ?) LIMIT 1"""
        return {likeness for likeness in set(likenesses) if self.db.rows(query, job, likeness, held)}

    def doubted_sites(self, job: int, since_run: int, fewest: int) -> list[int]:
        query = """SELECT site FROM doubts WHERE job = ? AND run >= ? AND kind != 'newcomer'
            GROUP BY site HAVING count(*) >= ?"""
        return [site for (site,) in self.db.rows(query, job, since_run, fewest)]

    def crowds(self, job: int, site: int | None, since_run: int, fewest_sites: int = 1) -> list[Row]:
        """Doubts that are alike: their kind, likeness and number, and how many differ in `former` and in `own`."""
        first, last = (site, site) if site else (0, 1 << 62)
        query = """SELECT kind, likeness, count(*), count(DISTINCT former), count(DISTINCT own) FROM doubts
            WHERE job = ? AND site BETWEEN ? AND ? AND run >= ? AND kind != 'newcomer' GROUP BY kind, likeness
            HAVING count(DISTINCT site) >= ? AND (count(*) > 1 OR likeness = 0)"""
        return self.db.rows(query, job, first, last, since_run, fewest_sites)

    def count_doubted_pages(self, job: int, since_run: int) -> int:
        query = "SELECT count(*) FROM doubts WHERE job = ? AND run >= ? AND kind != 'newcomer'"
        return int(self.db.value(query, job, since_run))

    def count_answered_pages(self, site: int, since_run: int) -> int:
        """The site's copies that were confirmed or put in doubt."""
        query = """SELECT count(*) FROM urls WHERE fingerprint BETWEEN ? AND ? AND version IS NOT NULL AND run >= ?
            AND (doubt IS NOT NULL OR (outcome = 'ok' AND reason IS NULL))"""
        return int(self.db.value(query, *tables.fingerprint_range(site), since_run))

    def held_by_kind(self, job: int) -> list[tuple[DoubtKind, int, float]]:
        """The pages that are held back: each kind, with their number and when the latest was first seen."""
        query = """SELECT kind, count(*), max(since) FROM doubts WHERE job = ? AND is_held AND kind != 'newcomer'
            GROUP BY kind ORDER BY 2 DESC, 1"""
        return self.db.rows(query, job)

    def earliest_doubt(self, job: int, kind: DoubtKind) -> float | None:
        since: float | None = self.db.value("SELECT min(since) FROM doubts WHERE job = ? AND kind = ?", job, kind)
        return since

    def held_urls(self, job: int, kind: DoubtKind, limit: int) -> list[Url]:
        query = "SELECT url FROM doubts WHERE job = ? AND is_held AND kind = ? ORDER BY url LIMIT ?"
        return self.urls([url for (url,) in self.db.rows(query, job, kind, limit)])

    # Answers and the log

    def answers(self, seqs: Collection[int]) -> dict[int, Answer]:
        return {answer.seq: answer for answer in ANSWERS.select(self.db, "WHERE seq IN ANY?", list(seqs))}

    def answer(self, seq: int | None) -> Answer | None:
        return ANSWERS.first(self.db, "WHERE seq = ?", seq) if seq else None

    def history(self, url: int) -> list[Answer]:
        return ANSWERS.select(self.db, "WHERE url = ? ORDER BY seq", url)

    def links_to_follow(self, seqs: Collection[int]) -> dict[int, tuple[bytes | None, bool]]:
        """Each answer's packed links, and whether it says nofollow."""
        rows = self.db.rows("SELECT seq, links, nofollow FROM answers WHERE seq IN ANY?", list(seqs))
        return {seq: (links, bool(nofollow)) for seq, links, nofollow in rows}

    def packed_body(self, answer: Answer) -> bytes | None:
        return self.db.value("SELECT packed FROM bodies WHERE id = ?", answer.body) if answer.body else None

    def log(self, after: int, limit: int, job: int | None = None, run: int | None = None) -> list[LogEntry]:
        if run is not None:
            condition = "WHERE job = ? AND run = ? AND seq > ? ORDER BY seq LIMIT ?"
            return LOG.select(self.db, condition, job, run, after, limit)
        if job is not None:  # "+ 0" keeps the planner on the order of seq
            return LOG.select(self.db, "WHERE seq > ? AND job + 0 = ? ORDER BY seq LIMIT ?", after, job, limit)
        return LOG.select(self.db, "WHERE seq > ? ORDER BY seq LIMIT ?", after, limit)

    def backlog(self, cursor: Cursor, last_run: int, most: int) -> list[LogEntry]:
        """The entries up to that run that an output has yet to follow."""
        last = LOG.first(self.db, "WHERE job = ? AND run <= ? ORDER BY run DESC, seq DESC", cursor.job, last_run)
        if last is None or last.seq <= cursor.seq:
            return []
        condition = "WHERE seq > ? AND seq <= ? AND job + 0 = ? ORDER BY seq LIMIT ?"
        return LOG.select(self.db, condition, cursor.seq, last.seq, cursor.job, most)

    def changes_of_kind(self, job: int, run: int, change: str, after: int, limit: int) -> list[LogEntry]:
        indexed = "" if change == "new" else "AND change != 'new'"  # lets the planner use the partial index
        condition = f"WHERE job = ? AND run = ? AND change = ? {indexed} AND seq > ? ORDER BY seq LIMIT ?"
        return LOG.select(self.db, condition, job, run, change, after, limit)

    # Seed files

    def sources(self, job: int) -> list[Source]:
        return SOURCES.select(self.db, "WHERE job = ? AND replaced_at IS NULL ORDER BY id", job)

    def replaced_sources(self, job: int) -> list[Source]:
        return SOURCES.select(self.db, "WHERE job = ? AND replaced_at IS NOT NULL ORDER BY id", job)

    def has_seeds_in(self, source: int) -> bool:
        return bool(self.db.value("SELECT 1 FROM inputs WHERE source = ? AND url IS NOT NULL LIMIT 1", source))

    def count_seeds(self, job: int, bit: int) -> int:
        query = "SELECT count(*) FROM urls WHERE id > ? AND id < ? AND seed & ? > 0"
        return int(self.db.value(query, *tables.id_range(job), bit))

    def bad_lines(self, source: int, limit: int) -> list[tuple[int, str]]:
        query = "SELECT line, problem FROM inputs WHERE source = ? AND problem IS NOT NULL ORDER BY line LIMIT ?"
        return self.db.rows(query, source, limit)

    def inputs(self, source: int, after: int, limit: int) -> list[tuple[int, int | None, str | None, str | None]]:
        """Rows of a seed file: the line, the URL's id, the cells as JSON, and the problem."""
        query = "SELECT line, url, cells, problem FROM inputs WHERE source = ? AND line > ? ORDER BY line LIMIT ?"
        return self.db.rows(query, source, after, limit)
