"""Replays the log as upserts and deletes. Nothing is kept for a reader, so any number of them can follow.

Each entry's documents are held against those of the page's version before. A page's documents also depend on the
job's rules and on its site's template. Where either has changed since the cursor, the other pages are compared too.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from crawld.engine.record import row_rules
from crawld.exceptions import PrunedError, UnreadablePageError
from crawld.model.records import Job, LogEntry, Response, Url
from crawld.outputs import lookup
from crawld.outputs.exports import changes, columns
from crawld.outputs.exports.items import Item, with_copies
from crawld.outputs.omissions import Omissions
from crawld.outputs.updates.at_cursor import AtCursor
from crawld.outputs.updates.documents import Builder, Documents, Shape
from crawld.store.reader import Reader

Update = dict[str, Any]
Rules = dict[str, dict[str, Any]]


class _Step(NamedTuple):
    """What has become of one page."""

    seq: int
    before: Item
    after: Item
    is_before_known: bool = True


def updates(
    store: Reader,
    job: str | None,
    since: int | None,
    fields: Sequence[str],
    of_chunks: bool,
    rules: Rules | None = None,
) -> Iterator[Update]:
    """Within a settled snapshot. `rules` are as for `Rows`. After the last, it raises if a page could not be read."""
    jobs, shape, omissions = (
        lookup.jobs(store, job, deleted_too=since is not None),
        Shape(fields, of_chunks),
        Omissions(),
    )
    streams = [_OfJob(store, each, shape, rules or {}, omissions) for each in jobs]
    shape.require_possible([each for each in jobs if not each.deleted], [each.rules for each in streams])
    if since is None:
        found: Iterable[Update] = (update for each in streams for update in each.snapshot())
    else:
        changes.check_cursor(store, jobs, since)
        found = _after(streams, since)
    return _with_cursors(found, since or 0, store.settled_seq, omissions)


def _after(streams: list["_OfJob"], since: int) -> Iterator[Update]:
    """A cursor stands for all jobs. So it moves before the end only while there is one, and nothing is restated."""
    busy = [each for each in streams if each.has_news(since)]
    for each in busy:
        yield from each.after(since, may_move_on=len(busy) == 1)


def _with_cursors(found: Iterable[Update], since: int, end: int, omissions: Omissions) -> Iterator[Update]:
    """An update's `seq` is one to go on from when it has been applied. So only the last of an entry has that one's."""
    for update, following in itertools.pairwise(itertools.chain(found, [None])):
        assert update
        if following is None:
            since = end
        elif following["seq"] != update["seq"]:
            since = max(since, update["seq"])
        yield update | {"seq": since}
    omissions.raise_if_any()


class _OfJob:
    def __init__(self, store: Reader, job: Job, shape: Shape, newer: Rules, omissions: Omissions) -> None:
        self._store, self._job, self._shape, self._omissions = store, job, shape, omissions
        self._own = newer.get("*", {})  # the reader's, which it gives each time
        self._stored = row_rules.of(job.name, job.settings) | self._own
        self.rules = self._stored | newer.get(job.name, {}) | self._own
        self._now = Builder(store, job, self.rules, shape)

    def snapshot(self) -> Iterator[Update]:
        for item, documents in self._now.over(self._pages()):
            yield from self._differences(0, item, [{}], documents)

    def _pages(self) -> Iterator[Item]:
        batches = self._store.batches(self._job, "pages")
        return (item for rows in batches for item in with_copies(self._store, self._job, rows))

    def has_news(self, since: int) -> bool:
        return self.rules != self._stored or bool(self._store.feed(since, 1, self._job.id))

    def after(self, since: int, *, may_move_on: bool) -> Iterator[Update]:
        store, job = self._store, self._job
        # A reader that was stopped may have documents by any of the rules since its cursor.
        former = [rules | self._own for seq, rules in job.former_rules if seq > since]
        former += [self._stored] * (self._stored != self.rules)
        then = [Builder(AtCursor(store, job, since), job, rules, self._shape) for rules in former or [self.rules]]
        touched = {entry.site for entry in changes.entries(store, since, job.id)} if self._now.needs_templates else ()
        outdated = {site for site in touched if since and self._has_a_new_template(site, then[0], since)}
        ruled_until = math.inf if self._stored != self.rules else job.former_rules[-1][0] if former else 0
        steps = self._replay(since)
        if former or outdated:
            kept = (item for item in self._pages() if (item.row.version or 0) <= since)
            steps = itertools.chain(
                (_Step(0, item, item) for item in kept if former or item.row.site in outdated), steps
            )
        for step, before, after in self._with_documents(steps, since, then if former or outdated else [], ruled_until):
            seq = step.seq if may_move_on and not (former or outdated) else 0
            yield from self._differences(seq, step.after, before, after)

    def _has_a_new_template(self, site: int, then: Builder, since: int) -> bool:
        """One that had no page at the cursor has none to restate."""
        had_pages = bool(AtCursor(self._store, self._job, since).some_pages(site, 1))
        return had_pages and then.template(site) != self._now.template(site)

    def _replay(self, since: int) -> Iterator[_Step]:
        store, job = self._store, self._job
        for entry in changes.entries(store, since, job.id):
            response = None if entry.change in ("moved", "gone", "removed") else store.response(entry.seq)
            if entry.change is None and not (response and response.outcome == "ok"):
                continue
            row = lookup.row_of(store, job, entry.url) or Url(0, entry.site, entry.url, 0, entry.run)
            is_pruned = entry.change in ("new", "changed") and response is None  # a later entry tells of the page
            if not (is_pruned or (row.asset and entry.change is None)):
                old = None if entry.change == "new" else self._version_before(row, entry)
                yield _Step(
                    entry.seq, self._item(row, old), self._item(row, response), bool(old) or entry.change == "new"
                )

    def _version_before(self, row: Url, entry: LogEntry) -> Response | None:
        earlier = (each for each in reversed(self._store.history(row.id)) if each.seq < entry.seq)
        return next((each for each in earlier if each.outcome == "ok"), None)

    def _item(self, row: Url, version: Response | None) -> Item:
        return Item(self._store, self._job, replace(row, version=version and version.seq), version)

    def _with_documents(
        self, steps: Iterable[_Step], since: int, then: list[Builder], ruled_until: float
    ) -> Iterator[tuple[_Step, list[Documents], Documents | UnreadablePageError]]:
        """Each with what the reader may have of the page, and what it should have.

        It has the version at its cursor as `then` made it. One that was stopped may have more, up to `ruled_until`.
        """

        def is_from_then(item: Item) -> bool:
            return bool(then) and (item.row.version or 0) <= max(since, ruled_until)

        def side(builder: Builder, choose: Callable[[_Step], Item | None], own: Iterable[_Step]) -> Iterator[Any]:
            chosen, items = itertools.tee((step, choose(step)) for step in own)
            built = builder.over(item or self._item(step.after.row, None) for step, item in items)
            return (documents if item else None for (_, item), (_, documents) in zip(chosen, built, strict=True))

        choices: list[tuple[Builder, Callable[[_Step], Item | None]]] = [
            (self._now, lambda step: step.after),
            (self._now, lambda step: None if then and (step.before.row.version or 0) <= since else step.before),
        ]
        for builder in then:
            choices.append((builder, lambda step: step.before if is_from_then(step.before) else None))
            choices.append((builder, lambda step: step.after if 0 < step.seq <= ruled_until else None))
        steps, *copies = itertools.tee(steps, 1 + len(choices))
        sides = [side(*choice, own) for choice, own in zip(choices, copies, strict=True)]
        for step, after, *held in zip(steps, *sides, strict=True):
            yield step, [self._as_known(step, each) for each in held if each is not None], after

    def _as_known(self, step: _Step, held: Documents | UnreadablePageError) -> Documents:
        """Where the earlier version is lost, a page's id is still known. Those of its chunks are not."""
        if step.is_before_known and isinstance(held, dict):
            return held
        if not self._shape.of_chunks:
            return {columns.page_id(self._job, step.after.row.url): {}}
        if step.is_before_known:  # it was left out then, as it would be now
            return {}
        raise PrunedError(
            f"the version that {step.after.row.url} had at the cursor was pruned or purged, so its chunks are not "
            "known; start over without --since, and drop what does not come again"
        )

    def _differences(
        self, seq: int, item: Item, before: list[Documents], after: Documents | UnreadablePageError
    ) -> Iterator[Update]:
        if not isinstance(after, dict):
            self._omissions.add(str(after))
            return
        for key, document in after.items():
            if any(each.get(key) != document for each in before):
                yield {"op": "upsert", "id": key, "seq": seq} | document
        for key in dict.fromkeys(key for each in before for key in each if key not in after):
            yield {"op": "delete", "id": key, "seq": seq, "url": item.row.url}
