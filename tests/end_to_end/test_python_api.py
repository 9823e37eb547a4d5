import json
import pickle
import subprocess
import sys
import typing

import msgspec
import pytest

import crawld as api
from crawld.outputs.exports import columns
from tests.support.running import wait_for
from tests.support.sites import page, redirect, response, robots

PROCESSOR = """
import json, os, pathlib, time

def handle(page):
    with open("seen.jsonl", "a") as seen:
        print(json.dumps([page["seq"], page["change"], page["title"]]), file=seen)
    if page["title"] == "Page 2":
        raise ValueError("cannot cope")
    if page["title"] == "Page 3" and not os.path.exists("died"):
        pathlib.Path("died").touch()
        os.kill(os.getppid(), 9)
        time.sleep(60)
    return ["/found", "http://127.0.0.250:9/outside"] if page["title"] == "Page 4" else None
"""


def test_crawl_pages_and_changes(crawld, site):
    expected = site.tree(6)
    assert api.crawl(site.url(), state=crawld.state, delay=0, max_pages=2)["ok"] == 2
    assert api.crawl(state=crawld.state, max_pages=None)["ok"] == 6
    assert {row["url"] for row in api.pages(state=crawld.state, fields=["url"])} == expected
    site.routes["/5"] = page(text="news")
    api.crawl(state=crawld.state, recrawl=True)
    assert [(change["url"], change["change"]) for change in api.changes(state=crawld.state)] == [
        (site.url("/5"), "changed")
    ]
    with pytest.raises(api.UsageError, match="did you mean 'delay'"):
        api.crawl(state=crawld.state, dely=1)
    assert all(hasattr(api, name) for name in api.__all__)


def test_a_client_steers_a_daemon(crawld, site):
    site.tree(3)
    client = api.Client(state=crawld.state)
    with pytest.raises(api.NoDaemonError):
        client.pause()
    process = crawld.start("serve", "--state", crawld.state, "--set=delay=0")
    wait_for(lambda: "serving" in crawld.log)
    assert client.pause()["changed"] and client.add(site.url())["added"] == 1
    assert client.status()["jobs"]["default"]["state"] == "paused"
    client.resume()
    wait_for(lambda: client.status()["jobs"]["default"]["state"] == "idle")
    assert client.retry() == {"queued": {"default": 0}} and client.reload()["jobs"] == ["default"]
    assert client.wait("default", client.run("default")["run"])["last_run"]["unchanged"] == 3
    assert client.run("default")["run"] == 3 and client.cancel("default")["job"] == "default"
    client.stop()
    assert process.wait(20) == 0 and len(crawld.pages()) == 3


@pytest.mark.each_store
@pytest.mark.slow
def test_a_processor_gets_each_page_in_order_at_least_once(crawld, site):
    site.tree(6)
    site.routes["/found"] = page(title="Found")
    (crawld.folder / "hook.py").write_text(PROCESSOR)
    assert crawld.start("crawl", site.url(), "--delay=0", "--set=processor=hook:handle").wait() == -9
    assert crawld.start("crawl").wait() == 0
    site.routes["/5"] = page(title="Changed")
    assert crawld.start("crawl", "--recrawl").wait() == 0
    seen = [tuple(json.loads(line)) for line in (crawld.folder / "seen.jsonl").read_text().splitlines()]
    firsts = list(dict.fromkeys(seen))
    seqs = [change["seq"] for change in crawld.get("changes", since=0)]
    assert [seq for seq, *_ in firsts] == seqs == sorted(seqs) and len(seen) > len(seqs) == 8
    assert {title for *_, title in firsts} >= {"Found", "Page 2"} and firsts[-1] == (seqs[-1], "changed", "Changed")
    assert "cannot cope" in crawld.log
    assert "cannot load hook:nothing" in crawld.run("crawl", "--set=processor=hook:nothing", status=2).stderr


def test_many_urls_from_a_processor_cost_no_depth(crawld, site):
    site.routes["/"] = page()
    (crawld.folder / "hook.py").write_text("def handle(page): return [f'/no/{number}' for number in range(3000)]")
    site.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /no/")
    [summary] = crawld.json("crawl", site.url(), "--depth=0", "--set=processor=hook:handle")
    assert summary["skips"] == {"robots": 3000}


