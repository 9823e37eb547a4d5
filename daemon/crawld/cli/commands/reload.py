"""The reload command."""

from crawld.cli.common import Context, command
from crawld.cli.steering import post
from crawld.model.times import counted


@command(job=False)
def reload(context: Context) -> None:
    """Have the daemon read its config again."""
    response = post(context, "reload")
    context.tell(
        response, f"Reloaded {response['config'] or 'the stored jobs'}: {counted(len(response['jobs']), 'job')}."
    )
