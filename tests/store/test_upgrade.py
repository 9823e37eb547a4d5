"""What each release left behind, when it was killed in the middle of a recrawl."""

import contextlib
import io
import subprocess
import tarfile
from collections import Counter
from pathlib import Path

import pytest

from crawld.store import connection, formats
from crawld.store.reader import Reader
from crawld.store.sqlite import Sqlite
from tests.support.nights import article, fill, index_from_changes, word
from tests.support.running import Crawld, kill, wait_for
from tests.support.sites import response, stall

pytestmark = [pytest.mark.each_store, pytest.mark.slow]

_RELEASES = {1: "a1aab17", 2: "585ff35"}  # by their formats
_SCHEMA = {
    False: """SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'
        UNION SELECT name, tbl_name, (SELECT group_concat(name) FROM pragma_index_info(i.name)) FROM sqlite_master i
        WHERE type = 'index'""",
    True: """SELECT table_name::text, column_name::text, data_type::text FROM information_schema.columns
        WHERE table_schema = 'crawld' UNION SELECT indexname, tablename, indexdef FROM pg_indexes
        WHERE schemaname = 'crawld'""",
}


@pytest.fixture(scope="session", params=_RELEASES, ids=_RELEASES.get)
def old_format(request):
    return request.param


@pytest.fixture(scope="session")
def release(tmp_path_factory, old_format):
    """The environment in which the command is that release."""
    archive = subprocess.run(
        ["git", "archive", _RELEASES[old_format], "daemon"], cwd=Path(__file__).parents[2], capture_output=True
    )
    if archive.returncode:
        pytest.skip("needs the repository's history")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder)
    return {"PYTHONPATH": str(folder / "daemon")}


@pytest.fixture
def interrupted(crawld, site, release):
    """Every page of 60 has changed, and the recrawl hangs at the thirtieth. Returns their URLs."""
    expected = fill(site, 60)
    crawld.run("crawl", site.url(), "--delay=0", "--set=per_host=1", "--set=warc=warc", "-o", "files", env=release)
    fill(site, 60, design="{}<p>A new footer")
    edited, site.routes["/30"] = site.routes["/30"], stall()
    site.log.clear()
    process = crawld.start("crawl", "--recrawl", env=release)
    wait_for(lambda: site.requests("/30") and len(crawld.json("changes", env=release)) == len(site.targets) - 1)
    kill(process)
    site.routes["/30"] = edited
    return expected


def stored_format(crawld):
    path = crawld.state / "crawld.db"
    database = connection.connect(crawld.place, writable=False) if crawld.store else Sqlite(path, writable=False)
    with contextlib.closing(database):
        return database.stored_format()


def test_it_resumes_exactly(crawld, site, interrupted, old_format):
    assert stored_format(crawld) == old_format
    summary = crawld.crawl()
    assert (summary["ended"], summary["run"], summary["ok"], summary["warnings"]) == ("finished", 2, 60, [])
    assert Counter(site.targets) == dict.fromkeys(site.routes, 1) | {"/30": 2}
    assert sorted((c["url"], c["change"]) for c in crawld.get("changes")) == [
        (u, "changed") for u in sorted(interrupted)
    ]
    mirrored = crawld.mirrored("files")
    assert mirrored.keys() == interrupted and all("A new footer" in text for text in mirrored.values())
    assert Counter(crawld.archived("warc")) == dict.fromkeys(interrupted, 2)
    assert stored_format(crawld) == formats.FORMAT and crawld.problems() == []

    site.routes["/7"] = article(f"On {word(7)}", "Other words", ["/29", "/30", "/31", "/32"])
    assert crawld.recrawl() == {"/7": "changed"} and index_from_changes(crawld) == interrupted
    texts = [{row["text"].endswith("A new footer") for row in crawld.rows("text", run=run)} for run in (1, 2)]
    assert texts == [{False}, {True}] and len(crawld.rows(run=1)) == 60 and crawld.problems() == []


