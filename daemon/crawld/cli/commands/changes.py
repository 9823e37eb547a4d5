"""The changes command."""

from collections.abc import Iterator
from typing import Any

import click

from crawld.cli import following, screen
from crawld.cli.common import Context, command, show_list
from crawld.cli.options import RUN, SINCE
from crawld.outputs.exports import changes as feed
from crawld.store.reader import Reader


@command()
@RUN
@SINCE
@click.option("--follow", is_flag=True, help="Go on printing changes as they come.")
def changes(context: Context, run: int | None, since: int | None, follow: bool) -> None:
    """List what is new, changed, moved, gone or removed: in the last run, or after SEQ."""

    shown: list[tuple[str, int]] = []

    def show_change(change: dict[str, Any]) -> str:
        extra = {"moved": " -> {final_url}", "removed": " ({reason})"}.get(change["change"], "")
        if (of_run := (change["job"], change["run"])) not in shown[-1:]:
            shown.append(of_run)
            screen.note("Run {1} of {0}:".format(*of_run))
        return f"{change['change']:<8} {change['url']}{extra.format(**change)}"

    if follow:

        def read(store: Reader, cursor: int | None) -> Iterator[dict[str, Any]]:
            return feed.changes(store, context.job, run if cursor == since else None, cursor)

        items = following.rows(context.location, read, since)
    else:
        items = context.client().get("changes", job=context.job, run=run, since=since)
    show_list(context, items, show_change, "No changes.")
    if not (shown or context.as_json or since is not None):
        for name, job in context.client().get("status", job=context.job)["jobs"].items():
            if job["run"]:
                screen.note(f"That is run {run or job['run']} of {name}. `crawld runs` lists the others.")
