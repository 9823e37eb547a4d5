"""Settings that well-known software needs, and that one crawl of it cannot show."""

from typing import NamedTuple


class Software(NamedTuple):
    advice: str
    exclude: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    misuses_noindex: bool = False


KNOWN = {
    "DokuWiki": Software(
        "A seed is on a DokuWiki. It marks each page noindex for five days after an edit, has a dozen actions for "
        "each page, and shows on every page which ones the visitor saw last. If the wiki is yours, these settings "
        "fetch all its pages and report only its edits. They hold for every site of the job.",
        exclude=("[?&]do=",),
        ignore=("div.breadcrumbs",),
        misuses_noindex=True,
    )
}


def named_by(generator: str | None) -> str | None:
    """By a page's `<meta name="generator">`."""
    name = generator.partition(" ")[0] if generator else None
    return name if name in KNOWN else None
