"""Options that several commands have."""

import click

RUN_NUMBER = click.IntRange(1, 2**62)
RUN = click.option("--run", type=RUN_NUMBER, metavar="N", help="Of this run, not the last.")
SINCE = click.option("--since", type=click.IntRange(0, 2**62), metavar="SEQ", help="Only what changed after SEQ.")
CHUNKS = click.option("--chunks", is_flag=True, help="One row for each chunk of a page.")
AT = click.option("--at", metavar="TIME", help="As it was then: a date, an RFC 3339 time, or an age such as 3d.")

USUAL_ADDRESS = "127.0.0.1:8421"
DASHBOARD = click.option(
    "--dashboard",
    is_flag=False,
    flag_value=USUAL_ADDRESS,
    metavar="[HOST:PORT]",
    help=f"Serve the dashboard, by default on {USUAL_ADDRESS}.",
)
