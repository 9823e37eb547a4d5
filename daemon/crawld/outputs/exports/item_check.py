"""Watches an export of items for signs that its table is not the site's list."""

from collections.abc import Iterable, Iterator
from typing import Any

from crawld.model.records import HAD_ITEMS, HAS_ITEMS, IS_DATA, UNLINKED, Url
from crawld.model.times import counted
from crawld.outputs import lookup
from crawld.outputs.exports.items import Item
from crawld.rules import paging

_BATCH = 200


def former_pages_last(batches: Iterable[list[Url]]) -> Iterator[list[Url]]:
    """So that an item counts for the page that has it today."""
    former: list[Url] = []
    for rows in batches:
        former += filter(paging.is_a_former_page, rows)
        yield [row for row in rows if not paging.is_a_former_page(row)]
    yield from (former[start : start + _BATCH] for start in range(0, len(former), _BATCH))


class ItemCheck:
    def __init__(self, name: str, fields: list[str], *, is_unique: bool) -> None:
        self._name = name
        self._is_unique = is_unique
        self._empty_fields = dict.fromkeys(fields)
        self._lists: set[int] = set()
        self._items: set[int] = set()
        self._pages = self._repeating = self._stale = self._emptied = 0

    def taken(self, page: Item, entries: list[dict[str, Any]], key: str | None) -> list[dict[str, Any]]:
        """Those that are to be written. Pages of a list may pass for duplicates, so only equal items make a repeat."""
        self._pages += 1
        row = page.row
        if row.outcome == "redirect" and row.traits & UNLINKED:  # as a page past the end of a list may
            return []
        if not entries:
            self._emptied += row.traits & (HAD_ITEMS | HAS_ITEMS | UNLINKED | IS_DATA) == HAD_ITEMS
            return []
        novel = self._novel(page, entries, key)
        if self._is_unique:
            entries = novel
        else:
            self._repeating += len(novel) < len(entries)
        if not entries:
            return []
        self._stale += lookup.is_stale(page.job, page.row)
        for name in [*self._empty_fields]:
            if any(entry.get(name) not in (None, []) for entry in entries):
                del self._empty_fields[name]
        return entries

    def _novel(self, page: Item, entries: list[dict[str, Any]], key: str | None) -> list[dict[str, Any]]:
        """Two items without a key may well be equal, so only those of a former page are held against all others."""
        whole = hash(repr((page.job.id, entries)))
        is_former = paging.is_a_former_page(page.row)
        is_a_repeat = not is_former and whole in self._lists
        self._lists.add(whole)
        novel, marks = [], set()
        for entry in entries:
            identity = entry.get(key) if key else None
            mark = hash(repr((page.job.id, identity or entry)))
            is_known = mark in self._items or bool(identity and mark in marks)
            if not (is_a_repeat or (is_known and (identity or is_former))):
                novel.append(entry)
            marks.add(mark)
        self._items |= marks
        return novel

    def warnings(self) -> list[str]:
        if not self._lists:
            return [f"`each` of the items {self._name} matches nothing in these pages"] if self._pages else []
        warnings = [f"The field {name} is empty in every item" for name in self._empty_fields]
        if self._emptied:
            warnings.append(
                f"There are no items any more in {counted(self._emptied, 'page')}; `crawld status` has more"
            )
        if self._repeating:
            warnings.append(
                f"The items of {counted(self._repeating, 'page')} repeat those of another; --unique leaves them out"
            )
        if self._stale:
            warnings.append(
                f"The items of {counted(self._stale, 'page')} are from an earlier run, so where a list has shifted, "
                "some may be missing or there twice. The field stale marks them"
            )
        return warnings
