"""What one rule remembers, read from the store as it is needed."""

from collections.abc import Collection, Iterator
from copy import deepcopy
from typing import Any

from crawld.model.records import RuleState
from crawld.store.reader import Reader

_ALL = 1 << 30


class Memory:
    """Owns the states that it has read or made. Without a store it starts empty, as for a rehearsal."""

    def __init__(self, store: Reader | None, job: int, rule: int) -> None:
        self._store, self._job, self._rule = store, job, rule
        self._states: dict[int, RuleState] = {}
        self._stored: dict[int, RuleState] = {}

    def load(self, subjects: Collection[int]) -> None:
        missing = [subject for subject in subjects if subject not in self._states]
        self._take(self._store.rule_states(self._job, self._rule, missing) if self._store and missing else [])
        for subject in missing:
            self._states.setdefault(subject, RuleState(self._job, self._rule, subject, {}))

    def _take(self, states: list[RuleState]) -> None:
        for state in states:
            if state.rule == self._rule and state.subject not in self._states:
                self._states[state.subject], self._stored[state.subject] = state, deepcopy(state)

    def __getitem__(self, subject: int) -> RuleState:
        self.load([subject])
        return self._states[subject]

    def facts(self, subject: int) -> dict[str, Any]:
        facts: dict[str, Any] = self[subject].facts
        return facts

    def leaving(self) -> list[RuleState]:
        self._take(self._store.flagged_rule_states(self._job, "leaving", _ALL) if self._store else [])
        return [state for state in self._states.values() if state.flag == "leaving"]

    def changed(self) -> Iterator[RuleState]:
        for subject, state in self._states.items():
            if state != self._stored.get(subject) and (state.facts or subject in self._stored):
                yield state
