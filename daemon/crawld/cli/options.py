"""Options that several commands have."""

import click

RUN = click.option("--run", type=click.IntRange(1, 2**62), metavar="N", help="Of this run, not the last.")

USUAL_ADDRESS = "127.0.0.1:8421"
DASHBOARD = click.option(
    "--dashboard",
    is_flag=False,
    flag_value=USUAL_ADDRESS,
    metavar="[HOST:PORT]",
    help=f"Serve the dashboard, by default on {USUAL_ADDRESS}.",
)
