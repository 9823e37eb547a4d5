import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from tests.support.sites import page, response

ROOT = Path(__file__).parents[2]


def on_terminal(crawld, *args):
    ours, theirs = pty.openpty()
    process = crawld.start(*args, stdout=theirs, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    try:
        while data := os.read(ours, 65536):
            shown += data
    except OSError:
        os.close(ours)
    assert process.wait() == 0, shown
    return shown.decode()


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["crawl"], 2, "nothing to crawl"),
        (["crawl", "ftp://127.0.0.1/"], 2, "not an http or https URL"),
        (["crawl", "127.0.0.1:9", "--set", "max_dept=1"], 2, "did you mean 'max_depth'?"),
        (["crawl", "127.0.0.1:9", "--delay", "soon"], 2, "delay: expected seconds"),
        (["crawl", "127.0.0.1:9", "--job", "a/b"], 2, "cannot name a job"),
        (["crawl", "--seeds", "missing.txt"], 2, "cannot read the seed file missing.txt"),
        (["crawl", "--config", "missing.toml"], 2, "cannot read the config"),
        (["add", "nonsense"], 2, "cannot be added"),
        (["status", "--state", "nowhere"], 1, "there is no crawl in"),
        (["pause", "--state", "nowhere"], 1, "there is no crawl in"),
        (["stauts"], 2, "status"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(crawld, args, status, message):
    assert message in crawld.run(*args, status=status).stderr
    assert [path.name for path in crawld.folder.iterdir()] == ["log"]


def test_a_crawl_whose_every_seed_fails_exits_1(crawld, site):
    summary = json.loads(crawld.run("crawl", site.url(), "--delay=0", status=1).stderr.splitlines()[-1])
    assert (summary["event"], summary["failures"]) == ("summary", {"http_404": 1})


def test_a_terminal_gets_progress_and_advice_but_no_crawled_control_code(crawld, site):
    evil = "\x1b]0;pwned\x07\x9b2J"
    site.routes = {
        "/": page("/a", "/missing", title=evil, text=evil),
        "/a": response(f"[bold]{evil}", kind="text/plain"),
    }
    shown = on_terminal(crawld, "crawl", site.url())
    assert "Ctrl-C stops" in shown and "Run 1 of default has finished" in shown
    assert "crawld export" in shown and "crawld errors" in shown and '"event"' not in shown
    for args in (
        ["show", site.url()],
        ["show", site.url("/a")],
        ["why", site.url()],
        ["export"],
        ["export", "--format=csv"],
    ):
        shown = on_terminal(crawld, *args)
        assert "pwned" in shown and not set(shown) & {"\x1b", "\x07", "\x9b"}


def test_the_config_is_found_in_order(crawld, site):
    site.otherwise = page()
    for name in ("crawld", "named"):
        (crawld.folder / f"{name}.toml").write_text(f'state = "{name}-place"')
    assert "crawld-place" in crawld.run("add", site.url()).stderr
    assert "named-place" in crawld.run("add", site.url(), env={"CRAWLD_CONFIG": "named.toml"}).stderr
    assert "own-place" in crawld.run("add", site.url(), "--state=own-place").stderr


def test_status_loads_no_heavy_library(crawld, site):
    crawld.run("add", site.url())
    imported = crawld.run("status", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert not {"requests", "lxml", "flask", "rich", "structlog"} & {
        line.split("|")[-1].strip() for line in imported.splitlines()
    }


def test_the_unit_is_valid_and_hardened(need):
    analyze, unit = need("systemd-analyze", "systemd"), ROOT / "systemd/crawld.service"
    subprocess.run([analyze, "verify", "--recursive-errors=no", unit], check=True)
    subprocess.run(
        [analyze, "security", "--offline=true", "--threshold=20", unit], check=True, stdout=subprocess.DEVNULL
    )
    assert {"Type=notify", "RestartPreventExitStatus=2", "KillMode=mixed"} <= {*unit.read_text().splitlines()}


def test_a_job_of_the_config_is_told_what_to_put_there(crawld, site):
    site.routes["/"] = response("<meta name=robots content=noindex><p>Hidden")
    (crawld.folder / "crawld.toml").write_text(f'log_format = "text"\n[jobs.wiki]\nseeds = ["{site.url()}"]\n')
    assert "\n             robots_meta = false\n" in crawld.run("crawl", status=1).stderr
    said = crawld.run("crawl", "--set=robots_meta=false").stderr
    assert "set robots_meta for this run only. To keep that, put it under [jobs.wiki]" in said
    assert "did you mean 'wiki'" in crawld.run("crawl", "--job=wikis", status=2).stderr


def test_a_url_without_its_last_slash_gets_a_suggestion(crawld, site):
    site.routes["/saw/"] = page()
    crawld.crawl(site.url("/saw/"))
    assert f"did you mean {site.url('/saw/')} ?" in crawld.run("show", site.url("/saw"), status=1).stderr


def test_retry_says_what_confirms_a_loss(crawld, site):
    site.tree(8)
    crawld.crawl(site.url())
    site.routes = {}
    crawld.crawl(recrawl=True)
    assert "8 of them are held back as missing" in crawld.run("retry").stdout


def test_retry_names_the_job_that_has_something_to_fetch(crawld, site):
    site.routes = {"/shop": response(status=500), "/api": page()}
    for job in ("shop", "api"):
        crawld.crawl(site.url(f"/{job}"), job=job, retries=0)
    assert crawld.run("retry").stdout.endswith("crawld crawl --job shop`.\n")
