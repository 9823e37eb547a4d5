"""Real daemons that share a database."""

import re

from tests.support.running import Crawld, wait_for
from tests.support.service import Service

LEASE = 4


class Cluster:
    """Each node has a folder and a config of its own, and says its name to the sites in a cookie."""

    def __init__(self, folder, url, lease=LEASE):
        self.url = url
        self.lease = lease
        self.nodes = {}
        self._folder = folder
        self.outside = self._runner("outside")  # for commands on a machine that is no node

    def _runner(self, name):
        (self._folder / name).mkdir()
        return Crawld(self._folder / name, self.url)

    def configure(self, name, top="", **jobs):
        if name not in self.nodes:
            self.nodes[name] = Service(self._runner(name))
        node = self.nodes[name]
        jar = "".join(f"127.0.0.{host}\tFALSE\t/\tFALSE\t0\tnode\t{name}\n" for host in range(1, 40))
        (node.crawld.folder / "cookies.txt").write_text(f"# Netscape HTTP Cookie File\n{jar}")
        jobs = {key: job | {"cookies": "cookies.txt"} for key, job in jobs.items()}
        node.configure(f'node = "{name}"\nlease = {self.lease}\nprocesses = 1\n{top}', **jobs)
        return node

    def start(self, names, top="", **jobs):
        nodes = [self.configure(name, top, **jobs) for name in names]
        for node in nodes:
            node.start()
        return nodes

    def status(self):
        for node in self.nodes.values():
            node.heard  # noqa: B018 (empties the socket, whose queue is short)
        return self.outside.get("status")

    def hosts(self):
        """How many each node has leased."""
        return {node["name"]: node["hosts"] for node in self.status()["nodes"]}

    def wait_idle(self, name, run=1):
        return wait_for(
            lambda: (job := self.status()["jobs"][name])["state"] == "idle" and (job["run"] or 0) >= run and job, 120
        )

    def close(self):
        for runner in (self.outside, *(node.crawld for node in self.nodes.values())):
            runner.close()


def sender(request):
    return re.search(r"node=(\w+)", request.headers["cookie"])[1]
