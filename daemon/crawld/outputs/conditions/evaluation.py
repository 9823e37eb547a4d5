"""Shows a job's pages to its rules. The daemon and a rehearsal do that in the same way."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from crawld.engine.jobs.credentials import comparison, extraction_of
from crawld.exceptions import UnreadablePageError
from crawld.model.records import Firing, Job, LogEntry, Response, Run, Url
from crawld.model.tasks import FetchError
from crawld.outputs import lookup
from crawld.outputs.conditions import sightings
from crawld.outputs.conditions.memory import Memory
from crawld.outputs.conditions.sightings import Sighting
from crawld.outputs.conditions.watcher import Visit, Watcher
from crawld.outputs.exports.items import Item
from crawld.outputs.updates.at_cursor import AtCursor
from crawld.rules.patterns import Match
from crawld.sandbox.pools import FOR_PAGES
from crawld.settings.alerts import AlertRule
from crawld.store.reader import Reader

_SECONDS_FOR_URLS = 5.0
_WITHDRAWALS = ("moved", "gone", "removed")


def key_of(job: Job, rule: AlertRule) -> int:
    """With all that it reads a page by. When that changes, the rule starts afresh."""
    settings = lookup.settings_of(job)
    reads = settings.items[rule.items] if rule.items else settings.extract.get(rule.field_name or "")
    return sightings.hash_of(rule, msgspec.json.encode(reads, order="sorted"), rule.reads_text and comparison(settings))


class Evaluation:
    """For one snapshot."""

    def __init__(self, store: Reader, job: Job, rules: Sequence[AlertRule], *, is_a_rehearsal: bool = False) -> None:
        self._store, self._job = store, job
        self._reading = (comparison(lookup.settings_of(job)), extraction_of(job.settings))
        self.watchers = [
            Watcher(rule, Memory(None if is_a_rehearsal else store, job.id, key_of(job, rule))) for rule in rules
        ]

    def learn(self, rows: list[Url], seq: int) -> bool:
        """How these URLs stood at that seq, without a firing. Returns whether any was a page."""
        pages = list(AtCursor(self._store, self._job, seq).as_they_were([row for row in rows if not row.asset]))
        for row, watchers in zip(pages, self._watchers_of([row.url for row in pages]), strict=True):
            if watchers and (copy := self._store.response(row.version)):
                visit = Visit(self._job.id, 0, copy.seq, copy.fetched_at, row.site, row.url, copy.title, None)
                self._show(visit, watchers, row, copy)
        return bool(pages)

    def follow(self, entries: Iterable[LogEntry]) -> Iterator[tuple[LogEntry, list[Firing]]]:
        store, entries = self._store, list(entries)
        for entry, watchers in zip(entries, self._watchers_of([entry.url for entry in entries]), strict=True):
            firings: list[Firing] = []
            copy = store.response(entry.seq) if watchers and entry.change not in _WITHDRAWALS else None
            row, title = store.url(copy.url) if copy and copy.outcome == "ok" else None, copy.title if copy else None
            visit = Visit(entry.job, entry.run, entry.seq, entry.at, entry.site, entry.url, title, entry.change)
            if entry.change in _WITHDRAWALS:
                firings = [each for watcher in watchers for each in watcher.see(visit, None)]
            elif copy and row and not row.asset:
                firings = self._show(visit, watchers, row, copy)
            yield entry, firings

    def close(self, run: Run) -> list[Firing]:
        return [each for watcher in self.watchers if watcher.rule.items for each in watcher.close(run)]

    def _watchers_of(self, urls: list[str]) -> list[list[Watcher]]:
        matching = [Match(watcher.rule.match, _SECONDS_FOR_URLS).among(urls) for watcher in self.watchers]
        return [[watcher for watcher, own in zip(self.watchers, matching, strict=True) if url in own] for url in urls]

    def _show(self, visit: Visit, watchers: list[Watcher], row: Url, copy: Response) -> list[Firing]:
        try:
            seen = self._sightings(Item(self._store, self._job, row, copy), copy, [each.rule for each in watchers])
        except (UnreadablePageError, FetchError) as error:
            for watcher in watchers:
                watcher.note_problem(visit, str(error))
            return []
        return [each for watcher, sighting in zip(watchers, seen, strict=True) for each in watcher.see(visit, sighting)]

    def _sightings(self, item: Item, copy: Response, rules: list[AlertRule]) -> list[Sighting]:
        if not any(rule.reads_text or rule.items or rule.field_name for rule in rules):
            return [Sighting([])] * len(rules)
        document = item.document if copy.body is not None and not copy.problem else None
        kept, headers = msgspec.json.decode(copy.fields or "{}"), msgspec.json.decode(copy.headers)
        language = next((value for name, value in headers if name.lower() == "content-language"), None)
        return FOR_PAGES.run("alerts", sightings.of_page, document, kept, language, rules, *self._reading)
