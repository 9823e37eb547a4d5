"""The folder for Chromium's profile and temporary files, which no kill leaves behind for long."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

_PREFIX = "crawld-browser-"


def create() -> Path:
    """It is locked for as long as this process lives. Those of dead processes are deleted."""
    for old in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if not old.is_symlink() and old.stat().st_uid == os.geteuid():
                _delete_if_unlocked(old)
    # It gets its name when it has its lock, so that no other process takes it for dead.
    draft = Path(tempfile.mkdtemp(prefix="crawld-"))
    fcntl.flock(os.open(draft, os.O_RDONLY), fcntl.LOCK_EX)
    return draft.rename(draft.with_name(draft.name.replace("crawld-", _PREFIX, 1)))


def _delete_if_unlocked(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder)
    finally:
        os.close(descriptor)
