"""What the commands that steer a crawl have in common."""

import shlex
from typing import Any

import click

from crawld.cli.common import Context
from crawld.exceptions import UsageError

JOB = click.argument("job", required=False)
HOST = click.option("--host", metavar="HOST", help="One host, for all jobs.")


def post(context: Context, route: str, **params: Any) -> dict[str, Any]:
    with context.client() as client:
        return client.post(route, **params)


def named_job(context: Context, job: str | None) -> str:
    if name := job or context.job:
        return name
    raise UsageError("name the job; `crawld status` lists them")


def set_paused(context: Context, route: str, job: str | None, host: str | None) -> None:
    response = post(context, route, job=job or context.job, host=host)
    what = f"the job {response['job']}" if response["job"] else f"the host {response['host']}" if host else "everything"
    if response["changed"]:
        sentence = f"{route.capitalize()}d {what}."
    else:
        what = "the crawl as a whole" if what == "everything" and route == "resume" else what
        sentence = f"{what[0].upper()}{what[1:]} was {'already' if route == 'pause' else 'not'} paused."
    still = f" Still paused: {', '.join(response['still_paused'])}." if response["still_paused"] else ""
    context.tell(response, sentence + still)


def crawl_of(job: str) -> str:
    """The command, for a hint."""
    return "`crawld crawl`" if job == "default" else f"`crawld crawl --job {shlex.quote(job)}`"
