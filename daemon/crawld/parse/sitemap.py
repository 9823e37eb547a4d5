"""Reads sitemaps, sitemap indexes, URL lists, RSS and Atom, a chunk at a time."""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from lxml import etree

from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import FetchError, Sitemap
from crawld.parse import charset
from crawld.rules import politeness, urls

_ROOT = re.compile(
    rb"(?s)(?:[^<]++|<\?.*?\?>|<!--.*?-->|<![^>]*+>)*+<(?:\w+:)?(?:urlset|sitemapindex|rss|feed|RDF)[\s>]"
)
# A script's notices may stand before the XML. A page that quotes a sitemap starts otherwise.
_FIRST_ROOT = re.compile(
    rb"<(?i:!doctype html|html|head|body|title|textarea|script)[\s>]"
    rb"|(?P<xml>(?:<\?xml[^>]*+>\s*+(?:<\?[^>]*+>\s*+)*+)?<(?:urlset|sitemapindex|rss|feed)[\s>])"
)
_ROOT_TAG = re.compile(r"<(/?)(?:\w+:)?(?:urlset|sitemapindex|rss|feed|RDF)(?:\s[^<>]*+)?(?<!/)>", re.IGNORECASE)
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_REACH = 1 << 16
_ENTRIES = frozenset({"url", "sitemap", "item", "entry"})
_DATES = frozenset({"lastmod", "updated", "pubdate", "date"})
# libxml2's recovery would drop a bare ampersand with the name after it, and so alter the URL.
_DAMAGE = re.compile(
    r"(<!\[CDATA\[.*?(?:\]\]>|\Z))|(&)(?!(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});)"
    r"|<\?xml[^<>]*+>|[\x00-\x08\x0b\x0c\x0e-\x1f]",
    re.DOTALL,
)
_LONGEST_PIECE = 1 << 20


class _Full(Exception):
    pass


def is_markup_sitemap(start: bytes) -> bool:
    return _ROOT.match(start[:4096].replace(b"\0", b"")) is not None or _start_of_xml(start) is not None


def _start_of_xml(start: bytes) -> int | None:
    first = _FIRST_ROOT.search(start, 0, _REACH)
    return first.start() if first and first["xml"] else None


def read(chunks: Iterable[bytes], url: str) -> Sitemap:
    """What lies within the protocol's limits. `cut_short` says if there was more, or should have been."""
    collector = _Collector(url)
    texts = _decoded(chunks)
    try:
        start = next((text.lstrip() for text in texts if text.strip()), "")
        if start.startswith("<"):
            _read_markup(itertools.chain([start], texts), collector)
        else:
            for piece in _pieces(itertools.chain([start], texts), "\n"):
                for line in piece.splitlines():
                    collector.add(urls.canonical(line.strip()), None, "url")
    except _Full:
        collector.sitemap.cut_short = f"more than {limits.SITEMAP_URLS:,} URLs"
    except FetchError as error:
        if error.fault.reason != Reason.TOO_LARGE:
            raise
        collector.sitemap.cut_short = f"larger than {limits.SITEMAP_BYTES >> 20} MiB"
    return collector.sitemap


def _decoded(chunks: Iterable[bytes]) -> Iterator[str]:
    chunks = iter(chunks)
    start = b""
    while len(start) < _REACH and (chunk := next(chunks, None)) is not None:
        start += chunk
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        codec = "utf-16"
    else:
        start = start[_start_of_xml(start) or 0 :]
        declared = charset.declared_encoding(start[:1024]) or "utf-8"
        codec = "utf-8-sig" if declared == "utf-8" else charset.codec(declared)
    return codecs.iterdecode(itertools.chain([start], chunks), codec, "replace")


