"""The cancel command."""

from crawld.cli.common import Context, command
from crawld.cli.steering import JOB, named_job, post


@command()
@JOB
def cancel(context: Context, job: str | None) -> None:
    """Give up the current run of JOB. What it has fetched stays."""
    answer = post(context, "cancel", job=named_job(context, job))
    name = answer["job"]
    context.tell(answer, f"Cancelled run {answer['run']} of {name}." if answer["run"] else f"{name} has no run going.")
