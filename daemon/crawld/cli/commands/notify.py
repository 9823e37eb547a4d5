"""The command that tries a job's alerts."""

import sys

import click

from crawld.cli import screen
from crawld.cli.common import Context, command
from crawld.errors import UsageError
from crawld.settings.schema import JobSettings, parse


@command(job=False)
@click.argument("job")
@click.option("--test", "is_test", is_flag=True, help="Send a test message to each URL of its `notify`.")
def notify(context: Context, job: str, is_test: bool) -> None:
    """Try a job's alerts."""
    from crawld.outputs.alerts import trial

    if not is_test:
        raise UsageError("alerts are sent after each run; --test sends a test message now")
    outcomes = trial.of(job, parse(JobSettings, context.settings_of(job)))
    if context.as_json:
        screen.json_lines({"job": job, "channel": name, "error": error} for name, error in outcomes.items())
    else:
        screen.say("\n".join(f"{name}: {error or 'delivered'}" for name, error in outcomes.items()))
    sys.exit(any(outcomes.values()))
