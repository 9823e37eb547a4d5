"""The hosts command."""

import click

from crawld.cli import screen
from crawld.cli.common import Context, command


@command()
@click.option("--limit", type=click.IntRange(1), default=100, show_default=True, help="At most this many.")
def hosts(context: Context, limit: int) -> None:
    """List the hosts; those that are in backoff or unreachable come first."""
    items = list(context.client().get("hosts", job=context.job, limit=limit))
    if context.as_json:
        screen.json_lines(items)
    else:
        node = ["node"] * any(host["node"] for host in items)
        rows = (
            [
                host["host"],
                *(host[key] or "" for key in node),
                *(host["state"], host["queued"], host["ok"], host["failed"], f"{host['delay']:g} s"),
                "; ".join(
                    filter(None, [host["reason"], host["until"] and f"next try {screen.from_now(host['until'])}"])
                ),
            ]
            for host in items
        )
        screen.say(screen.table(["host", *node, "state", "queued", "ok", "failed", "delay", "why"], rows))
    if len(items) == limit:
        screen.note(f"These are the first {limit}; --limit shows more.")
