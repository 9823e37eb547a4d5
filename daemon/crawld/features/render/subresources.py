"""Gets what pages' scripts ask for. Scripts and styles are fetched once a run, and data for each page anew."""

from collections.abc import Callable
from typing import NamedTuple

from cachetools import LRUCache

from crawld.engine.dispatch.side_requests import SideRequest, SideRequests
from crawld.engine.dispatch.tasks import SideOptions
from crawld.engine.jobs.job import ActiveJob
from crawld.model.browser_messages import SubresourceRequest
from crawld.model.reasons import Reason
from crawld.model.records import Cookie
from crawld.model.tasks import Result
from crawld.parse.embeds import references
from crawld.rules import results, urls

_CACHED_BYTES = 48 << 20
# The transport has its own, or they would ask for less than the whole body.
_NOT_THE_PAGES = ("host", "user-agent", "accept-encoding", "content-length", "connection", "range", "if-", "sec-ch-")

_Key = tuple[int, int, int, bool, str]  # a job, its run and variant, whether it is asked for as the job, and a URL


class Subresource(NamedTuple):
    url: str  # after redirects
    result: Result
    redirects: list[tuple[str, Result]]
    is_fresh: bool = True  # it was fetched for this page


class Asker(NamedTuple):
    """A page that is being rendered."""

    job: ActiveJob
    page: str
    own_jar: list[Cookie] | None  # of a login
    is_open: Callable[[], bool]


class Subresources:
    """Owns the cache of scripts and styles, and who waits for each that is on its way."""

    def __init__(
        self,
        requests: SideRequests,
        acts_as_the_job: Callable[[ActiveJob, str, SideOptions], bool],
        is_fetching_asset: Callable[[ActiveJob, str], bool],
    ) -> None:
        self._requests = requests
        self._acts_as_the_job = acts_as_the_job
        self._is_fetching_asset = is_fetching_asset
        self._behind_assets: list[tuple[Asker, str, SubresourceRequest, Callable[[Subresource], None]]] = []
        self._cache: LRUCache[_Key, Subresource] = LRUCache(_CACHED_BYTES, _bytes_of)
        self._awaited: dict[_Key, list[tuple[Asker, Callable[[Subresource], None]]]] = {}

    def get(self, asker: Asker, url: str, subrequest: SubresourceRequest, then: Callable[[Subresource], None]) -> None:
        side = SideOptions(asker.page, _headers_of(subrequest), subrequest.posted, asker.own_jar)
        if subrequest.kind in ("document", "data") or subrequest.posted is not None or asker.own_jar is not None:
            request = SideRequest(asker.job, url, "part", side, lambda *got: then(_part(*got)), asker.is_open)
            self._requests.add(request)
            return
        key = _key(asker.job, url, as_the_job=self._acts_as_the_job(asker.job, url, side))
        if subresource := self._cache.get(key):
            then(subresource)
            return
        if key not in self._awaited and self._is_fetching_asset(asker.job, url):
            self._behind_assets.append((asker, url, subrequest, then))
            return
        if key not in self._awaited:
            request = SideRequest(asker.job, url, "part", side, lambda *got: self._hand_out(key, _part(*got)))
            request.is_wanted = lambda: any(each.is_open() for each, _ in self._awaited[key])
            self._requests.add(request)
        self._awaited.setdefault(key, []).append((asker, then))

    def dispatch(self) -> None:
        """Tries again those that have waited for the request of an asset."""
        waiting, self._behind_assets = self._behind_assets, []
        for each in waiting:
            self.get(*each)

    def _hand_out(self, key: _Key, subresource: Subresource) -> None:
        result = subresource.result
        is_lasting = result.status not in (None, 401, 403) and not (result.fault or results.is_transient(result))
        if is_lasting or (result.fault and result.fault.reason == Reason.PRIVATE_ADDRESS):
            self._cache[key] = subresource._replace(is_fresh=False)
        for number, (_, then) in enumerate(self._awaited.pop(key)):
            then(subresource._replace(is_fresh=number == 0))

    def at_hand(self, job: ActiveJob, url: str) -> Result | None:
        """So that an asset which a browser has had is not fetched again."""
        subresource = self._cache.get(_key(job, url, as_the_job=True))
        return (
            subresource.result
            if subresource and not subresource.redirects and subresource.result.status == 200
            else None
        )

    def is_on_its_way(self, job: ActiveJob, url: str) -> bool:
        return _key(job, url, as_the_job=True) in self._awaited

    def keep_asset(self, job: ActiveJob, url: str, result: Result) -> None:
        """So that a script or a style sheet which was an asset first is not fetched again for a browser."""
        page = result.page
        if (
            page
            and page.compressed
            and references.grammar_of(page.content_type)
            and not (result.fault or result.suspicion)
        ):
            response = Result(0, result.sent_at, result.status, result.headers, compressed_body=page.compressed)
            self._cache.setdefault(_key(job, url, as_the_job=True), Subresource(url, response, [], is_fresh=False))

    def forget(self) -> None:
        self._cache.clear()


def _key(job: ActiveJob, url: str, *, as_the_job: bool) -> _Key:
    return job.id, job.record.last_run, job.record.variant, as_the_job, urls.without_route(url)


def _part(request: SideRequest, result: Result) -> Subresource:
    return Subresource(request.url, result, request.redirects)


def _bytes_of(subresource: Subresource) -> int:
    return min(2000 + len(subresource.url) + len(subresource.result.compressed_body or b""), _CACHED_BYTES)


def _headers_of(subrequest: SubresourceRequest) -> dict[str, str]:
    return {
        name.title(): value.encode().decode("latin-1")
        for name, value in subrequest.headers.items()
        if not name.startswith((":", *_NOT_THE_PAGES)) and value.isprintable()
    }
