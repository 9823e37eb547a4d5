"""The errors that reach users, each as one sentence, a code and an exit status."""

import errno
import sys
from collections.abc import Iterable


class CrawldError(Exception):
    """crawld could not do what was asked."""

    code = "failed"
    exit_status = 1


class UsageError(CrawldError):
    """The command line, the config or an input file is wrong."""

    code = "usage"
    exit_status = 2


class NotFoundError(CrawldError):
    """The state holds no such URL, run or version."""

    code = "not_found"


class StoreError(CrawldError):
    """The state cannot be opened, read or written."""

    code = "store"


class BusyError(StoreError):
    """Another process writes to the state."""

    code = "busy"


class StoppingError(CrawldError):
    """The daemon takes no more commands."""

    code = "stopping"

    def __init__(self) -> None:
        super().__init__("crawld is stopping")


class NoDaemonError(CrawldError):
    """Nothing answers on the control socket."""

    code = "no_daemon"


class UnreadablePageError(CrawldError):
    """A stored page is damaged, or one of the job's settings is too slow on it."""

    code = "unreadable_page"


class PrunedError(CrawldError):
    """The changes after a cursor are no longer all there."""

    code = "pruned"


class MissingExtraError(CrawldError):
    """A library is not installed."""

    code = "missing_extra"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A hint that names the nearest choice, or nothing if none is near."""
    import difflib

    nearest = difflib.get_close_matches(word, list(choices), n=1, cutoff=0.5)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""


def no_such_job(name: str, names: list[str]) -> UsageError:
    hint = did_you_mean(name, names) or f"; the jobs are: {', '.join(names) or 'none'}"
    return UsageError(f"there is no job {name!r}{hint}")


def missing_extra(feature: str, extra: str) -> CrawldError:
    """The advice names the libraries themselves, so that it needs neither a clone nor a registry that has crawld."""
    import importlib.metadata
    import re
    import shlex

    lines = (line.partition(";") for line in importlib.metadata.requires("crawld") or ())
    libraries = [library.strip() for library, _, marker in lines if re.search(f"extra == .{extra}.", marker)]
    command = shlex.join([sys.executable, "-m", "pip", "install", *libraries])
    return MissingExtraError(f"{feature} needs the extra `{extra}`; add it with: {command}")


def cannot_write(folder: object, error: Exception) -> CrawldError:
    is_confined = getattr(error, "errno", None) == errno.EROFS
    remedy = ". Under systemd, add it to ReadWritePaths with `systemctl edit crawld`" if is_confined else ""
    return CrawldError(f"cannot write to {folder}: {getattr(error, 'strerror', None) or error}{remedy}")
