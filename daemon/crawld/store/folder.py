"""The state folder and its lock, which admits one writer."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crawld.exceptions import BusyError, StoreError
from crawld.version import VERSION

DATABASE = "crawld.db"
LOCK = "lock"
SEARCH = "search"
PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700
SPOOL = "inputs"  # copies of seed lists that came through a pipe


def sync(path: Path) -> None:
    """Makes a file's content, or a folder's names, durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(path: Path, mode: int = 0o777) -> None:
    """Creates it and its parents so that they survive a power cut."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode, exist_ok=True)
        sync(path.parent)


def inherit_mode(draft: Path, file: Path, *, is_private: bool) -> None:
    """Gives a draft the mode and the group of the file that it is to replace. No private one is left open to all."""
    try:
        before = file.stat()
    except FileNotFoundError:
        if is_private:
            draft.chmod(PRIVATE_FILE)
        return
    with contextlib.suppress(PermissionError):
        os.chown(draft, -1, before.st_gid)
    is_exposed = is_private and before.st_mode & stat.S_IRWXO
    draft.chmod(PRIVATE_FILE if is_exposed else stat.S_IMODE(before.st_mode))


@contextlib.contextmanager
def search_lock(state: Path) -> Iterator[None]:
    """Processes take turns at writing the search index."""
    with (state / f"{SEARCH}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def discard_search_index(state: Path) -> None:
    """It keeps the text of deleted pages until it happens to merge their files. The next search builds it anew."""
    if (state / SEARCH).exists():
        with search_lock(state):
            shutil.rmtree(state / SEARCH, ignore_errors=True)


def hand_over(path: Path) -> None:
    """Gives what root made to the folder's owner, so that `sudo crawld add` does not lock the service out."""
    if os.geteuid() == 0:
        owner = path.parent.stat()
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


class Lock:
    """Held for as long as a process may write. The kernel frees it when that process dies."""

    def __init__(self, state: Path, socket: Path | None = None) -> None:
        path = state / LOCK
        try:
            make_folder(state, 0o750)
            self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o640)
            hand_over(path)
        except OSError as error:
            raise StoreError(f"cannot write to the state {state}: {error.strerror}") from None
        # A reader that asks who holds the lock holds it for a moment itself.
        patience = time.monotonic() + 0.3
        while not _try_lock(self._descriptor, fcntl.LOCK_EX):
            if time.monotonic() > patience:
                os.close(self._descriptor)
                pid = (holder(state) or {}).get("pid", "unknown")
                raise BusyError(f"the state {state} is in use by another crawld, pid {pid}")
            time.sleep(0.01)
        with contextlib.suppress(OSError):  # on a full disk the lock still holds
            note = json.dumps({"pid": os.getpid(), "socket": str(socket) if socket else None, "version": VERSION})
            os.ftruncate(self._descriptor, os.pwrite(self._descriptor, note.encode(), 0))

    def close(self) -> None:
        os.close(self._descriptor)


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def holder(state: Path) -> dict[str, Any] | None:
    """The writer's pid, socket and version, or None if there is no writer."""
    try:
        with (state / LOCK).open("rb") as file:
            return None if _try_lock(file.fileno(), fcntl.LOCK_SH) else dict(json.load(file))
    except OSError:
        return None
    except ValueError:
        return {}


def require_no_other_version(state: Path) -> None:
    """A daemon that was started before an upgrade has another format, and answers with other fields."""
    if (writer := holder(state)) and writer.get("version") != VERSION:
        raise BusyError(f"another version of crawld is running on {state}, as pid {writer['pid']}; restart it")


def spool(path: Path, into: Path) -> Path:
    """Copies a pipe ("-" is standard input) to a file named after its content, so that intake can resume."""
    make_folder(into)
    draft, digest = into / "draft", hashlib.sha256()
    with open(os.dup(0) if str(path) == "-" else path, "rb") as stream, draft.open("wb") as copy:
        while block := stream.read(1 << 20):
            digest.update(block)
            copy.write(block)
    sync(draft)
    spooled = draft.replace(into / f"stdin-{digest.hexdigest()[:16]}")
    sync(into)
    return spooled
