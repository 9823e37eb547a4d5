"""URLs as browsers read them. A stored URL is http(s) and ASCII. It has no password, and no fragment but a route."""

import fnmatch
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote, quote_from_bytes, unquote

import can_ada
import endec
from lru import LRU

from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import FetchError

_HTTP = ("http://", "https://")
_LONGEST_NAME = 254  # that DNS allows, with a final dot
TOO_MANY_LINKS = f"more than {limits.LINKS_PER_PAGE:,} different links"
_TOO_MANY_BYTES = f"its links are longer than {limits.LINK_BYTES_PER_PAGE:,} bytes together"
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_VISIBLE_ASCII = "".join(map(chr, range(0x20, 0x7F)))
_ESCAPES = re.compile(r"(?:%[89a-fA-F][0-9a-fA-F])+")
_ESCAPED_TEXT = re.compile(r"%[89a-fA-F][^/?&=#]*")  # in GBK, a character's second byte may be ASCII
_PUNYCODE = re.compile(r"\bxn--([a-z0-9-]+)")
_UNMISTAKABLE = re.compile(r"[a-z0-9ß-öø-ÿ\u3041-\u30fe\u4e00-\u9fff\uac00-\ud7af-]+")  # Cyrillic can spell "apple"
_LIKE_PUNCTUATION = re.compile("[\u2044\u2215\uff0f\u115f\u1160\u3164\uffa0]")
_ROUTE = re.compile(r"#(?:!/?|/)[^#/?][^#]*")  # as in /#/guide. An empty one is the page itself
_USERINFO = re.compile(r"(?<=//)[^/?#\s]*@")
_BARE_HOST = re.compile(
    r"(?://)?(localhost|\[[0-9a-f:.]+\]|\d+\.\d+\.\d+\.\d+|(?:[\w-]+[.。])+[^\W\d_][\w-]+\.?|[\w-]+(?=:\d))"
    r"(:\d+)?(?:[/?#]|$)",
    re.IGNORECASE,
)


# A site's pages repeat each other's links, so those that do not depend on the page's own name are remembered.
_PATH_START = re.compile(r"[./]|[\w-]+(?:[./]|$)|https?://")
_REMEMBERED_OF_A_BASE = 250
_LONGEST_REMEMBERED = 300
_resolved: "LRU[str, dict[str, str]]" = LRU(500)  # by the origin or the folder


def canonical(text: str) -> str | None:
    """The stored form of an absolute URL, or None if it is not a valid http(s) URL."""
    try:
        return _stored_form(can_ada.parse(text))
    except (ValueError, TypeError):  # TypeError: a lone surrogate
        return None


def with_route(text: str, base: str | None = None) -> str | None:
    """As `canonical`, but a fragment that is a script's route stays."""
    try:
        url = can_ada.parse(base) + text if base else can_ada.parse(text)
    except (ValueError, TypeError):
        return None
    route = _ROUTE.match(url.hash)
    return (stored := _stored_form(url)) and stored + (route[0] if route else "")


def without_route(url: str) -> str:
    return url.partition("#")[0]


def resolve(base: str, reference: str, encoding: str = "utf-8") -> str | None:
    """Where a link on the page `base` leads. `encoding` is the page's, for the query."""
    return next(iter(resolve_all(base, [reference], encoding)), None)


