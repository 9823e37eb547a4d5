"""Checks the store's integrity, its counters and its bodies."""

import itertools
from collections.abc import Iterator
from typing import Any

from crawld.model.records import Response
from crawld.parse import compression
from crawld.store import damage, tables
from crawld.store.bodies import Bodies
from crawld.store.reader import Reader

_DANGLING = {
    "urls_without_site": "URLs whose site is missing",
    "pages_without_version": "pages whose version is missing",
    "pages_with_old_version": "pages whose version is not their latest",
    "ok_without_version": "ok URLs without a version",
    "responses_without_url": "responses whose URL is missing",
    "responses_without_body": "responses whose body is missing",
    "unused_bodies": "bodies that nothing uses",
    "pending_changes_without_url": "pending changes that their URL does not know of",
    "urls_without_pending": "URLs whose pending change is missing",
    "pending_changes_without_response": "pending changes whose response is missing",
    "urls_stored_twice": "URLs that are stored twice",
}


def problems(store: Reader) -> Iterator[str]:
    """Call it within a snapshot."""
    is_whole = True
    for problem in problems_of_the_whole(store):
        is_whole = False
        yield problem
    if is_whole:
        yield from damaged_pages(store)


def problems_of_the_whole(store: Reader) -> Iterator[str]:
    if faults := store.db.damage(thorough=True) or list(_unreadable_rows(store)):
        yield from faults
        return
    for query, what in _DANGLING.items():
        if count := store.db.value(query):
            yield f"{count} {what}"
    yield from _wrong_counters(store)
    yield from _wrong_fingerprints(store)


def sizes(store: Reader) -> dict[str, int]:
    return dict(zip(("urls", "answers", "bodies"), store.db.rows("sizes")[0], strict=True))


def _unreadable_rows(store: Reader) -> Iterator[str]:
    for table in tables.ALL:
        rows = (row for batch in store.db.stream(table.name, table.fields, 500) for row in batch)
        if count := sum(not table.is_valid(row) for row in rows):
            yield f"{count} rows of {table.name} that cannot be read"


def _wrong_counters(store: Reader) -> Iterator[str]:
    real = {row[:-1]: row[-1] for row in store.db.rows("recounted_counters")}
    kept = {row[:-1]: row[-1] for row in store.db.rows("all_counters")}
    for key in sorted(real.keys() | kept.keys()):
        if real.get(key) != kept.get(key):
            yield f"the counter of {key[2]} URLs in run {key[1]} says {kept.get(key, 0)}, not {real.get(key, 0)}"


def _wrong_fingerprints(store: Reader) -> Iterator[str]:
    after = 0
    while rows := store.db.rows("fingerprints_after", after=after, limit=10_000):
        after = rows[-1][0]
        for _, site, url, fingerprint in rows:
            if tables.fingerprint(site, url) != fingerprint:
                yield f"{url} does not match its fingerprint"


def damaged_pages(store: Reader) -> Iterator[str]:
    """It notes each for the writer, if the store knows its state."""
    for response, problem in itertools.chain(_wrong_responses(store), _wrong_bodies(store)):
        row = store.url(response.url)
        assert row
        if response.seq != row.version:
            yield f"an earlier response of {row.url}: {problem}"
        else:
            is_noted = damage.note(store.state, row.id)
            yield f"the copy of {row.url}: {problem}" + "; the next run fetches it again" * is_noted
    names = {job.id: job.name for job in store.jobs(deleted_too=True)}
    for job, run, _ in damaged_manifests(store):
        yield f"the manifest of run {run} of {names.get(job, 'a job')}: a part of it cannot be unpacked"


def damaged_manifests(store: Reader) -> list[tuple[int, int, int]]:
    """The job, the run and the last id of each such part."""
    damaged = []
    for rows in store.db.stream("manifests", ("job", "run", "last_id", "compressed"), 100):
        for job, run, last_id, compressed in rows:
            try:
                compression.decompress(compressed)
            except ValueError:
                damaged.append((job, run, last_id))
    return damaged


def _wrong_responses(store: Reader) -> Iterator[tuple[Response, str]]:
    after = -(1 << 62)
    while responses := [
        tables.RESPONSES.record(row) for row in store.db.rows("responses_after", after=after, limit=500)
    ]:
        after = responses[-1].seq
        urls = {row.id: row.url for row in store.urls({response.url for response in responses})}
        for response in responses:
            try:
                damage.require_intact(response.url, urls[response.url], response)
                compression.unpack_links(response.links)
            except ValueError as error:
                yield response, str(error)


def _wrong_bodies(store: Reader) -> Iterator[tuple[Response, str]]:
    after = -(1 << 62)
    while rows := store.db.rows("bodies_after", after=after, limit=500):
        after = rows[-1][0]
        for body, digest in rows:
            try:
                Bodies(store.db).read(body, digest)
            except ValueError as error:
                for row in store.db.rows("responses_with_body", body=body):
                    yield tables.RESPONSES.record(row), str(error)


def report(store: Reader) -> dict[str, Any]:
    found = list(problems(store))
    return {"ok": not found, "problems": found, **({} if found else sizes(store))}
