"""Starts the benchmark's web, and runs and watches a crawler."""

import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.bench import web
from tests.support.running import children_of

HERE = Path(__file__).parent
CRAWLD = [sys.executable, "-m", "crawld"]
LONGEST_RUN = 3000


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="crawld-bench-") as folder:
        yield Path(folder)


@contextlib.contextmanager
def serving(folder, hosts, pages, latency=0.0, **more):
    """Writes seeds.txt. What it yields has the port, and afterwards all that the hosts saw."""
    options = [f"--hosts={hosts}", f"--pages={pages}", f"--latency={latency}", *(f"--{k}={v}" for k, v in more.items())]
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with subprocess.Popen([sys.executable, HERE / "web.py", *options], stdout=subprocess.PIPE) as server:
        seen = {"port": int(server.stdout.readline())}
        (folder / "seeds.txt").write_text("".join(f"http://{web.address(n)}:{seen['port']}/\n" for n in range(hosts)))
        try:
            yield seen
        finally:
            server.terminate()
            seen.update(json.loads(server.stdout.readline()))


def _family(pid):
    return [pid, *(each for child in children_of(pid) for each in _family(child))]


def usage(pid):
    """The resident megabytes and the open files of a process with all its descendants."""
    megabytes = files = 0
    for each in _family(pid):
        with contextlib.suppress(OSError):
            megabytes += int(Path(f"/proc/{each}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
            files += len(os.listdir(f"/proc/{each}/fd"))
    return round(megabytes), files


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def spent():
    """The processor time of all the processes that have been run and have ended."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run(command, folder, longest=LONGEST_RUN, every=0.5):
    """Returns the seconds from start to exit, and a sample of `usage` for every so many seconds."""
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    started, samples = time.monotonic(), []
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env=environment)
    try:
        while time.monotonic() - started < longest:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(every)
                return time.monotonic() - started, samples
            samples.append(usage(process.pid))
    finally:
        process.kill()
    raise SystemExit(f"{command} did not end within {longest} s")
