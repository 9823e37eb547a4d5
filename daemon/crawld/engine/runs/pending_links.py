"""Takes up the links that were too many for the transaction which found them."""

from crawld.engine.jobs.job import ActiveJob
from crawld.engine.record.admission import Admission
from crawld.engine.record.job_writer import JobWriter

_STEP = 100


def are_due(job: ActiveJob) -> bool:
    return job.record.has_pending_links and not job.record.rescope


def take_up(writer: JobWriter) -> None:
    """As many as one transaction may. What is left of the last is deferred again."""
    job, last = writer.job, 0
    job.record.has_pending_links = False
    for deferred in writer.tx.pending_links(job.id, _STEP):
        if writer.allowance.left <= 0:
            break
        admission = Admission(writer)
        admission.take_up(deferred)
        admission.finish()
        last = deferred.id
    writer.tx.delete_pending_links(job.id, last)
    job.record.has_pending_links |= bool(writer.tx.pending_links(job.id, 1))
