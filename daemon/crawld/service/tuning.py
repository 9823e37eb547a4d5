"""Sets the limits and the collector of a process that is crawld's alone."""

import contextlib
import gc
import resource


def tune_process() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536)), hard))
    gc.freeze()
    gc.set_threshold(50_000)
