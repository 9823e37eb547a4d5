"""Backups, and the move to PostgreSQL."""

import re
import shutil
from pathlib import Path

import pytest

from crawld.exceptions import StoreError
from crawld.store import copies
from crawld.store.postgres import Postgres
from tests.support.formats import invent_a_format
from tests.support.running import Crawld, wait_for
from tests.support.sites import in_turn, page, response, slowly


def all_that_it_shows(runner):
    lists = {route: runner.get(route) for route in ("hosts", "errors")}
    return lists | {"rows": runner.rows(everything=True), "changes": runner.get("changes", since=0)}


@pytest.fixture
def moved(postgres, crawld):
    runner = Crawld(crawld.folder, postgres.new_database())
    yield runner
    runner.close()


@pytest.mark.each_store
def test_a_backup_of_a_running_crawl_can_be_restored_and_finished(crawld, site):
    expected = site.tree(120)
    site.routes = {path: slowly(0.1, reply) for path, reply in site.routes.items()}
    process = crawld.start("crawl", site.url(), "--delay=0", "--set=per_host=1", "--set=warc=warc", "-o", "files")
    wait_for(lambda: crawld.has_store and crawld.get("status")["jobs"] and len(crawld.pages()) > 3)
    before = crawld.pages()
    [told] = crawld.json("backup", "saved/one")
    assert process.poll() is None and told["urls"] > len(before)
    assert "not an empty folder" in crawld.run("backup", "saved/one", status=2).stderr
    process.terminate()
    process.wait()
    archives = {path: path.read_bytes() for path in (crawld.folder / "warc").iterdir()}

    shutil.rmtree(crawld.state)
    (crawld.folder / "saved/one").rename(crawld.state)
    restored = Crawld(crawld.folder)
    assert before <= restored.pages() < expected
    site.tree(120)
    restored.crawl()
    assert restored.pages() == expected == restored.mirrored("files").keys() and restored.problems() == []
    assert set(restored.archived("warc")) == expected
    assert archives and all(path.read_bytes() == data for path, data in archives.items())


@pytest.mark.sqlite_only
def test_a_run_that_is_migrated_goes_on_where_it_stopped(crawld, moved, new_site):
    site, resting = new_site(), new_site()
    expected = site.tree(60) | {resting.url()}
    site.routes["/1"] = page(*(f"/{number}" for number in range(5, 9)), title="中文", Set_Cookie="id=7")
    crawld.crawl(site.url(), max_pages=20)
    resting.routes["/"] = in_turn(response(status=429, Retry_After=6), page())
    crawld.post("add", urls=[resting.url()])
    process = crawld.start("crawl", "--max-pages=none", "--delay=0.2")
    wait_for(lambda: "host_backoff" in crawld.log and crawld.get("hosts")[0]["state"] == "resting")
    process.kill()
    process.wait()

    def files():
        return {path.name: path.read_bytes() for path in crawld.state.glob("crawld.db*") if "shm" not in path.name}

    before = files()
    assert "Copied and verified" in crawld.run("migrate", moved.store).stdout
    assert files() == before
    # The rest may end between the two looks, but not during two tries.
    assert any(all_that_it_shows(moved) == all_that_it_shows(crawld) for _ in range(2))
    assert "holds a crawl already" in crawld.run("migrate", moved.store, status=1).stderr

    done, asked = moved.pages(), len(site.log)
    moved.crawl()
    assert moved.pages() == expected and moved.problems() == []
    assert not done & {site.url(request.target) for request in site.log[asked:]}
    assert site.log[-1].headers["cookie"] == "id=7"
    refused, again = resting.requests()
    assert again.start - refused.start >= 6


@pytest.mark.sqlite_only
def test_a_copy_that_differs_is_not_kept(crawld, moved, site, monkeypatch):
    site.tree(5)
    crawld.crawl(site.url())
    insert = Postgres.insert
    monkeypatch.setattr(Postgres, "insert", lambda db, t, c, rows: insert(db, t, c, rows[t == "log" :]))
    with pytest.raises(StoreError, match="the table log differs"):
        copies.migrate(crawld.place, moved.place)
    assert not moved.has_store


@pytest.mark.sqlite_only
def test_formats_in_postgresql_are_checked_and_migrated(postgres, moved, site, monkeypatch):
    site.tree(3)
    moved.crawl(site.url())
    with monkeypatch.context() as newer:
        invent_a_format(newer, "CREATE TABLE newer AS SELECT 7")
        assert len(moved.pages()) == 3 and postgres.sql("TABLE newer", moved.store) == [(7,)]
    with pytest.raises(StoreError, match="newer crawld"):
        moved.crawl()


@pytest.mark.sqlite_only
def test_the_manuals_way_to_partition_works(postgres, moved, new_site):
    sites = [new_site() for _ in range(4)]
    expected = set().union(*(site.tree(20) for site in sites))
    moved.crawl(sites[0].url())
    manual = (Path(__file__).parents[2] / "docs/cluster.md").read_text()
    postgres.sql(re.search(r"(?s)```sql\n(.*?)```", manual)[1], moved.store)
    moved.post("add", urls=[site.url() for site in sites])
    moved.crawl()
    assert moved.recrawl() == {} and moved.pages() == expected and moved.problems() == []
    assert postgres.sql("SELECT count(DISTINCT tableoid) > 1 FROM urls", moved.store) == [(True,)]


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_database_that_cannot_be_used_is_named_without_its_password(postgres, crawld):
    address = f"127.0.0.1:{postgres.port}"
    for url, status, cause in [
        (f"postgresql://crawld:hunter2@{address}/absent", 1, 'database "absent" does not exist'),
        (f"postgresql://crawld:hunter2@{address}/postgres", 1, "permission denied"),
        (f"postgresql://crawld:hunter2%zz@{address}/x", 2, "not a valid PostgreSQL URL"),
        (f"postgresql://crawld:hunter2/x@{address}/x", 2, "write / as %2F"),
        (f"mysql://crawld:hunter2@{address}/x", 2, "starts with postgresql://"),
        (postgres.new_database("TEMPLATE template0 ENCODING LATIN1"), 1, "create one with UTF8"),
    ]:
        error = crawld.run("add", "http://127.0.0.1/", f"--set=store={url}", status=status).stderr
        assert cause in error and "hunter2" not in error


@pytest.mark.sqlite_only
def test_the_sqlite_file_that_was_left_behind_is_not_used_by_mistake(postgres, crawld, moved, site):
    site.tree(3)
    crawld.crawl(site.url())
    crawld.run("migrate", moved.store)
    assert "Store: postgresql://127.0.0.1" in moved.run("pause").stderr
    for command in (["export"], ["backup", "copy"], ["add", site.url()], ["migrate", postgres.new_database()]):
        assert "has its store in postgresql://127.0.0.1" in crawld.run(*command, status=2).stderr
    (crawld.state / "store-in-postgresql").unlink()
    assert not crawld.get("status")["paused"]
