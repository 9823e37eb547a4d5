"""Login walls. Each is charged to the URL that was asked for, and not to the login page that it led to."""

from crawld.engine.record.admission import Admission
from crawld.engine.record.job_writer import JobWriter
from crawld.model import limits
from crawld.model.lifecycles import UrlStep
from crawld.model.reasons import Reason
from crawld.model.records import LOGIN_FORM, SEED_GIVEN, Url
from crawld.model.tasks import Fault
from crawld.rules import sessions, traps

ONLY_A_WALL = Fault(Reason.LOGIN_FORM, "a login form that other URLs redirect to")


class Walls:
    """Finds the URLs of one batch that have met a wall, and owns the list of them."""

    def __init__(self, writer: JobWriter, admission: Admission) -> None:
        self._writer = writer
        self._admission = admission
        self._job = writer.job
        self.charged: list[Url] = []

    def is_known_form(self, row: Url, location: str) -> bool:
        """Whether a redirect leads to a login form that the run has seen, perhaps under another return address."""
        place = traps.text_hash(sessions.destination(location, row.url))
        return place in self._writer.seen_cache.login_forms and not self._is_way_in(row)

    def check_redirect(self, row: Url) -> None:
        """For a redirect whose end is settled already."""
        *_, end = self._admission.chain(row)
        is_form = end.traits & LOGIN_FORM and end.outcome != "queued"
        # The rules may keep crawld from the form itself, as when it is on another host.
        is_out_of_reach = end.outcome == "skipped" and self._job.has_credentials and sessions.logs_in(end.url)
        if (is_form or is_out_of_reach) and row.outcome == "redirect":
            self.charge(row, end.url)

    def charge_unseen(self, hop: Url, fault: Fault) -> bool:
        """For a URL that is settled without a request. True if it is taken for the way to a login form."""
        if not hop.hops or hop.version is not None or not self._job.has_credentials:
            return False
        return (fault.reason == Reason.LOGIN_WALL or sessions.logs_in(hop.url)) and self.charge_all_that_lead_to(hop)

    def charge(self, row: Url, form: str) -> bool:
        """The row redirects to the form. Returns whether any URL that was asked for has met a wall by it."""
        askers = [hop for hop in self._sources(row) or [row] if not self._is_way_in(hop)]
        for asker in askers:
            fault = Fault(Reason.LOGIN_WALL, f"it redirects to the login form at {form.partition('?')[0]}")
            self._writer.note_attempt(asker, asker.status, fault)
            self._writer.settle(asker, UrlStep.SUSPECT, fault)
            self._writer.drop_pending(asker)
            if sessions.logs_in(form):
                self._writer.seen_cache.login_forms[traps.text_hash(sessions.destination(form, asker.url))] = True
        self.charged += askers
        return bool(askers)

    def charge_all_that_lead_to(self, form: Url) -> bool:
        charged = [self.charge(row, form.url) for row in self._redirecting_to(form) if row.outcome == "redirect"]
        return any(charged)

    def _redirecting_to(self, target: Url) -> list[Url]:
        rows = self._writer.redirecting_to(target)
        return [row for row in rows if row.outcome == "redirect" and self._writer.is_visited(row)]

    def _sources(self, row: Url) -> list[Url]:
        """The starts of the chains that pass through a hop. Empty if it is a start itself."""
        starts, hops, seen = [], [row], {row.id}
        for _ in range(limits.REDIRECTS):
            starts += [hop for hop in hops if not hop.hops and hop is not row]
            hops = [source for hop in hops if hop.hops for source in self._redirecting_to(hop) if source.id not in seen]
            seen.update(hop.id for hop in hops)
        return starts

    def _is_way_in(self, row: Url) -> bool:
        """A site's "Sign in" or "My account" link is meant to lead to the form."""
        if row.version is not None or row.hops:
            return False
        is_visitor = not self._job.has_credentials and not row.seed & SEED_GIVEN
        return sessions.logs_in(row.url) or (is_visitor and sessions.may_have_login_form(row.url))
