"""Stored pages: a version's body, and the difference between two."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from crawld.content import diffs, packing
from crawld.content.marking import Line
from crawld.engine.jobs.identity import comparison
from crawld.errors import NotFoundError, UnreadablePageError
from crawld.model.records import Answer, Job, Rendering, Url
from crawld.model.tasks import FetchError
from crawld.model.times import rfc3339
from crawld.outputs import lookup
from crawld.sandbox.helpers import FOR_PAGES
from crawld.store import damage
from crawld.store.database import RESCUE
from crawld.store.reader import Reader

Version = tuple[Url, Answer]


@contextmanager
def _naming_damage(store: Reader, row: Url, answer: Answer) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        is_current = row.version is not None and answer.seq == row.version
        cure = "the next run fetches it again" if is_current and damage.note(store.state, row.id) else RESCUE
        raise UnreadablePageError(f"the stored copy of {row.url} is damaged: {error}; {cure}") from None


def require_intact(store: Reader, row: Url, answer: Answer) -> None:
    """Like the next two, it raises UnreadablePageError."""
    with _naming_damage(store, row, answer):
        damage.require_intact(row.id, row.url, answer)


def body_of(store: Reader, row: Url, answer: Answer) -> bytes | None:
    require_intact(store, row, answer)
    with _naming_damage(store, row, answer):
        return damage.body_of(store, answer)


def rendering_of(store: Reader, row: Url, answer: Answer) -> Rendering | None:
    with _naming_damage(store, row, answer):
        return packing.unpack_rendering(answer.rendering) if answer.rendering else None


def links_of(store: Reader, row: Url, answer: Answer) -> list[str]:
    with _naming_damage(store, row, answer):
        return packing.unpack_links(answer.links)


def _versions(store: Reader, row: Url, run: int | None) -> list[Answer]:
    return [a for a in store.history(row.id) if a.outcome == "ok" and (run is None or a.run <= run)]


def stored_page(store: Reader, row: Url, run: int | None, *, suspect: bool = False) -> tuple[Url, Answer]:
    """The copy as that run left it. By default the latest, or else an answer that is suspect or in doubt."""
    if run is None and not suspect and row.version is None:
        row = lookup.end_of_redirects(store, row)
    in_doubt = [doubt.answer for doubt in store.doubts([row.id]) if doubt.answer]
    last = store.answer(in_doubt[0] if in_doubt else row.answer)
    last = last if last and last.outcome in ("suspect", "undecided") and last.digest and run is None else None
    versions = [] if suspect else _versions(store, row, run)
    if answer := versions[-1] if versions else last:
        require_intact(store, row, answer)
        return row, answer
    what = "suspect answer" if suspect else "copy" if run is None else f"copy from run {run} or before"
    why = f": {row.detail}" if row.detail else ""
    raise NotFoundError(f"there is no {what} of {row.url}; its outcome is {row.outcome}{why}")


def diff(store: Reader, job: Job, row: Url, run: int | None) -> dict[str, Any]:
    """What the last change, or the last up to that run, did."""
    old, new = last_change(store, row, run)
    lines = lines_between(store, job, old, new)
    sides = {
        name: {"seq": answer.seq, "run": answer.run, "fetched_at": rfc3339(answer.fetched_at), "url": each.url}
        for name, (each, answer) in (("old", old), ("new", new))
    }
    marks = [[[start + 1, end + 1] for start, end in line.marks if start < end] for line in lines]
    return {"job": job.name, "url": row.url, **sides, "lines": list(map(str, lines)), "marks": marks}


def last_change(store: Reader, row: Url, run: int | None) -> tuple[Version, Version]:
    """A page that has moved is compared across the move, from either of its URLs."""
    versions = [(row, answer) for answer in _versions(store, row, run)]
    if versions and row.version is None and (run is None or run >= row.run) and (moved := across_move(store, row, run)):
        return moved
    while len(versions) > 1 and versions[-1][1].is_restatement:
        versions.pop()
    if len(versions) == 1:
        sources = (source for source in store.redirecting_to([row.id]) if source.version is None)
        earlier = ((source, answer) for source in sources for answer in _versions(store, source, run)[-1:])
        versions[:0] = [each for each in earlier if each[1].seq < versions[0][1].seq][-1:]
    if len(versions) < 2:
        raise NotFoundError(f"there is {'only one' if versions else 'no'} version of {row.url}, so nothing to compare")
    return versions[-2], versions[-1]


def across_move(store: Reader, row: Url, run: int | None, target: Url | None = None) -> tuple[Version, Version] | None:
    end = lookup.end_of_redirects(store, target or row)
    old, new = _versions(store, row, run), _versions(store, end, run)
    return ((row, old[-1]), (end, new[-1])) if old and new and end.id != row.id else None


def before(store: Reader, row: Url, answer: Answer) -> Version | None:
    return next(((row, old) for old in reversed(_versions(store, row, None)) if old.seq < answer.seq), None)


def lines_between(store: Reader, job: Job, old: Version, new: Version) -> list[Line]:
    sides = [diffs.Version(answer, body_of(store, row, answer)) for row, answer in (old, new)]
    try:
        return FOR_PAGES.run("diff", diffs.between, *sides, new[0].url, comparison(lookup.settings_of(job)))
    except FetchError as error:
        raise UnreadablePageError(f"the versions of {new[0].url} cannot be compared: {error}") from None
