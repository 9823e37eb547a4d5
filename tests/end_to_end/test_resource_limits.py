"""Idle jobs, stalled readers, and troubles of this machine's own, with a real daemon."""

import contextlib
import itertools
import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import time

import pytest

import crawld as api
from crawld.control import sockets
from crawld.engine.storage_health import StorageHealth
from crawld.outputs.exports.rows import Choice, Rows
from crawld.store.reader import Reader
from tests.support.nights import fill, only
from tests.support.running import Crawld, children_of, is_alive, kill, stands_still, wait_for
from tests.support.service import Service
from tests.support.sites import endless, in_turn, page, response, slowly, stall


@pytest.fixture
def service(crawld):
    return Service(crawld)


def threads_and_files(pid):
    return len(os.listdir(f"/proc/{pid}/task")), len(os.listdir(f"/proc/{pid}/fd"))


def test_an_idle_job_has_no_thread_and_no_open_file(crawld, service, site, new_site):
    hook = new_site()
    site.otherwise, hook.otherwise = page(Connection="close"), response()
    jobs = {f"j{n}": {"seeds": [site.url(f"/{n}")], "output": f"out/{n}", "webhook": hook.url()} for n in range(60)}
    service.configure("threads = 2", **jobs)
    service.start()
    wait_for(lambda: len(hook.log) == 60)
    assert all(crawld.mirrored(f"out/{n}").keys() == {site.url(f"/{n}")} for n in range(60))
    wait_for(lambda: max(threads_and_files(service.process.pid)) < 25)


def test_webhooks_that_hang_hold_up_no_other_output(crawld, service, site, new_site):
    hook = new_site()
    site.otherwise, hook.otherwise = page(), stall()
    service.configure(
        **{f"j{n}": {"seeds": [site.url()], "webhook": hook.url()} for n in range(6)}, last={"output": "out"}
    )
    service.start()
    wait_for(lambda: len(hook.log) == 6)
    crawld.run("add", site.url(), "--job=last")
    service.wait_idle("last")
    wait_for(lambda: site.url() in (crawld.folder / "out/index.jsonl").read_text())
    assert all(request.end is None for request in hook.log)


def test_a_processor_that_never_returns_holds_up_neither_the_crawl_nor_the_stop(crawld, service, site):
    site.tree(30)
    (crawld.folder / "hook.py").write_text(
        "import os, re\ndef handle(page):\n"
        "    open('pid', 'w').write(str(os.getpid()))\n    re.match(r'(a+)+b', 'a' * 99)\n"
    )
    service.configure(docs={"seeds": [site.url()], "processor": "hook:handle"})
    service.start()
    pid = int(wait_for(lambda: (crawld.folder / "pid").exists() and (crawld.folder / "pid").read_text()))
    wait_for(lambda: service.job("docs")["ok"] == 30)
    crawld.run("reload")
    service.process.terminate()
    assert service.process.wait(30) == 0
    wait_for(lambda: not is_alive(pid))


def test_a_processor_that_dies_costs_one_page(crawld, site):
    site.tree(4)
    (crawld.folder / "hook.py").write_text(
        "import os\nseen = open('seen', 'a')\ndef handle(page):\n"
        "    if page['title'] == 'Page 0': os._exit(1)\n    print(page['url'], file=seen)\n"
    )
    [summary] = crawld.json("crawl", site.url(), "--delay=0", "--set=processor=hook:handle")
    assert only(summary, "processor_failed")["examples"] == [site.url()]
    assert len((crawld.folder / "seen").read_text().split()) == 3  # its files were flushed


def test_worker_processes_end_with_a_killed_daemon(crawld, service, site):
    site.routes["/"] = page(text="x" * 3_000_000)
    service.configure(docs={"seeds": [site.url()], "suspect_patterns": [".*denied.*"]})
    service.start()
    workers = wait_for(lambda: children_of(service.process.pid))
    kill(service.process)
    assert not any(map(is_alive, workers))


