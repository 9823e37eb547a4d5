"""The Python API. Results are dictionaries with the fields of the commands' JSON."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crawld.control.client import Client as _Client
    from crawld.settings.schema import DaemonSettings
    from crawld.store.reader import Reader

PathLike = str | os.PathLike[str]
Time = str | date  # as `--at` takes it, or a date or a datetime


def _located(
    state: PathLike | None, config: PathLike | None, *, system_wide: bool = True
) -> tuple[Path | None, dict[str, Any]]:
    from crawld.settings import config as configs

    path = Path(config) if config else None if state else configs.find(system_wide=system_wide)
    if path:
        configs.load_secrets(path)
    return path, {"state": os.fspath(state)} if state else {}


def _location(state: PathLike | None, config: PathLike | None) -> "DaemonSettings":
    from crawld.settings import config as configs

    return configs.locate(*_located(state, config))


def _extractions(state: PathLike | None, config: PathLike | None) -> dict[str, dict[str, Any]]:
    """A config that is wrong still leads to its state, and the stored ones hold then."""
    from crawld.errors import UsageError
    from crawld.settings import config as configs

    try:
        return configs.load(*_located(state, config)).extractions
    except UsageError:
        return {}


def _in_a_snapshot(location: "DaemonSettings", read: Callable[["Reader"], Iterator[Any]]) -> Iterator[Any]:
    from crawld.outputs.read_ahead import read_ahead
    from crawld.store.reader import Reader

    def items() -> Generator[Any, None, None]:
        with Reader.open(location) as store, store.snapshot(settled=True):
            yield from read(store)

    return read_ahead(items(), location)


def _spelled(value: Any) -> Any:
    """A setting as a config would have it."""
    if isinstance(value, list | tuple):
        return [_spelled(item) for item in value]
    return "none" if value is None else os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_text(time: Time | int | None) -> str | None:
    return None if time is None else time.isoformat() if isinstance(time, date) else str(time)


def crawl(
    urls: str | Iterable[str] = (),
    *,
    seed_file: PathLike | None = None,
    recrawl: bool = False,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Runs or resumes a crawl, as `crawld crawl` does, and returns its summary.

    `settings` are spelled as in a config, and None lifts a limit. An interruption loses nothing.
    """
    import structlog

    from crawld.service import foreground, logs
    from crawld.settings import config as configs

    path, overrides = _located(state, config, system_wide=False)
    loaded = configs.load(path, overrides | {key: _spelled(value) for key, value in settings.items()})
    if not structlog.is_configured():  # it would print everything to standard output
        logs.configure(loaded.daemon_given.get("log_level", "warning"), loaded.daemon.log_format)
    seeds = [urls] if isinstance(urls, str) else list(urls)
    request = foreground.Request(loaded, job, seeds, Path(seed_file) if seed_file else None, recrawl)
    with foreground.prepared(request) as daemon:
        return daemon.crawl(None)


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
    at: Time | None = None,
    run: int | None = None,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> Iterator[dict[str, Any]]:
    """The rows of `crawld export`, from one snapshot. After the last, it raises CrawldError if any was damaged."""
    from crawld.outputs.exports.rows import Choice, Rows

    def read(store: "Reader") -> Iterator[dict[str, Any]]:
        choice = Choice(
            job,
            fields,
            outcome=outcome,
            host=host,
            match=match,
            since=since,
            unique=unique,
            items=items,
            chunks=chunks,
            per_input=per_input,
            at=_as_text(at),
            run=run,
        )
        rows = Rows(store, choice, _extractions(state, config))
        yield from rows
        rows.omissions.raise_if_any()

    yield from _in_a_snapshot(_location(state, config), read)


