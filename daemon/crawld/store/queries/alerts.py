"""What alert rules remember, and when they have fired."""

from collections.abc import Collection

from crawld.model.records import Firing, LogEntry, RuleState
from crawld.store import tables
from crawld.store.queries.base import Queries
from crawld.store.tables import LOG


class AlertQueries(Queries):
    def rule_states(self, job: int, rule: int, subjects: Collection[int]) -> list[RuleState]:
        return self._all(tables.RULE_STATES, "rule_states", job=job, rule=rule, ids=list(subjects))

    def flagged_rule_states(self, job: int, flag: str, limit: int) -> list[RuleState]:
        return self._all(tables.RULE_STATES, "flagged_rule_states", job=job, flag=flag, limit=limit)

    def firings(self, job: int, run: int) -> list[Firing]:
        return self._all(tables.FIRINGS, "firings_of_run", job=job, run=run)

    def runs_with_firings(self, job: int) -> list[int]:
        return self._column("runs_with_firings", job=job)

    def latest_changes(self, job: int, limit: int) -> list[LogEntry]:
        return self._all(LOG, "latest_changes", job=job, limit=limit)
