"""Where the addresses stand in a style sheet, a script or an attribute's value."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from crawld.parse.links import REFRESH

_CSS_HAS_ADDRESSES = re.compile(r"url\(|@import|image-set\(|\\", re.IGNORECASE)
_CSS_NEWLINE = re.compile(r"\r\n|[\r\n\f]")
# The library says where a token starts, and these where it ends.
_CSS_STRING = re.compile(r"""(["'])(?:\\.|(?!\1)[^\\])*+\1?""", re.DOTALL)
_CSS_BARE_URL = re.compile(r"[^(]*+\(((?:\\.|[^\\)])*+)", re.DOTALL)
_CSS_TAKE_STRINGS = frozenset({"url", "image-set", "-webkit-image-set"})
_CANDIDATE = re.compile(r"[\s,]*+(?:(\S*[^\s,]),+(?=\s|$)|(\S++)(?:[^,(]|\([^)]*+\)?)*+)", re.ASCII)
_IMPORT = re.compile(r"""\b(?:from|import)\s*+\(?\s*+(["'])((?:\.{0,2}/|https?://)[^\s"'\\]{1,2000}+)\1""")
_NAMES_A_MODULE = re.compile(r"\.m?js(\?|$)")


class Span(NamedTuple):
    start: int
    end: int
    reference: str
    spell: Callable[[str], str] = str  # how another address is written in its place


Grammar = Callable[[str], Iterator[Span]]


def whole(value: str) -> Iterator[Span]:
    yield Span(0, len(value), value)


def in_srcset(value: str) -> Iterator[Span]:
    position = 0
    while match := _CANDIDATE.match(value, position):
        yield _of_last_group(match)
        position = match.end()


def in_refresh(value: str) -> Iterator[Span]:
    if match := REFRESH.match(value):
        yield _of_last_group(match)


def in_script(source: str) -> Iterator[Span]:
    """The modules that it imports by a literal address."""
    if "import" in source or "export" in source:
        yield from (_of_last_group(match) for match in _IMPORT.finditer(source) if _NAMES_A_MODULE.search(match[2]))


def _of_last_group(match: re.Match[str]) -> Span:
    group = match.lastindex or 0
    return Span(*match.span(group), match[group])


def in_css(source: str) -> Iterator[Span]:
    if not _CSS_HAS_ADDRESSES.search(source):
        return
    line_starts = [0, *(newline.end() for newline in _CSS_NEWLINE.finditer(source))]
    for token in _css_addresses(source):
        start = line_starts[token.source_line - 1] + token.source_column - 1
        if token.type == "string" and (string := _CSS_STRING.match(source, start)):
            yield Span(*string.span(), token.value, _as_css_string)
        elif bare := _CSS_BARE_URL.match(source, start):
            yield Span(*bare.span(1), token.value, _as_bare_css_url)


def _css_addresses(source: str) -> Iterator[Any]:
    """The tokens, in order. Blocks may be nested without end, so there is no recursion."""
    import tinycss2

    blocks = [(iter(tinycss2.parse_component_value_list(source, skip_comments=True)), False)]
    rule = ""
    while blocks:
        tokens, takes_strings = blocks[-1]
        if (token := next(tokens, None)) is None:
            blocks.pop()
        elif token.type == "at-keyword":
            rule = token.lower_value
        elif token == ";" or token.type == "{} block":
            rule = ""
        elif rule == "namespace":  # its address is only a name
            continue
        elif token.type == "url" or (token.type == "string" and (takes_strings or rule == "import")):
            rule = ""
            yield token
        if token is not None and token.type == "function":
            blocks.append((iter(token.arguments), token.lower_name in _CSS_TAKE_STRINGS))
        elif token is not None and token.type.endswith("block"):
            blocks.append((iter(token.content), False))


def _as_css_string(address: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", address) + '"'


def _as_bare_css_url(address: str) -> str:
    return re.sub(r"""["'()\\]""", r"\\\g<0>", address)
