"""What kind of file a response is."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

from msgspec.structs import astuple

from crawld.model import limits
from crawld.model.reasons import Reason
from crawld.model.tasks import Fault, Fetch, FetchError, Result

HTML_TYPES = frozenset({"text/html", "application/xhtml+xml"})
UNKNOWN_TYPES = frozenset({"", "unknown/unknown", "application/unknown", "*/*", "application/octet-stream"})

BINARY = "application/octet-stream"

_ITEM = re.compile(r"""(?:[^,"]|"(?:[^"\\]|\\.)*"?)+""")
_TYPE = re.compile(r"\s*([\w.+*-]{1,100}/[\w.+*-]{1,100})", re.ASCII)
_CHARSET = re.compile(r"""charset\s*=\s*["']?\s*([^\s"';,]+)""", re.IGNORECASE)
_XHTML_ROOT = re.compile(rb"(?s)(?:[^<]++|<!--.*?-->|<[?!][^>]*+>)*+<html\s[^>]*www\.w3\.org/1999/xhtml")
_HTML_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*<(?:!--|(?:!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title"
    rb"|b|body|br|p|meta|frameset)[\s>])",
    re.IGNORECASE,
)
_SIGNATURES = {
    b"%PDF-": "application/pdf",
    b"\x1f\x8b": "application/gzip",
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"Rar!\x1a\x07": "application/vnd.rar",
    b"7z\xbc\xaf": "application/x-7z-compressed",
    # Office documents are such containers, so neither is taken for a bulky archive.
    b"PK\x03\x04": BINARY,
    b"\xd0\xcf\x11\xe0": BINARY,
}
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_CONTROLS_IN_TEXT = 0.03  # at most. Random bytes have one in ten
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
# For servers that call everything application/octet-stream.
_BULKY_EXTENSIONS = {
    "application/zip": "zip jar apk whl",
    "application/gzip": "gz tgz",
    "application/x-tar": "tar",
    "application/x-bzip2": "bz2",
    "application/x-xz": "xz",
    "application/zstd": "zst",
    "application/x-7z-compressed": "7z",
    "application/vnd.rar": "rar",
    "application/x-iso9660-image": "iso",
    "application/x-raw-disk-image": "img qcow2 vmdk vdi vhd",
    "application/x-apple-diskimage": "dmg",
    "audio/unknown": "mp3 m4a aac flac wav ogg opus wma",
    "video/unknown": "mp4 m4v mkv webm avi mov wmv flv mpg mpeg rmvb",
}
_BY_EXTENSION = {ending: kind for kind, endings in _BULKY_EXTENSIONS.items() for ending in endings.split()}


@lru_cache(maxsize=256)
def parse_content_type(header: str) -> tuple[str, str | None]:
    """The media type, or "", and the charset label. Of a list the last type counts, as the Fetch Standard says."""
    kind, label = "", None
    for item in _ITEM.findall(header):
        named, labelled = _TYPE.match(item), _CHARSET.search(item)
        if named and named[1].lower() not in (kind, "*/*"):
            kind, label = named[1].lower(), None
        label = labelled[1] if labelled else label
    return kind, label


def type_by_name(url: str) -> str | None:
    return _BY_EXTENSION.get(url.partition("?")[0].rpartition(".")[2].lower())


def sniff(body: bytes) -> str:
    """The type of a body whose response named none."""
    start = body[:1024]
    if _HTML_START.match(start):
        return "text/html"
    if start.startswith(b"<?xml"):
        return "application/xhtml+xml" if b"<html" in start else "text/xml"
    is_text = start.startswith(_UTF_16_MARKS) or not _BINARY.search(start)
    return _by_signature(start) or ("text/plain" if is_text else BINARY)


def _by_signature(start: bytes) -> str | None:
    start = start.removeprefix(b"\xef\xbb\xbf").lstrip()  # as a script leaves before the file that it sends
    return next((kind for signature, kind in _SIGNATURES.items() if start.startswith(signature)), None)


def true_type(declared: str, label: str | None, body: bytes) -> str:
    """The declared type, unless there is none or the body plainly is something else."""
    if declared in UNKNOWN_TYPES:
        return declared if declared == BINARY else sniff(body)
    start = body[:1024]
    if declared in ("text/xml", "application/xml") and _XHTML_ROOT.match(start):
        return "application/xhtml+xml"
    if not is_text(declared) or start.startswith((b"<", *_UTF_16_MARKS)) or "utf-16" in (label or "").lower():
        return declared
    controls = len(_BINARY.findall(start.replace(b"\0", b"")))
    is_binary = controls > 2 + _CONTROLS_IN_TEXT * len(start) and not _HTML_START.search(start)
    return _by_signature(start) or (BINARY if is_binary else declared)


def is_text(kind: str) -> bool:
    return kind.startswith("text/") or kind.endswith(("+xml", "/xml", "json", "javascript"))


@lru_cache(maxsize=1024)
def is_wanted(kind: str, only: tuple[str, ...], skipped: tuple[str, ...]) -> bool:
    if only:
        return any(fnmatchcase(kind, pattern) for pattern in only)
    return not any(fnmatchcase(kind, pattern) for pattern in skipped)


def unwanted(kind: str) -> Fault:
    return Fault(Reason.CONTENT_TYPE, f"{kind} is left out by content_types or skip_types", kind)


def declared_type(result: Result) -> tuple[str, str | None]:
    """The media type and the charset label."""
    return parse_content_type(",".join(result.values("content-type"))[-limits.FIELD_LENGTH :])


def require_wanted(task: Fetch, kind: str) -> None:
    fetch_settings = task.fetch_settings
    # A job that keeps only PDFs still has to read the pages that lead to them.
    leads_on = kind in HTML_TYPES and fetch_settings.keep_links
    only = () if task.is_asset else fetch_settings.content_types
    if not leads_on and not is_wanted(kind, only, fetch_settings.skip_types):
        raise FetchError(*astuple(unwanted(kind)))
