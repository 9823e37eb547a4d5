"""Damage stays local, and a rescue saves the rest."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import crawld as api
from tests.support import flips
from tests.support.nights import NOT_MODIFIED, article, fill
from tests.support.running import Crawld, wait_for

pytestmark = pytest.mark.sqlite_only


def spoil(crawld, url, table, column, change):
    key = {"bodies": "id = (SELECT body FROM answers WHERE seq = ?)", "answers": "seq = ?"}[table]
    with contextlib.closing(sqlite3.connect(crawld.state / "crawld.db")) as store, store:
        [version] = store.execute("SELECT version FROM urls WHERE url = ?", [url]).fetchone()
        [value] = store.execute(f"SELECT {column} FROM {table} WHERE {key}", [version]).fetchone()
        store.execute(f"UPDATE {table} SET {column} = ? WHERE {key}", [change(value), version])


def flipped(data):
    return data[:-20] + bytes([data[-20] ^ 1]) + data[-19:]


@pytest.fixture
def crawled(crawld, site):
    """Six pages that answer 304 to a recrawl."""
    expected = fill(site, 6, ETag="1")
    for path, whole in site.routes.items():
        site.routes[path] = lambda r, whole=whole: NOT_MODIFIED if "if-none-match" in r.headers else whole
    crawld.crawl(site.url())
    return expected


@pytest.mark.parametrize(
    ("table", "column", "change"),
    [
        ("bodies", "compressed", flipped),
        ("bodies", "compressed", lambda data: data[:9]),
        ("answers", "encoding", lambda _: "utf-9"),
        ("answers", "title", str.upper),
        ("answers", "links", flipped),
    ],
)
def test_a_damaged_page_is_named_skipped_and_fetched_again(crawld, site, crawled, table, column, change):
    good, url = crawld.rows("url", "html", "links"), site.url("/1")
    spoil(crawld, url, table, column, change)
    done = crawld.run("export", "--fields=url,html,links", status=1)
    assert list(map(json.loads, done.stdout.splitlines())) == [row for row in good if row["url"] != url]
    assert f"{url} is damaged" in done.stderr and "the next run fetches it again" in done.stderr
    assert crawld.recrawl() == {}
    assert crawld.rows("url", "html", "links") == good and crawld.problems() == []


def test_each_reader_does_the_rest(crawld, site, crawled):
    url = site.url("/1")
    spoil(crawld, url, "bodies", "compressed", flipped)
    assert url in crawld.run("export", "--format=files", "-o", "files", status=1).stderr
    assert crawld.mirrored("files").keys() == crawled - {url}
    (crawld.folder / "warc").mkdir()
    crawld.run("export", "-o", "warc/all.warc.gz", status=1)
    assert set(crawld.archived("warc")) == crawled - {url}
    assert crawld.run("show", url, status=1).stdout == ""
    assert "crawld rescue" in crawld.run("verify", status=1).stdout
    assert url in crawld.run("backup", "copy", status=1).stderr and (crawld.folder / "copy/crawld.db").exists()
    taken = []
    with pytest.raises(api.CrawldError, match="left out what could not be read of 1 page"):
        taken.extend(api.pages(state=crawld.state, fields=["url", "text"]))
    assert len(taken) == 5


def test_an_output_passes_over_a_damaged_page_and_gets_it_with_the_next_run(crawld, site, crawled):
    spoil(crawld, site.url("/1"), "bodies", "compressed", flipped)
    outputs = {"output": str(crawld.folder / "files"), "warc": str(crawld.folder / "warc")}
    assert crawld.crawl(**outputs)["output_errors"] == {} and len(crawld.mirrored("files")) == 5
    crawld.recrawl()
    assert crawld.mirrored("files").keys() == set(crawld.archived("warc")) == crawled


def test_damaged_links_are_noticed_by_the_crawl_itself(crawld, site, crawled):
    spoil(crawld, site.url(), "answers", "links", flipped)
    assert crawld.crawl(recrawl=True)["ok"] == 6 and crawld.problems() == []


def checkpoint(crawld):
    """An output's reader may close last and leave the write-ahead log behind, whose pages would fix the damage."""
    with contextlib.closing(sqlite3.connect(crawld.state / "crawld.db")) as store:
        wait_for(lambda: store.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0)


def root_page(crawld, name):
    with contextlib.closing(sqlite3.connect(crawld.state / "crawld.db")) as store:
        return store.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [name]).fetchone()[0]