def resolve_all(base: str, references: Iterable[str], encoding: str = "utf-8") -> list[str]:
    """The distinct targets of a page's links, in order, less those that are not http(s).

    Raises FetchError as soon as they are past the limits.
    """
    page = can_ada.parse(base)
    folder = base[: without_route(base).partition("?")[0].rindex("/")]
    keys = (f"{origin(base)} ", folder)
    in_origin, in_folder = (_resolved.setdefault(key, {}) if len(key) < _LONGEST_REMEMBERED else {} for key in keys)
    targets: dict[str | None, None] = {}
    resolved: set[str] = set()
    room = limits.LINK_BYTES_PER_PAGE
    for reference in references:
        if target := in_origin.get(reference):
            targets[target] = None
            continue
        if "#" in reference:
            reference = reference[: reference.index("#") + 1]
        if not (target := in_folder.get(reference)):
            if reference in resolved:
                continue
            resolved.add(reference)
            try:
                target = _stored_form(page + (reference if encoding == "utf-8" else _encode_query(reference, encoding)))
            except (ValueError, TypeError):
                continue
            room -= len(target or "")
            if room < 0 or len(targets) > limits.LINKS_PER_PAGE:
                raise FetchError(Reason.TOO_MANY_LINKS, _TOO_MANY_BYTES if room < 0 else TOO_MANY_LINKS)
            is_short = target and len(target) + len(reference) < _LONGEST_REMEMBERED
            if target and is_short and _PATH_START.match(reference) and reference.isascii():
                known = in_origin if reference[0] == "/" and reference[-1] != "#" else in_folder
                if len(known) < _REMEMBERED_OF_A_BASE:
                    known[reference] = target
        targets[target] = None
    return [target for target in targets if target]


def resolve_header(base: str, value: str) -> str | None:
    """Resolves a header's URL, whose raw bytes browsers escape whatever their charset."""
    return resolve(base, quote(value.strip(" \t"), safe=_VISIBLE_ASCII, encoding="latin-1"))


def _stored_form(url: can_ada.URL) -> str | None:
    href = url.href
    if not href.startswith(_HTTP) or (len(href) > _LONGEST_NAME and len(url.hostname) > _LONGEST_NAME):
        return None
    if "#" in href:
        href = href[: href.index("#")]
    return _USERINFO.sub("", href, count=1) if "@" in href and url.has_credentials() else href


def _encode_query(reference: str, encoding: str) -> str:
    if reference.isascii():
        return reference

    def escape(match: re.Match[str]) -> str:
        encoded = endec.encode(match[0], encoding, "xmlcharrefreplace")
        return quote_from_bytes(encoded, safe="!$%()*+,/:=?@[\\]^`{|}")

    path, mark, query = reference.partition("#")[0].partition("?")
    return path + mark + _NON_ASCII.sub(escape, query)


def from_user(text: str, *, keeps_route: bool = False, has_credentials: bool = False) -> str:
    """A URL as a person typed it, perhaps without a scheme. Raises ValueError with the reason."""
    text = text.strip()
    if not text[:8].lower().startswith(_HTTP):
        bare = _BARE_HOST.match(text)
        if not bare:
            raise ValueError("not an http or https URL")
        # Public sites redirect to HTTPS by themselves, and many others have none.
        # But a password would be out in the clear before that redirect.
        is_secure = bare[2] == ":443" or (has_credentials and bare[2] != ":80")
        text = ("https://" if is_secure else "http://") + text.removeprefix("//")
    if (url := with_route(text) if keeps_route and "#" in text else canonical(text)) is None:
        raise ValueError("not a valid URL")
    return url


def userinfo(text: str) -> str | None:
    """The `user:password` that a typed URL holds, still percent-encoded."""
    match = _USERINFO.search(text) if "@" in text else None
    return match[0][:-1] if match and "/" not in text[: match.start() - 2] else None


def without_password(text: str) -> str:
    return _USERINFO.sub("", text)


def readable(url: str) -> str:
    """As a browser's address bar shows it. What could be mistaken or could hide stays encoded."""
    if "%" not in url and "xn--" not in url:
        return url
    scheme, slashes, rest = url.partition("://")
    name, slash, path = rest.partition("/")
    return scheme + slashes + _PUNYCODE.sub(_readable_label, name) + slash + readable_path(path)


def decoded(url: str) -> str:
    """With all its text beyond ASCII spelled out, from UTF-8 or GBK. It is for matching, not for showing."""
    scheme, slashes, rest = url.partition("://")
    name, slash, path = rest.partition("/")
    return scheme + slashes + _PUNYCODE.sub(_readable_label, name) + slash + _ESCAPED_TEXT.sub(_decoded_text, path)