class TestStalledReaders:
    @pytest.fixture
    def served(self, crawld, service, site):
        """Its pages and its changes are each more than a pipe holds."""
        paths = [f"/{n}/{'x' * 2000}" for n in range(200)]
        site.routes["/"], site.otherwise = page(*paths), lambda _: page(text=os.urandom(4000).hex())
        service.configure(docs={"seeds": [site.url()]})
        service.start()
        service.wait_idle("docs")

    def change_and_checkpoint(self, crawld, service):
        crawld.run("run", "docs")
        service.wait_idle("docs", 2)
        with contextlib.closing(sqlite3.connect(crawld.state / "crawld.db", timeout=0)) as store:
            wait_for(lambda: store.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0)

    @pytest.mark.parametrize("words", [["export", "--fields=seq,html"], ["changes", "--since=0", "--follow", "--json"]])
    def test_a_command_holds_back_no_checkpoint(self, crawld, service, served, words):
        reader = crawld.start(*words, stdout=subprocess.PIPE)
        lines = [reader.stdout.readline()]
        self.change_and_checkpoint(crawld, service)
        lines += itertools.islice(reader.stdout, 400)
        seqs = sorted(json.loads(line)["seq"] for line in lines)
        assert seqs == list(range(1, 402 if "--follow" in words else 202))

    def test_a_program_holds_back_none(self, crawld, service, served):
        pages = api.pages(state=crawld.state, fields=["seq", "text"])
        first = next(pages)
        self.change_and_checkpoint(crawld, service)
        assert sorted(row["seq"] for row in (first, *pages)) == list(range(1, 202))

    def test_clients_of_the_socket_hold_back_none_and_keep_no_one_out(self, crawld, service, served):
        with contextlib.ExitStack() as clients:
            for _ in range(10):
                client = clients.enter_context(sockets.connect(crawld.state / "control.sock", 30))
                client.sendall(b"GET /export?fields=html HTTP/1.0\r\n\r\n")
                assert client.recv(12) == b"HTTP/1.0 200"
            self.change_and_checkpoint(crawld, service)


def test_the_log_is_given_back_to_a_disk_that_is_low(crawld, site):
    site.tree(5)
    crawld.crawl(site.url())
    with crawld.writer() as store, Reader.open(crawld.place) as reader:
        troubles, place = StorageHealth(crawld.place, store.db), crawld.config(min_free_space=1 << 60).daemon
        with reader.snapshot():
            reader.jobs()
            with store.write() as tx:
                tx.set_meta("large", "x" * 1_000_000)
            troubles.check_disk(place)
            assert "stands still holds 1.0" in troubles.of_disk
        troubles.check_disk(place)
        assert (crawld.state / "crawld.db-wal").stat().st_size == 0


def test_a_reader_and_a_daemon_outlast_a_servers_idle_timeouts(postgres, site, tmp_path):
    crawld, expected = Crawld(tmp_path, postgres.new_database()), fill(site, 600)
    for setting in ("idle_in_transaction_session_timeout", "idle_session_timeout"):
        postgres.sql(f"ALTER DATABASE {crawld.store.rpartition('/')[2]} SET {setting} = 200")
    crawld.crawl(site.url())
    with crawld.opened() as state, Reader.open(crawld.place) as store, store.snapshot(settled=True):
        rows = iter(Rows(store, Choice(fields=["url"])))
        first = next(rows)
        with postgres.connect(crawld.store) as other:  # it has the timeouts
            query = "SELECT 1 FROM pg_stat_activity WHERE pid = " + str(other.info.backend_pid)
            wait_for(lambda: not postgres.sql(query))
        assert {row["url"] for row in (first, *rows)} == expected and state.store.jobs()


def test_a_servers_statement_timeout_ends_no_reader_that_waits(postgres, site, tmp_path):
    crawld = Crawld(tmp_path, postgres.new_database())
    site.tree(2)
    crawld.crawl(site.url())
    postgres.sql(f"ALTER DATABASE {crawld.store.rpartition('/')[2]} SET statement_timeout = '5s'")
    with Reader.open(crawld.place) as store:
        assert [tuple(row) for row in store.db.execute("SHOW statement_timeout")] == [("0",)]


