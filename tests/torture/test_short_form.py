import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("work", "count"), [("kills", 10), ("power_cuts", 5), ("full_disk", 3)])
def test_the_promise_holds(need, work, count):
    if work != "kills":
        if os.geteuid() or not os.path.exists("/dev/loop-control"):
            pytest.skip("needs root and loop devices, to mount file systems")
        need("/sbin/mkfs.ext4", "e2fsprogs")
    command = [sys.executable, "-m", "tests.torture", work, f"--count={count}"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert count in json.loads(done.stdout.removeprefix(work)).values()