def _decoded_text(match: re.Match[str]) -> str:
    said = _ESCAPES.sub(lambda escapes: unquote(escapes[0]), match[0])
    return unquote(match[0], "gb18030") if "\ufffd" in said else said


def readable_path(path: str) -> str:
    return _ESCAPES.sub(_readable_escapes, path)


def _readable_escapes(match: re.Match[str]) -> str:
    said = unquote(match[0])
    return said if said.isprintable() and "\ufffd" not in said and not _LIKE_PUNCTUATION.search(said) else match[0]


def _readable_label(match: re.Match[str]) -> str:
    try:
        label = match[1].encode().decode("punycode")
    except UnicodeError:
        return match[0]
    return label if _UNMISTAKABLE.fullmatch(label) else match[0]


def origin(url: str) -> str:
    return url[: url.index("/", 8)]


def target(url: str) -> str:
    """The path, the query and the route."""
    return url[url.index("/", 8) :]


def request_target(url: str) -> str:
    """What a server gets of that."""
    return target(url).partition("#")[0]


def section(url: str) -> str:
    """The part of a site that a URL seems to belong to: its first folder or name, whatever its numbers."""
    return re.sub(r"\d+", "0", re.split(r"[/?]", target(url)[1:], maxsplit=1)[0])


def split_origin(site_origin: str) -> tuple[str, str, int]:
    """The scheme, the host name (an IPv6 address has no brackets) and the port."""
    scheme, _, authority = site_origin.partition("://")
    name, colon, port = authority.rpartition(":")
    if not colon or port.endswith("]"):
        name, port = authority, "443" if scheme == "https" else "80"
    return scheme, name.strip("[]"), int(port)


def hostname(url: str) -> str:
    return split_origin(origin(url))[1]


def is_address(name: str) -> bool:
    return ":" in name or name.rpartition(".")[2].isdigit()


def bare_host(name: str) -> str:
    name = name.rstrip(".") or name
    return name[4:] if name.startswith("www.") and "." in name[4:] else name


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


@lru_cache(maxsize=4096)
def domain(name: str) -> str:
    """The registrable domain, or the name itself if it has none."""
    return name if is_address(name) else _suffixes().privatesuffix(name) or name


def is_safe_hop(source: str, target: str) -> bool:
    """Whether a redirect stays on its origin, or leads to HTTPS on its host."""
    before, after = canonical(source), canonical(target)
    if before is None or after is None:
        return False
    return origin(before) == origin(after) or (after.startswith("https:") and hostname(before) == hostname(after))


def is_public_name(name: str) -> bool:
    """Whether it ends in a suffix that the public can register under."""
    return not is_address(name) and _suffixes().publicsuffix(name, accept_unknown=False) is not None


def host_of(name: str, politeness: str) -> str:
    """The unit of politeness that a host name belongs to."""
    return domain(name) if politeness == "domain" else bare_host(name)


def host_from_user(text: str, politeness: str) -> str:
    """The same, for a name or URL that a person typed."""
    if "/" not in text and "[" not in text and text.count(":") > 1:
        text = f"[{text}]"
    url = canonical(text if "://" in text else f"http://{text}")
    if url is None or ("://" not in text and "/" in text.rstrip("/")):
        raise ValueError(f"{without_password(text)!r} is not a host name")
    return host_of(hostname(url), politeness)


@lru_cache(maxsize=64)
def _name_matcher(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)), re.IGNORECASE)


def drop_params(url: str, patterns: tuple[str, ...]) -> str:
    """Cuts the named parameters from the query and the path, and leaves every other byte alone."""
    if not patterns or "=" not in url:
        return url
    if "#" in url:
        return "#".join(drop_params(part, patterns) for part in url.split("#"))
    is_dropped = _name_matcher(patterns).match
    address, mark, query = url.partition("?")
    if ";" in address:
        address = re.sub(r";([^;/=]+)=[^;/]*", lambda m: "" if is_dropped(m[1]) else m[0], address)
    if mark:
        kept = [pair for pair in query.split("&") if not is_dropped(pair.partition("=")[0])]
        mark, query = "?" if kept else "", "&".join(kept)
    return address + mark + query