@pytest.mark.each_store
def test_outputs_that_are_added_late_get_the_pages_whose_changes_were_pruned(crawld, site):
    pages = site.tree(2)
    crawld.crawl(site.url(), keep_history=0.001)
    site.routes["/1"] = page(title="Changed")
    crawld.recrawl()
    with pytest.raises(api.PrunedError):
        crawld.get("changes", since=0)
    (crawld.folder / "hook.py").write_text(PROCESSOR)
    crawld.run("crawl", "--set=processor=hook:handle", "--set=warc=warc")
    seen = [json.loads(line)[1:] for line in (crawld.folder / "seen.jsonl").read_text().splitlines()]
    assert seen == [["new", "Page 0"], ["changed", "Changed"]] and sorted(crawld.archived("warc")) == sorted(pages)


def test_none_empties_a_list(crawld, site):
    site.tree(3)
    assert api.crawl(site.url(), state=crawld.state, delay=0, include=None)["pages"] == 3


def test_pages_go_by_the_configs_newest_selectors(crawld, site):
    site.routes["/"] = page(text="Wanted")
    config = crawld.folder / "crawld.toml"
    config.write_text(f'[jobs.a]\nseeds = ["{site.url()}"]\nextract = {{ said = "h1" }}')
    api.crawl(config=config)
    config.write_text(config.read_text().replace("h1", "p"))
    assert list(api.pages(config=config, fields=["said"])) == [{"said": "Wanted"}]


def is_exactly(kind, value):
    """msgspec checks the types, and leaves out the fields that are not declared."""
    return value and msgspec.convert(value, kind) == value


def test_every_reader_gives_the_fields_and_types_that_it_declares(crawld, site):
    place, url = {"state": crawld.state}, site.url()
    rules = {"alerts": [{"name": "any", "changes": True}], "poll": [url], "delay": 0}
    site.routes |= {"/old": redirect("/dead"), "/gone": page(), "/more": page("/")}
    for price in (5, 6):
        site.routes["/"] = page("/old", "/gone", "/more", "http://127.0.0.250:9/", text=f"The price is {price}")
        summary = api.crawl(url, recrawl=True, **rules, **place)
        site.routes.pop("/gone", None)
    assert is_exactly(api.Summary, summary) and is_exactly(api.Status, api.status(**place))
    assert is_exactly(api.StoredPage, shown := api.show(url, run=1, **place)) and b"price is 5" in shown["body"]
    assert is_exactly(api.Diff, api.diff(url, **place))
    assert set(typing.get_type_hints(api.Page)) == set(columns.ALL)
    for kind, rows in [
        (api.Page, api.pages(fields=columns.ALL, **place)),
        (api.Change, api.changes(since=0, **place)),
        (api.HistoryRow, [*api.history(url, **place), *api.history(url, grep="is 5", **place)]),
        (api.Alert, api.alerts(**place)),
        (api.Alert, api.rehearse(**place)),
        (api.Run, api.runs(**place)),
        (api.Host, api.hosts(**place)),
        (api.Failure, api.errors(**place)),
        (api.Match, api.search("price", **place)),
        (api.Account, [*api.why(site.url("/old"), **place), *api.why(site.url("/unknown"), **place)]),
        *((api.Link, api.links(what, **place)) for what in ("broken", "unchecked", "rank", "graph")),
        *((api.Link, api.links(what, site.url(path), **place)) for what, path in (("in", "/old"), ("out", "/"))),
    ]:
        assert is_exactly(list[kind], list(rows)), kind
    assert api.verify(**place)["ok"] and "The price is" in api.report(**place)


TYPED_PROGRAM = """
import crawld
def handle(page: crawld.ProcessedPage) -> None: print(page["markdown"])
crawld.crawl("u", max_depth=2, delay=(1, 2), exclude=["a"], max_pages=None, processor=handle)["warnings"][0]["advice"]
crawld.crawl("u", max_dept=2)
[change["change"] for change in crawld.changes()]
[change["chnage"] for change in crawld.changes()]
[page["titel"] for page in crawld.pages(fields=["url", "title"], state="s")]
[page["price"] for page in crawld.pages(fields=["url", "price"])]
crawld.Client().set("job", shedule="@daily")
crawld.changes(since=crawld.pages().seq)
"""


