"""Settings that well-known software needs, and that one crawl of it cannot show."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class Software(NamedTuple):
    advice: str
    exclude: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    misuses_noindex: bool = False


KNOWN = {
    "DokuWiki": Software(
        "A seed is on a DokuWiki. It marks each page noindex for five days after an edit, has a dozen actions for "
        "each page and a page for each image, and shows on every page which ones the visitor saw last. "
        "If the wiki is yours, these settings fetch all its pages and report only its edits. "
        "They hold for every site of the job.",
        exclude=("[?&]do=", "/lib/exe/detail.php|/_detail/"),  # the second form is for wikis that rewrite their URLs
        ignore=("div.breadcrumbs",),
        misuses_noindex=True,
    )
}


def named_by(generator: str | None) -> str | None:
    """By a page's `<meta name="generator">`."""
    name = generator.partition(" ")[0] if generator else None
    return name if name in KNOWN else None


def excludes(names: Iterable[str]) -> list[str]:
    return [pattern for name in names for pattern in KNOWN[name].exclude]


def is_advised_against(names: Iterable[str], url: str) -> bool:
    return any(re.search(pattern, url) for pattern in excludes(names))
