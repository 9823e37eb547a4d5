"""Calls the API: over the socket if a daemon answers, and otherwise on the store itself."""

import http.client
import json
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import msgspec

from crawld.control import queries, sockets
from crawld.engine.commands import Command, Reply
from crawld.exceptions import CrawldError, NoDaemonError, NotFoundError, PrunedError, StoreError, UsageError
from crawld.outputs import lookup
from crawld.outputs.read_ahead import read_ahead
from crawld.outputs.reports import status, summary
from crawld.settings.config import Config
from crawld.settings.schema import DaemonSettings
from crawld.store import connection, folder, formats
from crawld.store.reader import Reader

_NEED_DAEMON = ("run", "reload", "stop")
_MAKE_STATE = ("add", "add-rows")
_ERRORS = {400: UsageError, 404: NotFoundError, 410: PrunedError, 503: StoreError}
_QUERY_TIMEOUT = 120.0
_START_UP = 10.0


class Client:
    """Owns the state's lock, from when it has had to write by itself."""

    def __init__(self, location: DaemonSettings, load_config: Callable[[], Config] | None) -> None:
        """Without `load_config`, it never writes to the store itself."""
        self.state = location.state
        self._location = location
        self._socket = location.socket_path
        self._load_config = load_config
        self._held = ExitStack()
        self.carry_out: Callable[[Command], Reply] | None = None  # set once it has become the writer
        self.is_alone = False  # it has written to a store that no daemon works on

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def get(self, route: str, **params: Any) -> Any:
        """An object, or an iterator of them."""
        params = {key: value for key, value in params.items() if value is not None}
        try:
            return self._call("GET", f"/{route}?{urlencode(params, errors='replace')}", None, _QUERY_TIMEOUT)
        except NoDaemonError:
            return queries.query(self._location, route, params, None)

    def post(self, route: str, **params: Any) -> dict[str, Any]:
        if self.carry_out is None:
            try:
                return dict(self._call("POST", f"/{route}", params, None))
            except NoDaemonError:
                if route in _NEED_DAEMON or self._load_config is None:
                    raise
        from crawld.control import routes

        command = routes.command_for(route, msgspec.to_builtins(params))
        self.carry_out = self.carry_out or self._become_writer(may_create=route in _MAKE_STATE)
        return self.carry_out(command)

    def wait_for(self, job: str, run: int) -> dict[str, Any]:
        """The summary of that run, once its outputs have it all. If the daemon stops first, it is `interrupted`."""
        target, pause = f"/summary?{urlencode({'job': job, 'run': run})}", 0.02
        try:
            while not (found := self._call("GET", target, None, _QUERY_TIMEOUT)):
                time.sleep(pause := min(2 * pause, 0.5))
            return dict(found)
        except NoDaemonError:
            with Reader.open(self._location) as store, store.snapshot():
                record = lookup.one_job(store, job)
                return summary.of_run(store, record, run, status.of_stopped_job(store, record, {}), "interrupted")

    def _become_writer(self, *, may_create: bool) -> Callable[[Command], Reply]:
        from crawld import wiring

        assert self._load_config
        config = self._load_config()
        if not (may_create or config.jobs or connection.exists(self._location)):
            connection.for_reading(self._location)  # says that there is none
        state = self._held.enter_context(wiring.opened(config, on_upgrade=formats.tell_on_stderr))
        self.is_alone = not state.coordinator.has_peers
        return state.committer.carry_out

    def _connect(self, timeout: float | None) -> Any:
        """The lock names the socket, and tells a daemon that is starting from none."""
        patience = time.monotonic() + _START_UP
        while True:
            named = (folder.holder(self.state) or {}).get("socket")
            path = Path(named) if named else self._socket
            try:
                return sockets.connect(path, timeout)
            except PermissionError:
                raise CrawldError(f"no permission to use the socket {path}; join its group, or use sudo") from None
            except OSError:
                if not named or time.monotonic() > patience:
                    where = " here, and this must go to a node" if self._location.store else ""
                    raise NoDaemonError(f"no crawld is running{where}: nothing answers on {path}") from None
            time.sleep(0.05)

    def _call(self, method: str, target: str, body: Any, timeout: float | None) -> Any:
        if target != "/stop":
            folder.require_no_other_version(self.state)
        connection = http.client.HTTPConnection("crawld")
        connection.sock = self._connect(timeout)
        try:
            payload = None if body is None else json.dumps(msgspec.to_builtins(body)).encode()
            connection.request(method, target, payload, {"Connection": "close"})
            response = connection.getresponse()
            if response.getheader("Content-Type") == "application/jsonl":
                return read_ahead(_lines(response), None)  # or the daemon would hang up on a pager
            text = response.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            if (method == "GET" and not isinstance(error, TimeoutError)) or target == "/stop":
                raise NoDaemonError("crawld has just stopped") from None
            raise CrawldError(f"crawld did not answer: {error}") from None
        connection.close()
        if response.status == 200:
            return json.loads(text)
        said = json.loads(text) if text.startswith(b"{") else {"error": f"the request was refused: {response.reason}"}
        if method == "GET" and response.getheader(sockets.STOPPING):
            raise NoDaemonError(said["error"])
        failure = _ERRORS.get(response.status, CrawldError)(said["error"])
        failure.code = said.get("code", failure.code)
        raise failure


def _lines(response: http.client.HTTPResponse) -> Generator[dict[str, Any], None, None]:
    with response:
        rest = b""
        try:
            while block := response.read(1 << 16):
                *lines, rest = (rest + block).split(b"\n")
                yield from map(json.loads, lines)
        except (OSError, http.client.HTTPException):
            raise CrawldError("crawld stopped in the middle of its response") from None
