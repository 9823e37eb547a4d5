"""The headers that carry credentials, and those that anyone may see."""

import base64
import re
from collections.abc import Mapping

from crawld.model.tasks import Headers
from crawld.settings.secrets import HARMLESS_HEADERS

_CARRIES_A_SECRET = re.compile(
    r"token|secret|session|api-?key|authorization|authentication-info|[cx]srf|jwt|cookie|passw|^x-auth", re.IGNORECASE
)
_OF_THE_REQUEST = frozenset({"If-None-Match", "If-Modified-Since", "Content-Type"})


def without_credentials(sent: Mapping[str, str]) -> Headers:
    return [(name, value) for name, value in sent.items() if name in HARMLESS_HEADERS or name in _OF_THE_REQUEST]


def is_secret(name: str) -> bool:
    return _CARRIES_A_SECRET.search(name) is not None


def without_secrets(received: Headers) -> Headers:
    return [(name, value) for name, value in received if not is_secret(name)]


def basic_credentials(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()
