"""Measures how much of its own text each changed page has left, before the run's losses are counted."""

from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.background import EXCLUSIVE, Steps
from crawld.model.records import PendingChange
from crawld.model.tasks import Overlap
from crawld.parse import compression
from crawld.rules import own_text
from crawld.store.reader import Reader

T = TypeVar("T")
_STEP = 200
_SMALLEST_STEP = 50  # a few pages by themselves would not show the template


def measure(writer: JobWriter) -> Steps[JobWriter]:
    """Gives each replaced page its `loss_group`. A site's are written together, so a restart comes to the same ones."""
    replaced = writer.tx.replaced_pages(writer.job.id)
    unmeasured = {url for _, url, loss_group in replaced if loss_group is None}
    by_site = [[url for _, url, _ in pages] for _, pages in groupby(replaced, key=itemgetter(0))]
    alone_on_their_sites = [pages[0] for pages in by_site if len(pages) == 1]  # as in a list
    for pages in (alone_on_their_sites, *(pages for pages in by_site if len(pages) > 1)):
        if unmeasured.isdisjoint(pages):
            continue
        meter = own_text.TextMeter(is_one_site=pages is not alone_on_their_sites)
        loss_groups = dict.fromkeys(pages, own_text.EDITED)
        remaining = []
        for step in _steps(pages):
            verdicts = _measured(writer.tx, step, meter.have_kept_most)
            remaining += [url for url, is_edited in verdicts.items() if not is_edited]
            writer = yield EXCLUSIVE
        for step in _steps(remaining):
            loss_groups |= _measured(writer.tx, step, meter.loss_groups)
            writer = yield EXCLUSIVE
        loss_groups = {url: loss_group for url, loss_group in loss_groups.items() if url in unmeasured}
        writer.tx.note_loss_groups(loss_groups)
        # One that was held may have a text of its own again.
        writer.tx.release_pending_changes(url for url, loss_group in loss_groups.items() if loss_group < own_text.BARE)
    return (yield EXCLUSIVE)


def _steps(pages: list[int]) -> Iterator[list[int]]:
    while pages:
        size = _STEP if len(pages) >= _STEP + _SMALLEST_STEP else len(pages)
        yield pages[:size]
        pages = pages[size:]


def _measured(store: Reader, urls: list[int], meter: Callable[[list[Overlap]], list[T]]) -> dict[int, T]:
    overlaps = {pending.url: _overlap_of(pending) for pending in store.pending_changes(urls)}
    return dict(zip(overlaps, meter(list(overlaps.values())), strict=True))


def _overlap_of(pending: PendingChange) -> Overlap:
    try:
        return compression.unpack_overlap(pending.overlap or b"")
    except ValueError:  # it is damaged, so nothing shows that the page has kept its text
        return Overlap(pending.similarity_hash, pending.former)
