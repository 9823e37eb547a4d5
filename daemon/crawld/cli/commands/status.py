"""The status command."""

import sys
import time

import click

from crawld.cli import describe, screen
from crawld.cli.common import Context, command
from crawld.settings import config as configs


def _tell_of_the_service(context: Context) -> None:
    config = configs.of_a_service()
    if config and config != context.config_path and not context.is_explicit:
        screen.say(screen.as_typed(f"\nThe service has a state of its own: see `crawld status --config {config}`."))


@command()
@click.option("--watch", is_flag=True, help="Show it anew each second.")
def status(context: Context, watch: bool) -> None:
    """Show where each job stands."""
    client = context.client()
    while True:
        report = client.get("status", job=context.job)
        if context.as_json:
            screen.json_lines([report])
        else:
            if watch and sys.stdout.isatty():
                click.clear()
            screen.say(describe.status(report, context.options()))
            if not report["running"]:
                _tell_of_the_service(context)
            sys.stdout.flush()
        if not watch:
            return
        time.sleep(1)
