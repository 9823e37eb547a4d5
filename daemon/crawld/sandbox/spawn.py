"""Starts children that outlive the signals which steer the daemon. `systemctl kill` sends those to all of a unit."""

import contextlib
import errno
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from typing import Any

_STEERING = {signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}
# It leads a process group, and ends that unless it reads a line. When crawld dies, it reads none.
_WATCHER = ("/bin/sh", "-c", 'trap "" HUP USR1 USR2 TERM; read _ || kill -KILL 0', "crawld")
_IGNORING = ("/bin/sh", "-c", 'trap "" HUP USR1 USR2; exec "$@"', "crawld")


def start(command: Sequence[str], *, process_group: int = 0, **options: Any) -> "subprocess.Popen[bytes]":
    """The child inherits them blocked. It has its own group, so that Ctrl-C reaches only the parent."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STEERING)
    try:
        return subprocess.Popen(command, process_group=process_group, **options)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def running_foreign(words: Sequence[str], **options: Any) -> Iterator[tuple["subprocess.Popen[bytes]", int]]:
    """Gives the process and its group, which ends if crawld dies meanwhile. Its words are passed on as they are.

    The program may unblock the signals, as shells do, so it gets them ignored.
    """
    if shutil.which(words[0]) is None:
        code = errno.EACCES if os.path.exists(words[0]) else errno.ENOENT
        raise OSError(code, os.strerror(code))
    watcher = start(_WATCHER, stdin=subprocess.PIPE)
    try:
        yield start([*_IGNORING, *words], process_group=watcher.pid, **options), watcher.pid
    finally:
        watcher.communicate(b"\n")  # what the program has left running on purpose goes on
