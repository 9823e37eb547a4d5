"""The counts of a job's URLs, as the store keeps them, and the totals that follow from those."""

from collections import Counter

from crawld.model.reasons import Is, Reason, has
from crawld.model.records import Totals, Url

# The last run that met the URLs, their outcome and reason, and 1 if they have a copy.
CounterKey = tuple[int, str, str, int]
Counters = Counter[CounterKey]

_ASSET = "asset_"  # before the outcome


def counter_of(row: Url) -> CounterKey:
    outcome = _ASSET + row.outcome if row.asset else row.outcome
    return row.run, outcome, row.reason or "", 0 if row.version is None else 1


def totals_of(counters: Counters, since_run: int) -> Totals:
    totals = Totals()
    for (run, outcome, reason, has_copy), count in sorted(counters.items()):
        if not count:
            continue
        if outcome.startswith(_ASSET):
            counted_as = "stale" if reason == Reason.UNCONFIRMED else outcome.removeprefix(_ASSET)
            _count_assets(totals, counted_as, count, is_met=run >= since_run, has_copy=bool(has_copy))
            continue
        totals.pages += has_copy * count
        if run < since_run and outcome != "queued":
            continue
        setattr(totals, outcome, getattr(totals, outcome) + count)
        if has_copy and outcome in ("skipped", "redirect") and not has(reason, Is.EXCUSED):
            totals.unreached += count
        if reason:
            reasons = totals.reasons.setdefault(outcome, {})
            reasons[reason] = reasons.get(reason, 0) + count
    return totals


def _count_assets(totals: Totals, outcome: str, count: int, *, is_met: bool, has_copy: bool) -> None:
    if is_met or outcome == "queued":
        totals.assets[outcome] = totals.assets.get(outcome, 0) + count
        totals.queued += count if outcome == "queued" else 0
    elif has_copy or outcome == "redirect":
        totals.unmet_assets += count
