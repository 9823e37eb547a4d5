"""The runs command."""

from crawld.cli import screen
from crawld.cli.common import Context, command
from crawld.model.times import spoken_duration, spoken_size
from crawld.outputs.reports.lists import CHANGES


@command()
def runs(context: Context) -> None:
    """List the runs, with their counts, bytes and durations."""
    items = context.client().get("runs", job=context.job)
    if context.as_json:
        screen.json_lines(items)
        return
    counts = ("ok", "failed", "skipped", *CHANGES)
    rows = (
        [
            *(run["job"], run["run"], run["kind"], run["state"], screen.local_time(run["started_at"])),
            *(spoken_duration(run["seconds"]), spoken_size(run["bytes"]), *(run[name] for name in counts)),
        ]
        for run in items
    )
    screen.say(screen.table(["job", "run", "kind", "state", "started", "took", "received", *counts], rows))
