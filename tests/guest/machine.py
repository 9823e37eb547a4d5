"""A Debian machine under QEMU, without a network device. It has the first release installed, as its manual said."""

import contextlib
import itertools
import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
FIRST_RELEASE = "a1aab17"
PACKAGES = "systemd,systemd-sysv,udev,dbus,dbus-user-session,libpam-systemd,python3-venv,procps,ca-certificates"
PACKAGES += ",libatomic1"


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, **options).stdout


def debian_mirror():
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", text=True).splitlines()
    return next(line.split()[0] for line in mirrors if line.endswith(" bookworm"))


class Machine:
    def __init__(self, work):
        self._work, self._root = work, work / "root"
        self._numbers = itertools.count()
        self._process = None

    def build(self):
        work, root = self._work, self._root
        if not (work / "base.done").exists():
            shutil.rmtree(work / "base", ignore_errors=True)
            run(
                "debootstrap",
                "--variant=minbase",
                f"--include={PACKAGES},linux-image-amd64",
                "bookworm",
                work / "base",
                debian_mirror(),
            )
            shutil.copytree("/etc/apt/apt.conf.d", work / "base/etc/apt/apt.conf.d", dirs_exist_ok=True)
            run("chroot", work / "base", "apt-get", "install", "-qq", "--no-install-recommends", "chromium")
            (work / "base.done").touch()
        shutil.rmtree(root, ignore_errors=True)
        run("cp", "-a", work / "base", root)
        self._add_programs()
        for name, text in {"hostname": "guest", "hosts": "127.0.0.1 localhost guest", "resolv.conf": ""}.items():
            (root / "etc" / name).write_text(f"{text}\n")
        (root / "etc/fstab").write_text("/dev/vda / ext4 defaults 0 1\n")
        for role in ("agent", "site"):
            (root / f"etc/systemd/system/{role}.service").write_text(
                f"[Service]\nUser=root\nExecStart=/usr/bin/python3 /opt/inside.py {role}\nRestart=always\n"
            )
        (root / "etc/systemd/system/multi-user.target.wants/agent.service").symlink_to("../agent.service")
        (work / "disk.img").unlink(missing_ok=True)
        run("mke2fs", "-q", "-t", "ext4", "-d", root, work / "disk.img", "6G")

    def _add_programs(self):
        """Libraries are installed before the boot, since that is slow under emulation."""
        opt = self._root / "opt"
        (opt / "old").mkdir()
        run("tar", "-x", "-C", opt / "old", input=run("git", "-C", CHECKOUT, "archive", FIRST_RELEASE))
        pip = [sys.executable, "-m", "pip", "--quiet"]
        for name, source in (("new", CHECKOUT), ("old", opt / "old")):
            run(*pip, "wheel", "--wheel-dir", opt / f"{name}-wheels", source)
        run("chroot", self._root, "/usr/bin/python3", "-m", "venv", "/opt/crawld")
        install = ["chroot", self._root, "/opt/crawld/bin/pip", "--isolated", "install", "--quiet", "--no-index"]
        run(*install, "--find-links=/opt/new-wheels", "crawld")
        run("chroot", self._root, "/opt/crawld/bin/pip", "uninstall", "--quiet", "--yes", "crawld")
        run(*install, "--find-links=/opt/old-wheels", "crawld")
        shutil.copy(max(CHECKOUT.glob("dist/crawld_*.deb"), key=lambda path: path.stat().st_mtime), opt / "crawld.deb")
        for path in (Path(__file__).with_name("inside.py"), CHECKOUT / "tests/support/sites.py"):
            shutil.copy(path, opt)

    def boot(self):
        work, boot = self._work, self._root / "boot"
        command = [
            "qemu-system-x86_64",
            "-cpu",
            "Nehalem",
            "-smp",
            "2",
            "-m",
            "2048",
            "-nic",
            "none",
            "-display",
            "none",
            "-monitor",
            "none",
            "-no-reboot",
        ]
        command += ["-kernel", next(boot.glob("vmlinuz-*")), "-initrd", next(boot.glob("initrd.img-*"))]
        command += [
            "-append",
            "root=/dev/vda console=ttyS0 quiet mitigations=off",
            "-serial",
            f"file:{work}/console.log",
        ]
        command += ["-drive", f"file={work}/disk.img,format=raw,if=virtio", "-device", "virtio-rng-pci"]
        command += ["-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent,name=agent"]
        command += ["-chardev", f"socket,id=agent,path={work}/agent.sock,server=on,wait=off"]
        self._process = subprocess.Popen(["setpriv", "--pdeathsig=KILL", *command])
        for _ in range(120):
            with contextlib.suppress(OSError):
                self.call("true", patience=5)
                return
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
        raise TimeoutError(f"the guest did not come up; see {work}/console.log")

    def call(self, command, patience=620):
        """Its status and its output."""
        number = next(self._numbers)
        with socket.socket(socket.AF_UNIX) as channel:
            channel.settimeout(patience)
            channel.connect(str(self._work / "agent.sock"))
            channel.sendall(json.dumps([number, command]).encode() + b"\n")
            for line in channel.makefile("rb"):
                if line.startswith(b"[%d," % number):
                    return tuple(json.loads(line)[1:])
        raise ConnectionError("the guest has gone")

    def reboot(self):
        self.call("systemd-run --on-active=1 --timer-property=AccuracySec=100ms systemctl reboot")
        self._process.wait(300)
        self.boot()

    def cut_power(self):
        if self._process:
            self._process.kill()
            self._process.wait()
