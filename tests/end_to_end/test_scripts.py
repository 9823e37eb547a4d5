"""What cron, CI and containers rely on."""

import json
import shlex
import subprocess
import sys
import threading

import pytest

import crawld as api
from crawld.cli import screen
from crawld.engine.jobs import plans
from crawld.exceptions import missing_extra
from tests.support.running import wait_for
from tests.support.sites import page, response


def serving(crawld, *options):
    process = crawld.start("serve", "--state=crawld-state", "--set=delay=0", *options)
    wait_for(lambda: "serving" in crawld.log)
    return process


def test_quiet_prints_only_when_something_is_wrong(crawld, site):
    site.routes |= {"/": page("/a", "/dead"), "/a": page()}
    done = crawld.run("crawl", site.url(), "--delay=0", "--quiet")
    assert done.stdout + done.stderr == ""
    site.routes["/a"] = response(status=500)
    done = crawld.run("crawl", "--recrawl", "-q", "--strict", "--set=retries=0", status=3)
    assert "WARNING" in done.stdout and site.url("/a") in done.stdout and done.stderr == ""
    done = crawld.run("crawl", "--recrawl", "-q", "--set=log_format=json")
    assert done.stdout == "" and json.loads(done.stderr)["warnings"]


def test_a_processor_has_standard_output_to_itself(crawld, site):
    site.tree(1)
    (crawld.folder / "hook.py").write_text("def handle(page): print(page['url'])")
    assert crawld.run("crawl", site.url(), "--set=processor=hook:handle").stdout == f"{site.url()}\n"


def test_with_json_a_processor_prints_to_standard_error(crawld, site):
    site.tree(1)
    (crawld.folder / "hook.py").write_text("def handle(page): print('seen', page['url'])")
    done = crawld.run("crawl", site.url(), "--set=processor=hook:handle", "--json")
    assert json.loads(done.stdout)["ok"] == 1 and f"seen {site.url()}\n" in done.stderr


def test_in_a_pipe_a_person_can_read_the_verdict_and_a_long_list_logs_few_lines(crawld, site):
    (crawld.folder / "list.txt").write_text("\n".join(site.url(f"/{number}") for number in range(300)))
    done = crawld.run("crawl", "--seeds=list.txt", "--delay=0", "--depth=0", status=1)
    events = [json.loads(line)["event"] for line in done.stderr.splitlines()]
    assert 20 <= events.count("fetch_failed") <= 22 and events[-1] == "summary" and len(crawld.get("errors")) == 300
    assert done.stdout.startswith("Run 1 of default has finished") and "300 failed" in done.stdout


def test_wait_ends_with_its_own_run_and_with_its_files(crawld, site):
    site.tree(3)
    crawld.crawl(site.url(), output=str(crawld.folder / "copy"))
    serving(crawld)
    site.routes["/2"] = page("/", title="Page 2", text="Edited")
    [summary] = crawld.json("run", "default", "--wait")
    assert (summary["ended"], summary["last_run"]["run"], summary["last_run"]["changed"]) == ("finished", 2, 1)
    assert "Edited" in crawld.mirrored("copy")[site.url("/2")]
    assert crawld.run("run", "default", "--wait", "--quiet").stdout == ""
    site.routes["/2"] = response(status=500)
    assert "WARNING" in crawld.run("run", "default", "--wait", "--strict", status=3).stdout
    site.routes = {}
    crawld.run("run", "default", "--wait", status=1)


def test_the_summary_of_a_run_stays_its_own_when_the_next_has_begun(crawld, site):
    site.routes |= {"/": page("/a", "/dead", "/private"), "/a": page()}
    first = crawld.crawl(site.url(), exclude="private")
    site.routes |= {"/": page("/a", "/dead", "/private", "/private/2"), "/a": response(status=500)}
    second = crawld.crawl(recrawl=True, retries=0)
    serving(crawld)
    late, names = api.Client(state=crawld.state).wait("default", 1), ("ok", "failed", "stale", "failures", "skips")
    assert [late[name] for name in names] == [first[name] for name in names]
    assert (late["skips"], second["skips"], second["stale"]) == ({"excluded": 1}, {"excluded": 2}, 1)


