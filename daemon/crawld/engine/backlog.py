"""Which of a job's outputs are behind, and the warnings that say so."""

from collections.abc import Collection, Mapping

from crawld.model.findings import finding
from crawld.model.records import Finding, Job
from crawld.model.times import counted
from crawld.store.reader import Reader

CODE = "output_behind"
GRACE = 5.0  # seconds after a run's end in which an output is just finishing

_MOST_COUNTED = 10_000


def behind(store: Reader, job: Job, last_run: int) -> dict[str, int]:
    """For each output with a cursor in the store, the entries up to that run which it has yet to follow."""
    counts = {
        name: len(store.backlog(cursor, last_run, _MOST_COUNTED)) for name, cursor in store.cursors(job.id).items()
    }
    return {name: count for name, count in counts.items() if count}


def in_words(name: str, count: int) -> str:
    at_least = "at least " if count == _MOST_COUNTED else ""
    return f"{name} has {at_least}{counted(count, 'stored answer')} still to take"


def warnings(store: Reader, job: Job, run: int, errors: Mapping[str, str], late: Mapping[str, int]) -> list[Finding]:
    """One for each output that fails, is late, or has dropped pages of that run."""
    found = [
        _warning(name, late.get(name, 1), f"{name} is failing: {error}. It catches up when that is mended.")
        for name, error in errors.items()
    ]
    found += [
        _warning(
            name,
            count,
            f"{in_words(name, count)}. It takes them while crawld runs. If the number does not fall then, it hangs.",
        )
        for name, count in late.items()
        if name not in errors
    ]
    for name, cursor in store.cursors(job.id).items():
        if (dropped := cursor.state.get("dropped")) and dropped["run"] == run:
            advice = (
                f"{name} raised an exception on {counted(dropped['count'], 'page')}. See processor_failed in the log."
            )
            found.append(finding("processor_failed", dropped["count"], dropped["urls"], advice) | {"output": name})
    return found


def _warning(name: str, count: int, advice: str) -> Finding:
    return finding(CODE, count, [name], advice) | {"output": name}


def without(findings: list[Finding], outputs: Collection[str] | None = None) -> list[Finding]:
    """Less those of these outputs, or of any."""
    return [
        each for each in findings if "output" not in each or (outputs is not None and each["output"] not in outputs)
    ]
