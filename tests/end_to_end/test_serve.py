"""A real daemon, driven through its commands, its signals and its socket."""

import contextlib
import itertools
import json
import os
import signal
import stat
import subprocess
import threading
import time
from datetime import datetime

import pytest

from crawld.control import sockets
from tests.support.running import children_of, is_alive, wait_for
from tests.support.service import Service
from tests.support.sites import endless, in_turn, page, slowly, stall


@pytest.fixture
def service(crawld):
    return Service(crawld)


@pytest.mark.each_store
def test_the_life_of_a_daemon(crawld, service, site):
    expected = site.tree(10)
    site.routes["/9"] = in_turn(page(status=404), page())
    service.configure(docs={"seeds": [site.url()], "schedule": "0 2 1 1 *", "timezone": "Asia/Shanghai"})
    assert len(crawld.json("check")[0]["jobs"]["docs"]["next_runs"]) == 3
    service.start(WATCHDOG_USEC="400000")
    job = service.wait_idle("docs")
    assert (job["ok"], job["failed"]) == (9, 1) and job["next_run"].endswith("-12-31T18:00:00.000Z")
    assert f"pid {service.process.pid}" in crawld.run("status").stdout
    refusal = crawld.run("crawl", status=1).stderr
    assert f"pid {service.process.pid}" in refusal and "crawld run JOB` asks it for a run" in refusal
    assert "idle until its next run" in crawld.run("why", "docs").stdout
    assert site.url("/9") in crawld.run("errors").stdout

    crawld.run("retry")
    service.wait_idle("docs", 2)
    site.routes["/extra"] = page()
    assert crawld.json("add", site.url("/extra"), site.url())[0]["added"] == 1
    service.wait_idle("docs", 3)
    assert "Started run 4" in crawld.run("run", "docs").stdout
    service.wait_idle("docs", 4)
    assert [(run["kind"], run["ok"]) for run in crawld.json("runs")] == [
        ("full", 9),
        ("partial", 1),
        ("partial", 1),
        ("full", 11),
    ]
    assert crawld.json("hosts")[0]["ok"] == 11 and crawld.pages() == expected | {site.url("/extra")}
    assert "Pruned" in crawld.run("prune").stdout and "sound" in crawld.run("verify").stdout

    assert service.call("GET", "/healthz") == (200, '{"ok":true}\n')
    metrics = service.call("GET", "/metrics")[1]
    assert 'crawld_urls{crawl_job="docs",job="docs",outcome="ok"} 11.0' in metrics and site.address not in metrics
    assert all(line.startswith(("#", "crawld_")) for line in metrics.splitlines())
    wait_for(
        lambda: "WATCHDOG=1" in service.heard and any(line.startswith("STATUS=Idle until") for line in service.heard)
    )

    crawld.run("stop")
    assert service.process.wait(5) == 0 and not (crawld.state / "control.sock").exists()
    assert all(json.loads(line)["event"] for line in crawld.log.splitlines())
    for command in (["stop"], ["reload"], ["run", "docs"]):
        assert str(crawld.state / "control.sock") in crawld.run(*command, status=1).stderr


