"""What this machine lacks for fetching. A request that fails by that is taken back, and costs no attempt."""

import resource

import structlog

from crawld.engine.waits import Wait
from crawld.rules import politeness

log = structlog.get_logger()

_FILES_A_FETCH = 3  # its socket, the watchdog's duplicate of it, and a large body
_OTHER_FILES = 44  # the store, the control socket, outputs and worker processes
_LONGEST_WAIT = 60.0


class ResourceLimits:
    """Owns the present shortage, and how many fetches at once the limit on open files allows."""

    def __init__(self) -> None:
        self._threads: dict[int, int] = {}  # by how many were asked for
        self._rounds = 0
        self._wait: Wait | None = None

    def threads(self, wanted: int) -> int:
        if wanted not in self._threads:
            files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
            allowed = wanted if files == resource.RLIM_INFINITY else max((files - _OTHER_FILES) // _FILES_A_FETCH, 1)
            self._threads = {wanted: min(wanted, allowed)}
            if allowed < wanted:
                hint = f"raise `ulimit -n` or LimitNOFILE to {_OTHER_FILES + _FILES_A_FETCH * wanted} for {wanted}"
                log.warning("too_few_open_files", limit=files, threads=allowed, hint=hint)
        return self._threads[wanted]

    def note(self, detail: str, now: float) -> float:
        """Returns when to try again."""
        if self._wait is None or now >= self._wait.until:
            self._wait = Wait("machine", detail, until=now + politeness.doubled(0.5, self._rounds, _LONGEST_WAIT))
            self._rounds += 1
            log.warning("own_trouble", detail=detail, hint="the request is made again, and costs no attempt")
        return self._wait.until

    def end(self) -> None:
        self._rounds = 0

    def wait(self, now: float) -> Wait | None:
        return self._wait if self._wait and now < self._wait.until else None
