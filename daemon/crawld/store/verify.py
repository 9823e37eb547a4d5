"""Checks the store's integrity, its counters and its bodies."""

from collections.abc import Iterator

from crawld.content import packing
from crawld.store import tables
from crawld.store.reader import Reader

_STEP = 500
_DANGLING = {
    "URLs whose site is missing": "urls WHERE NOT EXISTS (SELECT 1 FROM sites WHERE sites.id = urls.site)",
    "pages whose version is missing": """urls WHERE version IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM answers WHERE seq = urls.version)""",
    "ok URLs without a version": "urls WHERE outcome = 'ok' AND version IS NULL",
    "answers whose URL is missing": "answers WHERE NOT EXISTS (SELECT 1 FROM urls WHERE urls.id = answers.url)",
    "answers whose body is missing": """answers WHERE body IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM bodies WHERE id = answers.body AND bodies.digest = answers.digest)""",
    "bodies that nothing uses": "bodies WHERE NOT EXISTS (SELECT 1 FROM answers WHERE body = bodies.id)",
    "doubts that their URL does not know of": """doubts
        WHERE NOT EXISTS (SELECT 1 FROM urls WHERE urls.id = doubts.url AND doubt = kind)""",
    "URLs whose doubt is missing": """urls WHERE doubt IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM doubts WHERE doubts.url = urls.id)""",
    "answers in doubt that are missing": """doubts WHERE answer IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM answers WHERE seq = doubts.answer)""",
    "URLs that are stored twice": """(SELECT 1 FROM urls GROUP BY fingerprint, url HAVING count(*) > 1) AS twice""",
}


def problems(store: Reader) -> Iterator[str]:
    """Call it within a snapshot."""
    if damage := store.db.damage(thorough=True):
        yield from damage
        return
    for what, rows in _DANGLING.items():
        if count := store.db.value(f"SELECT count(*) FROM {rows}"):
            yield f"{count} {what}"
    yield from _wrong_tallies(store)
    yield from _wrong_fingerprints(store)
    yield from _wrong_bodies(store)


def sizes(store: Reader) -> dict[str, int]:
    return {table: store.db.value(f"SELECT count(*) FROM {table}") for table in ("urls", "answers", "bodies")}


def _wrong_tallies(store: Reader) -> Iterator[str]:
    recount = """SELECT job, run, outcome, coalesce(reason, ''), CASE WHEN version IS NULL THEN 0 ELSE 1 END,
        count(*) FROM urls GROUP BY 1, 2, 3, 4, 5"""
    real = {row[:-1]: row[-1] for row in store.db.rows(recount)}
    kept = {row[:-1]: row[-1] for row in store.db.rows("SELECT * FROM tallies")}
    for key in sorted(real.keys() | kept.keys()):
        if real.get(key) != kept.get(key):
            yield f"the counter of {key[2]} URLs in run {key[1]} says {kept.get(key, 0)}, not {real.get(key, 0)}"


def _wrong_fingerprints(store: Reader) -> Iterator[str]:
    after = 0
    query = "SELECT id, site, url, fingerprint FROM urls WHERE id > ? ORDER BY id LIMIT ?"
    while rows := store.db.rows(query, after, 20 * _STEP):
        after = rows[-1][0]
        for _, site, url, fingerprint in rows:
            if tables.fingerprint(site, url) != fingerprint:
                yield f"{url} does not match its fingerprint"


def _wrong_bodies(store: Reader) -> Iterator[str]:
    after = -(1 << 62)
    while rows := store.db.rows("SELECT id, digest, packed FROM bodies WHERE id > ? ORDER BY id LIMIT 20", after):
        after = rows[-1][0]
        for body, digest, packed in rows:
            try:
                problem = None if packing.digest(packing.unpack(packed)) == digest else "does not match its hash"
            except ValueError as error:
                problem = str(error)
            if problem:
                query = "SELECT urls.url FROM answers JOIN urls ON urls.id = answers.url WHERE body = ? LIMIT 1"
                yield f"the body of {store.db.value(query, body)} {problem}"
