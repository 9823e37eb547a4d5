"""File names for URLs: readable, valid on common file systems, and never outside their folder."""

import hashlib
import mimetypes
import re
import unicodedata
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from crawld.parse import media
from crawld.rules import urls

_LONGEST_NAME = 120  # bytes
_LONGEST_PATH = 700
_INVALID = re.compile(r'[<>:"/\\|?*]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z0-9]{0,7}$|\.7z$")
_NEEDED = {"text/css": ".css", "image/svg+xml": ".svg"}  # a browser takes these from the disk by their names alone


def _readable(part: str) -> str:
    raw = unquote_to_bytes(part)
    for codec in ("utf-8", "gbk"):
        try:
            part = raw.decode(codec)
            break
        except UnicodeDecodeError:
            continue
    name = "".join(c if c.isprintable() else "_" for c in unicodedata.normalize("NFC", _INVALID.sub("_", part)))
    name = name.encode()[:_LONGEST_NAME].decode(errors="ignore")
    name = re.sub(r"^[.\s-]|[.\s]$", "_", name)
    return f"_{name}" if not name or _DEVICE.match(name) else name


def extension(name: str, content_type: str) -> str:
    """What the file must end in to open as what it is."""
    own = match[0] if (match := _EXTENSION.search(name)) else ""
    if content_type in media.HTML_TYPES:
        return own if own.lower() in (".html", ".htm") else ".html"
    if needed := _NEEDED.get(content_type):
        return own if own.lower() == needed else needed
    if content_type.endswith("javascript"):
        return own if own.lower() in (".js", ".mjs", ".cjs") else ".js"
    known = mimetypes.guess_all_extensions(content_type) if content_type not in media.UNKNOWN_TYPES else []
    is_misleading = own.lower() in (".html", ".htm", ".php", ".asp", ".aspx", ".jsp")
    return own if own and not is_misleading else known[0] if known else ".bin"


def candidates(url: str, content_type: str) -> Iterator[str]:
    """Relative paths, from the plainest on, without end. The first that is free is taken."""
    scheme, name, port = urls.split_origin(urls.origin(url))
    host = _readable(name if port == {"http": 80, "https": 443}[scheme] else f"{name}_{port}")
    path, mark, query = re.sub("/?#!?/?", "/", urls.target(url)).partition("?")  # a route is a path too
    *folders, last = path[1:].split("/")
    folders = [_readable(folder) for folder in folders]
    while len("/".join(folders).encode()) > _LONGEST_PATH:
        folders.pop()
    last = _readable(last or "index")
    ending = extension(last, content_type)
    stem = _readable(f"{last.removesuffix(ending)}@{query}") if mark else last.removesuffix(ending)
    tag = hashlib.sha256(url.encode()).hexdigest()[:8]
    yield "/".join([host, *folders, f"{stem}{ending}"])
    yield "/".join([host, *folders, f"{stem}~{tag}{ending}"])
    # A file has the name of one of its folders.
    yield "/".join([host, *(f"{folder}~" for folder in folders), f"{stem}~{tag}{ending}"])
    number = 0
    while number := number + 1:
        yield f"{host}~{number}/{stem}~{tag}{ending}"


def folded(path: str) -> str:
    """What two names have in common if a file system that ignores case takes them for one."""
    return unicodedata.normalize("NFD", path.upper().casefold())
