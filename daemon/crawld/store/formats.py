"""Creates a store's tables, and brings those of an older format up to date."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator

from crawld.exceptions import StoreError
from crawld.store import scripts
from crawld.store.database import Database
from crawld.store.errors import RESCUE, DamageError

FORMAT = 3

_TELL_EVERY = 3.0

Progress = Callable[..., None]  # takes the facts of a step that is under way, by keyword


def _run(database: Database, text: str | None) -> None:
    assert text
    for statement in scripts.statements(text):
        database.execute(statement)


def create(database: Database) -> None:
    """Within a transaction."""
    _run(database, scripts.script(database.dialect, "schema"))
    database.set_format(FORMAT)


def require_known(database: Database) -> int:
    found = database.stored_format() or 0
    if found < 1:
        raise DamageError(database, "it does not say which format it has")
    if found > FORMAT:
        raise StoreError(
            f"the store {database} has format {found}, from a newer crawld; this one reads up to {FORMAT}. "
            f"If no newer crawld has used it, it is damaged, and {RESCUE}"
        )
    return found


def tell_on_stderr(*, step: str, doing: str, seconds: int, **_: object) -> None:
    print(f"crawld: upgrading the store, step {step}: {doing} ({seconds} s)", file=sys.stderr)


def upgrade(database: Database, progress: Progress) -> None:
    """Within one transaction, so a kill at any point leaves the old format whole."""
    for found in range(require_known(database), FORMAT):
        steps = scripts.named_parts(scripts.script(database.dialect, f"format_{found}_to_{found + 1}") or "")
        facts: dict[str, object] = {"to_format": found + 1, "step": f"0 of {len(steps)}", "doing": "starting"}
        with _telling(progress, facts):
            for number, (name, text) in enumerate(steps.items(), 1):
                facts.update(step=f"{number} of {len(steps)}", doing=name.replace("_", " "))
                _run(database, text)
        database.set_format(found + 1)


@contextlib.contextmanager
def _telling(progress: Progress, facts: dict[str, object]) -> Iterator[None]:
    """From a thread, since one statement can take a minute."""
    started, ended = time.monotonic(), threading.Event()

    def tell() -> None:
        while not ended.wait(_TELL_EVERY):
            progress(**facts, seconds=round(time.monotonic() - started))

    threading.Thread(target=tell, name="upgrade", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
