"""Stored pages: a version's body, and the difference between two."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from crawld.compare import diffs
from crawld.compare.word_diff import Diff
from crawld.engine.jobs.credentials import comparison, extraction_of
from crawld.exceptions import NotFoundError, UnreadablePageError
from crawld.model.records import Job, Rendering, Response, Url
from crawld.model.tasks import FetchError
from crawld.model.times import rfc3339
from crawld.outputs import lookup
from crawld.parse import compression
from crawld.sandbox.pools import FOR_PAGES
from crawld.store import damage, tables
from crawld.store.bodies import Bodies
from crawld.store.errors import RESCUE
from crawld.store.past import PRUNED, Moment, Past, why_dropped
from crawld.store.reader import Reader

Version = tuple[Url, Response]


@contextmanager
def _naming_damage(store: Reader, row: Url, response: Response) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        is_current = row.version is not None and response.seq == row.version
        remedy = "the next run fetches it again" if is_current and damage.note(store.state, row.id) else RESCUE
        what = "stored copy" if is_current or response.outcome != "ok" else f"stored copy from run {response.run}"
        raise UnreadablePageError(f"the {what} of {row.url} is damaged: {error}; {remedy}") from None


def require_intact(store: Reader, row: Url, response: Response) -> None:
    """Like the next two, it raises UnreadablePageError."""
    with _naming_damage(store, row, response):
        damage.require_intact(row.id, row.url, response)


def body_of(store: Reader, row: Url, response: Response, bodies: Bodies | None = None) -> bytes | None:
    require_intact(store, row, response)
    with _naming_damage(store, row, response):
        return damage.body_of(store, response, bodies)


def rendering_of(store: Reader, row: Url, response: Response) -> Rendering | None:
    with _naming_damage(store, row, response):
        return compression.unpack_rendering(response.rendering) if response.rendering else None


def links_of(store: Reader, row: Url, response: Response) -> list[str]:
    with _naming_damage(store, row, response):
        return compression.unpack_links(response.links)


def versions_of(store: Reader, row: Url, run: int | None = None) -> list[Response]:
    """Those up to that run, the oldest first."""
    return [a for a in store.history(row.id) if a.outcome == "ok" and (run is None or a.run <= run)]


def version_at(store: Reader, row: Url, moment: Moment) -> Version:
    """The copy that the URL had then, or led to. Raises NotFoundError."""
    past = Past(store, {tables.job_of(row.id): moment})
    then = past.url(row.id)
    if then and then.version is None:
        then = lookup.end_of_redirects(past, then)
    if then is None or then.version is None:
        if then is None:
            first = "".join(f"; its first is of {rfc3339(each.fetched_at)}" for each in versions_of(store, row)[:1])
            state = f"it was not known yet{first}"
        else:
            state = f"its outcome was {then.outcome}" + (f": {then.detail}" if then.detail else "")
        raise NotFoundError(f"there was no copy of {row.url} at that time; {state}")
    present = store.url(then.id) or row
    response = store.response(then.version) or _in_place_of_a_pruned_one(store, present, then.version)
    require_intact(store, present, response)
    return present, response


def _in_place_of_a_pruned_one(store: Reader, row: Url, seq: int, which: str = "from that time") -> Response:
    """A count of versions keeps the changes. So if an earlier one is kept, the pruned one read the same."""
    versions = versions_of(store, row)
    earlier = [version for version in versions if version.seq < seq != PRUNED]
    if earlier and not earlier[-1].is_pinned:
        return earlier[-1]
    raise _lacking(row, which, why_dropped(store, row, seq), versions[len(earlier) :])


def _lacking(row: Url, which: str, why: str, later: list[Response]) -> NotFoundError:
    next_kept = f"; the next that is kept is from run {later[0].run}" if later else ""
    return NotFoundError(f"{row.url} has no copy {which} any more: it {why}{next_kept}")


def _require_kept(store: Reader, row: Url, run: int) -> None:
    [job] = store.jobs_numbered([tables.job_of(row.id)])
    then = Past(store, {job.id: Moment.after_run(store, job, run)}).url(row.id) if run < job.last_run else None
    if then and then.version and store.response(then.version) is None:
        _in_place_of_a_pruned_one(store, row, then.version, f"from run {run}")


def stored_page(store: Reader, row: Url, run: int | None, *, suspect: bool = False) -> tuple[Url, Response]:
    """The copy as that run left it. By default the latest, or else a response that is suspect or pending."""
    if run is None and not suspect and row.version is None:
        row = lookup.end_of_redirects(store, row)
    if run is not None and not suspect:
        _require_kept(store, row, run)
    pending_ones = [pending.response for pending in store.pending_changes([row.id]) if pending.response]
    last = store.response(pending_ones[0] if pending_ones else row.response)
    last = last if last and last.outcome in ("suspect", "undecided") and last.digest and run is None else None
    versions = [] if suspect else versions_of(store, row, run)
    if response := versions[-1] if versions else last:
        require_intact(store, row, response)
        return row, response
    what = "suspect response" if suspect else "copy" if run is None else f"copy from run {run} or before"
    why = f": {row.detail}" if row.detail else ""
    raise NotFoundError(f"there is no {what} of {row.url}; its outcome is {row.outcome}{why}")


def diff(store: Reader, job: Job, row: Url, run: int | None) -> dict[str, Any]:
    """What the last change, or the last up to that run, did."""
    old, new = last_change(store, row, run)
    # Today's settings may ignore it.
    return _as_json(job, row, old, new, lines_between(store, job, old, new) or lines_of_its_run(store, job, old, new))


def diff_between(store: Reader, job: Job, row: Url, start: Moment, end: Moment | None) -> dict[str, Any]:
    """With no `end`, up to the latest copy."""
    old, new = version_at(store, row, start), version_at(store, row, end) if end else stored_page(store, row, None)
    return _as_json(job, row, old, new, lines_between(store, job, old, new))


def _as_json(job: Job, row: Url, old: Version, new: Version, lines: Diff) -> dict[str, Any]:
    sides = {
        name: {"seq": response.seq, "run": response.run, "fetched_at": rfc3339(response.fetched_at), "url": each.url}
        for name, (each, response) in (("old", old), ("new", new))
    }
    marks = [[[start + 1, end + 1] for start, end in line.marks if start < end] for line in lines.first]
    texts = [*map(str, lines.first), *lines.rest_as_lines()]
    marks += [[]] * (len(texts) - len(marks))
    return {"job": job.name, "url": row.url, **sides, "lines": texts, "marks": marks}


def last_change(store: Reader, row: Url, run: int | None) -> tuple[Version, Version]:
    """A page that has moved is compared across the move, from either of its URLs."""
    if run is not None:
        _require_kept(store, row, run)
    versions = [(row, response) for response in versions_of(store, row, run)]
    if versions and row.version is None and (run is None or run >= row.run) and (moved := across_move(store, row, run)):
        return moved
    while len(versions) > 1 and versions[-1][1].is_restatement:
        versions.pop()
    if len(versions) == 1:
        sources = (source for source in store.redirecting_to([row.id]) if source.version is None)
        earlier = ((source, response) for source in sources for response in versions_of(store, source, run)[-1:])
        versions[:0] = [each for each in earlier if each[1].seq < versions[0][1].seq][-1:]
    if len(versions) == 1 and store.had_a_predecessor(versions[0][1]):
        raise _lacking(row, f"from before run {versions[0][1].run}", why_dropped(store, row, PRUNED), [])
    if len(versions) < 2:
        raise NotFoundError(f"there is {'only one' if versions else 'no'} version of {row.url}, so nothing to compare")
    return versions[-2], versions[-1]


def across_move(store: Reader, row: Url, run: int | None, target: Url | None = None) -> tuple[Version, Version] | None:
    end = lookup.end_of_redirects(store, target or row)
    old, new = versions_of(store, row, run), versions_of(store, end, run)
    return ((row, old[-1]), (end, new[-1])) if old and new and end.id != row.id else None


def before(store: Reader, row: Url, response: Response) -> Version | None:
    return next(((row, old) for old in reversed(versions_of(store, row, None)) if old.seq < response.seq), None)


def lines_of_its_run(store: Reader, job: Job, old: Version, new: Version) -> Diff:
    """By the settings of the run that stored the new one, so that a past report stays as it was."""
    rules = run.rules if (run := store.run(job.id, new[1].run)) else {}
    settings = {key: value for key, value in (job.settings | rules).items() if value is not None}
    return lines_between(store, replace(job, settings=settings), old, new)


def lines_between(store: Reader, job: Job, old: Version, new: Version) -> Diff:
    rules = (comparison(lookup.settings_of(job)), extraction_of(job.settings))
    sides = [diffs.Version(response, body_of(store, row, response)) for row, response in (old, new)]
    try:
        return FOR_PAGES.run("diff", diffs.between, *sides, new[0].url, *rules)
    except FetchError as error:
        raise UnreadablePageError(f"the versions of {new[0].url} cannot be compared: {error}") from None
