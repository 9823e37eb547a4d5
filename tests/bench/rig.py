"""Starts the benchmark's web, and runs and watches a crawler."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.bench import web

HERE = Path(__file__).parent
CRAWLD = [sys.executable, "-m", "crawld"]
LONGEST_RUN = 3000


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="crawld-bench-") as folder:
        yield Path(folder)


@contextlib.contextmanager
def serving(folder, hosts, pages, latency=0.0):
    """Writes seeds.txt. What it yields has the port, and afterwards all that the hosts saw."""
    options = [f"--hosts={hosts}", f"--pages={pages}", f"--latency={latency}"]
    with subprocess.Popen([sys.executable, HERE / "web.py", *options], stdout=subprocess.PIPE) as server:
        seen = {"port": int(server.stdout.readline())}
        (folder / "seeds.txt").write_text("".join(f"http://{web.address(n)}:{seen['port']}/\n" for n in range(hosts)))
        try:
            yield seen
        finally:
            server.terminate()
            seen.update(json.loads(server.stdout.readline()))


def usage(pid):
    """The resident megabytes and the open files of a process with its children."""
    megabytes = files = 0
    with contextlib.suppress(OSError):
        children = [task.read_text().split() for task in Path(f"/proc/{pid}/task").glob("*/children")]
        for each in [pid, *(child for group in children for child in group)]:
            megabytes += int(Path(f"/proc/{each}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
            files += len(os.listdir(f"/proc/{each}/fd"))
    return round(megabytes), files


def run(command, folder):
    """Returns the seconds from start to exit, and a sample of `usage` for every half second."""
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    started, samples = time.monotonic(), []
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env=environment)
    try:
        while time.monotonic() - started < LONGEST_RUN:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
                return time.monotonic() - started, samples
            samples.append(usage(process.pid))
    finally:
        process.kill()
    raise SystemExit(f"{command} did not end")
