"""The `sync` setting: the search engines that are kept equal to a job."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from crawld.settings import values as v

_INDEX = re.compile(r"[A-Za-z0-9][\w.-]{0,254}", re.ASCII)


@dataclass(frozen=True)
class SyncTarget:
    to: str
    url: str
    index: str
    rows: str = "pages"
    fields: tuple[str, ...] = ()
    auth: Mapping[str, v.Secret] | None = field(default=None, hash=False)


def _url(value: Any) -> str:
    url = v.checked_url(v.text(value).strip(), "http", "https")
    if re.search("[@?#]", url):
        raise ValueError("expected just the engine's address; give a password or a key as auth")
    return url.rstrip("/")


def _index(value: Any) -> str:
    if not _INDEX.fullmatch(v.text(value)):
        raise ValueError(f"expected a name of letters, digits, '-' and '_', not {value!r}")
    return str(value)


_KEYS: dict[str, v.Parser[Any]] = {
    "to": v.choice("meilisearch", "opensearch", "elasticsearch"),
    "url": _url,
    "index": _index,
    "rows": v.choice("pages", "chunks"),
    "fields": v.several(v.text),
    "auth": v.or_none(v.auth),
}


def targets(value: Any) -> tuple[SyncTarget, ...]:
    found = tuple(SyncTarget(**each) for each in v.several(v.table(_KEYS, required=("to", "url", "index")))(value))
    if len({(each.url, each.index) for each in found}) < len(found):
        raise ValueError("two of them name the same index")
    return found


def output_name(place: int) -> str:
    return f"sync {place + 1}" if place else "sync"
