"""Finds the pages whose items are missing from a job's tables, at the end of a run."""

from collections.abc import Iterator
from functools import cached_property

from crawld.model.findings import Found, finding
from crawld.model.records import HAD_ITEMS, HAS_ITEMS, IS_DATA, JUST_LOST_ITEMS, NO_JSON_LINKS, UNLINKED, Url
from crawld.model.times import counted
from crawld.rules import paging
from crawld.store.reader import Reader

_MOST_REMEMBERED = 100_000


class ItemStats:
    """Owns the counts of one run's items. It only reads.

    A hole in a list is a fault. Any other page that loses its items may have run empty for good.
    """

    def __init__(self, store: Reader, each_bits: int) -> None:
        self._store = store
        self._each_bits = each_bits
        self._having = 0
        self._last_pages: dict[str, int] = {}  # of each list: the highest number of a page with items
        self._lacking: list[Url] = []

    def add(self, row: Url, *, is_dead_link: bool) -> None:
        place = paging.place_of(row.url)
        if row.outcome == "ok" and row.traits & HAS_ITEMS:
            self._having += 1
            if place.number and len(self._last_pages) < _MOST_REMEMBERED:
                self._last_pages[place.listing] = max(place.number, self._last_pages.get(place.listing, 0))
            return
        # Other failures have warnings of their own, and a list that has become shorter no longer links to its end.
        is_answered = row.outcome in ("ok", "gone") or is_dead_link or (row.outcome == "redirect" and row.is_page)
        is_expected = row.traits & HAD_ITEMS or (place.is_further and self._follows_items(row, place))
        if is_answered and is_expected and not row.traits & UNLINKED and len(self._lacking) < _MOST_REMEMBERED:
            self._lacking.append(row)

    def _follows_items(self, row: Url, place: paging.Place) -> bool:
        before = self._store.url(row.referrer)
        return bool(before and before.traits & HAS_ITEMS and paging.place_of(before.url).listing == place.listing)

    def _is_a_hole(self, row: Url) -> bool:
        place = paging.place_of(row.url)
        if row.outcome == "redirect":  # its old rows are still in the table
            return True
        if place.number < self._last_pages.get(place.listing, 0):
            return True
        return place.is_further and (row.outcome != "ok" or self._is_an_error_page(row))

    def _is_an_error_page(self, row: Url) -> bool:
        """Under a good status. The true end of a list still has the site's links, or the API's fields."""
        if row.traits & IS_DATA:
            return bool(row.traits & NO_JSON_LINKS) and not self._says_it_is_empty(row)
        copy = self._store.response(row.version)
        return copy is not None and not copy.links

    def _says_it_is_empty(self, row: Url) -> bool:
        return row.outcome == "ok" and bool(row.traits & IS_DATA and (row.matched or 0) & self._each_bits)

    @cached_property
    def _sorted(self) -> tuple[list[str], list[str]]:
        """The URLs that call for a warning, and those that have been empty since an earlier visit."""
        urgent: list[str] = []
        known: list[str] = []
        for row in self._lacking:
            if self._is_a_hole(row):
                urgent.append(row.url)
            elif row.traits & HAD_ITEMS and not self._says_it_is_empty(row):
                is_news = row.traits & JUST_LOST_ITEMS if row.outcome == "ok" else row.misses == 1
                (urgent if is_news else known).append(row.url)
        return urgent, known

    def findings(self) -> Iterator[Found]:
        urgent, known = self._sorted
        count = len(urgent) + len(known)
        is_over_a_third = 2 * count > self._having
        if count:
            advice = (
                f"Items are missing from {counted(count, 'page')} that should have some. Look at what the "
                "site has there. If its markup has changed, fix `items`. If it had a fault, recrawl when that is over."
            )
            yield bool(urgent) or is_over_a_third, finding("items_missing", count, [*urgent, *known], advice)
