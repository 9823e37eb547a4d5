"""What kind of file an answer is."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

HTML_TYPES = frozenset({"text/html", "application/xhtml+xml"})
UNKNOWN_TYPES = frozenset({"", "unknown/unknown", "application/unknown", "*/*", "application/octet-stream"})

_TYPE = re.compile(r"\s*([\w.+*-]{1,100}/[\w.+*-]{1,100})", re.ASCII)
_CHARSET = re.compile(r"""charset\s*=\s*["']?\s*([^\s"';,]+)""", re.IGNORECASE)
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
    b"GIF8": "image/gif",
    b"<?xml": "text/xml",
}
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
    """The media type, or "", and the charset label."""
    kind, label = _TYPE.match(header), _CHARSET.search(header)
    return kind[1].lower() if kind else "", label[1] if label else None


def type_by_name(url: str) -> str | None:
    return _BY_EXTENSION.get(url.partition("?")[0].rpartition(".")[2].lower())


def sniff(body: bytes) -> str:
    """The type of a body whose answer named none."""
    start = body[:1024]
    if _HTML_START.match(start):
        return "text/html"
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return "application/xhtml+xml" if kind == "text/xml" and b"<html" in start else kind
    is_text = start.startswith((b"\xff\xfe", b"\xfe\xff")) or not _BINARY.search(start)
    return "text/plain" if is_text else "application/octet-stream"


def is_text(kind: str) -> bool:
    return kind.startswith("text/") or kind.endswith(("+xml", "/xml", "json", "javascript"))


@lru_cache(maxsize=1024)
def is_wanted(kind: str, only: tuple[str, ...], skipped: tuple[str, ...]) -> bool:
    if only:
        return any(fnmatchcase(kind, pattern) for pattern in only)
    return not any(fnmatchcase(kind, pattern) for pattern in skipped)
