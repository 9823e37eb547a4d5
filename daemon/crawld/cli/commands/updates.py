"""The updates command."""

from collections.abc import Iterator
from typing import Any

import click

from crawld.cli import following, screen
from crawld.cli.common import Context, command
from crawld.cli.options import CHUNKS, SINCE
from crawld.control.queries import field_names
from crawld.store.reader import Reader


@command()
@SINCE
@click.option("--follow", is_flag=True, help="Go on printing updates as they come.")
@CHUNKS
@click.option("--fields", metavar="A,B", help="These fields, such as title,markdown.")
def updates(context: Context, since: int | None, follow: bool, chunks: bool, fields: str | None) -> None:
    """Print the upserts and deletes that keep an index equal to the export."""
    from crawld.outputs.updates import stream

    # A follower goes by the settings in force, since each change of those has its place in the log.
    rules = {name: each for name, each in context.config().extractions.items() if name == "*" or not follow}

    def read(store: Reader, cursor: int | None) -> Iterator[dict[str, Any]]:
        return stream.updates(store, context.job, cursor, field_names(fields), chunks, rules)

    screen.json_lines(following.rows(context.location, read, since, follows=follow))
