"""The cancel command."""

from crawld.cli.common import Context, command
from crawld.cli.steering import JOB, named_job, post


@command()
@JOB
def cancel(context: Context, job: str | None) -> None:
    """Give up the current run of JOB. What it has fetched stays."""
    response = post(context, "cancel", job=named_job(context, job))
    name = response["job"]
    context.tell(
        response, f"Cancelled run {response['run']} of {name}." if response["run"] else f"{name} has no run going."
    )
