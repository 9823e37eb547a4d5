"""The run command."""

from crawld.cli.common import Context, command
from crawld.cli.steering import JOB, named_job, post


@command()
@JOB
def run(context: Context, job: str | None) -> None:
    """Have the daemon start a run of JOB now."""
    response = post(context, "run", job=named_job(context, job))
    which = f"run {response['run']} of {response['job']}"
    context.tell(
        response, f"Started {which}." if response["started"] else f"A run is going, so {which} starts when it ends."
    )
