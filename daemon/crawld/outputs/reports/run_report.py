"""What a run has changed, in the order in which a person wants to hear it. The report and alerts both tell this."""

import heapq
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from crawld.compare import edits
from crawld.compare.word_diff import Line
from crawld.exceptions import NotFoundError, UnreadablePageError
from crawld.features.changes.summary import digest_of
from crawld.model.records import Job, LogEntry, Run, SharedEdit
from crawld.outputs import lookup
from crawld.outputs.exports import pages
from crawld.store.reader import Reader

_STEP = 1000
_NOT_KEPT = "There is no diff to show: a version was pruned by keep_versions, or its body was not kept."


@dataclass
class ReportItem:
    """One thing that has happened, to one page or to several."""

    seq: int
    urls: list[str]
    title: str | None = None
    lines: list[Line] = field(default_factory=list)
    remark: str | None = None
    final_url: str | None = None
    count: int = 1


def runs_to_report(store: Reader, job: Job, number: int | None) -> list[Run]:
    """That run, or else the last full one with those that have followed it."""
    numbers = [number] if number else range(job.full_run, job.last_run + 1)
    if runs := [run for each in numbers if (run := store.run(job.id, each))]:
        return runs
    raise NotFoundError(f"{job.name} has no run {number}" if number else f"{job.name} has not run yet")


