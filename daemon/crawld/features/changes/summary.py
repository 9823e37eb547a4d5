"""Goes through a run's changed pages at its end, and finds the edits that many of them share."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import msgspec

from crawld.compare import edits
from crawld.engine.jobs.job import ActiveJob
from crawld.model.findings import EXAMPLES, finding
from crawld.model.records import ChangeSummary, Edit, Finding, Run, SharedEdit
from crawld.model.times import counted
from crawld.store.reader import Reader

_STEP = 1000
_FEWEST_SHARING = 3  # two are duplicates
_MOST_COUNTED = 200_000
_MOST_SHARED = 400
_MOST_OWN = 100
_MOST_HINTS = 5

_Page = tuple[int, str, list[Edit]]


def digest_of(run: Run) -> ChangeSummary:
    return msgspec.convert(run.digest, ChangeSummary)


class ChangeSummarizer:
    """Owns the counts of one run's edits. It only reads, and yields between steps."""

    def __init__(self, store: Reader, job: ActiveJob, run: Run) -> None:
        self._store = store
        self._job = job
        self._run = run
        self._counts: Counter[int] = Counter()
        self._restless: dict[int, tuple[str, str]] = {}
        self._examples: defaultdict[int, list[tuple[int, str]]] = defaultdict(list)
        self._digest = ChangeSummary()

    def take(self) -> Iterator[None]:
        for pages in self._pages():
            self._count(pages)
            yield
        common = self._counts.most_common(_MOST_SHARED)
        shared = {key for key, count in common if count >= _FEWEST_SHARING} | self._restless.keys()
        own: dict[frozenset[int], list[int]] = {}
        for pages in self._pages():
            for seq, url, found in pages:
                keys = set(map(edits.key_of_part, found))
                for key in keys & shared:
                    self._examples[key] += [(seq, url)] * (len(self._examples[key]) < EXAMPLES)
                self._sort_own(own, seq, frozenset(keys - shared if found else [-seq]))
            yield
        self._digest.own, self._digest.shared = list(own.values()), self._grouped(shared)

    def _pages(self) -> Iterator[list[_Page]]:
        after = 0
        while rows := self._store.edits_of_run(self._job.id, self._run.number, after, _STEP):
            after = rows[-1][0]
            yield [(seq, url, edits.unpack(compressed)) for seq, url, compressed in rows]

    def _count(self, pages: list[_Page]) -> None:
        for _, _, found in pages:
            self._counts.update(set(map(edits.key_of_part, found)))
            for edit in found:
                if edit.remedy and edits.is_restless(edit) and len(self._restless) < _MOST_SHARED:
                    self._restless[edits.key_of_part(edit)] = edit.remedy
        if len(self._counts) > _MOST_COUNTED:
            kept = self._counts.most_common(_MOST_COUNTED // 10)
            self._counts = Counter(dict(kept) | {key: self._counts[key] for key in self._restless})

    def _sort_own(self, own: dict[frozenset[int], list[int]], seq: int, keys: frozenset[int]) -> None:
        if keys:
            self._digest.own_count += 1
            if len(own) < _MOST_OWN and len(duplicates := own.setdefault(keys, [])) < _MOST_OWN:
                duplicates.append(seq)

    def _grouped(self, shared: set[int]) -> list[SharedEdit]:
        """A new item in a menu is a line of text and a link, on the same pages."""
        groups: dict[object, SharedEdit] = {}
        for key in sorted(shared):
            count, first, is_restless = (
                self._counts[key],
                [seq for seq, _ in self._examples[key]],
                key in self._restless,
            )
            groups.setdefault((count, *first, is_restless), SharedEdit([], count, first, is_restless)).keys.append(key)
        return sorted(groups.values(), key=lambda group: (group.is_restless, group.count))

    @property
    def digest(self) -> dict[str, object]:
        return dict(msgspec.to_builtins(self._digest)) if self._digest != ChangeSummary() else {}

    def hints(self) -> Iterator[Finding]:
        for key in sorted(self._restless, key=lambda key: -self._counts[key])[:_MOST_HINTS]:
            (setting, item), count = self._restless[key], self._counts[key]
            advice = (
                f"On {counted(count, 'page')}, a part changes on nearly every visit, as a clock or a "
                f"counter does. If it is of no interest, silence it by adding {item} to {setting}."
            )
            fix = {setting: [*getattr(self._job.settings, setting), item]}
            yield finding("restless_part", count, (url for _, url in self._examples[key]), advice, fix)
