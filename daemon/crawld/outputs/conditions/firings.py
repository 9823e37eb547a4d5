"""The times that rules have fired, or would have, as users get them."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from crawld.exceptions import UsageError
from crawld.model.records import Firing, Job, Notice
from crawld.model.times import rfc3339
from crawld.outputs import lookup
from crawld.outputs.exports import changes
from crawld.settings.schema import JobSettings, parse
from crawld.store.reader import Reader

_STEP = 500
_VERBS = {"added": "added", "removed": "removed", "new_page": "new page", "gone_page": "page gone"}


def are_decided(store: Reader, job: Job, notice: Notice) -> bool:
    """Whether the rules have seen all that the notice is about."""
    if not job.settings.get("alerts") or (cursor := store.cursors(job.id).get("alerts")) is None:
        return True
    return cursor.seq >= max(notice.seqs) if notice.seqs else bool(cursor.state["closed_run"] >= notice.run)


def as_json(firing: Firing, job: str) -> dict[str, Any]:
    about = {"job": job, "rule": firing.rule, "run": firing.run, "seq": firing.seq, "at": rfc3339(firing.at)}
    own = {name: getattr(firing, name) for name in ("event", "url", "title", "text", "before", "item")}
    return about | own | {"said": in_words(firing)}


def in_words(firing: Firing) -> str:
    said = f"«{firing.before} → {firing.text}»" if firing.before else firing.text
    values = [str(value) for value in (firing.item or {}).values() if value not in (None, "")]
    if firing.text in values:  # it is one field of the item
        said = " | ".join(said if value == firing.text else value for value in values)
    verb = _VERBS.get(firing.event)
    return f"{verb}: {said}".removesuffix(": ") if verb else said or "it has changed"


def without_repeats(firings: Iterable[Firing]) -> list[Firing]:
    """Of one run. A notice is news once, though both a list and its own page show it."""
    firings = list(firings)
    pages = [(each.rule, each.text) for each in firings if each.event == "new_page" and each.text][:_STEP]

    def is_a_repeat(line: Firing) -> bool:
        return line.event == "added" and any(rule == line.rule and said in line.text for rule, said in pages)

    return [each for each in firings if not is_a_repeat(each)]


def of_run(store: Reader, job: Job, run: int) -> list[Firing]:
    return without_repeats(store.firings(job.id, run))


def stored(store: Reader, job: Job, run: int | None, since: int | None) -> Iterator[Firing]:
    """All after `since`, or else those of a run, by default the last."""
    runs = [run or job.last_run] if since is None else store.runs_with_firings(job.id)
    return (each for number in runs for each in of_run(store, job, number) if each.seq > (since or 0))


def rehearse(store: Reader, job: Job, raw: Mapping[str, Any]) -> Iterator[Firing]:
    """By these settings, over all that is stored. Call it within a settled snapshot."""
    from crawld.engine.jobs import plans

    plans.require_fit_rules(parse(JobSettings, raw))
    if not raw.get("alerts"):
        raise UsageError(f"{job.name} has no rule; give it a [[jobs.{job.name}.alerts]]")
    return _rehearsed(store, replace(job, settings=dict(raw)))


def _rehearsed(store: Reader, job: Job) -> Iterator[Firing]:
    from crawld.outputs.conditions.evaluation import Evaluation

    evaluation, has_pages = Evaluation(store, job, lookup.settings_of(job).alerts, is_a_rehearsal=True), False
    for rows in store.batches(job, "all", _STEP) if job.pruned_seq else ():
        has_pages |= evaluation.learn(rows, job.pruned_seq)
    for run in store.runs(job.id):
        entries, firings, is_primed = (
            changes.entries(store, job.pruned_seq, job.id, run.number),
            list[Firing](),
            has_pages,
        )
        while batch := list(itertools.islice(entries, _STEP)):
            firings += (each for _, found in evaluation.follow(batch) for each in found)
            has_pages = has_pages or any(entry.change == "new" for entry in batch)
        firings += evaluation.close(run) if run.finished_at else []
        firings.sort(key=lambda each: (each.seq, each.place, each.key))
        yield from without_repeats(firings) if is_primed else ()