def test_a_low_limit_on_open_files_costs_no_attempt(crawld, new_site):
    sites = [new_site() for _ in range(40)]
    for site in sites:
        site.routes["/"] = slowly(0.2, page())
    words = ["crawl", *(site.url() for site in sites), "--delay=0", "--set=retries=0", "--threads=64"]
    process = crawld.start(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    assert process.wait(100) == 0 and len(crawld.pages()) == 40
    assert "too_few_open_files" in crawld.log and "ulimit -n" in crawld.log


def test_files_that_run_out_later_cost_no_attempt(crawld, service, site):
    site.routes["/"] = page()
    service.configure(docs={"seeds": [site.url()], "retries": 0, "robots": False})
    crawld.run("pause", "docs")
    service.start()
    limits, pid = resource.getrlimit(resource.RLIMIT_NOFILE), service.process.pid
    crawld.run("pause")
    crawld.run("resume", "docs")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    service.process.send_signal(signal.SIGUSR2)
    wait_for(lambda: "crawld has too many open files" in crawld.log)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    assert service.wait_idle("docs")["ok"] == 1 and len(crawld.why(site.url())["attempts"]) == 1


def test_a_request_that_timed_out_while_crawld_stood_still_costs_no_attempt(crawld, site):
    site.routes["/"] = in_turn(stall(), page())
    process = crawld.start("crawl", site.url(), "--delay=0", "--set=retries=0", "--set=deadline=2")
    wait_for(site.requests)
    process.send_signal(signal.SIGSTOP)
    wait_for(lambda: stands_still(process.pid))
    time.sleep(2.5)  # the suspension itself
    process.send_signal(signal.SIGCONT)
    assert process.wait(60) == 0 and "was suspended" in crawld.log
    assert len(crawld.why(site.url())["attempts"]) == 1


def test_a_daemon_stops_when_its_state_is_deleted(crawld, service, site):
    endless(site)
    service.configure(docs={"seeds": [site.url()]})
    service.start()
    wait_for(site.requests)
    for path in crawld.state.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert service.process.wait(30) == 1
    assert "was deleted or replaced while crawld was running" in crawld.log and "Traceback" not in crawld.log


@pytest.mark.each_store
@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.slow
def test_a_renamed_job_keeps_its_pages_and_files(crawld, service, site, is_running):
    expected, job = fill(site, 5), {"seeds": [site.url()], "output": "out", "warc": "warc"}
    service.configure(old=job)
    service.start()
    service.wait_idle("old")
    wait_for(
        lambda: (
            (crawld.folder / "out/index.jsonl").exists()
            and (crawld.folder / "out/index.jsonl").read_text().count("\n") == 5
        )
    )
    files = sorted((crawld.folder / "out").rglob("*.html"))
    if not is_running:
        crawld.run("stop")
    assert "change that to [jobs.new] first" in crawld.run("rename", "old", "new", status=2).stderr
    service.configure(new=job)
    assert "crawld rename old new`" in crawld.run("reload" if is_running else "serve", status=2).stderr
    assert crawld.json("rename", "old", "new")[0]["job"] == "new"
    if not is_running:
        service.start()
    site.routes["/4"] = page(text="changed")
    crawld.run("run", "new")
    service.wait_idle("new", 2)
    wait_for(
        lambda: (
            "changed" in crawld.mirrored("out")[site.url("/4")]
            and '"old"' not in (crawld.folder / "out/index.jsonl").read_text()
        )
    )
    assert sorted((crawld.folder / "out").rglob("*.html")) == files and list(service.status()["jobs"]) == ["new"]
    assert [(c["job"], c["change"]) for c in crawld.json("changes")] == [("new", "changed")]
    assert set(crawld.archived("warc")) == expected and len(crawld.archived("warc")) == 6


def test_a_new_job_may_take_a_renamed_ones_name_and_folder(crawld, new_site):
    first, second, output = new_site(), new_site(), str(crawld.folder / "out")
    expected = fill(first, 3) | fill(second, 3)
    crawld.crawl(first.url(), job="a", output=output)
    crawld.post("rename", job="a", name="b")
    crawld.crawl(second.url(), job="a", output=output)
    assert crawld.mirrored("out").keys() == expected
    with pytest.raises(api.UsageError, match="there is a job b already"):
        crawld.post("rename", job="a", name="b")
    crawld.post("purge", job="b", all=True)
    crawld.post("rename", job="a", name="b")
    assert {row["job"] for row in crawld.rows("job")} == {"b"} and crawld.problems() == []
