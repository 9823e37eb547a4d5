"""Keeps jobs signed in: logs in before their first page, and again when a page shows that the session has ended."""

import itertools
import math
import random
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

import structlog

from crawld.engine.clock import Clock
from crawld.engine.deferred_writes import DeferredWrite, NoteLogin
from crawld.engine.dispatch.in_flight import InFlightRequest
from crawld.engine.dispatch.jars import Jars
from crawld.engine.dispatch.side_requests import SideRequest, SideRequests
from crawld.engine.dispatch.tasks import SideOptions
from crawld.engine.jobs.job import ActiveJob
from crawld.features.login.login_steps import Attempt, LoginError, RefusedError, SignedIn, Step, TransientError
from crawld.features.render.render_queue import RenderQueue
from crawld.model.browser_messages import Storage
from crawld.model.reasons import Reason
from crawld.model.records import LOGIN_FORM
from crawld.model.tasks import Fault, Page, Result
from crawld.rules import politeness, sessions

log = structlog.get_logger()

_MOST_TRIES = 3  # in a run, with a password whose fate is unknown
_MOST_REMEMBERED = 10_000
# So many logins in a row may open no page that had met a wall. Then they back off, or stop if none has ever worked.
_MOST_IN_VAIN = 3
_REST = 60.0

_CLOSED = Fault(Reason.LOGIN_WALL, "it is closed to this user, though the job has logged in and its session is alive")
_STILL_CLOSED = Fault(Reason.LOGIN_WALL, "it redirects to the login form, though the job has logged in")
_NOT_SIGNED_IN = Fault(Reason.LOGIN_WALL, "nothing in it matches signed_in, so it may be what a stranger is shown")

_numbers = itertools.count(1)

_Steps = Generator[Step, Any, None]


@dataclass(eq=False)
class _Session:
    job: ActiveJob
    made_for: tuple[int, int]  # a run and a variant
    number: int = 0
    is_due: bool = True
    is_busy: bool = False  # with a login, or with a check of its witness
    not_before: float = 0.0
    failures: int = 0
    in_vain: int = 0
    is_proven: bool = False  # the password is known to be right
    has_served: bool = False
    witness: str | None = None
    shows_signs: bool = False  # the witness says that it is signed in. Else it only meets no wall
    storage: Storage = field(default_factory=dict)
    held: list[InFlightRequest] = field(default_factory=list)  # they have met a wall
    asked_again: set[str] = field(default_factory=set)


