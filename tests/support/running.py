"""Two ways to run crawld: in the test's process, which is quick, and as the real command."""

import contextlib
import gzip
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from warcio import ArchiveIterator

from crawld import wiring
from crawld.control import queries, routes
from crawld.outputs.exports.rows import Choice, Rows
from crawld.service import foreground
from crawld.settings import config
from crawld.store import connection, verify
from crawld.store.reader import Reader
from crawld.store.writer import Store

QUICK = {"delay": 0, "retry_wait": 0.01, "backoff": 0.01, "processes": 1}


def wait_for(condition, timeout=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def _files_of_threads(pid, name):
    """The process may end at any moment."""
    try:
        return list(Path(f"/proc/{pid}/task").glob(f"*/{name}"))
    except OSError:
        return []


def children_of(pid):
    found = []
    for task in _files_of_threads(pid, "children"):
        with contextlib.suppress(OSError):
            found += map(int, task.read_text().split())
    return found


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def stands_still(pid):
    """Whether a signal to stop or to die has reached all its threads."""
    states = []
    for task in _files_of_threads(pid, "stat"):
        with contextlib.suppress(OSError):
            states.append(task.read_text().rpartition(") ")[2][0])
    return set(states) <= {"T", "Z"}


def kill(process):
    children = children_of(process.pid)
    process.kill()
    process.wait()
    wait_for(lambda: not any(map(is_alive, children)))


def step_background_task(state, job="default"):
    with state.committer.transaction() as work:
        return state.committer.runs.advance(work.writer(job))


class Crawld:
    def __init__(self, folder, store=None):
        self.folder = folder
        self.store = store
        self.state = folder / "crawld-state"
        self.config_path = None  # for crawls in this process
        self._processes = []

    # In this process

    def config(self, **settings):
        return config.load(self.config_path, {"state": str(self.state), "store": self.store or "sqlite"} | settings)

    @property
    def place(self):
        return self.config().daemon

    @property
    def has_store(self):
        return connection.exists(self.place)

    def prepared(self, *urls, job=None, seed_file=None, recrawl=False, **settings):
        return foreground.prepared(foreground.Request(self.config(**QUICK | settings), job, urls, seed_file, recrawl))

    def crawl(self, *urls, **options):
        with self.prepared(*urls, **options) as daemon:
            return daemon.crawl(None)

    def recrawl(self, **options):
        """Returns the run's changes, by path."""
        self.crawl(recrawl=True, **options)
        return {path_of(change["url"]): change["change"] for change in self.get("changes")}

    def get(self, route, **params):
        reply = queries.query(self.place, route, params, None)
        return reply if isinstance(reply, dict) else list(reply)

    def opened(self):
        return wiring.opened(self.config())

    def post(self, route, **params):
        with self.opened() as state:
            return state.committer.carry_out(routes.command_for(route, params))

    def writer(self):
        return Store(connection.for_writing(self.place, print))

    def rows(self, *fields, **choice):
        with Reader.open(self.place) as store, store.snapshot(settled=True):
            return list(Rows(store, Choice(fields=fields, **choice)))

    def pages(self):
        urls = [row["url"] for row in self.rows("url")]
        assert len(urls) == len(set(urls))
        return set(urls)

    def outcomes(self):
        """By path: the reason, or else the outcome."""
        rows = self.rows("url", "outcome", "reason", everything=True)
        return {path_of(row["url"]): row["reason"] or row["outcome"] for row in rows}

    def why(self, url):
        return self.get("why", url=url)[0]

    def problems(self):
        with Reader.open(self.place) as store, store.snapshot():
            return list(verify.problems(store))

    def rows_by_table(self):
        with Reader.open(self.place) as store:
            names = [name for (name,) in store.db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            return {name: store.db.execute(f"SELECT count(*) FROM {name}")[0][0] for name in names}

    def mirrored(self, folder):
        """Each URL's file as text. No other file may be in the folder."""
        folder = self.folder / folder
        index = [json.loads(line) for line in (folder / "index.jsonl").read_text().splitlines()]
        files = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
        assert {name for name in files if not name.startswith(".crawld/")} == {
            "index.jsonl",
            *(e["path"] for e in index),
        }
        return {entry["url"]: (folder / entry["path"]).read_text("utf-8-sig") for entry in index}

    def archived(self, folder):
        """The URL of each response record. `warcio check` must pass."""
        files, found = sorted((self.folder / folder).glob("*.warc.gz")), []
        subprocess.run([Path(sys.executable).with_name("warcio"), "check", *files], check=True)
        for file in files:
            gzip.decompress(file.read_bytes())  # warcio itself overlooks a torn record
            with file.open("rb") as stream:
                found += [r.rec_headers["WARC-Target-URI"] for r in ArchiveIterator(stream) if r.rec_type == "response"]
        return found

    # As the command

    def start(self, *args, env=None, **options):
        """Its standard error goes to `self.log` unless it is given."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith("CRAWLD_")} | (env or {})
        with (self.folder / "log").open("ab") as log:
            options = {"stderr": log, "stdin": subprocess.DEVNULL} | options
            command = [sys.executable, "-m", "crawld", *map(str, args)]
            if self.store and args and not args[0].startswith("-"):
                command.insert(4, f"--set=store={self.store}")
            self._processes.append(subprocess.Popen(command, cwd=self.folder, env=environment, **options))
        return self._processes[-1]

    def run(self, *args, status=0, input=None, env=None):
        process = self.start(*args, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, err = process.communicate(input, timeout=150)
        assert b"Traceback" not in err and b"internal error" not in err, err.decode()
        assert process.returncode == status, err.decode()
        return subprocess.CompletedProcess(args, status, out.decode(errors="surrogateescape"), err.decode())

    def json(self, *args, **options):
        return [json.loads(line) for line in self.run(*args, "--json", **options).stdout.splitlines()]

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()


def path_of(url):
    return url[url.index("/", 8) :]


def as_toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(key)} = {as_toml(each)}" for key, each in value.items()) + " }"
    return (
        "[" + ", ".join(map(as_toml, value)) + "]" if isinstance(value, list) else json.dumps(value, ensure_ascii=False)
    )
