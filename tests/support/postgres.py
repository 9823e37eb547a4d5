"""A throwaway PostgreSQL server on loopback."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.running import wait_for


def programs():
    """The folder of Debian's newest server, or None."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return found[-1].parent if found else None


class Server:
    def __init__(self, *, fsync=False):
        self.folder = Path(tempfile.mkdtemp(prefix="crawld-postgres-"))
        self.user = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}  # it refuses root
        if self.user:
            shutil.chown(self.folder, **self.user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": str(fsync)}
        self._numbers = itertools.count(1)
        create = [
            programs() / "initdb",
            "-D",
            "data",
            "-U",
            "postgres",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        subprocess.run(create, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self.user)
        self.start()
        self.sql("CREATE ROLE crawld LOGIN")

    def start(self):
        # It ends with the process that started it.
        command = ["setpriv", "--pdeathsig=QUIT", programs() / "postgres", "-D", "data", "-p", str(self.port)]
        command += [f"--{key}={value}" for key, value in self._settings.items()]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stderr=log, process_group=0, **self.user)
        wait_for(self._responses)

    def _responses(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.sql("SELECT 1")
        except psycopg.OperationalError:
            return False

    def stop(self):
        """As a crash would: the next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def connect(self, url=None):
        return psycopg.connect(url or f"postgresql://postgres@127.0.0.1:{self.port}/postgres", autocommit=True)

    def sql(self, statement, url=None):
        with self.connect(url) as link:
            link.execute("SET search_path = crawld")
            cursor = link.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, options=""):
        """The URL of an empty one, for a role with no special rights."""
        name = f"crawl{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} OWNER crawld STRATEGY file_copy {options}")
        return f"postgresql://crawld@127.0.0.1:{self.port}/{name}"
