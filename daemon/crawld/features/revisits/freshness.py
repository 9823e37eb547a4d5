"""A closing step that notes how old the job's oldest confirmation is, so that `status` need not look."""

from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.background import EXCLUSIVE, Steps


def measure(writer: JobWriter) -> Steps[JobWriter]:
    found = []
    for step, at in enumerate(writer.tx.oldest_confirmations(writer.job.id)):
        found += [] if at is None else [at]
        if step:
            writer = yield EXCLUSIVE
    writer.run().oldest_at = min(found, default=None)
    return writer
