"""The pause command."""

from crawld.cli.common import Context, command
from crawld.cli.steering import HOST, JOB, set_paused


@command()
@JOB
@HOST
def pause(context: Context, job: str | None, host: str | None) -> None:
    """Pause everything, a job or a host. A pause outlasts restarts."""
    set_paused(context, "pause", job, host)
