"""Notices that the store is a copy which has taken the original's place, so that no seq is given out twice."""

from contextlib import suppress
from pathlib import Path

from crawld.model.records import FeedGap
from crawld.store import folder
from crawld.store.writer import Transaction

BIRTHMARK = "birthmark"
_SEQS_A_SECOND = 100_000  # more than any store gives out, and JavaScript can still count them


def notice(tx: Transaction, state: Path, now: float) -> None:
    """The original may have gone on after the copy was made. A reader that has followed it must start over.

    So the seqs leap past all that it can have given out, and the cursors between are refused. A store that was
    only moved has no reader there.
    """
    birthmark = tx.db.value("birthmark") if tx.db.is_shared else _of_the_files(state)
    is_a_backup = tx.meta("id") is None and tx.meta("lineage") is not None
    if is_a_backup or tx.meta(BIRTHMARK, birthmark) != birthmark:
        last = tx.last_seq()
        first = max(int(now * _SEQS_A_SECOND), last)
        tx.db.change("set_last_seq", seq=first)
        tx.add_feed_gap(FeedGap(last, first, None))
    tx.set_meta(BIRTHMARK, birthmark if tx.db.is_shared else _renewed(state))


def _of_the_files(state: Path) -> list[int]:
    """A copy that is moved in has another inode. One that is written over the files leaves the mark out of step."""
    mark = state / BIRTHMARK
    return [(state / folder.DATABASE).stat().st_ino, mark.stat().st_ctime_ns if mark.exists() else 0]


def _renewed(state: Path) -> list[int]:
    with suppress(OSError):  # as on a full disk
        (state / BIRTHMARK).unlink(missing_ok=True)
        (state / BIRTHMARK).touch()
    return _of_the_files(state)
