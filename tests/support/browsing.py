"""Runs `crawld browse`."""

import contextlib
import subprocess


@contextlib.contextmanager
def browsing(crawld, *args):
    """Gives the link that it prints."""
    process = crawld.start("browse", *args, stdout=subprocess.PIPE)
    yield process.stdout.readline().decode().strip()
    process.terminate()
    assert process.wait(30) == 0, crawld.log
