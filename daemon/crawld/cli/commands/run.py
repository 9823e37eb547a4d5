"""The run command."""

from crawld.cli.common import Context, command
from crawld.cli.steering import JOB, named_job, post


@command()
@JOB
def run(context: Context, job: str | None) -> None:
    """Have the daemon start a run of JOB now."""
    answer = post(context, "run", job=named_job(context, job))
    which = f"run {answer['run']} of {answer['job']}"
    context.tell(
        answer, f"Started {which}." if answer["started"] else f"A run is going, so {which} starts when it ends."
    )
