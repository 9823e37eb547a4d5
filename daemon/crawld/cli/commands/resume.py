"""The resume command."""

from crawld.cli.common import Context, command
from crawld.cli.steering import HOST, JOB, set_paused


@command()
@JOB
@HOST
def resume(context: Context, job: str | None, host: str | None) -> None:
    """End a pause of everything, of a job or of a host."""
    set_paused(context, "resume", job, host)
