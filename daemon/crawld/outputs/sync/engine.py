"""What crawld needs of a search engine.

The index is its own record of what has been written: each document says whose it is, of which page, and its digest.
So a kill or a restore of either side leaves nothing to reconcile but the two themselves.
"""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec
import requests

from crawld.engine.jobs.recipients import Recipients
from crawld.model.tasks import CaFile
from crawld.outputs.alerts.delivery import Adapter, UndeliveredError
from crawld.outputs.updates.documents import Document
from crawld.rules.headers import basic_credentials
from crawld.settings.sync import SyncTarget
from crawld.version import VERSION

OWNER, PAGE, DIGEST = "crawld_owner", "crawld_page", "crawld_digest"
KEYS = ("id", "url", PAGE, DIGEST)
KEYWORDS = ("id", "url", "job", "anchor", "language", "content_type", "encoding", "canonical")  # not searched by word

_TIMEOUTS = (10.0, 120.0)


class RefusedError(UndeliveredError):
    """The engine will not take these documents together, however often they are sent."""


class SearchEngine:
    """One index. Any thread may call it, and all that fails raises UndeliveredError."""

    batch = (1000, 4 << 20)  # the most documents and bytes of one write

    def __init__(self, target: SyncTarget, ca_file: CaFile | None) -> None:
        self.target = target
        self._adapter = Adapter(Recipients(ca_file=ca_file))

    def prepare(self, fields: Sequence[str]) -> None:
        """Makes the index if it is missing, and waits for what an earlier process has left it to do."""
        raise NotImplementedError

    def held(
        self, owner: str, pages: Collection[str] | None, fields: Sequence[str], step: int = 1000
    ) -> Iterator[Document]:
        """The owner's documents of these pages, or all of them."""
        raise NotImplementedError

    def delete(self, ids: Sequence[str]) -> None:
        raise NotImplementedError

    def _write(self, documents: Sequence[Document]) -> dict[str, str]:
        raise NotImplementedError

    def write(self, documents: Sequence[Document]) -> dict[str, str]:
        """Returns when the engine has confirmed them, with why it has refused any, by their ids."""
        try:
            return self._write(documents)
        except RefusedError as error:
            if len(documents) == 1:
                return {documents[0]["id"]: str(error)}
        middle = len(documents) // 2
        return self.write(documents[:middle]) | self.write(documents[middle:])

    def _headers(self) -> dict[str, str]:
        try:
            auth = {name: secret.reveal() for name, secret in (self.target.auth or {}).items()}
        except ValueError as error:
            raise UndeliveredError(f"auth: {error}") from None
        headers = {"User-Agent": f"crawld/{VERSION}"}
        if "token" in auth:
            scheme = "ApiKey" if self.target.to == "elasticsearch" else "Bearer"
            headers["Authorization"] = f"{scheme} {auth['token'].strip()}"
        elif auth:
            headers["Authorization"] = basic_credentials(auth["user"], auth["password"])
        return headers

    def call(self, method: str, path: str, body: Any = None, *, may_be_missing: bool = False) -> Any:
        """A body of bytes is JSON Lines. No redirect is followed, since the key would go along."""
        kind = "application/x-ndjson" if isinstance(body, bytes) else "application/json"
        data = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        request = requests.Request(method, self.target.url + path, self._headers() | {"Content-Type": kind}, data=data)
        try:
            with self._adapter.send(request.prepare(), timeout=_TIMEOUTS) as response:
                status, content = response.status_code, response.content
        except (requests.RequestException, ValueError) as error:  # whose message may repeat a header
            raise UndeliveredError(f"{self.target.url} was not reached: {type(error).__name__}") from None
        with contextlib.suppress(msgspec.DecodeError):
            if 200 <= status < 300:
                return msgspec.json.decode(content, type=dict)
        if status == 404 and may_be_missing:
            return None
        problem = f"{self.target.to} answered HTTP {status}: {_complaint(content)}"
        raise RefusedError(problem) if status == 413 else UndeliveredError(problem)


def _complaint(content: bytes) -> str:
    with contextlib.suppress(msgspec.DecodeError):
        said = msgspec.json.decode(content, type=dict)
        return in_words(said.get("error") or said)
    return "its response is not that of a search engine"


def in_words(error: Any) -> str:
    said = error.get("message") or error.get("reason") if isinstance(error, dict) else error
    return " ".join(str(said or error).split())[:300]


def json_lines(values: Sequence[Any]) -> bytes:
    return msgspec.json.Encoder().encode_lines(values)
