"""The prune command."""

from crawld.cli.common import Context, command
from crawld.cli.steering import post


@command()
def prune(context: Context) -> None:
    """Free old versions and records now. Each run's end does it too."""
    answer = post(context, "prune", job=context.job)
    freed = ", ".join(f"{count:,} {name}" for name, count in answer.items() if count)
    context.tell(answer, f"Pruned {freed or 'nothing'}.")
