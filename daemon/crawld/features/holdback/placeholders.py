"""Remembers a placeholder page that is accepted, so that it counts as a 404 from then on."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from crawld.content import missing, outline, placeholders
from crawld.content.document import Document
from crawld.content.outline import Outline
from crawld.engine.recording.ledger import Ledger
from crawld.engine.runs.chores import ALONE, Steps
from crawld.model.lifecycles import UrlStep
from crawld.model.records import Doubt, Url
from crawld.model.tasks import Body, FetchError
from crawld.rules import holding, own_text

_SAMPLES = 3
_SAMPLES_OF_THE_TEMPLATE = 9
_CANDIDATES = 50
_STEP = 50
_LARGEST_SAMPLE = 1 << 20  # the engine's own thread parses them
_MOST_KNOWN = 20


def learn(ledger: Ledger, pages: Sequence[tuple[Url, Doubt]]) -> bool:
    """From pages that have turned into it. Returns whether it is known now."""
    job, sites = ledger.job, {row.site for row, _ in pages}
    if not job.settings.soft_404:
        return False
    samples = list(islice(_outlines(ledger, ((row, doubt.answer) for row, doubt in pages)), _SAMPLES))
    site = min(sites) if len(sites) == 1 else 0
    known = placeholders.of_site(job.record.placeholders, site)
    if samples and all(placeholders.shown_by(sample, known) for sample in samples):
        return True
    if len(samples) < _SAMPLES or len({doubt.former for _, doubt in pages}) < holding.FEWEST:
        return False
    # The template may have changed since the lost pages' own copies were stored.
    good_pages = list(islice(_outlines(ledger, ((row, row.version) for row, _ in pages)), _SAMPLES))
    confirmed = _good_pages(ledger, min(sites))
    good_pages += islice((page for page in confirmed if not placeholders.is_like(page, samples)), _SAMPLES)
    placeholder = placeholders.described(site, samples, good_pages)
    if not all(placeholders.shown_by(sample, [placeholder]) for sample in samples):
        return False  # its pages would come back as new ones
    job.record.placeholders = [*job.record.placeholders, placeholder][-_MOST_KNOWN:]
    return True


def find_in_new_template(ledger: Ledger) -> Steps[Ledger]:
    """The workers miss a placeholder in the night when its site's template changes. The run's end shows that."""
    after, refreshed = 0, set[int]()
    sites = {each["site"] for each in ledger.job.record.placeholders} if ledger.job.settings.soft_404 else set()
    while sites and (found := ledger.tx.doubts_after(ledger.job.id, after, _STEP)):
        wanted = [doubt.url for doubt in found if doubt.site in sites and _may_be_one(doubt)]
        for row in ledger.load(wanted).values():
            if row.site not in refreshed:
                _refresh_template(ledger, row.site)
                refreshed.add(row.site)
            _count_as_missing_if_known(ledger, row)
        after = found[-1].url
        ledger = yield ALONE
    return ledger


def _may_be_one(doubt: Doubt) -> bool:
    return doubt.is_fresh and (doubt.kind == "newcomer" or (doubt.crowd or 0) >= own_text.BARE)


def _refresh_template(ledger: Ledger, site: int) -> None:
    record, good_pages = ledger.job.record, list(islice(_good_pages(ledger, site), _SAMPLES_OF_THE_TEMPLATE))
    record.placeholders = [
        placeholders.in_template_of(each, good_pages) if each["site"] == site else each for each in record.placeholders
    ]


def _count_as_missing_if_known(ledger: Ledger, row: Url) -> None:
    doubt = ledger.doubt_of(row)
    page = next(_outlines(ledger, [(row, doubt.answer)]), None) if doubt and row.outcome == "undecided" else None
    if page is None or not placeholders.shown_by(page, placeholders.for_url(ledger.job.record.placeholders, row)):
        return
    if row.version:
        ledger.doubt(row, "missing")
        row.misses += 1
    else:
        ledger.end_doubt(row)
    is_still_gone = row.misses and not row.version
    ledger.settle(row, UrlStep.VANISH if is_still_gone else UrlStep.FAIL, missing.PLACEHOLDER)


def _good_pages(ledger: Ledger, site: int) -> Iterator[Outline]:
    """As they were in this run."""
    for row in ledger.tx.some_pages(site, _CANDIDATES):
        doubt = ledger.doubt_of(row)
        if doubt and doubt.crowd == own_text.EDITED:
            yield from _outlines(ledger, [(row, doubt.answer)])
        elif row.outcome == "ok":
            yield from _outlines(ledger, [(row, row.version)])


def _outlines(ledger: Ledger, answers: Iterable[tuple[Url, int | None]]) -> Iterator[Outline]:
    """Of those that can be read."""
    for row, seq in answers:
        answer = ledger.answer(seq)
        if answer and answer.encoding and answer.size <= _LARGEST_SAMPLE and (packed := ledger.tx.packed_body(answer)):
            with suppress(ValueError, FetchError):
                yield outline.of(Document.stored(row.url, Body(packed, answer.content_type or "", answer.encoding)))
