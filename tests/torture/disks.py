"""File systems of the tests' own. They need root, and vanish with the process's private mount namespace."""

import contextlib
import os
import shutil
import signal
import subprocess

from tests.support.running import children_of, kill, stands_still, wait_for


def _run(*command):
    subprocess.run(list(map(str, command)), check=True, env=os.environ | {"PATH": f"{os.defpath}:/sbin:/usr/sbin"})


def _unmount(place):
    wait_for(lambda: subprocess.run(["umount", place], stderr=subprocess.DEVNULL).returncode == 0)


class Ext4:
    """A disk in a file, which has only what the kernel has sent to the device."""

    def __init__(self, folder):
        self.place, self._image = folder / "disk", folder / "disk.img"
        self.place.mkdir()
        with self._image.open("wb") as image:
            image.truncate(256 << 20)
        _run("mkfs.ext4", "-q", "-b4096", "-E", "lazy_itable_init=0,lazy_journal_init=0", self._image)
        self._mount()

    def _mount(self):
        _run("mount", "-o", "loop,commit=600", self._image, self.place)  # so that the journal commits only when asked

    def cut_power(self, process):
        for pid in (process.pid, *children_of(process.pid)):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
        wait_for(lambda: stands_still(process.pid))
        (self.place / "unsynced").write_text("A real cut loses this.")
        _run("cp", "--sparse=always", self._image, after := self._image.with_suffix(".cut"))
        kill(process)
        _unmount(self.place)
        after.replace(self._image)
        self._mount()
        assert not (self.place / "unsynced").exists()

    def close(self):
        _unmount(self.place)


class Small:
    def __init__(self, place, megabytes):
        self.place = place
        place.mkdir()
        _run("mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", place)

    def fill(self, leave=0):
        with (self.place / "filler").open("ab", buffering=0) as filler, contextlib.suppress(OSError):
            while (surplus := shutil.disk_usage(self.place).free - leave) > 0:
                filler.write(bytes(min(surplus, 1 << 20)))

    def make_room(self):
        (self.place / "filler").unlink()

    def close(self):
        _unmount(self.place)
