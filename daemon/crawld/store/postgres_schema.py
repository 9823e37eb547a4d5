"""Creates, checks and upgrades the store's tables in PostgreSQL."""

import re
from typing import TYPE_CHECKING

from crawld.errors import StoreError
from crawld.store import database as common

if TYPE_CHECKING:
    from crawld.store.postgres import Postgres

# MIGRATIONS[n] is the script that turns format n into format n + 1.
MIGRATIONS: dict[int, str] = {
    1: common.script("format_1_to_2.sql")
    + "CREATE INDEX urls_ready ON urls (job, site, attempts, depth, id) WHERE outcome = 'queued' AND due IS NULL"
}

# "C" sorts as SQLite does, and no upgrade of the server's locales changes it.
_TYPES = {"INTEGER": "BIGINT", "REAL": "FLOAT8", "BLOB": "BYTEA", "TEXT": 'TEXT COLLATE "C"', "WITHOUT ROWID": ""}


def _typed(script: str) -> str:
    return re.sub("|".join(_TYPES), lambda word: _TYPES[word[0]], script)


def format_of(database: "Postgres") -> int | None:
    """None if there is no store."""
    if not database.value("SELECT 1 FROM pg_tables WHERE schemaname = 'crawld' AND tablename = 'format'"):
        return None
    return int(database.value("SELECT number FROM format"))


def create(database: "Postgres") -> None:
    """Within a transaction."""
    if (encoding := database.value("SHOW server_encoding")) not in ("UTF8", "SQL_ASCII"):
        raise StoreError(f"the database {database} has the encoding {encoding}; create one with UTF8")
    if not database.value("SELECT 1 FROM pg_namespace WHERE nspname = 'crawld'"):
        database.run_script("CREATE SCHEMA crawld")
    database.run_script(_typed(common.script("schema.sql")))
    database.run_script(common.script("postgres.sql"))
    database.change("INSERT INTO format VALUES (?)", common.FORMAT)


def checked(database: "Postgres") -> "Postgres":
    try:
        if (found := format_of(database)) is None:
            raise StoreError(f"there is no crawl in {database}; start one, or bring one with `crawld migrate`")
        views = common.views_of(found, "crawld")
        common.require_format(database, found, found if views else common.FORMAT)
        if views:
            database.run_script(views)
    except StoreError:
        database.close()
        raise
    return database


def prepared(database: "Postgres") -> "Postgres":
    try:
        with database.transaction(writing=True):
            if (found := format_of(database)) is None:
                create(database)
            elif found != common.FORMAT:
                common.require_format(database, found, 1)
                _upgrade(database, found)
    except StoreError:
        database.close()
        raise
    return database


def _upgrade(database: "Postgres", found: int) -> None:
    if name := database.value("SELECT name FROM nodes WHERE expires > clock_timestamp() LIMIT 1"):
        raise StoreError(f"the store {database} needs an upgrade; first stop the older nodes, such as {name}")
    for version in range(found, common.FORMAT):
        database.run_script(_typed(MIGRATIONS[version]))
    database.change("UPDATE format SET number = ?", common.FORMAT)
