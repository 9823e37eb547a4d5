"""The steps of one login. Each waits for a request, for the browser or for a commit."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import urlencode

import endec
from urllib3 import encode_multipart_formdata

from crawld.engine.dispatch.side_requests import SideRequest, SideRequests
from crawld.engine.dispatch.tasks import SideOptions
from crawld.engine.jobs.credentials import LoginCredentials
from crawld.engine.jobs.job import ActiveJob
from crawld.features.render import outcomes
from crawld.features.render.render_queue import RenderJob, RenderQueue
from crawld.model.browser_messages import Filling, Rendered, Storage
from crawld.model.reasons import Reason
from crawld.model.records import Cookie
from crawld.model.tasks import Body, Form, LoginPage, Result
from crawld.rules import results, sessions, subresource_rules, urls

Step = Callable[[Callable[[Any], None]], None]  # it starts something, and calls its argument with what came of it

_MOST_RELAYS = 5


class LoginError(Exception):
    """The form cannot be used as the job describes it."""


class TransientError(LoginError):
    """It may work later."""


class RefusedError(LoginError):
    """The site has had the password, and has not taken it."""


@dataclass
class SignedIn:
    cookies: list[Cookie]
    is_certain: bool  # and not only because the form is gone
    witness: str | None = None  # a page that shows whether the session lives
    storage: Storage = field(default_factory=dict)


class Attempt:
    """Owns the cookies of one login, which starts with none and hands them to the job when it has worked."""

    def __init__(
        self, job: ActiveJob, login: LoginCredentials, requests: SideRequests, render_queue: RenderQueue
    ) -> None:
        self._job = job
        self._login = login
        self._requests = requests
        self._render_queue = render_queue
        self._jar: list[Cookie] = []

    def steps(self, count_the_try: Step) -> Generator[Step, Any, SignedIn]:
        """Raises LoginError."""
        url, result, page = yield from self._ask(self._login.url)
        url += self._login.url.removeprefix(url) if urls.without_route(self._login.url) == url else ""
        form, settings = page.form, self._job.settings
        if (result.status or 0) >= 400 and form is None:
            raise LoginError(f"{subresource_rules.without_query(url)} answers {results.fault_of(result).detail}")
        if settings.render == "always" or (settings.renders and not (form and form.is_posted)):
            yield count_the_try
            return (yield from self._in_the_browser(url, result))
        form = self._usable(url, page)
        yield count_the_try
        return (yield from self._send(url, form))

    def _usable(self, url: str, page: LoginPage) -> Form:
        place = subresource_rules.without_query(url)
        if page.form is None:
            wanted = ", ".join(self._login.fields)
            theirs = f"Its own are {', '.join(page.other_fields)}" if page.other_fields else None
            raise LoginError(
                f"{place} has no form with the fields {wanted}. {theirs or 'If scripts build it, set render'}"
            )
        if not page.form.is_posted:
            raise LoginError(f"the form at {place} would put the password in a URL. If scripts send it, set render")
        if (origin := urls.origin(page.form.action)) not in self._login.origins:
            raise LoginError(f"the form is sent to {origin}; if that is right, name it as login.origin")
        return page.form

    def _ask(self, url: str, side: SideOptions | None = None) -> Generator[Step, Any, tuple[str, Result, LoginPage]]:
        """Follows redirects, and the forms by which a single sign-on hands the user on."""
        side = side or SideOptions(None, own_jar=self._jar)
        for _ in range(_MOST_RELAYS):
            request, result = yield partial(self._request, urls.without_route(url), side)
            _require_response(request.url, result)
            page = result.login or LoginPage()
            if page.relay is None or page.is_signed_in or sessions.logs_out(page.relay.action):
                break
            has_secrets = any(secret in value for _, value in page.relay.values for secret in self._login.secrets)
            url, side = page.relay.action, self._posting(request.url, page.relay, {})._replace(is_relay=not has_secrets)
        return request.url, result, page

    def _request(self, url: str, side: SideOptions, resume: Callable[[Any], None]) -> None:
        self._requests.add(SideRequest(self._job, url, "login", side, lambda *got: resume(got)))

    def _posting(self, url: str, form: Form, fields: dict[str, str]) -> SideOptions:
        body, kind = _encoded(form, fields)
        is_home = urls.origin(url) == urls.origin(form.action)
        referer = urls.without_route(url) if is_home else f"{urls.origin(url)}/"
        return SideOptions(
            None, {"Content-Type": kind, "Origin": urls.origin(url), "Referer": referer}, body, self._jar
        )

    def _send(self, url: str, form: Form) -> Generator[Step, Any, SignedIn]:
        landing, result, page = yield from self._ask(form.action, self._posting(url, form, self._login.fields))
        if page.is_signed_in:
            return SignedIn(self._jar, True, landing if landing != form.action else None)
        if page.form:
            raise RefusedError("the site showed the form again")
        if result.status in (401, 403) or (landing == form.action and (result.status or 0) >= 400):
            raise RefusedError(f"the site answered {results.fault_of(result).detail}")
        # Many sites lead to a page that only says "welcome", or that is not there.
        for seed in self._job.listed_seeds[:1]:
            landing, _, start = yield from self._ask(seed)
            if start.is_signed_in:
                return SignedIn(self._jar, True, landing)
        if self._login.signed_in:
            raise RefusedError(
                f"nothing matches signed_in ({self._login.signed_in}) afterwards, so that or the password is wrong"
            )
        if page.says_it_failed and result.status == 200:
            raise RefusedError("the site answered with what reads as a refusal")
        return SignedIn(self._jar, False)

    def _in_the_browser(self, url: str, result: Result) -> Generator[Step, Any, SignedIn]:
        login = self._login
        shell = Body(result.compressed_body or b"", result.header("content-type") or "text/html", None)
        command = outcomes.command_for(self._job, url, result.headers, shell, self._jar)
        command.visitor = ""
        command.filling = Filling(login.fields, login.secrets, login.origins, login.form, login.signed_in)
        rendered: Rendered | None
        render_job, rendered = yield lambda resume: self._render_queue.add(
            RenderJob(self._job, command, lambda *got: resume(got), self._jar)
        )
        if rendered is None:
            raise TransientError("it was called off")
        is_signed_in = rendered.is_signed_in or not (login.signed_in or rendered.has_form)
        if is_signed_in and not rendered.fault:
            return SignedIn([*rendered.cookies, *self._jar], rendered.is_signed_in, None, rendered.storage)
        posts = [subresource for subrequest, subresource in render_job.got if subrequest.posted is not None]
        # A tracker's POST is turned away too, and that matters only if the form has sent no other.
        for subresource in [
            subresource for subresource in posts if urls.origin(subresource.url) in login.origins
        ] or posts:
            _require_response(subresource.url, subresource.result)
        for miss in () if posts else outcomes.misses_of(render_job):
            if urls.origin(miss.url) in login.origins:
                _require_response(miss.url, miss.result)
        if rendered.fault:
            is_lasting = rendered.fault.reason in (Reason.LOGIN_FAILED, Reason.NO_BROWSER)
            error = (
                RefusedError if is_lasting and rendered.was_submitted else LoginError if is_lasting else TransientError
            )
            raise error(rendered.fault.detail)
        raise RefusedError("the site showed the form again" if rendered.has_form else "nothing matches signed_in")


def _require_response(url: str, result: Result) -> None:
    if result.fault or results.is_transient(result):
        fault = results.fault_of(result)
        if fault.reason == Reason.LOGIN_FAILED:
            raise LoginError(fault.detail)
        raise TransientError(f"{subresource_rules.without_query(url)}: {fault.detail}")


def _encoded(form: Form, fields: dict[str, str]) -> tuple[bytes, str]:
    """The body and its type."""

    def spelled(text: str) -> bytes:
        return endec.encode(text, form.encoding, "xmlcharrefreplace")

    given = {name for name, _ in form.values}
    pairs = [(name, fields.get(name, value)) for name, value in form.values]
    pairs += [(name, value) for name, value in fields.items() if name not in given]
    if form.is_multipart:
        return encode_multipart_formdata([(name, spelled(value)) for name, value in pairs])
    body = urlencode([(spelled(name), spelled(value)) for name, value in pairs])
    return body.encode(), "application/x-www-form-urlencoded"
