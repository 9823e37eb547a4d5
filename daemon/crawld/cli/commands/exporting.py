"""The export command."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from crawld.cli import screen
from crawld.cli.commands.reading import SINCE
from crawld.cli.common import FILE, Context, command
from crawld.errors import CrawldError, UsageError
from crawld.model.times import counted
from crawld.outputs.exports import formats
from crawld.outputs.terminal import printable
from crawld.store.reader import Reader

if TYPE_CHECKING:
    from crawld.outputs.exports.rows import Rows

T = TypeVar("T")

_FORMATS = ("jsonl", "csv", "tsv", "sqlite", "files", "warc")
_BY_SUFFIX = {".csv": "csv", ".tsv": "tsv", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".db": "sqlite", ".warc": "warc"}


class _Counter:
    """Counts the rows that an export has written."""

    def __init__(self) -> None:
        self.count = 0

    def passing(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.count += 1
            yield item


@command()
@click.option("--format", "kind", type=click.Choice(_FORMATS), help="By default jsonl, or what PATH ends in.")
@click.option("--fields", metavar="A,B", help="These fields, such as url,title,text.")
@click.option("-o", "--output", type=FILE, metavar="PATH", help="Write here, not to standard output.")
@click.option("--all", "everything", is_flag=True, help="Every known URL, not only the ok pages.")
@click.option("--outcome", metavar="X", help="Only URLs with this outcome.")
@click.option("--host", metavar="HOST", help="Only this host's URLs.")
@click.option("--match", metavar="REGEX", help="Only URLs that match.")
@SINCE
@click.option("--per-input", is_flag=True, help="One row for each row of the seed file.")
@click.option("--raw", is_flag=True, help="CSV and TSV for a loader: no guard against formulas.")
def export(
    context: Context, kind: str | None, fields: str | None, output: Path | None, raw: bool, **chosen: Any
) -> None:
    """Write out the pages, from one consistent snapshot."""
    from crawld.outputs.exports.rows import Choice, Rows

    output = None if str(output) == "-" else output
    kind = kind or _BY_SUFFIX.get(
        Path(output.name.lower().replace(".warc.gz", ".warc")).suffix if output else "", "jsonl"
    )
    if kind in ("files", "warc") and (fields or chosen["per_input"]):
        raise UsageError(f"--format {kind} holds whole pages, so it takes neither --fields nor --per-input")
    if output is None and (kind in ("sqlite", "files") or (kind == "warc" and sys.stdout.isatty())):
        raise UsageError(f"--format {kind} needs -o PATH")
    if output and context.state.resolve() == output.resolve().parent and output.name.startswith(("crawld.db", "lock")):
        raise UsageError(f"{output} is the store itself; export to another file")
    names = [name.strip() for name in (fields or "").split(",") if name.strip()]
    chosen["everything"] |= kind == "warc"  # for the redirects
    choice = Choice(context.job, names, also=("html",) if kind == "sqlite" else (), **chosen)
    counter = _Counter()
    with Reader.open(context.place) as store, store.snapshot():
        rows = Rows(store, choice, _configured_extracts(context))
        try:
            if kind == "files" and output:
                counter.count = _write_files(store, rows, output)
            elif kind == "warc":
                counter.count = _write_warc(rows, output)
            else:
                _write(counter.passing(rows), rows.columns, kind, output, raw=raw)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise CrawldError(f"cannot write {output or 'the export'}: {error.strerror}") from None

    report = {"event": "exported", "rows": counter.count, "seq": rows.seq}
    if context.as_json and output:
        screen.json_lines([report])
    elif sys.stderr.isatty():
        screen.note(f"Exported {counted(counter.count, 'row')}. `crawld changes --since {rows.seq}` goes on from here.")
    else:
        screen.note(formats.json_line(report).decode().strip())


def _configured_extracts(context: Context) -> dict[str, dict[str, Any]]:
    config = context.config()
    if "extract" in config.overrides:
        return {"*": config.overrides["extract"]}
    return {name: config.declared(name).get("extract", {}) for name in config.jobs}


def _write_files(store: Reader, rows: "Rows", output: Path) -> int:
    from crawld.outputs.followers import mirror

    with mirror.opened(output, store) as folder:
        for job in rows.jobs:
            folder.remove_withdrawn(store, job)
        count = folder.write(rows.items())
        folder.write_index()
    return count


def _write_warc(rows: "Rows", output: Path | None) -> int:
    from crawld.outputs.followers import warc

    if output is None:
        return warc.export(rows.items(), sys.stdout.buffer, "export.warc.gz")
    with formats.replacing(output) as draft, draft.open("wb") as file:
        return warc.export(rows.items(), file, output.name)


def _write(rows: Iterable[dict[str, Any]], columns: list[str], kind: str, output: Path | None, *, raw: bool) -> None:
    if output is None:
        lines = formats.lines(rows, columns, kind, raw=raw)
        if sys.stdout.isatty():
            lines = (printable(line.decode().replace("\r\n", "\n"), keep="\n\t").encode() for line in lines)
        sys.stdout.buffer.writelines(lines)
        sys.stdout.buffer.flush()
        return
    with formats.replacing(output) as draft:
        if kind == "sqlite":
            formats.write_sqlite(rows, columns, draft)
        else:
            with draft.open("wb") as file:
                file.writelines(formats.lines(rows, columns, kind, raw=raw, bom=True))
