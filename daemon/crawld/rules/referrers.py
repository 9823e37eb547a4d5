"""The Referer header, by the browsers' default policy or by a page's stricter one."""

from crawld.model.records import NO_PATH_IN_REFERER, NO_REFERER_ABROAD, NO_REFERER_AT_HOME
from crawld.rules import urls

_LONGEST = 4096
# A policy that would tell more than the default is not heeded.
_POLICIES = {
    **dict.fromkeys(("no-referrer", "never", "none"), NO_REFERER_ABROAD | NO_REFERER_AT_HOME),
    **dict.fromkeys(("origin", "strict-origin"), NO_PATH_IN_REFERER),
    **dict.fromkeys(("strict-origin-when-cross-origin", "origin-when-cross-origin", "default"), 0),
    **dict.fromkeys(("no-referrer-when-downgrade", "unsafe-url", "always"), 0),
    "same-origin": NO_REFERER_ABROAD,
}


def traits(policies: list[str]) -> int:
    """Of a page with these headers and this meta tag, in that order. The last that is known counts."""
    if not any(policies):
        return 0
    names = [name.strip() for name in ",".join(policies).lower().split(",")]
    return next((_POLICIES[name] for name in reversed(names) if name in _POLICIES), 0)


def header(page: str, page_traits: int, url: str) -> str | None:
    """For a link from that page to that URL."""
    is_home = urls.origin(page) == urls.origin(url)
    is_downgrade = page.startswith("https:") and url.startswith("http:")
    if is_downgrade or page_traits & (NO_REFERER_AT_HOME if is_home else NO_REFERER_ABROAD):
        return None
    tells_path = is_home and not page_traits & NO_PATH_IN_REFERER and len(page) <= _LONGEST
    return urls.without_route(page) if tells_path else f"{urls.origin(page)}/"
