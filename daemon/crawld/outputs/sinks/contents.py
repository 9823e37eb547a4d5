"""The bytes of a page's file."""

import codecs

from crawld.model.records import Response
from crawld.parse import charset, media
from crawld.parse.embeds import references
from crawld.parse.embeds.relink import Locate, Read, Relinker


def has_links(response: Response) -> bool:
    return response.content_type in media.HTML_TYPES or references.grammar_of(response.content_type) is not None


def mark(response: Response, *, is_offline: bool) -> bytes:
    """What the bytes depend on, links aside. A page is written as UTF-8, so the charset that it was read in counts."""
    encoding = (response.encoding or "").encode()
    if is_offline and has_links(response):
        return (response.digest or b"") + encoding + b" offline"
    is_converted = response.content_type in media.HTML_TYPES and response.encoding != "utf-8"
    return (response.digest or b"") + (encoding if is_converted else b"")


def as_stored(body: bytes, response: Response) -> bytes:
    return (
        charset.as_utf8_page(body, response.encoding or "utf-8") if response.content_type in media.HTML_TYPES else body
    )


def relinked(body: bytes, response: Response, url: str, locate: Locate, read: Read | None = None) -> bytes:
    encoding = response.encoding or "utf-8"
    if grammar := references.grammar_of(response.content_type):
        source = charset.decode_as(body, encoding)
        text = Relinker(url, "utf-8", locate).text(source, grammar)
        if text == source and (encoding == "utf-8" or body.isascii()):
            return body
        # No header names its charset any more, and a byte-order mark beats an @charset rule.
        return (b"" if text.isascii() else codecs.BOM_UTF8) + text.encode()
    relinker = Relinker(
        url, charset.of_queries(encoding), locate, is_rendered=response.rendering is not None, read=read
    )
    return relinker.page(as_stored(body, response).decode()).encode()
