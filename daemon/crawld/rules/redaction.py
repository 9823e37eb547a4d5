"""Takes a session's secrets out of what a page's scripts have sent and got, before that is stored for an archive.

Each secret becomes one same word wherever it stands, so a player still finds the response for each request.
"""

import re
import zlib
from collections.abc import Iterable
from urllib.parse import quote, unquote

from crawld.rules import headers

_SHORTEST_KNOWN = 4
_TOKEN = re.compile(r"[\w.~+/=%|:-]{8,}", re.ASCII)
_SECRET_KEY = re.compile(r"token|secret|passw|jwt|sess|api[-_]?key|auth(?!or(?!iz))|credential|ticket", re.IGNORECASE)
_NO_SECRET_KEY = re.compile(r"type|expir|url|uri|endpoint|name|method", re.IGNORECASE)
# A field of JSON, also within a string, of a script's object, of a query or of a form.
_FIELD = re.compile(r"""(?<![\w-])([\w-]{1,60})\\?["']?\s?[:=]\s?\\?["']?(?:Bearer )?([\w.~+/=%|:-]{8,})""", re.ASCII)
_PLAIN = re.compile(r"[\d.:TZ+-]+|[A-Za-z_-]{1,15}|https?:.*|/.*")  # a number, a date, a word or an address


class Secrets:
    """Owns those that have been found."""

    def __init__(self, known: Iterable[str]) -> None:
        self._found = {secret for secret in known if len(secret) >= _SHORTEST_KNOWN}

    def add_likely(self, values: Iterable[str]) -> None:
        """Those that look like tokens."""
        self._found.update(value for value in values if _TOKEN.fullmatch(value) and not _PLAIN.fullmatch(value))

    def add_pairs(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Of web storage, whose values may be JSON."""
        for key, value in pairs:
            self.add_likely([value.strip('"')])
            self.add_fields(f'{key}="{value.strip(chr(34))}"')

    def add_headers(self, pairs: Iterable[tuple[str, str]]) -> None:
        for name, value in pairs:
            if name.lower() in ("cookie", "set-cookie"):
                cookies = value.split(";")[: 1 if name.lower() == "set-cookie" else None]
                self.add_likely(cookie.partition("=")[2].strip() for cookie in cookies)
            elif headers.is_secret(name) and _TOKEN.fullmatch(token := value.rpartition(" ")[2]):
                self._found.add(token)

    def add_fields(self, text: str) -> None:
        """Those that a name such as `access_token` gives away."""
        if _SECRET_KEY.search(text):
            fields = _FIELD.findall(text)
            self._found.update(
                value for key, value in fields if _SECRET_KEY.search(key) and not _NO_SECRET_KEY.search(key)
            )

    def are_in(self, text: str) -> bool:
        return self.redacted(text) != text

    def redacted(self, text: str) -> str:
        for secret in sorted(self._found, key=len, reverse=True):
            plain = unquote(secret)
            # Two bytes keep the secrets apart, and are of no use for guessing one.
            word = f"redacted{zlib.crc32(plain.encode(errors='replace')) & 0xFFFF:04x}"
            for spelling in {secret, plain, quote(plain, safe=""), plain.replace("/", "\\/")}:
                text = text.replace(spelling, word)
        return text

    def redacted_bytes(self, data: bytes) -> bytes:
        return self.redacted(text_of(data)).encode(errors="surrogateescape")


def text_of(data: bytes) -> str:
    """Any bytes, in a form that gives them back."""
    return data.decode(errors="surrogateescape")
