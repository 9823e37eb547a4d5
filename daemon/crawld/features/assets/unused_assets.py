"""Withdraws the assets that no page uses any more, when a complete run ends."""

from contextlib import suppress

from crawld.engine.record.admission import Admission
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.runs.background import EXCLUSIVE, Steps
from crawld.features.assets.asset_queue import assets_of
from crawld.model.reasons import Reason
from crawld.model.records import Url
from crawld.model.tasks import Fault
from crawld.parse.embeds import references

_STEP = 100
_UNUSED = Fault(Reason.UNUSED, "no page embeds it any more")


def withdraw(writer: JobWriter) -> Steps[JobWriter | None]:
    """A closing step."""
    run, totals = writer.run(), writer.job.totals
    if run.is_full and not run.ending and totals.unmet_assets:
        yield from _withdraw_unused(writer)
        return None
    if totals.assets.get("redirect"):
        writer = yield from _withdraw_moved(writer)
    return writer


def _withdraw_unused(writer: JobWriter) -> Steps[None]:
    """A copy that the run could not confirm has led to nothing, so its assets are first stamped as met."""
    for rows in writer.tx.batches(writer.job.record, "unconfirmed", _STEP):
        for row in writer.adopt(rows):
            _spare_what_it_needs(writer, row)
        writer = yield EXCLUSIVE
    for rows in writer.tx.batches(writer.job.record, "unmet_assets", 10 * _STEP):
        for row in writer.adopt(rows):
            if row.version is None:  # so that the outputs forget its redirect
                writer.log(row, None)
            writer.leave_out(row, _UNUSED)
            row.target = None
        writer = yield EXCLUSIVE


def _withdraw_moved(writer: JobWriter) -> Steps[JobWriter]:
    """An asset that redirects keeps its copy, unless the redirect ends in a file of its kind."""
    for rows in writer.tx.batches(writer.job.record, "redirects"):
        for row in writer.adopt(row for row in rows if row.asset and row.version):
            *_, end = Admission(writer).chain(row)
            old, new = writer.response(row.version), writer.response(end.version if end.outcome == "ok" else None)
            if old and new and not references.is_page_in_its_place(row.url, new.content_type or "", old.content_type):
                writer.withdraw(row, "moved")
        writer = yield EXCLUSIVE
    return writer


def _spare_what_it_needs(writer: JobWriter, first: Url) -> None:
    waiting = [first]
    while waiting:
        row = waiting.pop()
        needed = [writer.row(row.target)]
        with suppress(ValueError):  # the list is damaged, and comes anew with the next good response
            assets = assets_of(writer.response(row.version))
            needed += map(writer.find(assets).get, assets)
        for asset in needed:
            if asset and asset.asset and not writer.is_visited(asset):
                asset.run = writer.run().number
                if asset.outcome == "ok":
                    asset.reason = Reason.UNCONFIRMED
                waiting.append(asset)
