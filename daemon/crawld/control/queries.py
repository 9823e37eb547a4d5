"""The API's GET routes. They read the store, so they work the same with or without a daemon."""

from collections.abc import Callable, Generator, Iterator
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from crawld.exceptions import UsageError
from crawld.outputs import lookup, moments
from crawld.outputs.exports import changes
from crawld.outputs.read_ahead import read_ahead
from crawld.outputs.reports import lists, status
from crawld.outputs.reports.status import Live
from crawld.settings.schema import DaemonSettings
from crawld.store.reader import Reader

T = TypeVar("T")
Reply = dict[str, Any] | Iterator[dict[str, Any]]
Count = Annotated[int, Meta(ge=0, le=2**62)]


class OfJob(Struct, forbid_unknown_fields=True, kw_only=True):
    job: str | None = None


class _Hosts(OfJob):
    limit: Count = 100


class _Changes(OfJob):
    run: Count | None = None
    since: Count | None = None


class _Updates(OfJob):
    since: Count | None = None
    chunks: bool = False
    fields: str = ""


class _OfUrl(OfJob):
    url: str
    run: Count | None = None


class _Diff(_OfUrl):
    start: str | None = field(default=None, name="from")
    end: str | None = field(default=None, name="to")


class _History(OfJob):
    url: str
    field: str | None = None
    grep: str | None = None


class _Search(OfJob):
    q: str
    host: str | None = None
    limit: Count = 10


def checked(params: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(params, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UsageError(f"bad request: {error}") from None


def _status(store: Reader, params: OfJob, live: Live | None) -> Reply:
    return status.status(store, lookup.jobs(store, params.job), live)


def _why(store: Reader, params: _OfUrl, _: Live | None) -> Reply:
    from crawld.outputs.reports import why

    return iter(why.why(store, lookup.jobs(store, params.job), params.url))


def _diff(store: Reader, params: _Diff, _: Live | None) -> Reply:
    from crawld.outputs.exports import pages

    if (params.start is None and params.end is not None) or (params.start is not None and params.run is not None):
        raise UsageError("give --run, or else --from with or without --to")
    job, row = lookup.known_url(store, params.job, params.url)
    if params.start is None:
        return pages.diff(store, job, row, params.run)
    end = None if params.end is None else moments.of_run_or_time(store, job, params.end)
    return pages.diff_between(store, job, row, moments.of_run_or_time(store, job, params.start), end)


def _history(store: Reader, params: _History, _: Live | None) -> Reply:
    from crawld.outputs.history import page_history

    return page_history.history(store, params.job, params.url, params.field, params.grep)


def _alerts(store: Reader, params: _Changes, _: Live | None) -> Reply:
    from crawld.outputs.conditions import firings

    jobs = lookup.jobs(store, params.job)
    return (
        firings.as_json(each, job.name) for job in jobs for each in firings.stored(store, job, params.run, params.since)
    )


def _rehearsal(store: Reader, params: OfJob, _: Live | None) -> Reply:
    from crawld.outputs.conditions import firings

    job = lookup.one_job(store, params.job)
    return (firings.as_json(each, job.name) for each in firings.rehearse(store, job, job.settings))


def _updates(store: Reader, params: _Updates, _: Live | None) -> Reply:
    from crawld.outputs.updates import stream

    return stream.updates(store, params.job, params.since, field_names(params.fields), params.chunks)


def field_names(text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def _search(store: Reader, params: _Search, _: Live | None) -> Reply:
    from crawld.outputs.search import searching

    return iter(searching.search(searching.opened(store), store, params.job, params.q, params.host, params.limit))


ROUTES: dict[str, tuple[type, Callable[[Reader, Any, Live | None], Reply]]] = {
    "status": (OfJob, _status),
    "runs": (OfJob, lambda store, p, _: lists.runs(store, lookup.jobs(store, p.job))),
    "hosts": (_Hosts, lambda store, p, _: lists.hosts(store, lookup.jobs(store, p.job), p.limit)),
    "errors": (OfJob, lambda store, p, _: lists.errors(store, lookup.jobs(store, p.job))),
    "changes": (_Changes, lambda store, p, _: changes.changes(store, p.job, p.run, p.since)),
    "updates": (_Updates, _updates),
    "alerts": (_Changes, _alerts),
    "rehearsal": (OfJob, _rehearsal),
    "why": (_OfUrl, _why),
    "search": (_Search, _search),
    "diff": (_Diff, _diff),
    "history": (_History, _history),
}
_OF_THE_LOG = ("changes", "updates", "rehearsal", "search")


def query(location: DaemonSettings, route: str, params: dict[str, Any], live: Live | None) -> Reply:
    """A list shows one snapshot."""
    kind, handle = ROUTES[route]
    arguments: Any = checked(params, kind)

    def read() -> Generator[Any, None, None]:
        with Reader.open(location) as store, store.snapshot(settled=route in _OF_THE_LOG):
            reply = handle(store, arguments, live)
            yield reply if isinstance(reply, dict) else None
            yield from reply

    items = read()
    first = next(items)  # so that a wrong request raises here, not in the middle of a response
    return first if isinstance(first, dict) else read_ahead(items, location)