@pytest.mark.parametrize("what", [[], ["a"], ["--host", "127.0.0.1"]], ids=["everything", "job", "host"])
def test_a_pause_takes_hold_and_survives_a_kill(crawld, service, site, new_site, what):
    other = new_site()
    endless(site)
    endless(other)
    service.configure(a={"seeds": [site.url()]}, b={"seeds": [other.url()]})
    service.start()
    wait_for(lambda: len(site.log) > 5)
    crawld.run("pause", *what)
    assert "already paused" in crawld.run("pause", *what).stdout
    seen = len(site.log)
    service.kill()
    seen_by_other = len(other.log)
    service.start()
    if what:
        wait_for(lambda: len(other.log) > seen_by_other + 20)
    assert "paused" in crawld.run("why", "a").stdout
    assert service.job("a")["waiting"]["reason"] == ("host_paused" if "--host" in what else "paused")
    assert len(site.log) == seen
    crawld.run("resume", *what)
    wait_for(lambda: len(site.log) > seen + 5)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_signals(crawld, service, site, stop):
    site.tree(2)
    service.configure()
    service.start()
    service.process.send_signal(signal.SIGUSR1)
    wait_for(lambda: service.status()["paused"])
    service.configure(late={"seeds": [site.url()]})
    service.process.send_signal(signal.SIGHUP)
    wait_for(lambda: service.heard.count("READY=1") == 2)
    assert "RELOADING=1" in service.heard and "late" in service.status()["jobs"] and site.log == []
    service.process.send_signal(signal.SIGUSR2)
    assert service.wait_idle("late")["ok"] == 2
    service.process.send_signal(stop)
    assert service.process.wait(20) == 0 and "STOPPING=1" in service.heard


def test_a_reload_applies_to_the_running_crawl_and_a_bad_one_is_refused(crawld, service, site, new_site):
    other = new_site()
    endless(other)
    site.routes["/"] = page(*(f"/{kind}/{number}" for kind in ("drop", "keep") for number in range(500)))
    site.otherwise = slowly(0.05, page())
    service.configure("threads = 2", a={"seeds": [site.url()], "per_host": 1}, b={"seeds": [other.url()]})
    service.start()
    wait_for(lambda: len(site.targets) > 2 and other.targets)

    service.configure("threads = 8", a={"seeds": [site.url()], "dellay": 1})
    assert "crawld.toml: jobs.a.dellay: unknown setting" in crawld.run("reload", status=2).stderr
    service.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "reload_failed" in crawld.log)
    assert crawld.json("status")[0]["threads"] == 2

    service.configure(
        "threads = 8\n[hosts.'127.0.0.1']\nper_host = 8", a={"seeds": [site.url()], "exclude": ["/drop/"]}
    )
    crawld.run("reload")
    dropped = sum("/drop/" in target for target in site.targets)
    job = service.wait_idle("a")
    assert (job["ok"], job["skips"], site.most_at_once()) == (501, {"excluded": 500}, 8)
    assert sum("/drop/" in target for target in site.targets) == dropped

    kept = service.job("b")
    assert kept["state"] == "interrupted" and kept["ok"]
    assert f"{kept['ok']} page" in crawld.run("purge", "b", "--all", "--dry-run").stdout
    assert "--yes" in crawld.run("purge", "b", "--all", status=2).stderr
    crawld.run("purge", "b", "--all", "--yes")
    crawld.run("purge", "a", "--match", "/keep/4", "--yes")
    assert list(service.status()["jobs"]) == ["a"] and len(crawld.pages()) == 390 and crawld.problems() == []


def test_a_seed_that_leaves_the_config_takes_its_pages_along(crawld, service, site, new_site):
    other = new_site()
    expected, _ = site.tree(3), other.tree(3)
    service.configure(a={"seeds": [site.url(), other.url()]})
    service.start()
    service.wait_idle("a")
    service.configure(a={"seeds": [site.url()]})
    crawld.run("reload")
    service.wait_idle("a", 2)
    assert crawld.pages() == expected and {change["change"] for change in crawld.get("changes")} == {"removed"}


def test_a_run_is_never_doubled_and_can_be_cancelled(crawld, service, site):
    endless(site)
    service.configure(a={"seeds": [site.url()]})
    service.start()
    wait_for(lambda: service.job("a")["ok"] > 3)
    for _ in range(2):
        assert "run 2 of a starts when it ends" in crawld.run("run", "a").stdout
    assert "Cancelled run 1" in crawld.run("cancel", "a").stdout
    job = service.wait_idle("a")
    assert job["queued"] == 0 and job["skips"]["cancelled"] and job["pages"] > 3
    assert [run["state"] for run in crawld.json("runs")] == ["cancelled"]
    assert "no run going" in crawld.run("cancel", "a").stdout
    assert "did you mean 'a'" in crawld.run("cancel", "aa", status=2).stderr


