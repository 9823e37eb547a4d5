"""Builds dist/crawld_VERSION_ARCH.deb for the Debian release that this runs on. `make deb` calls it."""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from click_man.core import write_man_pages

from crawld.cli.main import build
from crawld.service.setup import installer, places
from crawld.version import VERSION

HERE = Path(__file__).parent
CHECKOUT = HERE.parents[1]
PYTHON = "/usr/bin/python3"
PREFIX = Path("/usr/lib/crawld")
COMPLETIONS = {
    "bash": "usr/share/bash-completion/completions/crawld",
    "zsh": "usr/share/zsh/vendor-completions/_crawld",
    "fish": "usr/share/fish/vendor_completions.d/crawld.fish",
}


def output_of(*command: object, **variables: str) -> str:
    return subprocess.check_output(list(map(str, command)), env=os.environ | variables, text=True)


def write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def add_program(root: Path) -> None:
    """A virtual environment without pip, in which nothing names the place where it was built."""
    environment = root / PREFIX.relative_to("/")
    output_of(PYTHON, "-m", "venv", "--without-pip", environment)
    python = environment / "bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    output_of(*pip, "install", "--quiet", "--no-compile", f"{CHECKOUT}[all]")
    script = (environment / "bin/crawld").read_text().partition("\n")[2]
    for path in (*environment.glob("bin/*"), *environment.glob("lib/*/site-packages/crawld-*/direct_url.json")):
        if not path.name.startswith("python"):
            path.unlink()
    write(environment / "bin/crawld", f"#!{PREFIX}/bin/python\n{script}", 0o755)
    write(environment / "pyvenv.cfg", "home = /usr/bin\ninclude-system-site-packages = false\n")
    compiling = ["-m", "compileall", "-q", "-j0", "--invalidation-mode=unchecked-hash", "-s", root, "-p", "/"]
    output_of(python, *compiling, environment / "lib")
    (root / "usr/bin").mkdir()
    (root / "usr/bin/crawld").symlink_to("../lib/crawld/bin/crawld")


def add_documents(root: Path) -> None:
    for shell, path in COMPLETIONS.items():
        write(root / path, output_of(sys.executable, "-m", "crawld", _CRAWLD_COMPLETE=f"{shell}_source"))
    (manual := root / "usr/share/man/man1").mkdir(parents=True)
    write_man_pages("crawld", build(), version=VERSION, target_dir=str(manual))
    for page in list(manual.iterdir()):
        page.with_suffix(".1.gz").write_bytes(gzip.compress(page.read_bytes(), mtime=0))
        page.unlink()
    shutil.copytree(CHECKOUT / "docs", root / "usr/share/doc/crawld")
    shutil.copytree(CHECKOUT / "config", root / "usr/share/doc/crawld/examples")


def add_control_files(root: Path) -> None:
    minor = int(output_of(PYTHON, "-c", "import sys; print(sys.version_info.minor)"))
    control = (
        (HERE / "control")
        .read_text()
        .format(
            version=VERSION,
            architecture=output_of("dpkg", "--print-architecture").strip(),
            size=output_of("du", "-sk", root).split()[0],
            python=f"3.{minor}",
            next_python=f"3.{minor + 1}",
        )
    )
    write(root / "DEBIAN/control", control)
    for name in ("postinst", "prerm", "postrm"):
        write(root / "DEBIAN" / name, (HERE / name).read_text(), 0o755)


def main() -> None:
    os.umask(0o022)
    (CHECKOUT / "dist").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        add_program(root)
        for name in places.UNITS:
            text = installer.unit_text(name, PREFIX / "bin/crawld", is_users=False)
            write(root / places.PACKAGED_UNITS.relative_to("/") / name, text)
        add_documents(root)
        add_control_files(root)
        print(output_of("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", root, CHECKOUT / "dist"), end="")


if __name__ == "__main__":
    main()