def _pieces(texts: Iterable[str], ending: str) -> Iterator[str]:
    """The same text, cut only after `ending` and never inside CDATA."""
    rest = ""
    for text in texts:
        rest += text
        cut = rest.rfind(ending) + 1
        opened = rest.rfind("<![CDATA[", 0, cut)
        if opened >= 0 and rest.find("]]>", opened, cut) < 0:
            cut = opened
        cut = len(rest) if len(rest) - cut > _LONGEST_PIECE else cut
        yield rest[:cut]
        rest = rest[cut:]
    yield rest


def _read_markup(texts: Iterable[str], collector: "_Collector") -> None:
    options: dict[str, Any] = {"target": collector, "recover": True, "resolve_entities": False}
    parser = etree.XMLParser(encoding="utf-8", no_network=True, **options)
    is_open = False  # the parser's recovery would close the root without a word
    try:
        for piece in _pieces(texts, ">"):
            for slash in _ROOT_TAG.findall(piece):
                is_open = not slash
            parser.feed(_DAMAGE.sub(lambda match: match[1] or ("&amp;" if match[2] else ""), piece).encode())
        parser.close()
    except etree.XMLSyntaxError:
        pass  # what came before the damage stands
    if is_open:
        collector.sitemap.cut_short = "it breaks off before its end"


class _Collector:
    """A parser target. It goes by local names, since many sitemaps get their namespace wrong."""

    def __init__(self, url: str) -> None:
        self.sitemap = Sitemap()
        self._path: list[str] = []
        self._bases = [url]  # by xml:base, for each open element
        self._text: list[str] = []
        self._location: str | None = None
        self._date: float | None = None
        self._permalink: str | None = None  # RSS may give it in place of a link
        self._room = limits.SITEMAP_BYTES  # relative URLs may grow

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        name = tag.rpartition("}")[2].rpartition(":")[2].lower()
        self._path.append(name)
        base = attributes.get(_XML_BASE)
        self._bases.append((base and urls.resolve(self._bases[-1], base)) or self._bases[-1])
        self._text = []
        if name in _ENTRIES and len(self._path) <= 3 and self._path[-2:-1] != ["entry"]:
            self._location, self._date, self._permalink = None, None, ""
        elif name == "guid" and attributes.get("isPermaLink") == "false":
            self._permalink = None
        elif self._path[-2:] == ["entry", "link"] and attributes.get("rel", "alternate") == "alternate":
            # Without resolving entities, libxml2 leaves an attribute's ampersands spelled so.
            self._locate(attributes.get("href", "").replace("&#38;", "&"), self._bases[-1])

    def _locate(self, reference: str, base: str) -> None:
        """An entry's first address counts."""
        if reference and self._location is None:
            self._location = urls.resolve(base, reference) or ""

    def data(self, text: str) -> None:
        self._text.append(text)

    def end(self, tag: str) -> None:
        name, base = self._path.pop(), self._bases.pop()
        if self._path and self._path[-1] in _ENTRIES:
            if name in ("loc", "link"):
                self._locate("".join(self._text).strip(), base)
            elif name in _DATES:
                self._date = _moment("".join(self._text).strip())
            elif name == "guid" and self._permalink is not None:
                self._permalink = "".join(self._text).strip()
            self._text = []
        elif name in _ENTRIES and self._path[-1:] != ["image"]:
            bare = urls.canonical(self._permalink or "".join(self._text).strip())
            self.add(bare if self._location is None else self._location or None, self._date, name)
            self._location = self._permalink = None

    def close(self) -> None:
        pass

    def add(self, url: str | None, date: float | None, entry: str) -> None:
        if url is None:
            return
        if len(self.sitemap.pages) + len(self.sitemap.sitemaps) >= limits.SITEMAP_URLS:
            raise _Full
        self._room -= len(url)
        if self._room < 0:
            raise FetchError(Reason.TOO_LARGE, "its URLs are too long")
        if entry == "sitemap":
            self.sitemap.sitemaps.append(url)
            self.sitemap.sitemap_dates |= {url: date} if date else {}
        else:
            self.sitemap.pages.append((url, date))


def _moment(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return politeness.http_date(text)
