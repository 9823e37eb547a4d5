"""Measures how much of its own text each changed page has left, before the run's losses are counted."""

from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

from crawld.content import packing
from crawld.engine.recording.ledger import Ledger
from crawld.engine.runs.chores import ALONE, Steps
from crawld.model.records import Doubt
from crawld.model.tasks import Overlap
from crawld.rules import own_text
from crawld.store.reader import Reader

T = TypeVar("T")
_STEP = 200
_SMALLEST_STEP = 50  # a few pages by themselves would not show the template


def measure(ledger: Ledger) -> Steps[Ledger]:
    """Gives each replaced page its `crowd`. A site's are written together, so a restart comes to the same ones."""
    replaced = ledger.tx.replaced_pages(ledger.job.id)
    unmeasured = {url for _, url, crowd in replaced if crowd is None}
    by_site = [[url for _, url, _ in pages] for _, pages in groupby(replaced, key=itemgetter(0))]
    alone_on_their_sites = [pages[0] for pages in by_site if len(pages) == 1]  # as in a list
    for pages in (alone_on_their_sites, *(pages for pages in by_site if len(pages) > 1)):
        if unmeasured.isdisjoint(pages):
            continue
        judge = own_text.Judge(is_one_site=pages is not alone_on_their_sites)
        crowds = dict.fromkeys(pages, own_text.EDITED)
        remaining = []
        for step in _steps(pages):
            verdicts = _judged(ledger.tx, step, judge.have_kept_most)
            remaining += [url for url, is_edited in verdicts.items() if not is_edited]
            ledger = yield ALONE
        for step in _steps(remaining):
            crowds |= _judged(ledger.tx, step, judge.crowds)
            ledger = yield ALONE
        crowds = {url: crowd for url, crowd in crowds.items() if url in unmeasured}
        ledger.tx.note_crowds(crowds)
        # One that was held may have a text of its own again.
        ledger.tx.release_doubts(url for url, crowd in crowds.items() if crowd < own_text.BARE)
    return (yield ALONE)


def _steps(pages: list[int]) -> Iterator[list[int]]:
    while pages:
        size = _STEP if len(pages) >= _STEP + _SMALLEST_STEP else len(pages)
        yield pages[:size]
        pages = pages[size:]


def _judged(store: Reader, urls: list[int], judge: Callable[[list[Overlap]], list[T]]) -> dict[int, T]:
    overlaps = {doubt.url: _overlap_of(doubt) for doubt in store.doubts(urls)}
    return dict(zip(overlaps, judge(list(overlaps.values())), strict=True))


def _overlap_of(doubt: Doubt) -> Overlap:
    try:
        return packing.unpack_overlap(doubt.overlap or b"")
    except ValueError:  # it is damaged, so nothing shows that the page has kept its text
        return Overlap(doubt.likeness, doubt.former)
