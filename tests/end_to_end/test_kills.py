"""The promise, held against real processes and the servers' own logs."""

import contextlib
import itertools
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

from tests.support import offline
from tests.support.running import children_of, kill, stands_still, wait_for
from tests.support.sites import in_turn, most_at_once, page, redirect, response, slowly, stall

pytestmark = pytest.mark.slow

THREADS = 4
DELAY = 0.02


def kill_at_random(crawld, arguments, sites, dice, kills):
    """Every third kill falls in the start-up. Returns the most requests that any kill left uncommitted."""
    most_lost = 0

    def sent():
        return sum(len(site.requests()) for site in sites)

    def committed():
        exists = crawld.has_store
        return sum(run["requests"] for run in crawld.get("runs")) if exists else 0

    for number in range(kills):
        sent_before, committed_before = sent(), committed()
        process = crawld.start(*arguments)
        if number % 3 == 0:
            time.sleep(dice.uniform(0, 0.7))
        else:
            goal = sent_before + dice.randint(1, 25)
            wait_for(lambda goal=goal, process=process: sent() >= goal or process.poll() is not None)
            time.sleep(dice.uniform(0, 0.02))
        assert process.poll() is None, "the crawl ended before all the kills"
        kill(process)
        wait_for(lambda: not any(site.has_clients for site in sites))
        most_lost = max(most_lost, (sent() - sent_before) - (committed() - committed_before))
    return most_lost


@pytest.mark.parametrize("processes", [1, 2])
def test_the_promise_holds_through_random_kills(crawld, new_site, processes, transport):
    sites, resting = [new_site() for _ in range(4)], new_site()
    expected = set().union(*(site.tree(300) for site in sites)) | {resting.url()}
    for site in sites:
        site.routes |= {"/7": redirect("/moved"), "/moved": site.routes["/7"], "/9": response(status=500)}
        expected ^= {site.url("/7"), site.url("/moved")}
        expected -= {site.url(f"/{number}") for number in (9, *range(37, 41), *range(149, 165))}
    resting.routes["/"] = in_turn(response(status=429, Retry_After=12), page())
    arguments = ["crawl", *(site.url() for site in [resting, *sites]), f"--threads={THREADS}", f"--delay={DELAY}"]
    arguments += [f"--set=processes={processes}", "--set=retry_wait=0.2", "-o", "mirror", "--set=warc=warc"]
    arguments += [f"--set=transport={transport}"]
    first = crawld.start(*arguments)
    wait_for(lambda: resting.targets and crawld.get("hosts")[0]["state"] == "resting")
    kill(first)

    kills = 21
    most_lost = kill_at_random(crawld, arguments, [resting, *sites], random.Random(processes), kills)
    crawld.run(*arguments)

    # 1. Nothing is lost.
    assert crawld.pages() == expected
    # 2. Nothing is recorded twice.
    changes = crawld.get("changes", since=0)
    assert sorted(change["url"] for change in changes) == sorted(expected)
    [run] = crawld.get("runs")
    assert (run["ok"], run["new"], run["redirect"], run["failed"]) == (len(expected), len(expected), 4, 4)
    assert crawld.problems() == []
    assert crawld.mirrored("mirror") == {row["url"]: row["html"] for row in crawld.rows("url", "html")}
    assert sorted(crawld.archived("warc")) == sorted([*expected, *(site.url("/7") for site in sites)])
    # 3. Few requests are repeated.
    asked = Counter((site.address, target) for site in sites for target in site.targets if target != "/9")
    assert most_lost <= 2 * THREADS
    assert asked.total() - len(asked) <= (kills + 1) * 2 * THREADS
    # 4. Timers and attempt counts hold.
    refused, again, *_ = resting.requests()
    assert again.start - refused.start >= 12
    assert [len(crawld.why(site.url("/9"))["attempts"]) for site in sites] == [4] * 4


def test_an_offline_folder_is_right_after_random_kills(crawld, new_site):
    sites = [new_site() for _ in range(3)]
    for site in sites:
        site.otherwise = response(offline.IMAGE, kind="image/gif")
        for n in range(80):
            site.routes[f"/{n}"] = page(f"/{(n + 1) % 80}", f"/{n * 2 % 80}", title=str(n), text=f"<img src=/{n}.gif>")
    arguments = ["crawl", *(site.url("/0") for site in sites), f"--threads={THREADS}", f"--delay={DELAY}"]
    arguments += ["-o", "out", "--offline", "--set=warc=warc"]
    kill_at_random(crawld, arguments, sites, random.Random(20), 12)
    # These fall among the rewriting at the end of the run.
    for _ in range(3):
        process = crawld.start(*arguments)
        wait_for(lambda process=process: any(crawld.folder.glob("out/.crawld/drafts/1")) or process.poll() is not None)
        kill(process)
    crawld.run(*arguments)
    for site, n in itertools.product(sites, range(0, 80, 7)):
        expected = [f"/{n}.gif", f"/{(n + 1) % 80}", f"/{n * 2 % 80}"]
        assert offline.links(crawld.folder / "out", site.url(f"/{n}")) == list(map(site.url, expected))
    crawld.run("export", "--format=files", "-o", "again")
    assert offline.contents(crawld.folder / "out") == offline.contents(crawld.folder / "again")
    archived = [url for url in crawld.archived("warc") if not url.endswith("robots.txt")]
    assert len(archived) == len(set(archived)) == 480 and crawld.problems() == []


