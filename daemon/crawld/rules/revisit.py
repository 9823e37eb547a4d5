"""When a known page is asked for again."""

from crawld.model.records import Url

_DAY = 86400.0
_SHRINK = 0.5
_GROW = 1.3
# Runs do not start to the second, so a page that is nearly due is taken now, not a whole run late.
_EARLY = 0.9


def next_interval(interval: float | None, changed: bool, bounds: tuple[float, float]) -> float:
    shortest, longest = bounds
    if interval is None:
        return shortest
    return min(max(interval * (_SHRINK if changed else _GROW), shortest), longest)


def edited_by(lastmod: float, now: float) -> float | None:
    """The latest moment that a sitemap's `lastmod` can mean, or None if it lies in the future."""
    if lastmod % _DAY:
        return lastmod if lastmod <= now else None
    # A date without a time is any hour of that day, in any time zone.
    begins, ends = lastmod - 14 * 3600, lastmod + _DAY + 12 * 3600
    return min(ends, now) if begins <= now else None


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
