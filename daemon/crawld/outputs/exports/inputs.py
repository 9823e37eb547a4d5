"""The rows of a job's seed files, for `export --per-input`."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from crawld.exceptions import UsageError
from crawld.model.records import SEED_FILED, Job, Source, Url
from crawld.rules import redirects
from crawld.seeds.seed_file import fingerprint
from crawld.store.reader import Reader

_OF_A_TABLE = re.compile(r"\.[ct]sv(\.gz)?( \d+)?$", re.IGNORECASE)  # an upload's name ends in its time


def sources_of(store: Reader, job: Job) -> list[Source]:
    return [*store.sources(job.id), *store.replaced_sources(job.id)]


def how_outdated(source: Source) -> str | None:
    """Where the rows that are stored are not those of the file."""
    if source.replaced_at is not None:
        return None
    if not source.done:
        return f"{source.path} has been read only up to line {source.line:,}, so its later rows are missing"
    path = Path(source.path)
    with suppress(UsageError):  # it may be gone, or on another machine
        if source.fingerprint and path.is_file() and fingerprint(path) != source.fingerprint:
            remedy = "the next run reads it" if source.seed == SEED_FILED else "`crawld crawl --seeds FILE` reads it"
            return f"{source.path} has changed since it was read, and these are its earlier rows; {remedy} again"
    return None


def column_names(source: Source) -> list[str]:
    """A column goes by its number if its name is missing or taken."""
    names: dict[str, None] = {}
    header = source.header or []
    for index in range(source.width):
        name = f"input.{header[index]}" if index < len(header) and header[index] else f"input.{index + 1}"
        while name in names:
            name = f"{name}.{index + 1}"
        names[name] = None
    return list(names)


def own_cells(cells: str | None, url: str | None, names: list[str]) -> dict[str, Any]:
    return dict(zip(names, (url if cell == 0 else cell for cell in json.loads(cells or "[0]")), strict=False))


def last_chain(store: Reader, row: Url) -> list[Url]:
    """Its redirects as they were last seen, also while a recrawl has yet to ask for them."""
    return list(redirects.walk(row, lambda hop: store.url(hop.target) if _redirected(hop) else None))


def _redirected(hop: Url) -> bool:
    return hop.outcome == "redirect" or (hop.outcome == "queued" and hop.version is None)


def decided_at(chain: list[Url], read_at: int) -> int | None:
    """The seq at which a row got its present result. None while it has none."""
    if chain and chain[-1].version is None and chain[-1].outcome in ("queued", "undecided"):
        return None
    return max([read_at, *(hop.version or hop.decided_seq or 0 for hop in chain)])


def is_delimited(source: Source) -> bool:
    return source.seed_format in (None, "table") and _OF_A_TABLE.search(source.path) is not None
