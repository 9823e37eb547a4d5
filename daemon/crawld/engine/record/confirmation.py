"""Whether a response is a new version of its page, and what confirming a page does to its row."""

from typing import NamedTuple

from msgspec.structs import replace

from crawld.compare import files, outline, views
from crawld.engine.jobs.job import ActiveJob
from crawld.engine.record.job_writer import JobWriter
from crawld.model.lifecycles import UrlStep
from crawld.model.reasons import Reason
from crawld.model.records import (
    FOLLOW_ONLY,
    HAD_ITEMS,
    HAS_ITEMS,
    JUST_LOST_ITEMS,
    LASTING_TRAITS,
    SEED_REDIRECT,
    WATCHED,
    Change,
    Response,
    Url,
)
from crawld.model.tasks import Fault, Overlap, Page, Result
from crawld.parse import compression, media, noise
from crawld.rules import revisit, traps

NOINDEX = Fault(Reason.NOINDEX, "the page asks not to be indexed")

_ONLY_FOLLOWED = Fault(Reason.FOLLOW_ONLY, "it matches follow_only, so only its links count")
_WITHOUT_CONTENT = (202, 204, 205)


class Validators(NamedTuple):
    digest: bytes | None = None
    etag: str | None = None
    last_modified: str | None = None
    content_hash: bytes | None = None


def validators_of(result: Result) -> Validators:
    if result.page and result.page.rendering:  # they say nothing of the data behind the page
        return Validators()
    etag, last_modified = _usable(result.header("etag")), _usable(result.header("last-modified"))
    if result.page and result.page.nofollow and result.header("x-robots-tag"):
        etag = last_modified = None  # a 304 need not say that the header has been taken away
    if result.page is None:
        return Validators(None, etag, last_modified)
    return Validators(result.page.fingerprint, etag, last_modified, result.page.content_hash)


def has_the_same_validators(row: Url, result: Result) -> bool:
    """So that its server would have answered 304. An ETag goes before a date."""
    _, etag, last_modified, _ = validators_of(result)
    if etag or row.etag:
        return etag == row.etag
    return last_modified is not None and last_modified == row.last_modified


def _usable(validator: str | None) -> str | None:
    return validator if validator and len(validator) <= 1024 else None


def note_traits(row: Url, page: Page) -> None:
    """Takes the page's traits, and the selectors that fit it, into its row."""
    traits = page.traits | row.traits & LASTING_TRAITS
    if (traits, page.matched) != (row.traits, row.matched):
        # If this response proves to be a placeholder, only a whole response can bring the copy's own signs back.
        row.clear_validators()
    row.traits, row.matched = traits, page.matched


def withheld(job: ActiveJob, row: Url, page: Page | Response) -> Fault | None:
    """Why a page that was read for its links is not kept."""
    settings = job.settings
    if row.traits & FOLLOW_ONLY:
        return _ONLY_FOLLOWED
    if page.noindex and settings.obeys_meta:
        return NOINDEX
    if not media.is_wanted(page.content_type or "", settings.content_types, settings.skip_types):
        return media.unwanted(page.content_type or "")
    return None


def reads_alike(old: Response, page: Page) -> bool:
    return (old.digest, old.content_type, old.encoding) == (page.digest, page.content_type, page.encoding)


def classify_change(old: Response | None, page: Page, is_alike: bool | None) -> tuple[Change | None, bool]:
    """The change, and whether the page is stored. It is, unless it differs from its copy only in noise."""
    if old is None:
        return "new", True
    is_untouched = page.is_noise or reads_alike(old, page)
    if not (is_untouched or (_digests_agree(old, page) if is_alike is None else is_alike)):
        return "changed", True
    has_a_new_body = page.compressed is not None and not is_untouched
    return None, has_a_new_body or not (_is_kept_alike(old, page) and _leads_alike(old, page))