def test_a_killed_recrawl_reports_each_change_once(crawld, new_site):
    sites = [new_site() for _ in range(3)]
    for site in sites:
        site.tree(200)
    crawld.crawl(*(site.url() for site in sites))
    expected = []
    for site in sites:
        for number in range(60, 200, 10):
            site.routes |= {
                f"/{number}": page(f"/n{number}", title=f"Page {number}"),
                f"/n{number}": page(),
                f"/{number + 1}": response(status=410),
            }
            expected += [(site.url(f"/{number}"), "changed"), (site.url(f"/n{number}"), "new")]
            expected += [(site.url(f"/{number + 1}"), "gone")]
    arguments = ["crawl", "--recrawl", f"--threads={THREADS}", f"--delay={DELAY}"]
    assert kill_at_random(crawld, arguments, sites, random.Random(5), 8) <= 2 * THREADS
    crawld.run(*arguments)
    assert sorted((change["url"], change["change"]) for change in crawld.get("changes", run=2)) == sorted(expected)
    assert len(crawld.get("runs")) == 2 and crawld.problems() == []


def test_a_retry_after_holds_after_a_kill(crawld, site):
    site.tree(3)
    site.routes["/1"] = in_turn(response(status=429, Retry_After=4), page())
    process = crawld.start("crawl", site.url(), "--delay=0", "--set=per_host=1")
    wait_for(lambda: "host_backoff" in crawld.log and crawld.get("hosts")[0]["state"] == "resting")
    kill(process)
    crawld.run("crawl")
    [refusal, *_] = site.requests("/1")
    assert min(request.start for request in site.log if request.start > refusal.start) - refusal.start >= 4
    assert len(crawld.pages()) == 3


def test_a_half_read_page_is_fetched_again_and_its_parent_is_not(crawld, site):
    site.otherwise = page()
    site.routes = {"/": page("/1", "/2"), "/1": in_turn(stall(page("/3")[:-9]), page("/3"))}
    process = crawld.start("crawl", site.url(), "--delay=0")
    wait_for(lambda: "/1" in site.targets)
    kill(process)
    assert crawld.json("status")[0]["jobs"]["default"]["state"] == "interrupted"
    crawld.run("crawl")
    assert crawld.pages() == {site.url(path) for path in ("/", "/1", "/2", "/3")} and site.targets.count("/") == 1


def test_a_crash_loop_does_not_hammer_a_host(crawld, site):
    site.otherwise = stall()
    for count in (1, 2, 3):
        process = crawld.start("crawl", site.url(), "--delay=2")
        wait_for(lambda count=count: len(site.log) == count)
        kill(process)
    assert min(b.start - a.start for a, b in itertools.pairwise(site.log)) >= 2


def test_a_page_that_kills_the_process_fails_and_the_rest_are_fetched(crawld, site):
    expected = site.tree(5) - {site.url("/2")}
    site.routes["/2"] = lambda _: process.kill()
    for _ in range(12):
        process = crawld.start("crawl", site.url(), "--delay=0", "--set=retries=1", "--set=per_host=1")
        if process.wait() == 0:
            break
    assert process.returncode == 0
    assert crawld.pages() == expected and crawld.outcomes()["/2"] == "crashed"


def test_killed_children_are_replaced_and_cost_no_page(crawld, new_site):
    sites = [new_site() for _ in range(4)]
    expected = set().union(*(site.tree(100) for site in sites))
    for site in sites:
        site.routes = {path: slowly(0.03, reply) for path, reply in site.routes.items()}
    process = crawld.start("crawl", *(site.url() for site in sites), "--delay=0", "--set=processes=2")
    dice = random.Random(1)
    for goal in range(20, 320, 60):
        wait_for(lambda goal=goal: sum(len(site.log) for site in sites) >= goal)
        with contextlib.suppress(ProcessLookupError):
            os.kill(dice.choice(wait_for(lambda: children_of(process.pid))), signal.SIGKILL)
    assert process.wait() == 0
    assert crawld.pages() == expected and crawld.problems() == []


