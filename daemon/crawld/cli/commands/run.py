"""The run command."""

import sys

import click

from crawld.cli import describe, ending, screen
from crawld.cli.common import Context, command
from crawld.cli.steering import JOB, named_job, post
from crawld.exceptions import UsageError


@command()
@JOB
@click.option("--wait", is_flag=True, help="End with that run, and with the exit status that crawl would have.")
@ending.STRICT
@ending.QUIET
def run(context: Context, job: str | None, wait: bool, strict: bool, quiet: bool) -> None:
    """Have the daemon start a run of JOB now."""
    if (strict or quiet) and not wait:
        raise UsageError("--strict and --quiet are about the run's end, so they need --wait")
    response = post(context, "run", job=named_job(context, job))
    which = f"run {response['run']} of {response['job']}"
    if not wait:
        sentence = f"Started {which}." if response["started"] else f"A run is going, so {which} starts when it ends."
        context.tell(response, sentence)
        return
    with screen.progress(lambda: f"Waiting for {which}. Ctrl-C ends only the waiting.", is_wanted=not quiet):
        summary = context.client().wait_for(response["job"], response["run"])
    if context.as_json:
        screen.json_lines([summary])
    elif not (quiet and ending.has_gone_well(summary)):
        screen.say(describe.summary(summary, context.options(summary["job"]), in_a_daemon=True))
    sys.exit(ending.exit_status(summary, strict=strict))
