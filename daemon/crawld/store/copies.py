"""Copies a store whole, from one snapshot: to PostgreSQL, or to a SQLite file as a backup."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from crawld.exceptions import StoreError, UsageError
from crawld.settings import secrets
from crawld.settings.schema import DaemonSettings, parse_stored
from crawld.store import connection, folder, restores, scripts, sqlite, verify
from crawld.store.database import Database, storable
from crawld.store.errors import RESCUE
from crawld.store.reader import Reader

_DRAFT = ".unfinished"


def _tables() -> dict[str, tuple[tuple[str, ...], list[int]]]:
    """The tables that both databases have, with their columns and where the flags are among those."""
    found = {}
    for table, text in scripts.sqlite_tables().items():
        columns = scripts.columns(text)
        flags = [index for index, (_, kind) in enumerate(columns) if kind == "BOOLEAN"]
        found[table] = tuple(name for name, _ in columns), flags
    return found


def _batches(database: Database, table: str) -> Iterator[list[list[object]]]:
    columns, flags = _tables()[table]
    size = 20 if table in ("bodies", "manifests") else 500 if table == "answers" else 5000
    for rows in database.stream(table, columns, size):
        batch = [list(map(storable, row)) for row in rows]
        for row in batch:
            for index in flags:
                row[index] = bool(row[index])
        yield batch


def _digest(batch: list[list[object]]) -> int:
    """Digests add up, so the order of the rows does not matter."""
    encoded = map(msgspec.msgpack.encode, batch)
    return sum(int.from_bytes(hashlib.blake2b(row, digest_size=16).digest()) for row in encoded)


def _copy(source: Reader, target: Database) -> None:
    """Within a snapshot and a transaction. It reads each table back, and compares."""
    for table, (columns, _) in _tables().items():
        sent = 0
        for batch in _batches(source.db, table):
            target.insert(table, columns, batch)
            sent += _digest(batch)
        if sum(map(_digest, _batches(target, table))) != sent:
            raise StoreError(f"the copy of the table {table} differs from the original, so none was kept")
    target.change("set_last_seq", seq=source.last_seq())


class Copied(NamedTuple):
    sizes: dict[str, int]
    damaged_pages: list[str]  # they are as damaged in the copy, which is whole otherwise
    withheld: Sequence[str] = ()  # the secrets that a backup lacks, and that no config has


def _verified(copy: Database, state: Path) -> Copied:
    """`state` is the original's."""
    store = Reader(copy, state)
    if problem := next(verify.problems_of_the_whole(store), None):
        raise StoreError(f"the store is damaged ({problem}), so no copy was kept; {RESCUE}")
    return Copied(verify.sizes(store), list(verify.damaged_pages(store)))


def migrate(location: DaemonSettings, destination: DaemonSettings) -> Copied:
    """One transaction, so a migration that is cut off leaves nothing."""
    connection.require_local(location, "to move that, make a `crawld backup` and migrate the backup")
    with (
        Reader(sqlite.open_for_reading(location.state)) as source,
        closing(connection.connect(destination, writable=True)) as target,
        source.snapshot(),
        target.transaction(writing=True),
    ):
        if target.stored_format() is not None:
            raise StoreError(f"{target} holds a crawl already; name a database that has none")
        connection.create_in_postgres(target)
        _copy(source, target)
        target.change("delete_meta", name=restores.BIRTHMARK)  # its feed goes on
        # The first node cannot know how the last daemon ended, so each host waits its delay.
        now = target.now() - source.meta("clock_skew", 0.0)
        target.change("restart_host_delays", now=now)
        target.execute(f"ANALYZE {', '.join(_tables())}; RESET enable_hashjoin; RESET enable_seqscan")
        return _verified(target, location.state)


def back_up(location: DaemonSettings, into: Path) -> Copied:
    """Makes `into` a state folder that holds the store as it is now."""
    with Reader.open(location) as source, new_state(into, location.state) as draft:
        return _fill(source, location.state, draft)


@contextmanager
def new_state(into: Path, original: Path) -> Iterator[Path]:
    """A folder to make a store in, with the original's piped lists. It becomes `into` only when it is whole."""
    if into.exists() and (not into.is_dir() or any(not name.startswith(_DRAFT) for name in os.listdir(into))):
        raise UsageError(f"{into} is not an empty folder; name a new one")
    draft = into / _DRAFT
    shutil.rmtree(draft, ignore_errors=True)
    folder.make_folder(into, 0o750)
    folder.make_folder(draft, 0o750)
    try:
        _copy_lists(original, draft)  # first, because a list is deleted when the store has all of it
        yield draft
        folder.sync(draft / folder.DATABASE)
        for path in sorted(draft.iterdir(), key=lambda path: path.name == folder.DATABASE):
            path.rename(into / path.name)  # the store last, since it is what makes the folder a state
            folder.sync(into)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _copy_lists(state: Path, draft: Path) -> None:
    if (state / folder.SPOOL).is_dir():
        folder.make_folder(draft / folder.SPOOL)
        for path in (state / folder.SPOOL).iterdir():
            with suppress(FileNotFoundError):
                folder.sync(Path(shutil.copy(path, draft / folder.SPOOL)))
        folder.sync(draft / folder.SPOOL)


def _fill(source: Reader, state: Path, draft: Path) -> Copied:
    with closing(sqlite.open_for_writing(draft, lambda **_: None)) as target:
        if isinstance(source.db, sqlite.Sqlite):
            source.db.copy_to(target)
        else:
            with source.snapshot(), target.transaction(writing=True):
                _copy(source, target)
        # Restored, it gets a new id, so that outputs which have gone further are not taken for its own.
        # Its lineage stays, by which it still owns their folders.
        target.change("keep_lineage")
        target.change("forget_id")
        with target.transaction(writing=True):
            withheld = _withhold_secrets(target)
        with target.transaction(writing=False):
            return _verified(target, state)._replace(withheld=withheld)


def _withhold_secrets(backup: Database) -> list[str]:
    """Those that were given to commands, and the cookies of sessions."""
    withheld = []
    for job, name, *texts in backup.execute("SELECT id, name, settings, overrides FROM jobs"):
        before = [json.loads(text) for text in texts]
        settings, overrides = map(secrets.without_secrets, before)
        withheld += [f"{key} of {name}" for key, value in overrides.items() if value != before[1][key]]
        backup.update("jobs", ("id",), ("settings", "overrides"), [(job, json.dumps(settings), json.dumps(overrides))])
        if parse_stored(settings)[0].has_credentials:
            backup.change("delete_jars", job=job)
    return withheld
