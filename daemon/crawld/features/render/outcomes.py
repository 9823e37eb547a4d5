"""What a page's time in the browser amounts to."""

from contextlib import suppress

from msgspec.structs import replace

from crawld.engine.dispatch.in_flight import InFlightRequest
from crawld.engine.jobs.job import ActiveJob
from crawld.features.render.render_queue import RenderJob
from crawld.features.render.subresources import Subresource
from crawld.model.browser_messages import Render, Rendered, Storage, SubresourceRequest, SubresourceResponse
from crawld.model.reasons import Reason
from crawld.model.records import SCROLLS_ON, STILL_LOADING, SUBRESOURCE_MISSING, Cookie, Exchange, Rendering
from crawld.model.tasks import Body, Fault, Headers, Result
from crawld.parse import compression, media, routes
from crawld.rules import results, sessions, subresource_rules, urls
from crawld.rules.headers import without_secrets
from crawld.rules.redaction import Secrets, text_of
from crawld.store.reader import Reader

_A_PAGE_FOR_DATA = Fault(Reason.SOFT_404, "the response is a page")


def command_for(job: ActiveJob, url: str, headers: Headers, shell: Body, cookies: list[Cookie]) -> Render:
    """The browser is told the charset that crawld has found."""
    headers = [(name, value) for name, value in headers if name.lower() != "content-type"]
    headers.append(("content-type", shell.content_type + (f"; charset={shell.encoding}" if shell.encoding else "")))
    subresponse, settings = SubresourceResponse(0, 0, url, 200, headers, shell.compressed), job.settings
    visitor = f"{job.id} {job.record.last_run} {job.record.variant} {urls.origin(url)}"
    readable = [cookie for cookie in cookies if not cookie.http_only]
    user_agent = job.credentials.headers("", with_credentials=False)["User-Agent"]
    return Render(0, url, subresponse, visitor, user_agent, settings.deadline, settings.max_bytes, None, readable)


def within_session(command: Render, number: int, storage: Storage) -> Render:
    origin = urls.origin(command.url)
    own = {origin: storage[origin]} if origin in storage else {}
    return replace(command, visitor=f"{command.visitor} {number if own else 0}", storage=own)


def misses_of(render_job: RenderJob) -> list[subresource_rules.Miss]:
    """What the job's own `exclude` turns away is not missed."""
    return [
        subresource_rules.Miss(subrequest.url, subrequest.kind, subresource.result)
        for subrequest, subresource in render_job.got
        if not (subresource.result.refusal or _is_good(subresource.result))
    ]


def _is_good(result: Result) -> bool:
    return 200 <= (result.status or 0) < 300 and not (result.fault or result.suspicion)


def _is_a_page(result: Result) -> bool:
    return (result.header("content-type") or "").lower().startswith(tuple(media.HTML_TYPES))


