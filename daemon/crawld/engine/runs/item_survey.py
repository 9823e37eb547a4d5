"""Finds the pages whose items are missing from a job's tables, at the end of a run."""

import re
from collections.abc import Iterator
from contextlib import suppress

from crawld.content import packing
from crawld.model.findings import EXAMPLES, finding
from crawld.model.records import HAD_ITEMS, HAS_ITEMS, IS_DATA, JUST_LOST_ITEMS, NO_JSON_LINKS, Finding, Url
from crawld.model.times import counted
from crawld.store.reader import Reader

_NUMBERS_AND_QUERY = re.compile(r"\d+|\?.*")


class ItemSurvey:
    """Owns the counts of one survey. It only reads."""

    def __init__(self, store: Reader) -> None:
        self._store = store
        self._having = 0
        self._lacking = 0
        self._news: list[str] = []  # these two are examples of those that lack them
        self._known: list[str] = []

    def add(self, row: Url) -> None:
        if row.outcome == "gone":
            # A list that has become shorter no longer links to its last page.
            if row.traits & HAS_ITEMS and self._is_still_linked(row):
                self._note_lack(row, is_news=row.misses <= 1)
        elif row.traits & HAS_ITEMS:
            self._having += 1
        elif row.outcome == "ok" and self._cuts_a_list_short(row):
            self._note_lack(row, is_news=True)
        elif row.outcome == "ok" and row.traits & HAD_ITEMS:
            self._note_lack(row, is_news=bool(row.traits & JUST_LOST_ITEMS))

    def _note_lack(self, row: Url, *, is_news: bool) -> None:
        self._lacking += 1
        examples = self._news if is_news else self._known
        if len(examples) < EXAMPLES:
            examples.append(row.url)

    def _is_still_linked(self, row: Url) -> bool:
        referrer = self._store.url(row.referrer)
        if referrer and (copy := self._store.answer(referrer.version)):
            with suppress(ValueError):  # damaged
                return row.url in packing.unpack_links(copy.links)
        return False

    def _cuts_a_list_short(self, row: Url) -> bool:
        """Whether it is the next page of an API's list, with neither items nor links: an error under a good status."""
        if not (row.traits & IS_DATA and row.traits & NO_JSON_LINKS):
            return False
        before = self._store.url(row.referrer)
        if before is None or before.site != row.site or not before.traits & HAS_ITEMS:
            return False
        return _NUMBERS_AND_QUERY.sub("", before.url) == _NUMBERS_AND_QUERY.sub("", row.url)

    def findings(self, *, serious: bool) -> Iterator[Finding]:
        """Lists do run empty, so a few that stay so are a warning only once."""
        is_over_a_third = 2 * self._lacking > self._having
        if self._lacking and serious == (bool(self._news) or is_over_a_third):
            advice = (
                f"Items are missing from {counted(self._lacking, 'page')} that should have some. Look at what the "
                "site has there. If its markup has changed, mend `each`. If it had a fault, recrawl when that is over."
            )
            yield finding("items_missing", self._lacking, [*self._news, *self._known], advice)
