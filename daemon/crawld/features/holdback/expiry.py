"""Takes a copy out of the exports when its page has failed for `keep_stale`, so that none stays stale for ever."""

from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.background import EXCLUSIVE, Steps
from crawld.model.reasons import Is, has

_STEP = 1000


def expire(writer: JobWriter) -> Steps[JobWriter]:
    """Only pages that have failed in this run too. One that the run had no time or room for has not."""
    job, run = writer.job, writer.run().number
    if job.settings.keep_stale is None or job.totals.pages <= job.totals.ok:
        return writer
    horizon = writer.now - job.settings.keep_stale
    for rows in writer.tx.batches(job.record, "stale", _STEP):
        failed = [row for row in rows if row.run == run and not has(row.reason, Is.UNDONE_BY_ADDING)]
        for row in writer.adopt(row for row in failed if row.stale_since and row.stale_since <= horizon):
            if copy := writer.response(row.version):
                copy.is_pinned = True
                writer.revise(copy)
            writer.withdraw(row, "removed", reason="expired")
            row.misses = max(row.misses, 1)  # so later runs ask for it, though nothing links to it
            writer.counts["expired_pages"] += 1
        writer = yield EXCLUSIVE
    return writer
