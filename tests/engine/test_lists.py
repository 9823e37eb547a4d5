"""Seed files, and crawls of many hosts."""

import threading

from crawld.engine.frontier.scheduler import Scheduler
from crawld.store.reader import Reader
from tests.support.running import step_background_task, wait_for
from tests.support.sites import page, redirect, response


def test_per_input_gives_every_row_back_once(crawld, site, new_site):
    other = new_site()
    site.routes = {"/a": page(title="A"), "/short": redirect(other.url("/long"), 301)}
    other.routes["/long"] = page("/never", title="Long")
    urls = [site.url("/a"), site.url("/short"), "not a URL", site.url("/missing"), site.url("/a")]
    path = crawld.folder / "list.csv"
    path.write_text("id;link\n" + "".join(f"{number};{url}\n" for number, url in enumerate(urls)))
    crawld.crawl(seed_file=path, max_depth=0, keep_bodies=False, private_addresses="always")
    rows = crawld.rows(per_input=True)
    assert [(row["input.id"], row["input.link"]) for row in rows] == [(str(n), url) for n, url in enumerate(urls)]
    assert [row["title"] or row["reason"] for row in rows] == ["A", "Long", "bad_line", "http_404", "A"]
    assert (rows[1]["url"], rows[1]["final_url"]) == (site.url("/short"), other.url("/long"))
    for field in ("html", "links"):
        assert f"no {field}, because of keep_bodies" in crawld.run("export", f"--fields={field}", status=2).stderr
    assert len(site.targets) == 3 and other.targets == ["/long"]


def test_standard_input_and_bad_lines(crawld, site):
    site.otherwise = page()
    text = f"{site.url('/1')}\n\nnonsense\n{site.address}:{site.port}/2\n"
    assert '"line":3' in crawld.run("crawl", "--seeds", "-", "--delay", 0, input=text.encode("utf-16")).stderr
    assert [row["input.1"] for row in crawld.rows(per_input=True)] == text.split()
    assert len(crawld.pages()) == 2 and not list((crawld.state / "inputs").iterdir())


def test_a_file_that_changed_during_intake_is_read_again(crawld, site):
    path = crawld.folder / "list.txt"
    path.write_text("".join(f"{site.url(f'/old{number}')}\n" for number in range(300)))
    with crawld.prepared(seed_file=path):
        pass
    with crawld.opened() as state:
        step_background_task(state)
    assert crawld.get("status")["jobs"]["default"]["reading"]["line"] == 200
    path.write_text(f"{site.url('/new')}\n{site.url('/old0')}\n")
    crawld.crawl()
    assert [row["url"] for row in crawld.rows(per_input=True)] == [site.url("/new"), site.url("/old0")]
    assert len(site.targets) == len(set(site.targets)) == 201


def test_rows_that_leave_a_jobs_seed_file_are_removed(crawld, site):
    site.otherwise = page()
    path = crawld.folder / "list.txt"
    path.write_text(f"{site.url('/1')}\n{site.url('/2')}")
    (crawld.folder / "crawld.toml").write_text('[jobs.j]\nseed_file = "list.txt"\nmax_depth = 0\ndelay = 0')
    crawld.run("crawl")
    path.write_text(f"{site.url('/2')}\n{site.url('/3')}")
    crawld.run("crawl", "--recrawl")
    assert {(c["url"], c["change"]) for c in crawld.get("changes")} == {
        (site.url("/1"), "removed"),
        (site.url("/3"), "new"),
    }
    assert len(site.requests("/1")) == 1


def test_a_batch_too_large_for_memory_keeps_rows_and_results_together(crawld):
    urls = [f"http://127.0.0.{1 + number % 200}:9/{number % 24_000}" for number in range(25_000)]
    (crawld.folder / "list.txt").write_text("\n".join(urls))
    [added] = crawld.json("add", "--seeds", "list.txt")
    assert (added["added"], added["known"]) == (24_000, 1000)
    assert [row["url"] for row in crawld.rows("url", per_input=True)] == urls
    assert crawld.json("add", "--seeds", "list.txt")[0]["added"] == 0 and crawld.problems() == []


def test_more_hosts_than_fit_in_memory_all_get_their_turn(crawld, new_site, monkeypatch):
    monkeypatch.setattr(Scheduler, "size_for", lambda self, _: setattr(self, "_capacity", 4))
    resting, sites = [new_site() for _ in range(4)], [new_site() for _ in range(12)]
    for site in resting:
        site.otherwise = response(status=429, Retry_After=3600)
    expected = set().union(*(site.tree(6) for site in sites))
    most = []

    def watch(daemon):
        engine = daemon._engine
        count = lambda: most.append(len(engine._frontier.hosts_in_use))  # noqa: E731
        wait_for(lambda: engine.call_soon(count) or crawld.pages() == expected)
        daemon.stop()

    with crawld.prepared(*(site.url() for site in resting + sites)) as daemon:
        threading.Thread(target=watch, args=(daemon,)).start()
        daemon.crawl(None)
    assert crawld.pages() == expected and max(most) == 4
    assert [len(site.log) for site in resting] == [1] * 4


def test_a_rows_url_is_stored_once_and_comes_back_as_it_was_typed(crawld, site):
    site.otherwise = page()
    typed = {"1": site.url("/plain"), "2": site.url("/a/../b#part"), "0": "0"}
    (crawld.folder / "list.tsv").write_text("id\turl\n" + "".join(f"{key}\t{url}\n" for key, url in typed.items()))
    crawld.crawl(seed_file=crawld.folder / "list.tsv", max_depth=0)
    assert [list(row.values())[:2] for row in crawld.rows("outcome", per_input=True)] == list(map(list, typed.items()))
    with Reader.open(crawld.place) as store:
        assert "/plain" not in str(store.db.execute("SELECT cells FROM inputs"))


def test_a_late_row_with_more_cells_keeps_them(crawld, site):
    site.otherwise, listed = page(), crawld.folder / "list.csv"
    listed.write_text("url,name\n" + f"{site.url()},one\n" * 300 + f"{site.url()},last,a remark\n")
    crawld.crawl(seed_file=listed, max_depth=0)
    assert crawld.rows("url", per_input=True)[-1]["input.3"] == "a remark"
