"""Records a sitemap. A job that goes by its dates keeps its entries, so that it can ask whether they have changed."""

from crawld.engine.record import confirmation
from crawld.engine.record.admission import Admission
from crawld.engine.record.job_writer import JobWriter
from crawld.model.reasons import Reason
from crawld.model.records import CUT_SHORT, VOUCHED_FOR, Url
from crawld.model.tasks import Fault, Result, Sitemap
from crawld.model.times import counted


def record(writer: JobWriter, admission: Admission, row: Url, result: Result, sitemap: Sitemap) -> None:
    _take(writer, admission, row, sitemap)
    row.clear_validators()
    _, etag, last_modified, _ = confirmation.validators_of(result)
    if writer.job.settings.revisit == "sitemap" and (etag or last_modified) and not sitemap.cut_short:
        row.etag, row.last_modified = etag, last_modified
        writer.tx.save_sitemap(writer.job.id, row.id, writer.now, sitemap)


def record_not_modified(writer: JobWriter, admission: Admission, row: Url) -> None:
    """Its validators may be untrue, so it is read whole as often as a page is asked for."""
    read_at, sitemap = writer.tx.sitemap(row.id) or (0.0, None)
    if sitemap is None:
        writer.queue(row)
    else:
        _take(writer, admission, row, sitemap)
    if sitemap is None or not 0 <= writer.now - read_at < writer.job.settings.revisit_bounds[1]:
        row.clear_validators()


def _take(writer: JobWriter, admission: Admission, row: Url, sitemap: Sitemap) -> None:
    row.sitemap, row.traits = True, row.traits & VOUCHED_FOR | (CUT_SHORT if sitemap.cut_short else 0)
    listed = counted(len(sitemap.pages) + len(sitemap.sitemaps), "URL")
    cut = f"; the rest is left out: {sitemap.cut_short}" if sitemap.cut_short else ""
    writer.skip(row, Fault(Reason.SITEMAP, f"read as a sitemap of {listed}{cut}"))
    admission.sitemap_entries(row, sitemap)
