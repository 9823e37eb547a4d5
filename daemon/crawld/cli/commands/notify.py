"""The command that tries a job's alerts."""

import sys

import click

from crawld.cli import describe, screen
from crawld.cli.common import Context, command, show_list
from crawld.exceptions import UsageError
from crawld.outputs import lookup
from crawld.settings.schema import JobSettings, parse
from crawld.store.reader import Reader


@command(job=False)
@click.argument("job")
@click.option("--test", "is_test", is_flag=True, help="Send a test message to each URL of its `notify`.")
@click.option("--rehearse", is_flag=True, help="List each time that its rules would have fired on the stored history.")
def notify(context: Context, job: str, is_test: bool, rehearse: bool) -> None:
    """Try a job's alerts."""
    if is_test == rehearse:
        raise UsageError("alerts are sent after each run; --test sends a test message, and --rehearse tries the rules")
    (_rehearse if rehearse else _test)(context, job)


def _rehearse(context: Context, name: str) -> None:
    from crawld.outputs.conditions import firings

    with Reader.open(context.location) as store, store.snapshot(settled=True):
        fired = firings.rehearse(store, lookup.one_job(store, name), context.settings_of(name))
        show_list(
            context, (firings.as_json(each, name) for each in fired), describe.firing, "No rule would have fired."
        )


def _test(context: Context, job: str) -> None:
    from crawld.outputs.alerts import trial

    outcomes = trial.of(job, parse(JobSettings, context.settings_of(job)))
    if context.as_json:
        screen.json_lines({"job": job, "channel": name, "error": error} for name, error in outcomes.items())
    else:
        screen.say("\n".join(f"{name}: {error or 'delivered'}" for name, error in outcomes.items()))
    sys.exit(any(outcomes.values()))
