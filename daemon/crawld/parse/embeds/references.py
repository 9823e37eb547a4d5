"""What a browser fetches to show a page, a style sheet or a script."""

import mimetypes
import re
from collections.abc import Iterable, Iterator

from crawld.parse import charset, media
from crawld.parse.embeds import spans
from crawld.parse.html import Element, base_of
from crawld.rules import urls

# Scripts move these into `src` and its like when the reader comes near.
LAZY = ("data-src", "data-original", "data-lazy-src", "data-lazy", "data-actualsrc", "data-poster")
SETS = ("srcset", "imagesrcset", "data-srcset", "data-lazy-srcset")

_OF_PICTURES = ("src", *LAZY, *SETS)
_ATTRIBUTES = {
    **dict.fromkeys(("img", "source"), _OF_PICTURES),
    **dict.fromkeys(("script", "frame", "embed", "audio", "track", "input"), ("src",)),
    **dict.fromkeys(("body", "table", "td", "th"), ("background",)),
    **dict.fromkeys(("image", "use"), ("href", "xlink:href")),
    "iframe": ("src", *LAZY),
    "video": ("src", "poster", *LAZY),
    "object": ("data",),
    "link": ("href", "imagesrcset"),
    "style": (),
}
_EMBEDDING_RELATIONS = re.compile(r"stylesheet|icon|preload|manifest", re.IGNORECASE)
_CHARSET_RULE = re.compile(rb'@charset "([\w-]{1,40})";')
_NEVER_HTML = ("image/", "font/", "text/css", "text/javascript", "application/javascript")


def of_page(root: Element, url: str, encoding: str) -> list[str]:
    encoding = charset.of_queries(encoding)
    return _resolved(base_of(root, url, encoding), _in_markup(root), encoding)


def _in_markup(root: Element) -> Iterator[str]:
    for element in root.iter(*_ATTRIBUTES):
        tag = str(element.tag)
        if tag == "link" and not _EMBEDDING_RELATIONS.search(element.get("rel", "")):
            continue
        for name in _ATTRIBUTES[tag]:
            if value := element.get(name):
                yield from _references(spans.in_srcset if name in SETS else spans.whole, value)
        if tag == "style":
            yield from _references(spans.in_css, element.text or "")
        elif tag == "script" and element.get("type") == "module":
            yield from _references(spans.in_script, element.text or "")
    for style in root.xpath("/descendant::*/@style"):
        yield from _references(spans.in_css, style)


def _references(grammar: spans.Grammar, value: str) -> Iterator[str]:
    return (span.reference for span in grammar(value))


def grammar_of(content_type: str | None) -> spans.Grammar | None:
    """For the types beside HTML that embed files."""
    if content_type == "text/css":
        return spans.in_css
    return spans.in_script if (content_type or "").endswith("javascript") else None


def decode(body: bytes, label: str | None) -> tuple[str, str]:
    """The text of a style sheet or a script, and its encoding."""
    rule = _CHARSET_RULE.match(body)
    return charset.decode(body, label or (rule[1].decode() if rule else None), is_markup=False)


def of_text(source: str, grammar: spans.Grammar, url: str) -> list[str]:
    return _resolved(url, _references(grammar, source), "utf-8")


def _resolved(base: str, references: Iterable[str], encoding: str) -> list[str]:
    """An empty address, or a mere fragment, fetches nothing."""
    return urls.resolve_all(base, (each for each in references if each.strip()[:1] not in ("", "#")), encoding)


def is_page_in_its_place(url: str, content_type: str, former_type: str | None) -> bool:
    """Whether HTML came for a file that is none, as it does from a site that answers every URL with one page."""
    if content_type not in media.HTML_TYPES:
        return False
    if former_type:
        return former_type not in media.HTML_TYPES
    return (mimetypes.guess_type(urls.target(url).partition("?")[0])[0] or "").startswith(_NEVER_HTML)
