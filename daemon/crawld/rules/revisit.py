"""When a known page is asked for again."""

from crawld.model.records import DAMAGED, DATE_HOLDS, DATED, MISDATED, UNCONDITIONAL, Url

_DAY = 86400.0
_SHRINK = 0.5
_GROW = 1.3
# Runs do not start to the second, so a page that is nearly due is taken now, not a whole run late.
_EARLY = 0.9
_UNCONDITIONAL_ONE_IN = 100
_STRIDE = 37  # from run to run, so that the pages of a small site have their turns all along


def next_interval(interval: float | None, changed: bool, bounds: tuple[float, float]) -> float:
    shortest, longest = bounds
    if interval is None:
        return shortest
    return min(max(interval * (_SHRINK if changed else _GROW), shortest), longest)


def edited_by(lastmod: float, now: float) -> float | None:
    """The latest moment that a sitemap's `lastmod` can mean, or None if it lies in the future."""
    begins, ends = _span_of(lastmod)
    return min(ends, now) if begins <= now else None


def _span_of(lastmod: float) -> tuple[float, float]:
    """A date without a time is any hour of that day, in any time zone."""
    return (lastmod, lastmod) if lastmod % _DAY else (lastmod - 14 * 3600, lastmod + _DAY + 12 * 3600)


def date_holds(page: Url) -> bool:
    """Whether its copy is up to date, if its sitemap still has the same date and that is true."""
    if page.lastmod is None or page.fetched_at is None or not page.is_page or page.outcome != "ok":
        return False
    is_in_doubt = page.pending or page.hinted_at or page.traits & (DAMAGED | MISDATED)
    return not is_in_doubt and page.fetched_at >= _span_of(page.lastmod)[1]


def note_date(page: Url, lastmod: float, now: float, run_started_at: float) -> None:
    """Takes what a sitemap says of it. Of several that differ, the latest counts."""
    if page.lastmod is not None and lastmod < page.lastmod:
        return
    has_moved = page.lastmod is not None and lastmod > page.lastmod
    page.lastmod, page.traits = lastmod, (page.traits & ~DATE_HOLDS if has_moved else page.traits) | DATED
    edited_at = edited_by(lastmod, now)
    if page.fetched_at is None or edited_at is None:
        return
    if page.fetched_at < edited_at:
        page.hinted_at = edited_at
    elif has_moved and (page.changed_at or 0) < run_started_at:  # the site's clock may be behind
        page.hinted_at = now


def is_asked_for_whole(page: Url, run: int) -> bool:
    """Whether it is asked for without its validators, to see if they are true."""
    return bool(page.traits & UNCONDITIONAL) or (page.id + _STRIDE * run) % _UNCONDITIONAL_ONE_IN == 0


def is_overdue(page: Url, at: float, bounds: tuple[float, float]) -> bool:
    return not 0 <= at - (page.fetched_at or 0) <= bounds[1]


def is_due(page: Url, now: float, bounds: tuple[float, float]) -> bool:
    """Whether an adaptive run asks for the page."""
    if page.version is None or page.outcome != "ok" or page.fetched_at is None or page.revisit_after is None:
        return True
    if page.hinted_at is not None and page.fetched_at < page.hinted_at <= now:
        return True
    interval = min(max(page.revisit_after, bounds[0]), bounds[1])
    return not 0 <= now - page.fetched_at < interval * _EARLY


def is_gone_page_due(gone_at: float, tried_at: float, now: float) -> bool:
    """Every run asks for a week. Then the wait is a quarter of the absence, up to 90 days."""
    absence = tried_at - gone_at
    return absence < 7 * _DAY or now - tried_at >= min(absence / 4, 90 * _DAY) * _EARLY
