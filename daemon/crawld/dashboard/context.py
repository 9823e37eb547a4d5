"""What every screen needs."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from flask import Response, request

from crawld.control import rights
from crawld.control.api import EXPORT_TYPES, in_blocks
from crawld.control.controls import Controls
from crawld.dashboard.background import LinkFindings
from crawld.dashboard.copies import CopyServer
from crawld.dashboard.form_results import FormResults
from crawld.dashboard.templating import render
from crawld.engine.commands import ChangeSettings
from crawld.exceptions import NotFoundError, UsageError
from crawld.model.records import Job
from crawld.outputs import lookup
from crawld.outputs.exports import formats
from crawld.outputs.read_ahead import read_ahead
from crawld.settings.config import Config, Raw
from crawld.store.reader import Reader


def number(name: str) -> int | None:
    value = request.values.get(name, "")
    return int(value) if value.isascii() and value.isdecimal() and len(value) < 19 else None


def times() -> int:
    """By which the address multiplies what is shown at first."""
    return min(number("more") or 1, 1_000_000)


def typed(name: str) -> str:
    return request.values.get(name, "").strip()


@dataclass(frozen=True)
class Context:
    daemon: Controls
    findings: LinkFindings
    copies: CopyServer
    results: FormResults = field(default_factory=FormResults)

    @property
    def config(self) -> Config:
        return self.daemon.report(30).status.config

    @contextmanager
    def reading(self, name: str | None = None) -> Iterator[tuple[Reader, Job]]:
        """The job that the request names, or else the first."""
        with Reader.open(self.daemon.location) as store, store.snapshot(settled=True):
            if not (jobs := lookup.jobs(store, name or typed("job") or None)):
                raise NotFoundError("there is no job yet")
            yield store, jobs[0]

    def job(self, name: str | None = None) -> Job:
        with self.reading(name) as (_, job):
            return job

    def show(self, template: str, **values: Any) -> str:
        return render(template, said=self.results.of_this_request(), only_job=self.daemon.only_job, **values)

    def change(self, job: Job, values: Raw, *, vetted: Raw | None = None) -> list[str]:
        """None unsets a setting. Of a list that grows, only what is new is `vetted`."""
        if job.declared:
            raise UsageError(f"{job.name} comes from a config, and can be changed only there")
        settings = {key: value for key, value in values.items() if value is not None}
        command = ChangeSettings(job.name, settings, [key for key in values if key not in settings])
        rights.require_harmless(command if vetted is None else ChangeSettings(job.name, vetted))
        return list(self.daemon.execute(command)["changed"])

    def download(self, name: str, kind: str, lines: Generator[bytes, None, None]) -> Response:
        """The first of the lines is empty, so that a wrong request raises here and not in the middle of a file."""
        ahead = read_ahead(lines, self.daemon.location)
        next(ahead)
        headers = {"Content-Disposition": f"attachment; filename={name}.{kind}"}
        return Response(in_blocks(ahead), headers=headers, mimetype=EXPORT_TYPES[kind])

    def table(self, name: str, rows: Iterable[dict[str, Any]], columns: list[str]) -> Response:
        def lines() -> Generator[bytes, None, None]:
            yield b""
            yield from formats.lines(rows, columns, "csv", raw=False, bom=True)

        return self.download(name, "csv", lines())