def _digests_agree(old: Response, page: Page) -> bool:
    """Where there were no two bodies to compare."""
    is_html = [kind in media.HTML_TYPES for kind in (old.content_type, page.content_type)]
    if not any(is_html):
        return old.digest == page.digest or files.digests_agree(old.view_digest, page.view_digest)
    agree = views.digests_agree(old.view_digest, page.view_digest)
    return all(is_html) and (old.title == page.title if agree is None else agree)


def _is_kept_alike(old: Response, page: Page) -> bool:
    """What is stored beside the body. It follows the headers and the job's settings too."""
    if (old.body is None, old.rendering is None) != (page.compressed is None, page.rendering is None):
        return False
    if old.body is None and (old.view_digest, old.title) != (page.view_digest, page.title):
        return False
    return (old.content_type, old.encoding, old.noindex, old.description, old.fields, old.assets) == (
        *(page.content_type, page.encoding, page.noindex, page.description, page.fields),
        page.compressed_assets,  # a copy must embed the files that are kept for it
    )


def _leads_alike(old: Response, page: Page) -> bool:
    """But for tokens. Headers and `json_links` can lead elsewhere while the body stays."""
    if page.compressed is None or old.canonical is None:  # no past is kept of these, so they are revised in place
        return True
    if (old.links, old.nofollow, old.canonical) == (page.compressed_links, page.nofollow, page.canonical):
        return True
    try:
        leads = ([old.canonical, *compression.unpack_links(old.links)], [page.canonical, *page.links])
    except ValueError:
        return False
    before, after = (noise.urls_without_tokens("\n".join(each).encode()) for each in leads)
    return (old.nofollow, before) == (page.nofollow, after)


def is_unchanged(old: Response | None, result: Result, is_alike: bool | None) -> bool:
    return result.page is not None and classify_change(old, result.page, is_alike)[0] is None


def overlap_of(old: Response | None, result: Result, page: Page) -> Overlap:
    """What the workers found, completed from the stored fields where they had no earlier body."""
    if result.status in _WITHOUT_CONTENT and not (old and old.status in _WITHOUT_CONTENT):
        return outline.BLANK
    if old and old.digest == page.digest:  # only its type or its charset was corrected
        return outline.EDIT
    found = result.overlap or outline.alone(outline.of_digest(page.digest), has_copy=old is not None)
    if old is None or found.former or found.is_blank or found.is_edit:
        return found
    former = traps.text_hash((old.view_digest or old.digest or b"").hex())
    return replace(found, former=former, old_title=outline.word_hashes(old.title or ""))


def leave_target(writer: JobWriter, row: Url) -> None:
    """The row no longer redirects to where it did. If it is a seed, what it let into the scope may have to go."""
    target = writer.row(row.target) if row.seed else None
    if target and target is not row and target.seed == SEED_REDIRECT:
        writer.job.record.narrowed = True


def _note_items(row: Url, *, has_items: bool) -> None:
    had_them_last = row.traits & HAS_ITEMS
    row.traits &= ~(HAS_ITEMS | JUST_LOST_ITEMS)
    if has_items:
        row.traits |= HAS_ITEMS | HAD_ITEMS
    elif had_them_last:
        row.traits |= JUST_LOST_ITEMS


def confirm(writer: JobWriter, row: Url, validators: Validators, step: UrlStep, *, changed: bool) -> None:
    """The row's copy is what the site has now."""
    settings = writer.job.settings
    leave_target(writer, row)
    writer.settle(row, step)
    writer.drop_pending(row)
    row.fetched_at, row.misses, row.target, row.hinted_at = writer.now, 0, None, None
    row.digest, row.etag, row.last_modified, row.content_hash = validators
    if (row.matched or 0) & settings.watch_bits:
        row.traits |= WATCHED
    if settings.items:
        _note_items(row, has_items=bool((row.matched or 0) & settings.item_field_bits))
    if changed:
        row.changed_at = writer.now
    elif not row.asset:
        writer.counts["unchanged"] += 1
    if settings.revisit == "adaptive":
        row.revisit_after = revisit.next_interval(row.revisit_after, changed, settings.revisit_bounds)
