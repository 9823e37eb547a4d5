"""Printing. Data goes to standard output, and remarks to standard error."""

import os
import re
import shlex
import shutil
import sys
import threading
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from crawld.model.times import spoken_offset
from crawld.outputs.exports.formats import json_line
from crawld.outputs.terminal import printable

_PROGRESS_EVERY = 0.25


@cache
def program() -> str:
    """How this crawld is called from the user's shell."""
    script = Path(sys.executable).with_name("crawld")
    script = Path(sys.argv[0]) if Path(sys.argv[0]).name == "crawld" else script
    if not script.is_file():
        return shlex.join([sys.executable, "-m", "crawld"])
    if (found := shutil.which("crawld")) and script.samefile(found):
        return "crawld"
    is_below = script.absolute().parent.parent.is_relative_to(Path.cwd())
    return shlex.quote(os.path.relpath(script) if is_below else str(script.absolute()))


def as_typed(text: str, options: str = "") -> str:
    """Makes the commands that a sentence of ours suggests work as they stand."""

    def completed(match: re.Match[str]) -> str:
        name, arguments = match.groups()
        # A command that names its job needs no --job.
        needed = options.removesuffix(f" --job{arguments}") if arguments else options
        return f"`{program()} {name}{needed}{arguments}`"

    return re.sub(r"`crawld ([a-z]+)([^`]*)`", completed, text)


def say(text: str = "") -> None:
    print(printable(text, keep="\n"))


def note(text: str = "") -> None:
    sys.stdout.flush()
    print(printable(text, keep="\n"), file=sys.stderr)


def json_lines(items: Iterable[Any]) -> None:
    sys.stdout.buffer.writelines(map(json_line, items))
    sys.stdout.buffer.flush()


def reserve_stdout() -> None:
    """From now on, what a child process prints goes to standard error."""
    ours = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdout = os.fdopen(ours, "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors)


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(char) in "WF" for char in text)


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Numbers are aligned to the right."""
    rows = list(rows)
    are_numbers = [any(isinstance(row[column], int) for row in rows) for column in range(len(headings))]
    cells = [[f"{v:,}" if isinstance(v, int) else printable(v or "") for v in row] for row in [headings, *rows]]
    widths = [max(_width(row[column]) for row in cells) for column in range(len(headings))]
    lines = []
    for row in cells:
        pads = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        parts = (pad + c if right else c + pad for c, pad, right in zip(row, pads, are_numbers, strict=True))
        lines.append("  ".join(parts).rstrip())
    return "\n".join(lines)


def local_time(moment: str | None) -> str:
    return datetime.fromisoformat(moment).astimezone().strftime("%Y-%m-%d %H:%M:%S") if moment else ""


def from_now(moment: str) -> str:
    return spoken_offset(datetime.fromisoformat(moment).timestamp() - time.time())


@contextmanager
def progress(words: Callable[[], str], *, is_wanted: bool = True) -> Iterator[None]:
    """On a terminal, keeps a line up to date for as long as the block takes more than a moment."""
    if not (is_wanted and sys.stderr.isatty()):
        yield
        return
    done = threading.Event()

    def show() -> None:
        while not done.wait(_PROGRESS_EVERY):
            print(f"\r\x1b[K{words()}", end="", file=sys.stderr, flush=True)
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    (shower := threading.Thread(target=show, name="progress", daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        shower.join()
