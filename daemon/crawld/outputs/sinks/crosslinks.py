"""A folder's record of which files link to which URLs, so that a file is rewritten only when its links must change."""

import hashlib
import sqlite3
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from lru import LRU

from crawld.model import limits
from crawld.rules import urls

SCHEMA = """
CREATE TABLE IF NOT EXISTS offline_jobs (job TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS redirects (job TEXT, url TEXT, target TEXT, PRIMARY KEY (job, url));
CREATE TABLE IF NOT EXISTS linking (id INTEGER PRIMARY KEY, job TEXT, url TEXT, is_stale BOOLEAN);
CREATE INDEX IF NOT EXISTS stale ON linking (job) WHERE is_stale;
CREATE TABLE IF NOT EXISTS leads (target INTEGER, source INTEGER, PRIMARY KEY (target, source)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS leads_by_source ON leads (source);
"""
_CACHED = 20_000


class Place(NamedTuple):
    """Where a link ends in the folder, if it does."""

    path: str | None
    by_way_of: tuple[int, ...]  # the URLs that decide this


def _id(job: str, url: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{job} {url}".encode()).digest()[:8], signed=True)


def content_of(place: Place) -> int:
    """What a file depends on if it has taken in a part of the one there."""
    return ~place.by_way_of[-1]


@lru_cache(maxsize=_CACHED)
def relative_address(folder: str, path: str) -> str:
    here, there = folder.split("/"), path.split("/")
    while here and len(there) > 1 and here[0] == there[0]:
        del here[0], there[0]
    return "../" * len(here) + quote("/".join(there), safe="/@=~")


class Crosslinks:
    """Owns its tables in the folder's manifest. Its caller holds the transactions."""

    def __init__(self, manifest: sqlite3.Connection) -> None:
        self._manifest = manifest
        self._places: LRU[tuple[str, str], Place] = LRU(_CACHED)

    def is_offline(self, job: str) -> bool:
        """When the job's files were last compared with all its pages."""
        return bool(self._manifest.execute("SELECT 1 FROM offline_jobs WHERE job = ?", (job,)).fetchone())

    def set_offline(self, job: str, *, is_offline: bool) -> None:
        if is_offline:
            self._manifest.execute("REPLACE INTO offline_jobs VALUES (?)", (job,))
        else:
            self._manifest.execute("DELETE FROM leads WHERE source IN (SELECT id FROM linking WHERE job = ?)", (job,))
            for table in ("offline_jobs", "redirects", "linking"):
                self._manifest.execute(f"DELETE FROM {table} WHERE job = ?", (job,))

    def place_of(self, job: str, url: str, dropped_params: tuple[str, ...]) -> Place:
        if (place := self._places.get((job, url))) is None:
            place = self._follow(job, url)
            if place.path is None and (as_crawled := urls.drop_params(url, dropped_params)) != url:
                other = self._follow(job, as_crawled)
                place = Place(other.path, place.by_way_of + other.by_way_of)
            self._places[job, url] = place
        return place

    def _follow(self, job: str, start: str) -> Place:
        url: str | None = start
        hops: list[int] = []
        while url and len(hops) <= limits.REDIRECTS:
            hops.append(_id(job, url))
            if path := self.path_of(job, url):
                return Place(path, tuple(hops))
            url = self._target_of(job, url)
        return Place(None, tuple(hops))

    def _value(self, query: str, *params: str) -> str | None:
        found = self._manifest.execute(query, params).fetchone()
        return found[0] if found else None

    def path_of(self, job: str, url: str) -> str | None:
        return self._value("SELECT path FROM files WHERE job = ? AND url = ?", job, url)

    def _target_of(self, job: str, url: str) -> str | None:
        return self._value("SELECT target FROM redirects WHERE job = ? AND url = ?", job, url)

    def redirecting(self, job: str, after: str, limit: int) -> list[str]:
        query = "SELECT url FROM redirects WHERE job = ? AND url > ? ORDER BY url LIMIT ?"
        return [url for (url,) in self._manifest.execute(query, (job, after, limit))]

    def note_redirect(self, job: str, url: str, target: str | None) -> None:
        if target != self._target_of(job, url):
            self._manifest.execute("DELETE FROM redirects WHERE job = ? AND url = ?", (job, url))
            self._manifest.executemany("INSERT INTO redirects VALUES (?, ?, ?)", [(job, url, target)] if target else [])
            self.note_new_place(job, url)

    def note_new_place(self, job: str, url: str) -> None:
        """The files that link to it are stale."""
        self._places.clear()
        self._outdate_sources(_id(job, url))

    def note_new_content(self, job: str, url: str) -> None:
        self._outdate_sources(content_of(Place(None, (_id(job, url),))))

    def _outdate_sources(self, target: int) -> None:
        query = "UPDATE linking SET is_stale = TRUE WHERE id IN (SELECT source FROM leads WHERE target = ?)"
        self._manifest.execute(query, (target,))

    def note_stale(self, job: str, url: str) -> None:
        self._manifest.execute("REPLACE INTO linking VALUES (?, ?, ?, TRUE)", (_id(job, url), job, url))

    def stale(self, job: str, limit: int) -> list[str]:
        query = "SELECT url FROM linking WHERE job = ? AND is_stale LIMIT ?"
        return [url for (url,) in self._manifest.execute(query, (job, limit))]

    def note_written(self, job: str, url: str, leads: Iterable[int]) -> None:
        self.forget(job, url)
        source = _id(job, url)
        self._manifest.execute("INSERT INTO linking VALUES (?, ?, ?, FALSE)", (source, job, url))
        self._manifest.executemany("INSERT INTO leads VALUES (?, ?)", [(target, source) for target in leads])

    def forget(self, job: str, url: str) -> None:
        self._manifest.execute("DELETE FROM leads WHERE source = ?", (_id(job, url),))
        self._manifest.execute("DELETE FROM linking WHERE id = ?", (_id(job, url),))
