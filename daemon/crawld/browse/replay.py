"""Makes a stored page fit to be shown: its links stay among the copies, and it needs no script."""

import html
import re
from functools import partial

from crawld.model.records import Response
from crawld.outputs.sinks import contents
from crawld.parse import media
from crawld.parse.embeds import references
from crawld.parse.embeds.relink import Locate

# The page's own policy is written for the live site. A frame's own markup has links that are not rewritten.
_DISARMED = re.compile(
    rb"""(?<=[\s"'/])(?:http-equiv(?=\s*=\s*["']?\s*content-security)|srcdoc(?=\s*=))""", re.IGNORECASE
)
# A browser connects for these even where the policy forbids the request. They are looked for everywhere, since a page
# can be written so that a browser finds a tag in what is otherwise the text of a style sheet.
_CONNECTING = re.compile(rb"<(?=(link|i?frame|base)[\s/])", re.IGNORECASE)
_ATTRIBUTE = re.compile(rb"""[\s/]*+([^\s/>][^\s/>=]*+)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?+""")
_LONGEST_TAG = 10_000
_MOST_ATTRIBUTES = 30
_PICTURE = re.compile(rb"<(?:img|source)\s[^<>]*+>", re.IGNORECASE)
_LAZY = {
    b"src": re.compile(rb"(?<=\s)(?:%s)(?==)" % "|".join(set(references.LAZY) - {"data-poster"}).encode()),
    b"srcset": re.compile(rb"(?<=\s)data-(?:lazy-)?srcset(?==)"),
}


def body_and_type(body: bytes, response: Response, url: str, locate: Locate, root: str) -> tuple[bytes, str]:
    """All that `locate` gives is under `root`."""
    kind = response.content_type or "application/octet-stream"
    if kind in media.HTML_TYPES:
        page = _DISARMED.sub(rb"data-\g<0>", contents.relinked(body, response, url, locate))
        page = _CONNECTING.sub(partial(_unless_foreign, root.encode()), page)
        return _PICTURE.sub(_loaded, page), "text/html; charset=utf-8"
    if kind == "text/css":
        return contents.relinked(body, response, url, locate), "text/css; charset=utf-8"
    return body, f"{kind}; charset={response.encoding}" if response.encoding else kind


def _unless_foreign(root: bytes, start: re.Match[bytes]) -> bytes:
    """Gives the tag another name if it has an address that is not ours, or does not end."""
    page, position = start.string, start.end() + len(start[1])
    for _ in range(_MOST_ATTRIBUTES):
        if not (attribute := _ATTRIBUTE.match(page, position, start.end() + _LONGEST_TAG)):
            break
        address, position = (attribute[2] or b"").strip(b"\"'"), attribute.end()
        if (
            attribute[1].lower() in (b"href", b"src")
            and address
            and not address.startswith((root, b"data:", b"about:"))
        ):
            return b"<crawld-"
    return b"<" if page[position : position + 100].lstrip(b" \t\r\n/").startswith(b">") else b"<crawld-"


def in_a_window(body: bytes, kind: str, address: str) -> tuple[bytes, str]:
    """XML may hold HTML's elements, so a window or a frame gets it as a picture, or else as text."""
    media_type, _, parameters = kind.partition(";")
    if media_type == "image/svg+xml":
        picture = f'<!doctype html><body style="margin:0"><img alt="" src="{html.escape(address)}">'
        return picture.encode(), "text/html; charset=utf-8"
    is_active = media_type.endswith(("xml", "xsl")) or media_type.startswith(("multipart/", "message/"))
    return body, f"text/plain;{parameters}".rstrip(";") if is_active else kind


def _loaded(picture: re.Match[bytes]) -> bytes:
    """Does what a script for lazy loading would."""
    tag = picture[0]
    for name, lazy in _LAZY.items():
        if lazy.search(tag):
            tag = lazy.sub(name, re.sub(rb"(?<=\s)%s(?==)" % name, b"data-placeholder", tag), count=1)
    return tag
