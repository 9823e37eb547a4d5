"""WACZ 1.1.1: a WARC file, its index and a list of its pages in one ZIP."""

import hashlib
import json
import re
import sqlite3
import string
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote_to_bytes, urlencode

from crawld.model.times import rfc3339
from crawld.outputs.exports import archive, formats
from crawld.parse import media
from crawld.rules import urls
from crawld.version import VERSION

WARC = "data.warc.gz"

_PAGES_HEADER = {"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}
_NEVER_ESCAPED = string.punctuation.replace("#", "").replace("%", "")
_SESSION_IN_A_PATH = re.compile(r"(?<=/)\((?:(?:[a-z]\([0-9a-z]{24}\))+|[0-9a-z]{24})\)/(?=.+\.aspx)")
_SESSIONS_IN_A_QUERY = [
    re.compile(rf"^(.*){session}(?:&|$)")
    for session in (
        *(f"{name}=[0-9a-z]{{32}}" for name in ("jsessionid", "phpsessid", "sid")),
        "aspsessionid[a-z]{8}=[a-z]{24}",
        "cfid=[^&]+&cftoken=[^&]+",
    )
]


def write(records: Iterable[archive.Record], path: Path, title: str) -> None:
    # The lists wait in a temporary database, which sorts any number of lines in little memory.
    with zipfile.ZipFile(path, "w") as package, closing(sqlite3.connect("")) as lists:
        lists.executescript("CREATE TABLE captures (line BLOB); CREATE TABLE pages (line BLOB);")
        resources = [_add(package, f"archive/{WARC}", _listed(records, lists))]
        captures = lists.execute("SELECT line FROM captures ORDER BY line")
        resources.append(_add(package, "indexes/index.cdx", (line for (line,) in captures)))
        resources.append(_add(package, "pages/pages.jsonl", (line for (line,) in lists.execute("SELECT * FROM pages"))))
        about = {
            "profile": "data-package",
            "wacz_version": "1.1.1",
            "title": title,
            "software": f"crawld/{VERSION}",
            "created": rfc3339(round(time.time())),
            "resources": resources,
        }
        manifest = _add(package, "datapackage.json", [json.dumps(about, indent=2).encode()])
        _add(package, "datapackage-digest.json", [formats.json_line({key: manifest[key] for key in ("path", "hash")})])


def _add(package: zipfile.ZipFile, path: str, pieces: Iterable[bytes]) -> dict[str, Any]:
    """Without compression, so that a player can read any part of it."""
    digest, size = hashlib.sha256(), 0
    with package.open(zipfile.ZipInfo(path, time.localtime()[:6]), "w", force_zip64=True) as member:
        for piece in pieces:
            digest.update(piece)
            size += member.write(piece)
    return {"name": Path(path).name, "path": path, "hash": f"sha256:{digest.hexdigest()}", "bytes": size}


def _listed(records: Iterable[archive.Record], lists: sqlite3.Connection) -> Iterator[bytes]:
    """The WARC file. Its records are noted in the lists as they pass."""
    lists.execute("INSERT INTO pages VALUES (?)", (formats.json_line(_PAGES_HEADER),))
    opening = archive.opening(WARC)
    yield opening
    offset = len(opening)
    for record in records:
        row, response = record.item.row, record.response
        for capture, place in record.captures:
            line = _line(capture, response.fetched_at, offset + place.start, len(place))
            lists.execute("INSERT INTO captures VALUES (?)", (line,))
        if row.is_page and response.content_type in media.HTML_TYPES:
            page = {"id": str(response.seq), "url": row.url, "ts": rfc3339(response.fetched_at)}
            lists.execute(
                "INSERT INTO pages VALUES (?)", (formats.json_line(page | {"title": response.title or row.url}),)
            )
        offset += len(record.data)
        yield record.data


def _line(capture: archive.Capture, at: float, offset: int, length: int) -> bytes:
    """Of CDXJ."""
    facts = {
        "url": capture.url,
        "mime": capture.content_type or "unk",
        "status": str(capture.status),
        "digest": capture.digest,
        "length": str(length),
        "offset": str(offset),
        "filename": WARC,
    }
    url = capture.url
    if capture.post:  # players look it up with its body as a query, and take the nearest if none is equal
        facts |= {"method": "POST", "requestBody": _as_query(capture.post.posted or b"")}
        url += ("&" if "?" in url else "?") + facts["requestBody"]
    timestamp = re.sub(r"\D", "", rfc3339(at) or "")[:14]
    return f"{_sort_key(url)} {timestamp} {json.dumps(facts)}\n".encode()


def _as_query(posted: bytes) -> str:
    try:
        pairs = list(_leaves("", json.loads(posted)))
    except (ValueError, RecursionError):
        pairs = parse_qsl(posted.decode(errors="replace"))
    return urlencode([("__wb_method", "POST"), *pairs])[:4096]


def _leaves(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else ((name, each) for each in value):
            yield from _leaves(key, each)
    elif name:
        yield name, value if isinstance(value, str) else json.dumps(value)


def _sort_key(url: str) -> str:
    """The SURT form that pywb looks a URL up by. ReplayWeb.page goes by the URL itself."""
    scheme, name, port = urls.split_origin(urls.origin(url))
    host = ",".join(reversed(re.sub(r"^www\d*\.", "", name.strip(".")).split(".")))
    path, _, query = map(_plainly_escaped, urls.request_target(url).partition("?"))
    path = _SESSION_IN_A_PATH.sub("", re.sub("//+", "/", path))
    for session in _SESSIONS_IN_A_QUERY:
        query = session.sub(r"\1", query, count=1)
    query = "&".join(sorted(query.split("&"), key=lambda pair: pair.split("=", 1)))
    shown_port = "" if port == {"http": 80, "https": 443}[scheme] else f":{port}"
    return f"{host}{shown_port}){path.removesuffix('/') or '/'}{'?' * bool(query)}{query}"


def _plainly_escaped(part: str) -> str:
    """With only the escapes that are needed, in lower case."""
    plain = part.encode()
    while (plainer := unquote_to_bytes(plain)) != plain:
        plain = plainer
    return quote(plain, safe=_NEVER_ESCAPED).lower()
