"""The why command."""

import click

from crawld.cli import describe, screen
from crawld.cli.common import Context, command, show_list


@command()
@click.argument("subject", required=False, metavar="[URL|JOB]")
def why(context: Context, subject: str | None) -> None:
    """Tell all that is known of a URL, or what a job is waiting for."""
    client = context.client()
    report = client.get("status", job=context.job)
    if subject and subject not in report["jobs"] and any(mark in subject for mark in "./:"):
        show_list(context, client.get("why", job=context.job, url=subject), describe.account, "There is no job.")
        return
    report = client.get("status", job=subject) if subject else report
    jobs = (
        {"job": name, "state": job["state"], "waiting": job["waiting"], "why": describe.why_job(name, report)}
        for name, job in report["jobs"].items()
    )
    show_list(context, jobs, lambda job: screen.as_typed(job["why"], context.options()), "There is no job.")
