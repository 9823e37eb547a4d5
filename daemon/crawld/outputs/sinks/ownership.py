"""Which store an output folder belongs to. Only that one may write to it, since writing also deletes."""

import contextlib
import sqlite3
from pathlib import Path

from crawld.exceptions import UsageError
from crawld.outputs import lookup
from crawld.store.reader import Reader

MANIFEST = ".crawld/files.db"
SCHEMA = "CREATE TABLE IF NOT EXISTS owners (lineage TEXT PRIMARY KEY, store TEXT)"

_FILES_COMPARED = 200


def require_ours(root: Path, store: Reader | None) -> None:
    """Raises UsageError if the folder is another store's. `store` is None if it has yet to be made."""
    address = f"{(root / MANIFEST).absolute().as_uri()}?mode=ro"
    # A folder that cannot be read is left to the output, which reports it and tries again.
    with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(address, uri=True)) as manifest:
        _check(root, manifest, store)


def claim(root: Path, manifest: sqlite3.Connection, store: Reader) -> None:
    """Under the folder's lock. Raises UsageError as `require_ours` does."""
    lineage, owners = _lineage(store), _owners(manifest)
    if lineage in owners:
        return
    _check(root, manifest, store)
    with manifest:
        if not _has_files(manifest):
            manifest.execute("DELETE FROM owners")
            manifest.execute("DELETE FROM cursors")
        elif not owners:
            manifest.execute("INSERT OR IGNORE INTO owners SELECT store, NULL FROM cursors WHERE store IS NOT NULL")
        if lineage:
            manifest.execute("REPLACE INTO owners VALUES (?, ?)", (lineage, str(store.db)))


def _lineage(store: Reader) -> str | None:
    """The id of the store that this one was first. Backups and migrations keep it."""
    lineage: str | None = store.meta("lineage") or store.meta("id")
    return lineage


def _owners(manifest: sqlite3.Connection) -> dict[str, str | None]:
    has_table = manifest.execute("SELECT 1 FROM sqlite_master WHERE name = 'owners'").fetchone()
    return dict(manifest.execute("SELECT lineage, store FROM owners")) if has_table else {}


def _has_files(manifest: sqlite3.Connection) -> bool:
    return bool(manifest.execute("SELECT 1 FROM files WHERE job != '' LIMIT 1").fetchone())


def _check(root: Path, manifest: sqlite3.Connection, store: Reader | None) -> None:
    owners = _owners(manifest)
    if not _has_files(manifest) or (store and _is_owner(manifest, store, owners)):
        return
    where = next(filter(None, owners.values()), None)
    other = "an earlier store in the same place" if store and where == str(store.db) else where or "another state"
    raise UsageError(
        f"the folder {root} holds the files of {other}, and writing to it would delete them. "
        "Name another folder, use the state that filled it, or delete the folder to start afresh"
    )


def _is_owner(manifest: sqlite3.Connection, store: Reader, owners: dict[str, str | None]) -> bool:
    if _lineage(store) in owners:
        return True
    # What follows is for folders and backups that were made with format 1, which recorded no owner.
    store_ids = {store_id for (store_id,) in manifest.execute("SELECT store FROM cursors")}
    if not owners and {_lineage(store), store.meta("id")} & (store_ids - {None}):
        return True
    may_adopt = store.meta("may_adopt")
    return (may_adopt == "any" or (may_adopt == "unclaimed" and not owners)) and _has_most_files(manifest, store)


def _has_most_files(manifest: sqlite3.Connection, store: Reader) -> bool:
    """Whether the store knows the URLs of most of the folder's files, under the same jobs."""
    jobs = {job.key: job for job in store.jobs(deleted_too=True)}
    files = manifest.execute("SELECT job, url FROM files WHERE job != '' LIMIT ?", (_FILES_COMPARED,)).fetchall()
    rows = [lookup.row_of(store, jobs[job], url) for job, url in files if job in jobs]
    return 2 * sum(1 for row in rows if row and row.response) > len(files)
