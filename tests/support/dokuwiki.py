"""Debian's DokuWiki, as it comes, under PHP's own server on loopback."""

import hashlib
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from tests.support.running import wait_for

# .ci/run unpacks the package here. Installing it would bring a web server and its configuration.
UNPACKED = Path(__file__).parents[2] / ".cache/dokuwiki"

_OWN_SETTINGS = "<?php $conf['updatecheck'] = 0; $conf['dnslookups'] = 0; $conf['useacl'] = 0;"


class DokuWiki:
    def __init__(self, folder):
        self._root = folder / "dokuwiki"
        shutil.copytree(UNPACKED / "usr/share/dokuwiki", self._root, symlinks=True)
        for part in ("data", "lib/tpl", "lib/plugins"):
            (self._root / part).unlink(missing_ok=True)
            shutil.copytree(UNPACKED / "var/lib/dokuwiki" / part, self._root / part, symlinks=True)
        shutil.copytree(UNPACKED / "etc/dokuwiki", self._root / "conf", symlinks=True)
        # Its sample pages have a feed and images from other hosts, which the wiki itself would fetch.
        shutil.rmtree(self._root / "data/pages/wiki", ignore_errors=True)
        (self._root / "inc/preload.php").unlink()
        (self._root / "conf/local.php").write_text(_OWN_SETTINGS + "$conf['savedir'] = './data';")

        with socket.create_server(("127.0.0.1", 0)) as free:
            self._address = free.getsockname()
        self.origin = "http://{}:{}".format(*self._address)
        command = ["php", "-d", f"session.save_path={folder}", "-S", self.origin.removeprefix("http://")]
        self._server = subprocess.Popen(command, cwd=self._root, stderr=subprocess.DEVNULL)
        wait_for(self._responses)

    def _responses(self):
        with socket.socket() as probe:
            return probe.connect_ex(self._address) == 0

    def url(self, name):
        return f"{self.origin}/doku.php?id={name}"

    def write(self, name, text, days_old=0):
        """For five days after an edit, DokuWiki marks a page noindex and nofollow."""
        file = self._root / "data/pages" / f"{name.replace(':', '/')}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        edited_at = time.time() - days_old * 86400
        os.utime(file, (edited_at, edited_at))

    def delete(self, name):
        (self._root / f"data/pages/{name}.txt").unlink()

    def deny(self, name, but_to=None):
        """`but_to` is a member's name and password."""
        conf = self._root / "conf"
        members = (
            f"{but_to[0]}:{hashlib.md5(but_to[1].encode()).hexdigest()}:A member:bot@localhost:user\n" if but_to else ""
        )
        rules = f"{name} @ALL 0\n" + ("* @user 1\n" if but_to else "* @ALL 1\n")
        for file, text in (("users.auth.php", members), ("acl.auth.php", rules)):
            (conf / file).unlink(missing_ok=True)
            (conf / file).write_text(text)
        (conf / "local.php").write_text((conf / "local.php").read_text() + "$conf['useacl'] = 1;")

    def deny_members(self, name):
        with (self._root / "conf/acl.auth.php").open("a") as rules:
            rules.write(f"{name} @user 0\n")

    def end_sessions(self):
        for file in self._root.parent.glob("sess_*"):
            file.unlink()

    def close(self):
        self._server.kill()
        self._server.wait()
