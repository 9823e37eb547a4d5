"""A closing step for origins whose pages change under the same ETag or Last-Modified.

Their 304s say nothing. So the run asks for those pages again, and later runs ask without validators.
"""

from collections import Counter, defaultdict

from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.background import EXCLUSIVE, Steps
from crawld.features.revisits import trust
from crawld.features.revisits.survey import STEP
from crawld.model.findings import EXAMPLES
from crawld.model.records import SAME_VALIDATORS, UNCONDITIONAL, Trust, Url


def check(writer: JobWriter) -> Steps[JobWriter | None]:
    job, run = writer.job, writer.run()
    trusts = {site: each for site, each in writer.tx.trusts(job.id, "validators").items() if each.is_lost}
    if not (run.is_full and (trusts or writer.tx.run_counts(job.id, run.number).get("same_validators"))):
        return writer
    lies, changes, not_modified = Counter[int](), Counter[int](), Counter[int]()
    examples: defaultdict[int, list[str]] = defaultdict(list)
    for rows in writer.tx.batches(job.record, "pages", STEP):
        for row in rows:
            has_changed = (row.changed_at or 0) >= run.started_at
            changes[row.site] += has_changed
            not_modified[row.site] += _was_not_modified(row, run.number)
            if row.traits & SAME_VALIDATORS and (has_changed or row.pending):
                lies[row.site] += 1
                examples[row.site] += [row.url] * (lies[row.site] <= EXAMPLES)
        writer = yield EXCLUSIVE
    # A server that never answers 304 does no harm with its validators.
    for site in (site for site in lies if site in trusts or not_modified[site]):
        trust.lose(trusts.setdefault(site, Trust(site, "validators", job.id)), run.number, lies[site], examples[site])
    for site in trusts.keys() - lies.keys() if not run.ending else ():
        trust.count_a_true_night(trusts[site], run.number, changes[site])
    writer.tx.save_trusts(each for each in trusts.values() if each.is_lost)
    asked = 0
    for rows in writer.tx.batches(job.record, "pages", STEP) if trusts else ():
        asked += sum(_mark(writer, row, trusts[row.site]) for row in writer.adopt(rows) if row.site in trusts)
        writer = yield EXCLUSIVE
    writer.tx.save_trusts(trusts.values())  # trust that is earned back counts only when no page is marked any more
    return None if asked else writer


def _was_not_modified(row: Url, run: int) -> bool:
    return row.status == 304 and row.run == run and row.outcome == "ok" and row.handling is None


def _mark(writer: JobWriter, row: Url, known: Trust) -> bool:
    """Returns whether it has queued the page."""
    run = writer.run()
    is_asked = (
        known.is_lost and not row.traits & UNCONDITIONAL and _was_not_modified(row, run.number) and not run.ending
    )
    row.traits = row.traits | UNCONDITIONAL if known.is_lost else row.traits & ~UNCONDITIONAL
    if is_asked:
        writer.queue(row)
    return is_asked
