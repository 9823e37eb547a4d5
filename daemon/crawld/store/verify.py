"""Checks the store's integrity, its counters and its bodies."""

from collections.abc import Iterator

from crawld.content import packing
from crawld.store import tables
from crawld.store.reader import Reader

_DANGLING = {
    "urls_without_site": "URLs whose site is missing",
    "pages_without_version": "pages whose version is missing",
    "ok_without_version": "ok URLs without a version",
    "answers_without_url": "answers whose URL is missing",
    "answers_without_body": "answers whose body is missing",
    "unused_bodies": "bodies that nothing uses",
    "doubts_without_url": "doubts that their URL does not know of",
    "urls_without_doubt": "URLs whose doubt is missing",
    "doubts_without_answer": "answers in doubt that are missing",
    "urls_stored_twice": "URLs that are stored twice",
}


def problems(store: Reader) -> Iterator[str]:
    """Call it within a snapshot."""
    if damage := store.db.damage(thorough=True):
        yield from damage
        return
    for query, what in _DANGLING.items():
        if count := store.db.value(query):
            yield f"{count} {what}"
    yield from _wrong_tallies(store)
    yield from _wrong_fingerprints(store)
    yield from _wrong_bodies(store)


def sizes(store: Reader) -> dict[str, int]:
    return dict(zip(("urls", "answers", "bodies"), store.db.rows("sizes")[0], strict=True))


def _wrong_tallies(store: Reader) -> Iterator[str]:
    real = {row[:-1]: row[-1] for row in store.db.rows("recounted_tallies")}
    kept = {row[:-1]: row[-1] for row in store.db.rows("all_tallies")}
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


def _wrong_bodies(store: Reader) -> Iterator[str]:
    after = -(1 << 62)
    while rows := store.db.rows("bodies_after", after=after, limit=20):
        after = rows[-1][0]
        for body, digest, packed in rows:
            try:
                problem = None if packing.digest(packing.unpack(packed)) == digest else "does not match its hash"
            except ValueError as error:
                problem = str(error)
            if problem:
                yield f"the body of {store.db.value('url_of_body', body=body)} {problem}"