def test_a_schedule_fires(service, site):
    site.tree(1)
    service.configure(a={"seeds": [site.url()], "schedule": "every 1s"})
    service.start()
    wait_for(lambda: len(site.targets) >= 3)
    assert service.job("a")["run"] >= 3


def test_after_a_kill_the_run_is_finished_and_one_missed_run_is_made_up(crawld, service, site):
    site.tree(4)
    site.routes["/2"] = in_turn(stall(), page())
    service.configure(a={"seeds": [site.url()], "schedule": "every 1h"})
    service.start()
    wait_for(lambda: "/2" in site.targets)
    service.kill()
    with (
        crawld.opened() as state,
        state.committer.transaction() as work,
    ):  # as if the machine had been off for five hours
        work.writer("a").job.record.next_run_at -= 5.5 * 3600
    service.start()
    job = service.wait_idle("a", 2)
    assert [(run["run"], run["state"], run["ok"]) for run in crawld.json("runs")] == [
        (1, "finished", 4),
        (2, "finished", 4),
    ]
    assert not job["run_waiting"] and 0 < datetime.fromisoformat(job["next_run"]).timestamp() - time.time() <= 1800
    service.kill()
    service.start()
    assert service.wait_idle("a", 2)["next_run"] == job["next_run"] and site.targets.count("/") == 2


def test_stop_cuts_hung_fetches_off_and_leaves_nothing_behind(crawld, service, site):
    expected = site.tree(5)
    site.routes |= {path: in_turn(stall(), site.routes[path]) for path in ("/1", "/2")}
    service.configure(
        "stop_grace = 0.5\nprocesses = 2", a={"seeds": [site.url()], "read_timeout": "1h", "deadline": "1h"}
    )
    service.start()
    wait_for(lambda: {"/1", "/2"} <= {*site.targets})
    children = children_of(service.process.pid)
    crawld.run("stop")
    assert service.process.wait(5) == 0 and children and not any(map(is_alive, children))
    service.start()
    service.wait_idle("a")
    assert crawld.pages() == expected and len(crawld.why(site.url("/1"))["attempts"]) == 1


def test_a_huge_job_does_not_starve_a_small_one(service, new_site):
    hungry, small = [new_site() for _ in range(4)], new_site()
    for site in hungry:
        endless(site, 0.05)
    small.tree(30)
    service.configure("threads = 2", huge={"seeds": [site.url() for site in hungry]}, small={"seeds": [small.url()]})
    service.start()
    assert service.wait_idle("small")["ok"] == 30 and service.job("huge")["state"] == "running"


def test_two_jobs_on_one_site_are_as_polite_as_the_stricter(service, site):
    endless(site)
    service.configure(quick={"seeds": [site.url()], "per_host": 8}, strict={"seeds": [site.url()], "delay": 1})
    service.start()
    wait_for(lambda: all(job["ok"] >= 3 for job in service.status()["jobs"].values()))
    assert max(job["ok"] for job in service.status()["jobs"].values()) <= 6  # they take turns
    assert min(b.start - a.start for a, b in itertools.pairwise(site.log)) > 0.8


def test_add_is_durable_when_it_returns(crawld, service, site):
    service.configure()
    service.start()
    crawld.run("pause")
    lines = [site.url(f"/{number}") for number in range(12_000)] + ["nonsense"]
    (crawld.folder / "list.txt").write_text("\n".join(lines))
    result = crawld.run("add", "--seeds", "list.txt")
    service.kill()
    assert "Added 12,000 URLs to the job default; 1 bad" in result.stdout and "list.txt, line 12001" in result.stderr
    assert crawld.json("status")[0]["jobs"]["default"]["queued"] == 12_000
    crawld.run("resume")
    service.start()
    wait_for(lambda: site.targets)


