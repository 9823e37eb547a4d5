"""Eight small nodes go through kills, freezes, partitions and restarts of their database, while the feed is read."""

import contextlib
import json
import signal
import subprocess
import time
from collections import Counter

from tests.support.cluster import LEASE, Cluster, sender
from tests.support.postgres import Server
from tests.support.relay import Relay
from tests.support.running import Crawld, wait_for
from tests.support.sites import Site, most_at_once, page, redirect, response, slowly

NAMES = "abcdefgh"
_SITES, _PAGES = 24, 120
_FIELDS = ("url", "outcome", "reason", "title", "final_url")
_COUNTS = ("ok", "new", "changed", "gone", "moved", "removed", "redirect", "failed", "skipped")


def _reply(sites, host, number, night):
    """Half of the links cross hosts. Some pages are duplicates, move, go, or change each night."""
    path, other = f"/{number}", sites[(host + number) % _SITES]
    if number % 30 == 29:
        return redirect(other.url(f"/moved/{host}/{number}"))
    if number > _PAGES // 2 and number % 40 == 30 + night:
        return response(status=404)
    if number > _PAGES // 2 and number % 10 == 5:
        return page(title="The same on all hosts")
    links = [f"/{child}" for child in range(4 * number + 1, 4 * number + 5) if child < _PAGES]
    links += [sites[(host * 7 + number + step) % _SITES].url(f"/{(number * 13 + step) % _PAGES}") for step in range(4)]
    links += [f"/news/{night}"] * (number == 0)
    text = " ".join(f"word{host * number + index}" for index in range(60)) + f" night {night}" * (number % 3 == 0)
    return page(*links, title=f"{host} {path}", text=text, Set_Cookie=f"last={number}")


def _publish(sites, night, latency):
    for host, site in enumerate(sites):
        replies = {f"/{number}": _reply(sites, host, number, night) for number in range(_PAGES)}
        site.routes = {path: slowly(latency, reply) for path, reply in replies.items()}
        site.routes["/robots.txt"] = response(status=404)
        site.otherwise = slowly(latency, lambda request: page(title=request.target, text=request.target))
        site.log.clear()


class StorageHealth:
    """Brings about one trouble after the other, and ends each after a while."""

    def __init__(self, cluster, server, relays, dice, seed):
        self.seed = seed
        self.cluster, self.server, self.relays, self.dice = cluster, server, relays, dice
        self.seen = Counter()
        self.thaws = []
        self._ends = {}  # by node: when, and how

    def go_on(self):
        self.end_those_due(time.monotonic())
        kind = self.dice.choice(["kill", "freeze", "partition", "order"])
        if kind != "order" and len(self._ends) < 4:
            name = self.dice.choice([name for name in NAMES if name not in self._ends])
            self._ends[name] = time.monotonic() + self.dice.uniform(0.1, 2 * LEASE), getattr(self, f"_{kind}")(name)
            self.seen[kind] += 1
        elif kind == "order":
            self._order()
        time.sleep(self.dice.uniform(0.5, 3))

    def end_those_due(self, now):
        for name in [name for name, (due, _) in self._ends.items() if due <= now]:
            self._ends.pop(name)[1]()

    def restart_the_database(self):
        self.server.stop()
        time.sleep(self.dice.uniform(0, 2))
        self.server.start()
        self.seen["restart"] += 1

    def _kill(self, name):
        self.cluster.nodes[name].kill()
        return self.cluster.nodes[name].start

    def _freeze(self, name):
        def thaw():
            self.thaws.append((name, time.monotonic()))
            self.cluster.nodes[name].process.send_signal(signal.SIGCONT)

        self.cluster.nodes[name].process.send_signal(signal.SIGSTOP)
        return thaw

    def _partition(self, name):
        self.relays[name].cut()
        return self.relays[name].fix

    def _order(self):
        """Neither changes the result."""
        job = self.cluster.status()["jobs"]["web"]
        if self.dice.random() < 0.5 and job["ok"]:
            self.cluster.outside.run("add", "--job=web", self.seed, f"--set=lease={LEASE}")
        else:
            self.cluster.outside.run("prune", f"--set=lease={LEASE}")
        self.seen["order"] += 1

    def is_late(self, request):
        """A node that thaws sends what it had dispatched before it froze."""
        return any(sender(request) == name and 0 <= request.start - at < 1 for name, at in self.thaws)


