import contextlib
import os
import sqlite3

import pytest

from crawld.errors import BusyError, StoreError
from crawld.model.records import Host
from crawld.model.tasks import RobotsFile
from crawld.store import sqlite, tables
from crawld.store.cache import RobotsCache
from crawld.store.folder import Lock
from crawld.store.writer import Writer
from tests.support.sites import page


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
    first.release()
    Lock(tmp_path).release()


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
    monkeypatch.setattr(sqlite, "MIGRATIONS", {sqlite.FORMAT: "CREATE TABLE newer (x);\nINSERT INTO newer VALUES (7)"})
    monkeypatch.setattr(sqlite, "FORMAT", sqlite.FORMAT + 1)
    with Writer.open(crawld.state) as store:
        assert (store.db.value("SELECT x FROM newer"), store.db.value("PRAGMA user_version")) == (7, sqlite.FORMAT)


def test_commits_are_synced(crawld, database):
    with Writer.open(crawld.state) as store:
        assert (store.db.value("PRAGMA journal_mode"), store.db.value("PRAGMA synchronous")) == ("wal", 2)


@pytest.mark.parametrize(
    ("sql", "problem"),
    [
        ("UPDATE tallies SET n = n + 1", "counter of ok URLs in run 1 says 31, not 30"),
        ("UPDATE bodies SET packed = (SELECT packed FROM bodies WHERE id = 2) WHERE id = 1", "does not match its hash"),
        ("UPDATE bodies SET packed = x'00' WHERE id = 1", "cannot be unpacked"),
        ("DELETE FROM bodies WHERE id = 1", "1 answers whose body is missing"),
    ],
)
def test_verify_finds_damage(crawld, database, sql, problem):
    assert crawld.problems() == []
    tamper(database, sql)
    assert problem in crawld.run("verify", status=1).stdout


def test_colliding_hashes_lose_no_url(crawld, site, monkeypatch):
    monkeypatch.setattr(tables, "fingerprint", lambda site, _: site << 32)
    expected = site.tree(60)
    crawld.crawl(site.url())
    assert crawld.pages() == expected and len(site.targets) == 60


def test_equal_bodies_are_stored_once(crawld, site):
    site.routes = dict.fromkeys(["/", "/a", "/b"], page("/a", "/b"))
    crawld.crawl(site.url())
    assert crawld.json("verify") == [{"ok": True, "problems": [], "urls": 3, "answers": 3, "bodies": 1}]


def test_a_timer_never_has_more_left_than_its_length(tmp_path):
    with Writer.open(tmp_path) as store, store.transaction():
        store.save_hosts([Host("set-back", due=9000, wait=30), Host("fine", due=1010, wait=30)])
        store.clamp_timers(1000)
        assert {name: host.due for name, host in store.hosts(["set-back", "fine"]).items()} == {
            "set-back": 1030,
            "fine": 1010,
        }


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
