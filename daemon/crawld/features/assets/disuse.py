"""Withdraws the assets that no page uses any more, when a complete run ends."""

from contextlib import suppress

from crawld.content.embeds import finding
from crawld.engine.recording.admission import Admission
from crawld.engine.recording.ledger import Ledger
from crawld.engine.runs.chores import ALONE, Steps
from crawld.features.assets.embedding import assets_of
from crawld.model.reasons import Reason
from crawld.model.records import Url
from crawld.model.tasks import Fault

_STEP = 100
_UNUSED = Fault(Reason.UNUSED, "no page embeds it any more")


def withdraw(ledger: Ledger) -> Steps[Ledger | None]:
    """A closing step."""
    run, totals = ledger.run(), ledger.job.totals
    if run.is_full and not run.ending and totals.unmet_assets:
        yield from _withdraw_unused(ledger)
        return None
    if totals.assets.get("redirect"):
        ledger = yield from _withdraw_moved(ledger)
    return ledger


def _withdraw_unused(ledger: Ledger) -> Steps[None]:
    """A copy that the run could not confirm has led to nothing, so its assets are first stamped as met."""
    for rows in ledger.tx.batches(ledger.job.record, "unconfirmed", _STEP):
        for row in ledger.adopt(rows):
            _spare_what_it_needs(ledger, row)
        ledger = yield ALONE
    for rows in ledger.tx.batches(ledger.job.record, "unmet_assets", 10 * _STEP):
        for row in ledger.adopt(rows):
            if row.version is None:  # so that the outputs forget its redirect
                ledger.log(row, None)
            ledger.leave_out(row, _UNUSED)
            row.target = None
        ledger = yield ALONE


def _withdraw_moved(ledger: Ledger) -> Steps[Ledger]:
    """An asset that redirects keeps its copy, unless the redirect ends in a file of its kind."""
    for rows in ledger.tx.batches(ledger.job.record, "redirects"):
        for row in ledger.adopt(row for row in rows if row.asset and row.version):
            *_, end = Admission(ledger).chain(row)
            old, new = ledger.answer(row.version), ledger.answer(end.version if end.outcome == "ok" else None)
            if old and new and not finding.is_page_in_its_place(row.url, new.content_type or "", old.content_type):
                ledger.withdraw(row, "moved")
        ledger = yield ALONE
    return ledger


def _spare_what_it_needs(ledger: Ledger, first: Url) -> None:
    waiting = [first]
    while waiting:
        row = waiting.pop()
        needed = [ledger.row(row.target)]
        with suppress(ValueError):  # the list is damaged, and comes anew with the next good answer
            assets = assets_of(ledger.answer(row.version))
            needed += map(ledger.find(assets).get, assets)
        for asset in needed:
            if asset and asset.asset and not ledger.is_visited(asset):
                asset.run = ledger.run().number
                if asset.outcome == "ok":
                    asset.reason = Reason.UNCONFIRMED
                waiting.append(asset)
