"""Writes the drafts of a folder's files. Rewriting links takes long, so worker processes share that work."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from crawld.model.records import Response
from crawld.outputs.sinks import contents, crosslinks, ownership
from crawld.sandbox.pools import CORES, FOR_CONTENT

_WORTH_A_WORKER = 1 << 20  # bytes


class Draft(NamedTuple):
    """What a file is made of, and where."""

    url: str
    response: Response
    body: bytes
    path: str  # of the file, within the folder
    draft: Path


class Linking(NamedTuple):
    """How to find the files that links lead to."""

    root: Path
    job: str
    dropped_params: tuple[str, ...]


def write(content: bytes, draft: Path, file: Path) -> None:
    """No draft is written for a file that is right already."""
    if not (file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content):
        draft.write_bytes(content)


def write_relinked(linking: Linking, drafts: list[Draft]) -> dict[str, set[int]]:
    """Returns, by URL, what each one's links depend on. The manifest must be committed."""
    if sum(len(draft.body) for draft in drafts) < _WORTH_A_WORKER:
        return _write_relinked(linking, drafts)
    largest_first = sorted(drafts, key=lambda draft: -len(draft.body))
    shares = [largest_first[start::CORES] for start in range(min(CORES, len(drafts)))]
    with ThreadPoolExecutor(CORES, "relinking") as threads:
        done = threads.map(lambda share: FOR_CONTENT.run("relinking", _write_relinked, linking, share), shares)
        return {url: leads for share in done for url, leads in share.items()}


def _write_relinked(linking: Linking, drafts: list[Draft]) -> dict[str, set[int]]:
    with closing(sqlite3.connect(linking.root / ownership.MANIFEST)) as manifest:
        manifest.execute("BEGIN")  # or each lookup would lock the file anew
        links = crosslinks.Crosslinks(manifest)
        return {draft.url: _write_one(linking, links, draft) for draft in drafts}


def _write_one(linking: Linking, links: crosslinks.Crosslinks, draft: Draft) -> set[int]:
    leads, folder = set[int](), draft.path.rpartition("/")[0]

    def locate(url: str) -> str | None:
        place = links.place_of(linking.job, url, linking.dropped_params)
        leads.update(place.by_way_of)
        return place.path and crosslinks.relative_address(folder, place.path)

    @cache
    def read(url: str) -> bytes | None:
        place = links.place_of(linking.job, url, linking.dropped_params)
        leads.update(place.by_way_of, [crosslinks.content_of(place)])
        with suppress(OSError):
            return (linking.root / place.path).read_bytes() if place.path else None
        return None

    write(
        contents.relinked(draft.body, draft.response, draft.url, locate, read), draft.draft, linking.root / draft.path
    )
    return leads
