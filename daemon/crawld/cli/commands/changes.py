"""The changes command."""

import sys
import time
from collections.abc import Generator, Iterator
from typing import Any

import click

from crawld.cli import screen
from crawld.cli.common import Context, command, show_list
from crawld.cli.options import RUN
from crawld.outputs.exports import changes as feed
from crawld.outputs.read_ahead import read_ahead
from crawld.settings.schema import DaemonSettings
from crawld.store.errors import AwayError
from crawld.store.reader import Reader

SINCE = click.option("--since", type=click.IntRange(0, 2**62), metavar="SEQ", help="Only what changed after SEQ.")
_RECONNECT_EVERY = 2.0
_FOLLOW_EVERY = 0.25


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
        items = _followed(context.location, context.job, run, since)
    else:
        items = context.client().get("changes", job=context.job, run=run, since=since)
    show_list(context, items, show_change, "No changes.")
    if not (shown or context.as_json or since is not None):
        for name, job in context.client().get("status", job=context.job)["jobs"].items():
            if job["run"]:
                screen.note(f"That is run {run or job['run']} of {name}. `crawld runs` lists the others.")


def _news(
    store: Reader, job: str | None, run: int | None, since: int | None
) -> Generator[dict[str, Any] | int, None, None]:
    """The changes, and then the seq to go on from."""
    with store.snapshot(settled=True):
        yield from feed.changes(store, job, run, since)
        yield max(store.settled_seq, since or 0)


def _followed(
    location: DaemonSettings, job: str | None, run: int | None, since: int | None
) -> Iterator[dict[str, Any]]:
    """Reads the store itself, so it carries on while the daemon or the database restarts."""
    while True:
        try:
            with Reader.open(location) as store:
                while True:
                    for change in read_ahead(_news(store, job, run, since), location):
                        if isinstance(change, int):
                            run, since = None, change
                        else:
                            yield change
                            since = since if since is None else change["seq"]
                    sys.stdout.flush()
                    time.sleep(_FOLLOW_EVERY)
        except AwayError as error:
            if since is None:
                raise
            screen.note(f"{error}; trying again")
            time.sleep(_RECONNECT_EVERY)
