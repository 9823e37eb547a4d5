"""A job's running archive."""

import glob
import io
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import structlog

from crawld.engine.commands import MoveCursor
from crawld.exceptions import UnreadablePageError, cannot_write
from crawld.model.records import Cursor, Exchange, Job, LogEntry, Run
from crawld.outputs import lookup
from crawld.outputs.exports.archive import Archive, opening
from crawld.outputs.omissions import Omissions
from crawld.outputs.sinks.output import Borrow, Commit, Output, OutputContext, Setup, log_omissions
from crawld.store import folder as disk

log = structlog.get_logger()

_BATCH = 200
_BATCH_BYTES = 8 << 20
_MARK = ".crawld-warc"  # it stays when finished files are moved away, and goes with the folder


class Warc(Output):
    """A job's `warc`. The cursor holds the file's committed length, to which a restart cuts it back."""

    name = "warc"
    longest_step = 600.0

    def __init__(self, job: str, commit: Commit, root: Path, most_bytes: int) -> None:
        self._job = job
        self._commit = commit
        self._root = root
        self._most_bytes = most_bytes

    def step(self, borrow: Borrow) -> bool:
        omissions = Omissions()
        with borrow() as store, store.snapshot(settled=True):
            [job] = lookup.jobs(store, self._job, deleted_too=True)
            cursor = store.cursors(job.id).get(self.name) or Cursor(job.id, self.name)
            followed = cursor.seq
            entries = store.feed_with_copies(job, cursor.seq, _BATCH)
            prefix = f"{job.key}-{store.meta('id')[:8]}"
            has_revisits = bool(entries) and lookup.settings_of(job).keeps_exchanges
            is_lost = self._is_lost(cursor, prefix, entries, store.unfinished_run(job), has_revisits=has_revisits)
        if is_lost or "refill" in cursor.state:
            self._refill(borrow, job, cursor, prefix, from_the_start=is_lost)
            return True
        with borrow() as store, store.snapshot():
            responses = store.responses([entry.seq for entry in entries])
            rows = {row.id: row for row in store.urls({response.url for response in responses.values()})}
            records = io.BytesIO()
            archive = Archive(records)
            for entry in entries:
                if entry.run != entries[0].run or records.tell() >= min(_BATCH_BYTES, self._most_bytes):
                    break
                cursor.seq = entry.seq
                with omissions.skipping():
                    if entry.exchange:
                        archive.add_exchange(store, entry.url, entry.at, _exchange_of(entry))
                    elif entry.exchange is None and (response := responses.get(entry.seq)) and response.url in rows:
                        list(archive.add(store, rows[response.url], response))
        log_omissions(self._job, self, omissions)
        if not entries:
            return False
        if records.tell():
            committed = Cursor(job.id, self.name, followed, cursor.state)
            cursor.state = self._append(job, committed, prefix, entries[0].run, records.getvalue())
        self._commit(MoveCursor(self._job, cursor))
        return True

    def _is_lost(
        self, cursor: Cursor, prefix: str, entries: list[LogEntry], run: Run | None, *, has_revisits: bool
    ) -> bool:
        """Whether the folder is gone, or the file of a run that is not yet archived whole.

        Finished files may be moved away, but revisit records need the responses that they name.
        """
        state = cursor.state
        if not state.get("length"):
            return False
        if not (self._root / _MARK if state.get("is_marked") else self._root).exists():
            return True
        if has_revisits and not any(self._root.glob(f"{glob.escape(prefix)}*")):
            return True
        is_open = state["run"] in (run and run.number, entries and entries[0].run)
        return is_open and not self._has_its_file(state, prefix) and state["file"].startswith(prefix)

    def _has_its_file(self, state: dict[str, Any], prefix: str) -> bool:
        """One from before a restore has records that this store lacks."""
        path = self._root / state["file"]
        return bool(state["file"].startswith(prefix) and path.is_file() and path.stat().st_size >= state["length"])

    def _refill(self, borrow: Borrow, job: Job, cursor: Cursor, prefix: str, *, from_the_start: bool) -> None:
        """Archives some of the current copies and redirects anew, as far as the cursor has passed them."""
        if from_the_start:
            log.warning("warc_lost", job=self._job, folder=str(self._root), hint="the current pages are archived anew")
            cursor.state |= {"refill": 0, "file": "", "length": 0}
        omissions, records = Omissions(), io.BytesIO()
        archive = Archive(records)
        with borrow() as store, store.snapshot():
            rows, after = store.scan(job, "all", cursor.state["refill"], _BATCH)
            for row in rows:
                response = store.response(row.version or (row.response if row.outcome == "redirect" else None))
                if response and response.seq <= cursor.seq:
                    with omissions.skipping():
                        list(archive.add(store, row, response))
                if records.tell() >= min(_BATCH_BYTES, self._most_bytes):
                    after = row.id
                    break
        log_omissions(self._job, self, omissions)
        if records.tell():
            cursor.state = self._append(job, cursor, prefix, job.last_run, records.getvalue())
        cursor.state["refill"] = after
        if after is None:
            del cursor.state["refill"]
        self._commit(MoveCursor(self._job, cursor))

    def _append(self, job: Job, cursor: Cursor, prefix: str, run: int, records: bytes) -> dict[str, Any]:
        """`cursor` is the committed one. Returns its next state."""
        try:
            return self._write(cursor, prefix, run, records, is_private=lookup.is_private(job))
        except OSError as error:
            raise cannot_write(self._root, error) from None

    def _write(self, cursor: Cursor, prefix: str, run: int, records: bytes, *, is_private: bool) -> dict[str, Any]:
        state: dict[str, Any] = {"file": "", "length": 0, "number": 0, "run": 0} | cursor.state
        path = self._root / state["file"]
        if is_there := self._has_its_file(state, prefix):  # finished files may be moved away
            os.truncate(path, state["length"])
        if not is_there or state["run"] != run or state["length"] >= self._most_bytes:
            # The name commits first, so that the file is known even if a crash leaves it torn.
            disk.make_folder(self._root, disk.PRIVATE_FOLDER if is_private else 0o777)
            (self._root / _MARK).touch(disk.PRIVATE_FILE)
            state["is_marked"] = True
            while not state["file"].startswith(prefix) or (self._root / state["file"]).exists() or state["length"]:
                state |= {"number": state["number"] + 1, "length": 0, "run": run}
                state["file"] = f"{prefix}-{state['number']:05}-run{run}.warc.gz"
            self._commit(MoveCursor(self._job, Cursor(cursor.job, cursor.name, cursor.seq, dict(state))))
            path = self._root / state["file"]
        start = b"" if state["length"] else opening(path.name)
        path.touch(disk.PRIVATE_FILE if is_private else 0o666)
        with path.open("ab") as file:
            file.write(start + records)
            state["length"] = file.tell()
        disk.sync(path)
        disk.sync(self._root)
        return state


def _exchange_of(entry: LogEntry) -> Exchange:
    try:
        return msgspec.msgpack.decode(entry.exchange or b"", type=Exchange)
    except msgspec.DecodeError:
        raise UnreadablePageError(f"the stored response of {entry.url} is damaged") from None


def wanted(context: OutputContext) -> Iterator[Setup]:
    job, size = context.job, context.job.settings.warc_size
    if job.writes_files and (folder := job.settings.warc):
        yield Setup(Warc.name, (folder, size), partial(Warc, job.name, context.commit, folder, size))
