"""Reads the store, with or without a running crawld. Each function gives what its command prints with `--json`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, cast, overload

from crawld.api import arguments, results
from crawld.api.arguments import PathLike, Time, as_text, in_python_words
from crawld.api.crawling import configure_logs
from crawld.api.keywords import PageField, Table
from crawld.api.snapshot import Snapshot
from crawld.exceptions import UsageError

if TYPE_CHECKING:
    from crawld.store.reader import Reader


def _query(route: str, state: PathLike | None, config: PathLike | None, **params: Any) -> Any:
    from crawld.control import queries

    return queries.query(arguments.location(state, config), route, params, None)


def _listed(route: str, state: PathLike | None, config: PathLike | None, **params: Any) -> Snapshot[Any]:
    from crawld.control import queries

    kind, handle = queries.ROUTES[route]
    return Snapshot(state, config, lambda store: handle(store, queries.checked(params, kind), None))


# Pages


class _Place(TypedDict, total=False):
    job: str | None
    state: PathLike | None
    config: PathLike | None


class _Filters(_Place, total=False):
    outcome: str | None
    host: str | None
    match: str | None
    since: int | None
    unique: bool
    at: Time | None
    run: int | None


@overload
def pages(*, fields: Sequence[PageField] = (), **filters: Unpack[_Filters]) -> Snapshot[results.Page]: ...


@overload
def pages(
    *,
    fields: Sequence[str] = (),
    items: str | None = None,
    chunks: bool = False,
    per_input: bool = False,
    extract: Table | None = None,
    **filters: Unpack[_Filters],
) -> Snapshot[dict[str, Any]]: ...


def pages(
    *,
    fields: Sequence[str] = (),
    outcome: str | None = None,
    host: str | None = None,
    match: str | None = None,
    since: int | None = None,
    unique: bool = False,
    items: str | None = None,
    chunks: bool = False,
    per_input: bool = False,
    extract: Table | None = None,
    at: Time | None = None,
    run: int | None = None,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> Snapshot[Any]:
    """The rows of `crawld export`. After the last, it raises CrawldError if any was damaged."""
    from crawld.outputs.exports.rows import Choice, Rows

    choice = Choice(
        job,
        arguments.field_names(fields),
        outcome=outcome,
        host=host,
        match=match,
        since=since,
        unique=unique,
        items=items,
        chunks=chunks,
        per_input=per_input,
        at=as_text(at),
        run=run,
    )

    def read(store: "Reader") -> Iterator[Any]:
        rows = Rows(store, choice, arguments.extractions(state, config, extract))
        yield rows.seq  # of the past, if that is asked for
        yield from rows
        rows.omissions.raise_if_any()

    return Snapshot(state, config, read, tells_its_seq=True)


@in_python_words()
def show(
    url: str,
    *,
    run: int | None = None,
    at: Time | None = None,
    suspect: bool = False,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> results.StoredPage:
    """A stored page, with its bytes as `body`."""
    from crawld.outputs.reports import stored_page
    from crawld.store.reader import Reader

    with Reader.open(arguments.location(state, config)) as store, store.snapshot():
        page = stored_page.read(store, job, url, run, as_text(at), suspect)
    return cast(results.StoredPage, page.as_json() | {"body": page.body})


@in_python_words()
def search(
    words: str,
    *,
    host: str | None = None,
    limit: int = 10,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> list[results.Match]:
    """The best come first."""
    return list(_query("search", state, config, q=words, host=host, limit=limit, job=job))


def links(
    what: Literal["in", "out", "broken", "unchecked", "rank", "graph"],
    url: str | None = None,
    *,
    limit: int | None = None,
    external: bool = False,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> Iterator[results.Link]:
    """With `external`, it requests the links that leave the scope."""
    from crawld.outputs.exports import link_lists
    from crawld.outputs.read_ahead import read_ahead
    from crawld.service import link_check
    from crawld.settings import config as configs

    if not link_lists.is_a_list(what, url) or (external and what not in link_lists.CHECKS):
        raise UsageError(
            'use "in" or "out" with a URL, "broken" or "unchecked" perhaps with external, "rank" or "graph"'
        )
    with in_python_words():
        location, outside = arguments.location(state, config), None
        if external:
            configure_logs(loaded := configs.load(*arguments.located(state, config)))
            outside = link_check.of_job(loaded, job)
        rows = read_ahead(link_lists.listed(location, job, what, url, limit, outside, Counter()), location)
        yield from cast(Iterator[results.Link], rows)


# What has changed


def changes(
    *,
    since: int | None = None,
    run: int | None = None,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> Snapshot[results.Change]:
    """All after `since`, or else a run's. Raises PrunedError if some are gone."""
    return _listed("changes", state, config, job=job, run=run, since=since)


