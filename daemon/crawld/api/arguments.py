"""From a program's arguments to what the commands take, and back in the words of an error."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crawld.exceptions import CrawldError, UsageError

if TYPE_CHECKING:
    from crawld.settings.schema import DaemonSettings

PathLike = str | os.PathLike[str]
Time = str | date  # as `--at` takes it, or a date or a datetime

_IN_PYTHON = {
    "--seeds FILE": "seed_file=",
    "--job NAME": "job=",
    "--set store=URL": "config=",
    "--set extract.NAME=...": "extract={...}",
    "--from": "start=",
    "--to": "end=",
    "--per-input": "per_input=",
    **{f"--{name}": f"{name}=" for name in ("job", "state", "config", "run", "at", "since", "field", "grep")},
    **{f"--{name}": f"{name}=" for name in ("match", "unique", "items", "chunks", "suspect")},
    "`crawld crawl URL`": "crawld.crawl(url)",
    "`crawld crawl --seeds FILE`": "crawld.crawl(seed_file=...)",
    "`crawld export`": "crawld.pages()",
    "`crawld runs`": "crawld.runs()",
    "`crawld add`": "crawld.Client().add()",
}
_OF_THE_SHELL = "(?<![^ (])(?:{})(?![\\w-])|`crawld [^`]*`".format("|".join(map(re.escape, _IN_PYTHON)))


@contextmanager
def in_python_words() -> Iterator[None]:
    """Also a decorator. A command that Python has no function for is left as it is."""
    try:
        yield
    except CrawldError as error:
        error.args = (re.sub(_OF_THE_SHELL, lambda found: _IN_PYTHON.get(found[0], found[0]), str(error)),)
        raise


def located(
    state: PathLike | None, config: PathLike | None, *, system_wide: bool = True
) -> tuple[Path | None, dict[str, Any]]:
    from crawld.settings import config as configs

    overrides = {"state": os.fspath(state)} if state else {}
    return configs.choose(Path(config) if config else None, overrides, system_wide=system_wide)


def location(state: PathLike | None, config: PathLike | None) -> "DaemonSettings":
    from crawld.settings import config as configs

    return configs.locate(*located(state, config))


def extractions(
    state: PathLike | None, config: PathLike | None, extract: Mapping[str, Any] | None
) -> dict[str, dict[str, Any]]:
    """A config that is wrong still leads to its state, and the stored ones hold then."""
    from crawld.settings import config as configs

    given = configs.load(None, {"extract": dict(extract)} if extract else {}).extractions
    try:
        return configs.load(*located(state, config)).extractions | given
    except UsageError:
        return given


def spelled(settings: Mapping[str, object]) -> dict[str, Any]:
    """As a config would have them."""
    return {key: _spelled(value) for key, value in settings.items()}


def _spelled(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_spelled(item) for item in value]
    return "none" if value is None else os.fspath(value) if isinstance(value, os.PathLike) else value


def as_list(urls: str | Iterable[str]) -> list[str]:
    return [urls] if isinstance(urls, str) else list(urls)


def field_names(fields: Iterable[str]) -> list[str]:
    """One text is read as `--fields` is."""
    from crawld.control import queries

    return queries.field_names(fields) if isinstance(fields, str) else list(fields)


def as_text(time: Time | int | None) -> str | None:
    return None if time is None else time.isoformat() if isinstance(time, date) else str(time)
