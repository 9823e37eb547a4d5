"""Runs in the guest. `agent` carries out the host's commands, and `site` is what crawld crawls."""

import json
import subprocess
import sys
import tempfile
import time

from sites import Site, response

PORTS = "/dev/virtio-ports"


def agent():
    with open(f"{PORTS}/agent", "r+b", buffering=0) as port:
        while True:
            if not (line := port.readline()).endswith(b"\n"):  # the host is not connected
                time.sleep(0.1)
                continue
            number, command = json.loads(line)
            with tempfile.TemporaryFile("w+", errors="replace") as output:
                status = subprocess.call(["timeout", "600", "bash", "-lec", command], stdout=output, stderr=output)
                output.seek(0)
                reply = json.dumps([number, status, output.read()]).encode() + b"\n"
            while reply:
                reply = reply[port.write(reply) :]


def site():
    """One of 600 pages on 127.0.0.1:8080, and one of five on 127.0.0.2:8080."""
    for address, pages in (("127.0.0.1", 600), ("127.0.0.2", 5)):
        each = Site(address)
        each.stop()
        each.port = 8080
        each.tree(pages)
        each.routes["/app"] = response("<div id=app></div><script>app.append('Made by ' + 'a script')</script>")
        each.start()
    time.sleep(86400)


{"agent": agent, "site": site}[sys.argv[1]]()
