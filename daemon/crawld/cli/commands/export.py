"""The export command."""

import os
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from crawld.cli import screen
from crawld.cli.common import FILE, Context, command
from crawld.cli.options import AT, CHUNKS, RUN_NUMBER, SINCE
from crawld.control.queries import field_names
from crawld.exceptions import CrawldError, UsageError
from crawld.model.times import counted
from crawld.outputs import lookup
from crawld.outputs.exports import formats
from crawld.outputs.omissions import Omissions
from crawld.outputs.read_ahead import read_ahead
from crawld.outputs.terminal import printable
from crawld.store.reader import Reader

if TYPE_CHECKING:
    from crawld.outputs.exports.rows import Choice, Rows

T = TypeVar("T")

_FORMATS = ("jsonl", "csv", "tsv", "sqlite", "parquet", "files", "warc", "wacz")
_OF_WHOLE_PAGES = ("files", "warc", "wacz")
_NOT_WRITTEN = (".xlsx", ".xls", ".ods")
_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".sqlite": "sqlite",
    ".sqlite3": "sqlite",
    ".db": "sqlite",
    ".parquet": "parquet",
    ".warc": "warc",
    ".wacz": "wacz",
}


@command()
@click.option("--format", "kind", type=click.Choice(_FORMATS), help="By default jsonl, or what PATH ends in.")
@click.option("--fields", metavar="A,B", help="These fields, such as url,title,text.")
@click.option("-o", "--output", type=FILE, metavar="PATH", help="Write here, not to standard output.")
@click.option("--all", "everything", is_flag=True, help="Every known URL, not only the ok pages.")
@click.option("--outcome", metavar="X", help="Only URLs with this outcome.")
@click.option("--host", metavar="HOST", help="Only this host's URLs.")
@click.option("--match", metavar="REGEX", help="Only URLs that match.")
@SINCE
@AT
@click.option("--run", type=RUN_NUMBER, metavar="N", help="As this run left it.")
@click.option("--per-input", is_flag=True, help="One row for each row of the seed file.")
@click.option("--items", metavar="NAME", help="One row for each item of this kind.")
@CHUNKS
@click.option("--unique", is_flag=True, help="Without the pages that are duplicates of others.")
@click.option("--raw", is_flag=True, help="CSV and TSV for a loader: no guard against formulas.")
def export(
    context: Context, kind: str | None, fields: str | None, output: Path | None, raw: bool, **chosen: Any
) -> None:
    """Write out the pages, from one consistent snapshot."""
    from crawld.outputs.exports.rows import Choice

    output = None if str(output) == "-" else output
    if output and not kind and output.suffix.lower() in _NOT_WRITTEN:
        raise UsageError(
            f"crawld writes no {output.suffix} file. Name it .csv, which spreadsheets open, or give --format"
        )
    kind = kind or _BY_SUFFIX.get(
        Path(output.name.lower().replace(".warc.gz", ".warc")).suffix if output else "", "jsonl"
    )
    if kind in _OF_WHOLE_PAGES and (fields or chosen["per_input"] or chosen["items"] or chosen["chunks"]):
        raise UsageError(
            f"--format {kind} holds whole pages, so it takes none of --fields, --chunks, --items and --per-input"
        )
    if output is None and (kind in ("sqlite", "parquet", "files", "wacz") or (kind == "warc" and sys.stdout.isatty())):
        raise UsageError(f"--format {kind} needs -o PATH")
    if output and context.state.resolve() == output.resolve().parent and output.name.startswith(("crawld.db", "lock")):
        raise UsageError(f"{output} is the store itself; export to another file")
    names = field_names(fields)
    chosen["everything"] |= kind in ("warc", "wacz")  # for the redirects
    chosen["with_assets"] = kind in _OF_WHOLE_PAGES
    choice = Choice(context.job, names, also=("html",) if kind == "sqlite" else (), **chosen)
    job = _Export(context, choice, kind, output, raw)
    try:
        with screen.progress(lambda: job.progress, is_wanted=bool(output) or not sys.stdout.isatty()):
            job.write()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CrawldError(f"cannot write {output or 'the export'}: {error.strerror}") from None
    report: dict[str, Any] = {"event": "exported", "rows": job.count, "seq": job.seq}
    report |= {"warning": job.warning} if job.warning else {}
    if context.as_json and output:
        screen.json_lines([report])
    elif sys.stderr.isatty():
        said = f"Warning: {job.warning}.\n" if job.warning else ""
        said += f"Exported {counted(job.count, 'row')}. `crawld changes --since {job.seq}` goes on from here."
        screen.note(screen.as_typed(said, context.options()))
    else:
        screen.note(formats.json_line(report).decode().strip())
    job.omissions.raise_if_any()


