"""Finds the pages of a job that are one page under several URLs."""

import sqlite3
from contextlib import suppress

from crawld.exceptions import UnreadablePageError
from crawld.model.records import Job, Url
from crawld.outputs import lookup
from crawld.outputs.exports.items import Item, with_copies
from crawld.parse import duplicates
from crawld.store.reader import Reader

_SCHEMA = """
CREATE TABLE pages (id INTEGER PRIMARY KEY, url TEXT, depth INTEGER, content BLOB, is_named BOOLEAN DEFAULT FALSE);
CREATE TABLE claims (page INTEGER, canonical INTEGER);
"""
_MERGE = """
UPDATE pages SET content = (SELECT content FROM pages WHERE id = :canonical)
WHERE content = (SELECT content FROM pages WHERE id = :page)
    AND content != (SELECT content FROM pages WHERE id = :canonical)
"""
_FIRST = """
SELECT id, url FROM pages WHERE content = (SELECT content FROM pages WHERE id = ?)
ORDER BY is_named DESC, depth, id LIMIT 1
"""


class Duplicates:
    """It reads every page once, within the caller's snapshot, and keeps what it learns in a temporary file."""

    def __init__(self, store: Reader, job: Job) -> None:
        self._store = store
        self._job = job
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_SCHEMA)
        for rows in store.batches(job, "pages"):
            for item in with_copies(store, job, rows):
                with suppress(UnreadablePageError):  # the export tells of it
                    self._note(item)
        self._db.execute("UPDATE pages SET is_named = TRUE WHERE id IN (SELECT canonical FROM claims)")
        self._db.execute("CREATE INDEX by_content ON pages (content, is_named DESC, depth)")
        claims = self._db.execute("SELECT * FROM claims")
        self._db.executemany(_MERGE, ({"page": page, "canonical": canonical} for page, canonical in claims))

    def original_of(self, row: Url) -> str | None:
        """That is the duplicate which they call canonical, or else the one nearest to a seed and first found."""
        first = self._db.execute(_FIRST, (row.id,)).fetchone()
        return first[1] if first and first[0] != row.id else None

    def close(self) -> None:
        self._db.close()

    def _note(self, item: Item) -> None:
        if (response := item.response) is None:
            return
        row, content = item.row, _content_of(item)
        digest = content.digest if content else response.digest
        self._db.execute(
            "INSERT INTO pages (id, url, depth, content) VALUES (?, ?, ?, ?)", (row.id, row.url, row.depth, digest)
        )
        if (named := self._canonical_of(item)) and named.response:
            theirs = _content_of(named)
            if named.response.digest == response.digest or (content and theirs and content.is_nearly(theirs)):
                self._db.execute("INSERT INTO claims VALUES (?, ?)", (row.id, named.row.id))

    def _canonical_of(self, item: Item) -> Item | None:
        """If that is another page."""
        url = item.canonical
        row = lookup.row_of(self._store, self._job, url) if url and url != item.row.url else None
        if row is None:
            return None
        [named] = with_copies(self._store, self._job, [lookup.end_of_redirects(self._store, row)])
        is_alike = named.response and item.response and named.response.title == item.response.title
        return named if is_alike and named.row.id != item.row.id else None


def _content_of(item: Item) -> duplicates.Content | None:
    return None if item.tree is None or item.response is None else duplicates.content_of(item.tree, item.response.title)
