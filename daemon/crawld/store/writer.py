"""Changes the store. Writers take turns, and each of their transactions is a checkpoint."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import msgspec
from msgspec.structs import astuple

from crawld.model.records import (
    Answer,
    Attempt,
    Cookie,
    Cursor,
    Doubt,
    Host,
    InputRow,
    Job,
    LogEntry,
    Notice,
    Run,
    Site,
    Source,
    Url,
)
from crawld.settings.schema import DaemonSettings
from crawld.store import opening, tables
from crawld.store.database import Database
from crawld.store.reader import Reader

_FIELDS = Url.__struct_fields__
# Binding is most of an insert's cost, so a new row leaves what it can to the columns' defaults.
_REFERRER = _FIELDS.index("referrer")
_DEFAULTS = astuple(Url(0, 0, "", 0, 0))[_REFERRER + 1 :]
_FIXED = _FIELDS.index("depth")  # the fields before it never change
_SET_VALUE = "(name) DO UPDATE SET value = excluded.value"

Tally = tuple[int, str, str, int]


def _tally(row: Url) -> Tally:
    return row.run, row.outcome, row.reason or "", 0 if row.version is None else 1


class Writer(Reader):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._series: dict[str, int] = {}
        self._stored_series: dict[str, int] | None = None

    @classmethod
    def open(cls, place: DaemonSettings) -> Self:
        """The caller holds the state's lock."""
        return cls(opening.for_writing(place))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Durable when it ends; or, if it raises, as if it had not been."""
        self._series, self._stored_series = {}, None
        with self.db.transaction(writing=True):
            yield
            self.db.merge("series", ("name", "value"), list(self._series.items()), _SET_VALUE)

    def next_id(self, series: str) -> int:
        self._series[series] = number = (self._series.get(series) or self._last_given(series)) + 1
        return number

    def _last_given(self, series: str) -> int:
        if self._stored_series is None:
            self._stored_series = self.series()
        return self._series.get(series) or self._stored_series.get(series, 0)

    def set_meta(self, name: str, value: Any) -> None:
        self.db.merge("meta", ("name", "value"), [(name, json.dumps(value))], _SET_VALUE)

    def clamp_timers(self, now: float) -> None:
        """No timer has more left than its whole length, whatever the clock did since it was set."""
        for table, index in (
            ("hosts", "due > ?"),
            ("urls", "due > ?"),
            ("sites", "failures + bad_streaks > 0 AND due > ?"),
        ):
            self.db.rows(f"UPDATE {table} SET due = ? + wait WHERE {index} AND due > ? + wait", now, now, now)

    # Jobs and runs

    def save_job(self, job: Job) -> None:
        tables.JOBS.save(self.db, [job])

    def save_run(self, run: Run) -> None:
        tables.RUNS.save(self.db, [run])

    def count(self, job: int, run: int, counts: Counter[str]) -> None:
        rows = [(job, run, name, number) for name, number in counts.items() if number]
        add = "(job, run, name) DO UPDATE SET n = run_counts.n + excluded.n"
        self.db.merge("run_counts", ("job", "run", "name", "n"), rows, add)

    def save_notice(self, notice: Notice) -> None:
        tables.NOTICES.save(self.db, [notice])

    def drop_notice(self, notice: Notice) -> None:
        self.db.rows("DELETE FROM notices WHERE id = ?", notice.id)

    def save_cursor(self, cursor: Cursor) -> None:
        tables.CURSORS.save(self.db, [cursor])

    def drop_cursor(self, cursor: Cursor) -> None:
        self.db.rows("DELETE FROM cursors WHERE job = ? AND name = ?", cursor.job, cursor.name)

    # Hosts, sites and scope

    def save_hosts(self, hosts: Iterable[Host]) -> None:
        tables.HOSTS.save(self.db, hosts)

    def add_sites(self, sites: Iterable[Site]) -> None:
        tables.SITES.save(self.db, sites)

    def save_troubles(self, sites: Iterable[Site]) -> None:
        rows = [(s.id, s.run, s.failures, s.due, s.wait, s.given_up, s.detail, s.bad_streaks) for s in sites]
        self.db.update("sites", ("id",), ("run", "failures", "due", "wait", "given_up", "detail", "bad_streaks"), rows)

    def forgive_sites(self, job: int) -> None:
        query = """UPDATE sites SET failures = 0, bad_streaks = 0, due = 0, given_up = NULL
            WHERE job = ? AND failures + bad_streaks > 0"""
        self.db.rows(query, job)

    def mark_seeded(self, sites: Collection[int]) -> None:
        self.db.rows("UPDATE sites SET seeded = TRUE WHERE id IN ANY?", list(sites))

    def add_roots(self, job: int, roots: Iterable[tuple[str, str]]) -> int:
        """Returns how many are new."""
        return self.db.merge("roots", ("job", "name", "prefix"), [(job, *root) for root in roots], "DO NOTHING")

    def clear_scope(self, job: int) -> None:
        self.db.rows("DELETE FROM roots WHERE job = ?", job)
        self.db.rows("UPDATE sites SET seeded = FALSE WHERE job = ? AND seeded", job)

    def save_jars(self, jars: dict[tuple[int, str], list[Cookie]]) -> None:
        """By job and domain."""
        rows = [(*key, msgspec.json.encode(cookies).decode()) for key, cookies in jars.items()]
        replace = "(job, domain) DO UPDATE SET cookies = excluded.cookies"
        self.db.merge("jars", ("job", "domain", "cookies"), rows, replace)

    def clear_jars(self, job: int) -> None:
        self.db.rows("DELETE FROM jars WHERE job = ?", job)

    def add_marks(self, job: int, marks: list[int]) -> bool:
        """Returns whether any is new."""
        return self.db.merge("marks", ("job", "mark"), [(job, mark) for mark in marks], "DO NOTHING") > 0

    def count_in_family(self, job: int, family: int, *, novel: bool) -> None:
        query = """INSERT INTO families VALUES (?, ?, ?, ?) ON CONFLICT (job, family) DO UPDATE
            SET barren = families.barren + excluded.barren, novel = families.novel + excluded.novel"""
        self.db.rows(query, job, family, int(not novel), int(novel))

    # URLs

    def next_url_id(self, job: int) -> int:
        return tables.id_range(job)[0] + self.next_id(f"urls.{job}")

    def last_url_id(self, job: int) -> int:
        return tables.id_range(job)[0] + self._last_given(f"urls.{job}")

    def write_urls(self, job: int, new: list[Url], changed: list[tuple[Url, Url]]) -> None:
        """Writes rows and their tallies. `changed` pairs each row as it was with what it is now."""
        by_width: dict[int, list[tuple[Any, ...]]] = {_REFERRER: [], _REFERRER + 1: [], len(_FIELDS): []}
        for row in new:
            values = astuple(row)
            width = _REFERRER + bool(row.referrer) if values[_REFERRER + 1 :] == _DEFAULTS else len(_FIELDS)
            by_width[width].append((*values[:width], job, tables.fingerprint(row.site, row.url)))
        for width, rows in by_width.items():
            self.db.insert("urls", (*_FIELDS[:width], "job", "fingerprint"), rows)
        updates = [(row.id, row.site, *astuple(row)[_FIXED:]) for _, row in changed]
        self.db.update("urls", ("id", "site"), _FIELDS[_FIXED:], updates)
        deltas = Counter(map(_tally, new))
        deltas.update(_tally(row) for _, row in changed)
        deltas.subtract(_tally(row) for row, _ in changed)
        self._add_tallies(job, deltas)

    def delete_urls(self, job: int, rows: list[Url]) -> None:
        ids = [row.id for row in rows]
        self.delete_answers([seq for (seq,) in self.db.rows("SELECT seq FROM answers WHERE url IN ANY?", ids)])
        self.db.rows("DELETE FROM attempts WHERE url IN ANY?", ids)
        self.delete_doubts(ids)
        self.db.rows("DELETE FROM urls WHERE id IN ANY?", ids)
        deltas: Counter[Tally] = Counter()
        deltas.subtract(map(_tally, rows))
        self._add_tallies(job, deltas)

    def _add_tallies(self, job: int, deltas: Counter[Tally]) -> None:
        if rows := [(job, *key, delta) for key, delta in deltas.items() if delta]:
            add = "(job, run, outcome, reason, has_copy) DO UPDATE SET n = tallies.n + excluded.n"
            self.db.merge("tallies", ("job", "run", "outcome", "reason", "has_copy", "n"), rows, add)
            self.db.rows("DELETE FROM tallies WHERE job = ? AND n = 0", job)

    def release_retries(self, now: float, limit: int) -> list[tuple[int, int]]:
        """Returns URLs whose wait is over to their queues, and names each one's job and site."""
        rows = self.db.rows("SELECT id, job, site FROM urls WHERE due <= ? ORDER BY due LIMIT ?", now, limit)
        self.db.rows("UPDATE urls SET due = NULL, wait = NULL WHERE id IN ANY?", [row[0] for row in rows])
        return [(job, site) for _, job, site in rows]

    def add_attempts(self, attempts: Iterable[Attempt]) -> None:
        tables.ATTEMPTS.save(self.db, attempts)

    # Doubts

    def save_doubts(self, doubts: Iterable[Doubt]) -> None:
        tables.DOUBTS.save(self.db, doubts)

    def delete_doubts(self, urls: list[int]) -> None:
        self.db.rows("DELETE FROM doubts WHERE url IN ANY?", urls)

    def hold_back(self, job: int, site: int | None, kind: str, likeness: int) -> int:
        """Marks a crowd of doubts, on one site or on all. Returns how many were not held before."""
        first, last = (site, site) if site else (0, 1 << 62)
        query = """UPDATE doubts SET is_held = TRUE
            WHERE job = ? AND site BETWEEN ? AND ? AND kind = ? AND likeness = ? AND is_fresh AND NOT is_held"""
        return self.db.change(query, job, first, last, kind, likeness)

    # Answers and the log

    def revise_answers(self, answers: Iterable[Answer]) -> None:
        """Writes the few fields of a stored answer that follow the site, or that pruning goes by."""
        rows = [(answer.seq, answer.site, answer.links, answer.nofollow, answer.is_pinned) for answer in answers]
        self.db.update("answers", ("seq", "site"), ("links", "nofollow", "is_pinned"), rows)

    def append(self, entries: list[LogEntry], answers: list[Answer], bodies: dict[int, bytes]) -> None:
        """`bodies` has the packed body of each answer that keeps one, by its seq."""
        if keeping := [answer for answer in answers if answer.seq in bodies]:
            query = "SELECT digest, id FROM bodies WHERE digest IN ANY?"
            ids: dict[bytes | None, int] = dict(self.db.rows(query, [answer.digest for answer in keeping]))
            for answer in keeping:
                answer.body = ids.setdefault(answer.digest, answer.seq)
            new = [(answer.seq, answer.digest, bodies[answer.seq]) for answer in keeping if answer.body == answer.seq]
            self.db.insert("bodies", ("id", "digest", "packed"), new)
        tables.ANSWERS.save(self.db, answers)
        tables.LOG.save(self.db, entries)

    def delete_answers(self, seqs: list[int]) -> None:
        query = "SELECT DISTINCT body FROM answers WHERE seq IN ANY? AND body IS NOT NULL"
        bodies = [body for (body,) in self.db.rows(query, seqs)]
        self.db.rows("DELETE FROM answers WHERE seq IN ANY?", seqs)
        self.db.rows(
            "DELETE FROM bodies WHERE id IN ANY? AND NOT EXISTS (SELECT 1 FROM answers WHERE body = bodies.id)", bodies
        )

    # Seed files

    def save_source(self, source: Source) -> None:
        tables.SOURCES.save(self.db, [source])

    def add_inputs(self, source: int, rows: list[InputRow], ids: Iterator[int]) -> None:
        """`ids` has the id of each row's URL."""
        for start in range(0, len(rows), 5000):
            part = rows[start : start + 5000]
            if all(row.url and not row.cells for row in part):
                self.db.insert("inputs", ("source", "line", "url"), [(source, row.line, next(ids)) for row in part])
                continue
            cells = (msgspec.json.encode(row.cells).decode() if row.cells else None for row in part)
            values = [
                (source, row.line, next(ids) if row.url else None, text, row.problem)
                for row, text in zip(part, cells, strict=True)
            ]
            self.db.insert("inputs", ("source", "line", "url", "cells", "problem"), values)

    def drop_source(self, source: int) -> None:
        self.db.rows("DELETE FROM inputs WHERE source = ?", source)
        self.db.rows("DELETE FROM sources WHERE id = ?", source)

    def unseed_absent(self, job: int, bit: int) -> int:
        """Takes the bit from seeds that no file with that bit has any more. Returns how many."""
        query = """UPDATE urls SET seed = seed & ~? WHERE id IN (
            SELECT id FROM urls WHERE id > ? AND id < ? AND seed & ? > 0
            EXCEPT SELECT url FROM inputs WHERE source IN
                (SELECT id FROM sources WHERE job = ? AND seed = ? AND replaced_at IS NULL))"""
        return self.db.change(query, bit, *tables.id_range(job), bit, job, bit)
