"""The one way in which crawld runs its own code in another process."""

import contextlib
import fcntl
import os
import resource
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from crawld.sandbox import spawn

# Collecting garbage among the imports would only slow the start.
_START = """\
import gc, sys
gc.disable()
sys.path.append({source_root!a})
from crawld.sandbox.child import join_parent
channel = join_parent{descriptors}
from {module} import main
gc.freeze()
gc.enable()
main(channel, *{arguments!a})
"""


class Child:
    """Owns a new interpreter that runs `main(channel, *arguments)` of a module, and our end of that channel.

    It finds this crawld, and no module of the current folder. The kernel ends it when its parent ends.
    """

    def __init__(
        self, module: str, *arguments: object, pass_fds: Sequence[int] = (), cleans_up: bool = False, **options: Any
    ) -> None:
        """One that `cleans_up` is not killed with its parent. It must end by itself when the channel closes."""
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            channel, their_channel = socket.socketpair()
            self.channel = ours.enter_context(channel)
            descriptors = [theirs.enter_context(their_channel).fileno()]
            if not cleans_up:
                their_lifeline, lifeline = os.pipe()
                ours.callback(os.close, lifeline)
                theirs.callback(os.close, their_lifeline)
                descriptors.append(their_lifeline)
            code = _START.format(
                source_root=str(Path(__file__).parents[2]),
                descriptors=tuple(descriptors),
                module=module,
                arguments=arguments,
            )
            self._process = spawn.start(
                [sys.executable, "-P", "-c", code.replace("\n", "; ")],
                pass_fds=[*descriptors, *pass_fds],
                stdin=subprocess.DEVNULL,
                **options,
            )
            self._files = ours.pop_all()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def resident_bytes(self) -> int:
        try:
            return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * resource.getpagesize()
        except OSError:
            return 0

    def kill(self) -> None:
        """From any thread."""
        self._process.kill()

    def hang_up(self) -> None:
        """Tells it that no more comes."""
        with contextlib.suppress(OSError):
            self.channel.shutdown(socket.SHUT_WR)

    def end(self, grace: float = 0.0) -> int:
        """Returns its exit status. With `grace`, it gets that long to end by itself, and so to flush its files."""
        if grace:
            self.hang_up()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(grace)
        self._process.kill()
        return self._process.wait()

    def close(self, grace: float = 0.0) -> None:
        """Ends it, and closes the channel, which no other thread may be using."""
        self.end(grace)
        self._files.close()


def join_parent(descriptor: int, lifeline: int | None = None) -> socket.socket:
    """In the child. When the lifeline's other end closes, the kernel kills it, however stuck it is."""
    os.set_inheritable(descriptor, False)
    if lifeline is not None:
        os.set_inheritable(lifeline, False)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    return socket.socket(fileno=descriptor)