class RunReport:
    """Of one run. Make and read it within one snapshot."""

    def __init__(self, store: Reader, job: Job, run: Run, *, folds_shared: bool = True) -> None:
        self._store = store
        self._job = job
        self._run = run
        self.digest = digest_of(run)
        self._shared_keys = {key for group in self.digest.shared for key in group.keys if folds_shared}
        self.scanned_to: int | None = None  # where a search has run out of time
        moves = store.moves_of_run(job.id, run.number)
        rows = {row.id: row for row in store.urls({url for move in moves for url in (move.old_url, move.new_url)})}
        # By the old URL, of the pages that have moved without a redirect.
        self._moves = {rows[old].url: rows[new] for _, old, new in moves if old in rows and new in rows}
        self._arrivals = {row.url for row in self._moves.values()}

    def with_moves(self, summary: dict[str, Any]) -> dict[str, Any]:
        """The run's summary, in which a page that is gone and new at another URL counts once, as moved."""
        histories = self._store.histories([row.id for row in self._moves.values()]).values()
        stored = [each.seq for history in histories for each in history if each.run == self._run.number]
        arrived = sum(entry.change == "new" for entry in self._store.log_entries(stored))
        count = len(self._moves)
        return summary | {
            "gone": summary["gone"] - count,
            "new": summary["new"] - arrived,
            "moved": summary["moved"] + count,
        }

    # Changed pages

    def own(self, after: int = 0, seconds: float | None = None) -> Iterator[ReportItem]:
        """The pages with edits of their own, without the edits that many share."""
        for seqs in self.digest.own:
            if seqs[0] > after and (item := self._changed(seqs, None)):
                yield item
        if not self._run.digest or sum(map(len, self.digest.own)) < self.digest.own_count:
            shown = max(itertools.chain([after], *self.digest.own))
            for seq, _, keys in self._scan(shown, seconds):
                if (not keys or keys - self._shared_keys) and (item := self._changed([seq], None)):
                    yield item

    def shared(self, group: SharedEdit) -> ReportItem:
        item = next(filter(None, (self._changed([seq], group) for seq in group.first)), None)
        item = item or ReportItem(0, [], remark=_NOT_KEPT)
        item.urls, item.count = self._urls_of(group.first), group.count
        return item

    def sharing(self, group: SharedEdit, after: int, seconds: float | None) -> Iterator[ReportItem]:
        for seq, url, keys in self._scan(max(after, group.first[0] - 1), seconds):
            if group.keys[0] in keys:
                yield ReportItem(seq, [url], response.title if (response := self._store.response(seq)) else None)

    def _scan(self, after: int, seconds: float | None) -> Iterator[tuple[int, str, set[int]]]:
        until = time.monotonic() + seconds if seconds else None
        while rows := self._store.edits_of_run(self._job.id, self._run.number, after, _STEP):
            yield from (
                (seq, url, set(map(edits.key_of_part, edits.unpack(compressed)))) for seq, url, compressed in rows
            )
            after = rows[-1][0]
            if until and len(rows) == _STEP and time.monotonic() > until:
                self.scanned_to = after
                return

    def _urls_of(self, seqs: list[int]) -> list[str]:
        return [entry.url for seq in seqs for entry in self._store.log(seq - 1, 1) if entry.seq == seq]

    def _changed(self, seqs: list[int], only: SharedEdit | None) -> ReportItem | None:
        store, response = self._store, self._store.response(seqs[0])
        item = ReportItem(seqs[0], self._urls_of(seqs), response.title if response else None, count=len(seqs))
        if response and (row := store.url(response.url)) and (old := pages.before(store, row, response)):
            lines = self._lines(item, old, (row, response))
            parts = {edit.key: edits.key_of_part(edit) for edit in edits.unpack(response.edits)}
            changed = {line.key: parts.get(line.key, line.key) for line in lines if line.key}
            wanted = {
                key for key, part in changed.items() if (part in only.keys if only else part not in self._shared_keys)
            }
            item.lines = lines if len(wanted) == len(changed) and not only else _narrowed(lines, wanted, not only)
        item.remark = item.remark or (None if item.lines else _NOT_KEPT)
        return item if item.lines or (item.urls and not only) else None

    def _lines(self, item: ReportItem, old: pages.Version, new: pages.Version) -> list[Line]:
        try:
            return list(pages.lines_of_its_run(self._store, self._job, old, new))
        except UnreadablePageError as error:
            item.remark = str(error)
            return []

    # The others

    def of_entry(self, entry: LogEntry) -> ReportItem:
        """One change by itself, also of a run that is still going."""
        return (entry.change == "changed" and self._changed([entry.seq], None)) or self._item_of(entry)

    def of_kind(self, kind: str, after: int = 0) -> Iterator[ReportItem]:
        entries = self._entries(kind, after)
        if kind == "moved" and self._moves:
            paired = (entry for entry in self._entries("gone", after) if entry.url in self._moves)
            entries = heapq.merge(entries, paired, key=lambda entry: entry.seq)
        told_as_moves = {"gone": self._moves.keys(), "new": self._arrivals}.get(kind, ())
        return (self._item_of(entry) for entry in entries if entry.url not in told_as_moves)

    def _entries(self, kind: str, after: int) -> Iterator[LogEntry]:
        while entries := self._store.changes_of_kind(self._job.id, self._run.number, kind, after, 50):
            yield from entries
            after = entries[-1].seq

    def _item_of(self, entry: LogEntry) -> ReportItem:
        store, item = self._store, ReportItem(entry.seq, [entry.url], remark=entry.reason, final_url=entry.final_url)
        target = lookup.row_of(store, self._job, entry.final_url) if entry.final_url else None
        if entry.change == "gone" and (target := self._moves.get(entry.url)):
            item.final_url, item.remark = target.url, "The old URL does not redirect there."
        if row := lookup.row_of(store, self._job, entry.url):
            known = (response for response in reversed(store.history(row.id)) if response.seq <= entry.seq)
            item.title = next((response.title for response in known if response.outcome == "ok"), None)
            if target and (versions := pages.across_move(store, row, entry.run, target)):
                item.lines = self._lines(item, *versions)
        return item


def _narrowed(lines: list[Line], wanted: set[int], with_context: bool) -> list[Line]:
    """The hunks that have a wanted edit, without the other edits."""
    hunks: list[list[Line]] = []
    for line in lines:
        hunks += [[]] * (line.sign == "@")
        if line.key in wanted or line.sign == "@" or (with_context and not line.key):
            hunks[-1].append(line)
    return [line for hunk in hunks if any(each.key for each in hunk) for line in hunk]
