"""Remembers a placeholder page that is accepted, so that it counts as a 404 from then on."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from crawld.compare import outline, placeholders
from crawld.compare.outline import Outline
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.background import EXCLUSIVE, Steps
from crawld.model.lifecycles import UrlStep
from crawld.model.records import PendingChange, Url
from crawld.model.tasks import Body, FetchError
from crawld.parse import not_found
from crawld.parse.document import Document
from crawld.rules import holds, own_text

_SAMPLES = 3
_SAMPLES_OF_THE_TEMPLATE = 9
_CANDIDATES = 50
_STEP = 50
_LARGEST_SAMPLE = 1 << 20  # the engine's own thread parses them
_MOST_KNOWN = 20


def learn(writer: JobWriter, pages: Sequence[tuple[Url, PendingChange]]) -> bool:
    """From pages that have turned into it. Returns whether it is known now."""
    job, sites = writer.job, {row.site for row, _ in pages}
    if not job.settings.soft_404:
        return False
    samples = list(islice(_outlines(writer, ((row, pending.response) for row, pending in pages)), _SAMPLES))
    site = min(sites) if len(sites) == 1 else 0
    known = placeholders.of_site(job.record.placeholders, site)
    if samples and all(placeholders.shown_by(sample, known) for sample in samples):
        return True
    if len(samples) < _SAMPLES or len({pending.former for _, pending in pages}) < holds.FEWEST:
        return False
    # The template may have changed since the lost pages' own copies were stored.
    good_pages = list(islice(_outlines(writer, ((row, row.version) for row, _ in pages)), _SAMPLES))
    confirmed = _good_pages(writer, min(sites))
    good_pages += islice((page for page in confirmed if not placeholders.is_like(page, samples)), _SAMPLES)
    placeholder = placeholders.described(site, samples, good_pages)
    if not all(placeholders.shown_by(sample, [placeholder]) for sample in samples):
        return False  # its pages would come back as new ones
    job.record.placeholders = [*job.record.placeholders, placeholder][-_MOST_KNOWN:]
    return True


def find_in_new_template(writer: JobWriter) -> Steps[JobWriter]:
    """The workers miss a placeholder in the night when its site's template changes. The run's end shows that."""
    after, refreshed = 0, set[int]()
    sites = {each["site"] for each in writer.job.record.placeholders} if writer.job.settings.soft_404 else set()
    while sites and (found := writer.tx.pending_changes_after(writer.job.id, after, _STEP)):
        wanted = [pending.url for pending in found if pending.site in sites and _may_be_one(pending)]
        for row in writer.load(wanted).values():
            if row.site not in refreshed:
                _refresh_template(writer, row.site)
                refreshed.add(row.site)
            _count_as_missing_if_known(writer, row)
        after = found[-1].url
        writer = yield EXCLUSIVE
    return writer


def _may_be_one(pending: PendingChange) -> bool:
    return pending.is_fresh and (pending.kind == "newcomer" or (pending.loss_group or 0) >= own_text.BARE)


def _refresh_template(writer: JobWriter, site: int) -> None:
    record, good_pages = writer.job.record, list(islice(_good_pages(writer, site), _SAMPLES_OF_THE_TEMPLATE))
    record.placeholders = [
        placeholders.in_template_of(each, good_pages) if each["site"] == site else each for each in record.placeholders
    ]


def _count_as_missing_if_known(writer: JobWriter, row: Url) -> None:
    pending = writer.pending_of(row)
    page = next(_outlines(writer, [(row, pending.response)]), None) if pending and row.outcome == "undecided" else None
    if page is None or not placeholders.shown_by(page, placeholders.for_url(writer.job.record.placeholders, row)):
        return
    if row.version:
        writer.note_pending(row, "missing")
        row.misses += 1
    else:
        writer.drop_pending(row)
    is_still_gone = row.misses and not row.version
    writer.settle(row, UrlStep.VANISH if is_still_gone else UrlStep.FAIL, not_found.PLACEHOLDER)


def _good_pages(writer: JobWriter, site: int) -> Iterator[Outline]:
    """As they were in this run."""
    for row in writer.tx.some_pages(site, _CANDIDATES):
        pending = writer.pending_of(row)
        if pending and pending.loss_group == own_text.EDITED:
            yield from _outlines(writer, [(row, pending.response)])
        elif row.outcome == "ok":
            yield from _outlines(writer, [(row, row.version)])


def _outlines(writer: JobWriter, responses: Iterable[tuple[Url, int | None]]) -> Iterator[Outline]:
    """Of those that can be read."""
    for row, seq in responses:
        response = writer.response(seq)
        if (
            response
            and response.encoding
            and response.size <= _LARGEST_SAMPLE
            and (compressed := writer.tx.compressed_body_of(response.seq))
        ):
            with suppress(ValueError, FetchError):
                yield outline.of(
                    Document.stored(row.url, Body(compressed, response.content_type or "", response.encoding))
                )
