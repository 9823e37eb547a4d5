import contextlib
import os
import sqlite3

import pytest

from crawld.exceptions import BusyError, StoreError
from crawld.model.tasks import RobotsFile
from crawld.store.cache import RobotsCache
from crawld.store.folder import Lock
from tests.support.formats import invent_a_format

pytestmark = pytest.mark.sqlite_only


def tamper(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute(sql)


@pytest.fixture
def database(crawld, site):
    site.tree(30)
    crawld.crawl(site.url())
    return crawld.state / "crawld.db"


def test_a_second_writer_is_refused_with_the_first_ones_pid(tmp_path):
    first = Lock(tmp_path)
    with pytest.raises(BusyError, match=f"pid {os.getpid()}"):
        Lock(tmp_path)
    first.close()
    Lock(tmp_path).close()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: tamper(path, "PRAGMA user_version = 99"), "newer crawld"),
        (lambda path: path.write_bytes(b"not a database" * 100), "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: os.truncate(path, path.stat().st_size // 2), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-8192] + b"\xff" * 8192), "damaged"),
    ],
    ids=["newer", "garbage", "empty", "cut", "overwritten"],
)
def test_a_newer_or_damaged_store_is_refused_and_untouched(crawld, database, spoil, message):
    spoil(database)
    before = database.read_bytes()
    with pytest.raises(StoreError, match=message):
        crawld.crawl()
    assert database.read_bytes() == before


def test_an_older_format_is_migrated(crawld, database, monkeypatch):
    newer = invent_a_format(monkeypatch, "CREATE TABLE newer (x);\nINSERT INTO newer VALUES (7)")
    with crawld.writer() as store:
        assert (store.db.execute("SELECT x FROM newer"), store.db.stored_format()) == ([(7,)], newer)


def test_commits_are_synced(crawld, database):
    with crawld.writer() as store:
        assert store.db.execute("PRAGMA journal_mode") + store.db.execute("PRAGMA synchronous") == [("wal",), (2,)]


@pytest.mark.parametrize(
    "spoil",
    [lambda path: path.write_bytes(b"junk" * 999), lambda path: tamper(path, "UPDATE Cache SET mode = 4")],
    ids=["junk", "marked as a pickle"],
)
def test_a_damaged_cache_is_rebuilt(tmp_path, spoil):
    cache, file = RobotsCache(tmp_path / "cache"), RobotsFile([(False, "/x")])
    cache.put("key", file, 100)
    cache.close()
    spoil(tmp_path / "cache/cache.db")
    assert cache.get("key", 101) is None
    cache.put("key", file, 100)
    assert cache.get("key", 101) == (file, 1)
    assert cache.get("key", 100 + 86400) is None
