"""The rename command."""

import click

from crawld.cli.common import Context, command
from crawld.cli.steering import post


@command(job=False)
@click.argument("old")
@click.argument("new")
def rename(context: Context, old: str, new: str) -> None:
    """Give the job OLD the name NEW, with all its pages and files. If it is in the config, edit that first."""
    response = post(context, "rename", job=old, name=new)
    context.tell(response, f"Renamed the job {response['was']} to {response['job']}.")
