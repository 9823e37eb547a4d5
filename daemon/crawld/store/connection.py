"""Opens the database that the settings name."""

import contextlib
from collections.abc import Iterator
from types import ModuleType

from crawld.exceptions import StoreError, UsageError, missing_extra
from crawld.settings.schema import DaemonSettings
from crawld.store import folder, formats, sqlite
from crawld.store.database import Database

_ELSEWHERE = "store-in-postgresql"  # a file in the state, with the database's name


def _driver() -> ModuleType:
    try:
        from crawld.store import postgres
    except ImportError:
        raise missing_extra("a store in PostgreSQL", "postgres") from None
    return postgres


def database_name(location: DaemonSettings) -> str | None:
    """The URL without its credentials, or None for SQLite."""
    return _driver().name_of(location.store_url) if location.store else None


def connect(location: DaemonSettings, *, writable: bool) -> Database:
    """To the PostgreSQL database, whether or not it holds a store."""
    database: Database = _driver().Postgres(location.store_url, location.lease if writable else None)
    return database


def require_local(location: DaemonSettings, advice: str = "name it with --config or --set store=URL") -> None:
    """A command that lacks the `store` setting must not go on with the SQLite file that was left behind."""
    try:
        name = (location.state / _ELSEWHERE).read_text(errors="replace").strip()
    except OSError:
        return
    raise UsageError(
        f"the state {location.state} has its store in {name}; {advice}. To use SQLite, delete its file {_ELSEWHERE}"
    )


def exists(location: DaemonSettings) -> bool:
    if location.store is None:
        require_local(location)
        return sqlite.exists(location.state)
    with contextlib.closing(connect(location, writable=False)) as database:
        return database.stored_format() is not None


def require_usable(location: DaemonSettings) -> None:
    """Of a store in PostgreSQL: it must answer, and keep a session for each connection."""
    _driver().require_sessions(location.store_url)
    exists(location)


def for_reading(location: DaemonSettings) -> Database:
    """A store of an older format is upgraded first."""
    if location.store is None:
        require_local(location)
        return sqlite.open_for_reading(location.state)
    with _closed_on_error(connect(location, writable=False)) as database:
        if database.stored_format() is None:
            raise StoreError(f"there is no crawl in {database}; start one, or bring one with `crawld migrate`")
        if formats.require_known(database) < formats.FORMAT:
            _postgres_for_writing(location, formats.tell_on_stderr).close()
    return database


def for_writing(location: DaemonSettings, progress: formats.Progress) -> Database:
    """Creates the store, or brings it up to date. The caller holds the state's lock."""
    if location.store is None:
        require_local(location)
        return sqlite.open_for_writing(location.state, progress)
    database = _postgres_for_writing(location, progress)
    with contextlib.suppress(OSError):  # a full disk here need not stop the crawl
        (location.state / _ELSEWHERE).write_text(f"{database}\n")
        folder.hand_over(location.state / _ELSEWHERE)
    return database


def _postgres_for_writing(location: DaemonSettings, progress: formats.Progress) -> Database:
    _driver().require_sessions(location.store_url)
    with _closed_on_error(connect(location, writable=True)) as database, database.transaction(writing=True):
        if database.stored_format() is None:
            create_in_postgres(database)
        elif formats.require_known(database) < formats.FORMAT:
            if name := database.value("living_node", locks=_driver().NODE_LOCKS):
                raise StoreError(f"the store {database} needs an upgrade; first stop the older nodes, such as {name}")
            formats.upgrade(database, progress)
    return database


def create_in_postgres(database: Database) -> None:
    """Within a transaction."""
    [(encoding,)] = database.execute("SHOW server_encoding")
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise StoreError(f"the database {database} has the encoding {encoding}; create one with UTF8")
    if not database.value("has_schema"):
        database.execute("CREATE SCHEMA crawld")
    formats.create(database)


@contextlib.contextmanager
def _closed_on_error(database: Database) -> Iterator[Database]:
    try:
        yield database
    except StoreError:
        database.close()
        raise
