"""Works out fields from stored bodies, on every core, for items that stay in their order."""

from collections import deque
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple

import msgspec
from lru import LRU

from crawld.exceptions import CrawldError, UnreadablePageError
from crawld.extract import documents, fields
from crawld.extract.content import learning, template
from crawld.extract.content.template import Template
from crawld.model.records import Job, Response, Url
from crawld.model.tasks import ExtractionRules, FetchError
from crawld.outputs.exports.items import Item, with_copies
from crawld.parse import media
from crawld.parse.document import Document
from crawld.sandbox.pools import CORES, FOR_CONTENT
from crawld.store.reader import Reader

_NEED_TEMPLATE = frozenset({"main_text", "markdown", "summary", "published", "author"})
_BATCH, _BATCH_BYTES = 32, 1 << 19
_LARGEST_SAMPLED = 1 << 19
_LEARNT: "LRU[Hashable, Template]" = LRU(200)  # by their samples, since an output takes many small steps


def needs_template(names: Collection[str]) -> bool:
    """Whether these fields depend on the site's other pages."""
    return any(name in _NEED_TEMPLATE or name.startswith(fields.CHUNKS) for name in names)


class _Work(NamedTuple):
    document: Document
    names: list[str]
    extraction: ExtractionRules
    template: Template


def _derive(works: list[_Work]) -> list[dict[str, Any] | str]:
    """For a worker process: the fields of each, or why they cannot be read."""
    results: list[dict[str, Any] | str] = []
    for document, names, extraction, shared in works:
        try:
            results.append(fields.work_out(copy(document), names, extraction, shared))  # so no tree outlives its turn
        except (CrawldError, FetchError) as error:
            results.append(str(error))
        except Exception as error:  # of a library, over one odd page
            results.append(f"{type(error).__name__}: {error}")
    return results


def _in_a_worker(works: list[_Work]) -> list[dict[str, Any] | str]:
    try:
        return FOR_CONTENT.run("export", _derive, works) if works else []
    except FetchError as error:
        if len(works) > 1:  # which of them has ended it?
            return [result for work in works for result in _in_a_worker([work])]
        is_document = documents.may_be_one(works[0].document.content_type)
        return [{fields.PROBLEM: fields.problem_after(error)} if is_document else str(error)]