@pytest.mark.parametrize(("command", "status"), [(["cancel", "default"], 1), (["stop"], 143)])
def test_wait_ends_when_its_run_will_not_come(crawld, site, command, status, request):
    request.addfinalizer((is_over := threading.Event()).set)
    site.routes["/"] = lambda _: is_over.wait(100) and page()
    serving(crawld, "--set=stop_grace=0")
    crawld.run("add", site.url())
    waiting = crawld.start("run", "default", "--wait", stdout=subprocess.DEVNULL)
    wait_for(lambda: crawld.get("status")["jobs"]["default"]["run_waiting"])
    crawld.run(*command)
    assert waiting.wait(60) == status


def test_broken_links_fail_a_strict_check(crawld, site):
    site.routes["/"] = page("/dead")
    crawld.crawl(site.url())
    assert crawld.json("links", "broken", "--strict", status=3)[0]["url"] == site.url("/dead")
    site.routes["/dead"] = page()
    crawld.recrawl()
    crawld.run("links", "broken", "--strict")


def test_with_json_an_error_is_json_with_a_code(crawld, site):
    def code(*words, status=1):
        done = crawld.run(*words, "--json", status=status)
        assert done.stdout == "" and json.loads(done.stderr)["error"]
        return json.loads(done.stderr)["code"]

    assert (code("status"), code("status", "--nonsense", status=2)) == ("store", "usage")
    site.tree(1)
    crawld.crawl(site.url())
    assert (code("show", site.url("/no")), code("changes", "--since=99")) == ("not_found", "pruned")
    assert code("run", "default") == "no_daemon"
    serving(crawld)
    assert (code("crawl"), code("run", "other", status=2)) == ("busy", "usage")


def test_the_advice_for_an_extra_needs_no_clone():
    words = shlex.split(str(missing_extra("search", "search")).partition(": ")[2])
    assert words[:4] == [sys.executable, "-m", "pip", "install"] and [each[:9] for each in words[4:]] == ["tantivy>="]


def test_the_environment_names_the_state_unless_the_command_line_does(crawld, site):
    site.tree(1)
    (crawld.folder / "crawld.toml").write_text(f'state = "own"\n[jobs.a]\nseeds = ["{site.url()}"]')

    def state(*words):
        [summary] = crawld.json("crawl", *words, env={"CRAWLD_STATE": "named"})
        return summary["state"].rpartition("/")[2], summary["job"]

    assert state() == ("named", "a") and state("--config=crawld.toml") == ("own", "a")
    assert state("--state=typed", site.url()) == ("typed", "default")


@pytest.mark.usefixtures("transport")
def test_a_host_has_a_proxy_of_its_own_or_none(crawld, new_site):
    usual, special, direct = new_site(), new_site(), new_site()
    urls = ["http://127.0.0.50:9/", "http://127.0.0.51:9/", direct.url()]
    usual.routes[urls[0]], special.routes[urls[1]], direct.routes["/"] = page(), page(), page()
    crawld.config_path = crawld.folder / "crawld.toml"
    crawld.config_path.write_text(
        f'hosts."127.0.0.51".proxy = "{special.origin}"\nhosts."{direct.address}".proxy = "none"'
    )
    crawld.crawl(*urls, proxy=usual.origin)
    assert crawld.pages() == set(urls)
    assert [each.targets for each in (usual, special)] == [[f"{url}robots.txt", url] for url in urls[:2]]


def test_a_hosts_proxy_leaves_the_pace_of_its_domain_alone(crawld):
    crawld.config_path = crawld.folder / "crawld.toml"
    crawld.config_path.write_text('hosts."a.test".delay = 10\nhosts."api.a.test".proxy = "none"')
    assert plans.own_paces(crawld.config(), "domain")["a.test"].delay == (10, 10)


def test_a_suggested_command_names_its_job_once():
    told = screen.as_typed("Run `crawld accept shop`, and then `crawld changes`.", " --state s --job shop")
    assert " accept --state s shop`" in told and " changes --state s --job shop`" in told
