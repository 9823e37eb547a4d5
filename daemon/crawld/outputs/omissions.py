"""The pages that a command had to leave out, whole or in part. It does the rest, and then fails."""

from collections.abc import Iterator
from contextlib import contextmanager

from crawld.exceptions import UnreadablePageError
from crawld.model.times import counted

_NAMED = 100


class Omissions:
    """Owns their number, and why the first of them were left out."""

    def __init__(self) -> None:
        self.count = 0
        self.reasons: list[str] = []

    def add(self, reason: str, pages: int = 1) -> None:
        self.count += pages
        if len(self.reasons) < _NAMED:
            self.reasons.append(reason)

    @contextmanager
    def skipping(self) -> Iterator[None]:
        """Ends the block at a page that cannot be read."""
        try:
            yield
        except UnreadablePageError as error:
            self.add(str(error))

    def raise_if_any(self) -> None:
        if self.count:
            first = f"left out what could not be read of {counted(self.count, 'page')}, and did the rest:"
            more = ["and more"] if len(self.reasons) == _NAMED else []
            raise UnreadablePageError("\n  ".join([first, *self.reasons, *more]))
