"""How a store can fail, whatever its database."""

from crawld.exceptions import StoreError

RESCUE = "`crawld rescue DIR` copies all that can be read into a new state"


class DiskError(StoreError):
    """A write failed, as on a full disk. Nothing of its transaction was kept."""


class DamageError(StoreError):
    """The store cannot be trusted as a whole."""

    def __init__(self, store: object, detail: str) -> None:
        super().__init__(f"the store {store} is damaged ({detail}); {RESCUE}")


class AwayError(StoreError):
    """The database server cannot be used just now, or no longer knows this node."""


class ConflictError(AwayError):
    """Another writer has changed the same thing meanwhile. Nothing was kept, and a new try may succeed."""


class NeedsExclusiveError(ConflictError):
    """A transaction has come to something that its lock mode does not allow."""

    def __init__(self) -> None:
        super().__init__("a transaction needs the store to itself")
