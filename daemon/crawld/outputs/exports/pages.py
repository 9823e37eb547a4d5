"""Stored pages: a version's body, and the difference between two."""

import difflib
from typing import Any

from crawld.content import charset, compare, packing
from crawld.engine.jobs.identity import comparison
from crawld.errors import NotFoundError
from crawld.model.records import Answer, Job, Url
from crawld.model.tasks import Body
from crawld.model.times import rfc3339
from crawld.outputs import lookup
from crawld.store.reader import Reader


def body_of(store: Reader, answer: Answer) -> bytes | None:
    packed = store.packed_body(answer)
    return None if packed is None else packing.unpack(packed)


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
        return row, answer
    what = "suspect answer" if suspect else "copy" if run is None else f"copy from run {run} or before"
    why = f": {row.detail}" if row.detail else ""
    raise NotFoundError(f"there is no {what} of {row.url}; its outcome is {row.outcome}{why}")


def diff(store: Reader, job: Job, row: Url, run: int | None) -> dict[str, Any]:
    """What the last change, or the last up to that run, did."""
    versions = _versions(store, row, run)
    if len(versions) < 2:
        raise NotFoundError(f"there is {'only one' if versions else 'no'} version of {row.url}, so nothing to compare")
    return diff_between(store, job, row.url, versions[-2], versions[-1])


def diff_between(store: Reader, job: Job, url: str, old: Answer, new: Answer) -> dict[str, Any]:
    before, after = (_lines(store, job, url, answer) for answer in (old, new))
    lines = list(difflib.unified_diff(before, after, n=2, lineterm=""))[2:]
    sides = {
        name: {"seq": answer.seq, "run": answer.run, "fetched_at": rfc3339(answer.fetched_at)}
        for name, answer in (("old", old), ("new", new))
    }
    return {"job": job.name, "url": url, **sides, "lines": lines}


def _lines(store: Reader, job: Job, url: str, answer: Answer) -> list[str]:
    packed = store.packed_body(answer)
    if packed is None or not answer.encoding:
        facts = [f"title: {answer.title}"] if answer.title else []
        return [*facts, f"{answer.content_type}, {answer.size:,} bytes, SHA-256 {(answer.digest or b'').hex()}"]
    body = Body(packed, answer.content_type or "", answer.encoding)
    if view := compare.view_of(body, url, comparison(lookup.settings_of(job))):
        return [f"title: {view.title}", *view.lines, *(f"link: {link}" for link in view.links)]
    return charset.decode_as(packing.unpack(packed), answer.encoding).splitlines()
