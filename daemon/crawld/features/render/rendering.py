"""What a page's time in the browser amounts to."""

from contextlib import suppress

from msgspec.structs import replace

from crawld.content import media, packing, routes
from crawld.engine.fetching.flights import Flight
from crawld.engine.jobs.job import ActiveJob
from crawld.features.render.browsing import Showing
from crawld.features.render.parts import Part
from crawld.model.browsing import Need, Render, Rendered, Storage, Supply
from crawld.model.reasons import Reason
from crawld.model.records import SCROLLS_ON, Cookie, Exchange, Rendering
from crawld.model.tasks import Body, Fault, Headers, Result
from crawld.rules import answers, parts, sessions, urls
from crawld.rules.headers import without_secrets
from crawld.rules.redaction import Secrets, text_of
from crawld.store.reader import Reader

_A_PAGE_FOR_DATA = Fault(Reason.SOFT_404, "the answer is a page")


def order_for(job: ActiveJob, url: str, headers: Headers, shell: Body, cookies: list[Cookie]) -> Render:
    """The browser is told the charset that crawld has found."""
    headers = [(name, value) for name, value in headers if name.lower() != "content-type"]
    headers.append(("content-type", shell.content_type + (f"; charset={shell.encoding}" if shell.encoding else "")))
    supply, settings = Supply(0, 0, url, 200, headers, shell.packed), job.settings
    visitor = f"{job.id} {job.record.last_run} {job.record.variant} {urls.origin(url)}"
    readable = [cookie for cookie in cookies if not cookie.http_only]
    user_agent = job.identity.headers("", with_credentials=False)["User-Agent"]
    return Render(0, url, supply, visitor, user_agent, settings.deadline, settings.max_bytes, None, readable)


def within_session(order: Render, number: int, storage: Storage) -> Render:
    origin = urls.origin(order.url)
    own = {origin: storage[origin]} if origin in storage else {}
    return replace(order, visitor=f"{order.visitor} {number if own else 0}", storage=own)


def misses_of(showing: Showing) -> list[parts.Miss]:
    """What the job's own `exclude` turns away is not missed."""
    return [
        parts.Miss(need.url, need.kind, part.result)
        for need, part in showing.got
        if not (part.result.refusal or _is_good(part.result))
    ]


def _is_good(result: Result) -> bool:
    return 200 <= (result.status or 0) < 300 and not (result.fault or result.suspicion)


def _is_a_page(result: Result) -> bool:
    return (result.header("content-type") or "").lower().startswith(tuple(media.HTML_TYPES))


