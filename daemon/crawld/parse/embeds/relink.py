"""Gives a file's links other addresses, and leaves every other character alone."""

import html
import re
from collections.abc import Callable
from html.entities import html5
from urllib.parse import quote, unquote

from crawld.parse import routes
from crawld.parse.embeds import references, routers, spans
from crawld.parse.embeds.sprites import Icons
from crawld.parse.html import base_of, parse
from crawld.rules import urls

# For a URL: the relative address of its local copy, or else None.
Locate = Callable[[str], str | None]
Read = Callable[[str], bytes | None]  # and the bytes of that copy

_GRAMMARS: dict[str, spans.Grammar] = {
    **dict.fromkeys(("href", "xlink:href", "src", "poster", "background", "action", *references.LAZY), spans.whole),
    **dict.fromkeys(references.SETS, spans.in_srcset),
    "style": spans.in_css,
}
# A browser refuses a file from the disk that has either.
_CHECKS = ("integrity", "crossorigin")
_RAW_TEXT = ("script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes")
_VALUE = r"""\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+)"""
_NAME = r"[^\s/>][^\s/>=]*+"
_OF_NOTE = "|".join([*_GRAMMARS, "data", "content"])
# All that has no address is passed over within the expression, which is many times faster than a loop.
_NEXT_TAG = re.compile(
    rf"""(?:[^<]++|<(?![a-z!])[^<]*+|<(?:span|div|code|li|p)(?:[ ]class="[^"]*+")?+>[^<]*+
        |<!--(?:-?>|.*?(?:--!?>|\Z))|<!
        |<(?!(?:{"|".join(_RAW_TEXT)})[\s/>])[^\s/>]++(?:[\s/]++|(?!(?:{_OF_NOTE})\s*=){_NAME}(?:{_VALUE})?+)*+>
    )*+<([^\s/>]++)((?:[\s/]++|{_NAME}(?:{_VALUE})?+)*+)>""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE | re.ASCII,
)
_ATTRIBUTE = re.compile(rf"""({_NAME})(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?+""", re.ASCII)
_WITHOUT_ADDRESS = r'(?: (?:class|title|id|rel|target)="[^"]*+")*+'
_PLAIN_LINK = re.compile(rf'{_WITHOUT_ADDRESS} href="([^"&]*+)"{_WITHOUT_ADDRESS}')  # as most are, for speed
_END_TAGS = {name: re.compile(rf"</{name}[\s/>]|\Z", re.IGNORECASE) for name in _RAW_TEXT}
_CHARACTER_REFERENCE = re.compile(r"&(?:#\w+;?|([a-zA-Z0-9]++(?:;|(?!=))))")
_MAY_HAVE_A_BASE = re.compile(r"<[bB][aA][sS][eE][\s/]")
_LOADS_CODE = re.compile(r"""\ssrc\s*=|\stype\s*=\s*["']?module""", re.IGNORECASE)
_FIT_FOR_A_FRAGMENT = re.compile(r"[\w.%~!$&*+;=:@/?#-]*")


class Relinker:
    """For one file. Links to what has a local copy become relative, and the others absolute."""

    def __init__(
        self, url: str, encoding: str, locate: Locate, *, is_rendered: bool = False, read: Read | None = None
    ) -> None:
        """`encoding` is that of the file's queries. With `read`, the icons of sprites are put into a page."""
        self._url = self._base = url
        self._encoding = encoding
        self._locate = locate
        self._is_rendered = is_rendered
        self._addresses: dict[str, str | None] = {}
        self._read = read
        self._icons = Icons()

    def text(self, source: str, grammar: spans.Grammar) -> str:
        if grammar is spans.whole:
            return self._address(source) or source
        pieces, done = [], 0
        for span in grammar(source):
            address = self._address(span.reference)
            if address and grammar is spans.in_script:  # it may be a mere string, and a bare name means a package
                address = None if "://" in address else address if address.startswith("../") else f"./{address}"
            if address and address != span.reference:
                pieces += [source[done : span.start], span.spell(address)]
                done = span.end
        return "".join([*pieces, source[done:]])

    def _address(self, reference: str) -> str | None:
        """None if it stays as it is."""
        place, mark, fragment = reference.strip().partition("#")
        if fragment.startswith(("/", "!")) and (route := self._address_of_route(reference.strip())):
            return route
        if not place and self._base == self._url:
            return None
        if place not in self._addresses:
            target = urls.resolve(self._base, place, self._encoding)
            self._addresses[place] = target and (self._locate(target) or target)
        if not _FIT_FOR_A_FRAGMENT.fullmatch(fragment):
            fragment = quote(fragment, safe="%!$&*+;=:@/?#")
        return (address := self._addresses[place]) and address + mark + fragment

    def _address_of_route(self, reference: str) -> str | None:
        """A route that was rendered has a file of its own. A rendered page has no script left to follow another."""
        target = urls.with_route(reference, self._base)
        if target is None or not ("#" in target or self._is_rendered):
            return None
        if "#" in target and (copy := self._locate(target)):
            return copy
        if copy := self._locate(routes.without_section(target)):
            section = routes.section_of(reference)
            return f"{copy}#{quote(section, safe='%')}" if section else copy
        return target if self._is_rendered else None

    def page(self, source: str) -> str:
        if _MAY_HAVE_A_BASE.search(source):
            self._base = base_of(parse(source.encode()), self._url, self._encoding)
        pieces, done, position = [], 0, 0
        stops_scripts = not self._is_rendered and routers.would_replace(source, self._url)
        while tag := _NEXT_TAG.match(source, position):
            name, written, position = tag[1].lower(), tag[2], tag.end()
            attributes = self._attributes(name, written)
            if stops_scripts and name == "script" and _LOADS_CODE.search(written):
                attributes = f' type="text/plain"{attributes}'  # of two types, the first counts
            if attributes != written:
                pieces += [source[done : tag.start(2)], attributes]
                done = tag.end(2)
            is_empty = name == "title" and written.endswith("/")  # as it may be in SVG
            if name in _END_TAGS and not is_empty and (end := _END_TAGS[name].search(source, position)):
                is_module = name == "script" and "module" in written
                if grammar := spans.in_css if name == "style" else spans.in_script if is_module else None:
                    pieces += [source[done:position], self.text(source[position : end.start()], grammar)]
                    done = end.start()
                position = end.start()
        return "".join([*pieces, source[done:], self._icons.markup])

    def _inlined_icon(self, reference: str) -> str | None:
        """As a browser does, it takes none from another origin."""
        place, _, name = reference.strip().partition("#")
        url = urls.resolve(self._base, place, self._encoding) if place and name else None
        if not (self._read and url and urls.origin(url) == urls.origin(self._url) and (sprite := self._read(url))):
            return None
        return (icon := self._icons.take(sprite, unquote(name))) and f"#{icon}"

    def _attributes(self, tag: str, written: str) -> str:
        if tag == "a" and (plain := _PLAIN_LINK.fullmatch(written)):
            address = self._address(plain[1]) or plain[1]
            if address == plain[1]:
                return written
            return written[: plain.start(1) - 1] + _quoted(address, '"') + written[plain.end(1) + 1 :]
        pieces, done = [], 0
        for attribute in _ATTRIBUTE.finditer(written):
            name = attribute[1].lower()
            if name in _CHECKS:
                pieces.append(written[done : attribute.start()])
                done = attribute.end()
            elif (grammar := _GRAMMARS.get(name) or _rare_grammar(tag, name, written)) and (raw := attribute[2]):
                mark = raw[0] if raw[0] in "\"'" else ""
                value = _unescaped(raw[1:-1] if mark else raw)
                icon = self._inlined_icon(value) if tag == "use" and name.endswith("href") else None
                new = "" if tag == "base" else icon or self.text(value, grammar)
                if new != value:
                    pieces += [written[done : attribute.start(2)], _quoted(new, mark or '"')]
                    done = attribute.end(2)
        return "".join([*pieces, written[done:]]) if pieces else written


def _rare_grammar(tag: str, attribute: str, written: str) -> spans.Grammar | None:
    if attribute == "data" and tag == "object":
        return spans.whole
    return spans.in_refresh if attribute == "content" and tag == "meta" and "refresh" in written.lower() else None


def _unescaped(value: str) -> str:
    """As in an attribute, where `?a&copy=1` has no copyright sign."""
    if "&" not in value:
        return value
    return _CHARACTER_REFERENCE.sub(
        lambda found: html.unescape(found[0]) if not found[1] or found[1] in html5 else found[0], value
    )


def _quoted(value: str, mark: str) -> str:
    return mark + value.replace("&", "&amp;").replace(mark, html.escape(mark)) + mark