class Outcome:
    """Of one showing. It completes the result of the page's own request."""

    def __init__(self, inflight: InFlightRequest, render_job: RenderJob, rendered: Rendered, *, is_trial: bool) -> None:
        """Nothing suggests that the page of a trial needs its scripts, so their failure does not count against it."""
        assert inflight.result and inflight.result.shell
        self.is_trial = is_trial
        self.plain = replace(inflight.result) if inflight.result.page else None
        inflight.result.page = None
        self._inflight = inflight
        self._url = inflight.claim.url
        self._result = inflight.result
        self._shell = inflight.result.shell
        self._got = render_job.got
        self._rendered = rendered
        self._misses = misses_of(render_job)
        self._good = [
            (subrequest, subresource) for subrequest, subresource in render_job.got if _is_good(subresource.result)
        ]
        self.fatal = subresource_rules.fatal(self._url, self._misses)

    @property
    def must_wait(self) -> bool:
        """Whether this machine failed the page, or its own host has begun a backoff meanwhile."""
        for miss in self._misses:
            reason = results.fault_of(miss.result).reason
            if reason == Reason.OWN_TROUBLE or (reason == Reason.RESTING and _is_on_host_of(self._url, miss.url)):
                return True
        return False

    @property
    def got_data(self) -> bool:
        return any(subrequest.kind == "data" for subrequest, _ in self._good)

    @property
    def is_complete(self) -> bool:
        return not (self._misses or self._rendered.says_loading or self._rendered.refused_stream)

    def fall_back(self) -> None:
        """To the plain response."""
        plain, result = self.plain, self._inflight.result
        assert plain and plain.page and result
        plain.shell, plain.side_requests, plain.wire_bytes = None, result.side_requests, result.wire_bytes
        if result.fault:
            plain.page.remark = f"its trial in the browser failed: {result.fault.detail}"
            plain.page.traits |= SUBRESOURCE_MISSING
        self._inflight.result, self._inflight.was_turned_away = plain, False

    def settle(self, store: Reader) -> bytes | None:
        """Returns the rendered page, unless the result has become a fault or a redirect."""
        result, rendered = self._result, self._rendered
        fresh = [subresource for _, subresource in self._got if subresource.is_fresh and subresource.result.sent_at]
        result.side_requests = sum(1 + len(subresource.redirects) for subresource in fresh)
        result.wire_bytes += sum(subresource.result.wire_bytes for subresource in fresh)
        result.shell, result.lack, result.fault = None, self._lack(store), self._fault()
        self._inflight.was_turned_away = any(
            self._is_a_wall(subrequest, subresource) for subrequest, subresource in self._got
        )
        if result.fault:
            return None
        shown = urls.with_route(rendered.url)
        if shown and (rendered.compressed is None or routes.is_elsewhere(self._url, shown)):
            result.location = shown
            return None
        if rendered.compressed is None:
            result.fault = Fault(Reason.BAD_REDIRECT, "its scripts lead to what is not an http(s) URL")
        return rendered.compressed

    def add_to(self, read: Result, secrets: Secrets | None) -> None:
        """For the result of reading the rendered page. `secrets` are those of a job with credentials."""
        if (page := read.page) is None:
            return
        settings = self._inflight.claim.job.settings
        rendering = Rendering(compression.decompress(self._shell.compressed) if settings.keep_bodies else b"")
        wanted = (
            subrequest
            for subrequest, subresource in self._good
            if subrequest.kind != "stylesheet" and not _is_a_page(subresource.result)
        )
        rendering.parts = sorted({subresource_rules.without_query(subrequest.url) for subrequest in wanted})
        if settings.fetches_assets and settings.keep_bodies:
            code = filter(
                None, (urls.canonical(subrequest.url) for subrequest, _ in self._good if subrequest.kind != "data")
            )
            page.assets = [*page.assets, *sorted(set(code) - set(page.assets))]
            rendering.data = self._data()
        if secrets:
            self._learn(secrets)
            _redact(rendering, secrets)
            page.assets = [url for url in page.assets if not secrets.are_in(url)]
        page.compressed_assets = compression.pack_links(page.assets)
        page.rendering = compression.pack_rendering(rendering)
        missed = sorted(self._misses, key=lambda miss: (miss.kind == "stylesheet", not miss.is_denied))
        page.remark = missed[0].cause if missed else None
        page.traits |= subresource_rules.traits(self._url, self._misses) | SCROLLS_ON * self._rendered.scrolls_on
        page.traits |= STILL_LOADING * self._rendered.says_loading
        if stream := self._rendered.refused_stream:
            page.traits |= SUBRESOURCE_MISSING
            page.remark = (
                page.remark or f"it listens to {subresource_rules.without_query(stream)[:300]}, and streams are refused"
            )

    def _learn(self, secrets: Secrets) -> None:
        """The tokens that the page was handed, or has traded for others."""
        secrets.add_headers(("set-cookie", header) for header in self._result.set_cookies)
        for subrequest, subresource in self._got:
            result = subresource.result
            secrets.add_headers([*subrequest.headers.items(), *result.headers])
            secrets.add_headers(("set-cookie", header) for header in result.set_cookies)
            secrets.add_fields(subrequest.url)
            if subrequest.kind == "data" and self._inflight.claim.job.settings.fetches_assets:
                secrets.add_fields(text_of(subrequest.posted or b""))
                secrets.add_fields(
                    text_of(compression.decompress(result.compressed_body)) if result.compressed_body else ""
                )

    def _fault(self) -> Fault | None:
        rendered = self._rendered
        has_nothing = rendered.is_blank or (rendered.fault is not None and rendered.fault.reason == Reason.UNSETTLED)
        needed = (miss for miss in self._misses if has_nothing and miss.kind != "stylesheet")
        if miss := self.fatal or min(
            needed, key=lambda miss: not subresource_rules.is_same_site(self._url, miss.url), default=None
        ):
            ending = f"; {rendered.fault.detail}" if rendered.fault else ""
            return Fault(Reason.RENDER_FAILED, miss.cause + ending)
        if rendered.is_blank and (self._got or rendered.error):
            thrown = f", and they threw {rendered.error}" if rendered.error else ""
            return Fault(Reason.UNSETTLED, f"it shows nothing after its scripts have run{thrown}")
        return rendered.fault

    def _lack(self, store: Reader) -> Fault | None:
        row = self._inflight.claim.row
        mocks = (subrequest for subrequest, subresource in self._good if _is_a_page(subresource.result))
        misses = [
            *self._misses,
            *(subresource_rules.Miss(n.url, n.kind, Result(0, fault=_A_PAGE_FOR_DATA)) for n in mocks),
        ]
        if misses and row and (copy := store.response(row.version)) and copy.rendering:
            with suppress(ValueError):  # it is damaged
                return subresource_rules.lack(
                    misses, compression.unpack_rendering(copy.rendering).parts, was_missing=row.misses > 0
                )
        return None

    def _is_a_wall(self, subrequest: SubresourceRequest, subresource: Subresource) -> bool:
        is_turned_away = subresource.result.status in (401, 403) or (
            bool(subresource.redirects) and sessions.logs_in(subresource.url)
        )
        return (
            subrequest.kind == "data" and is_turned_away and subresource_rules.is_same_site(self._url, subrequest.url)
        )

    def _data(self) -> list[tuple[str, Exchange]]:
        """Redirects are left out, so each response stands under the URL that the page asked for."""
        data = []
        for subrequest, (_, result, _, _) in self._got:
            if (
                subrequest.kind == "data"
                and result.status
                and result.compressed_body
                and (url := urls.canonical(subrequest.url))
            ):
                sent = [
                    (name.title(), subrequest.headers[name])
                    for name in ("accept", "content-type")
                    if name in subrequest.headers
                ]
                data.append(
                    (
                        url,
                        Exchange(sent, result.status, result.headers, result.compressed_body, posted=subrequest.posted),
                    )
                )
        return data


def _redact(rendering: Rendering, secrets: Secrets) -> None:
    rendering.raw, rendering.parts = secrets.redacted_bytes(rendering.raw), list(map(secrets.redacted, rendering.parts))
    for _, exchange in rendering.data:
        exchange.headers = [(name, secrets.redacted(value)) for name, value in without_secrets(exchange.headers)]
        exchange.compressed = compression.compress(
            secrets.redacted_bytes(compression.decompress(exchange.compressed or b""))
        )
        exchange.posted = exchange.posted and secrets.redacted_bytes(exchange.posted)
    rendering.data = [(secrets.redacted(url), exchange) for url, exchange in rendering.data]


def _is_on_host_of(page: str, url: str) -> bool:
    return urls.hostname(page) == urls.hostname(url)
