"""Takes a copy out of the exports when its page has failed for `keep_stale`, so that none stays stale for ever."""

from crawld.engine.recording.ledger import Ledger
from crawld.engine.runs.chores import ALONE, Steps
from crawld.model.reasons import Is, has

_STEP = 1000


def expire(ledger: Ledger) -> Steps[Ledger]:
    """Only pages that have failed in this run too. One that the run had no time or room for has not."""
    job, run = ledger.job, ledger.run().number
    if job.settings.keep_stale is None or job.totals.pages <= job.totals.ok:
        return ledger
    horizon = ledger.now - job.settings.keep_stale
    for rows in ledger.tx.batches(job.record, "stale", _STEP):
        failed = [row for row in rows if row.run == run and not has(row.reason, Is.UNDONE_BY_ADDING)]
        for row in ledger.adopt(row for row in failed if row.stale_since and row.stale_since <= horizon):
            if copy := ledger.answer(row.version):
                copy.is_pinned = True
                ledger.revise(copy)
            ledger.withdraw(row, "removed", reason="expired")
            row.misses = max(row.misses, 1)  # so later runs ask for it, though nothing links to it
            ledger.counts["expired_pages"] += 1
        ledger = yield ALONE
    return ledger
