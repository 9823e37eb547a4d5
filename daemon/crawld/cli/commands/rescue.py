"""The rescue command."""

from pathlib import Path

import click

from crawld.cli.common import FILE, Context, command
from crawld.cli.store_contents import SHOWN, contents
from crawld.model.times import counted


@command(job=False)
@click.argument("into", type=FILE, metavar="DIR")
def rescue(context: Context, into: Path) -> None:
    """Copy all that can be read of a damaged store into a new state folder, and queue what was lost."""
    from crawld.store.rescue import repair

    sizes, losses = repair.rescue(context.location, into.absolute())
    lines = [f"Rescued to {into} and verified: {contents(sizes)}."]
    if losses.page_count:
        lines.append(f"Lost the copies of {counted(losses.page_count, 'page')}, and queued them:")
        lines += [f"  {url}" for url in losses.pages[:SHOWN]] + ["  and more"] * (losses.page_count > SHOWN)
    lines += [f"Lost {what}." for what in losses.others]
    if len(lines) == 1:
        lines.append("Nothing was lost.")
    lines.append(f"Move {context.state} away, put {into} in its place, and start crawld.")
    lost = {"lost_pages": losses.page_count, "lost_urls": losses.pages, "lost": losses.others}
    context.tell({"rescued": str(into.absolute()), **sizes, **lost}, "\n".join(lines))
