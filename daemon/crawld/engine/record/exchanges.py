"""Keeps each request and its response for a job's archive, also where no response is stored."""

from crawld.engine.record.job_writer import JobWriter
from crawld.model.records import Exchange, Rendering, Url
from crawld.model.tasks import Result
from crawld.parse import compression
from crawld.rules import urls


def keep(writer: JobWriter, row: Url, result: Result, response_before: int | None) -> None:
    """After the result was recorded. What was cut off, and what the job's rules turn away, is not archived."""
    if result.request is None or result.status is None or row.outcome == "skipped":
        return
    exchange = Exchange(result.request, result.status, result.headers)
    copy, page = writer.response(row.version), result.page
    if page and page.rendering:
        _keep_rendered(writer, row, exchange, compression.unpack_rendering(page.rendering))
        return
    if row.outcome == "ok" and row.response != response_before:
        exchange.stored_as = row.response
    elif copy and row.outcome == "ok" and (page is None or page.digest == copy.digest or page.compressed is None):
        exchange.repeats = copy.seq
    elif compressed := (page and page.compressed) or result.compressed_body:
        exchange.compressed = compressed
    else:
        return
    writer.log_exchange(row.site, row.url, exchange)


def _keep_rendered(writer: JobWriter, row: Url, exchange: Exchange, rendering: Rendering) -> None:
    """An archive has what the site sent, and a replay runs the scripts again."""
    exchange.compressed = compression.compress(rendering.raw)
    for url, each in ((urls.without_route(row.url), exchange), *rendering.data):
        writer.log_exchange(row.site, url, each)
