"""robots.txt files between restarts. Whatever is here may be lost, so no fault of it is fatal."""

import contextlib
import shutil
import sqlite3
from pathlib import Path
from typing import Any

import diskcache
import msgspec

from crawld.model.tasks import RobotsFile

LIFETIME = 24 * 3600.0

_FAULTS = (sqlite3.Error, OSError, ValueError, TypeError, diskcache.Timeout, msgspec.DecodeError)


class _BytesOnly(diskcache.Disk):  # type: ignore[misc]
    """Never unpickles, whatever a row claims to be."""

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> bytes:
        if mode != diskcache.core.MODE_RAW:
            raise ValueError("not plain bytes")
        return bytes(value)


class RobotsCache:
    """For one thread, since two writing connections could corrupt its SQLite file."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._cache: Any = None

    def get(self, key: str, now: float) -> tuple[RobotsFile, float] | None:
        """The file and its age, unless it is too old."""
        try:
            if (data := self._opened().get(key)) is None:
                return None
            stored_at, file = msgspec.msgpack.decode(data, type=tuple[float, RobotsFile])
        except _FAULTS:
            self._discard()
            return None
        return (file, now - stored_at) if 0 <= now - stored_at < LIFETIME else None

    def put(self, key: str, file: RobotsFile, now: float) -> None:
        try:
            self._opened().set(key, msgspec.msgpack.encode((now, file)), expire=LIFETIME)
        except _FAULTS:
            self._discard()

    def close(self) -> None:
        if self._cache is not None:
            with contextlib.suppress(*_FAULTS):
                self._cache.close()
        self._cache = None

    def _opened(self) -> Any:
        if self._cache is None:
            self._folder.mkdir(0o700, exist_ok=True)
            self._cache = diskcache.Cache(
                self._folder,
                timeout=1,
                disk=_BytesOnly,
                size_limit=128 << 20,
                disk_min_file_size=1 << 30,  # separate files would not be synced
                sqlite_cache_size=512,
                sqlite_mmap_size=0,
            )
        return self._cache

    def _discard(self) -> None:
        self.close()
        shutil.rmtree(self._folder, ignore_errors=True)
