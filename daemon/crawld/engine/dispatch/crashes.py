"""What a start knows of how the last process ended, and what follows from that."""

from typing import Literal

from crawld.store.reader import Reader
from crawld.store.writer import Transaction

Stage = Literal["started", "sending", "working", "stopped"]

_FRUITLESS_STARTS = 2


class CrashGuard:
    """Owns the note in the store that says how far this process has come.

    After two crashes that came between sending and any progress, a page may be what kills the process.
    Then requests go out one at a time, and each is committed as an attempt beforehand.
    """

    def __init__(self, store: Reader, note: str) -> None:
        """`note` is its name in the store."""
        self._note = note
        last = store.meta(note, {"stage": "stopped", "barren": 0})
        self.was_unclean: bool = last["stage"] != "stopped"
        self._fruitless_starts: int = last["barren"] + (last["stage"] == "sending")
        self._careful_left = 0
        self._stage: Stage | None = None
        self._saved_stage: Stage | None = None
        self._saving: Stage | None = None

    def start(self, threads: int) -> None:
        self._stage = "started"
        self._careful_left = 2 * threads if self._fruitless_starts >= _FRUITLESS_STARTS else 0

    @property
    def is_careful(self) -> bool:
        return self._careful_left > 0

    def may_send(self) -> bool:
        """False until it is committed that this process has begun to send."""
        if self._stage == "started":
            self._stage = "sending"
        return self._saved_stage in ("sending", "working")

    def note_progress(self, results: int) -> None:
        """Before the transaction that commits them."""
        self._careful_left -= results
        if results:
            self._stage, self._fruitless_starts = "working", 0

    def stop(self) -> None:
        self._stage, self._fruitless_starts = "stopped", 0

    def save(self, tx: Transaction) -> None:
        self._saving = self._stage
        if self._stage == self._saved_stage:
            return
        if self._stage == "stopped":  # as with no note, and nodes' names come and go
            tx.drop_meta(self._note)
        else:
            tx.set_meta(self._note, {"stage": self._stage, "barren": self._fruitless_starts})

    def committed(self) -> None:
        self._saved_stage = self._saving
