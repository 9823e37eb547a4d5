"""The prune command."""

from crawld.cli.common import Context, command
from crawld.cli.steering import post


@command()
def prune(context: Context) -> None:
    """Free old versions and records now. Each run's end does it too."""
    response = post(context, "prune", job=context.job)
    freed = ", ".join(f"{count:,} {name}" for name, count in response.items() if count)
    context.tell(response, f"Pruned {freed or 'nothing'}.")
