"""Watches an export of items for signs that its table is not the site's list."""

from typing import Any

from crawld.model.records import HAD_ITEMS, HAS_ITEMS
from crawld.model.times import counted
from crawld.outputs import lookup
from crawld.outputs.exports.items import Item


class ItemCheck:
    def __init__(self, name: str, fields: list[str], *, is_unique: bool) -> None:
        self._name = name
        self._is_unique = is_unique
        self._empty_fields = dict.fromkeys(fields)
        self._lists: set[int] = set()
        self._pages = self._repeating = self._stale = self._emptied = 0

    def taken(self, page: Item, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Those that are to be written. Pages of a list may pass for twins, so only equal items make a repeat."""
        self._pages += 1
        if not entries:
            self._emptied += page.row.traits & (HAD_ITEMS | HAS_ITEMS) == HAD_ITEMS
            return []
        if (mark := hash(repr((page.job.id, entries)))) in self._lists:
            if self._is_unique:
                return []
            self._repeating += 1
        self._lists.add(mark)
        self._stale += lookup.is_stale(page.job, page.row)
        for name in [*self._empty_fields]:
            if any(entry.get(name) not in (None, []) for entry in entries):
                del self._empty_fields[name]
        return entries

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
