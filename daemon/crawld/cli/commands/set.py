"""The set command."""

import click

from crawld.cli import screen
from crawld.cli.common import Context, command
from crawld.settings import config as configs


@command(job=False)
@click.argument("job")
@click.argument("pairs", nargs=-1, required=True, metavar="KEY=VALUE...")
def set_(context: Context, job: str, pairs: tuple[str, ...]) -> None:
    """Change the settings of JOB, if no config has it. KEY= alone brings the default back."""
    settings, unset = configs.changes(pairs)
    with context.client() as client:
        response = client.post("set", job=job, settings=settings, unset=unset)
        hint = " Only `crawld serve` follows a schedule." if client.is_alone and response["next_run"] else ""
    due = f" Its next run is {screen.from_now(response['next_run'])}." if response["next_run"] else ""
    context.tell(response, f"Set {', '.join(response['changed'])} of the job {response['job']}.{due}{hint}")
