"""What differs between two responses of a page that has not been touched: tokens, nonces, comments and scripts.

It works on the bytes, so no tree is needed. What it does not know counts as content.
"""

import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from crawld.parse import scripts, streaming

_REST_OF_A_TAG = rb"""(?:[^>=]++|=\s*+"[^"]*+"|=\s*+'[^']*+'|=)*+(?:>|\Z)"""
_RAW_TEXT_TAGS = rb"script|style|textarea|title|xmp|iframe|noembed|noframes"
# A comment, or an element whose content is no markup. Or what looks like one, within a tag.
_PIECE = re.compile(
    rb"<(?=[!a-z][-a-z][-a-z])(?:(?P<comment>!--(?:-?>|(?:[^-]++|-(?!-!?>))*+(?:--!?>)?))"
    rb"|(?P<name>%(raw)s)(?=[\s/>])%(rest)s(?P<inside>(?<!/>)(?:[^<]++|<(?!/(?P=name)[\s/>]))*+)?)"
    % {b"raw": _RAW_TEXT_TAGS, b"rest": _REST_OF_A_TAG},
    re.IGNORECASE,
)
_MARKUP = re.compile(rb"(?i)(?:[^<]++|<(?!!--|(?:%s)[\s/>])(?:[a-z]%s)?+)*+" % (_RAW_TEXT_TAGS, _REST_OF_A_TAG))
_STREAMING_BOUNDARIES = (b"<!--$-->", b"<!--$?-->", b"<!--$!-->", b"<!--/$-->")
_XML_COMMENT = re.compile(rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|<!--.*?(?:-->|\Z)", re.DOTALL)

_TOKEN_WORDS = (b"token", b"nonce", b"csrf", b"xsrf", b"sectok", b"formhash", b"sesskey", b"sessid", b"sessionid")
# Cloudflare hides mail addresses under a new key in each response.
_ENDINGS = b"|".join(word[-4:] for word in (*_TOKEN_WORDS, b"cfemail"))
# Each starts with a fixed character, which makes the search many times as fast.
_SIGNS = (
    re.compile(rb"<(?:input|meta)", re.IGNORECASE),
    re.compile(rb"""=(?:(?<=(?:%s)=)|(?<=ight=)["']?[012](?:px)?\b)""" % _ENDINGS, re.IGNORECASE),
    re.compile(rb"#(?<=email-protection#)"),
)
_TOKEN_NAME = rb"[\w.:-]{0,40}?(?:%s)" % b"|".join(_TOKEN_WORDS)
_MAY_HOLD_A_TOKEN = re.compile(
    b"|".join((*_TOKEN_WORDS, b"hidden", b"email", b"srf", b"__", b"form_key", b"ak_js", b"<img"))
)
_TOKEN_ATTRIBUTE = re.compile(_TOKEN_NAME, re.IGNORECASE)
_TOKEN_FIELD = re.compile(rb"%s|.*[cx]srf.*|__viewstate|__eventvalidation|form_key|ak_js" % _TOKEN_NAME, re.IGNORECASE)
# In a link, a bare `token` may as well name what the link leads to.
_TOKEN_IN_A_URL = re.compile(rb"([?&;](?!token=)%s=)[^&;#?\n]*" % _TOKEN_NAME, re.IGNORECASE)
_HIDDEN_ADDRESS = re.compile(rb"(^|/email-protection#)((?:[0-9a-f]{2}){2,})$", re.IGNORECASE)
_SIDE_OF_A_PIXEL = re.compile(rb"[012](?:px)?")
_CACHE_BUSTER = re.compile(rb"\d{8,}")  # the time, or a random number
_IN_PLACE_OF_A_URLS_TOKEN = b"\0"
_RANDOM = re.compile(rb"(?=\D*\d)(?=.*[A-Za-z])[\w+/=.-]{20,}")
_TAG = re.compile(rb"<([a-z][^\s/>]*+)%s" % _REST_OF_A_TAG, re.IGNORECASE)
_ATTRIBUTE = re.compile(rb"""([^\s/>=]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?+""")
_FARTHEST_START = 2000  # of a tag, from the token in it


class Digest(NamedTuple):
    value: bytes  # equal for two bodies that differ only in noise
    has_tokens_in_urls: bool  # so its links and its assets may differ all the same


def digest(body: bytes, content_type: str, *, is_html: bool) -> Digest:
    """Markup must be in UTF-8."""
    if is_html:
        pieces = _of_html(body)
    else:
        pieces = [_XML_COMMENT.sub(rb"\1", body).rstrip() if content_type.partition(";")[0].endswith("xml") else body]
    found = hashlib.sha256(content_type.encode())
    for piece in pieces:
        found.update(len(piece).to_bytes(8) + piece)
    return Digest(found.digest()[:16], is_html and _IN_PLACE_OF_A_URLS_TOKEN in pieces[0])


def _of_html(utf8: bytes) -> list[bytes]:
    """The markup, and then the text of each element that holds none."""
    markup: list[bytes] = []
    texts: list[bytes] = []
    end = 0
    for piece in _pieces(utf8):
        markup.append(utf8[end : piece.start()])
        end, inside = piece.end(), piece["inside"] or b""
        if piece["name"]:
            markup.append(start := utf8[piece.start() : end - len(inside)])
            texts.append(_what_is_read(start, inside) if piece["name"].lower() == b"script" else inside)
        elif piece[0] in _STREAMING_BOUNDARIES:
            markup.append(piece[0])
    return [_without_tokens(b"".join([*markup, utf8[end:]])).rstrip(), *texts]


def _pieces(utf8: bytes) -> Iterator[re.Match[bytes]]:
    """Going from tag to tag is slow, so that is done only where a piece may lie within one."""
    end = 0
    while piece := _PIECE.search(utf8, end):
        if _may_be_in_a_tag(utf8, end, piece.start()):
            markup = _MARKUP.match(utf8, end)
            if not (markup and (piece := _PIECE.match(utf8, markup.end()))):
                return
        yield piece
        end = piece.end()


def _may_be_in_a_tag(utf8: bytes, start: int, at: int) -> bool:
    """Within a quoted value, the last quote of that kind follows an equals sign."""
    for quote in b"\"'":
        if (last := utf8.rfind(quote, start, at)) > 0 and utf8[last - 1] in b"= \t\r\n\f\v":
            return True
    if (last := utf8.rfind(b"<", start, at)) < 0:
        return False
    tag = _TAG.match(utf8, last)
    return (tag.end() if tag else utf8.find(b">", last) % len(utf8)) > at


def _what_is_read(start_tag: bytes, script: bytes) -> bytes:
    if b"ld+json" in start_tag.lower() or any(mark in script for mark in streaming.MARKS):
        return script
    return "\n".join(scripts.references(script.decode(errors="replace"))).encode(errors="replace")


def _without_tokens(markup: bytes) -> bytes:
    pieces, end = list[bytes](), 0
    for start in sorted(set(_tags_with_a_sign(markup))):
        if start >= end and (tag := _TAG.match(markup, start)):
            pieces += markup[end:start], _tag_without_tokens(tag)
            end = tag.end()
    return b"".join([*pieces, markup[end:]])


def _tags_with_a_sign(markup: bytes) -> Iterator[int]:
    """Where they start."""
    for sign in _SIGNS:
        for found in sign.finditer(markup):
            yield markup.rfind(b"<", max(found.start() - _FARTHEST_START, 0), found.start() + 1)


def _tag_without_tokens(tag: re.Match[bytes]) -> bytes:
    if not _MAY_HOLD_A_TOKEN.search(tag[0].lower()):
        return tag[0]
    attributes = {name.lower(): value.strip(b"\"'") for name, value in reversed(_ATTRIBUTE.findall(tag[0]))}
    holder = _holder_of_a_token(tag[1].lower(), attributes)
    is_a_pixel = tag[1].lower() == b"img" and all(
        _SIDE_OF_A_PIXEL.fullmatch(attributes.get(side, b"")) for side in (b"width", b"height")
    )

    def masked(attribute: re.Match[bytes]) -> bytes:
        name, value = attribute[1].lower(), attribute[2] or b""
        if name == holder or _TOKEN_ATTRIBUTE.fullmatch(name):
            return name
        if name == b"data-cfemail" or b"/email-protection#" in value:
            return name + b"=" + _HIDDEN_ADDRESS.sub(_revealed, value.strip(b"\"'"))
        if name == b"src" and is_a_pixel:  # its earlier address stays good, which is not so with a token
            path, mark, query = value.partition(b"?")
            value = path + mark + _CACHE_BUSTER.sub(b"0", query)
        if name in (b"href", b"action", b"src"):
            return name + b"=" + urls_without_tokens(value.strip(b"\"'"))
        return attribute[0]

    return _ATTRIBUTE.sub(masked, tag[0])


def urls_without_tokens(urls: bytes) -> bytes:
    """One, or a line for each."""
    return _TOKEN_IN_A_URL.sub(rb"\1" + _IN_PLACE_OF_A_URLS_TOKEN, urls)


def _revealed(hidden: re.Match[bytes]) -> bytes:
    key, *address = bytes.fromhex(hidden[2].decode())
    return hidden[1] + bytes(byte ^ key for byte in address).hex().encode()


def _holder_of_a_token(tag: bytes, attributes: dict[bytes, bytes]) -> bytes | None:
    """The attribute in which a hidden field or a meta tag has one."""
    is_named_so = _TOKEN_FIELD.fullmatch(attributes.get(b"name", b"")[:200])
    if tag == b"input" and attributes.get(b"type", b"").lower() == b"hidden":
        return b"value" if is_named_so or _RANDOM.fullmatch(attributes.get(b"value", b"")) else None
    return b"content" if tag == b"meta" and is_named_so else None