def _night(cluster, troubles, number):
    def is_over():
        job = cluster.status()["jobs"]["web"]
        return job["state"] == "idle" and job["run"] == number

    restart_after, started = troubles.dice.randrange(3, 10), time.monotonic()
    while not is_over():
        assert time.monotonic() < started + 900, "the run does not end"
        troubles.go_on()
        if (restart_after := restart_after - 1) == 0:
            troubles.restart_the_database()
    troubles.end_those_due(float("inf"))
    wait_for(lambda: len(cluster.hosts()) == len(NAMES))


def _compare(together, alone):
    rows = [sorted(map(str, runner.rows(*_FIELDS, everything=True))) for runner in (together, alone)]
    assert rows[0] == rows[1], set(rows[0]) ^ set(rows[1])
    feeds = [Counter((c["run"], c["url"], c["change"]) for c in r.get("changes", since=0)) for r in (together, alone)]
    assert feeds[0] == feeds[1], (feeds[0] - feeds[1], feeds[1] - feeds[0])
    runs = [
        [([run[key] for key in _COUNTS], [each["code"] for each in run["warnings"]]) for run in runner.get("runs")]
        for runner in (together, alone)
    ]
    assert runs[0] == runs[1], runs
    assert together.problems() == []


def _check_the_reader(cluster, path):
    changes = cluster.outside.get("changes", since=0)
    wait_for(lambda: path.read_text().count("\n") >= len(changes))
    heard = [json.loads(line) for line in path.read_text().splitlines()]
    assert heard == changes
    index = set()
    for change in heard:
        (index.add if change["change"] in ("new", "changed") else index.remove)(change["url"])
    assert index == cluster.outside.pages()
    return len(heard)


def eight_nodes(folder, dice, nights):
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(contextlib.closing(Server(fsync=True)))
        url = server.new_database()
        relays = {name: stack.enter_context(contextlib.closing(Relay(url, 0.004))) for name in NAMES}
        cluster = stack.enter_context(contextlib.closing(Cluster(folder, url)))
        sites = [Site(f"127.0.0.{host + 1}") for host in range(_SITES)]
        for site in sites:
            stack.callback(site.stop)
        job = {"seeds": [site.url("/0") for site in sites], "trap_budget": "none", "keep_versions": 1}
        single, troubles = Crawld(folder), StorageHealth(cluster, server, relays, dice, job["seeds"][0])
        cluster.outside.post("pause")
        for name in NAMES:
            cluster.configure(name, "threads = 2", web=job).crawld.store = relays[name].url
            cluster.nodes[name].start()
        feed = stack.enter_context((folder / "feed").open("wb"))
        cluster.outside.start("changes", "--since=0", "--follow", "--json", stdout=feed, stderr=subprocess.DEVNULL)

        for night in range(1, nights + 1):
            _publish(sites, night, 0)
            single.crawl(*job["seeds"], job="web", recrawl=True, trap_budget="none", keep_versions=1)
            _publish(sites, night, 0.2)
            cluster.nodes["a"].crawld.run(*(["resume"] if night == 1 else ["run", "web"]))
            _night(cluster, troubles, night)
            _compare(cluster.outside, single)
            assert all(most_at_once([r for r in site.log if not troubles.is_late(r)]) <= 2 for site in sites)

        logs = [node.crawld.log for node in cluster.nodes.values()]
        assert not any(word in log for log in logs for word in ("deadlock", "Traceback", "internal error"))
        assert all(node.process.poll() is None for node in cluster.nodes.values())
        said = (server.folder / "log").read_text()
        return {
            **troubles.seen,
            "changes": _check_the_reader(cluster, folder / "feed"),
            "conflicts": said.count("could not serialize") + said.count("duplicate key"),
            "deadlocks": said.count("deadlock detected"),
        }
