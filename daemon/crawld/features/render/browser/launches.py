"""How Chromium may be started, the safest way first. Pages are strangers' code, so it must not run as root."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from crawld.workers.chromium import OTHER_FLAGS, SEALING_FLAGS

_NOBODY = 65534
# Playwright has made the profile's folder, as root.
_AS_NOBODY = f"""
import os, sys
home, *command = sys.argv[1:]
for word in command:
    if word.startswith("--user-data-dir="):
        os.chown(word.partition("=")[2], {_NOBODY}, {_NOBODY})
os.chown(home, {_NOBODY}, {_NOBODY})
os.setgroups([])
os.setgid({_NOBODY})
os.setuid({_NOBODY})
os.chdir(home)
os.execve(command[0], command, os.environ | {{"HOME": home, "TMPDIR": home}})
"""


class Launch(NamedTuple):
    program: str
    has_sandbox: bool
    risk: str | None = None  # that the user must be told of


def ways(chromium: str, scratch: Path) -> list[Launch]:
    if os.geteuid() != 0:
        return [Launch(chromium, has_sandbox=True)]
    (scratch / "home").mkdir(0o700)
    scratch.chmod(0o711)
    script = Path(os.environ["HOME"], "as-nobody")  # in the state, since the temporary folder may allow no program
    words = [sys.executable, "-I", "-S", "-c", _AS_NOBODY, str(scratch / "home"), chromium]
    script.unlink(missing_ok=True)
    script.touch(0o700, exist_ok=False)
    script.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    return [
        Launch(str(script), has_sandbox=True),
        Launch(str(script), False, "Chromium runs without its sandbox, since this system allows no user namespaces"),
        Launch(chromium, False, "Chromium runs as root and without its sandbox, since no other user can start it"),
    ]


def obstacle(way: Launch, seconds: float) -> str | None:
    """Why Chromium cannot be started so, from a trial of its own. A kill says nothing against the way."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [way.program, *SEALING_FLAGS, *OTHER_FLAGS, f"--user-data-dir={profile}"]
        command += ["--no-sandbox"] * (not way.has_sandbox)
        command += ["--headless", "--log-level=3", "--dump-dom", "about:blank"]
        try:
            trial = subprocess.run(command, capture_output=True, timeout=seconds, check=False)
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(getattr(error, "strerror", None) or "it hangs")
    if trial.returncode == -signal.SIGKILL or (trial.returncode == 0 and trial.stdout):
        return None
    return " ".join(trial.stderr.decode(errors="replace").split())[:300] or f"it exits with status {trial.returncode}"
