"""URLs that are asked for out of turn, for a poll or for `refresh`.

If a run is going already, it may go on for hours. Their changes then get an alert of their own.
"""

import uuid
from collections.abc import Collection, Iterable

from crawld.engine.record.admission import Admission
from crawld.engine.record.job_writer import JobWriter
from crawld.model.records import DATE_HOLDS, Notice, Run, Url
from crawld.rules.priorities import URGENT

_MOST_AWAITED = 1000
_MOST_TOLD = 10_000  # in one run. The alert at its end has the others


def ask_again(writer: JobWriter, row: Url) -> None:
    """Queues a known URL, if the job's rules let it in. It is said to have changed, whatever its validators say."""
    if row.outcome != "queued" or row.handling == "not_due":
        Admission(writer).decide(row)
    if row.outcome == "queued":
        row.etag = row.last_modified = None
        row.hops, row.hinted_at, row.priority, row.traits = 0, writer.now, URGENT, row.traits & ~DATE_HOLDS


def is_outdated(row: Url, sent_at: float) -> bool:
    """Whether it was asked for again while its request was out."""
    return row.priority == URGENT and row.hinted_at is not None and row.hinted_at > sent_at


def put_first(writer: JobWriter, rows: Iterable[Url], *, is_amid_a_run: bool) -> None:
    queued = [row for row in rows if row.outcome == "queued"]
    for row in queued:
        row.priority, row.hinted_at = URGENT, row.hinted_at or writer.now
    if queued and is_amid_a_run and writer.job.settings.alert_urls and len((run := writer.run()).told) < _MOST_TOLD:
        earlier = [row.id for row in writer.load(run.awaited).values() if row.outcome == "queued"]
        run.awaited = list(dict.fromkeys([*earlier, *(row.id for row in queued)]))[:_MOST_AWAITED]


def follow(writer: JobWriter, rows: Collection[Url]) -> None:
    """After these have been recorded. The alert waits for all that were asked for, but for none's retries."""
    if (run := writer.job.run) is None or not run.awaited:
        return
    awaited = set(run.awaited)
    if not (done := [row for row in rows if row.id in awaited and (row.outcome != "queued" or row.attempts)]):
        return
    targets = (writer.row(row.target) for row in done if row.outcome == "redirect")
    awaited = awaited - {row.id for row in done} | {row.id for row in targets if row and row.outcome == "queued"}
    run.awaited, run.untold = sorted(awaited), [*run.untold, *writer.changes_of({row.url for row in done})]
    if run.untold and not awaited:
        _tell(writer, run)


def _tell(writer: JobWriter, run: Run) -> None:
    for channel in writer.job.settings.alert_urls:
        writer.tx.save_notice(Notice(str(uuid.uuid4()), run.job, channel, run.number, seqs=run.untold))
    run.told, run.untold = [*run.told, *run.untold], []
