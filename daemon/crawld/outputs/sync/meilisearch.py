"""Meilisearch, in which each write is a task that succeeds or fails as a whole."""

import re
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from crawld.outputs.alerts.delivery import UndeliveredError
from crawld.outputs.sync.engine import KEYWORDS, OWNER, PAGE, RefusedError, SearchEngine, in_words, json_lines
from crawld.outputs.updates.documents import Document

_FIRST_POLL, _LONGEST_POLL = 0.01, 0.2
_PATIENCE = 900.0
_WORDS = "crawld_words"
_PAIRS = re.compile(r"(?=([\u3400-\u9fff]{2}))")
_RANKED_FIRST = ("title", "headings")


def _with_pairs(document: Document) -> Document:
    """Meilisearch takes 公开招标 for one word, and would not find it by 招标."""
    texts = (value for value in document.values() if isinstance(value, str) and not value.isascii())
    pairs = dict.fromkeys(pair for text in texts for pair in _PAIRS.findall(text))
    return document | {_WORDS: " ".join(pairs)} if pairs else document


class Meilisearch(SearchEngine):
    batch = (20_000, 16 << 20)  # each task rewrites much of the index

    @property
    def _index(self) -> str:
        return f"/indexes/{self.target.index}"

    def prepare(self, fields: Sequence[str]) -> None:
        unfinished = f"/tasks?indexUids={self.target.index}&statuses=enqueued,processing&limit=1"
        for task in self.call("GET", unfinished)["results"]:
            self._outcome(task["uid"])
        index = self.call("GET", self._index, may_be_missing=True)
        if index and index["primaryKey"] not in (None, "id"):
            raise UndeliveredError(f"the primary key of {self.target.index} is {index['primaryKey']}, and must be id")
        filters = self.call("GET", f"{self._index}/settings")["filterableAttributes"] if index else ["url"]
        settings = {"filterableAttributes": [*filters, *(name for name in (OWNER, PAGE) if name not in filters)]}
        if index is None:  # its settings make it, so a kill cannot leave it without them
            searched = [name for name in fields if name not in (*KEYWORDS, "position")]
            settings["searchableAttributes"] = [*sorted(searched, key=lambda name: name not in _RANKED_FIRST), _WORDS]
        if settings["filterableAttributes"] != filters:
            self._confirm(self.call("PATCH", f"{self._index}/settings", settings))

    def held(
        self, owner: str, pages: Collection[str] | None, fields: Sequence[str], step: int = 1000
    ) -> Iterator[Document]:
        filters = [f"{OWNER} = '{owner}'", *([] if pages is None else [f"{PAGE} IN {list(pages)}"])]
        query: dict[str, Any] = {"filter": filters, "fields": fields, "limit": step, "offset": 0}
        while True:
            yield from (found := self.call("POST", f"{self._index}/documents/fetch", query)["results"])
            if len(found) < step:
                return
            query["offset"] += step

    def _write(self, documents: Sequence[Document]) -> dict[str, str]:
        self._confirm(
            self.call("POST", f"{self._index}/documents?primaryKey=id", json_lines(list(map(_with_pairs, documents))))
        )
        return {}

    def delete(self, ids: Sequence[str]) -> None:
        self._confirm(self.call("POST", f"{self._index}/documents/delete-batch", ids))

    def _confirm(self, enqueued: dict[str, Any]) -> None:
        task = self._outcome(enqueued["taskUid"])
        if task["status"] != "succeeded":
            error = task["error"] or {"message": "its task was cancelled"}
            is_of_a_document = error.get("type") == "invalid_request" and not error["code"].startswith("index_")
            raise (RefusedError if is_of_a_document else UndeliveredError)(f"meilisearch says: {in_words(error)}")

    def _outcome(self, uid: int) -> Any:
        pause, until = _FIRST_POLL, time.monotonic() + _PATIENCE
        while (task := self.call("GET", f"/tasks/{uid}"))["status"] in ("enqueued", "processing"):
            if time.monotonic() > until:
                raise UndeliveredError(f"meilisearch has not finished its task {uid} in {_PATIENCE / 60:.0f} minutes")
            time.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_POLL)
        return task
