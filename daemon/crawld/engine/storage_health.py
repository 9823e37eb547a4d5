"""What keeps the whole engine from writing: a disk that is full, or a database that is away."""

import shutil
from pathlib import Path

import structlog

from crawld.exceptions import StoreError
from crawld.model.times import spoken_size
from crawld.rules import politeness
from crawld.settings.schema import DaemonSettings
from crawld.store import folder
from crawld.store.reader import Reader

log = structlog.get_logger()

_LEAST_ROOM = 4 << 20
_RELAPSE_WITHIN = 60.0
_LONGEST_REJOIN_WAIT = 60.0


class StorageHealth:
    """Owns the present problem of the disk and of the store, in words."""

    def __init__(self, location: DaemonSettings, store: Reader) -> None:
        self.of_disk: str | None = None
        self.of_store: str | None = None
        self._store = store
        self._relapses = 0
        self._back_at = -_RELAPSE_WITHIN
        names = [folder.LOCK] if store.is_shared else [folder.LOCK, folder.DATABASE, f"{folder.DATABASE}-wal"]
        self._files = {path: _inode(path) for path in (location.state / name for name in names)}

    def require_state(self) -> None:
        """Files that are open can be written on after they are deleted, and all of that would be lost."""
        for path, inode in self._files.items():
            if inode and _inode(path) != inode:
                raise StoreError(f"{path} was deleted or replaced while crawld was running, so it has stopped")

    def check_disk(self, daemon: DaemonSettings) -> None:
        needed = max(daemon.min_free_space or 0, _LEAST_ROOM if self.of_disk else 0)
        free, held = shutil.disk_usage(daemon.state).free, 0
        if free < needed:
            held = self._store.shrink_log()
            free = shutil.disk_usage(daemon.state).free
        problem = None
        if free < needed:
            problem = f"only {spoken_size(free)} free in {daemon.state}, under {spoken_size(needed)}"
            if held:
                problem += f"; a command that reads the store and stands still holds {spoken_size(held)}"
        if problem and not self.of_disk:
            log.error("disk_low", detail=problem)
        elif self.of_disk and not problem:
            log.info("disk_ok")
        self.of_disk = problem

    def write_failed(self, cause: str) -> float:
        """Returns how long to wait before the next try, as does `store_away`."""
        log.error("write_failed", error=cause)
        self.of_disk = cause
        return 2.0

    def store_away(self, cause: str, now: float) -> float:
        is_new, self.of_store = self.of_store is None, cause
        if not is_new:
            return 1.0
        log.error("store_away", error=cause, hint="nothing is fetched until it is back")
        # A server that answers and cannot write, as on a full disk, must not make it fetch in a loop.
        self._relapses = self._relapses + 1 if now < self._back_at + _RELAPSE_WITHIN else 0
        return politeness.doubled(1, self._relapses - 1, _LONGEST_REJOIN_WAIT) if self._relapses else 0.0

    def store_back(self, now: float) -> None:
        self.of_store, self._back_at = None, now
        log.info("store_back")


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None