class Deriver:
    """Owns the templates of the sites that it has met. It is for one snapshot."""

    def __init__(self, store: Reader, extractions: Mapping[str, ExtractionRules]) -> None:
        """`extractions` has each job's, by its name."""
        self._store = store
        self._extractions = extractions
        self._templates: LRU[int, Template] = LRU(2000)

    def over(self, items: Iterable[Item], names: Collection[str]) -> Iterator[Item]:
        """Each with its `derived`, or with its `failure`."""
        pending: deque[tuple[list[Item], list[Item], Future[list[Any]]]] = deque()
        with ThreadPoolExecutor(CORES, "deriving") as threads:
            for batch in _batches(items):
                to_do = [(item, work) for item in batch if (work := self._work_for(item, names))]
                if not to_do and not pending:
                    yield from self._finished(batch, [], [], names)
                    continue
                future = threads.submit(_in_a_worker, [work for _, work in to_do])
                pending.append((batch, [item for item, _ in to_do], future))
                while len(pending) > 2 * CORES:
                    batch, sent, future = pending.popleft()
                    yield from self._finished(batch, sent, future.result(), names)
            for batch, sent, future in pending:
                yield from self._finished(batch, sent, future.result(), names)

    def one(self, item: Item, names: Collection[str]) -> dict[str, Any]:
        """Raises UnreadablePageError."""
        [item] = self.over([item], names)
        if item.failure:
            raise item.failure
        return item.derived

    def _work_for(self, item: Item, names: Collection[str]) -> _Work | None:
        if (response := item.response) is None:
            return None
        extraction = self._extractions[item.job.name]
        try:
            if response.body is None:
                item.derived = msgspec.json.decode(response.fields or "{}")
                return None
            if not (wanted := _wanted(item, names, extraction)):
                return None
            document = Document(item.row.url, item.body or b"", response.content_type, response.encoding)
        except UnreadablePageError as error:
            item.failure = error
            return None
        is_compared = response.content_type in media.HTML_TYPES and needs_template(names)
        return _Work(document, wanted, extraction, self._template(item) if is_compared else Template())

    def _finished(self, batch: list[Item], sent: list[Item], results: list[Any], names: Collection[str]) -> list[Item]:
        for item, result in zip(sent, results, strict=True):
            if isinstance(result, str):
                item.failure = UnreadablePageError(f"the fields of {item.row.url} cannot be read: {result}")
            else:
                item.derived = result
        for item in batch:
            if item.response and "summary" in names and "summary" not in self._extractions[item.job.name].extract:
                description = item.response.description
                is_own = description and description not in self._template(item).descriptions
                if is_own or fields.OPENING in item.derived:  # otherwise it was never kept, which is not the same
                    item.derived["summary"] = description if is_own else item.derived[fields.OPENING]
        return batch

    def _template(self, item: Item) -> Template:
        return self.template(item.job, item.row.site)

    def template(self, job: Job, site: int) -> Template:
        if (known := self._templates.get(site)) is None:
            others = with_copies(self._store, job, self._store.some_pages(site, template.SAMPLE))
            pages = [
                (each, copy) for each in others if (copy := each.response) and copy.content_type in media.HTML_TYPES
            ]
            key = tuple((each.row.url, copy.digest, copy.encoding, copy.body) for each, copy in pages)
            if (known := _LEARNT.get(key)) is None:
                known = self._learn(pages)
                _LEARNT.update({key: known} if len(pages) >= template.FEWEST_PAGES else {})
            self._templates[site] = known
        return known

    def _learn(self, pages: list[tuple[Item, Response]]) -> Template:
        descriptions = template.shared_descriptions((response.title, response.description) for _, response in pages)
        bodies = {}
        for each, response in pages if len(pages) >= template.FEWEST_PAGES else ():
            with suppress(UnreadablePageError):
                if response.size <= _LARGEST_SAMPLED and each.body:
                    page = Document(each.row.url, each.body, "text/html", response.encoding)
                    bodies[response.title, response.size >> 8] = page  # duplicates count once
        with suppress(FetchError):
            if len(bodies) >= template.FEWEST_PAGES:
                learnt = FOR_CONTENT.run("template", learning.template_of, list(bodies.values()))
                return learnt._replace(descriptions=descriptions)
        return Template(descriptions=descriptions)


def text_of(store: Reader, job: Job, row: Url, response: Response) -> str | None:
    """Of one version of a page. Raises UnreadablePageError."""
    return Deriver(store, {job.name: ExtractionRules()}).one(Item(store, job, row, response), ["text"]).get("text")


def _wanted(item: Item, names: Collection[str], extraction: ExtractionRules) -> list[str]:
    """What must be worked out from its body."""
    assert item.response
    kind = item.response.content_type
    if item.response.problem or not (item.response.encoding or documents.may_be_one(kind)):
        return []
    wanted = [fields.OPENING if name == "summary" and name not in extraction.extract else name for name in names]
    wanted = [
        name
        for name in wanted
        if not name.startswith(fields.ITEMS) or name.removeprefix(fields.ITEMS) in extraction.items
    ]
    # A file that was stored before crawld could read it has no title yet.
    may_lack_title = item.response.title is None and (documents.is_prose(kind) or documents.is_known(kind))
    wanted = [name for name in wanted if name != fields.TITLE or may_lack_title]
    return [*wanted, fields.PROBLEM] if wanted and not item.response.encoding else wanted


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += item.response.size if item.response else 0
        if len(batch) >= _BATCH or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
