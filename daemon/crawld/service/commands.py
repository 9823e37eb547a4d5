"""The API's POST routes that change the crawl, as orders for the engine."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from crawld.content.seed_rows import typed_row
from crawld.engine import orders
from crawld.engine.crawl import Crawl
from crawld.engine.node import Node
from crawld.engine.orders import Order, Steps
from crawld.errors import UsageError
from crawld.model.records import SEED_ADDED, InputRow, Source
from crawld.rules import urls
from crawld.service.queries import Count, OfJob, checked
from crawld.settings.config import Config
from crawld.store.folder import Lock
from crawld.store.writer import Writer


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


class _Rows(OfJob):
    path: str
    fingerprint: str
    column: str | None
    header: list[str] | None
    width: Count
    rows: list[InputRow]
    done: bool


def _add(params: _Add) -> Order:
    rows = [typed_row(number, text) for number, text in enumerate(params.urls, 1)]
    bad = [{"line": row.line, "text": (row.cells or [""])[0], "problem": row.problem} for row in rows if row.problem]

    def add(crawl: Crawl) -> Steps:
        answer = yield from orders.add(crawl, job=params.job, seeds=[row.url for row in rows if row.url])
        return answer | {"bad": bad}

    return add


def _add_rows(params: _Rows) -> Order:
    last = 0
    for row in params.rows:
        if not last < row.line < 2**62 or (row.url is not None and urls.canonical(row.url) != row.url):
            raise UsageError(f"bad request: the row of line {row.line} is out of order or has no valid URL")
        last = row.line
    source = Source(0, 0, params.path, SEED_ADDED, params.fingerprint, params.column, params.header, params.width)
    source.remote = True
    return partial(orders.add_rows, job=params.job, source=source, rows=params.rows, done=params.done)


def _purge(params: _Purge) -> Order:
    if params.all == bool(params.match):
        raise UsageError("give either --match REGEX or --all")
    return partial(orders.purge, job=params.job, match=params.match or None, dry_run=params.dry_run)


ROUTES: dict[str, tuple[type, Callable[[Any], Order]]] = {
    "pause": (_Pause, lambda p: partial(orders.set_paused, paused=True, job=p.job, host=p.host)),
    "resume": (_Pause, lambda p: partial(orders.set_paused, paused=False, job=p.job, host=p.host)),
    "run": (_Named, lambda p: partial(orders.start_run, job=p.job)),
    "cancel": (_Named, lambda p: partial(orders.cancel, job=p.job)),
    "accept": (_Named, lambda p: partial(orders.accept, job=p.job)),
    "retry": (OfJob, lambda p: partial(orders.retry, job=p.job)),
    "prune": (OfJob, lambda p: partial(orders.prune, job=p.job)),
    "add": (_Add, _add),
    "add-rows": (_Rows, _add_rows),
    "purge": (_Purge, _purge),
}


def order_for(route: str, params: Any) -> Order:
    kind, build = ROUTES[route]
    return build(checked(params, kind))


@contextmanager
def opened(config: Config, socket: Path | None = None) -> Iterator[Crawl]:
    """The crawl, with this process as the state's one writer. It has a `socket` if it is going to fetch."""
    with ExitStack() as held:
        held.callback(Lock(config.daemon.state, socket).release)
        crawl = Crawl(held.enter_context(Writer.open(config.daemon)), config)
        if socket and crawl.news:
            crawl.node = Node(crawl)
            held.callback(crawl.node.leave)
            crawl.node.join()
        yield crawl
