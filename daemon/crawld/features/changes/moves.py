"""Finds the pages that have moved without a redirect: one is gone, and a new one has its content."""

import heapq
import itertools
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from crawld.compare import outline
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.background import EXCLUSIVE, Steps
from crawld.model.records import LogEntry, Move, Response, Url
from crawld.model.tasks import FetchError
from crawld.parse.document import Document
from crawld.store import damage
from crawld.store.reader import Reader

_MOST_GONE = 5000
_MOST_NEW = 10_000
_LARGEST_READ = 1 << 20  # the engine's own thread parses them. Larger ones pair only if their bytes are equal
_TEMPLATE_SAMPLE = 9
_SKETCH = 128  # phrases
_FEWEST_PHRASES = 4
_MOST_SHARERS = 20  # of one phrase, among the new pages
# The share of their own text that two pages must have in common.
_WITH_ONE_TITLE, _WITH_ANOTHER_TITLE = 0.6, 0.9
_SECONDS_A_STEP = 0.03


class _Page(NamedTuple):
    url: int
    title: str | None
    sketch: frozenset[int]  # the least hashes of the phrases that are its own


def pair(writer: JobWriter) -> Steps[JobWriter | None]:
    """A closing step."""
    run = writer.run()
    gone = _pages(writer.tx, writer.tx.changes_of_kind(run.job, run.number, "gone", 0, _MOST_GONE))
    gone = [(row, response) for row, response in gone if row.version is None]
    new = _new_since(writer.tx, run.job, min(row.fetched_at or 0 for row, _ in gone)) if gone else []
    if not new:
        return writer
    reader, pages, until = _Sketches(), [], time.monotonic() + _SECONDS_A_STEP
    for row, response in (*gone, *new):
        pages.append(_Page(row.id, response.title, reader.of(writer.tx, row, response)))
        if time.monotonic() > until:
            writer = yield EXCLUSIVE
            until = time.monotonic() + _SECONDS_A_STEP
    pairs = _best_pairs(pages[: len(gone)], pages[len(gone) :])
    confirmed_at = {row.id: row.fetched_at or 0 for row, _ in gone}
    came_at = {row.id: response.fetched_at for row, response in new}
    # A page that stood beside the old one is a duplicate of it.
    writer.tx.save_moves(run, [Move(run.number, old, to) for old, to in pairs if came_at[to] > confirmed_at[old]])
    return writer if writer.job.run else None


def _pages(store: Reader, entries: list[LogEntry]) -> list[tuple[Url, Response]]:
    """Each with its last version."""
    rows = {row.url: row for row in store.find({entry.url: entry.site for entry in entries})} if entries else {}
    seqs = dict(store.last_versions([row.id for row in rows.values()]))
    responses = store.responses(seqs.values())
    return [(row, responses[seqs[row.id]]) for row in rows.values() if row.id in seqs]


def _new_since(store: Reader, job: int, confirmed_at: float) -> list[tuple[Url, Response]]:
    """A mass loss is held back, so its pages may have been new some runs before they are gone."""
    entries: list[LogEntry] = []
    for number, _, started_at, _ in reversed(store.run_times(job)):
        if started_at > confirmed_at and len(entries) < _MOST_NEW:
            entries += store.changes_of_kind(job, number, "new", 0, _MOST_NEW - len(entries))
    return [(row, response) for row, response in _pages(store, entries) if row.is_page]


class _Sketches:
    """Owns the templates of the sites that it has met."""

    def __init__(self) -> None:
        self._templates: dict[int, set[int]] = {}

    def of(self, store: Reader, row: Url, response: Response) -> frozenset[int]:
        """A page with no text of its own is like only one with the same bytes."""
        phrases = _phrases(store, row, response)
        own = phrases - self._template(store, row.site) if phrases else phrases
        if len(own) < _FEWEST_PHRASES:
            return frozenset([-zlib.crc32(response.digest or b"") - 1] if response.size else [])
        return frozenset(heapq.nsmallest(_SKETCH, own))

    def _template(self, store: Reader, site: int) -> set[int]:
        if site not in self._templates:
            rows = store.some_pages(site, _TEMPLATE_SAMPLE)
            responses = store.responses([row.version or 0 for row in rows])
            samples = [_phrases(store, row, responses[row.version]) for row in rows if row.version in responses]
            counts = Counter(itertools.chain(*samples))
            self._templates[site] = {phrase for phrase, count in counts.items() if count > max(len(samples) / 2, 1)}
        return self._templates[site]


def _phrases(store: Reader, row: Url, response: Response) -> set[int]:
    """Hashes of each three words in a row."""
    with suppress(ValueError, FetchError):
        if response.encoding and response.size <= _LARGEST_READ and (body := damage.body_of(store, response)):
            page = outline.of(Document(row.url, body, response.content_type, response.encoding))
            lines = (["", "", *line.words] for line in page._replace(links=[]).lines())
            triples = (zip(words, words[1:], words[2:], strict=False) for words in lines)
            return {zlib.crc32(" ".join(each).encode(errors="replace")) for each in itertools.chain(*triples)}
    return set()


def _best_pairs(gone: list[_Page], new: list[_Page]) -> Iterator[tuple[int, int]]:
    """The most alike go first, and each page has one partner."""
    having = defaultdict(list)
    for page in new:
        for phrase in page.sketch:
            having[phrase].append(page)
    scored = []
    for old in gone:
        sharers = (having[phrase] for phrase in old.sketch if len(having[phrase]) <= _MOST_SHARERS)
        for url, page in {page.url: page for pages in sharers for page in pages}.items():
            share = len(old.sketch & page.sketch) / max(len(old.sketch), len(page.sketch))
            if url != old.url and share >= (_WITH_ONE_TITLE if page.title == old.title else _WITH_ANOTHER_TITLE):
                scored.append((-share, page.title != old.title, old.url, url))
    paired: set[int] = set()
    for *_, old_url, new_url in sorted(scored):
        if paired.isdisjoint((old_url, new_url)):
            paired.update((old_url, new_url))
            yield old_url, new_url
