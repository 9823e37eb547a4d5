"""Records a redirect. One that leads away from a good copy waits for the end of the run."""

from crawld.engine.record import confirmation, failures
from crawld.engine.record.admission import Admission
from crawld.engine.record.job_writer import JobWriter
from crawld.engine.record.login_walls import Walls
from crawld.model import limits
from crawld.model.lifecycles import UrlStep
from crawld.model.reasons import Reason
from crawld.model.records import (
    Url,
)
from crawld.model.tasks import Fault, Result
from crawld.rules import sessions, traps, urls


def record_redirect(writer: JobWriter, admission: Admission, walls: Walls, row: Url, result: Result) -> Url | None:
    """Returns its target, if that is followed."""
    location = result.location or ""
    if fault := _bad_redirect(row, location):
        failures.fail(writer, row, result, fault)
        return None
    writer.settle(row, UrlStep.REDIRECT)
    row.misses = 0
    if walls.is_known_form(row, location) and walls.charge(row, location):
        return None
    last, last_target = writer.response(row.response), writer.row(row.target)
    is_same_target = last_target is not None and last_target.url == location
    is_stored = last is not None and last.status == result.status and is_same_target
    if _needs_review(admission, row, location, is_same_target=is_same_target):
        is_first_sighting = row.pending != "redirected"
        pending = writer.note_pending(row, "redirected", traps.text_hash(sessions.destination(location, row.url)))
        pending.former_target = row.target if is_first_sighting else pending.former_target
        if not is_stored:
            writer.keep_pending(row, pending, result)
    else:
        if row.pending == "newcomer" and row.hops:  # a hop of a redirect that is pending
            writer.note_pending(row, "newcomer")
        else:
            writer.drop_pending(row)
        if not is_same_target:
            confirmation.leave_target(writer, row)
        if not is_stored:
            writer.keep(row, writer.log(row, None, final_url=location), result)
    target = admission.redirect(row, location)
    walls.check_redirect(row)
    return target


def _needs_review(admission: Admission, row: Url, location: str, *, is_same_target: bool) -> bool:
    """Whether it leads away from a good copy: the URL's own, or the one that a seed led to."""
    if row.is_page:
        return location != row.url
    if is_same_target:
        return row.pending == "redirected"
    if not row.seed:
        return False
    _, *hops = admission.accepted_chain(row)
    if not hops or hops[0].url == location or hops[-1].version is None:
        return False
    is_back_home = hops[-1].site != row.site and urls.origin(location) == urls.origin(row.url)
    return not is_back_home


def _bad_redirect(row: Url, location: str) -> Fault | None:
    if row.hops >= limits.REDIRECTS:
        return Fault(Reason.TOO_MANY_REDIRECTS, f"more than {limits.REDIRECTS} redirects in a row")
    if len(location) > limits.URL_LENGTH:
        return Fault(Reason.BAD_REDIRECT, f"redirects to a URL of more than {limits.URL_LENGTH} characters")
    return None
