import json

import pytest

import crawld as api
from tests.support.running import wait_for
from tests.support.sites import page, robots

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
    assert client.run("default")["run"] == 2 and client.cancel("default")["job"] == "default"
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
