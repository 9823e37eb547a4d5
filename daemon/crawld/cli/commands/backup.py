"""The backup command."""

from pathlib import Path

import click

from crawld.cli.common import FILE, Context, command
from crawld.cli.store_contents import contents, fail_over


@command(job=False)
@click.argument("into", type=FILE, metavar="DIR")
@click.option("--keep", type=click.IntRange(1), metavar="N", help="Make a dated folder in DIR, and keep the latest N.")
def backup(context: Context, into: Path, keep: int | None) -> None:
    """Copy the store, also while it runs, into a new state folder, and verify the copy."""
    from crawld.store import copies, retention

    series, into = into, retention.next_folder(into) if keep else into
    sizes, damaged, withheld = copies.back_up(context.location, into.absolute())
    if keep and not damaged:  # a damaged copy must not push a sound one out
        retention.thin(series, keep)
    said = f"Backed up to {into} and verified: {contents(sizes)}."
    if withheld:
        said += f" A backup holds no secret, so after a restore give these again: {', '.join(withheld)}."
    context.tell({"backup": str(into.absolute()), **sizes, "withheld": withheld}, said)
    fail_over(damaged)
