"""The two databases' schemas and queries agree with each other and with the records."""

import contextlib
import re
import sqlite3

import psycopg
import pytest

from crawld.store import postgres as driver
from crawld.store import scripts, tables
from tests.support.running import Crawld

pytestmark = pytest.mark.sqlite_only

_KINDS = {"INTEGER": "bigint", "REAL": "double precision", "TEXT": "text", "BLOB": "bytea", "BOOLEAN": "boolean"}
_FOR_BACKUPS = {"forget_id", "keep_lineage"}  # which are always SQLite files
_FOR_RESCUES = set(scripts.named_parts(scripts.script("sqlite", "rescue")))
_CLUSTER_TABLES, _CLUSTER_COLUMNS = {"nodes", "news", "format"}, {"node", "leased_for", "wanted_by", "wanted_until"}
_IN_PARTS = {("counters", "part"), ("run_counts", "part")}


@pytest.fixture
def on_sqlite(crawld):
    crawld.post("prune")
    with contextlib.closing(sqlite3.connect(crawld.state / "crawld.db")) as connection:
        connection.create_function("unhex", 1, bytes.fromhex)
        yield connection


@pytest.fixture
def on_postgres(postgres, tmp_path):
    other = Crawld(tmp_path / "other", postgres.new_database())
    other.post("prune")
    with psycopg.connect(other.store, autocommit=True, options="-c search_path=crawld") as connection:
        yield connection


def columns_in_sqlite(connection):
    query = "SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    return {(table, column): _KINDS[kind] for table, column, kind in connection.execute(query)}


def test_both_have_the_same_tables_and_columns(on_sqlite, on_postgres):
    query = "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = 'crawld'"
    shared = {
        (table, column): kind
        for table, column, kind in on_postgres.execute(query)
        if table not in _CLUSTER_TABLES and not (table == "hosts" and column in _CLUSTER_COLUMNS)
    }
    assert shared == columns_in_sqlite(on_sqlite) | dict.fromkeys(_IN_PARTS, "bigint")


def test_each_index_of_sqlites_is_in_postgresql(on_sqlite, on_postgres):
    named = {name for (name,) in on_sqlite.execute("SELECT name FROM sqlite_master WHERE type = 'index' AND sql != ''")}
    assert named and named <= {name for (name,) in on_postgres.execute("SELECT indexname FROM pg_indexes")}


def test_each_field_of_a_record_has_its_column(on_sqlite):
    assert {(table.name, field) for table in tables.ALL for field in table.fields} <= columns_in_sqlite(
        on_sqlite
    ).keys()


def test_each_query_is_known_to_both_and_takes_the_same_parameters():
    def parameters(dialect):
        return {name: set(re.findall(r"(?<!:):([a-z_]+)", sql)) for name, sql in scripts.queries(dialect).items()}

    ours, theirs = parameters("sqlite"), parameters("postgres")
    assert {name for name in ours if ours[name] != theirs.get(name)} == _FOR_BACKUPS | _FOR_RESCUES


def test_each_query_compiles(on_sqlite, on_postgres):
    for sql in scripts.queries("sqlite").values():
        assert on_sqlite.execute(f"EXPLAIN {sql}", dict.fromkeys(re.findall(r":([a-z_]+)", sql))).fetchall()
    for name in scripts.queries("postgres"):
        error = on_postgres.pgconn.prepare(b"", driver.numbered(name)[0]).error_message
        assert not error or b"could not determine data type" in error, (name, error)
