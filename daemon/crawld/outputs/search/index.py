"""The index, in tantivy. A job's pages and how far its log has been followed commit together."""

import contextlib
import itertools
import json
import math
import shutil
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from crawld.engine.jobs.credentials import extraction_of
from crawld.exceptions import CrawldError, UsageError, cannot_write, missing_extra
from crawld.extract import fields
from crawld.model.records import Job, Url
from crawld.outputs import lookup
from crawld.outputs.exports.derived_fields import Deriver
from crawld.outputs.exports.items import Item, with_copies
from crawld.parse import words
from crawld.rules import urls
from crawld.store import folder as disk
from crawld.store.reader import Reader

try:
    import tantivy
except ImportError:
    raise missing_extra("search", "search") from None


_STEP = 5000  # pages or entries of the log for one commit, at most
_STEP_SECONDS = 2.0
_HEAP = 64 << 20
_WEIGHTS = {"title": 3.0, "text": 1.0, "rest": 0.01}  # the rest of a page stands around its content
_SPARE_HITS = 1000  # asked for at once, since duplicates take places
_VERSION = 2  # of what is indexed, and how

Progress = dict[str, Any]  # of one job: what it was built from, the last `seq`, and while it is built, `after`


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in ("key", "job", "host"):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    for name in _WEIGHTS:
        builder.add_text_field(name, tokenizer_name="words")
    builder.add_bytes_field("kept", stored=True)
    return builder.build()


@cache
def _tokenizer() -> tantivy.TextAnalyzer:
    """tantivy's own drops words of 40 bytes or more, and tone marks."""
    return tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.regex(words.TOKEN)).build()


class _Hit(NamedTuple):
    score: float
    job: int
    url: str
    title: str | None
    text: str
    rest: str


def _hits(searcher: tantivy.Searcher, query: tantivy.Query, expected: int) -> Iterator[_Hit]:
    """All of them, the best first. Each batch ranks the earlier ones again, so the batches double."""
    offset, size = 0, expected
    while True:
        batch = searcher.search(query, size, count=False, offset=offset).hits
        for score, address in batch:
            yield _Hit(score, *msgspec.json.decode(searcher.doc(address)["kept"][0]))
        if len(batch) < size:
            return
        offset, size = offset + size, 2 * size


def _best(searcher: tantivy.Searcher, query: tantivy.Query, limit: int) -> list[_Hit]:
    """Of pages with the same title and text, the shortest URL stands for all.

    Duplicates score alike, so they adjoin.
    """
    best: dict[tuple[int, str | None, str], _Hit] = {}
    for hit in _hits(searcher, query, limit + _SPARE_HITS):
        content = hit.job, hit.title, hit.text or hit.url
        if content not in best and len(best) == limit:
            break
        best[content] = min(best.get(content, hit), hit, key=lambda duplicate: (len(duplicate.url), duplicate.url))
    return list(best.values())