def test_bad_clients_disturb_nothing(crawld, service, site):
    crawld.state = crawld.folder / ("long" * 30) / "state"
    endless(site)
    service.configure(f'state = "{crawld.state}"', a={"seeds": [site.url()]})
    service.start()
    path = crawld.state / "control.sock"
    assert stat.S_IMODE(path.stat().st_mode) == 0o660
    with contextlib.ExitStack() as stack:
        for number in range(40):
            stack.enter_context(sockets.connect(path, 5)).sendall(b"POST /add HTTP/1.1\r\nContent-Le"[:number])
        assert service.raw(b"\x16\x03\x01 nonsense\r\n\r\n")[0] == 400
        assert service.raw(b"POST /add HTTP/1.0\r\nContent-Length: 99999999\r\n\r\n")[0] == 413
        for target, body in [
            *(("/add", text) for text in ("{", "[]", '{"urls": 5}', '{"urls": ["\\ud800"]}', "[" * 5000)),
            *(("/pause", text) for text in ('{"jobs": "a"}', '{"host": "a b"}', '{"job": "nope"}')),
            ("/purge", '{"job": "a"}'),
            ("/purge", '{"job": "a", "match": "("}'),
        ]:
            status, text = service.call("POST", target, body)
            assert status == 400 and json.loads(text)["error"]
        assert [service.call("GET", target)[0] for target in ("/nope", "/stop", "/changes?since=x")] == [404, 405, 400]
        seen = len(site.log)
        assert crawld.json("status")[0]["running"]
        wait_for(lambda: len(site.log) > seen)


def test_curl_and_a_foreground_crawl(crawld, site, need):
    endless(site)
    process = crawld.start("crawl", site.url(), "--delay=0")
    wait_for(lambda: len(site.log) > 3)
    curl = [need("curl", "curl"), "-sS", "--noproxy", "*", "--unix-socket", crawld.state / "control.sock"]
    assert json.loads(subprocess.check_output([*curl, "-X", "POST", "http://crawld/pause"]))["changed"]
    assert json.loads(subprocess.check_output([*curl, "http://crawld/status"]))["mode"] == "crawl"
    assert crawld.run("export").stdout and "foreground" in crawld.run("reload", status=1).stderr
    crawld.run("stop")
    assert process.wait(5) == 143


def test_watch_and_follow_carry_on_across_a_kill(crawld, service, site):
    expected = site.tree(60)
    site.routes = {path: slowly(0.03, reply) for path, reply in site.routes.items()}
    service.configure(a={"seeds": [site.url()]})
    service.start()
    runner = crawld.start("changes", "--json", "--since=0", "--follow", stdout=subprocess.PIPE)
    watcher = crawld.start("status", "--json", "--watch", stdout=subprocess.PIPE)
    changes = [json.loads(runner.stdout.readline()) for _ in range(10)]
    service.kill()
    while json.loads(watcher.stdout.readline())["running"]:
        pass
    service.start()
    changes += [json.loads(runner.stdout.readline()) for _ in range(50)]
    assert {change["url"] for change in changes} == expected
    assert [change["seq"] for change in changes] == list(range(1, 61))
    while not json.loads(watcher.stdout.readline())["running"]:
        pass


def test_a_hung_engine_starves_the_watchdog_and_a_slow_site_does_not(crawld, service, site):
    site.otherwise = stall()
    service.configure(a={"seeds": [site.url()]})
    service.start(WATCHDOG_USEC="200000")
    wait_for(lambda: site.log and service.heard.count("WATCHDOG=1") > 10)
    service.configure(a={"seeds": [site.url()], "cookies": "cookies.txt"})
    os.mkfifo(crawld.folder / "cookies.txt")  # the engine blocks on reading it
    service.process.send_signal(signal.SIGHUP)
    with (crawld.folder / "cookies.txt").open("w"):
        service.heard.clear()
        assert service.call("GET", "/runs")[0] == 200
        assert crawld.run("export", "--state", crawld.state).stdout == "" and "WATCHDOG=1" not in service.heard
    wait_for(lambda: "WATCHDOG=1" in service.heard)


