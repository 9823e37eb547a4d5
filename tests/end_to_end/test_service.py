"""What a daemon that is left alone needs: an install, live settings, alerts, backups and harmless signals."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from crawld.engine.jobs import plans
from crawld.exceptions import UsageError
from crawld.service.setup import installer, places
from crawld.service.setup.confinement import Unit
from tests.support.running import children_of, is_alive, wait_for
from tests.support.service import Service
from tests.support.sites import endless, page

ROOT = Path(__file__).parents[2]


@pytest.fixture
def service(crawld):
    return Service(crawld)


def events(crawld, name):
    return [
        event for line in crawld.log.splitlines() if line[:1] == "{" and (event := json.loads(line))["event"] == name
    ]


@pytest.mark.each_store
def test_set_changes_a_stored_job_live(crawld, service, site):
    site.otherwise = page(text="Hello")
    service.configure(declared={"seeds": [site.url("/declared")]})
    service.start()
    crawld.run("add", site.url(), "--job", "mine")
    service.wait_idle("mine")
    crawld.run("set", "mine", "schedule=every 1s", "extract.said=p", "output=out")
    service.wait_idle("mine", run=3)
    crawld.run("set", "mine", "schedule=", "extract.heading=title")
    assert service.job("mine")["next_run"] is None
    assert crawld.json("export", "--job=mine", "--fields=said,heading") == [{"said": "Hello", "heading": "A page"}]
    wait_for((crawld.folder / "out/index.jsonl").exists)
    assert "edit [jobs.declared] in" in crawld.run("set", "declared", "delay=1", status=2).stderr
    for wrong, said in (("dealy=1", "did you mean"), ("threads=2", "daemon"), ("ca_file=no.pem", "cannot read")):
        assert said in crawld.run("set", "mine", wrong, status=2).stderr


def test_a_failed_reload_and_a_failing_output_show_everywhere(crawld, service, site):
    site.tree(3)
    (crawld.folder / "taken").write_text("")
    service.configure(a={"seeds": [site.url()], "output": "taken/out"})
    service.start()
    wait_for(lambda: any("output of a is failing" in line for line in service.heard))
    service.wait_idle("a")
    service.configure("dealy = 1")
    crawld.run("reload", status=2)
    assert "dealy" in wait_for(lambda: events(crawld, "reload_failed"))[0]["error"]
    metrics = service.call("GET", "/metrics")[1]
    for sample in (
        "crawld_reload_failed 1.0",
        'crawld_output_failing{crawl_job="a",job="a",output="output"} 1.0',
        'crawld_last_run_changes{change="new",crawl_job="a",job="a"} 3.0',
        'crawld_last_run_warning{code="output_behind",crawl_job="a",job="a"} 1.0',
    ):
        assert sample in metrics
    used = set(re.findall(r"crawld_\w+", (ROOT / "config/alerts.yml").read_text()))
    assert used - set(re.findall(r"# TYPE (\w+)", metrics)) == set()
    [finished] = events(crawld, "run_finished")
    assert (finished["new"], finished["changed"]) == (3, 0) and finished["seconds"] >= 0
    assert "a: idle, run 1, output failing" in crawld.run("status").stdout


def test_the_alert_rules_fire(need):
    promtool = shutil.which("promtool") or need(str(ROOT / ".cache/prometheus/usr/bin/promtool"), "prometheus")
    done = subprocess.run([promtool, "test", "rules", Path(__file__).with_name("alerts_test.yml")], capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_signals_to_the_whole_unit_spare_its_children(crawld, service, site, new_site):
    endless(site)
    (other := new_site()).tree(1)
    waiting = ["sh", "-c", "touch started; until [ -e go ]; do sleep 0.1; done; touch ended"]
    service.configure("processes = 2", a={"seeds": [site.url()]}, b={"seeds": [other.url()], "on_finish": waiting})
    service.start()
    wait_for((crawld.folder / "started").exists)
    children = children_of(service.process.pid)
    for number, event in ((signal.SIGUSR1, "paused"), (signal.SIGUSR2, "resumed"), (signal.SIGHUP, "reloaded")):
        for pid in (*children, service.process.pid):
            os.kill(pid, number)
        wait_for(lambda event=event: service.heard and events(crawld, event))
    assert all(map(is_alive, children))
    (crawld.folder / "go").touch()
    wait_for((crawld.folder / "ended").exists)
    worker = next(
        pid for pid in children if is_alive(pid) and b"workers.child" in Path(f"/proc/{pid}/cmdline").read_bytes()
    )
    os.kill(worker, signal.SIGKILL)
    assert wait_for(lambda: events(crawld, "child_died"))[0]["pid"] == worker


def test_ready_waits_for_room_and_the_watchdog_gets_a_stack(crawld, service):
    service.configure(a={"schedule": "0 2 * * *"})
    service.fill_socket()
    process = crawld.start("serve", env={"NOTIFY_SOCKET": service.address, "TZ": "CST-8"})
    wait_for(lambda: events(crawld, "serving"))
    assert crawld.json("status")[0]["jobs"]["a"]["next_run"].endswith("T18:00:00.000Z")
    wait_for(lambda: "READY=1" in service.heard)
    process.send_signal(signal.SIGABRT)
    process.wait()
    assert re.search(r'engine/loop.py", line \d+ in run\n', crawld.log)


def test_status_and_check_show_the_next_run_alike(crawld, service):
    service.configure(a={"schedule": "0 2 1 1 *", "timezone": "Asia/Shanghai"})
    service.start()
    assert all("-01-01 02:00:00 CST" in crawld.run(command).stdout for command in ("check", "status"))


def test_the_commands_in_a_summary_work_as_they_are_printed(crawld, site):
    site.tree(2)
    said = crawld.run(
        "crawl", site.url(), "--state=my state", "--set=log_format=text", "--delay=0", env={"PATH": "/bin"}
    )
    line = next(line for line in said.stderr.splitlines() if "JSON Lines" in line)
    exported = subprocess.run(
        shlex.split(line, comments=True), cwd=crawld.folder, env={"PATH": "/bin"}, capture_output=True
    )
    assert exported.stdout.count(b"\n") == 2


def test_backups_are_thinned(crawld, site):
    site.tree(2)
    crawld.crawl(site.url())
    (crawld.folder / "backups/mine").mkdir(parents=True)
    made = [Path(crawld.json("backup", "backups", "--keep=2")[0]["backup"]).name for _ in range(3)]
    assert sorted(os.listdir(crawld.folder / "backups")) == [*made[1:], "mine"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_nothing_of_its_own_in_anothers_state(crawld, site):
    site.tree(5)
    crawld.state.mkdir()
    os.chown(crawld.state, 4321, 4321)
    crawld.run("crawl", site.url(), "--delay=0", "-o", "out", "--set=warc=warc", "--set=processes=2", "--set=exclude=x")
    made = [path for name in ("crawld-state", "out", "warc") for path in (crawld.folder / name).rglob("*")]
    assert len(made) > 10 and {path.stat().st_uid for path in made} == {4321}


@pytest.fixture
def home(crawld):
    """The environment of a user whose systemctl and loginctl only take notes."""
    for name in ("systemctl", "loginctl"):
        (crawld.folder / name).write_text(f'#!/bin/sh\necho "$@" >> {crawld.folder}/calls\n')
        (crawld.folder / name).chmod(0o755)
    return {"HOME": str(crawld.folder), "XDG_CONFIG_HOME": "", "XDG_STATE_HOME": "", "PATH": f"{crawld.folder}:/bin"}


@pytest.mark.slow
def test_a_users_service_is_installed_upgraded_and_removed(crawld, site, home):
    site.tree(2)
    config, unit = crawld.folder / ".config/crawld/crawld.toml", crawld.folder / ".config/systemd/user/crawld.service"
    install = ("service", "install", "--user", "--url")
    assert f"Would write {config}" in crawld.run(*install, site.url(), "--dry-run", env=home).stdout
    assert not (crawld.folder / ".config").exists() and not (crawld.folder / "calls").exists()
    crawld.run(*install, "ftp://a.test/", env=home, status=2)
    crawld.run(*install, site.url(), env=home)
    assert f"PATH={Path(sys.executable).parent}:" in unit.read_text()
    assert "--user restart crawld.service" in (crawld.folder / "calls").read_text()
    written = config.read_text()
    assert "add a job" in crawld.run(*install, site.url("/other"), env=home).stdout and config.read_text() == written
    rehearsal = ("service", "install", "--user", "--dry-run")
    assert f"Its state is {crawld.folder}/.local/state/crawld." in crawld.run(*rehearsal, env=home).stdout
    config.write_text(f"bogus = 1\n{written}")
    assert "will not pass the check" in crawld.run(*rehearsal, env=home).stdout
    config.write_text(written)

    crawld.run("crawl", "--config", config, "--delay=0", env=home)
    assert "site: idle" in crawld.run("status", env=home).stdout
    crawld.run("crawl", site.url(), "--delay=0", env=home)
    assert re.search(f"(?s)State: {crawld.state}.*--config {config}", crawld.run("status", env=home).stdout)

    config.write_text(written + 'auth = { token = { env = "KEY" } }\n')
    assert "KEY" in crawld.run("check", "--config", config, env=home | {"KEY": "of the shell"}, status=2).stderr
    config.with_name("secrets.env").write_text('# mine\nKEY="a b"\n')
    crawld.run("check", "--config", config, env=home)

    crawld.run("service", "uninstall", "--user", env=home)
    assert not unit.exists() and (crawld.folder / ".local/state/crawld/crawld.db").exists()
    crawld.run("service", "uninstall", "--user", "--purge", env=home)
    assert not config.exists() and not (crawld.folder / ".local/state/crawld").exists()


def test_a_purge_leaves_outputs_and_archives(crawld, site, home):
    expected, state = site.tree(2), crawld.folder / ".local/state/crawld"
    crawld.run("service", "install", "--user", "--url", site.url(), env=home)
    options = ("--config", crawld.folder / ".config/crawld/crawld.toml")
    crawld.run("crawl", *options, "--delay=0", f"--set=output={state}/pages", f"--set=warc={state}/warc", env=home)
    crawld.run("search", *options, "page", env=home)
    assert "pages, warc" in crawld.run("service", "uninstall", "--user", "--purge", env=home).stderr
    assert {path.name for path in state.iterdir()} == {"pages", "warc"}
    assert crawld.mirrored(state / "pages").keys() == expected <= set(crawld.archived(state / "warc"))


def test_the_package_purges_the_same_files(tmp_path):
    for folder, names in (("var/lib/crawld", installer.OF_THE_STATE), ("etc/crawld", installer.OF_THE_CONFIG)):
        for name in names:
            (tmp_path / folder / name).mkdir(parents=True)
    (tmp_path / "var/lib/crawld/warc").mkdir()
    script = re.sub("/(?=var/|etc/|run/)", f"{tmp_path}/", (ROOT / "systemd/debian/postrm").read_text())
    subprocess.run(["sh", "-c", script, "postrm", "purge"], check=True)
    assert [path.name for path in tmp_path.glob("**/crawld/*")] == ["warc"]


def test_an_upgrade_leaves_a_disabled_service_off(crawld, site, home):
    crawld.run("service", "install", "--user", "--url", site.url(), env=home)
    (crawld.folder / "calls").unlink()
    crawld.run("service", "install", "--user", "--upgrade", env=home)
    verbs = set((crawld.folder / "calls").read_text().split())
    assert "try-restart" in verbs and verbs.isdisjoint({"enable", "start", "restart"})


def test_check_knows_what_the_unit_hides(crawld):
    def review(drop_in="", **settings):
        unit = Unit([places.shipped("systemd/crawld.service"), "User=\n", drop_in], places.of_the_system())
        config = crawld.config(**settings)
        return list(unit.review(config, plans.plan(config, "a", None, overrides=config.job_overrides, fetching=False)))

    with pytest.raises(UsageError, match="cookies: the unit's ProtectHome hides /home/a/"):
        review(cookies="/home/a/c.txt")
    with pytest.raises(UsageError, match="auth: the unit's PrivateTmp"):
        review(auth={"token": {"file": "/tmp/key"}})
    assert "ReadWritePaths" in review(output="/srv/mirror/a")[0]
    assert review("ReadWritePaths=/srv/mirror\nProtectHome=read-only", output="/srv/mirror/a", cookies="/home/c") == []


def test_check_refuses_a_state_that_the_service_cannot_write():
    unit = Unit([places.shipped("systemd/crawld.service")], places.of_the_system())
    unit.require_state(Path("/var/lib/crawld"))
    with pytest.raises(UsageError, match=r'cannot write to /etc/crawld/crawld-state.* state = "/var/lib/crawld"'):
        unit.require_state(Path("/etc/crawld/crawld-state"))