class Index:
    """For one thread, and within a snapshot of the store. Processes take turns at writing."""

    def __init__(self, store: Reader) -> None:
        assert store.state
        self._store = store
        self._folder: Path = store.state / disk.SEARCH
        self._schema = _schema()
        self.indexed = 0  # pages, by this object

    def _open(self) -> tantivy.Index:
        index = tantivy.Index(self._schema, str(self._folder), reuse=True)
        index.register_tokenizer("words", _tokenizer())
        return index

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        try:
            with disk.search_lock(self._folder.parent):
                self._folder.mkdir(exist_ok=True)
                yield
        except (OSError, ValueError) as error:
            raise cannot_write(self._folder, error) from None

    def _discard(self) -> None:
        with self._turn():
            shutil.rmtree(self._folder)

    def _is(self, field: str, value: str) -> tantivy.Query:
        return tantivy.Query.term_query(self._schema, field, value, "basic")

    def _progress(self) -> dict[str, Progress]:
        """By job id. An index that is missing or damaged has none."""
        try:
            searcher = self._open().searcher() if (self._folder / "meta.json").exists() else None
            hits = searcher.search(self._is("key", "progress"), 1).hits if searcher else []
            return dict(json.loads(searcher.doc(hits[0][1])["kept"][0])) if searcher and hits else {}
        except (OSError, ValueError):
            return {}

    def _basis(self, job: Job) -> list[Any]:
        return [_VERSION, self._store.meta("id"), job.settings.get("content")]

    def _is_usable(self, job: Job, progress: Progress | None) -> bool:
        if progress is None or progress["basis"] != self._basis(job):
            return False
        return self._store.can_follow(job, progress["seq"])

    def _is_behind(self, job: Job, progress: Progress | None) -> bool:
        if progress is None or not self._is_usable(job, progress):
            return True
        return progress["after"] is not None or bool(self._store.feed(progress["seq"], 1, job.id))

    def catch_up(self, jobs: list[Job], seconds: float = math.inf) -> bool:
        """False if the time was too short. With none, it takes one step."""
        until, known = time.monotonic() + seconds, self._progress()
        if any(job.deleted and str(job.id) in known for job in self._store.jobs(deleted_too=True)):
            self._discard()  # another node has purged it
            known = {}
        jobs = [job for job in jobs if not job.deleted]
        for job in jobs:
            while self._is_behind(job, known.get(str(job.id))):
                with self._turn():
                    known = self._step(job)
                if time.monotonic() >= until:
                    return not any(self._is_behind(each, known.get(str(each.id))) for each in jobs)
        return True

    def _step(self, job: Job) -> dict[str, Progress]:
        known = self._progress()  # another process may have gone on meanwhile
        if not known:
            shutil.rmtree(self._folder)
            self._folder.mkdir()
        progress = known.get(str(job.id))
        if progress and not self._is_behind(job, progress):
            return known
        writer = self._open().writer(_HEAP, 1)
        try:
            if progress is None or not self._is_usable(job, progress):
                writer.delete_documents_by_term("job", str(job.id))
                progress = {"basis": self._basis(job), "seq": self._store.settled_seq, "after": 0}
            (self._follow if progress["after"] is None else self._build)(writer, job, progress)
            known[str(job.id)] = progress
            writer.delete_documents_by_term("key", "progress")
            writer.add_document(self._document({"key": "progress"}, known))
            writer.commit()
        finally:
            writer.wait_merging_threads()  # which also lets go of its lock
        return known

    def _build(self, writer: tantivy.IndexWriter, job: Job, progress: Progress) -> None:
        rows, progress["after"] = self._store.scan(job, "pages", progress["after"], _STEP)
        taken = self._add(writer, job, rows)
        if taken < len(rows):
            progress["after"] = rows[taken - 1].id

    def _follow(self, writer: tantivy.IndexWriter, job: Job, progress: Progress) -> None:
        """Each URL that the log names is indexed as it is now, so an entry may be taken twice."""
        entries = self._store.feed(progress["seq"], _STEP // 10, job.id)
        rows = []
        for url in dict.fromkeys(entry.url for entry in entries if not entry.exchange):
            writer.delete_documents_by_term("key", f"{job.id} {url}")
            rows += [row] if (row := lookup.row_of(self._store, job, url)) and row.is_page else []
        while rows:
            rows = rows[self._add(writer, job, rows) :]
        progress["seq"] = entries[-1].seq

    def _add(self, writer: tantivy.IndexWriter, job: Job, rows: list[Url]) -> int:
        """Returns how many it took before its time was up."""
        until, taken = time.monotonic() + _STEP_SECONDS, 0
        items = itertools.takewhile(
            lambda _: not taken or time.monotonic() < until, with_copies(self._store, job, rows)
        )
        for item in Deriver(self._store, {job.name: extraction_of(job.settings)}).over(
            items, [fields.SEARCHED, fields.TITLE, "text"]
        ):
            taken += 1
            writer.delete_documents_by_term("key", f"{job.id} {item.row.url}")
            writer.add_document(self._document_of(item))
            self.indexed += 1
        return taken

    def _document_of(self, item: Item) -> tantivy.Document:
        """A page whose text cannot be read is found by its title."""
        title = (item.response and item.response.title) or item.derived.get(fields.TITLE)
        texts = (item.derived.get(name) for name in (fields.SEARCHED, "main_text", "text", "markdown", fields.OPENING))
        said = next(filter(None, texts), None) or (item.response and item.response.description) or ""
        rest = words.lines_beside(said, item.derived.get("text") or "")
        parts = {"title": title or "", "text": said, "rest": rest}
        searched = {name: words.for_the_index(part) for name, part in parts.items()}
        keys = {
            "key": f"{item.job.id} {item.row.url}",
            "job": str(item.job.id),
            "host": urls.bare_host(urls.hostname(item.row.url)),
        }
        return self._document(keys | searched, [item.job.id, item.row.url, title, said, rest])

    def _document(self, texts: dict[str, str], kept: Any) -> tantivy.Document:
        document = tantivy.Document()
        for name, value in texts.items():
            document.add_text(name, value)
        document.add_bytes("kept", msgspec.json.encode(kept))
        return document

    def find(self, jobs: list[Job], query: str, host: str | None, limit: int) -> list[dict[str, Any]]:
        """The pages that have every word, the best first, and each text once."""
        terms = words.terms(query)
        phrases = [tokens for term in terms if (tokens := _tokenizer().analyze(words.for_the_index(term)))]
        if not phrases:
            raise UsageError("give a word to search for")
        if not jobs or not limit:
            return []
        wanted = self._query(jobs, phrases, host)  # before the `try`, so that no query can pass for damage
        try:
            found = _best(self._open().searcher(), wanted, limit)
        except (OSError, ValueError) as error:
            self._discard()
            raise CrawldError(f"the search index was damaged ({error}), and the next search builds it anew") from None
        names = {job.id: job.name for job in jobs}
        return [
            {
                "job": names[hit.job],
                "url": hit.url,
                "title": hit.title,
                "snippet": words.snippet([hit.text, hit.rest], terms),
                "score": round(hit.score, 4),
            }
            for hit in found
        ]

    def _has(self, field: str, tokens: list[str]) -> tantivy.Query:
        if len(tokens) == 1:
            return tantivy.Query.term_query(self._schema, field, tokens[0])
        return tantivy.Query.phrase_query(self._schema, field, [*tokens])

    def _anywhere(self, tokens: list[str]) -> tantivy.Query:
        weighted = (tantivy.Query.boost_query(self._has(field, tokens), weight) for field, weight in _WEIGHTS.items())
        return tantivy.Query.boolean_query([(tantivy.Occur.Should, each) for each in weighted])

    def _query(self, jobs: list[Job], phrases: list[list[str]], host: str | None) -> tantivy.Query:
        must, should = tantivy.Occur.Must, tantivy.Occur.Should
        parts = [self._anywhere(tokens) for tokens in phrases]
        filters = [tantivy.Query.boolean_query([(should, self._is("job", str(job.id))) for job in jobs])]
        filters += [self._is("host", host)] if host else []
        parts += [tantivy.Query.const_score_query(each, 0.0) for each in filters]
        return tantivy.Query.boolean_query([(must, part) for part in parts])
