"""The history command."""

from typing import Any

import click

from crawld.cli import screen
from crawld.cli.common import Context, command, show_list
from crawld.model.times import spoken_size
from crawld.outputs.exports.formats import json_line
from crawld.store.reader import Reader


@command()
@click.argument("url")
@click.option("--field", metavar="NAME", help="The values that this field has had.")
@click.option("--grep", metavar="TEXT", help="When this text came and went.")
def history(context: Context, url: str, field: str | None, grep: str | None) -> None:
    """List a page's versions, the values of a field, or when a text came and went."""
    from crawld.outputs.history import page_history

    def spell(row: dict[str, Any]) -> str:
        if field is not None:
            said = row[field] if isinstance(row[field], str) else json_line(row[field]).decode().strip()
        elif grep is not None:
            said = "came" if row["present"] else "went" if row["change"] in ("changed", "restated") else row["change"]
        else:
            about = f"{spoken_size(row['size']):>8}  {row['title'] or ''}" if row["size"] is not None else ""
            said = f"{row['change']:<8} {about}".rstrip()
        return f"{screen.local_time(row['at'])}  run {row['run']:<4} {said}"

    rules = context.config().extractions if field else None
    with Reader.open(context.location) as store, store.snapshot():
        rows = page_history.history(store, context.job, url, field, grep, rules)
        show_list(context, rows, spell, "No kept version has that text.")