@pytest.mark.parametrize(
    "name",
    [None, "urls", "urls_by_fingerprint", "answers", "bodies", "jobs", "sites", "roots", "series", "runs", "meta"],
)
def test_a_store_that_has_lost_a_whole_page_is_rescued(crawld, site, name):
    expected = fill(site, 90)
    crawld.crawl(site.url(), output=str(crawld.folder / "files"))
    good = crawld.mirrored("files")
    checkpoint(crawld)
    number = root_page(crawld, name) if name else 1
    with (crawld.state / "crawld.db").open("r+b") as file:
        file.seek((number - 1) * 4096)
        file.write(bytes(4096))
    before = (crawld.state / "crawld.db").read_bytes()
    assert "crawld rescue DIR`" in crawld.run("crawl", status=1).stderr
    [response] = crawld.json("rescue", "new")
    assert (crawld.state / "crawld.db").read_bytes() == before and response["lost_pages"] == 0
    shutil.rmtree(crawld.state)
    (crawld.folder / "new").rename(crawld.state)
    assert crawld.problems() == [] and crawld.pages() == expected
    site.routes["/new"], site.routes["/89"] = article("New", "New."), article("On it", "More.", ["/new"])
    assert crawld.recrawl(output=str(crawld.folder / "files")) == {"/89": "changed", "/new": "new"}
    assert crawld.mirrored("files").keys() == good.keys() | {site.url("/new")}


def test_a_rescue_says_what_was_lost_and_queues_it(crawld, site, crawled):
    spoil(crawld, site.url("/1"), "bodies", "compressed", flipped)
    assert f"Lost the copies of 1 page, and queued them:\n  {site.url('/1')}\n" in crawld.run("rescue", "new").stdout
    assert "not an empty folder" in crawld.run("rescue", "new", status=2).stderr
    crawld.state, site.log[:] = crawld.folder / "new", []
    assert crawld.crawl()["ok"] == 6 and site.targets == ["/1"]


def test_a_rescue_takes_what_only_the_write_ahead_log_has(crawld, site):
    expected = fill(site, 20)
    with crawld.prepared(site.url()) as daemon:
        daemon.crawl(None)
        assert "stop it first" in crawld.run("rescue", "new", status=1).stderr
        shutil.copytree(crawld.state, crawld.folder / "crashed", ignore=shutil.ignore_patterns("*.sock"))
    assert "Nothing was lost" in crawld.run("rescue", "new", "--state=crashed").stdout
    crawld.state = crawld.folder / "new"
    assert crawld.pages() == expected


def test_a_store_of_format_1_is_rescued(crawld):
    crawld.state.mkdir()
    shutil.copy(Path(__file__).with_name("format_1") / "crawld.db", crawld.state)
    fields = ("job", "url", "html", "links", "outcome", "seq")
    good = crawld.rows(*fields, everything=True)
    assert "Nothing was lost" in crawld.run("rescue", "new").stdout
    crawld.state = crawld.folder / "new"
    assert crawld.rows(*fields, everything=True) == good


def test_a_store_in_postgresql_is_fixed_and_rescued(postgres, site, tmp_path):
    crawld, expected = Crawld(tmp_path, postgres.new_database()), fill(site, 6)
    crawld.crawl(site.url())
    postgres.sql("UPDATE bodies SET compressed = 'x' WHERE id = 1", crawld.store)
    assert crawld.json("rescue", "new")[0]["lost_urls"] == [site.url()]
    crawld.run("export", "--fields=text", status=1)
    assert crawld.recrawl() == {} and crawld.problems() == [] and crawld.pages() == expected


@pytest.mark.slow
def test_flipped_bytes(tmp_path, site):
    assert flips.campaign(tmp_path, site, range(60))["flips"] == 60


@pytest.mark.parametrize("has_log", [False, True])
def test_a_read_only_backup_can_be_read(crawld, site, has_log):
    fill(site, 3)
    backup = crawld.folder / "backup"
    with crawld.prepared(site.url()) as daemon:
        daemon.crawl(None)
        if has_log:
            shutil.copytree(crawld.state, backup, ignore=shutil.ignore_patterns("*.sock", "*-shm"))
        else:
            crawld.run("backup", backup)
    for path in (*backup.iterdir(), backup):
        path.chmod(0o555)
    names = sorted(os.listdir(backup))
    powerless = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    command = [*powerless, sys.executable, "-m", "crawld"]
    assert subprocess.check_output([*command, "export", "--state", backup]).count(b"\n") == 3
    assert b"sound" in subprocess.check_output([*command, "verify", "--state", backup])
    assert sorted(os.listdir(backup)) == names
    backup.chmod(0o755)
