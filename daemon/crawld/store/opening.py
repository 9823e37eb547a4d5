"""Opens the database that the settings name."""

from typing import TYPE_CHECKING

from crawld.errors import missing_extra
from crawld.settings.schema import DaemonSettings
from crawld.store import postgres_schema, sqlite
from crawld.store.database import Database

if TYPE_CHECKING:
    from crawld.store.postgres import Postgres


def connect(place: DaemonSettings, *, writable: bool) -> "Postgres":
    """To the PostgreSQL database, whether or not it holds a store."""
    try:
        from crawld.store.postgres import Postgres
    except ImportError:
        raise missing_extra("a store in PostgreSQL", "postgres") from None
    return Postgres(place.store_url, place.lease if writable else None)


def exists(place: DaemonSettings) -> bool:
    if place.store is None:
        return sqlite.exists(place.state)
    database = connect(place, writable=False)
    try:
        return postgres_schema.format_of(database) is not None
    finally:
        database.close()


def for_reading(place: DaemonSettings) -> Database:
    if place.store is None:
        return sqlite.open_for_reading(place.state)
    return postgres_schema.checked(connect(place, writable=False))


def for_writing(place: DaemonSettings) -> Database:
    """Creates the store, or brings it up to date."""
    if place.store is None:
        return sqlite.open_for_writing(place.state)
    return postgres_schema.prepared(connect(place, writable=True))
