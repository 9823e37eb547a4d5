"""Follows the log with a job's rules. Their memory, their firings and the cursor commit together."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import msgspec

from crawld.engine.commands import MoveCursor
from crawld.model.records import Cursor, Firing, Job
from crawld.outputs import lookup
from crawld.outputs.conditions.evaluation import Evaluation, key_of
from crawld.outputs.sinks.output import Borrow, Commit, Output, OutputContext, Setup
from crawld.store.reader import Reader

_BATCH = 200
_LONGEST_STEP = 1.0


class _State(msgspec.Struct):
    """Of the cursor."""

    closed_run: int = 0  # the last of which the rules have seen all
    rules: list[int] = []  # the keys of those that know how the pages stand
    learning: list[int] = []  # and of those that are being shown the pages, up to the URL id `learnt`
    learnt: int = 0
    has_pages: bool = False
    is_primed: bool = False  # a run has ended with pages, so rules fire


class Rules(Output):
    name = "alerts"

    def __init__(self, job: str, commit: Commit, wake_channels: Callable[[], None]) -> None:
        self._job, self._commit, self._wake_channels = job, commit, wake_channels

    def step(self, borrow: Borrow) -> bool:
        with borrow() as store, store.snapshot(settled=True):
            [job] = lookup.jobs(store, self._job, deleted_too=True)
            cursor = store.cursors(job.id).get(self.name)
            progress = _Step(store, job, cursor).take() if cursor else None
        if progress:
            self._commit(progress)
            self._wake_channels()
        return progress is not None


class _Step:
    def __init__(self, store: Reader, job: Job, cursor: Cursor) -> None:
        self._store, self._job, self._cursor, self._seq = store, job, cursor, cursor.seq
        self._state = msgspec.convert(cursor.state, _State)
        self._rules = {key_of(job, rule): rule for rule in lookup.settings_of(job).alerts}

    def take(self) -> MoveCursor | None:
        """None if there is nothing to do."""
        store, job, state = self._store, self._job, self._state
        is_purged = state.closed_run > job.last_run or (state.has_pages and not job.full_run)
        is_lost = is_purged or not store.can_follow(job, self._seq)
        forgotten = [key for key in (*state.rules, *state.learning) if is_lost or key not in self._rules]
        if is_lost:
            state = self._state = _State(job.last_run - (store.unfinished_run(job) is not None))
            self._seq = store.settled_seq
        state.rules = [key for key in state.rules if key in self._rules]
        state.learning = [key for key in state.learning if key in self._rules]
        if not state.learning:
            state.learning, state.learnt = [key for key in self._rules if key not in state.rules], 0
        evaluation = Evaluation(store, job, [self._rules[key] for key in state.learning or state.rules])
        firings: list[Firing] = []
        if not forgotten:  # which go first, since the same keys may come back
            firings = self._learn(evaluation) if state.learning else self._follow(evaluation)
        cursor = Cursor(job.id, self._cursor.name, self._seq, msgspec.to_builtins(state))
        states = [each for watcher in evaluation.watchers for each in watcher.memory.changed()]
        if cursor == self._cursor:
            return None
        return MoveCursor(job.name, cursor, forgotten_rules=forgotten, rule_states=states, firings=firings)

    def _learn(self, evaluation: Evaluation) -> list[Firing]:
        state = self._state
        rows, after = self._store.scan(self._job, "all", state.learnt, _BATCH)
        if evaluation.learn(rows, self._seq):
            state.has_pages, state.is_primed = True, state.is_primed or bool(state.closed_run)
        state.learnt = after or 0
        if after is None:
            state.rules, state.learning = [*state.rules, *state.learning], []
        return []

    def _follow(self, evaluation: Evaluation) -> list[Firing]:
        store, job, state = self._store, self._job, self._state
        number, until, firings = state.closed_run + 1, time.monotonic() + _LONGEST_STEP, []
        entries, was_primed = store.feed(self._seq, _BATCH, job.id), state.is_primed
        entries = entries[: next((place for place, entry in enumerate(entries) if entry.run > number), len(entries))]
        for entry, found in evaluation.follow(entries):
            firings += found
            self._seq, state.has_pages = entry.seq, state.has_pages or entry.change == "new"
            if time.monotonic() > until:
                break
        run = store.run(job.id, number)
        is_over = number <= job.last_run and (run is None or run.finished_at is not None)
        if is_over and not entries and not store.log(self._seq, 1, job.id, number):  # one may be yet to settle
            firings = evaluation.close(run) if run else []
            state.closed_run, state.is_primed = number, state.has_pages
        return firings if was_primed else []


def wanted(context: OutputContext) -> Iterator[Setup]:
    if context.job.is_leader:
        yield Setup(Rules.name, None, partial(Rules, context.job.name, context.commit, context.wake_channels))