class Logins:
    """Owns the sessions, and the responses that wait for word of theirs. Those end in `go_on` or in `put_back`."""

    def __init__(
        self,
        requests: SideRequests,
        render_queue: RenderQueue,
        jars: Jars,
        clock: Clock,
        go_on: Callable[[InFlightRequest], None],
        put_back: Callable[[InFlightRequest], None],
    ) -> None:
        self._requests = requests
        self._render_queue = render_queue
        self._jars = jars
        self._clock = clock
        self._go_on = go_on
        self._put_back = put_back
        self._sessions: dict[int, _Session] = {}
        self._notes: list[tuple[NoteLogin, Callable[[Any], None]]] = []  # each with what waits for its commit

    # How it stands

    def is_ready(self, job: ActiveJob) -> bool:
        """To be asked before a page's request. If it says no, a login follows."""
        session, made_for = self._sessions.get(job.id), (job.record.last_run, job.record.variant)
        if job.credentials.login and (session is None or (session.made_for != made_for and not self.holds_up(job))):
            self._sessions[job.id] = _Session(job, made_for)
        return not self.holds_up(job)

    def holds_up(self, job: ActiveJob) -> bool:
        session = self._sessions.get(job.id)
        return session is not None and bool(session.is_due or session.is_busy or session.held)

    def storage_of(self, job: ActiveJob) -> tuple[int, Storage]:
        session = self._sessions.get(job.id)
        return (session.number, session.storage) if session else (0, {})

    @property
    def is_quiet(self) -> bool:
        return not any(session.is_busy or session.held for session in self._sessions.values())

    def next_time(self, jobs: list[ActiveJob]) -> float:
        now, due = self._clock.now(), (each for each in self._sessions.values() if each.is_due and each.job in jobs)
        return min((session.not_before for session in due if session.not_before > now), default=math.inf)

    # Walls

    def take(self, inflight: InFlightRequest) -> None:
        """Takes a page's response."""
        claim, result, session = inflight.claim, inflight.result, self._sessions.get(inflight.claim.job.id)
        if session is None or result is None or not inflight.gets_credentials or not claim.job.is_fetching:
            self._go_on(inflight)
        elif _refuses_a_member(inflight, result):
            self._go_on(_as_closed(inflight))
        elif _meets_a_wall(inflight, result):
            session.held.append(inflight)
        else:
            if result.page or result.status == 304:
                self._note_served(session, claim.url, result.page)
            self._go_on(inflight)

    def _note_served(self, session: _Session, url: str, page: Page | None) -> None:
        session.has_served, is_rendered = True, bool(page and page.rendering)
        if session.witness is None and page and page.shows_signed_in and not is_rendered:
            session.witness, session.shows_signs = url, True
        if url in session.asked_again:
            session.asked_again.remove(url)
            session.is_proven, session.in_vain, session.not_before = True, 0, 0.0
            session.witness = session.witness or (None if is_rendered else url)

    def dispatch(self, jobs: list[ActiveJob], is_asking: Callable[[ActiveJob], bool]) -> None:
        """It waits for a job's requests to end, since their responses may set cookies of the old session."""
        for session in list(self._sessions.values()):
            job = session.job
            if session.is_busy or is_asking(job):
                continue
            if job not in jobs or not job.credentials.login or job.record.login_problem:
                self._let_go(session, self._put_back)
                if not (job.is_fetching and job.run and job.credentials.login) or job.record.login_problem:
                    del self._sessions[job.id]
            elif session.held:
                self._run(session, self._look_into_walls(session))
            elif session.is_due and self._clock.now() >= session.not_before:
                self._run(session, self._log_in(session))

    def _let_go(self, session: _Session, where: Callable[[InFlightRequest], None]) -> None:
        held, session.held = session.held, []
        for inflight in held:
            where(inflight)

    def _look_into_walls(self, session: _Session) -> _Steps:
        is_alive = None
        if session.witness:
            is_alive = yield from self._is_alive(session, session.witness)
        if is_alive:  # so those pages are closed to this user
            self._let_go(session, lambda inflight: self._go_on(_as_closed(inflight)))
            return
        if not (session.is_proven or session.has_served or session.job.totals.ok):
            yield from self._give_up(session, RefusedError("the first page after the login met a wall"))
            return
        may_log_in = session.in_vain < _MOST_IN_VAIN - (not session.is_proven)
        may_log_in = may_log_in or (session.is_proven and self._clock.now() >= session.not_before + _REST)
        if len(session.asked_again) > _MOST_REMEMBERED:
            session.asked_again.clear()
        held, session.held = session.held, []
        for inflight in held:
            # A session that has opened other pages may simply have ended before this one.
            if may_log_in and not (inflight.claim.url in session.asked_again and session.in_vain):
                session.asked_again.add(inflight.claim.url)
                session.is_due = True
                self._put_back(inflight)
            else:
                self._go_on(_as_a_wall(inflight))
        session.in_vain += session.is_due
        if session.is_due:
            yield from self._log_in(session)

    def _is_alive(self, session: _Session, witness: str) -> Generator[Step, Any, bool]:
        request, result = yield lambda resume: self._requests.add(
            SideRequest(session.job, witness, "login", SideOptions(None), lambda *got: resume(got))
        )
        if result.login is None or result.status != 200 or request.redirects:
            return False
        return bool(result.login.is_signed_in if session.shows_signs else result.login.form is None)

    # Logging in

    def _log_in(self, session: _Session) -> _Steps:
        job = session.job
        if not (job.is_fetching and job.credentials.login):
            return
        if job.record.login_tries >= _MOST_TRIES:
            error = LoginError(f"the password was sent {_MOST_TRIES} times, and no response told what came of it")
            yield from self._give_up(session, error)
            return
        counting = self._noting(NoteLogin(job.id, job.record.login_tries + 1))
        try:
            signed_in = yield from Attempt(job, job.credentials.login, self._requests, self._render_queue).steps(
                counting
            )
        except TransientError as error:
            session.failures += 1
            if session.failures > job.settings.retries or job.record.login_tries >= _MOST_TRIES:
                yield from self._give_up(session, error)
            else:
                wait = politeness.retry_wait(job.settings.retry_wait, session.failures, random.random())
                session.not_before = self._clock.now() + wait
        except LoginError as error:
            yield from self._give_up(session, error)
        else:
            self._begin(session, signed_in)
            yield self._noting(NoteLogin(job.id, 0))

    def _begin(self, session: _Session, signed_in: SignedIn) -> None:
        self._jars.put(session.job, signed_in.cookies, self._clock.wall())
        session.number, session.storage = next(_numbers), signed_in.storage
        session.is_due, session.failures, session.not_before = False, 0, self._clock.now()
        session.is_proven |= signed_in.is_certain
        if signed_in.witness:
            session.witness, session.shows_signs = signed_in.witness, True
        log.info("logged_in", job=session.job.name)

    def _give_up(self, session: _Session, error: LoginError) -> _Steps:
        job = session.job
        log.error("login_failed", job=job.name, reason=str(error))
        yield self._noting(NoteLogin(job.id, job.record.login_tries, str(error), isinstance(error, RefusedError)))
        self._let_go(session, self._put_back)
        del self._sessions[job.id]

    def _run(self, session: _Session, steps: _Steps) -> None:
        def resume(value: Any) -> None:
            try:
                step = steps.send(value)
            except StopIteration:
                session.is_busy = False
            else:
                step(resume)

        session.is_busy = True
        resume(None)

    # Commits

    def _noting(self, note: NoteLogin) -> Step:
        return lambda resume: self._notes.append((note, resume))

    @property
    def deferred_writes(self) -> list[DeferredWrite]:
        return [note for note, _ in self._notes]

    def recorded(self, count: int) -> None:
        """The first so many of its deferred writes."""
        notes, self._notes = self._notes[:count], self._notes[count:]
        for _, resume in notes:
            resume(None)


