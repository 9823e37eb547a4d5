"""Keeps a folder of files equal to a job's pages.

The folder's own manifest says which files are crawld's. A name is claimed there before its file is
written, and given up after the file is deleted, so a crash never leaves a file that no one owns.
"""

import contextlib
import ctypes
import fcntl
import itertools
import os
import shutil
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from crawld.exceptions import cannot_write
from crawld.model.records import DAMAGED, Job
from crawld.outputs import lookup
from crawld.outputs.exports import formats
from crawld.outputs.exports.items import Item, with_copies
from crawld.outputs.omissions import Omissions
from crawld.outputs.sinks import contents, crosslinks, drafts, filenames, ownership
from crawld.store import folder as disk
from crawld.store.reader import Reader

_BATCH = 200
_BATCH_BYTES = 32 << 20
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
    job TEXT, url TEXT, path TEXT, folded TEXT UNIQUE, content_type TEXT, digest BLOB, PRIMARY KEY (job, url)
);
CREATE TABLE IF NOT EXISTS cursors (job TEXT PRIMARY KEY, store TEXT, seq INTEGER);
"""


def _sync_file_system(path: Path) -> None:
    """One call for a batch, where an fsync for each file would cost more than fetching it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def opened(root: Path, store: Reader) -> Iterator["Mirror"]:
    """Waits for any other writer of the folder. Raises UsageError if it belongs to another store."""
    own = root / ".crawld"
    try:
        disk.make_folder(own, disk.PRIVATE_FOLDER)
        with (own / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with contextlib.closing(sqlite3.connect(root / ownership.MANIFEST)) as manifest:
                manifest.execute("PRAGMA synchronous = EXTRA")
                manifest.executescript(f"BEGIN; {_SCHEMA} {crosslinks.SCHEMA} {ownership.SCHEMA}; COMMIT")
                ownership.claim(root, manifest, store)
                shutil.rmtree(own / "drafts", ignore_errors=True)
                (own / "drafts").mkdir(disk.PRIVATE_FOLDER)
                yield Mirror(root, manifest)
    except (OSError, sqlite3.Error) as error:
        raise cannot_write(root, error) from None


class Mirror:
    """Owns a folder's files, and its record of them."""

    def __init__(self, root: Path, manifest: sqlite3.Connection) -> None:
        self._root = root
        self._drafts = root / ".crawld/drafts"
        self._manifest = manifest
        self._links = crosslinks.Crosslinks(manifest)

    def cursor(self, store: Reader, job: Job) -> int | None:
        """How far the folder has followed the log, or None if it must be compared with all pages."""
        query = "SELECT seq FROM cursors WHERE job = ? AND store = ?"
        found = self._manifest.execute(query, (job.key, store.meta("id"))).fetchone()
        if self._links.is_offline(job.key) != _is_offline(job):
            return None
        return found[0] if found and store.can_follow(job, found[0]) else None

    def is_followed_by(self, job: Job) -> bool:
        """Whether it is the job's `output`, or has been."""
        return bool(self._manifest.execute("SELECT 1 FROM cursors WHERE job = ?", (job.key,)).fetchone())

    def move_cursor(self, store: Reader, job: Job, seq: int) -> None:
        with self._manifest:
            self._manifest.execute("REPLACE INTO cursors VALUES (?, ?, ?)", (job.key, store.meta("id"), seq))

    def lacks_files(self, job: Job) -> bool:
        written = self._manifest.execute("SELECT path FROM files WHERE job = ? AND digest IS NOT NULL", (job.key,))
        with contextlib.closing(written):
            return not all(os.path.isfile(f"{self._root}/{path}") for (path,) in written)

    def write(self, items: Iterable[Item], omissions: Omissions) -> int:
        """Writes those whose files are missing or outdated. Returns how many have a file.

        A file whose links are rewritten only gets its name, and `relink` writes it.
        """
        count, pages = 0, (item for item in items if item.response and item.response.body)
        while batch := list(itertools.islice(pages, _BATCH)):
            due = []
            with self._manifest:
                for item in batch:
                    if (path := self._claim(item)) and _is_relinked(item):
                        self._links.note_stale(item.job.key, item.row.url)
                    elif path:
                        due.append((item, path))
            count += len(batch) - len(due) + self._write_files(due, omissions)
        return count

    def relink(self, store: Reader, job: Job, omissions: Omissions) -> bool:
        """Writes some of the files that are stale. False if none was."""
        stale = self._links.stale(job.key, _BATCH)
        items = {item.row.url: item for item in _sort_out(store, job, stale)[0] if _is_relinked(item)}
        taken, due, size = [], list[drafts.Draft](), 0
        for url in stale:
            if size >= _BATCH_BYTES:
                break
            taken.append(url)
            path = self._links.path_of(job.key, url)
            if (item := items.get(url)) and item.response and path and self._is_inside(path):
                with omissions.skipping():
                    due.append(drafts.Draft(url, item.response, item.read_body() or b"", path, self._draft(len(due))))
                    size += item.response.size
        if not taken:
            return False
        leads = drafts.write_relinked(drafts.Linking(self._root, job.key, lookup.settings_of(job).drop_params), due)
        self._move_into_place([(items[draft.url], draft.path) for draft in due])
        with self._manifest:
            for url in taken:
                self._links.note_written(job.key, url, leads.get(url, ()))
        return True

    def _claim(self, item: Item) -> str | None:
        """The path to write the page to, unless its file is up to date."""
        assert item.response
        key, kind = (item.job.key, item.row.url), item.response.content_type or ""
        query = "SELECT path, content_type, digest FROM files WHERE job = ? AND url = ?"
        path, known_kind, digest = self._manifest.execute(query, key).fetchone() or ("", "", None)
        if path and filenames.extension(path, kind) == filenames.extension(path, known_kind) and self._is_inside(path):
            return None if digest == _mark(item) and (self._root / path).is_file() else path
        if path:
            self.remove(key[0], [key[1]])
        return self._take_name(*key, kind, filenames.candidates(item.row.url, kind))

    def _take_name(self, job: str, url: str, kind: str, candidates: Iterable[str]) -> str:
        path = next(filter(self._is_free, candidates))
        self._manifest.execute(
            "INSERT INTO files VALUES (?, ?, ?, ?, ?, NULL)", (job, url, path, filenames.folded(path), kind)
        )
        self._links.note_new_place(job, url)
        return path

    def _is_inside(self, path: str) -> bool:
        """Whether no file or link stands where one of its folders must."""
        folders = (self._root / parent for parent in Path(path).parents[:-1])
        return not any(os.path.lexists(folder) and (folder.is_symlink() or not folder.is_dir()) for folder in folders)

    def _is_free(self, path: str) -> bool:
        name = filenames.folded(path)
        parts = name.split("/")
        prefixes = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
        query = f"SELECT 1 FROM files WHERE folded IN ({', '.join('?' * len(parts))}) OR folded BETWEEN ? AND ? LIMIT 1"
        is_claimed = self._manifest.execute(query, (*prefixes, f"{name}/", f"{name}/\U0010ffff")).fetchone()
        return not is_claimed and self._is_inside(path) and not os.path.lexists(self._root / path)

    def _draft(self, number: int) -> Path:
        return self._drafts / str(number)

    def _write_files(self, due: list[tuple[Item, str]], omissions: Omissions) -> int:
        """Returns how many could be read."""
        drafted: list[tuple[Item, str]] = []
        for item, path in due:
            assert item.response
            with omissions.skipping():
                content = contents.as_stored(item.read_body() or b"", item.response)
                drafts.write(content, self._draft(len(drafted)), self._root / path)
                drafted.append((item, path))
        if drafted:
            self._move_into_place(drafted)
        return len(drafted)

    def _move_into_place(self, due: list[tuple[Item, str]]) -> None:
        """Each one's draft is named by its place among them. One that was right already has none."""
        _sync_file_system(self._root)
        private = {job.id for job in {item.job.id: item.job for item, _ in due}.values() if lookup.is_private(job)}
        for number, (item, path) in enumerate(due):
            if (draft := self._draft(number)).exists():
                self._make_folders(path, disk.PRIVATE_FOLDER if item.job.id in private else 0o777)
                disk.inherit_mode(draft, self._root / path, is_private=item.job.id in private)
                draft.replace(self._root / path)
        _sync_file_system(self._root)
        with self._manifest:
            self._manifest.executemany(
                "UPDATE files SET digest = ? WHERE job = ? AND url = ?",
                [(_mark(item), item.job.key, item.row.url) for item, _ in due],
            )
            for item, _ in due:
                if _is_offline(item.job) and not _is_relinked(item):
                    self._links.note_new_content(item.job.key, item.row.url)

    def _make_folders(self, path: str, mode: int) -> None:
        if not (self._root / path).parent.is_dir():
            for parent in reversed(Path(path).parents[:-1]):
                (self._root / parent).mkdir(mode, exist_ok=True)

    def remove(self, job: str, urls: Iterable[str]) -> None:
        query = "SELECT url, path FROM files WHERE job = ? AND url = ?"
        found = [row for url in urls for row in self._manifest.execute(query, (job, url))]
        for _, path in found:
            if self._is_inside(path):
                (self._root / path).unlink(missing_ok=True)
                for parent in Path(path).parents[:-1]:
                    with contextlib.suppress(OSError):  # not empty
                        (self._root / parent).rmdir()
        if found:
            _sync_file_system(self._root)
            with self._manifest:
                for url, _ in found:
                    self._manifest.execute("DELETE FROM files WHERE job = ? AND url = ?", (job, url))
                    self._links.forget(job, url)
                    self._links.note_new_place(job, url)

    def follow(self, store: Reader, job: Job, urls: Collection[str], omissions: Omissions) -> None:
        """Makes their files, and the links to them, what the store has now."""
        items, withdrawn = _sort_out(store, job, urls)
        self.remove(job.key, withdrawn)
        self.write(items, omissions)
        if _is_offline(job):
            self._note_redirects(store, job, withdrawn)

    def _note_redirects(self, store: Reader, job: Job, urls: Iterable[str]) -> None:
        with self._manifest:
            for url in urls:
                row = lookup.row_of(store, job, url)
                target = store.url(row.target) if row else None
                self._links.note_redirect(job.key, url, target.url if target else None)

    def prepare(self, store: Reader, job: Job) -> None:
        """Before all pages are written: removes what was withdrawn, and learns the redirects."""
        with self._manifest:
            if self._links.is_offline(job.key) != _is_offline(job):
                self._manifest.execute("DELETE FROM cursors WHERE job = ?", (job.key,))
                self._links.set_offline(job.key, is_offline=_is_offline(job))
        query, after = "SELECT url FROM files WHERE job = ? AND url > ? ORDER BY url LIMIT 1000", ""
        while known := [url for (url,) in self._manifest.execute(query, (job.key, after))]:
            after = known[-1]
            self.remove(job.key, _sort_out(store, job, known)[1])
        after = ""
        while known := self._links.redirecting(job.key, after, 1000):
            after = known[-1]
            self._note_redirects(store, job, known)
        for rows in store.batches(job, "redirects") if _is_offline(job) else ():
            self._note_redirects(store, job, [row.url for row in rows])

    def write_index(self, store: Reader) -> None:
        with self._manifest:
            known = self._manifest.execute("SELECT path FROM files WHERE job = ''").fetchone()
            names = (f"index{f'~{number}' if number else ''}.jsonl" for number in itertools.count())
            path = known[0] if known else self._take_name("", "", "", names)
        entries = self._manifest.execute("SELECT url, path, job FROM files WHERE job != '' AND digest IS NOT NULL")
        renamed, job_names = store.renamed_jobs(), set()
        with (self._drafts / "index").open("wb") as draft:
            for url, name, key in entries:
                job_name = renamed.get(key, key)
                job_names.add(job_name)
                draft.write(formats.json_line({"url": url, "path": name, "job": job_name}))
        is_private = any(lookup.is_private(job) for job in map(store.job_named, job_names) if job)
        disk.inherit_mode(self._drafts / "index", self._root / path, is_private=is_private)
        disk.sync(self._drafts / "index")
        (self._drafts / "index").replace(self._root / path)


def _is_offline(job: Job) -> bool:
    return job.settings.get("offline") is True


def _is_relinked(item: Item) -> bool:
    return _is_offline(item.job) and item.response is not None and contents.has_links(item.response)


def _mark(item: Item) -> bytes:
    assert item.response
    return contents.mark(item.response, is_offline=_is_offline(item.job))


def _sort_out(store: Reader, job: Job, urls: Collection[str]) -> tuple[list[Item], set[str]]:
    """Those that have a file, and those that must have none. That of a damaged page may be its last good copy."""
    rows = [row for url in urls if (row := lookup.row_of(store, job, url))]
    items = [item for item in with_copies(store, job, rows) if item.response and item.response.body]
    return items, set(urls) - {item.row.url for item in items} - {row.url for row in rows if row.traits & DAMAGED}
