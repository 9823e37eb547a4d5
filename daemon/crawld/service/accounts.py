"""Lets root work on a service's state without leaving files in it that the service cannot write."""

import ctypes
import os
import struct
from pathlib import Path

from crawld.exceptions import UsageError

_PR_SET_DUMPABLE, _PR_SET_KEEPCAPS, _PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE = 4, 8, 47, 2
_CAP_DAC_OVERRIDE = 1
_CAPABILITIES_VERSION = 0x20080522


def act_as_owner(state: Path) -> None:
    """Root becomes the state's owner. It and its children keep the right to open any file, and no other."""
    if os.geteuid() != 0 or not state.is_dir() or (owner := state.stat()).st_uid == 0:
        return
    libc = ctypes.CDLL(None)
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITIES_VERSION, 0))
    sets = ctypes.create_string_buffer(struct.pack("6I", *[1 << _CAP_DAC_OVERRIDE] * 3, 0, 0, 0))
    libc.prctl(_PR_SET_KEEPCAPS, 1, 0, 0, 0)
    os.setgid(owner.st_gid)
    os.setuid(owner.st_uid)
    if libc.capset(header, sets) or libc.prctl(_PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE, _CAP_DAC_OVERRIDE, 0, 0):
        raise UsageError(f"the state {state} is not root's; run this as its owner, with `sudo -u '#{owner.st_uid}'`")
    libc.prctl(_PR_SET_DUMPABLE, 1, 0, 0, 0)  # or its own /proc/self would stay root's