@pytest.mark.slow
def test_a_type_checker_finds_misspelt_settings_and_fields(tmp_path):
    (tmp_path / "program.py").write_text(TYPED_PROGRAM)
    said = subprocess.run([sys.executable, "-m", "mypy", "program.py"], cwd=tmp_path, capture_output=True, text=True)
    assert [line.split(":")[1] for line in said.stdout.splitlines() if ": error:" in line] == ["5", "7", "8", "10"]


def test_a_reader_takes_selectors_that_the_job_never_had(crawld, site):
    for price in (10, 12):
        site.routes["/"] = response(f"<title>Saw</title><p>It costs <b class=price>{price}</b>")
        crawld.crawl(site.url(), recrawl=True)
    given = {"extract": {"price": ".price"}, "state": crawld.state}
    assert [row["price"] for row in api.history(site.url(), field="price", **given)] == ["10", "12"]
    for read in (api.pages, api.updates):
        assert [row["price"] for row in read(fields=["price"], **given)] == ["12"]
    with pytest.raises(api.UsageError, match="is not a CSS selector"):
        list(api.pages(extract={"price": "b[["}, state=crawld.state))


def test_a_function_is_a_processor_for_its_call_and_may_ask_for_any_field(crawld, site):
    site.routes["/"] = response("<title>Tea</title><main><h1>Tea</h1><ul><li>Green<li>Black</ul></main>")
    seen, items = [], {"teas": {"each": "li", "fields": {"name": "./text()"}}}

    def handle(page):
        assert type(pickle.loads(pickle.dumps(page))) is dict  # with no word of where the store is
        seen.append((page["markdown"].split()[:2], page["teas"], page.get("size") > 0, page.get("nothing")))

    assert api.crawl(site.url(), state=crawld.state, items=items, processor=handle)["warnings"] == []
    assert seen == [(["#", "Tea"], [{"name": "Green"}, {"name": "Black"}], True, None)]
    site.routes["/"] = page(title="Tea", text="Green, Black and more")
    crawld.run("crawl", "--recrawl")
    assert len(seen) == 1


@pytest.mark.each_store
def test_a_processor_in_a_process_of_its_own_may_ask_too(crawld, site):
    site.routes["/"] = response("<main><h1>Tea</h1><p>It is <b>hot</b>.</main>")
    (crawld.folder / "hook.py").write_text("def handle(page): open('seen', 'w').write(page['markdown'])")
    crawld.run("crawl", site.url(), "--strict", "--set=processor=hook:handle")
    assert "**hot**" in (crawld.folder / "seen").read_text()


def test_the_feed_goes_on_from_the_seq_of_the_pages(crawld, site):
    site.tree(3)
    crawld.crawl(site.url())
    pages = api.pages(state=crawld.state)
    seq = pages.seq
    site.routes["/2"] = page("/", title="Page 2", text="Edited")
    crawld.recrawl()
    assert max(row["seq"] for row in pages) == seq == api.pages(state=crawld.state, run=1).seq
    assert [change["url"] for change in api.changes(since=seq, state=crawld.state)] == [site.url("/2")]


def test_a_snapshot_that_has_failed_has_no_seq(crawld, site):
    site.tree(1)
    crawld.crawl(site.url())
    pages = api.pages(fields=["nope"], state=crawld.state)
    for _ in range(2):
        with pytest.raises(api.CrawldError):
            _ = pages.seq


def test_errors_speak_of_arguments(crawld, site):
    place = {"state": crawld.state}
    with pytest.raises(api.CrawldError, match=r"crawld.crawl\(url\), or name another state="):
        api.status(**place)
    site.tree(1)
    for job in "ab":
        crawld.crawl(site.url(), job=job)
    for call, words in [
        (lambda: api.crawl(**place), "name one with job="),
        (lambda: api.crawl(job="c", **place), "give a URL or seed_file="),
        (lambda: list(api.changes(run=1, since=0, **place)), "give run= or since=, not both"),
        (lambda: api.diff(site.url(), end=1, **place), "start= with or without end="),
        (lambda: list(api.pages(per_input=True, **place)), "per_input= gives back"),
        (lambda: list(api.pages(match="(", **place)), "match=: "),
    ]:
        with pytest.raises(api.UsageError) as raised:
            call()
        assert words in str(raised.value) and "--" not in str(raised.value)
