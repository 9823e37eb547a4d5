"""An output folder belongs to one store."""

import contextlib
import shutil
import sqlite3

import pytest

from crawld.exceptions import UsageError
from tests.support.running import Crawld, wait_for
from tests.support.service import Service


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".crawld" not in path.parts}


@pytest.fixture
def two_sites(site, new_site):
    other = new_site()
    site.tree(4), other.tree(3)
    return site, other


@pytest.mark.sqlite_only
@pytest.mark.parametrize("filled_by", ["crawl", "export"])
@pytest.mark.slow
def test_another_state_is_refused_with_the_way_out(crawld, two_sites, filled_by):
    first, second = two_sites
    crawld.run("crawl", first.url(), "--delay=0", "--state=a", *["-o", "m"] * (filled_by == "crawl"))
    if filled_by == "export":
        crawld.run("export", "--state=a", "--format=files", "-o", "m")
    before = files(crawld.folder / "m")
    refusal = crawld.run("crawl", second.url(), "--delay=0", "--state=b", "-o", "m", status=2).stderr
    assert "a/crawld.db" in refusal and "Name another folder" in refusal
    assert second.log == [] and not (crawld.folder / "b").exists()

    crawld.run("crawl", second.url(), "--delay=0", "--state=b")
    for command in (["export", "--format=files"], ["crawl"]):
        assert "would delete" in crawld.run(*command, "--state=b", "-o", "m", status=2).stderr
    shutil.rmtree(crawld.folder / "a")
    assert "would delete" in crawld.run("crawl", first.url(), "--state=a", "-o", "m", status=2).stderr
    assert files(crawld.folder / "m") == before and len(before) == 5


@pytest.mark.sqlite_only
def test_a_daemon_crawls_on_and_leaves_the_folder_alone(crawld, two_sites):
    first, second = two_sites
    crawld.run("crawl", first.url(), "--delay=0", "--state=a", "-o", "m")
    before, service = files(crawld.folder / "m"), Service(crawld)
    service.configure(default={"seeds": [second.url()], "output": "m"})
    service.start()
    assert service.wait_idle("default")["ok"] == 3
    [warning] = wait_for(lambda: service.job("default")["warnings"])
    assert "would delete" in warning["advice"] and files(crawld.folder / "m") == before
    wait_for(lambda: any(line.endswith("Warnings for default: output_behind") for line in service.heard))


@pytest.mark.sqlite_only
def test_a_folder_of_format_1_is_not_taken_over_by_a_new_state(crawld, two_sites):
    first, _ = two_sites
    out = crawld.folder / "m"
    crawld.crawl(first.url(), output=str(out))
    with contextlib.closing(sqlite3.connect(out / ".crawld/files.db")) as manifest:
        manifest.execute("DROP TABLE owners")
    stranger = Crawld(crawld.folder / "other")
    stranger.crawl(first.url())
    with pytest.raises(UsageError, match="would delete"):
        stranger.crawl(output=str(out))
    assert crawld.crawl(recrawl=True)["output_errors"] == {}


@pytest.mark.sqlite_only
def test_a_backup_of_a_backup_and_a_migrated_store_still_own_theirs(crawld, postgres, site):
    expected = site.tree(4)
    crawld.crawl(site.url(), output=str(crawld.folder / "m"))
    for name in ("one", "two"):
        crawld.run("backup", name)
        shutil.rmtree(crawld.state)
        (crawld.folder / name).rename(crawld.state)
        assert crawld.crawl(recrawl=True)["warnings"] == []
    moved = Crawld(crawld.folder, postgres.new_database())
    crawld.run("migrate", moved.store)
    assert moved.crawl(recrawl=True)["warnings"] == [] and moved.mirrored("m").keys() == expected