@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP], ids=["kills", "hangs"])
def test_a_page_that_harms_its_child_each_time_is_marked_failed(crawld, site, monkeypatch, harm):
    monkeypatch.setattr("crawld.workers.pool._PATIENCE", 3.0)
    expected = site.tree(5) - {site.url("/2")}

    def poison(_):
        for pid in daemon._engine._workers.pids:
            os.kill(pid, harm)
            wait_for(lambda pid=pid: stands_still(pid))

    site.routes["/2"] = poison
    with crawld.prepared(site.url(), processes=2, retries=1, per_host=1) as daemon:
        daemon.crawl(None)
    assert crawld.pages() == expected and crawld.outcomes()["/2"] == "crashed"


def test_many_bystanders_run_again_side_by_side_and_are_not_blamed(crawld, new_site):
    poisoned, *others = sites = [new_site() for _ in range(41)]

    def poison(_):
        wait_for(lambda: all("/" in site.targets for site in others))
        for pid in daemon._engine._workers.pids:
            os.kill(pid, signal.SIGKILL)

    poisoned.routes["/"] = poison
    for site in others:
        site.routes["/"] = in_turn(stall(), slowly(0.3, page()))
    with crawld.prepared(*(site.url() for site in sites), processes=2, retries=0, threads=64) as daemon:
        assert daemon.crawl(None)["failures"] == {"crashed": 1}
    assert crawld.pages() == {site.url() for site in others}
    assert most_at_once([site.requests("/")[-1] for site in others]) > 1


def test_auto_keeps_a_polite_crawl_in_one_process(crawld, new_site):
    sites, children = [new_site() for _ in range(3)], []
    for site in sites:
        site.otherwise = lambda _: children.extend(children_of(process.pid)) or page("/1", "/2", "/3")
    process = crawld.start("crawl", *(site.url() for site in sites))
    assert (process.wait(), children) == (0, [])


def test_kills_during_intake_lose_and_double_nothing(crawld, site):
    urls = [site.url(f"/{number}") for number in range(40_000)]
    (crawld.folder / "list.txt").write_text("\n".join(urls))
    for line in (1, 10_000, 20_000):
        process = crawld.start("crawl", "--seeds=list.txt", "--depth=0", "--set=max_pages=1")

        def has_read(line=line):
            if not crawld.has_store or not (job := crawld.get("status")["jobs"].get("default")):
                return False
            return not job["reading"] or job["reading"]["line"] >= line

        wait_for(has_read)
        kill(process)
    site.otherwise = page()
    crawld.run("crawl")
    assert [row["url"] for row in crawld.rows("url", per_input=True)] == urls
    assert len(crawld.outcomes()) == len(urls)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_orderly_stop_repeats_nothing_and_says_how_to_resume(crawld, site, number, status):
    expected = site.tree(40)
    site.routes = {path: slowly(0.05, reply) for path, reply in site.routes.items()}
    installed = {"PATH": os.path.dirname(sys.executable)}  # or the advice has the command's whole path
    process = crawld.start("crawl", site.url(), "--delay=0", "--threads=1", env=installed)
    wait_for(lambda: len(site.targets) > 5)
    process.send_signal(number)
    assert process.wait() == status and re.search('"resume_with":"[^" ]*crawld crawl"', crawld.log)
    crawld.run("crawl")
    assert crawld.pages() == expected and len(site.targets) == 40
    assert site.most_at_once() == 1  # the settings were remembered


def test_a_second_signal_stops_at_once(crawld, site):
    site.routes["/"] = stall()
    process = crawld.start("crawl", site.url(), "--delay=0", "--set=stop_grace=1h", stdout=subprocess.DEVNULL)
    wait_for(lambda: site.targets)
    process.send_signal(signal.SIGINT)
    wait_for(lambda: "stopping" in crawld.log)
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 130


def test_a_robots_txt_that_kills_its_child_gives_the_origin_up(crawld, site):
    def poison(_):
        for pid in daemon._engine._workers.pids:
            os.kill(pid, signal.SIGKILL)

    site.routes["/robots.txt"] = poison
    with crawld.prepared(site.url(), processes=2, retries=1) as daemon:
        assert daemon.crawl(None)["failures"] == {"crashed": 1}


def test_the_pages_that_a_block_by_403_cost_are_tried_again_after_a_kill(crawld, site):
    site.routes["/"], site.otherwise = page(*range(1, 13)), response(status=403)
    process = crawld.start("crawl", site.url(), "--delay=0", "--set=per_host=1", "--set=backoff=2")
    wait_for(lambda: "host_backoff" in crawld.log and crawld.get("hosts")[0]["state"] == "resting")
    kill(process)
    site.otherwise = page()
    crawld.run("crawl")
    assert len(crawld.pages()) == 13
