"""Sends URLs and seed files to a crawl. The client reads the file, since a daemon may not be allowed to."""

import contextlib
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from crawld.control.client import Client
from crawld.engine.commands import AddRows
from crawld.exceptions import UsageError
from crawld.model.records import SEED_ADDED, InputRow, SeedOptions, Source
from crawld.model.times import counted
from crawld.seeds import seed_file as seed_files
from crawld.seeds.lines import typed_row
from crawld.store.folder import spool

Report = Callable[[str, str, str], None]  # where, the problem, and the text

_COUNTS = ("added", "known", "skipped")
_ROWS_A_REQUEST = 5000
_ROWS_A_COMMIT = 400_000  # with no daemon nothing waits, and large commits rewrite the indexes less often
_CHARACTERS_A_ROW = 60  # on average; longer rows make smaller batches
_BAD_LINES_SHOWN = 100


def in_words(counts: Mapping[str, Any], job: str) -> str:
    others = (("known", "already known"), ("skipped", "left out by the job's rules"), ("bad", "bad"))
    rest = "".join(f"; {counts[key]:,} {text}" for key, text in others if counts.get(key))
    return f"Added {counted(counts['added'], 'URL')} to the job {job}{rest}."


def add(
    client: Client, job: str | None, urls: Sequence[str], path: Path | None, options: SeedOptions, report: Report
) -> dict[str, Any]:
    total: Counter[str] = Counter()
    typed = [typed_row(number, text) for number, text in enumerate(urls, 1)]
    bad = [row for row in typed if row.problem]
    if bad and len(bad) == len(typed):
        raise UsageError(f"{(bad[0].cells or [''])[0]!r} cannot be added: {bad[0].problem}")
    with contextlib.ExitStack() as stack:
        file = None
        if path:
            name = "standard input" if str(path) == "-" else str(path)
            label = str(path.absolute())
            if seed_files.is_pipe(path):
                path = spool(path, Path(stack.enter_context(tempfile.TemporaryDirectory())))
                label = path.name
            file = seed_files.SeedFile(path, options, name)
            file.require_urls()
        if urls:
            response = client.post("add", job=job, urls=list(urls))
            job = response["job"]
            total.update({key: response[key] for key in _COUNTS}, bad=len(bad))
            for row in bad:
                report(f"URL {row.line}", row.problem or "", (row.cells or [""])[0])
        if file and path:
            source = Source.of(label, SEED_ADDED, seed_files.fingerprint(path), options)
            source.remote = label != str(path.absolute())
            job = _add_file(client, job, file, source, total, lambda place, *rest: report(f"{name}, {place}", *rest))
            if file.remark:
                report(name, file.remark, "")
    return {"job": job} | {key: total[key] for key in (*_COUNTS, "bad")}


def _add_file(
    client: Client,
    job: str | None,
    file: seed_files.SeedFile,
    source: Source,
    total: Counter[str],
    report: Callable[..., None],
) -> str:
    def send(rows: list[InputRow], *, done: bool) -> dict[str, Any]:
        file.describe(source)
        if client.carry_out:
            return client.carry_out(AddRows(job, source, rows, done))
        facts = asdict(source.options) | {"header": source.header, "width": source.width, "remark": source.remark}
        return client.post(
            "add-rows", job=job, path=source.path, fingerprint=source.fingerprint, **facts, rows=rows, done=done
        )

    start = send([], done=False)
    job = start["job"]
    for rows in _batches(file.rows(), _ROWS_A_COMMIT if client.is_alone else _ROWS_A_REQUEST):
        if rows[0].line <= start["line"]:
            total["known"] += sum(row.url is not None and row.line <= start["line"] for row in rows)
        for row in rows:
            if row.problem:
                total["bad"] += 1
                if total["bad"] <= _BAD_LINES_SHOWN:
                    report(row.place, row.problem, ",".join(row.cells or ()))
        if rows[-1].line > start["line"]:
            response = send(rows, done=False)
            total.update({key: response[key] for key in _COUNTS})
        rows.clear()  # before the next batch is read
    send([], done=True)
    return str(job)


def _batches(rows: Iterator[InputRow], size: int) -> Iterator[list[InputRow]]:
    batch: list[InputRow] = []
    characters = 0
    for row in rows:
        batch.append(row)
        characters += len(row.url or "") + (sum(map(len, row.cells)) + 60 * len(row.cells) if row.cells else 0)
        if len(batch) >= size or characters >= size * _CHARACTERS_A_ROW:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