@dataclass
class _Export:
    """One export, and what has come of it."""

    context: Context
    choice: "Choice"
    kind: str
    output: Path | None
    is_raw: bool
    count: int = 0
    seq: int = 0
    long_cells: int = 0
    pages: int = 0  # that the chosen jobs have
    rows: "Rows | None" = None
    omissions: Omissions = field(default_factory=Omissions)

    @property
    def progress(self) -> str:
        if self.rows is None:
            return ""
        done = self.rows.pages_read or self.count
        if self.choice.is_of_the_past:
            return f"Exporting: {counted(done, 'page')}"
        return f"Exporting: {min(done, self.pages):,} of {counted(self.pages, 'page')}"  # an archive has assets too

    @property
    def warning(self) -> str | None:
        warnings = self.rows.warnings() if self.rows else []
        if self.long_cells:
            warnings.append(
                f"{counted(self.long_cells, 'cell')} of more than {formats.LONGEST_CELL:,} characters, which Excel "
                "would cut or spill; the file has them whole. Use jsonl or sqlite for long texts"
            )
        return ". ".join(warnings) or None

    def _measured(self, rows: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        for row in self._counted(rows):
            if self.kind != "jsonl":
                self.long_cells += sum(len(str(value)) > formats.LONGEST_CELL for value in row.values())
            yield row

    def write(self) -> None:
        with Reader.open(self.context.location) as store:
            self._require_no_input_as_output(store)
            if self.output is None:
                self._print(store)
            elif self.kind == "files":
                self._write_files(store, self.output)
            else:
                self._write_file(store, self.output)

    def _require_no_input_as_output(self, store: Reader) -> None:
        if self.output is None or not self.output.is_file():
            return
        inputs = [source.path for job in lookup.jobs(store, self.choice.job) for source in store.sources(job.id)]
        for path in filter(None, [self.context.config_path, *inputs]):
            if os.path.exists(path) and self.output.samefile(path):
                raise UsageError(f"{self.output} is a file that a job is made from; export to another")

    @contextmanager
    def _rows(self, store: Reader) -> Iterator["Rows"]:
        from crawld.outputs.exports.rows import Rows

        with store.snapshot(settled=True):
            rows = Rows(store, self.choice, self.context.config().extractions)
            self.seq, self.omissions = rows.seq, rows.omissions
            self.rows, self.pages = rows, sum(store.totals(job.id, 0).pages for job in rows.jobs)
            yield rows

    def _counted(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.count += 1
            yield item

    def _pieces(self, store: Reader) -> Generator[bytes, None, None]:
        with self._rows(store) as rows:
            if self.kind == "warc":
                from crawld.outputs.exports import archive

                name = self.output.name if self.output else "export.warc.gz"
                yield archive.opening(name)
                yield from (record.data for record in self._counted(archive.records(rows, name)))
            else:
                yield from formats.lines(
                    self._measured(rows),
                    rows.columns,
                    self.kind,
                    raw=self.is_raw,
                    bom=bool(self.output),
                    own=rows.columns_as_given,
                )

    def _stream(self, store: Reader) -> closing[Generator[bytes, None, None]]:
        return closing(read_ahead(self._pieces(store), self.context.location))

    def _print(self, store: Reader) -> None:
        with self._stream(store) as pieces:
            sys.stdout.buffer.writelines(map(_for_a_terminal, pieces) if sys.stdout.isatty() else pieces)
        sys.stdout.buffer.flush()

    def _write_file(self, store: Reader, output: Path) -> None:
        with formats.replacing(output, is_private=lookup.are_private(store, self.choice.job)) as draft:
            if self.kind == "sqlite":
                with self._rows(store) as rows:
                    formats.write_sqlite(self._counted(rows), rows.columns, draft)
            elif self.kind == "parquet":
                from crawld.outputs.exports import parquet

                with self._rows(store) as rows:
                    parquet.write(self._counted(rows), rows.columns, draft)
            elif self.kind == "wacz":
                from crawld.outputs.exports import archive, wacz

                with self._rows(store) as rows:
                    title = ", ".join(job.name for job in rows.jobs)
                    wacz.write(self._counted(archive.records(rows, wacz.WARC)), draft, title)
            else:
                with draft.open("wb") as file, self._stream(store) as pieces:
                    file.writelines(pieces)

    def _write_files(self, store: Reader, output: Path) -> None:
        from crawld.outputs.sinks import mirror

        with self._rows(store):  # so that a wrong choice makes no folder
            pass
        with mirror.opened(output, store) as folder, self._rows(store) as rows:
            if self.choice.is_of_the_past and any(folder.is_followed_by(job) for job in rows.jobs):
                raise UsageError(
                    f"{output} is a job's output, which is kept up to date; export the past to another folder"
                )
            for job in rows.jobs:
                folder.prepare(rows.store, job)
            self.count = folder.write(rows.items(), rows.omissions)
            for job in rows.jobs:
                while folder.relink(rows.store, job, rows.omissions):
                    pass
            folder.write_index(store)


def _for_a_terminal(line: bytes) -> bytes:
    return printable(line.decode().replace("\r\n", "\n"), keep="\n\t").encode()
