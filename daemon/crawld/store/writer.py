"""Changes the store. There is one writer, and each of its transactions is a checkpoint."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec.structs import astuple

from crawld.model.records import (
    Answer,
    Attempt,
    Cookie,
    Cursor,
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
from crawld.store import sqlite, tables
from crawld.store.reader import Reader
from crawld.store.sqlite import Database

_FIELDS = Url.__struct_fields__
_INSERT_URL = f"INSERT INTO urls ({', '.join(_FIELDS)}, job, fingerprint) VALUES (?, ?{', ?' * len(_FIELDS)})"
# Binding is most of an insert's cost, so a new row leaves what it can to the columns' defaults.
_PLAIN = _FIELDS.index("referrer") + 1
_DEFAULTS = astuple(Url(0, 0, "", 0, 0))[_PLAIN:]
_INSERT_PLAIN_URL = f"""INSERT INTO urls ({", ".join(_FIELDS[:_PLAIN])}, job, fingerprint)
    VALUES ({"?, " * (_PLAIN - 1)}nullif(?, 0), ?, ?)"""
_FIXED = _FIELDS.index("depth")  # the fields before it never change
_UPDATE_URL = f"UPDATE urls SET {', '.join(f'{field} = ?' for field in _FIELDS[_FIXED:])} WHERE id = ?"

Tally = tuple[int, str, str, int]


def _tally(row: Url) -> Tally:
    return row.run, row.outcome, row.reason or "", 0 if row.version is None else 1


class Writer(Reader):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._series: dict[str, int] = {}

    @classmethod
    def open(cls, state: Path) -> Self:
        """The caller holds the state's lock."""
        return cls(sqlite.open_for_writing(state))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Durable when it ends; or, if it raises, as if it had not been."""
        self._series = {}
        with self.db.transaction(writing=True):
            yield
            self.db.many(
                "INSERT INTO series VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
                self._series.items(),
            )

    def next_id(self, series: str) -> int:
        self._series[series] = number = (self._series.get(series) or self.last_id(series)) + 1
        return number

    def set_meta(self, name: str, value: Any) -> None:
        query = "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        self.db.rows(query, name, json.dumps(value))

    def clamp_timers(self, now: float) -> None:
        """No timer has more left than its whole length, whatever the clock did since it was set."""
        for table, index in (("hosts", "due > ?"), ("urls", "due > ?"), ("sites", "failures > 0 AND due > ?")):
            self.db.rows(f"UPDATE {table} SET due = ? + wait WHERE {index} AND due > ? + wait", now, now, now)

    # Jobs and runs

    def save_job(self, job: Job) -> None:
        tables.JOBS.save(self.db, [job])

    def save_run(self, run: Run) -> None:
        tables.RUNS.save(self.db, [run])

    def count(self, job: int, run: int, counts: Counter[str]) -> None:
        self.db.many(
            """INSERT INTO run_counts VALUES (?, ?, ?, ?)
            ON CONFLICT (job, run, name) DO UPDATE SET n = run_counts.n + excluded.n""",
            [(job, run, name, number) for name, number in counts.items() if number],
        )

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
        self.db.many(
            "UPDATE sites SET run = ?, failures = ?, due = ?, wait = ?, given_up = ?, detail = ? WHERE id = ?",
            [(s.run, s.failures, s.due, s.wait, s.given_up, s.detail, s.id) for s in sites],
        )

    def forgive_sites(self, job: int) -> None:
        query = "UPDATE sites SET failures = 0, due = 0, given_up = NULL WHERE job = ? AND failures > 0"
        self.db.rows(query, job)

    def mark_seeded(self, sites: Collection[int]) -> None:
        self.db.rows("UPDATE sites SET seeded = 1 WHERE id IN ANY?", list(sites))

    def add_roots(self, job: int, roots: Iterable[tuple[str, str]]) -> int:
        """Returns how many are new."""
        query = "INSERT INTO roots VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        return self.db.many(query, [(job, name, prefix) for name, prefix in roots])

    def clear_scope(self, job: int) -> None:
        self.db.rows("DELETE FROM roots WHERE job = ?", job)
        self.db.rows("UPDATE sites SET seeded = 0 WHERE job = ? AND seeded = 1", job)

    def save_jar(self, job: int, domain: str, cookies: list[Cookie]) -> None:
        self.db.rows(
            "INSERT INTO jars VALUES (?, ?, ?) ON CONFLICT (job, domain) DO UPDATE SET cookies = excluded.cookies",
            job,
            domain,
            msgspec.json.encode(cookies).decode(),
        )

    def clear_jars(self, job: int) -> None:
        self.db.rows("DELETE FROM jars WHERE job = ?", job)

    def add_marks(self, job: int, marks: list[int]) -> bool:
        """Returns whether any is new."""
        return self.db.many("INSERT INTO marks VALUES (?, ?) ON CONFLICT DO NOTHING", [(job, m) for m in marks]) > 0

    def count_in_family(self, job: int, family: int, *, novel: bool) -> None:
        query = """INSERT INTO families VALUES (?, ?, ?, ?) ON CONFLICT (job, family) DO UPDATE
            SET barren = families.barren + excluded.barren, novel = families.novel + excluded.novel"""
        self.db.rows(query, job, family, int(not novel), int(novel))

    # URLs

    def next_url_id(self, job: int) -> int:
        return tables.id_range(job)[0] + self.next_id(f"urls.{job}")

    def last_url_id(self, job: int) -> int:
        series = f"urls.{job}"
        return tables.id_range(job)[0] + (self._series.get(series) or self.last_id(series))

    def write_urls(self, job: int, new: list[Url], changed: list[tuple[Url, Url]]) -> None:
        """Writes rows and their tallies. `changed` pairs each row as it was with what it is now."""
        plain, others = [], []
        for row in new:
            values, key = astuple(row), tables.fingerprint(row.site, row.url)
            if values[_PLAIN:] == _DEFAULTS:
                plain.append((*values[: _PLAIN - 1], row.referrer or 0, job, key))
            else:
                others.append((*values, job, key))
        self.db.insert(_INSERT_PLAIN_URL, plain)
        self.db.many(_INSERT_URL, others)
        self.db.many(_UPDATE_URL, ((*astuple(row)[_FIXED:], row.id) for _, row in changed))
        deltas = Counter(map(_tally, new))
        deltas.update(_tally(row) for _, row in changed)
        deltas.subtract(_tally(row) for row, _ in changed)
        self._add_tallies(job, deltas)

    def delete_urls(self, job: int, rows: list[Url]) -> None:
        ids = [row.id for row in rows]
        self.delete_answers([seq for (seq,) in self.db.rows("SELECT seq FROM answers WHERE url IN ANY?", ids)])
        self.db.rows("DELETE FROM attempts WHERE url IN ANY?", ids)
        self.db.rows("DELETE FROM urls WHERE id IN ANY?", ids)
        deltas: Counter[Tally] = Counter()
        deltas.subtract(map(_tally, rows))
        self._add_tallies(job, deltas)

    def _add_tallies(self, job: int, deltas: Counter[Tally]) -> None:
        if rows := [(job, *key, delta) for key, delta in deltas.items() if delta]:
            self.db.many(
                """INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?)
                ON CONFLICT (job, run, outcome, reason, has_copy) DO UPDATE SET n = tallies.n + excluded.n""",
                rows,
            )
            self.db.rows("DELETE FROM tallies WHERE job = ? AND n = 0", job)

    def release_retries(self, now: float, limit: int) -> list[tuple[int, int]]:
        """Returns URLs whose wait is over to their queues, and names each one's job and site."""
        rows = self.db.rows("SELECT id, job, site FROM urls WHERE due <= ? ORDER BY due LIMIT ?", now, limit)
        self.db.rows("UPDATE urls SET due = NULL, wait = NULL WHERE id IN ANY?", [row[0] for row in rows])
        return [(job, site) for _, job, site in rows]

    def add_attempts(self, attempts: Iterable[Attempt]) -> None:
        tables.ATTEMPTS.save(self.db, attempts)

    # Answers and the log

    def append(self, entries: list[LogEntry], answers: list[Answer], bodies: dict[int, bytes]) -> None:
        """`bodies` has the packed body of each answer that keeps one, by its seq."""
        for answer in answers:
            if answer.seq in bodies:
                query = "INSERT INTO bodies VALUES (?, ?, ?) ON CONFLICT (digest) DO NOTHING"
                if self.db.many(query, [(answer.seq, answer.digest, bodies[answer.seq])]):
                    answer.body = answer.seq
                else:
                    answer.body = self.db.value("SELECT id FROM bodies WHERE digest = ?", answer.digest)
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
        if all(row.url and not row.cells for row in rows):
            query = "INSERT INTO inputs (source, line, url) VALUES (?, ?, ?)"
            for start in range(0, len(rows), 5000):
                self.db.insert(query, [(source, row.line, next(ids)) for row in rows[start : start + 5000]])
            return
        values = (
            (
                source,
                row.line,
                next(ids) if row.url else None,
                msgspec.json.encode(row.cells or []).decode(),
                row.problem,
            )
            for row in rows
        )
        self.db.many("INSERT INTO inputs VALUES (?, ?, ?, nullif(?, '[]'), ?)", values)

    def drop_source(self, source: int) -> None:
        self.db.rows("DELETE FROM inputs WHERE source = ?", source)
        self.db.rows("DELETE FROM sources WHERE id = ?", source)

    def unseed_absent(self, job: int, bit: int) -> int:
        """Takes the bit from seeds that no file with that bit has any more. Returns how many."""
        query = """UPDATE urls SET seed = seed & ~? WHERE id > ? AND id < ? AND seed & ? > 0 AND id NOT IN (
            SELECT url FROM inputs WHERE url IS NOT NULL
            AND source IN (SELECT id FROM sources WHERE job = ? AND seed = ?))"""
        return self.db.many(query, [(bit, *tables.id_range(job), bit, job, bit)])
