"""The purge command."""

import sys

import click

from crawld.cli.common import Context, command
from crawld.cli.steering import JOB, named_job
from crawld.exceptions import UsageError
from crawld.model.times import counted


@command()
@JOB
@click.option("--match", metavar="REGEX", help="Delete the URLs that match.")
@click.option("--all", "everything", is_flag=True, help="Delete the whole job.")
@click.option("--dry-run", is_flag=True, help="Only show how many.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def purge(context: Context, job: str | None, match: str | None, everything: bool, dry_run: bool, yes: bool) -> None:
    """Delete JOB, or those of its URLs that match, with all their versions."""
    params = {"job": named_job(context, job), "match": match, "all": everything}
    with context.client() as client:
        response = client.post("purge", **params, dry_run=True)
        what = f"{counted(response['urls'], 'URL')} with {counted(response['pages'], 'page')}"
        what = f"the job {response['job']} and its {what}" if everything else f"{what} of the job {response['job']}"
        if dry_run:
            context.tell(response, f"Would delete {what}.")
            return
        if not yes and not sys.stdin.isatty():
            raise UsageError(f"this would delete {what}; add --yes to do it")
        if not yes:
            click.confirm(f"Delete {what}?", abort=True, err=True)
        response = client.post("purge", **params)
    context.tell(response, f"Deleted {what}.")
