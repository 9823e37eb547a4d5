"""The API's POST routes that change the crawl, as commands for the engine."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from crawld.control.queries import Count, OfJob, checked
from crawld.engine.commands import (
    Accept,
    Add,
    AddRows,
    Cancel,
    ChangeSettings,
    Command,
    Prune,
    Purge,
    Refresh,
    Rename,
    Retry,
    SetPaused,
    SetThreads,
    StartRun,
)
from crawld.exceptions import UsageError
from crawld.model.records import SEED_ADDED, InputRow, SeedOptions, Source
from crawld.rules import urls
from crawld.seeds.lines import typed_row
from crawld.settings.schema import DaemonSettings, parse


class _Named(Struct, forbid_unknown_fields=True):
    job: str


class _Pause(OfJob):
    host: str | None = None


class _Add(OfJob):
    urls: list[str]


class _Purge(_Named):
    match: str | None = None
    all: bool = False
    dry_run: bool = False


class _Rename(_Named):
    name: str


class _Set(_Named):
    settings: dict[str, Any] = {}
    unset: list[str] = []


class _Rows(OfJob):
    path: str
    fingerprint: str
    column: str | None
    header: list[str] | None
    width: Count
    rows: list[InputRow]
    done: bool
    format: str | None = None
    encoding: str | None = None
    remark: str | None = None


def _add(params: _Add) -> Command:
    return Add(params.job, [typed_row(number, text) for number, text in enumerate(params.urls, 1)])


def _add_rows(params: _Rows) -> Command:
    last = 0
    for row in params.rows:
        if not last < row.line < 2**62 or (row.url is not None and urls.with_route(row.url) != row.url):
            raise UsageError(f"bad request: the row of line {row.line} is out of order or has no valid URL")
        last = row.line
    options = SeedOptions(params.column, params.format, params.encoding)
    source = Source.of(params.path, SEED_ADDED, params.fingerprint, options)
    source.header, source.width, source.remark, source.remote = params.header, params.width, params.remark, True
    return AddRows(params.job, source, params.rows, params.done)


def _purge(params: _Purge) -> Command:
    if params.all == bool(params.match):
        raise UsageError("give either --match REGEX or --all")
    return Purge(params.job, params.match or None, params.dry_run)


ROUTES: dict[str, tuple[type, Callable[[Any], Command]]] = {
    "pause": (_Pause, lambda p: SetPaused(True, p.job, p.host)),
    "resume": (_Pause, lambda p: SetPaused(False, p.job, p.host)),
    "run": (_Named, lambda p: StartRun(p.job)),
    "cancel": (_Named, lambda p: Cancel(p.job)),
    "accept": (_Named, lambda p: Accept(p.job)),
    "retry": (OfJob, lambda p: Retry(p.job)),
    "refresh": (_Add, lambda p: Refresh(p.job, p.urls)),
    "prune": (OfJob, lambda p: Prune(p.job)),
    "add": (_Add, _add),
    "add-rows": (_Rows, _add_rows),
    "rename": (_Rename, lambda p: Rename(p.job, p.name)),
    "set": (_Set, lambda p: ChangeSettings(p.job, p.settings, p.unset, is_by_the_owner=True)),
    "purge": (_Purge, _purge),
}


def command_for(route: str, params: Any) -> Command:
    kind, build = ROUTES[route]
    return build(checked(params, kind))


def set_threads(threads: Any) -> Command:
    return SetThreads(parse(DaemonSettings, {"threads": threads}).threads)