def updates(
    *,
    since: int | None = None,
    chunks: bool = False,
    fields: Sequence[str] = (),
    extract: Table | None = None,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> Snapshot[dict[str, Any]]:
    """Upserts and deletes. Raises PrunedError if `since` no longer leads to the present."""
    from crawld.outputs.updates import stream

    def read(store: "Reader") -> Iterator[dict[str, Any]]:
        return stream.updates(
            store, job, since, arguments.field_names(fields), chunks, arguments.extractions(state, config, extract)
        )

    return Snapshot(state, config, read)


@overload
def history(
    url: str, *, field: None = None, grep: str | None = None, **place: Unpack[_Place]
) -> Snapshot[results.HistoryRow]: ...


@overload
def history(
    url: str, *, field: str, extract: Table | None = None, **place: Unpack[_Place]
) -> Snapshot[dict[str, Any]]: ...


def history(
    url: str,
    *,
    field: str | None = None,
    grep: str | None = None,
    extract: Table | None = None,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> Snapshot[Any]:
    """The oldest comes first."""
    from crawld.outputs.history import page_history

    def read(store: "Reader") -> Iterator[dict[str, Any]]:
        return page_history.history(store, job, url, field, grep, arguments.extractions(state, config, extract))

    return Snapshot(state, config, read)


@in_python_words()
def diff(
    url: str,
    *,
    run: int | None = None,
    start: Time | int | None = None,
    end: Time | int | None = None,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> results.Diff:
    """`start` and `end` are the command's `--from` and `--to`."""
    times = {"from": as_text(start), "to": as_text(end)}
    return cast(results.Diff, _query("diff", state, config, url=url, run=run, job=job, **times))


def alerts(
    *,
    since: int | None = None,
    run: int | None = None,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> Snapshot[results.Alert]:
    """The times that the jobs' rules have fired."""
    return _listed("alerts", state, config, job=job, run=run, since=since)


def rehearse(
    *, job: str | None = None, state: PathLike | None = None, config: PathLike | None = None
) -> Snapshot[results.Alert]:
    """The times that a job's rules would have fired on its stored history."""
    from crawld.outputs import lookup
    from crawld.outputs.conditions import firings
    from crawld.settings import config as configs

    def read(store: "Reader") -> Iterator[dict[str, Any]]:
        record, loaded = lookup.one_job(store, job), configs.load(*arguments.located(state, config))
        settings = loaded.settings_of(record.name, record.settings)
        return (firings.as_json(each, record.name) for each in firings.rehearse(store, record, settings))

    return Snapshot(state, config, read)


@in_python_words()
def report(
    *, run: int | None = None, job: str | None = None, state: PathLike | None = None, config: PathLike | None = None
) -> str:
    """A run's changes as one HTML page."""
    from crawld.dashboard.report import as_file
    from crawld.outputs import lookup
    from crawld.store.reader import Reader

    with Reader.open(arguments.location(state, config)) as store, store.snapshot(settled=True):
        return as_file(store, lookup.jobs(store, job), run)


# How it stands


@in_python_words()
def status(*, job: str | None = None, state: PathLike | None = None, config: PathLike | None = None) -> results.Status:
    from crawld.control.client import Client

    return cast(results.Status, Client(arguments.location(state, config), None).get("status", job=job))


@in_python_words()
def why(
    url: str, *, job: str | None = None, state: PathLike | None = None, config: PathLike | None = None
) -> list[results.Account]:
    """One account for each job that knows the URL or, if none does, each job's reason."""
    return list(_query("why", state, config, url=url, job=job))


def runs(
    *, job: str | None = None, state: PathLike | None = None, config: PathLike | None = None
) -> Snapshot[results.Run]:
    return _listed("runs", state, config, job=job)


def hosts(
    *, limit: int = 100, job: str | None = None, state: PathLike | None = None, config: PathLike | None = None
) -> Snapshot[results.Host]:
    return _listed("hosts", state, config, job=job, limit=limit)


def errors(
    *, job: str | None = None, state: PathLike | None = None, config: PathLike | None = None
) -> Snapshot[results.Failure]:
    """The URLs that have failed or are suspect."""
    return _listed("errors", state, config, job=job)


@in_python_words()
def verify(*, state: PathLike | None = None, config: PathLike | None = None) -> results.Soundness:
    from crawld.store import verify as checks
    from crawld.store.reader import Reader

    with Reader.open(arguments.location(state, config)) as store, store.snapshot():
        return cast(results.Soundness, checks.report(store))