def test_a_bad_config_exits_2_before_it_touches_the_state(crawld, service):
    service.configure(a={"schedule": "nightly"})
    assert "jobs.a.schedule" in crawld.run("serve", status=2).stderr and not crawld.state.exists()


def test_low_disk_space_pauses_fetching_until_there_is_room(crawld, service, site):
    site.tree(2)
    service.configure("min_free_space = 1e18", a={"seeds": [site.url()]})
    service.start()
    assert wait_for(lambda: service.job("a")["waiting"])["reason"] == "disk"
    assert site.log == [] and "disk_low" in crawld.log and service.call("GET", "/healthz")[0] == 503
    service.configure(a={"seeds": [site.url()]})
    crawld.run("reload")
    assert service.wait_idle("a")["ok"] == 2


def test_a_job_that_leaves_the_config_keeps_the_response_that_was_on_its_way(crawld, service, site):
    released = threading.Event()
    site.routes["/"] = lambda _: released.wait(60) and page("/next")
    service.configure(leaving={"seeds": [site.url()]})
    service.start()
    wait_for(lambda: site.targets)
    service.configure()
    crawld.run("reload")
    released.set()
    assert wait_for(lambda: (job := service.job("leaving"))["ok"] and job)["state"] == "interrupted"
    assert site.targets == ["/"] and service.job("leaving")["queued"] == 1


@pytest.mark.slow
def test_a_server_that_is_down_for_a_moment_stops_no_job_on_its_host(service, site, new_site):
    twin = new_site(site.address)
    for each in (site, twin):
        each.tree(14, branches=13)
    service.configure(**{name: {"seeds": [each.url()], "delay": 0.3} for name, each in (("a", site), ("b", twin))})
    service.start()
    wait_for(lambda: len(site.targets) > 1 and len(twin.targets) > 1)
    twin.stop()
    wait_for(lambda: service.job("a")["state"] == "idle")
    wait_for(lambda: (job := service.job("b"))["state"] == "idle" or job["waiting"])
    twin.start()
    service.call("POST", "/retry", '{"job": "b"}')
    wait_for(lambda: service.job("b")["ok"] == 14)
    assert service.call("GET", "/healthz")[0] == 200


@pytest.mark.slow
def test_a_processor_that_hangs_is_not_idle_and_a_stop_is_no_success(crawld, site):
    site.tree(3)
    (crawld.folder / "mine.py").write_text("import time\ndef handle(page):\n    time.sleep(600)\n")
    process = crawld.start("crawl", site.url(), "--delay=0", "--set=processor=mine:handle")
    wait_for(lambda: "run_finished" in crawld.log)
    job = crawld.json("status")[0]["jobs"]["default"]
    assert (job["state"], job["waiting"]["reason"]) == ("running", "output") and "processor" in job["waiting"]["detail"]
    wait_for(lambda: [warning["code"] for warning in crawld.get("runs")[0]["warnings"]] == ["output_behind"])
    process.terminate()
    assert process.wait() == 143 and '"ended":"interrupted"' in crawld.log
    shown = crawld.run("status").stdout
    assert "default: interrupted" in shown and "processor has 3 stored responses still to take" in shown


def test_many_jobs_on_one_host_share_its_robots_txt(service, site):
    site.tree(2)
    service.configure(**{f"j{number}": {"seeds": [site.url()]} for number in range(60)})
    service.start()
    wait_for(lambda: all(job["state"] == "idle" and job["pages"] == 2 for job in service.status()["jobs"].values()))
    assert len(site.requests("/robots.txt")) == 1