def test_the_first_recrawl_reports_no_false_change_and_renews_outdated_copies(crawld, site, release):
    def publish(night):
        fill(site, 8, design=f"<div class=n{min(night, 1)}>{{}}</div><input type=hidden name=csrf value={night}>")
        site.routes["/3"] = article("A saw", "It cuts.", design=f"<h{1 + min(night, 1)}>{{}}")
        site.routes["/4"] = response('{"price": 10}', kind="application/json")
        site.routes["/5"] = response("<feed><entry>One</entry></feed>", kind="application/atom+xml")

    for night in range(2):
        publish(night)
        crawld.run("crawl", site.url(), "--delay=0", "--recrawl", "--set=extract.name=title", env=release)
    publish(2)
    assert crawld.recrawl() == {} and "<h2>" in crawld.run("show", site.url("/3")).stdout


def test_a_kill_after_any_statement_of_the_upgrade_leaves_the_old_format_whole(
    crawld, interrupted, release, old_format
):
    hook = crawld.folder / "hook"
    hook.mkdir()
    (hook / "sitecustomize.py").write_text(_DIE_AFTER_STATEMENTS)
    before = crawld.run("export", "--all", env=release).stdout
    for statements in range(1, 999, 9):
        status = crawld.start("prune", env={"PYTHONPATH": str(hook), "STATEMENTS": str(statements)}).wait()
        if status == 0:
            break
        assert (status, stored_format(crawld)) == (-9, old_format)
        assert crawld.run("export", "--all", env=release).stdout == before
        crawld.run("verify", env=release)
    assert crawld.run("export", "--all").stdout == before and crawld.problems() == []
    assert statements > 20 and stored_format(crawld) == formats.FORMAT


_DIE_AFTER_STATEMENTS = """
import itertools, os
from crawld.store import formats, scripts

def run(database, text, numbers=itertools.count(1)):
    for statement in scripts.statements(text):
        database.execute(statement)
        if next(numbers) == int(os.environ["STATEMENTS"]):
            os.kill(os.getpid(), 9)

formats._run = run
"""


def test_an_upgrade_tells_of_its_progress_and_gives_the_schema_of_a_new_store(
    request, crawld, interrupted, monkeypatch
):
    monkeypatch.setattr(formats, "_TELL_EVERY", 0.0001)
    told = []
    upgraded = connection.for_writing(crawld.place, lambda **facts: told.append(facts))
    new = Crawld(crawld.folder / "new", crawld.store and request.getfixturevalue("postgres").new_database())
    new.post("prune")
    with Reader(upgraded), new.writer() as fresh:
        query = _SCHEMA[upgraded.is_shared]
        assert set(upgraded.execute(query)) == set(fresh.db.execute(query))
    assert told[-1].keys() == {"to_format", "step", "doing", "seconds"}


@pytest.mark.sqlite_only
def test_beside_an_older_daemon_commands_say_to_restart_it(crawld, site, release, old_format):
    site.tree(1)
    crawld.run("crawl", site.url(), env=release)
    crawld.start("serve", env=release)
    wait_for(lambda: "serving" in crawld.log)
    assert all("restart it" in crawld.run(command, status=1).stderr for command in ("status", "export", "pause"))
    crawld.run("stop")
    assert (
        stored_format(crawld) == old_format
        and crawld.pages() == {site.url()}
        and stored_format(crawld) == formats.FORMAT
    )


@pytest.mark.sqlite_only
def test_an_older_node_that_runs_keeps_the_format_as_it_is(postgres, crawld, release, old_format):
    old, new = (Crawld(crawld.folder, url) for url in [postgres.new_database()] * 2)
    try:
        old.start("serve", "--state=old", env=release)
        wait_for(lambda: "serving" in old.log)
        assert "first stop the older nodes" in new.run("prune", status=1).stderr and stored_format(new) == old_format
    finally:
        old.close()
