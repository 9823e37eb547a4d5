"""Finds a body's charset: byte-order mark, header, meta, strict UTF-8, and at last a guess."""

import codecs
import re
from collections.abc import Iterator
from functools import cache, lru_cache

import webencodings

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}
_META_REACH = 64 * 1024
_GUESS_SAMPLE = 16 * 1024
# In the order in which they win a tie.
_GUESSES = (
    *("gb18030", "big5", "shift_jis", "euc-jp", "euc-kr", "windows-1251", "koi8-r", "windows-1252"),
    *("windows-1250", "windows-1253", "windows-1254", "windows-1255", "windows-1256", "windows-874"),
)
_EURO_SIGNS = {"gb18030": b"\x80", "big5hkscs": b"\xa3\xe1"}

_MARKUP = re.compile(
    rb"""<!--.*?(?:(?<=--)>|\Z)|<(/?[a-z][^\s/>]*+)((?:=\s*+"[^"]*+"?|=\s*+'[^']*+'?|[^>])*+)(>?)|<[!/?][^>]*+""",
    re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(rb"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_CONTENT_CHARSET = re.compile(rb"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;"'][^\s;]*))""", re.IGNORECASE)
_XML_DECLARATION = re.compile(rb"""\s*<\?xml[^>]{0,200}?encoding\s*=\s*["']([^"']+)""")
_HIGH_BYTES = bytes(range(128, 256))
_FOREIGN_RUN = re.compile(rb"[^<>\n\x80-\xff]{0,40}+[\x80-\xff][^<>\n]*+")


@lru_cache(maxsize=256)
def encoding_named(label: str | None) -> str | None:
    """The Encoding Standard's name for a label."""
    encoding = webencodings.lookup(label) if label else None
    return None if encoding is None or encoding.name in ("replacement", "x-user-defined") else encoding.name


@cache
def codec(encoding: str) -> str:
    """Python's codec for an encoding. Browsers read GBK with the wider gb18030."""
    known = webencodings.lookup(encoding)
    return "gb18030" if encoding == "gbk" else known.codec_info.name if known else encoding


def _lenient(replacement: str | None) -> str:
    """Registers an error handler for what browsers decode and Python's codecs do not."""

    def handle(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeDecodeError)
        euro = _EURO_SIGNS.get(error.encoding)
        if euro and error.object.startswith(euro, error.start):
            return "€", error.start + len(euro)
        if replacement is None:
            raise error
        return replacement, error.end

    name = f"crawld-{'strict' if replacement is None else 'replace'}"
    codecs.register_error(name, handle)
    return name


_STRICT, REPLACE = _lenient(None), _lenient("\ufffd")


def decode_as(body: bytes, encoding: str) -> str:
    return body.decode(codec(encoding), REPLACE).removeprefix("\ufeff")


def decode(body: bytes, header_label: str | None = None, *, is_markup: bool = True) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    for bom, encoding in _BOMS.items():
        if body.startswith(bom):
            return decode_as(body, encoding), encoding
    refused = []
    for encoding in _candidates(body, header_label, is_markup):
        try:
            return body.decode(codec(encoding), _STRICT), encoding
        except UnicodeDecodeError:
            refused.append(encoding)
    # A character cut in half, as in a shortened teaser, does not make a label wrong.
    for encoding in refused:
        text = decode_as(body, encoding)
        errors = text.count("\ufffd")
        if len(text) - len(text.encode("ascii", "ignore")) - errors >= (2 if encoding == "utf-8" else 10) * errors:
            return text, encoding
    encoding = guess(body)
    return decode_as(body, encoding), encoding


def _candidates(body: bytes, header_label: str | None, is_markup: bool) -> Iterator[str]:
    labelled = encoding_named(header_label)
    # Nearly any bytes decode as UTF-16, but real markup in it is full of zeros.
    if labelled and (not labelled.startswith("utf-16") or b"\0" in body[:1024] or not is_markup):
        yield labelled
    if is_markup and (declared := declared_encoding(body)):
        yield declared
    if b"\x1b$B" in body and body.isascii():
        yield "iso-2022-jp"
    yield "utf-8"


def declared_encoding(body: bytes) -> str | None:
    """What a meta tag in either spelling, or else an XML declaration, names."""
    for tag in _MARKUP.finditer(body, 0, _META_REACH):
        if tag[3] and tag[1].lower() == b"meta" and (encoding := _of_label(_meta_label(tag[2]))):
            return encoding
    declaration = _XML_DECLARATION.match(body)
    return _of_label(declaration[1]) if declaration else None


def _meta_label(markup: bytes) -> bytes | None:
    attributes: dict[bytes, bytes] = {}
    for name, *values in _ATTRIBUTE.findall(markup):
        attributes.setdefault(name.lower(), b"".join(values))
    if b"charset" in attributes:
        return attributes[b"charset"]
    if attributes.get(b"http-equiv", b"").lower() != b"content-type":
        return None
    match = _CONTENT_CHARSET.search(attributes.get(b"content", b""))
    return b"".join(match.groups(b"")) if match else None


def _of_label(label: bytes | None) -> str | None:
    encoding = encoding_named(label.decode("latin-1")) if label else None
    # A declaration that could be read as ASCII is not in UTF-16.
    return "utf-8" if encoding and encoding.startswith("utf-16") else encoding


def guess(body: bytes) -> str:
    """The likeliest legacy encoding, judged by the text alone, which markup would dilute."""
    from charset_normalizer import from_bytes

    sample = b""
    for run in _FOREIGN_RUN.finditer(body, 0, 64 * _GUESS_SAMPLE):
        if sample and len(sample) + len(run[0]) > _GUESS_SAMPLE:
            break
        sample += run[0] + b"\n"
    if _looks_like_gb2312(sample):
        return "gb18030"
    names = {codecs.lookup(codec(name)).name: name for name in _GUESSES}
    ranked = []
    for match in from_bytes(sample, cp_isolation=list(names), preemptive_behaviour=False):
        for alias in match.could_be_from_charset:
            if name := names.get(codecs.lookup(alias).name):
                ranked.append(name)
    if _looks_western(sample):
        latin = [name for name in ranked if name in ("windows-1250", "windows-1252", "windows-1254")]
        is_odd = re.search(r"[A-Za-z][³¹¾¿ðýþ]|[\ufffd]", decode_as(sample, "windows-1252"))
        return latin[0] if latin and is_odd else "windows-1252"
    return ranked[0] if ranked else _least_broken(sample)


def _looks_like_gb2312(sample: bytes) -> bool:
    """Whether it is nearly all common hanzi. On a few of them, charset-normalizer says Korean or Big5."""
    leads = [pair[0] for pair in re.findall(rb"[\x80-\xff].?", sample, re.DOTALL) if pair[1:] >= b"\xa1"]
    high = len(sample) - len(sample.translate(None, _HIGH_BYTES))
    hanzi = [lead for lead in leads if 0xB0 <= lead <= 0xD7]
    common = len(hanzi) + sum(lead <= 0xA3 for lead in leads)
    # Hangul shares the rows up to C8, and KOI8-R's small letters those from C0.
    is_varied = len(hanzi) < 6 or (min(hanzi) < 0xC0 and max(hanzi) > 0xC8)
    return bool(hanzi) and 2 * common >= 0.95 * high and is_varied


def _looks_western(sample: bytes) -> bool:
    """Accents stand alone among ASCII letters, where other scripts come in runs of high bytes."""
    high = len(sample) - len(sample.translate(None, _HIGH_BYTES))
    lonely = len(re.findall(rb"(?<![\x80-\xff])[\x80-\xff](?![\x80-\xff])", sample))
    return 2 * lonely >= high and 2 * high <= len(sample)


def _least_broken(sample: bytes) -> str:
    return min(_GUESSES[:5], key=lambda name: decode_as(sample, name).count("\ufffd"))


def as_utf8_page(body: bytes, encoding: str) -> bytes:
    """An HTML page in UTF-8 that says so, and so opens rightly from a disk."""

    def correct(tag: re.Match[bytes]) -> bytes:
        if tag[0][:5].lower() == b"<?xml":
            return re.sub(rb"""(encoding\s*=\s*["'])[^"']*""", rb"\1utf-8", tag[0])
        is_declaration = tag[3] and tag[1].lower() == b"meta" and _meta_label(tag[2])
        return re.sub(rb"""(?i)(charset\s*=\s*["']?)[^\s"';/>]+""", rb"\1utf-8", tag[0]) if is_declaration else tag[0]

    page = decode_as(body, encoding).encode()
    page = _MARKUP.sub(correct, page[:_META_REACH]) + page[_META_REACH:]
    # Browsers look for the declaration in the first 1024 bytes, and a byte-order mark beats all.
    return page if declared_encoding(b" " + page[:1023]) and b"<?xml" not in page[:1024] else codecs.BOM_UTF8 + page
