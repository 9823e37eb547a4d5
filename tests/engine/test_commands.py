"""Orders that meet requests in flight, background tasks, or each other."""

import threading
import time

import pytest

from crawld.engine.commands import Add, AddRows, BeginCrawl, BeginServing, Cancel, FireSchedules, Purge
from crawld.engine.committer import PendingCommand
from crawld.exceptions import UsageError
from crawld.model.records import SEED_ADDED, InputRow, SeedOptions, Source
from crawld.seeds.seed_file import SeedFile, fingerprint
from tests.support.nights import only
from tests.support.running import step_background_task, wait_for
from tests.support.sites import in_turn, page, redirect, stall


@pytest.mark.each_store
def test_purging_a_seed_deletes_only_what_it_showed(crawld, site):
    expected = site.tree(6) - {site.url()}
    crawld.crawl(site.url())
    assert crawld.post("purge", job="default", match="/$")["pages"] == 1
    crawld.crawl()
    assert crawld.pages() == expected


def test_a_pattern_too_large_to_compile_is_a_usage_error(crawld, site):
    crawld.post("add", urls=[site.url()])
    with pytest.raises(UsageError, match="not a regular expression"):
        crawld.post("purge", job="default", match="a{99999999999}")


def test_an_add_during_a_purge_leaves_no_row_behind(crawld, site):
    crawld.post("add", urls=[site.url()])
    with crawld.opened() as state:
        purge = PendingCommand(Purge("default", None))
        state.committer.advance(purge)
        state.committer.carry_out(Add("default", [InputRow(1, site.url("/late"))]))
        while (reply := state.committer.advance(purge)) is None:
            pass
        assert reply["urls"] == 2
    assert crawld.problems() == []


@pytest.mark.each_store
def test_cancel_waits_for_no_request_and_a_later_add_is_fetched(crawld, site):
    site.routes = {"/": in_turn(stall(), page()), "/later": page()}

    def steer(daemon):
        wait_for(lambda: site.targets)
        daemon.execute(Cancel("default"))
        daemon.execute(Add("default", [InputRow(1, site.url("/later"))]))
        wait_for(crawld.pages)
        daemon.stop()

    with crawld.prepared(site.url(), read_timeout="1h", deadline="1h", stop_grace=0) as daemon:
        daemon.is_done = lambda: False  # a crawl would end by itself between the two orders
        threading.Thread(target=steer, args=(daemon,)).start()
        daemon.run(None)
    assert crawld.outcomes() == {"/": "cancelled", "/later": "ok"}


def test_adding_a_file_that_is_being_read_doubles_no_row(crawld, site):
    path, urls = crawld.folder / "list.txt", [site.url(f"/{number}") for number in range(900)]
    path.write_text("\n".join(urls))
    source, rows = Source(0, 0, str(path), SEED_ADDED, fingerprint(path), remote=True), list(SeedFile(path).rows())
    with crawld.opened() as state:
        state.committer.carry_out(BeginCrawl("default", source=source))
        step_background_task(state)
        state.committer.carry_out(AddRows(None, source, rows[:500], done=False))
        while step_background_task(state):
            pass
    assert [row["url"] for row in crawld.rows("url", per_input=True)] == urls


def test_a_nearer_path_into_a_very_long_chain_of_known_redirects(crawld, site):
    site.routes = {f"/{number}": redirect(f"/{number + 1}") for number in range(1200)}
    site.routes["/"] = page(*range(1201))
    crawld.crawl(site.url(), per_host=8)
    assert crawld.post("add", urls=[site.url("/0")])["known"] == 1


def test_a_seed_file_brings_its_purged_urls_back(crawld, site):
    pages = site.tree(3, branches=0)
    (crawld.folder / "list.txt").write_text("\n".join(pages))
    crawld.crawl(seed_file=crawld.folder / "list.txt", max_depth=0)
    assert crawld.post("purge", job="default", match="/1$")["urls"] == 1
    assert crawld.json("add", "--seeds=list.txt")[0]["added"] == 1
    crawld.crawl()
    assert crawld.pages() == pages and crawld.problems() == []


@pytest.mark.each_store
def test_an_upload_that_broke_off_is_a_warning_until_it_is_sent_again(crawld, site):
    site.otherwise, path = page(), crawld.folder / "list.txt"
    path.write_text("".join(f"{site.url(f'/{number}')}\n" for number in range(10)))
    source = Source.of("upload.txt", SEED_ADDED, fingerprint(path), SeedOptions())
    source.remote = True
    rows = list(SeedFile(path).rows())
    with crawld.opened() as state:
        state.committer.carry_out(AddRows(None, source, rows[:5], done=False))
    assert "after line 5" in only(crawld.crawl(), "seed_file")["advice"]
    with crawld.opened() as state:
        state.committer.carry_out(AddRows(None, source, rows, done=True))
    summary = crawld.crawl()
    assert (summary["pages"], summary["warnings"]) == (10, [])


@pytest.mark.each_store
@pytest.mark.parametrize("schedule", ["0 2 * * *", "every 6h"])
def test_a_clock_that_was_a_year_ahead_does_not_put_the_next_run_off(crawld, calendar, schedule):
    crawld.config_path = crawld.folder / "crawld.toml"
    crawld.config_path.write_text(f'[jobs.a]\nschedule = "{schedule}"')
    for calendar.days in (0, 365, 0):
        with crawld.opened() as state:
            state.committer.carry_out(BeginServing())
            state.committer.carry_out(FireSchedules())
            [job] = state.store.jobs()
        assert 0 < job.next_run_at - time.time() <= 86400
