"""Finds a body's charset: byte-order mark, header, meta, strict UTF-8, and at last a guess."""

import codecs
import re
from collections.abc import Iterator
from functools import cache, lru_cache

import endec
import webencodings

MULTI_BYTE = frozenset({"gbk", "gb18030", "big5", "shift_jis", "euc-jp", "iso-2022-jp", "euc-kr"})

_BOMS = {
    **dict.fromkeys((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}
_STANDARD_NAMES = {
    "cp932": "shift_jis",
    "cp949": "euc-kr",
    "cp950": "big5",
    "big5hkscs": "big5",
    "cp874": "windows-874",
    "iso2022_jp": "iso-2022-jp",
    "euc_jis_2004": "euc-jp",
    "utf_16_le": "utf-16le",
    "utf_16_be": "utf-16be",
    "mac_roman": "macintosh",
    "mac_cyrillic": "x-mac-cyrillic",
}
_LONGEST_DECLARATION = 4096
_META_REACH = 64 * 1024
_STRAY_BYTES = 2  # so many do not make a label wrong
_GUESS_REACH = 1 << 20
_GUESS_PIECES = 500
_ASCII, _FEW, _ONE_RARE_CHARACTER = bytes(range(128)), 16, 0.03
_MOST_MESS = 0.5  # the library's 0.2 rejects real Japanese and Korean pages

_MARKUP = re.compile(
    rb"""<!--.*?(?:(?<=--)>|\Z)|<(/?[a-z][^\s/>]*+)((?:=\s*+"[^"]*+"?|=\s*+'[^']*+'?|[^>])*+)(>?)|<[!/?][^>]*+""",
    re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(rb"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_CONTENT_CHARSET = re.compile(rb"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;"'][^\s;]*))""", re.IGNORECASE)
_XML_DECLARATION = re.compile(rb"""\s*<\?xml[^>]{0,200}?encoding\s*=\s*["']([^"']+)""")
_BETWEEN_TAGS = re.compile(rb"[^<>\n]+")


@lru_cache(maxsize=256)
def encoding_named(label: str | None) -> str | None:
    """The Encoding Standard's name for a label."""
    encoding = webencodings.lookup(label) if label else None
    return None if encoding is None or encoding.name in ("replacement", "x-user-defined") else encoding.name


@cache
def codec(encoding: str) -> str:
    """Python's nearest codec, for text that comes as a stream. Browsers read GBK with the wider gb18030."""
    known = webencodings.lookup(encoding)
    return "gb18030" if encoding == "gbk" else known.codec_info.name if known else encoding


def of_queries(encoding: str) -> str:
    """What browsers encode a link's query in, on a page of that encoding."""
    return encoding if encoding_named(encoding) and not encoding.startswith("utf-16") else "utf-8"


def decode_as(body: bytes, encoding: str) -> str:
    """As the Encoding Standard says. A byte-order mark or a stored page may name one that only Python knows."""
    if encoding != "utf-8" and encoding_named(encoding):
        return endec.decode(body, encoding, "replace", bom="strip")
    return body.decode(encoding, "replace").removeprefix("\ufeff")


def decode(body: bytes, header_label: str | None = None, *, is_markup: bool = True) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    for bom, encoding in _BOMS.items():
        if body.startswith(bom):
            return decode_as(body, encoding), encoding
    declared = []
    for encoding in _declarations(body, header_label, is_markup):
        text = decode_as(body, encoding)
        if "\ufffd" not in text:
            return text, encoding
        if _is_utf8(body):
            return body.decode(), "utf-8"
        declared.append((text, encoding))
        if _is_mostly_right(text, encoding):
            return text, encoding
    # Servers and editors say UTF-8 by default, and nothing else without a reason.
    for text, encoding in declared:
        if encoding != "utf-8" or text.count("\ufffd") <= _STRAY_BYTES:
            return text, encoding
    text = decode_as(body, "utf-8")
    if _is_utf8(body) or ("\ufffd" in text and _is_mostly_right(text, "utf-8")):
        return text, "utf-8"
    encoding = guess(body)
    return decode_as(body, encoding), encoding


def of_a_table(start: bytes) -> str:
    """A few names among URLs are too little text for charset-normalizer, so Firefox's detector guesses."""
    from chardetng_py import EncodingDetector

    if (encoding := decode(start, is_markup=False)[1]).startswith("utf"):
        return encoding
    detector = EncodingDetector()
    detector.feed(start, last=False)  # it may end within a character
    return _standard_name(detector.guess(tld=None, allow_utf8=False)) or encoding


def _is_utf8(body: bytes) -> bool:
    try:
        # ISO-2022 and UTF-16 may well pass for it, but for their escapes and their zeros.
        return "\x1b$" not in body.decode() and body.count(0, 0, 64) < 8
    except UnicodeDecodeError:
        return False


def _is_mostly_right(text: str, encoding: str) -> bool:
    """A character cut in half, as in a shortened teaser, does not make an encoding wrong."""
    errors = text.count("\ufffd")
    right = len(text) - len(text.encode("ascii", "ignore")) - errors
    return right >= (2 if encoding == "utf-8" else 10) * errors


def _declarations(body: bytes, header_label: str | None, is_markup: bool) -> Iterator[str]:
    labelled = encoding_named(header_label)
    # Nearly any bytes decode as UTF-16, but real markup in it is full of zeros.
    if labelled and (not labelled.startswith("utf-16") or b"\0" in body[:1024] or not is_markup):
        yield labelled
    if is_markup and (declared := declared_encoding(body)):
        yield declared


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
    if label and label.strip().lower() == b"x-user-defined":
        return "windows-1252"
    encoding = encoding_named(label.decode("latin-1")) if label else None
    # A declaration that could be read as ASCII is not in UTF-16.
    return "utf-8" if encoding and encoding.startswith("utf-16") else encoding


def guess(body: bytes) -> str:
    """charset-normalizer's. It is shown the text without the markup, and a tie goes to the usual ones."""
    from charset_normalizer import from_bytes

    pieces = [piece for piece in _BETWEEN_TAGS.findall(body, 0, _GUESS_REACH) if not piece.isascii()]
    sample = b"\n".join(pieces[:_GUESS_PIECES]) or body
    possible = [name for name in _web_codecs() if b"\0" in body or not name.startswith("utf_16")]
    matches = list(from_bytes(sample, threshold=_MOST_MESS, cp_isolation=possible, preemptive_behaviour=False))
    if not matches:
        return "windows-1252"
    # In a word or two, one rare character decides the score.
    margin = _ONE_RARE_CHARACTER if matches[0].multi_byte_usage and len(body.translate(None, _ASCII)) <= _FEW else -1
    near = (match for match in matches if not matches[0] < match or match.chaos - matches[0].chaos <= margin)
    tied = [name for match in near for name in match.could_be_from_charset]
    usual = ["gb18030"] if matches[0].coherence else ["gb18030", "cp1252"]  # which is for text of no known language
    return _standard_name(next((name for name in usual if name in tied), matches[0].encoding)) or "windows-1252"


@cache
def _web_codecs() -> list[str]:
    from charset_normalizer.constant import IANA_SUPPORTED

    return list(filter(_standard_name, IANA_SUPPORTED))


def _standard_name(python_codec: str) -> str | None:
    return encoding_named(_STANDARD_NAMES.get(python_codec) or python_codec.replace("_", "-"))


def as_utf8_page(body: bytes, encoding: str) -> bytes:
    """An HTML page in UTF-8 that says so, and so opens rightly from a disk."""

    def correct(tag: re.Match[bytes]) -> bytes:
        if tag[0][:5].lower() == b"<?xml":
            return re.sub(rb"""(encoding\s*=\s*["'])[^"']*""", rb"\1utf-8", tag[0])
        is_declaration = tag[3] and tag[1].lower() == b"meta" and _meta_label(tag[2])
        return re.sub(rb"""(?i)(charset\s*=\s*["']?)[^\s"';/>]+""", rb"\1utf-8", tag[0]) if is_declaration else tag[0]

    page = decode_as(body, encoding).encode()
    start = page[:_META_REACH].lower()
    last_mention = max(start.rfind(b"charset"), start.find(b"<?xml"))
    reach = min(last_mention + _LONGEST_DECLARATION, _META_REACH)
    page = _MARKUP.sub(correct, page[:reach]) + page[reach:]
    # Browsers look for the declaration in the first 1024 bytes, and a byte-order mark beats all.
    return page if declared_encoding(b" " + page[:1023]) and b"<?xml" not in page[:1024] else codecs.BOM_UTF8 + page
