"""The report command."""

import sys
from pathlib import Path

import click

from crawld.cli import screen
from crawld.cli.common import FILE, Context, command
from crawld.exceptions import CrawldError
from crawld.outputs import lookup
from crawld.outputs.exports import formats
from crawld.store.reader import Reader


@command()
@click.option("--run", type=click.IntRange(1, 2**62), metavar="N", help="Of this run, not the last full one.")
@click.option("-o", "--output", type=FILE, metavar="FILE", help="By default crawld-report.html, or into a pipe.")
def report(context: Context, run: int | None, output: Path | None) -> None:
    """Write a run's changes, with diffs, as one HTML file to send on."""
    from crawld.dashboard.report import as_file

    with Reader.open(context.location) as store, store.snapshot(settled=True):
        html = as_file(store, lookup.jobs(store, context.job), run).encode()
        is_private = lookup.are_private(store, context.job)
    if str(output) == "-" or (output is None and not sys.stdout.isatty() and not context.as_json):
        sys.stdout.buffer.write(html)
        return
    output = output or Path("crawld-report.html")
    try:
        with formats.replacing(output, is_private=is_private) as draft:
            draft.write_bytes(html)
    except OSError as error:
        raise CrawldError(f"cannot write {output}: {error.strerror}") from None
    if context.as_json:
        screen.json_lines([{"path": str(output)}])
    else:
        screen.note(f"Wrote {output}.")
