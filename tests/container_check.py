"""Builds the image with buildah, on a base that debootstrap makes, and runs it by its own configuration.

It needs root. There is no container runtime in it: the image's command runs in a chroot.
"""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.guest.machine import CHECKOUT, debian_mirror, run
from tests.support.running import children_of, wait_for
from tests.support.sites import Site

_HOW_PACKAGES_ARE_FOUND = (
    "/etc/apt/apt.conf.d",
    "/etc/ssl/certs/ca-certificates.crt",
    "/usr/local/share/ca-certificates",
)


def build(work, buildah):
    base = work / "base"
    run("debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", base, debian_mirror())
    for path in filter(os.path.exists, _HOW_PACKAGES_ARE_FOUND):
        run("cp", "-a", "--parents", path, base)
    container = buildah("from", "scratch")
    buildah("add", container, base, "/")
    for name, value in os.environ.items():
        if name in ("PIP_CERT", "PIP_INDEX_URL"):
            buildah("config", "--env", f"{name}={value}", container)
    buildah("commit", container, "base")
    recipe = ("-f", CHECKOUT / "systemd/Containerfile", "--build-arg", "BASE=localhost/base")
    buildah("bud", "--isolation=chroot", "--format=docker", "--pull-never", *recipe, "-t", "crawld", CHECKOUT)
    config = json.loads(buildah("inspect", "--type=image", "crawld"))["Docker"]["config"]
    return config, Path(buildah("mount", buildah("from", "--pull-never", "crawld")))


def check(config, root, site):
    environment, pages = dict(each.split("=", 1) for each in config["Env"]), site.tree(20)
    (root / "data/crawld.toml").write_text(f'[jobs.docs]\nseeds = ["{site.url()}"]\ndelay = 0')
    mounts = f"mount -t proc proc {root}/proc && mount --rbind /dev {root}/dev"
    chroot = [shutil.which("chroot"), f"--userspec={config['User']}", root, "env", f"--chdir={config['WorkingDir']}"]
    enter = [shutil.which("unshare"), "--mount", "sh", "-c", f'{mounts} && exec "$@"', "-", *chroot]

    def is_healthy():
        return subprocess.run([*enter, "sh", "-c", config["Healthcheck"]["Test"][1]], env=environment).returncode == 0

    def exported():
        return {json.loads(line)["url"] for line in run(*enter, "crawld", "export", env=environment).splitlines()}

    assert list(config["Volumes"]) == ["/data"] and not is_healthy()
    with subprocess.Popen([*enter, *config["Entrypoint"], *config["Cmd"]], env=environment) as init:
        try:
            wait_for(is_healthy)
            wait_for(lambda: exported() == pages)
            [daemon] = children_of(init.pid)
            assert Path(f"/proc/{daemon}").stat().st_uid == (root / "data/state/crawld.db").stat().st_uid != 0
        finally:
            init.send_signal(signal.SIGTERM)
    assert init.returncode == 0 and not is_healthy() and exported() == pages


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        store = ("--storage-driver=vfs", f"--root={folder}/images", f"--runroot={folder}/run")
        check(*build(Path(folder), lambda *words: run("buildah", *store, *words, text=True).strip()), Site())
    print("The image runs as its own user, keeps its state in /data, tells its health and stops in order.")
