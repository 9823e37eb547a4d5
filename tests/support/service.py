"""A real daemon under test."""

import contextlib
import json
import os
import socket

from crawld.control import sockets
from tests.support.running import as_toml, wait_for


class Service:
    """`crawld serve`, with a socket that hears what it tells systemd."""

    def __init__(self, crawld):
        self.crawld = crawld
        self._heard = []
        self._name = f"crawld-test-{os.getpid()}-{id(self)}"
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(f"\0{self._name}")
        self._socket.setblocking(False)
        self.address = f"@{self._name}"

    def fill_socket(self):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other, contextlib.suppress(BlockingIOError):
            while True:
                other.sendto(b"FULL=1", socket.MSG_DONTWAIT, f"\0{self._name}")

    def configure(self, top="", **jobs):
        tables = "".join(
            f"[jobs.{name}]\n" + "".join(f"{key} = {as_toml(value)}\n" for key, value in job.items())
            for name, job in jobs.items()
        )
        (self.crawld.folder / "crawld.toml").write_text(f"{top}\n[defaults]\ndelay = 0\nretry_wait = 0.05\n{tables}")

    def start(self, **env):
        self.heard.clear()
        self.process = self.crawld.start("serve", env={"NOTIFY_SOCKET": self.address, **env})
        wait_for(lambda: "READY=1" in self.heard or self.process.poll() is not None)
        assert self.process.poll() is None, self.crawld.log

    @property
    def heard(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                self._heard += self._socket.recv(4096).decode().split("\n")
        return self._heard

    def raw(self, data):
        with sockets.connect(self.crawld.state / "control.sock", 30) as channel:
            channel.sendall(data)
            head, _, body = channel.makefile("rb").read().partition(b"\r\n\r\n")
        return int(head.split()[1]), body.decode()

    def call(self, method, target, body=""):
        return self.raw(f"{method} {target} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())

    def status(self):
        self.heard  # noqa: B018 (empties the socket, whose queue is short)
        return json.loads(self.call("GET", "/status")[1])

    def job(self, name):
        return self.status()["jobs"][name]

    def wait_idle(self, name, run=1):
        return wait_for(lambda: (job := self.job(name))["state"] == "idle" and (job["run"] or 0) >= run and job)

    def kill(self):
        self.process.kill()
        self.process.wait()
