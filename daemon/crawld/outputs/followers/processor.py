"""Hands each new or changed page to a job's own function."""

from collections.abc import Callable
from typing import Any

import structlog

from crawld.content import extract
from crawld.engine.commands import MoveCursor
from crawld.model.findings import EXAMPLES
from crawld.model.records import Cursor, LogEntry, Url
from crawld.outputs import lookup
from crawld.outputs.exports.rows import FIELDS, USUAL_FIELDS, Item
from crawld.outputs.followers.following import Commit, Output
from crawld.rules import urls
from crawld.store.reader import Reader

log = structlog.get_logger()

_BATCH = 50


class Processor(Output):
    """The cursor and the URLs that the function returned commit together, after the calls."""

    name = "processor"

    def __init__(self, job: str, commit: Commit, function: Callable[[dict[str, Any]], Any]) -> None:
        self._job = job
        self._commit = commit
        self._function = function

    def step(self, store: Reader) -> bool:
        [job] = lookup.jobs(store, self._job, deleted_too=True)
        cursor = store.cursors(job.id).get(self.name) or Cursor(job.id, self.name)
        entries = store.log(cursor.seq, _BATCH, job.id)
        found: list[tuple[Url, list[str]]] = []
        for entry in entries:
            cursor.seq = entry.seq
            answer = store.answer(entry.seq) if entry.change in ("new", "changed") else None
            if answer and (row := store.url(answer.url)):
                item = Item(store, job, row, answer)
                page = {name: FIELDS[name](item) for name in (*USUAL_FIELDS, "html", "text", "links")}
                page |= {name: extract.field(item.tree, rule) for name, rule in job.settings.get("extract", {}).items()}
                links = self._call(page | {"seq": entry.seq, "change": entry.change, "body": item.body})
                if links is None:
                    _note_dropped(cursor, entry)
                elif links:
                    found.append((row, links))
        if entries:
            self._commit(MoveCursor(self._job, cursor, found))
        return bool(entries)

    def _call(self, page: dict[str, Any]) -> list[str] | None:
        """The URLs that the function returns, or None if it raises."""
        url = page["url"]
        try:
            returned = self._function(page) or ()
            links = [returned] if isinstance(returned, str) else list(returned)
            return urls.resolve_all(url, links)
        except (Exception, SystemExit) as error:
            log.error("processor_failed", job=self._job, url=url, exc_info=error)
            return None


def _note_dropped(cursor: Cursor, entry: LogEntry) -> None:
    """For the verdict on the entry's run."""
    dropped = cursor.state.get("dropped")
    if not dropped or dropped["run"] != entry.run:
        dropped = {"run": entry.run, "count": 0, "urls": []}
    cursor.state = {
        "dropped": dropped | {"count": dropped["count"] + 1, "urls": [*dropped["urls"], entry.url][:EXAMPLES]}
    }
