"""A page as a processor gets it. Fields beyond the usual ones are worked out when the function asks for them."""

from typing import Any

from crawld.engine.jobs.credentials import extraction_of
from crawld.exceptions import NotFoundError, did_you_mean
from crawld.extract import documents, fields
from crawld.outputs import lookup
from crawld.outputs.exports import columns
from crawld.outputs.exports.derived_fields import Deriver
from crawld.outputs.exports.items import Item
from crawld.settings.schema import DaemonSettings
from crawld.store.reader import Reader


class ProcessorPage(dict[str, Any]):
    """It holds the place of the store and no connection, so that it works in another process too."""

    location: DaemonSettings
    origin: tuple[str, int]  # its job and its seq

    def __missing__(self, name: str) -> Any:
        job_name, seq = self.origin
        with Reader.open(self.location) as store, store.snapshot():
            [job] = lookup.jobs(store, job_name, deleted_too=True)
            kinds = extraction_of(job.settings).items
            known = [*(each for each in columns.ALL if each != columns.DUPLICATE_OF), *kinds]
            if name not in known:
                raise KeyError(f"a page has no field {name!r}{did_you_mean(str(name), known)}")
            if (response := store.response(seq)) is None or (row := store.url(response.url)) is None:
                raise NotFoundError("the page has been purged")
            source = fields.ITEMS + name if name in kinds else name
            fields.require_libraries([source])
            columns.require_available([job], [source])
            self[name] = _values(Item(store, job, row, response), [source])[source]
        return self[name]

    def __reduce__(self) -> tuple[Any, ...]:
        """A function may keep its page, and the place of the store may hold a password."""
        return dict, (dict(self),)

    def get(self, name: str, default: Any = None, /) -> Any:
        try:
            return self[name]
        except KeyError:
            return default


class InTransit(dict[str, Any]):
    """It arrives in another process as the whole page."""

    def __init__(self, page: ProcessorPage) -> None:
        self._page = page

    def __reduce__(self) -> tuple[Any, ...]:
        return _made, (dict(self._page), self._page.location, self._page.origin)


def _made(values: dict[str, Any], location: DaemonSettings, origin: tuple[str, int]) -> ProcessorPage:
    page = ProcessorPage(values)
    page.location, page.origin = location, origin
    return page


def _values(item: Item, names: list[str]) -> dict[str, Any]:
    assert item.response
    extraction = extraction_of(item.job.settings)
    is_unreadable = documents.lacks_reader(item.response.content_type, item.body or b"")  # it still gets the bytes
    derived = [] if is_unreadable else columns.to_derive(names, [extraction])
    Deriver(item.store, {item.job.name: extraction}).one(item, derived)
    return {name: columns.value(item, name, extraction) for name in names}


def of(item: Item, seq: int, change: str, location: DaemonSettings) -> ProcessorPage:
    """Raises UnreadablePageError or FetchError."""
    names = [*columns.USUAL, "html", "text", "links", *extraction_of(item.job.settings).extract]
    own = {"body": item.body, "seq": seq, "change": change}
    return _made(_values(item, names) | own, location, (item.job.name, seq))
