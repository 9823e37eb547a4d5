"""The documents that a page gives an index: itself, or its chunks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from crawld.engine.jobs.credentials import extraction_of
from crawld.exceptions import UnreadablePageError, UsageError, did_you_mean
from crawld.extract import fields
from crawld.extract.content.template import Template
from crawld.model.records import Job
from crawld.outputs.exports import chunks, columns
from crawld.outputs.exports.derived_fields import Deriver, needs_template
from crawld.outputs.exports.items import Item
from crawld.settings.schema import BODY_FIELDS
from crawld.store.reader import Reader

Document = dict[str, Any]
Documents = dict[str, Document]  # of one page, by their ids

_USUAL = ("url", "title", "description", "main_text")
_TAKEN = ("id", "op")
# The others change without an entry in the log.
_OF_A_VERSION = (
    *("id", "job", "url", "status", "title", "description", "content_type", "encoding", "html", "size"),
    *("rendered", "canonical", *BODY_FIELDS),
)


class Shape(NamedTuple):
    """What the user has asked for."""

    fields: Sequence[str] = ()
    of_chunks: bool = False

    def names(self, extract: Iterable[str]) -> list[str]:
        usual = chunks.USUAL if self.of_chunks else (*_USUAL, *extract)
        return [name for name in dict.fromkeys(["url", *(self.fields or usual)]) if name not in _TAKEN]

    def require_possible(self, jobs: Sequence[Job], rules: Iterable[Mapping[str, Any]]) -> None:
        """Raises UsageError."""
        own = [name for each in rules for name in each.get("extract", {})]
        known = [*_OF_A_VERSION, *own, *(chunks.OWN if self.of_chunks else ())]
        for name in self.fields:
            if name in _TAKEN and name in own:
                raise UsageError(f"each update has its own {name}; give that field of extract another name")
            if name not in known and name in columns.ALL:
                raise UsageError(f"the field {name} changes while its page does not, so updates cannot carry it")
            if name not in known:
                raise UsageError(f"there is no field {name!r}{did_you_mean(name, known) or ': ' + ', '.join(known)}")
        if self.of_chunks:
            chunks.require_possible(jobs)
        of_pages = [name for name in self.names(()) if name not in (*own, *(chunks.OWN if self.of_chunks else ()))]
        fields.require_libraries(of_pages)
        columns.require_available(jobs, of_pages)


class Builder:
    """Makes the documents of one job, by one set of rules and with the templates that its reader shows."""

    def __init__(self, store: Reader, job: Job, rules: Mapping[str, Any], shape: Shape) -> None:
        self._job = replace(job, name=rules["name"], first_name=job.key)
        self._extraction = extraction_of(rules)
        self._names = shape.names(self._extraction.extract)
        self._chunks = chunks.field_for(rules) if shape.of_chunks else None
        self._of_pages = [name for name in self._names if not (shape.of_chunks and name in chunks.OWN)]
        self._to_derive = [*columns.to_derive(self._of_pages, [self._extraction]), *filter(None, [self._chunks])]
        self._deriver = Deriver(store, {self._job.name: self._extraction})
        self.needs_templates = needs_template(self._to_derive)

    def template(self, site: int) -> Template:
        return self._deriver.template(self._job, site) if self.needs_templates else Template()

    def over(self, items: Iterable[Item]) -> Iterator[tuple[Item, Documents | UnreadablePageError]]:
        """In their order. An item without a copy has none."""
        own = (Item(item.store, self._job, item.row, item.response) for item in items)
        for item in self._deriver.over(own, self._to_derive):
            try:
                yield item, self._documents(item)
            except UnreadablePageError as error:
                yield item, error

    def _documents(self, item: Item) -> Documents:
        item.require_intact()
        if item.response is None:
            return {}
        values = {name: columns.value(item, name, self._extraction) for name in self._of_pages}
        if self._chunks is None:
            return {columns.page_id(item.job, item.row.url): values}
        return {
            chunk["id"]: {name: values[name] if name in values else chunk[name] for name in self._names}
            for chunk in chunks.of(item, self._chunks)
        }
