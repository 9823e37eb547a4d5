"""Which of a job's outputs are behind, and the warnings that say so."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from crawld.model.findings import EXAMPLES, finding
from crawld.model.records import Finding, Job
from crawld.model.times import counted
from crawld.settings.schema import is_channel
from crawld.store.reader import Reader

CODE = "output_behind"
GRACE = 5.0  # seconds after a run's end in which outputs may finish before its notices go out

_MOST_COUNTED = 10_000


def behind(store: Reader, job: Job, last_run: int) -> dict[str, int]:
    """For each output with a cursor in the store, the entries up to that run which it has yet to follow."""
    counts = {
        name: len(store.backlog(cursor, last_run, _MOST_COUNTED)) for name, cursor in store.cursors(job.id).items()
    }
    return {name: count for name, count in counts.items() if count}


def in_words(name: str, count: int) -> str:
    at_least = "at least " if count == _MOST_COUNTED else ""
    return f"{name} has {at_least}{counted(count, 'stored response')} still to take"


def warnings(
    store: Reader, job: Job, run: int, errors: Mapping[str, str], *, is_stopped: bool = False
) -> list[Finding]:
    """One for each output that fails or has failed on pages. One that is only behind has one if crawld `is_stopped`."""
    late, unsent = behind(store, job, run), {notice.channel for notice in store.notices(job.id)} if errors else ()
    found = [
        _warning(name, late.get(name, 1), f"{name} is failing: {error}. It catches up when that is fixed.")
        for name, error in errors.items()
        if name in unsent or not is_channel(name)  # a notice that was given up has a warning of its own
    ]
    found += [
        _warning(name, count, f"{in_words(name, count)}. It takes them when crawld runs again.")
        for name, count in late.items()
        if is_stopped and name not in errors
    ]
    if job.settings.get("processor") and (count := store.count_undelivered(job.id, "processor")):
        pages = store.urls([url for url, _ in store.undelivered(job.id, "processor", 0, EXAMPLES)])
        advice = (
            f"processor has failed on {counted(count, 'page')}, which it gets again until it takes them. "
            "See processor_failed in the log."
        )
        found.append(finding("processor_failed", count, (row.url for row in pages), advice) | {"output": "processor"})
    found += _refusals(store, job) if job.settings.get("sync") else ()
    found += _blind_rules(store, job) if job.settings.get("alerts") else ()
    return found


def _blind_rules(store: Reader, job: Job) -> Iterator[Finding]:
    by_rule = defaultdict(list)
    for state in store.flagged_rule_states(job.id, "problem", _MOST_COUNTED):
        by_rule[state.facts["rule"]].append(state.facts)
    for rule, pages in by_rule.items():
        advice = (
            f'The rule "{rule}" cannot tell on {counted(len(pages), "page")}, since {pages[0]["problem"]}. '
            "See whether the site has changed its markup."
        )
        found = finding("alert_rule", len(pages), (page["url"] for page in pages), advice)
        yield found | {"output": "alerts", "rule": rule}


def _refusals(store: Reader, job: Job) -> Iterator[Finding]:
    for name, cursor in store.cursors(job.id).items():
        if "refusal" in cursor.state and (count := store.count_undelivered(job.id, name)):
            pages = store.urls([url for url, _ in store.undelivered(job.id, name, 0, EXAMPLES)])
            cause = cursor.state["refusal"]
            advice = f"{name} could not index {counted(count, 'page')}, and tries again with each run: {cause}"
            yield finding("sync_refused", count, (row.url for row in pages), advice) | {"output": name}


def _warning(name: str, count: int, advice: str) -> Finding:
    return finding(CODE, count, [name], advice) | {"output": name}


def without(findings: list[Finding], outputs: Collection[str] | None = None) -> list[Finding]:
    """Less those of these outputs, or of any."""
    return [
        each for each in findings if "output" not in each or (outputs is not None and each["output"] not in outputs)
    ]
