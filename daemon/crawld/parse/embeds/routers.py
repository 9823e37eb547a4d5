"""Frameworks that send a finished page, and whose scripts then draw it again by the address in the browser's bar.

A copy has another address, so they would draw "page not found" over it.
"""

from contextlib import suppress

from crawld.model.tasks import FetchError
from crawld.parse import heuristics
from crawld.parse.document import Document

_MARKS = (
    "__VP_SITE_DATA__",  # VitePress
    'content="VitePress',
    'content="VuePress',
    'id="__docusaurus"',
    "id=__docusaurus",
    "__NUXT__",
    'id="___gatsby"',
    "__sveltekit_",
    "__remixContext",
    "__reactRouterContext",
)


def would_replace(source: str, url: str) -> bool:
    """False for a page that is empty without its scripts."""
    if any(mark in source for mark in _MARKS):
        document = Document(url, source.encode(), "text/html", "utf-8")
        with suppress(FetchError):
            return not heuristics.needs_scripts(document, len(document.links.targets))
    return False
