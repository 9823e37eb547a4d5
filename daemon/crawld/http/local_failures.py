"""Tells a failure of this machine's from one of the site's."""

import errno
import os
import resource
import sys

from crawld.model.reasons import Reason
from crawld.model.tasks import FetchError

_LACKS = {
    errno.EMFILE: "crawld has too many open files; raise `ulimit -n` or LimitNOFILE",
    errno.ENFILE: "this machine has too many open files",
    errno.ENOMEM: "this machine is out of memory",
    errno.ENOBUFS: "this machine is out of network buffers",
    errno.ENOSPC: "the state's disk is full",
    errno.EDQUOT: "the state's disk quota is used up",
}
NO_THREAD = "crawld may start no more threads or processes; lower `threads`, or raise `ulimit -u` or TasksMax"
STOOD_STILL = "this machine was suspended, or crawld was stopped, during the request"


def behind(error: BaseException) -> FetchError | None:
    """The shortage that the error tells of, if any."""
    detail = _LACKS.get(error.errno or 0) if isinstance(error, OSError) else None
    if isinstance(error, BlockingIOError):
        detail = NO_THREAD
    return FetchError(Reason.OWN_TROUBLE, detail) if detail else None


def of_files() -> FetchError | None:
    """For after a failure that hides its cause, as that of a DNS lookup does."""
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        return behind(error)
    return None


def spare_files(fetches: int) -> int:
    """How many connections may be kept open beside so many fetches."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if files == resource.RLIM_INFINITY else max(files - 2 * fetches - 128, 1)
