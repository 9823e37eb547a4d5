"""Opens the database that the settings name."""

import contextlib
from typing import TYPE_CHECKING

from crawld.errors import UsageError, missing_extra
from crawld.settings.schema import DaemonSettings
from crawld.store import folder, postgres_schema, sqlite
from crawld.store.database import Database

if TYPE_CHECKING:
    from types import ModuleType

    from crawld.store.postgres import Postgres

_ELSEWHERE = "store-in-postgresql"  # a file in the state, with the database's name


def _driver() -> "ModuleType":
    try:
        from crawld.store import postgres
    except ImportError:
        raise missing_extra("a store in PostgreSQL", "postgres") from None
    return postgres


def database_name(place: DaemonSettings) -> str | None:
    """The URL without its credentials, or None for SQLite."""
    return _driver().name_of(place.store_url) if place.store else None


def connect(place: DaemonSettings, *, writable: bool) -> "Postgres":
    """To the PostgreSQL database, whether or not it holds a store."""
    database: Postgres = _driver().Postgres(place.store_url, place.lease if writable else None)
    return database


def require_local(place: DaemonSettings, advice: str = "name it with --config or --set store=URL") -> None:
    """A command that lacks the `store` setting must not go on with the SQLite file that was left behind."""
    try:
        name = (place.state / _ELSEWHERE).read_text(errors="replace").strip()
    except OSError:
        return
    raise UsageError(
        f"the state {place.state} has its store in {name}; {advice}. To use SQLite, delete its file {_ELSEWHERE}"
    )


def exists(place: DaemonSettings) -> bool:
    if place.store is None:
        require_local(place)
        return sqlite.exists(place.state)
    with contextlib.closing(connect(place, writable=False)) as database:
        return postgres_schema.format_of(database) is not None


def for_reading(place: DaemonSettings) -> Database:
    if place.store is None:
        require_local(place)
        return sqlite.open_for_reading(place.state)
    return postgres_schema.checked(connect(place, writable=False))


def for_writing(place: DaemonSettings) -> Database:
    """Creates the store, or brings it up to date. The caller holds the state's lock."""
    if place.store is None:
        require_local(place)
        return sqlite.open_for_writing(place.state)
    database = postgres_schema.prepared(connect(place, writable=True))
    with contextlib.suppress(OSError):  # a full disk here need not stop the crawl
        (place.state / _ELSEWHERE).write_text(f"{database}\n")
        folder.hand_over(place.state / _ELSEWHERE)
    return database