def changes(
    *,
    since: int | None = None,
    run: int | None = None,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> Iterator[dict[str, Any]]:
    """The rows of `crawld changes`: all after `since`, or else a run's. Raises PrunedError if some are gone."""
    from crawld.outputs.exports import changes as feed

    yield from _in_a_snapshot(_location(state, config), lambda store: feed.changes(store, job, run, since))


def updates(
    *,
    since: int | None = None,
    chunks: bool = False,
    fields: Sequence[str] = (),
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> Iterator[dict[str, Any]]:
    """The upserts and deletes of `crawld updates`. Raises PrunedError if `since` no longer leads to the present."""
    from crawld.outputs.updates import stream

    def read(store: "Reader") -> Iterator[dict[str, Any]]:
        return stream.updates(store, job, since, fields, chunks, _extractions(state, config))

    yield from _in_a_snapshot(_location(state, config), read)


def history(
    url: str,
    *,
    field: str | None = None,
    grep: str | None = None,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> Iterator[dict[str, Any]]:
    """The rows of `crawld history`, the oldest first."""
    from crawld.outputs.history import page_history

    def read(store: "Reader") -> Iterator[dict[str, Any]]:
        return page_history.history(store, job, url, field, grep, _extractions(state, config))

    yield from _in_a_snapshot(_location(state, config), read)


def diff(
    url: str,
    *,
    run: int | None = None,
    start: Time | int | None = None,
    end: Time | int | None = None,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> dict[str, Any]:
    """What `crawld diff --json` prints. `start` and `end` are its `--from` and `--to`."""
    from crawld.control import queries

    params = {"url": url, "run": run, "from": _as_text(start), "to": _as_text(end), "job": job}
    found = queries.query(_location(state, config), "diff", params, None)
    assert isinstance(found, dict)
    return found


def search(
    words: str,
    *,
    host: str | None = None,
    limit: int = 10,
    job: str | None = None,
    state: PathLike | None = None,
    config: PathLike | None = None,
) -> list[dict[str, Any]]:
    """The rows of `crawld search`, the best first."""
    from crawld.control import queries

    found = queries.query(
        _location(state, config), "search", {"q": words, "host": host, "limit": limit, "job": job}, None
    )
    assert not isinstance(found, dict)
    return list(found)


class Client:
    """Talks to a running crawld. With none running, all but `status` raise NoDaemonError."""

    def __init__(self, *, state: PathLike | None = None, config: PathLike | None = None) -> None:
        from crawld.control import client
        from crawld.settings import config as configs

        self._client: _Client = client.Client(configs.locate(*_located(state, config)), None)

    def status(self) -> dict[str, Any]:
        return dict(self._client.get("status"))

    def add(self, urls: str | Iterable[str], *, job: str | None = None) -> dict[str, Any]:
        """Returns when the URLs are on disk."""
        return self._client.post("add", job=job, urls=[urls] if isinstance(urls, str) else list(urls))

    def refresh(self, urls: str | Iterable[str], *, job: str | None = None) -> dict[str, Any]:
        """Queues known URLs to be fetched again, ahead of all others. The reply names those that are `unknown`."""
        return self._client.post("refresh", job=job, urls=[urls] if isinstance(urls, str) else list(urls))

    def pause(self, job: str | None = None, *, host: str | None = None) -> dict[str, Any]:
        return self._client.post("pause", job=job, host=host)

    def resume(self, job: str | None = None, *, host: str | None = None) -> dict[str, Any]:
        return self._client.post("resume", job=job, host=host)

    def run(self, job: str) -> dict[str, Any]:
        return self._client.post("run", job=job)

    def cancel(self, job: str) -> dict[str, Any]:
        return self._client.post("cancel", job=job)

    def retry(self, job: str | None = None) -> dict[str, Any]:
        return self._client.post("retry", job=job)

    def accept(self, job: str) -> dict[str, Any]:
        """Applies what the job's runs have held back."""
        return self._client.post("accept", job=job)

    def set(self, job: str, **settings: Any) -> dict[str, Any]:
        """Changes a job that no config has. The settings are spelled as for `crawl`, and paths must be absolute."""
        return self._client.post("set", job=job, settings={key: _spelled(value) for key, value in settings.items()})

    def rename(self, job: str, name: str) -> dict[str, Any]:
        return self._client.post("rename", job=job, name=name)

    def reload(self) -> dict[str, Any]:
        return self._client.post("reload")

    def stop(self) -> dict[str, Any]:
        """Returns when the stop has begun."""
        return self._client.post("stop")
