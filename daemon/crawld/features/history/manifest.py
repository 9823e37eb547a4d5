"""Writes a run's manifest, when nothing but its verdict is left to do."""

from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.background import EXCLUSIVE, Steps
from crawld.store import manifests, tables


def write(writer: JobWriter) -> Steps[JobWriter | None]:
    """A closing step. If the job has changed while its URLs were read, the run is closed again."""
    run, totals = writer.run(), writer.job.totals
    after, end = tables.id_range(run.job)
    writer.tx.drop_manifest(run)
    while True:
        states, last = writer.tx.url_states(run.job, run, after, manifests.URLS_A_PART)
        if run.is_full:  # its parts leave no gap, so a URL that is not in them was not known
            writer.tx.add_to_manifest(run, after + 1, last or end, states)
        elif states:
            writer.tx.add_to_manifest(run, states[0][0], states[-1][0], states)
        if last is None:
            return writer if writer.job.run and writer.job.totals == totals else None
        after = last
        writer = yield EXCLUSIVE
