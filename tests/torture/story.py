"""A daemon with several jobs, schedules, reloads and misbehaving servers, which is interrupted again and again.

What it is held to is what it acknowledged, and what the servers saw.
"""

import contextlib
import itertools
import json
import signal
import threading
import time
from collections import Counter

from crawld.store.reader import Reader
from tests.support import offline
from tests.support.running import Crawld, wait_for
from tests.support.service import Service
from tests.support.sites import Site, page, redirect, response, slowly, stall, then_close

THREADS = 6
REST = 3
PAGES = 60
LIST_ROWS = 12_000


class Story:
    def __init__(self, folder, dice):
        """The state and the outputs lie in `folder/disk`."""
        self.dice = dice
        self.crawld = Crawld(folder)
        self.crawld.state = folder / "disk/state"
        self.service = Service(self.crawld)
        self.seen = Counter()
        self.sites = [Site(f"127.0.0.{number}") for number in range(1, 10)]
        *self._docs, self._pictured, self._unruly, self._resting, self._listed, self._added, self._hook = self.sites
        pages = set().union(*(site.tree(PAGES) for site in self._docs))
        self._expected = {1: [(url, "new") for url in pages]}  # the changes of each run of `docs`
        self._pictured.otherwise = response(offline.IMAGE, kind="image/gif")
        self._pictures = 0
        self._edit_pictured()
        self._unruly.routes = {
            "/": page("/good", "/500", "/cut", "/stall", "/loop", "/garbage", "/slow"),
            "/good": page(),
            "/slow": slowly(0.1, page()),
            "/500": response(status=500),
            "/cut": then_close(page()[:-9]),
            "/stall": stall(page(text="x" * 999)[:-999], b"x"),
            "/loop": redirect("/loop2"),
            "/loop2": redirect("/loop"),
            "/garbage": then_close(b"\0\xff not HTTP\r\n\r\n"),
        }
        turns = itertools.count()
        self._resting.otherwise = lambda _: page() if next(turns) % 2 else response(status=429, Retry_After=REST)
        self._listed.otherwise = self._added.otherwise = self._hook.otherwise = page()
        self._rests, self._acknowledged, self._feed, self._lists = [], set(), [], 0
        self._is_paused = False
        self._lost_before = 0
        self._write_list()
        self._configure()

    def close(self):
        self.crawld.close()
        for site in self.sites:
            site.stop()

    def _configure(self, **top):
        top = {"state": "disk/state", "threads": THREADS, "min_free_space": "none", "processes": 1} | top
        # A request that is cut off again and again counts as an attempt, so these jobs have many.
        docs = {"seeds": [site.url() for site in self._docs], "delay": self.dice.choice([0.02, 0.04]), "retries": 50}
        self.service.configure(
            "\n".join(f"{key} = {json.dumps(value)}" for key, value in top.items()),
            docs=docs | {"output": "disk/files", "warc": "disk/warc", "warc_size": "20KB"},
            offline={"seeds": [self._pictured.url()], "offline": True, "output": "disk/offline", "retries": 50}
            | {"delay": 0.02, "warc": "disk/offline-warc"},
            unruly={"seeds": [self._unruly.url()], "schedule": "every 1s", "deadline": 0.5, "retries": 1}
            | {"webhook": self._hook.url()},
            resting={"seeds": [self._resting.url()], "schedule": "every 1s", "per_host": 1},
            listed={"seed_file": "list.txt", "max_depth": 0, "exclude": ["/skip/"], "retries": 50},
            added={"retries": 50},
        )

    def _write_list(self):
        self._lists += 1
        paths = (f"/{'skip' if row % 600 else 'keep'}/{self._lists % 2}/{row}" for row in range(LIST_ROWS))
        self._list = [self._listed.url(path) for path in paths]
        (self.crawld.folder / "list.new").write_text("\n".join(self._list))
        (self.crawld.folder / "list.new").replace(self.crawld.folder / "list.txt")

    def _post(self, route, **body):
        status, text = self.service.call("POST", f"/{route}", json.dumps(body))
        assert status == 200, text

    # One life of the process

    def live(self, interrupt):
        """Starts the daemon, gives it things to do, and calls `interrupt` with its process at a random moment."""
        if self.dice.random() < 0.15 and self.crawld.has_store:
            process = self.crawld.start("serve")
            time.sleep(self.dice.uniform(0, 0.8))
            assert process.poll() is None, self.crawld.log[-2000:]
            self.seen["in start-up"] += 1
            interrupt(process)
        else:
            self.service.start()
            self._steer()
            adder = threading.Thread(target=self._add_until_it_is_gone)
            adder.start()
            time.sleep(self.dice.uniform(0, 0.7))
            self._take_note()
            assert self.service.process.poll() is None, self.crawld.log[-2000:]
            interrupt(self.service.process)
            adder.join()
        self._check_what_was_acknowledged()

    def _steer(self):
        jobs = self.service.status()["jobs"]
        if jobs["docs"]["state"] == "idle":
            self._edit_docs(jobs["docs"]["run"] + 1)
            self._post("run", job="docs")
        if jobs["offline"]["state"] == "idle":
            self._edit_pictured()
            self._post("run", job="offline")
        if jobs["listed"]["state"] == "idle" and not jobs["listed"]["reading"]:
            self._check_list()
            self._write_list()
            self._post("run", job="listed")
        if self._is_paused or self.dice.random() < 0.05:
            self._is_paused = not self._is_paused
            self._post("pause" if self._is_paused else "resume")
        if self.dice.random() < 0.3:
            self._configure(processes=self.dice.choice([1, 2]), threads=self.dice.randint(2, THREADS))
            self.service.process.send_signal(signal.SIGHUP)
            self.seen["after a reload"] += 1

    def _edit_pictured(self):
        """Every picture gets a new name, and the home page a link to a new page."""
        self._pictures += 1
        paths = [f"/{number}" for number in range(6 + self._pictures % 3)]
        routes = {path: page("/", title=path, text=f"<img src={path}-{self._pictures}.gif>") for path in paths}
        self._pictured.routes |= routes | {"/": page(*paths)}

    def _edit_docs(self, run):
        expected = self._expected[run] = []
        for site in self._docs:
            leaves = [path for path, reply in site.routes.items() if reply.count(b"<a ") == 1 and b"Page" in reply]
            if len(leaves) < 3:
                continue
            gone, *edited = self.dice.sample(leaves, 3)
            site.routes[gone] = response(status=410)
            expected.append((site.url(gone), "gone"))
            for path in edited:
                new = f"/{run}-{len(expected)}"
                site.routes |= {path: page(new, "/", title=f"Edited in {run}"), new: page("/", title=f"Page {new}")}
                expected += [(site.url(path), "changed"), (site.url(new), "new")]

    def _add_until_it_is_gone(self):
        with contextlib.suppress(OSError, IndexError):  # the response may be cut anywhere
            while True:
                url = self._added.url(f"/{time.monotonic_ns():x}/page")
                if self.service.call("POST", "/add", json.dumps({"job": "added", "urls": [url]}))[0] == 200:
                    self._acknowledged.add(url)
                time.sleep(0.05)

    def _take_note(self):
        with Reader.open(self.crawld.place) as store:
            for host in store.hosts([self._resting.address]).values():
                # Any other timer is the delay after a request that is on its way, and may yet arrive.
                if host.wait == REST and (left := host.due + store.meta("clock_skew", 0.0) - time.time()) > 0:
                    self._rests.append((time.monotonic(), time.monotonic() + left - 0.01))
        self._feed = self.crawld.get("changes", since=0)

    def _check_what_was_acknowledged(self):
        crawld = self.crawld
        wait_for(lambda: not any(site.has_clients for site in self.sites))
        status = crawld.get("status")
        assert status["paused"] == self._is_paused
        assert crawld.get("changes", since=0)[: len(self._feed)] == self._feed
        assert self._acknowledged <= {row["url"] for row in crawld.rows("url", job="added", everything=True)}
        sent = sum(len(site.requests()) for site in self.sites if site is not self._hook)
        lost = sent - sum(run["requests"] for run in crawld.get("runs"))
        assert lost - self._lost_before <= 2 * THREADS
        self.seen["most requests lost"] = max(self.seen["most requests lost"], lost - self._lost_before)
        self._lost_before = lost
        docs = status["jobs"]["docs"]
        self.seen["in a first crawl" if docs["run"] == 1 else "in a recrawl"] += docs["unfinished"]
        self.seen["in intake"] += bool(status["jobs"]["listed"]["reading"])

    def _check_list(self):
        rows = self.crawld.rows("url", "outcome", job="listed", per_input=True)
        assert [(row["url"], row["outcome"]) for row in rows] == [
            (url, "ok" if "/keep/" in url else "skipped") for url in self._list
        ]

    # The end

    def finish(self):
        """Lets the daemon run to the end, and checks all that it holds."""
        crawld, service = self.crawld, self.service
        service.start()
        self._post("resume")
        for job in ("docs", "offline", "listed", "added"):
            wait_for(lambda job=job: (facts := service.job(job))["state"] == "idle" and not facts["reading"])
        last = service.job("unruly")["run"] + 1
        wait_for(lambda: service.heard and any(json.loads(r.body)["run"] >= last for r in self._hook.log if r.end))
        crawld.run("stop")
        crawld.run("crawl", "--job=docs")  # which ends when the outputs have caught up
        crawld.run("crawl", "--job=offline")

        assert crawld.problems() == [] and "Traceback" not in crawld.log and "reload_failed" not in crawld.log
        self._check_list()
        assert self._acknowledged <= {row["url"] for row in crawld.rows("url", job="added")}
        for run, expected in self._expected.items():
            changes = crawld.get("changes", job="docs", run=run)
            assert sorted((change["url"], change["change"]) for change in changes) == sorted(expected)
        assert [run["run"] for run in crawld.get("runs", job="docs")] == list(self._expected)
        assert crawld.mirrored("disk/files") == {r["url"]: r["html"] for r in crawld.rows("url", "html", job="docs")}
        stored = [url for changes in self._expected.values() for url, change in changes if change != "gone"]
        assert sorted(crawld.archived("disk/warc")) == sorted(stored)
        self._check_offline_folder()

        good = sorted((self._unruly.url(path), "new") for path in ("/", "/good", "/slow"))
        assert sorted((c["url"], c["change"]) for c in crawld.get("changes", job="unruly", since=0)) == good
        notices = {(body["run"], body["id"]) for body in (json.loads(r.body) for r in self._hook.log)}
        assert sorted(run for run, _ in notices)[:last] == list(range(1, last + 1))
        assert not [r for r in self._resting.log for start, end in self._rests if start < r.start < end]
        self.seen.update({"acknowledged adds": len(self._acknowledged), "backoffs": len(self._rests)})

    def _check_offline_folder(self):
        folder, url = self.crawld.folder / "disk/offline", self._pictured.url
        self.crawld.run("export", "--job=offline", "--format=files", "-o", "again")
        assert offline.contents(folder) == offline.contents(self.crawld.folder / "again")
        assert offline.links(folder, url("/3")) == [url(f"/3-{self._pictures}.gif"), url()]
        assert url(f"/3-{self._pictures}.gif") in self.crawld.archived("disk/offline-warc")