class Outcome:
    """Of one showing. It completes the result of the page's own request."""

    def __init__(self, flight: Flight, showing: Showing, rendered: Rendered) -> None:
        assert flight.result and flight.result.shell
        self._flight = flight
        self._url = flight.claim.url
        self._result = flight.result
        self._shell = flight.result.shell
        self._got = showing.got
        self._rendered = rendered
        self._misses = misses_of(showing)
        self._good = [(need, part) for need, part in showing.got if _is_good(part.result)]
        self.fatal = parts.fatal(self._url, self._misses)

    @property
    def must_wait(self) -> bool:
        """Whether this machine failed the page, or its own host has begun to rest meanwhile."""
        for miss in self._misses:
            reason = answers.fault_of(miss.result).reason
            if reason == Reason.OWN_TROUBLE or (reason == Reason.RESTING and _is_on_host_of(self._url, miss.url)):
                return True
        return False

    def settle(self, store: Reader) -> bytes | None:
        """Returns the rendered page, unless the result has become a fault or a redirect."""
        result, rendered = self._result, self._rendered
        fresh = [part for _, part in self._got if part.is_fresh and part.result.sent_at]
        result.side_requests = sum(1 + len(part.redirects) for part in fresh)
        result.wire_bytes += sum(part.result.wire_bytes for part in fresh)
        result.shell, result.lack, result.fault = None, self._lack(store), self._fault()
        self._flight.was_turned_away = any(self._is_a_wall(need, part) for need, part in self._got)
        if result.fault:
            return None
        shown = urls.with_route(rendered.url)
        if shown and (rendered.packed is None or routes.is_elsewhere(self._url, shown)):
            result.location = shown
            return None
        if rendered.packed is None:
            result.fault = Fault(Reason.BAD_REDIRECT, "its scripts lead to what is not an http(s) URL")
        return rendered.packed

    def add_to(self, read: Result, secrets: Secrets | None) -> None:
        """For the result of reading the rendered page. `secrets` are those of a job with credentials."""
        if (page := read.page) is None:
            return
        settings = self._flight.claim.job.settings
        rendering = Rendering(packing.unpack(self._shell.packed) if settings.keep_bodies else b"")
        wanted = (need for need, part in self._good if need.kind != "stylesheet" and not _is_a_page(part.result))
        rendering.parts = sorted({parts.place(need.url) for need in wanted})
        if settings.fetches_assets and settings.keep_bodies:
            code = filter(None, (urls.canonical(need.url) for need, _ in self._good if need.kind != "data"))
            page.assets = [*page.assets, *sorted(set(code) - set(page.assets))]
            rendering.data = self._data()
        if secrets:
            self._learn(secrets)
            _redact(rendering, secrets)
            page.assets = [url for url in page.assets if not secrets.are_in(url)]
        page.packed_assets = packing.pack_links(page.assets)
        page.rendering = packing.pack_rendering(rendering)
        missed = sorted(self._misses, key=lambda miss: (miss.kind == "stylesheet", not miss.is_denied))
        page.remark = missed[0].cause if missed else None
        page.traits |= parts.traits(self._url, self._misses) | SCROLLS_ON * self._rendered.scrolls_on

    def _learn(self, secrets: Secrets) -> None:
        """The tokens that the page was handed, or has traded for others."""
        secrets.add_headers(("set-cookie", header) for header in self._result.set_cookies)
        for need, part in self._got:
            result = part.result
            secrets.add_headers([*need.headers.items(), *result.headers])
            secrets.add_headers(("set-cookie", header) for header in result.set_cookies)
            secrets.add_fields(need.url)
            if need.kind == "data" and self._flight.claim.job.settings.fetches_assets:
                secrets.add_fields(text_of(need.posted or b""))
                secrets.add_fields(text_of(packing.unpack(result.packed_body)) if result.packed_body else "")

    def _fault(self) -> Fault | None:
        rendered = self._rendered
        has_nothing = rendered.is_blank or (rendered.fault is not None and rendered.fault.reason == Reason.UNSETTLED)
        needed = (miss for miss in self._misses if has_nothing and miss.kind != "stylesheet")
        if miss := self.fatal or min(
            needed, key=lambda miss: not parts.is_same_site(self._url, miss.url), default=None
        ):
            ending = f"; {rendered.fault.detail}" if rendered.fault else ""
            return Fault(Reason.RENDER_FAILED, miss.cause + ending)
        if rendered.is_blank and (self._got or rendered.error):
            thrown = f", and they threw {rendered.error}" if rendered.error else ""
            return Fault(Reason.UNSETTLED, f"it shows nothing after its scripts have run{thrown}")
        return rendered.fault

    def _lack(self, store: Reader) -> Fault | None:
        row = self._flight.claim.row
        stand_ins = (need for need, part in self._good if _is_a_page(part.result))
        misses = [*self._misses, *(parts.Miss(n.url, n.kind, Result(0, fault=_A_PAGE_FOR_DATA)) for n in stand_ins)]
        if misses and row and (copy := store.answer(row.version)) and copy.rendering:
            with suppress(ValueError):  # it is damaged
                return parts.lack(misses, packing.unpack_rendering(copy.rendering).parts, was_missing=row.misses > 0)
        return None

    def _is_a_wall(self, need: Need, part: Part) -> bool:
        is_turned_away = part.result.status in (401, 403) or (bool(part.redirects) and sessions.logs_in(part.url))
        return need.kind == "data" and is_turned_away and parts.is_same_site(self._url, need.url)

    def _data(self) -> list[tuple[str, Exchange]]:
        """Redirects are left out, so each answer stands under the URL that the page asked for."""
        data = []
        for need, (_, result, _, _) in self._got:
            if need.kind == "data" and result.status and result.packed_body and (url := urls.canonical(need.url)):
                sent = [
                    (name.title(), need.headers[name]) for name in ("accept", "content-type") if name in need.headers
                ]
                data.append(
                    (url, Exchange(sent, result.status, result.headers, result.packed_body, posted=need.posted))
                )
        return data


def _redact(rendering: Rendering, secrets: Secrets) -> None:
    rendering.raw, rendering.parts = secrets.redacted_bytes(rendering.raw), list(map(secrets.redacted, rendering.parts))
    for _, exchange in rendering.data:
        exchange.headers = [(name, secrets.redacted(value)) for name, value in without_secrets(exchange.headers)]
        exchange.packed = packing.pack(secrets.redacted_bytes(packing.unpack(exchange.packed or b"")))
        exchange.posted = exchange.posted and secrets.redacted_bytes(exchange.posted)
    rendering.data = [(secrets.redacted(url), exchange) for url, exchange in rendering.data]


def _is_on_host_of(page: str, url: str) -> bool:
    return urls.hostname(page) == urls.hostname(url)
