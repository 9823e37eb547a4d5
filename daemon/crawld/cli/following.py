"""Follows the log for `--follow`. It reads the store itself, so it outlasts a restart of the daemon or database."""

import sys
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any

from crawld.cli import screen
from crawld.outputs.read_ahead import read_ahead
from crawld.settings.schema import DaemonSettings
from crawld.store.errors import AwayError
from crawld.store.reader import Reader

Read = Callable[[Reader, int | None], Iterator[dict[str, Any]]]  # the rows after a cursor, each with its `seq`

_RECONNECT_EVERY = 2.0
_FOLLOW_EVERY = 0.25


def _news(store: Reader, read: Read, since: int | None) -> Generator[dict[str, Any] | int, None, None]:
    """The rows, and then the seq to go on from."""
    with store.snapshot(settled=True):
        yield from read(store, since)
        yield max(store.settled_seq, since or 0)


def rows(location: DaemonSettings, read: Read, since: int | None, *, follows: bool = True) -> Iterator[dict[str, Any]]:
    while True:
        try:
            with Reader.open(location) as store:
                while True:
                    for row in read_ahead(_news(store, read, since), location):
                        if isinstance(row, int):
                            since = row
                        else:
                            yield row
                            since = since if since is None else row["seq"]
                    if not follows:
                        return
                    sys.stdout.flush()
                    time.sleep(_FOLLOW_EVERY)
        except AwayError as error:
            if since is None or not follows:
                raise
            screen.note(f"{error}; trying again")
            time.sleep(_RECONNECT_EVERY)