def _lacks_signed_in(result: Result) -> bool:
    return result.page is not None and result.page.shows_signed_in is False


def _refuses_a_member(inflight: InFlightRequest, result: Result) -> bool:
    """The page that turns it away shows that it is signed in."""
    login, page = inflight.claim.job.settings.login, result.page
    if not (login and login.signed_in and page and result.suspicion):
        return False
    return result.suspicion.reason == Reason.LOGIN_WALL and not (_lacks_signed_in(result) or page.traits & LOGIN_FORM)


def _meets_a_wall(inflight: InFlightRequest, result: Result) -> bool:
    url, login = inflight.claim.url, inflight.claim.job.credentials.login
    if login is None or sessions.logs_in(url) or sessions.is_at(url, login.url):
        return False
    if result.location:
        is_for_later = sessions.has_return_address(result.location) and not sessions.has_return_address(url)
        return _leads_to_the_form(inflight, result) or is_for_later
    is_a_form = result.suspicion is not None and result.suspicion.reason == Reason.LOGIN_WALL
    is_refused = result.status in (401, 403) and result.suspicion is None
    return is_a_form or is_refused or inflight.was_turned_away or _lacks_signed_in(result)


def _leads_to_the_form(inflight: InFlightRequest, result: Result) -> bool:
    login, location = inflight.claim.job.settings.login, result.location
    return bool(login and location and (sessions.logs_in(location) or sessions.is_at(location, login.url)))


def _stopped_at_the_form(inflight: InFlightRequest) -> InFlightRequest:
    """A redirect to the form need not be followed to be known for a wall."""
    if inflight.result and _leads_to_the_form(inflight, inflight.result):
        inflight.result.suspicion, inflight.result.location = _STILL_CLOSED, None
    return inflight


def _as_closed(inflight: InFlightRequest) -> InFlightRequest:
    """Such walls are no sign that the session has ended, however many there are."""
    result = _stopped_at_the_form(inflight).result
    if result and result.suspicion and result.suspicion.reason == Reason.LOGIN_WALL:
        result.suspicion, result.is_session_alive = _CLOSED, True
    return inflight


def _as_a_wall(inflight: InFlightRequest) -> InFlightRequest:
    """What a stranger is shown must not replace what a member was."""
    if inflight.result and _lacks_signed_in(inflight.result):
        inflight.result.suspicion = inflight.result.suspicion or _NOT_SIGNED_IN
    return _stopped_at_the_form(inflight)
