"""Holds a job's pages against what an index has of them."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from crawld.exceptions import UnreadablePageError
from crawld.model.records import Job, Url
from crawld.outputs import lookup
from crawld.outputs.exports import columns
from crawld.outputs.exports.items import with_copies
from crawld.outputs.sync.engine import DIGEST, KEYS, OWNER, PAGE, SearchEngine
from crawld.outputs.updates.documents import Builder, Document, Shape
from crawld.store.reader import Reader

_PAGES_A_QUERY = 200


class Difference(NamedTuple):
    """Of one page."""

    row: Url
    wanted: list[Document]  # all that it should have, as they are written
    held: dict[str, Document]  # by their ids
    problem: str | None = None  # why it cannot be read

    def outdated(self, *, by_content: bool = False) -> list[Document]:
        def differs(document: Document) -> bool:
            held = self.held.get(document["id"], {})
            return any(held.get(name) != document[name] for name in (document if by_content else [DIGEST]))

        return list(filter(differs, self.wanted))

    @property
    def surplus(self) -> list[str]:
        return [] if self.problem else list(self.held.keys() - {each["id"] for each in self.wanted})


def owner_of(store: Reader, job: Job) -> str:
    """It outlasts a backup, a migration and a new name."""
    return hashlib.sha256(f"{store.meta('lineage') or store.meta('id')} {job.key}".encode()).hexdigest()[:16]


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:32]


class Comparison:
    """For one snapshot of the store."""

    def __init__(self, store: Reader, job: Job, rules: Mapping[str, Any], engine: SearchEngine) -> None:
        self._store, self._job, self._engine = store, job, engine
        self.shape = Shape(engine.target.fields, engine.target.rows == "chunks")
        self.fields = self.shape.names(rules["extract"])
        self.owner = owner_of(store, job)
        self.builder = Builder(store, job, rules, self.shape)

    def of(self, rows: Sequence[Url], *, with_content: bool = False) -> Iterator[Difference]:
        """Each as it is now. A URL that is no page should have no documents."""
        asked = list(dict.fromkeys([*KEYS, OWNER, *self.fields])) if with_content else list(KEYS)
        batches = [rows[start : start + _PAGES_A_QUERY] for start in range(0, len(rows), _PAGES_A_QUERY)]
        pages = ([msgspec.structs.replace(row, version=None) if row.asset else row for row in each] for each in batches)
        built = self.builder.over(item for each in pages for item in with_copies(self._store, self._job, each))
        for batch in batches:
            held: dict[str, dict[str, Document]] = {columns.page_id(self._job, row.url): {} for row in batch}
            for document in self._engine.held(self.owner, held.keys(), asked):
                held[document[PAGE]][document["id"]] = document
            for item, documents in itertools.islice(built, len(batch)):
                page = columns.page_id(self._job, item.row.url)
                if isinstance(documents, UnreadablePageError):
                    yield Difference(item.row, [], held[page], str(documents))
                else:
                    stamped = ({"id": key, **each, OWNER: self.owner, PAGE: page} for key, each in documents.items())
                    yield Difference(item.row, [each | {DIGEST: digest(each)} for each in stamped], held[page])

    def strays(self, documents: Iterable[Document]) -> Iterator[Document]:
        """Those among the job's own whose page it does not have."""
        for each in documents:
            row = lookup.row_of(self._store, self._job, each["url"]) if "://" in str(each.get("url")) else None
            if not (row and row.is_page and each[PAGE] == columns.page_id(self._job, row.url)):
                yield each
