"""The live display of a foreground crawl."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from crawld.cli import describe
from crawld.exceptions import CrawldError, StoreError
from crawld.outputs.terminal import printable

_REFRESH = 0.25


def _view(job: dict[str, Any], is_stopping: bool) -> RenderableType:
    done = sum(job[name] for name in ("ok", "failed", "suspect", "redirect", "gone"))
    lines = describe.facts(describe.job_details(job))
    lines.append("Stopping; Ctrl-C again stops at once." if is_stopping else "Ctrl-C stops, and nothing is lost.")
    texts = [Text(printable(line), no_wrap=True, overflow="ellipsis") for line in lines]
    texts[-1].stylize("dim")
    return Group(ProgressBar(total=max(done + job["queued"], 1), completed=done, width=60), Text(), *texts)


@contextmanager
def shown(read_job: Callable[[], dict[str, Any]], is_stopping: Callable[[], bool]) -> Iterator[None]:
    ended = threading.Event()
    live = Live(console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False)

    def refresh() -> None:
        while not ended.wait(_REFRESH):
            try:
                live.update(_view(read_job(), is_stopping()), refresh=True)
            except StoreError as error:
                live.update(Text(printable(str(error))), refresh=True)
            except (CrawldError, OSError):
                return

    with live:
        live.console.show_cursor(True)  # a kill must not leave it hidden
        thread = threading.Thread(target=refresh, name="progress", daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join(1)
